"""One exchange over HTTP: the seam behind which a library is chosen by what it costs.

httpx is quick to import, and serves commands that make a few requests. aiohttp is slow to import and several
times cheaper for each request, and serves those that make many. Either may raise anything.
"""

import ssl
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import NamedTuple

import httpx

KEEP_ALIVE = 20.0


class Ask(NamedTuple):
    method: str
    url: str
    headers: dict[str, str]
    content: bytes | None = None


class Answer(NamedTuple):
    """Its body is yet to be read: whole or in chunks, and then closed."""

    code: int
    retry_after: str
    read: Callable[[], Awaitable[bytes]]
    chunks: Callable[[], AsyncIterator[bytes]]
    close: Callable[[], Awaitable[object]]


class Route(NamedTuple):
    ssl_context: ssl.SSLContext
    server_name: str | None
    proxy: str | None
    connect_timeout: float


class Transport(ABC):
    """A pool of connections with no limit. It follows no redirect and keeps no cookie."""

    @abstractmethod
    async def send(self, ask: Ask, silence: float) -> Answer: ...

    @abstractmethod
    async def close(self) -> None: ...


class HttpxTransport(Transport):
    def __init__(self, route: Route) -> None:
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=32, keepalive_expiry=KEEP_ALIVE)
        self._pool = httpx.AsyncHTTPTransport(verify=route.ssl_context, limits=limits, proxy=route.proxy)
        self._route = route

    async def send(self, ask: Ask, silence: float) -> Answer:
        timeout = {"connect": self._route.connect_timeout, "read": silence, "write": silence}
        extensions = {"timeout": timeout, "sni_hostname": self._route.server_name}
        request = httpx.Request(
            ask.method, ask.url, headers=ask.headers, content=ask.content, extensions=extensions
        )
        response = await self._pool.handle_async_request(request)
        retry_after = response.headers.get("Retry-After", "")
        return Answer(response.status_code, retry_after, response.aread, response.aiter_raw, response.aclose)

    async def close(self) -> None:
        await self._pool.aclose()
