"""The reverse proxy, in front of uvicorn, and of a scripted server for what uvicorn will not say."""

import asyncio
import gzip
import hashlib
import json
import socket
from contextlib import asynccontextmanager, suppress

import httpx
import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus

from tests.controllers.exposurelocal import kit
from tests.controllers.exposurelocal.kit import mirror, serving, upstream
from tests.support.bodies import save
from tests.support.certificates import Authority
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

CLAIMS = {
    "X-Forwarded-For": "192.0.2.1",
    "X_Forwarded_For": "192.0.2.2",
    "X-Forwarded-Host": "elsewhere.test",
    "X-Forwarded-Prefix": "/elsewhere",
    "Forwarded": "for=192.0.2.3",
    "X-Real-IP": "192.0.2.4",
    "Swcctl-Caller": "forged",
    "Proxy-Authorization": "Basic eDp5",
    "Authorization": "Bearer kept",
}


@asynccontextmanager
async def scripted(answer):
    async def respond(reader, writer):
        with suppress(asyncio.IncompleteReadError, ConnectionError):  # A probe sends nothing.
            request = await reader.readuntil(b"\r\n\r\n")
            writer.write(answer[: answer.index(b"\r\n\r\n") + 4] if request.startswith(b"HEAD") else answer)
        writer.close()

    async with (
        await asyncio.start_server(respond, "127.0.0.1", 0) as server,
        serving(url=f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}") as site,
    ):
        yield site


@pytest.mark.parametrize("websocket", [False, True])
async def test_the_headers_that_an_upstream_gets(websocket):
    async with upstream(mirror) as url, serving(url=url) as site:
        if websocket:
            async with site.websocket(additional_headers=CLAIMS, user_agent_header=None) as client:
                seen = json.loads(await client.recv())
        else:
            hops = [
                "Connection: X-Hop, Swcctl-Caller, x-forwarded-proto",
                "X-Hop: 1",
                "TE: trailers",
                "Keep-Alive: 5",
            ]
            seen = json.loads((await site.raw("/web", *hops, *map(": ".join, CLAIMS.items())))[1])
    handshake = ("connection", "upgrade", "sec-websocket-key", "sec-websocket-version") if websocket else ()
    assert sorted(each for each in seen["headers"] if each[0] not in (*handshake, "via")) == [
        ["authorization", "Bearer kept"],
        ["host", f"127.0.0.1:{site.port}"],
        ["swcctl-caller", '{"kind": "Pds", "name": "main", "workspace": "root"}'],
        ["x-forwarded-for", "127.0.0.1"],
        ["x-forwarded-host", f"127.0.0.1:{site.port}"],
        ["x-forwarded-proto", "http"],
    ]


async def test_behind_a_tls_terminator_the_chain_of_clients_is_kept():
    async with upstream(mirror) as url, serving(url=url, origin="site.test") as site:
        seen = dict((await site.http.get("/web", headers=CLAIMS | {"host": "site.test"})).json()["headers"])
    assert (seen["x-forwarded-for"], seen["x-forwarded-proto"]) == ("192.0.2.1, 127.0.0.1", "https")


@pytest.mark.parametrize(("method", "body"), [("POST", b""), ("GET", b"a"), ("PUT", b"ab" * 2**20)], ids=len)
async def test_a_body_arrives_whole(method, body):
    async with upstream(mirror) as url, serving(url=url) as site:
        seen = (await site.http.request(method, "/web", content=body)).json()
    assert (seen["method"], seen["sha256"]) == (method, hashlib.sha256(body).hexdigest())
    assert dict(seen["headers"])["content-length"] == str(len(body))


async def test_a_header_arrives_as_it_was_sent_or_is_refused():
    seen = []

    async def app(scope, receive, send):
        seen.append(dict(scope["headers"])[b"x-name"])
        await kit.reply(scope, send, 200, b"", [(b"x-name", b"caf\xe9")])

    async with upstream(app) as url, serving(url=url) as site:
        passed = await site.http.get("/web", headers={"X-Name": "café".encode()})
        assert (b"x-name", b"caf\xe9") in passed.headers.raw
        refused = await site.http.get("/web", headers={"X-Name": b"caf\xe9"})
        assert (refused.status_code, refused.text) == (400, "The header x-name is not UTF-8.\n")
        with pytest.raises(InvalidStatus, match="200"):
            await site.websocket(additional_headers={"X-Name": "caf\xe9"})
    assert seen == ["café".encode(), b"caf\xe9"]


