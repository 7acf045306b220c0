"""The server, through real sockets. What holds for any handler is tried on an app and on a proxy to it."""

import asyncio
import hashlib
import json
import logging
import signal
import socket

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from swcctl import handlers
from swcctl.controllers.exposurelocal import CONTROLLER
from swcctl.controllers.exposurelocal.handlers import REGISTERED
from swcctl.controllers.exposurelocal.settings import ExposureSettings, HandlerEntry
from swcctl.model.errors import InputError
from swcctl.model.hosts import Listen
from tests.controllers.exposurelocal.kit import (
    PDS,
    echo,
    exposure,
    mirror,
    saying,
    service,
    serving,
)
from tests.support.rig import Memory, running
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

CHUNK = bytes(2**16)
BEYOND_ALL_BUFFERS = 2**27


async def test_a_handler_gets_only_paths_inside_its_route(site_of):
    inside = {
        "/web": ("/web", "/web"),
        "/web/a/": ("/web/a/", "/web/a/"),
        "/web/.well-known/a%2Fb%20c": ("/web/.well-known/a/b c", "/web/.well-known/a%2Fb%20c"),
        "/other/../web//a/.": ("/web//a/", "/web//a/"),
        "/web/https%3A%2F%2Fa.test%2f/[b]|": (
            "/web/https://a.test//[b]|",
            "/web/https%3A%2F%2Fa.test%2f/[b]|",
        ),
        "//%77eb/x/../a%2F%2Fb": ("/web/a//b", "/web/a%2F%2Fb"),
        "/web/a%2F%2F..%2Fb": ("/web/b", "/web/b"),
        "/other/%2e%2E%2fweb/a": ("/web/a", "/web/a"),
        "/%77eb%2Fa": ("/web/a", "/web/a"),
        "/web/%252e%252e/a": ("/web/%2e%2e/a", "/web/%252e%252e/a"),
        "/web/%ff": ("/web/\ufffd", "/web/%ff"),
    }
    refused = dict.fromkeys(
        ["/", "/website", "/web/..", "/web/%2e%2e/a", "/web%2F..%2Fa", "/web/%2F%2F../a"], 404
    )
    refused |= dict.fromkeys(["/web/..;/a", "/web/..%5Ca", "/web/a\\..\\..\\b"], 400)
    async with site_of(mirror) as site:
        for path, expected in inside.items():
            seen = json.loads((await site.raw(f"{path}?q=%2F+/../&r[]=1"))[1])
            assert (seen["path"], seen["raw"], seen["query"]) == (*expected, "q=%2F+/../&r[]=1")
        assert {path: (await site.raw(path))[0] for path in refused} == refused


async def test_the_longest_route_and_only_for_the_origins_host():
    handlers.register(saying("outer"), **PDS)
    handlers.register(mirror, **PDS, handler="inner")
    inner = exposure("inner", path="/a/b", serviceRef="inner"), service("inner", handler="inner")
    async with serving(exposure(path="/"), service(), *inner, origin="site.test") as site:
        assert (await site.http.get("/a/bc", headers={"host": "site.test"})).text == "outer"
        assert (await site.http.get("/a/b/c", headers={"host": "SITE.test.:443"})).json()["scheme"] == "https"
        assert (await site.http.get("/a/b")).status_code == 404
        assert (await site.raw("/a/b", "Host: site.test"))[0] == 400


async def test_an_app_is_told_its_caller_whatever_the_client_says():
    handlers.register(mirror, **PDS)
    async with serving() as site:
        seen = (await site.http.get("/web", headers={"Swcctl-Caller": "a", "Swcctl_Caller": "b"})).json()
    assert seen["caller"] == "main"
    assert not [name for name, _ in seen["headers"] if "caller" in name]


@pytest.mark.parametrize("path", ["/a%20b", "/q?x=1", "/a#b", "/a b/é", "/100%", "/%2e%2e", "/a\\b", "/"])
async def test_the_address_in_the_status_reaches_the_route(path):
    handlers.register(mirror, **PDS)
    async with serving(exposure(path=path), service()) as site:
        assert (await site.http.get(site.world.status(exposure())["address"])).json()["path"] == path


H2C = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABk"}


async def test_an_offer_of_h2c_is_declined_and_the_body_arrives(site_of, caplog):
    async def chunked():
        yield b"in "
        yield b"pieces"

    async with site_of(mirror) as site:
        for content, body in ((CHUNK * 9, CHUNK * 9), (chunked(), b"in pieces"), (None, b"")):
            seen = (await site.http.post("/web?a=b", headers=H2C, content=content)).json()
            assert (seen["sha256"], seen["query"]) == (hashlib.sha256(body).hexdigest(), "a=b")
    assert "WARNING" not in caplog.text


async def test_what_comes_in_one_packet_with_a_declined_offer_is_kept():
    handlers.register(mirror, **PDS)
    async with serving() as site:
        head = f"POST /web HTTP/1.1\r\nHost: 127.0.0.1:{site.port}\r\nUpgrade: h2c\r\nContent-Length: 3\r\n"
        reader, writer = await asyncio.open_connection("127.0.0.1", site.port)
        writer.write(
            f"{head}Connection: upgrade\r\n\r\none{head}Connection: upgrade, close\r\n\r\ntwo".encode()
        )
        answers = await asyncio.wait_for(reader.read(), 45)
        writer.close()
        assert answers.count(b"200 OK") == 2
        assert all(hashlib.sha256(body).hexdigest().encode() in answers for body in (b"one", b"two"))
        async with site.wire("CONNECT /web") as (reader, _):
            assert (await reader.read()).endswith(b"CONNECT is not served.")


