import asyncio
import gc
import ssl
from contextlib import asynccontextmanager, suppress

from swcctl.worlds.kubernetes import direct_transport
from swcctl.worlds.kubernetes.errors import Action
from swcctl.worlds.kubernetes.transport import Ask, Route

EMPTY = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"


@asynccontextmanager
async def talking_to(serve):
    transport = direct_transport.DirectTransport(Route(ssl.create_default_context(), None, None, 60))
    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        yield transport, f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/x"
        await transport.close()


async def test_an_idle_connection_is_closed_without_another_request(monkeypatch):
    monkeypatch.setattr(direct_transport, "KEEP_ALIVE", 0.01)
    hung_up = asyncio.Event()

    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(EMPTY)
        with suppress(OSError):
            await reader.read()
        writer.close()
        hung_up.set()

    async with talking_to(serve) as (transport, url):
        answer = await transport.send(Ask("GET", url, {}), 60)
        await answer.read()
        await answer.close()
        await asyncio.wait_for(hung_up.wait(), 30)


async def test_an_upload_is_no_silence():
    body, silence = bytes(64 << 20), 1

    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        await asyncio.sleep(silence + 0.2)
        writer.write(EMPTY)
        with suppress(OSError):
            await reader.read()
        writer.close()

    async with talking_to(serve) as (transport, url):
        assert (await transport.send(Ask("PUT", url, {}, body), silence)).code == 200


async def test_a_closed_connection_frees_its_tls_buffers_without_the_collector(api_server, connect):
    def sessions():
        return {id(each) for each in gc.get_objects() if type(each) is ssl.SSLObject}

    client = connect(api_server.kubeconfig).client
    gc.collect()
    before = sessions()
    gc.disable()
    try:
        for _ in range(5):
            await client.get_once("/version", Action("get", "version"), silence=60)
        assert len(sessions() - before) <= 1
    finally:
        gc.enable()