async def test_a_response_is_passed_on_as_it_is_but_for_its_hop_by_hop_headers():
    body = gzip.compress(b"moved")
    head = (
        "HTTP/1.1 302 Found\r\nLocation: /next\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2\r\nDate: long ago\r\n"
        "Connection: close, X-Hop\r\nX-Hop: 1\r\nKeep-Alive: timeout=5\r\nContent-Encoding: gzip\r\n"
        f"Content-Length: {len(body)}\r\n\r\n"
    )
    async with scripted(head.encode() + body) as site:
        response = await site.http.get("/web")
        assert (response.status_code, response.text) == (302, "moved")
        names = "content-encoding content-length date location set-cookie set-cookie"
        assert sorted(name for name, _ in response.headers.multi_items()) == names.split()
        assert (await site.http.head("/web")).headers["content-length"] == str(len(body))
        with pytest.raises(InvalidStatus) as refusal:
            await _handshake(site)
        assert (refusal.value.response.status_code, refusal.value.response.body) == (302, body)


async def _handshake(site):
    attempt = site.websocket()
    attempt.process_redirect = lambda error: error
    await attempt


async def test_not_modified_has_no_body_whatever_its_length_says(caplog):
    async with scripted(b"HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n") as site:
        assert (await site.http.get("/web")).status_code == 304
    assert "ERROR" not in caplog.text


async def test_a_dead_upstream_is_502_and_logged_once(caplog):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        async with serving(url=f"http://127.0.0.1:{closed.getsockname()[1]}") as site:
            assert (await site.http.get("/web?token=hunter2")).status_code == 502
            assert (await site.http.post("/web", content=b"body")).status_code == 502
            with pytest.raises(InvalidStatus, match="502"):
                await site.websocket()
    assert (caplog.text.count("failed: Connection refused"), "hunter2" in caplog.text) == (1, False)


@pytest.mark.parametrize(
    "answer", [b"", b"SSH-2.0-x\r\n\r\n", b"HTTP/1.1 999 What\r\nContent-Length: 0\r\n\r\n"]
)
async def test_an_upstream_that_does_not_speak_http_is_502(answer):
    async with scripted(answer) as site:
        assert (await site.http.get("/web")).status_code == 502
        with pytest.raises(InvalidStatus, match="502"):
            await site.websocket()


async def test_a_response_that_breaks_off_does_not_look_whole():
    async with scripted(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n") as site:
        with pytest.raises(httpx.RemoteProtocolError):
            await site.http.get("/web")


async def test_an_upstream_that_is_swcctl_itself_is_508(monkeypatch):
    port = kit.free_port()
    monkeypatch.setattr(kit, "free_port", lambda: port)
    async with serving(url=f"http://127.0.0.1:{port}") as site:
        assert (await site.http.get("/web")).status_code == 508


async def test_a_websockets_close_crosses_both_ways():
    closes = []

    async def app(scope, receive, send):
        await receive()
        await send({"type": "websocket.accept"})
        if scope["path"] == "/web/closes":
            await send({"type": "websocket.send", "text": "last"})
            await send({"type": "websocket.close", "code": 4001, "reason": "done"})
        elif scope["path"] == "/web/waits":
            closes.append(await receive())

    async with upstream(app) as url, serving(url=url) as site:
        async with site.websocket("/web/closes") as client:
            assert await client.recv() == "last"
            with pytest.raises(ConnectionClosed, match=r"4001 .* done"):
                await client.recv()
        async with site.websocket("/web/drops") as client:
            with pytest.raises(ConnectionClosed, match="no close frame received"):
                await client.recv()
        await (await site.websocket("/web/waits")).close(4002, "bye")
        (close,) = await eventually(lambda: closes)
    assert (close["code"], close["reason"]) == (4002, "bye")


async def test_an_https_upstream_is_verified_and_sent_its_own_host(start, tmp_path):
    authority, origin = Authority(), f"127.0.0.1:{kit.free_port()}"
    (tmp_path / "ca.pem").write_text(authority.certificate)
    (tmp_path / "server.pem").write_text("".join(authority.server()))
    async with upstream(mirror, ssl_certfile=tmp_path / "server.pem") as url:
        async with serving(url=url) as distrusting:
            assert (await distrusting.http.get("/web")).status_code == 502
            with pytest.raises(InvalidStatus, match="502"):
                await distrusting.websocket()

        config, file = tmp_path / "swcctl.toml", save(tmp_path / "web.yaml", kit.exposure(), kit.service())
        config.write_text(
            f'origin = "http://{origin}"\n[[handlers]]\nkind = "Pds"\nname = "main"\nurl = "{url}"'
        )
        run = start("run", "-f", file, "--config", config, env={"SSL_CERT_FILE": str(tmp_path / "ca.pem")})
        run.logs("exposure/web ready")
        async with (
            httpx.AsyncClient(trust_env=False) as http,
            connect(f"ws://{origin}/web", proxy=None) as client,
        ):
            for seen in ((await http.get(f"http://{origin}/web")).json(), json.loads(await client.recv())):
                assert dict(seen["headers"])["host"] == url.removeprefix("https://")