async def test_a_websocket(site_of):
    async with site_of(mirror) as site:
        async with site.websocket("/x/../web/a?b=c", subprotocols=["one", "two"]) as client:
            seen = json.loads(await client.recv())
            assert (seen["raw"], seen["query"], client.subprotocol) == ("/web/a", "b=c", "two")
            for message in ("text", b"\xff", "", b""):
                await client.send(message)
                assert await client.recv() == message
        with pytest.raises(InvalidStatus, match="404"):
            await site.websocket("/other")


async def test_the_response_begins_before_the_request_ends(site_of):
    async with (
        site_of(echo) as site,
        site.wire("POST /web", "Transfer-Encoding: chunked") as (reader, writer),
    ):
        for word in (b"first", b"again"):
            writer.write(b"5\r\n%s\r\n" % word)
            await asyncio.wait_for(reader.readuntil(word), 45)
        writer.write(b"0\r\n\r\n")
        assert await reader.readuntil(b"0\r\n\r\n") == b"\r\n0\r\n\r\n"


async def test_a_client_that_does_not_read_is_soon_unable_to_write(site_of):
    """So neither body piles up in memory."""
    async with site_of(echo) as site, site.wire("PUT /web", f"Content-Length: {2**40}") as (reader, writer):
        sent = 0
        with pytest.raises(TimeoutError):
            while sent < BEYOND_ALL_BUFFERS:
                writer.write(CHUNK)
                sent += len(CHUNK)
                await asyncio.wait_for(writer.drain(), 0.5)
        assert await reader.readline() == b"HTTP/1.1 200 OK\r\n"


async def test_a_handler_learns_that_its_client_has_gone(site_of):
    events = []

    async def hangs(scope, receive, send):
        while "http.disconnect" not in events:
            events.append((await receive())["type"])

    async with site_of(hangs) as site:
        async with site.wire("GET /web"):
            await eventually(lambda: events)
        await eventually(lambda: "http.disconnect" in events)


@pytest.mark.parametrize("error", [RuntimeError("private"), SystemExit(1), asyncio.CancelledError()])
async def test_a_handler_that_raises_is_500_and_harms_nothing_else(error, caplog):
    async def app(scope, receive, send):
        if scope["path"] == "/web/bad":
            raise error
        await mirror(scope, receive, send)

    handlers.register(app, **PDS)
    async with serving() as site, site.websocket() as open_meanwhile:
        response = await site.http.get("/web/bad")
        assert (response.status_code, "private" in response.text) == (500, False)
        with pytest.raises(InvalidStatus, match="500"):
            await site.websocket("/web/bad")
        assert (await site.http.get("/web")).status_code == 200
        await (await open_meanwhile.ping())
    assert "root/Pds/main/http" in caplog.text or not isinstance(error, Exception)


async def test_a_handler_that_has_just_gone_is_503():
    handlers.register(mirror, **PDS)
    async with serving() as site:
        REGISTERED.apps.clear()  # As between a removal and the reconcile that it causes.
        assert (await site.http.get("/web")).status_code == 503


async def test_a_stop_lets_a_request_finish_and_waits_for_no_other(site_of, caplog):
    begun, finish = [], asyncio.Event()

    async def app(scope, receive, send):
        begun.append(scope["path"])
        if scope["type"] == "http":
            await (finish if scope["path"] == "/web/slow" else asyncio.Event()).wait()
        await mirror(scope, receive, send)

    async with site_of(app) as site, site.websocket() as client, site.wire("GET /web/hung") as (hung, _):
        slow = asyncio.create_task(site.raw("/web/slow"))
        await eventually(lambda: len(begun) == 3)
        await client.recv()
        stopping = asyncio.create_task(site.rig.manager.stop())
        with pytest.raises(ConnectionClosed, match="1012"):
            await client.recv()
        finish.set()
        await stopping
        assert ((await slow)[0], await hung.read()) == (200, b"")
        assert "ERROR" not in caplog.text
        socket.create_server(("127.0.0.1", site.port)).close()


async def test_signals_and_logging_are_left_alone():
    def held():
        loggers = logging.root, logging.getLogger("uvicorn"), logging.getLogger("uvicorn.error")
        return [signal.getsignal(signal.SIGTERM), *((each.handlers[:], each.level) for each in loggers)]

    before = held()
    async with serving() as site:
        await site.http.get("/")
        assert held() == before


async def test_a_port_in_use_stops_a_run_and_no_one_shot_command():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        settings = {CONTROLLER: ExposureSettings(listen=Listen.parse(str(taken.getsockname()[1])))}
        with pytest.raises(InputError, match=r"127.0.0.1:\d+: Address already in use.*--listen"):
            async with running(Memory(), settings):
                pass
        async with running(Memory(exposure(), service()), settings, one_shot=True) as rig:
            await rig.reaches(exposure(), "Ready")


@pytest.mark.parametrize(
    ("app", "problem"),
    [("no_such_module:app", "No module named"), ("json:app", "no attribute"), ("math:pi", "not an ASGI app")],
)
async def test_an_app_that_cannot_be_loaded(app, problem):
    settings = ExposureSettings(listen=Listen.parse("0"), handlers=(HandlerEntry(**PDS, app=app),))
    with pytest.raises(InputError, match=f"root/Pds/main/http: .*{problem}"):
        async with running(Memory(), {CONTROLLER: settings}):
            pass
