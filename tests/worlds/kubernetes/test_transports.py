"""The ways in which HTTP/1.1 may frame an answer, which every transport must read alike."""

import asyncio
import gzip
import time
from contextlib import suppress

import pytest

from swcctl.model.errors import Unavailable, WorldError
from swcctl.worlds.kubernetes.credentials import Credentials
from swcctl.worlds.kubernetes.errors import Action
from swcctl.worlds.kubernetes.kubeconfig import Context
from tests.support.kube_doubles import answer, both_transports

pytestmark = both_transports

ACTION = Action("get", "things")
OK = b"HTTP/1.1 200 OK\r\n"
SIZED = OK + b"Content-Length: 4\r\n\r\nfine"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nfi\r\n2\r\nne\r\n"
PACKED = gzip.compress(b"fine")


@pytest.fixture
async def client_of(connect):
    """Makes a client of a server that answers with these bytes, one at a time, and then hangs up."""
    servers = []

    async def client_of(sent):
        async def serve(reader, writer):
            with suppress(OSError, asyncio.IncompleteReadError):
                await reader.readuntil(b"\r\n\r\n")
                for byte in sent:
                    writer.write(bytes([byte]))
                    await writer.drain()
                    await asyncio.sleep(0)
            writer.close()

        servers.append(server := await asyncio.start_server(serve, "127.0.0.1", 0))
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        return connect(Credentials(Context("double", "default", {"server": url}, {}))).client

    yield client_of
    for server in servers:
        server.close()


WHOLE = {
    "sized": SIZED,
    "chunked": CHUNKED + b"0\r\n\r\n",
    "ended by closing": OK + b"\r\nfine",
    "after a 1xx": b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + SIZED,
    "gzipped": OK + b"Content-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%s" % (len(PACKED), PACKED),
}
BROKEN = {
    "nothing": b"",
    "no body": OK,
    "short": SIZED[:-1],
    "no last chunk": CHUNKED,
    "not HTTP": b"SSH-2.0\r\n",
}


@pytest.mark.parametrize("sent", WHOLE.values(), ids=WHOLE)
async def test_a_whole_answer_is_read_and_a_closed_connection_is_replaced(client_of, sent):
    client = await client_of(sent)
    assert [await client.request("GET", "/x", ACTION) for _ in range(3)] == [b"fine"] * 3


@pytest.mark.parametrize("sent", BROKEN.values(), ids=BROKEN)
async def test_a_part_of_an_answer_is_never_taken_for_the_whole(client_of, sent):
    client = await client_of(sent)
    with pytest.raises(Unavailable, match="connection was lost"):
        await client.request("GET", "/x", ACTION)
    with pytest.raises(Unavailable, match="connection was lost"):
        await client.get_once("/x", ACTION, silence=60)


async def test_a_line_break_in_a_url_adds_no_header(scripted):
    server, world = scripted(answer())
    with suppress(WorldError):
        await world.client.request("GET", "/x HTTP/1.1\r\nOther: header", ACTION)
    assert not any("Other" in seen.headers for seen in server.seen)


async def test_an_answer_that_came_while_the_loop_was_held_up_is_no_silence(scripted):
    server, world = scripted(answer(b"fine"))
    sent = asyncio.create_task(world.client.get_once("/x", ACTION, silence=2))
    while not server.seen:
        await asyncio.sleep(0)
    time.sleep(2.1)
    assert await sent == b"fine\n"
