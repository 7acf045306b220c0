"""One exchange over HTTP with an API server.

aiohttp could serve every route, but importing it takes longer than all of `kubectl get`, and it adds a third
to a controller's CPU time. So it serves only the routes through a proxy. A transport may raise anything.
"""

import ssl
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import NamedTuple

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
