"""The sink: the routes, and uvicorn serving them on the manager's own event loop."""

import asyncio
import logging
import pkgutil
import socket
import sys
from contextlib import AsyncExitStack, nullcontext
from functools import partial
from pathlib import Path

import uvicorn

from swcctl.controllers.exposurelocal.addresses import listen_beside
from swcctl.controllers.exposurelocal.asgi import App
from swcctl.controllers.exposurelocal.protection import ProtectedPaths, ProtectionWatch
from swcctl.controllers.exposurelocal.protocol import HttpProtocol, WebSocketProtocol
from swcctl.controllers.exposurelocal.router import Router
from swcctl.controllers.exposurelocal.routes import Route, Routes
from swcctl.controllers.exposurelocal.settings import ExposureSettings, HandlerEntry
from swcctl.controllers.exposurelocal.source import HandlerTable
from swcctl.model.errors import InputError
from swcctl.model.hosts import join
from swcctl.model.keys import Key
from swcctl.model.tasks import supervise
from swcctl.runtime.effects import Effects
from swcctl.runtime.external import Sink

log = logging.getLogger(__name__)

STOP_GRACE = 2.0
"""How long requests in flight get to finish. The manager waits a second longer."""
_TICKS_A_SECOND = 10
_ADVICE = "Choose another address with --origin or --listen, or leave exposurelocal out with --controller"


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
            stack.enter_context(ProtectionWatch(self.effects.cache, protected))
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
            serving = supervise("server of Exposures", partial(server.serve, [listener]))
            stack.push_async_callback(_stop, server, serving, router)
            self._running = stack.pop_all()
        log.info(
            "serving Exposures at %s", origin, extra={"fields": {"listen": join(*listener.getsockname()[:2])}}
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
            from swcctl.controllers.exposurelocal.client import open_client
            from swcctl.controllers.exposurelocal.proxy import Proxy

            client = open_client()
            stack.push_async_callback(client.close)
            apps |= {
                handler: Proxy(each, self._settings.origin, client)
                for handler, each in self._monitors.items()
            }
        return apps


async def _stop(server: uvicorn.Server, serving: asyncio.Task[None], router: Router) -> None:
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
