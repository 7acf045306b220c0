"""The transport of commands that make a few requests. `http.client` blocks, so it waits on threads."""

import asyncio
import gzip
import socket
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from http.client import HTTPConnection, HTTPResponse, HTTPSConnection
from typing import TypeVar
from urllib.parse import urlsplit

from swcctl.model.tasks import in_background
from swcctl.worlds.kubernetes.transport import Answer, Ask, Route, Transport

T = TypeVar("T")


class StdlibTransport(Transport):
    """It knows no proxy, and no TLS server name."""

    def __init__(self, route: Route) -> None:
        self._route = route
        self._idle: defaultdict[str, list[HTTPConnection]] = defaultdict(list)

    async def send(self, ask: Ask, silence: float) -> Answer:
        scheme, host, *_ = urlsplit(ask.url)
        origin, timeout = f"{scheme}://{host}", self._route.connect_timeout
        if idle := self._idle[origin]:
            connection = idle.pop()
        elif scheme == "https":
            connection = HTTPSConnection(host, timeout=timeout, context=self._route.ssl_context)
        else:
            connection = HTTPConnection(host, timeout=timeout)
        return await _Exchange(connection, idle).begin(
            ask._replace(url=ask.url.removeprefix(origin)), silence
        )

    async def close(self) -> None:
        for idle in self._idle.values():
            while idle:
                idle.pop().close()


class _Exchange:
    _response: HTTPResponse

    def __init__(self, connection: HTTPConnection, idle: list[HTTPConnection]) -> None:
        self._connection, self._idle = connection, idle
        self._is_whole = False

    async def begin(self, ask: Ask, silence: float) -> Answer:
        connection = self._connection
        if not connection.sock:
            await _on_a_thread(connection.connect)
        self._socket = connection.sock  # The connection lets go of it if the server says that it will close.
        self._socket.settimeout(silence)
        try:
            await _on_a_thread(lambda: connection.request(ask.method, ask.url, ask.content, ask.headers))
            self._response = await _on_a_thread(connection.getresponse)
        except BaseException:
            await self._close()
            raise
        retry_after = self._response.getheader("Retry-After", "")
        return Answer(self._response.status, retry_after, self._read, self._chunks, self._close)

    async def _read(self) -> bytes:
        body = await _on_a_thread(self._response.read)
        self._is_whole = True
        return gzip.decompress(body) if self._response.getheader("Content-Encoding") == "gzip" else body

    async def _chunks(self) -> AsyncIterator[bytes]:
        while chunk := await _on_a_thread(self._response.read1):
            yield chunk

    async def _close(self) -> None:
        if self._is_whole:
            self._idle.append(self._connection)
            return
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)  # Unlike closing, this wakes a thread that is reading.
        self._socket.close()


async def _on_a_thread(step: Callable[[], T]) -> T:
    return await asyncio.wrap_future(in_background(step))
