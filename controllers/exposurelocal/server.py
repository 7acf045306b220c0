"""The sink: uvicorn on the manager's event loop, and the router that hands each request to its handler."""

import asyncio
import logging
import pkgutil
import socket
import sys
from collections.abc import Mapping
from contextlib import AsyncExitStack, nullcontext
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import uvicorn

from swcctl.controllers.exposurelocal.handlers import (
    CALLER_HEADER,
    CALLER_KEY,
    REGISTERED,
    App,
    Receive,
    Scope,
    Send,
    refuse,
)
from swcctl.controllers.exposurelocal.protection import ProtectedPaths, ProtectionWatch
from swcctl.controllers.exposurelocal.protocol import HttpProtocol, WebSocketProtocol
from swcctl.controllers.exposurelocal.routes import Route, Routes, is_plain, request_path, spelled_within
from swcctl.controllers.exposurelocal.settings import ExposureSettings, HandlerEntry, Origin, listen_beside
from swcctl.controllers.exposurelocal.source import HandlerTable
from swcctl.sdk.core import Address, Effects, InputError, Key, Sink, Tasks

log = logging.getLogger(__name__)

STOP_GRACE = 2.0
"""How long requests in flight get to finish. The manager waits a second longer."""
_TICKS_A_SECOND = 10
_ADVICE = "Choose another address with --origin or --listen, or leave exposurelocal out with --controller"

# CGI and WSGI read an underscore in a header's name as a hyphen.
_LOOKED_AT = frozenset({b"host", CALLER_HEADER, CALLER_HEADER.replace(b"-", b"_")})
_SECURE = {"http": "https", "websocket": "wss"}


class _Uvicorn(uvicorn.Server):
    capture_signals = staticmethod(nullcontext)  # type: ignore[assignment]

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        if not self.started:  # After a failure it is served again, and its listener is still accepting.
            await super().startup(sockets)

    async def on_tick(self, counter: int) -> bool:
        if counter % _TICKS_A_SECOND == 0:
            for connection in list(self.server_state.connections):
                if isinstance(connection, HttpProtocol):
                    connection.check_progress(1.0)
        return await super().on_tick(counter)


class ExposureServer(Sink):
    def __init__(self, settings: ExposureSettings, table: HandlerTable, effects: Effects) -> None:
        super().__init__(effects)
        self._settings, self._monitors = settings, table.monitors
        table.sees_requests = True
        self._routes = Routes()
        self._running = AsyncExitStack()

    async def start(self) -> None:
        origin = self._settings.origin
        async with AsyncExitStack() as stack:
            listener = stack.enter_context(
                (self._settings.listen or listen_beside(origin)).bind("Exposures", _ADVICE)
            )
            protected = ProtectedPaths()
            stack.enter_context(ProtectionWatch(self.effects.view, protected))
            router = Router(origin, self._routes, protected, self._open_handlers(stack))
            config = uvicorn.Config(
                router,
                http=HttpProtocol,
                ws=WebSocketProtocol,
                interface="asgi3",
                lifespan="off",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                ws_per_message_deflate=False,
            )
            config.load()
            server = _Uvicorn(config)
            serving = Tasks().keep("server of Exposures", partial(server.serve, [listener]))
            stack.push_async_callback(_stop, server, serving, router)
            self._running = stack.pop_all()
        log.info(
            "serving Exposures at %s",
            origin,
            extra={"fields": {"listen": str(Address(*listener.getsockname()[:2]))}},
        )

    def changed(self, key: Key, before: Route | None, after: Route | None) -> None:
        if before:
            self._routes.withdraw(key, before)
        if after:
            self._routes.add(key, after)

    async def close(self) -> None:
        await self._running.aclose()

    def _open_handlers(self, stack: AsyncExitStack) -> dict[str, App]:
        entries = self._settings.handlers
        apps = {entry.id: _import_app(entry) for entry in entries if entry.app}
        if self._monitors:
            from swcctl.controllers.exposurelocal.proxy import Proxy, open_client

            client = open_client()
            stack.push_async_callback(client.close)
            apps |= {
                handler: Proxy(each, self._settings.origin, client)
                for handler, each in self._monitors.items()
            }
        return apps


async def _stop(server: uvicorn.Server, serving: asyncio.Task[None], router: "Router") -> None:
    server.should_exit = True
    await asyncio.wait([serving], timeout=STOP_GRACE)
    router.stopping = server.force_exit = True
    for connection in list(server.server_state.connections):
        connection.transport.abort()
    await asyncio.sleep(0)  # The requests learn that their clients have gone.
    for task in (serving, *server.server_state.tasks):
        task.cancel()
    await asyncio.wait([serving, *server.server_state.tasks], timeout=0.5)


def _import_app(entry: HandlerEntry) -> App:
    # Last, so that a file in the working directory cannot stand in for an installed module.
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        app: App = pkgutil.resolve_name(entry.app)
    except Exception as error:
        problem = f"{type(error).__name__}: {error}"
        raise InputError(f"handler {entry.id}: cannot import {entry.app}: {problem}") from error
    if not callable(app):
        raise InputError(f"handler {entry.id}: {entry.app} is a {type(app).__name__}, not an ASGI app")
    return app


class Router:
    """An ASGI app. Every request runs it, so keep it thin."""

    def __init__(
        self, origin: Origin, routes: Routes, protected: ProtectedPaths, configured: Mapping[str, App]
    ) -> None:
        self._origin, self._routes, self._protected, self._configured = origin, routes, protected, configured
        self._usual_host = origin.authority.encode()
        self._behind_tls = origin.scheme == "https"
        self.stopping = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # A copy, because uvicorn appends a request's trailers to its own list later.
        headers, host = [], None
        for header in scope["headers"]:
            if header[0] in _LOOKED_AT:
                if header[0] != b"host":
                    continue
                if host is not None:
                    return await refuse(scope, send, 400, "The request has more than one Host.")
                host = header[1]
            headers.append(header)
        if host != self._usual_host and not (host and self._origin.is_named_by(host.decode("latin-1"))):
            return await refuse(scope, send, 404, f"Only {self._origin} is served here.")

        raw = scope["raw_path"]
        plain = is_plain(raw)
        path = scope["path"] if plain else request_path(raw)
        if not path:
            return await refuse(scope, send, 400, "The path is ambiguous.")
        route = self._routes.find(path)
        if route is None or (self._protected.by_holder and self._protected.closes(path, route.path)):
            return await refuse(scope, send, 404, "No Exposure serves this path.")
        app = REGISTERED.apps.get(route.handler)
        if app is None and (app := self._configured.get(route.handler)) is None:
            return await refuse(scope, send, 503, "The handler of this path has gone.")

        if not plain:
            scope["raw_path"] = spelled_within(route.path, raw)
            scope["path"] = unquote(scope["raw_path"])
        if self._behind_tls:
            scope["scheme"] = _SECURE[scope["type"]]
        scope["headers"], scope[CALLER_KEY] = headers, route.caller
        try:
            await app(scope, receive, send)
        except asyncio.CancelledError:
            if not self.stopping:  # Else uvicorn would log each request that was cut as a handler's fault.
                raise
        except Exception as error:
            # uvicorn logs it, and answers 500 or else drops the connection.
            error.add_note(f"raised by the handler {route.handler}, at {route.path}")
            raise
        return None
