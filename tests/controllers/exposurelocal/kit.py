"""Manifests, apps and servers for the tests of exposurelocal. Every server is on loopback."""

import asyncio
import hashlib
import json
import socket
from contextlib import asynccontextmanager
from dataclasses import dataclass

import httpx
import uvicorn
from websockets.asyncio.client import connect

from swcctl.controllers.exposurelocal import CONTROLLER
from swcctl.controllers.exposurelocal.handlers import CALLER_KEY, reply
from swcctl.controllers.exposurelocal.settings import BaseUrl, ExposureSettings, HandlerEntry, Origin
from swcctl.controllers.exposurelocal.types import EXPOSURE, SERVICE
from swcctl.model.hosts import Listen
from tests.support.bodies import manifest
from tests.support.rig import Memory, Rig, running

PDS = {"kind": "Pds", "name": "main"}


def exposure(name="web", meta=None, status=None, **spec):
    spec = {"serviceRef": "web", "mode": "local", "path": "/web"} | spec
    return manifest(EXPOSURE, name, spec, status, **(meta or {}))


def service(name="web", meta=None, **spec):
    return manifest(SERVICE, name, {"targetRef": PDS, "protocol": "http"} | spec, **(meta or {}))


def born(day, **meta):
    return {"creationTimestamp": f"2026-01-{day:02}T00:00:00Z", **meta}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def settings_on_any_port(origin):
    return ExposureSettings(Origin.parse(origin), Listen.parse("0"))


async def mirror(scope, receive, send):
    """Describes the request: in its response, or in a WebSocket's first message, and then echoes."""
    seen = {
        "path": scope["path"],
        "raw": scope["raw_path"].decode(),
        "query": scope["query_string"].decode(),
        "scheme": scope["scheme"],
        "headers": [[name.decode(), value.decode()] for name, value in scope["headers"]],
        "caller": CALLER_KEY in scope and scope[CALLER_KEY].name,
    }
    message = await receive()
    if scope["type"] == "websocket":
        await send({"type": "websocket.accept", "subprotocol": next(reversed(scope["subprotocols"]), None)})
        await send({"type": "websocket.send", "text": json.dumps(seen)})
        while (message := await receive())["type"] == "websocket.receive":
            await send({**message, "type": "websocket.send"})
        return
    digest = hashlib.sha256(message["body"])
    while message["more_body"]:
        message = await receive()
        digest.update(message["body"])
    seen |= {"method": scope["method"], "sha256": digest.hexdigest()}
    await reply(scope, send, 200, json.dumps(seen).encode(), [])


async def echo(scope, receive, send):
    """Answers each piece of the body as it comes."""
    await send({"type": "http.response.start", "status": 200})
    while (message := await receive())["type"] == "http.request":
        await send({**message, "type": "http.response.body"})


def saying(text):
    async def app(scope, receive, send):
        await reply(scope, send, 200, text.encode(), [])

    return app


@dataclass
class Site:
    port: int
    world: Memory
    rig: Rig
    http: httpx.AsyncClient

    def websocket(self, path="/web", **options):
        return connect(f"ws://127.0.0.1:{self.port}{path}", proxy=None, **options)

    @asynccontextmanager
    async def wire(self, request, *headers):
        """A request sent exactly as given."""
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        lines = [f"{request} HTTP/1.1", f"Host: 127.0.0.1:{self.port}", *headers, "", ""]
        writer.write("\r\n".join(lines).encode())
        try:
            yield reader, writer
        finally:
            writer.transport.abort()

    async def raw(self, path, *headers):
        """The status and body of a GET."""
        async with self.wire(f"GET {path}", "Connection: close", *headers) as (reader, _):
            head, _, body = (await reader.read()).partition(b"\r\n\r\n")
        return int(head.split()[1]), body


@asynccontextmanager
async def serving(*bodies, url=None, origin=None, options=None):
    """The controller as `run` has it; by default with exposure/web. `url` is the handler of Pds/main."""
    port, world = free_port(), Memory(*(bodies or (exposure(), service())))
    base = f"http://127.0.0.1:{port}"
    settings = ExposureSettings(
        Origin.parse(origin or base),
        Listen.parse(str(port)) if origin else None,
        (HandlerEntry(**PDS, url=BaseUrl.parse(url)),) if url else (),
    )
    async with (
        running(world, {CONTROLLER: settings}, options) as rig,
        httpx.AsyncClient(base_url=base, trust_env=False, timeout=45) as http,
    ):
        yield Site(port, world, rig, http)


@asynccontextmanager
async def upstream(app, **options):
    """The URL of a plain uvicorn that serves `app`."""
    config = uvicorn.Config(app, log_config=None, lifespan="off", proxy_headers=False, port=0, **options)
    config.load()
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    await server.startup()
    try:
        scheme = "https" if config.is_ssl else "http"
        yield f"{scheme}://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}"
    finally:
        server.servers[0].close()
        for connection in list(server.server_state.connections):
            connection.transport.abort()
        await asyncio.sleep(0)
        for task in server.server_state.tasks:
            task.cancel()
        await asyncio.gather(*server.server_state.tasks, return_exceptions=True)
