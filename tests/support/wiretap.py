"""Plain HTTP on loopback in front of a real API server, to see every byte of its answers, watches too."""

import asyncio
import json
import re
import ssl
from contextlib import asynccontextmanager, suppress

from tests.support.kube import ADMIN, kubeconfig_body


@asynccontextmanager
async def wiretap(cluster):
    """Yields a kubeconfig with an admin's rights, and the bytes that the server has sent, uncompressed."""
    sent, links = bytearray(), set()
    trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    trust.load_verify_locations(cluster.ca_file)
    token = f" HTTP/1.1\r\nAuthorization: Bearer {cluster.tokens[ADMIN]}\r\n".encode()

    def asked(data):
        # So that the server can stand in for a workspace of kcp.
        data = re.sub(rb"^(\w+ )/clusters/[^/]+", rb"\1", data)
        return re.sub(rb"(?i)Accept-Encoding: .*\n", b"", data).replace(b" HTTP/1.1\r\n", token)

    def answered(data):
        sent.extend(data)
        return data

    async def carry(reader, writer, see):
        try:
            with suppress(OSError):
                while data := await reader.read(2**16):
                    writer.write(see(data))
        finally:
            writer.close()

    async def link(from_client, to_client):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", cluster.port, ssl=trust)
        links.add(asyncio.create_task(carry(from_client, to_server, asked)))
        links.add(asyncio.create_task(carry(from_server, to_client, answered)))

    server = await asyncio.start_server(link, "127.0.0.1")
    port = server.sockets[0].getsockname()[1]
    kubeconfig = cluster.folder / f"wiretap-{port}.kubeconfig"
    kubeconfig.write_text(json.dumps(kubeconfig_body({"server": f"http://127.0.0.1:{port}"}, {})))
    try:
        yield kubeconfig, sent
    finally:
        server.close()
        for each in links:
            each.cancel()
        await asyncio.gather(*links, return_exceptions=True)
