"""The transport of commands that make a few requests. `http.client` blocks, so it waits on threads."""

import asyncio
import gzip
import socket
import ssl
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import suppress
from http.client import HTTPConnection, HTTPResponse, HTTPSConnection, IncompleteRead
from typing import Any, TypeVar
from urllib.parse import urlsplit

from aiohappyeyeballs import start_connection

from swcctl.model.tasks import in_background
from swcctl.worlds.kubernetes.transport import Answer, Ask, Route, Transport

T = TypeVar("T")
_NEXT_ADDRESS_AFTER = 0.25


class StdlibTransport(Transport):
    """It knows no proxy, and no TLS server name."""

    def __init__(self, route: Route) -> None:
        self._route = route
        self._idle: defaultdict[str, list[HTTPConnection]] = defaultdict(list)

    async def send(self, ask: Ask, silence: float) -> Answer:
        scheme, host, *_ = urlsplit(ask.url)
        origin = f"{scheme}://{host}"
        idle = self._idle[origin]
        exchange = _Exchange(idle.pop() if idle else await self._connect(scheme, host), idle)
        return await exchange.begin(ask._replace(url=ask.url.removeprefix(origin)), silence)

    async def close(self) -> None:
        for idle in self._idle.values():
            while idle:
                idle.pop().close()

    async def _connect(self, scheme: str, host: str) -> HTTPConnection:
        """`http.client` would give each address the whole timeout, and the resolver none."""
        context, is_secure = self._route.ssl_context, scheme == "https"
        connection = HTTPSConnection(host, context=context) if is_secure else HTTPConnection(host)
        async with asyncio.timeout(self._route.connect_timeout):
            lookup = in_background(
                lambda: socket.getaddrinfo(connection.host, connection.port, type=socket.SOCK_STREAM)
            )
            addresses = await asyncio.wrap_future(lookup)
            connection.sock = await start_connection(addresses, happy_eyeballs_delay=_NEXT_ADDRESS_AFTER)
            connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.sock.setblocking(True)
            if is_secure:
                connection.sock = await _shake_hands(connection.sock, context, connection.host)
        return connection


class _Steps:
    """The blocking calls on one socket, one at a time. The first to fail or be cancelled ends the socket."""

    def __init__(self, sock: socket.socket) -> None:
        self._socket = sock
        self._last: Future[Any]
        self._has_ended = False

    async def run(self, step: Callable[[], T]) -> T:
        self._last = future = in_background(step)
        try:
            return await asyncio.wrap_future(future)
        except BaseException:
            self.end()
            raise

    def end(self) -> None:
        if self._has_ended:
            return
        self._has_ended = True
        with suppress(OSError):
            # This wakes a thread that is waiting. SSLSocket's own method would let it go on without TLS.
            socket.socket.shutdown(self._socket, socket.SHUT_RDWR)
        # Any sooner, and the thread might write to the next file that gets the descriptor's number.
        self._last.add_done_callback(lambda _: self._socket.close())


async def _shake_hands(plain: socket.socket, context: ssl.SSLContext, host: str) -> ssl.SSLSocket:
    secure = context.wrap_socket(plain, server_hostname=host, do_handshake_on_connect=False)
    await _Steps(secure).run(secure.do_handshake)
    return secure


class _Exchange:
    _response: HTTPResponse

    def __init__(self, connection: HTTPConnection, idle: list[HTTPConnection]) -> None:
        self._connection, self._idle = connection, idle
        self._steps = _Steps(connection.sock)
        self._is_whole = self._is_last = False

    async def begin(self, ask: Ask, silence: float) -> Answer:
        connection = self._connection
        connection.sock.settimeout(silence)
        await self._steps.run(lambda: connection.request(ask.method, ask.url, ask.content, ask.headers))
        self._response = await self._steps.run(connection.getresponse)
        self._is_last = self._response.will_close or ask.headers.get("Connection") == "close"
        retry_after = self._response.getheader("Retry-After", "")
        return Answer(self._response.status, retry_after, self._read, self._chunks, self._close)

    async def _read(self) -> bytes:
        body = await self._steps.run(self._response.read)
        self._is_whole = True
        return gzip.decompress(body) if self._response.getheader("Content-Encoding") == "gzip" else body

    async def _chunks(self) -> AsyncIterator[bytes]:
        while chunk := await self._steps.run(self._response.read1):
            yield chunk
        if self._response.length:
            raise IncompleteRead(b"", self._response.length)

    async def _close(self) -> None:
        if self._is_whole and not self._is_last:
            self._idle.append(self._connection)
        else:
            self._steps.end()
