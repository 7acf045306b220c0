"""One exchange over HTTP with an API server.

Commands use httpx, which is the quicker to import. `run` uses aiohttp, which takes a quarter of the CPU time
for each request. A transport may raise anything.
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
    """A response whose body is yet to be read, whole or in chunks, and then closed."""

    code: int
    headers: Callable[[str], list[str]]
    """Every value of the header with this name."""
    read: Callable[[], Awaitable[bytes]]
    chunks: Callable[[], AsyncIterator[bytes]]
    close: Callable[[], Awaitable[object]]

    def header(self, name: str) -> str:
        return next(iter(self.headers(name)), "")


class Route(NamedTuple):
    ssl_context: ssl.SSLContext
    """As in kubectl, it serves for a proxy that speaks TLS too."""
    proxy: str | None
    connect_timeout: float


class TunnelRefused(Exception):
    """The proxy answered CONNECT with this code."""

    def __init__(self, code: int) -> None:
        super().__init__(code)
        self.code = code


class Transport(ABC):
    """A pool of connections with no limit. It follows no redirect and keeps no cookie."""

    @abstractmethod
    async def send(self, ask: Ask, silence: float) -> Answer: ...

    @abstractmethod
    async def close(self) -> None: ...
