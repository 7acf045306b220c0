"""One exchange over HTTP: the seam behind which a library is chosen by what it costs.

The standard library's client is quick to import, and serves commands that make a few requests. aiohttp is
slow to import and cheaper for each request, and serves those that make many. Either may raise anything.
"""

import ssl
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import NamedTuple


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
