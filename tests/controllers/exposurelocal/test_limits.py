"""Clients and upstreams that are large, slow, old or abrupt."""

import asyncio
import socket
import socketserver
import ssl
import threading
from contextlib import asynccontextmanager, contextmanager, suppress

import httpx
import pytest
import uvicorn
from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosed

from swcctl import handlers
from swcctl.controllers.exposurelocal import protocol
from swcctl.model import tasks
from tests.controllers.exposurelocal.kit import (
    PDS,
    echo,
    exposure,
    free_port,
    mirror,
    reply,
    saying,
    service,
    serving,
)
from tests.support.bodies import save
from tests.support.certificates import Authority
from tests.support.waiting import PATIENCE, eventually

pytestmark = pytest.mark.slow

GET = b"GET /web HTTP/1.1\r\nHost: @\r\n"
PUT = b"PUT /web HTTP/1.1\r\nHost: @\r\n"
CHUNKED = PUT + b"Transfer-Encoding: chunked\r\n\r\n"


@asynccontextmanager
async def sending(site, data):
    reader, writer = await asyncio.open_connection("127.0.0.1", site.port)
    writer.write(data.replace(b"@", b"127.0.0.1:%d" % site.port))
    try:
        async with asyncio.timeout(PATIENCE):
            yield reader, writer
    finally:
        writer.transport.abort()


async def answer(site, data):
    """All that comes back before the server closes."""
    async with sending(site, data) as (reader, _):
        return await reader.read()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(protocol, "CLIENT_TIMEOUT", 1.5)


@pytest.mark.parametrize(
    ("start", "filler", "status"),
    [
        (GET + b"X-Long: ", b"a", b"431"),
        (GET, b"A: b\r\n", b"431"),
        (b"GET /web/", b"a", b"414"),
        (CHUNKED + b"0\r\nX-Trailer: ", b"a", b"431"),
        (CHUNKED + b"1;extension=", b"a", b"431"),
    ],
)
async def test_a_head_that_never_ends_is_refused_and_the_refusal_arrives(start, filler, status):
    handlers.register(mirror, **PDS)
    async with serving() as site:
        assert (await answer(site, start + filler * 2**20)).split()[1] == status


async def test_the_limit_is_exact_and_for_each_request_alone():
    handlers.register(saying("hello"), **PDS)
    async with serving() as site:
        start = GET.replace(b"@", b"127.0.0.1:%d" % site.port) + b"Cookie: "
        async with sending(site, b"") as (reader, writer):
            for size in (2**16, 2**16):
                writer.write(start.ljust(size - 4, b"a") + b"\r\n\r\n")
                assert (await reader.readuntil(b"hello")).startswith(b"HTTP/1.1 200")
            writer.write(start.ljust(2**16 - 3, b"a") + b"\r\n\r\n")
            assert (await reader.read()).startswith(b"HTTP/1.1 431")


async def test_silent_and_slow_clients_are_closed(impatient):
    async def drip(site):
        async with sending(site, GET + b"X-Slow: ") as (reader, writer):
            reading = asyncio.create_task(reader.read(12))
            while not (await asyncio.wait([reading], timeout=0.1))[0]:
                writer.write(b"a")
            return reading.result()

    handlers.register(mirror, **PDS)
    async with serving() as site:
        silent, *slow = await asyncio.gather(
            answer(site, b""),
            answer(site, GET),
            answer(site, PUT + b"Content-Length: 9\r\n\r\nhalf"),
            drip(site),
        )
    assert (silent, [each[:12] for each in slow]) == (b"", [b"HTTP/1.1 408"] * 3)


async def test_a_client_that_stops_reading_is_dropped_but_a_slow_handler_is_waited_for(impatient):
    dropped = asyncio.Event()

    async def app(scope, receive, send):
        if scope["path"] == "/web/slow":
            await dropped.wait()
            return await mirror(scope, receive, send)
        await receive()
        gone = asyncio.create_task(receive())
        await send({"type": "http.response.start", "status": 200})
        while not gone.done():
            await send({"type": "http.response.body", "body": bytes(2**20), "more_body": True})
            await asyncio.sleep(0)
        return dropped.set()

    handlers.register(app, **PDS)
    async with serving() as site:
        slow = [asyncio.create_task(site.http.put("/web/slow", content=bytes(size))) for size in (0, 2**22)]
        async with sending(site, GET + b"\r\n"):
            assert [(await each).status_code for each in slow] == [200, 200]


