"""The HTTP server for `/healthz`, `/readyz` and `/metrics`."""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CollectorRegistry
from prometheus_client.aiohttp import make_aiohttp_handler

from swcctl.model.hosts import Address, Listen
from swcctl.render.inert import inert

log = logging.getLogger(__name__)


@asynccontextmanager
async def serve_probes(
    listen: Listen, registry: CollectorRegistry, obstacles: Callable[[], list[str]]
) -> AsyncIterator[None]:
    """Serve on the controllers' event loop, so that an answer on `/healthz` shows that they are not stuck."""

    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        lines = obstacles()
        return web.Response(status=503 if lines else 200, text="\n".join(map(inert, lines or ["ok"])) + "\n")

    app = web.Application()
    app.router.add_get("/healthz", alive)
    app.router.add_get("/readyz", ready)
    app.router.add_get("/metrics", make_aiohttp_handler(registry))
    listener = listen.bind("metrics", "Choose another address with --metrics-listen")
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        log.info(
            "serving metrics and probes",
            extra={"fields": {"listen": str(Address(*listener.getsockname()[:2]))}},
        )
        yield
    finally:
        await runner.cleanup()