async def test_http_1_0_gets_no_chunks_and_no_100_continue(site_of):
    request = b"PUT /web HTTP/1.0\r\nHost: @\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\nbody"
    async with site_of(echo) as site:
        head, _, body = (await answer(site, request)).partition(b"\r\n\r\n")
    assert (head.split()[1], b"transfer-encoding" in head, body) == (b"200", False, b"body")


async def test_an_early_answer_reaches_a_client_that_sends_all_before_it_reads():
    async def refuses(scope, receive, send):
        await reply(scope, send, 413, b"too large", [])

    handlers.register(refuses, **PDS)
    request = PUT + b"Connection: close\r\nContent-Length: %d\r\n\r\n" % 2**24
    async with serving() as site, sending(site, request) as (reader, writer):
        writer.write(bytes(2**24))
        await writer.drain()
        assert (await reader.read()).endswith(b"too large")


@contextmanager
def refusing_bodies(tls=None):
    """The port of a server that answers 413 and closes with the body unread, which resets the connection."""

    class Refuse(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError), tls.wrap_socket(self.request, True) if tls else self.request as client:
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if client.recv(4096):
                    client.sendall(b"HTTP/1.1 413 No\r\nConnection: close\r\nContent-Length: 3\r\n\r\nbig")

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Refuse) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_an_upstreams_early_413_is_passed_on(scheme, start, tmp_path):
    authority, origin = Authority(), f"http://127.0.0.1:{free_port()}"
    (tmp_path / "ca.pem").write_text(authority.certificate)
    (tmp_path / "server.pem").write_text("".join(authority.server()))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server.pem")
    with refusing_bodies(tls if scheme == "https" else None) as port, httpx.Client(trust_env=False) as http:
        config, file = tmp_path / "swcctl.toml", save(tmp_path / "web.yaml", exposure(), service())
        entry = f'kind = "Pds", name = "main", url = "{scheme}://127.0.0.1:{port}"'
        config.write_text(f'origin = "{origin}"\nhandlers = [{{{entry}}}]')
        run = start("run", "-f", file, "--config", config, env={"SSL_CERT_FILE": str(tmp_path / "ca.pem")})
        run.logs("exposure/web ready")
        answers = [http.post(f"{origin}/web", content=bytes(2**22), timeout=PATIENCE) for _ in range(100)]
    assert [(each.status_code, each.text) for each in answers if each.text != "big"] == []
    assert {each.status_code for each in answers} == {413}


ENDINGS = {
    1006: lambda connection: asyncio.sleep(0, connection.transport.close()),
    1005: lambda connection: connection.close(None),
    1000: lambda connection: connection.close(),
}


@pytest.mark.parametrize("code", ENDINGS)
@pytest.mark.parametrize("ended_by", ["client", "upstream"])
async def test_a_websocket_ends_on_one_side_as_it_did_on_the_other(code, ended_by):
    seen = []

    async def end(connection):
        await connection.send("last")
        await ENDINGS[code](connection)

    async def watch(connection):
        last = await connection.recv()
        with pytest.raises(ConnectionClosed):
            await connection.recv()
        await connection.wait_closed()
        seen.extend([last, connection.close_code])

    ours, theirs = (end, watch) if ended_by == "client" else (watch, end)
    async with (
        serve(theirs, "127.0.0.1", 0) as server,
        serving(url=f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}") as site,
    ):
        await ours(await site.websocket())
        assert await eventually(lambda: seen) == ["last", code]


async def test_a_server_that_raises_is_reported_and_carries_on(monkeypatch, impatient, caplog):
    async def raises(*_):
        raise RuntimeError("a fault")

    handlers.register(saying("hello"), **PDS)
    async with serving() as site:
        with monkeypatch.context() as patch:
            patch.setattr(uvicorn.Server, "on_tick", raises)
            assert "server of Exposures" in (await eventually(tasks.broken))[0]
        await eventually(lambda: not tasks.broken())
        assert (await site.http.get("/web")).text == "hello"
        assert await answer(site, b"") == b""
    assert "a fault" in caplog.text
