"""The transport to a server that needs no proxy: HTTP/1.1 on the event loop, parsed by httptools."""

import asyncio
import gzip
import socket
from collections import defaultdict
from collections.abc import AsyncIterator
from functools import lru_cache, partial
from typing import NamedTuple, cast
from urllib.parse import urlsplit

import httptools
from aiohappyeyeballs import start_connection

from swcctl.model.tasks import in_background
from swcctl.worlds.kubernetes.transport import KEEP_ALIVE, Answer, Ask, Route, Transport

_NEXT_ADDRESS_AFTER = 0.25


class _Origin(NamedTuple):
    is_tls: bool
    host: str
    port: int
    host_header: str


class _Connection(asyncio.Protocol):
    """It carries one exchange at a time. httptools hands the answer over through the `on_` methods."""

    def __init__(self) -> None:
        self.code = 0
        self.headers: dict[bytes, bytes] = {}
        self._transport: asyncio.Transport | None = None
        self._parser = httptools.HttpResponseParser(self)
        self._loop = asyncio.get_running_loop()
        self._news = self._loop.create_future()
        self._unread: list[bytes] = []
        self._is_complete = self._is_kept_alive = self._is_uploading = False
        self._silence = 0.0
        self._timer: asyncio.TimerHandle | None = None
        self._error: Exception | None = None

    @property
    def is_reusable(self) -> bool:
        # A server may refuse a request before it has all of it.
        return self._is_kept_alive and not (self._error or self._is_uploading)

    async def ask(self, request: bytes, silence: float) -> None:
        """Returns when the answer's headers have come."""
        self.code, self._is_complete, self._is_kept_alive, self._silence = 0, False, False, silence
        self._unread.clear()
        if self._transport:
            self._transport.write(request)
        while not self.code:
            await self._wait_for_news()

    async def read(self) -> bytes:
        while not self._is_complete:
            await self._wait_for_news()
        body = self._take_unread()
        return gzip.decompress(body) if self.headers.get(b"content-encoding") == b"gzip" else body

    async def chunks(self) -> AsyncIterator[bytes]:
        while self._unread or not self._is_complete:
            if self._unread:
                yield self._take_unread()
            else:
                await self._wait_for_news()

    def close_after(self, seconds: float | None) -> None:
        """Unless news comes first. None sets no time."""
        if self._timer:
            self._timer.cancel()
        self._timer = None if seconds is None else self._loop.call_later(seconds, self.close, TimeoutError())

    def close(self, error: Exception | None = None) -> None:
        """What has come can still be read. Waiting for more raises `error`."""
        self._error = self._error or error or ConnectionError("the answer was cut short")
        if transport := self._transport:
            self._transport = None  # Its TLS buffers would stay until the collector finds the parser's cycle.
            transport.abort()
        self._announce()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def pause_writing(self) -> None:
        self._is_uploading = True

    def resume_writing(self) -> None:
        self._is_uploading = False
        self._announce()

    def data_received(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self.close(ConnectionError("the answer is not HTTP"))
        self._announce()

    def connection_lost(self, error: Exception | None) -> None:
        has_no_length = self.headers.keys().isdisjoint((b"content-length", b"transfer-encoding"))
        if self.code and has_no_length and not (error or self._error):
            self._is_complete = True
        self.close(error)

    def on_message_begin(self) -> None:
        if self._is_complete:
            raise ConnectionError("an answer came that nobody had asked for")
        self.headers = {}

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.lower()] = value

    def on_headers_complete(self) -> None:
        if (code := self._parser.get_status_code()) >= 200:
            self.code = code

    def on_body(self, chunk: bytes) -> None:
        self._unread.append(chunk)

    def on_message_complete(self) -> None:
        self._is_complete = bool(self.code)  # A 1xx is followed by the real answer.
        self._is_kept_alive = self._is_complete and self._parser.should_keep_alive()

    def _take_unread(self) -> bytes:
        unread, self._unread = self._unread, []
        return b"".join(unread)

    async def _wait_for_news(self) -> None:
        if self._error:
            raise self._error
        self._news = self._loop.create_future()
        self.close_after(None if self._is_uploading else self._silence)
        await self._news

    def _announce(self) -> None:
        # At once, since on a loop that was held up the timer may be due in this very turn.
        self.close_after(None)
        if not self._news.done():
            self._news.set_result(None)


class DirectTransport(Transport):
    def __init__(self, route: Route) -> None:
        self._route = route
        self._open: set[_Connection] = set()
        self._idle: defaultdict[_Origin, list[_Connection]] = defaultdict(list)

    async def send(self, ask: Ask, silence: float) -> Answer:
        scheme, _, authority, target = ask.url.split("/", 3)
        origin = _origin(scheme, authority)
        request = _encoded(ask, origin, target)
        connection = self._reuse(origin) or await self._connect(origin)
        try:
            await connection.ask(request, silence)
        except BaseException:
            self._discard(connection)
            raise
        retry_after = connection.headers.get(b"retry-after", b"").decode("latin-1")
        close = partial(self._release, origin, connection, keep=ask.headers.get("Connection") != "close")
        return Answer(connection.code, retry_after, connection.read, connection.chunks, close)

    async def close(self) -> None:
        for connection in list(self._open):
            self._discard(connection)

    def _reuse(self, origin: _Origin) -> _Connection | None:
        while idle := self._idle[origin]:
            if (connection := idle.pop(0)).is_reusable:
                return connection
            self._discard(connection)
        return None

    async def _connect(self, origin: _Origin) -> _Connection:
        route = self._route
        async with asyncio.timeout(route.connect_timeout):
            lookup = partial(socket.getaddrinfo, origin.host, origin.port, type=socket.SOCK_STREAM)
            addresses = await asyncio.wrap_future(in_background(lookup))
            _, connection = await asyncio.get_running_loop().create_connection(
                _Connection,
                sock=await start_connection(addresses, happy_eyeballs_delay=_NEXT_ADDRESS_AFTER),
                ssl=route.ssl_context if origin.is_tls else None,
                server_hostname=(route.server_name or origin.host).rstrip(".") if origin.is_tls else None,
            )
        self._open.add(connection)
        return connection

    async def _release(self, origin: _Origin, connection: _Connection, *, keep: bool) -> None:
        if keep and connection.is_reusable:
            connection.close_after(KEEP_ALIVE)
            self._idle[origin].append(connection)
        else:
            self._discard(connection)

    def _discard(self, connection: _Connection) -> None:
        self._open.discard(connection)
        connection.close()


@lru_cache(maxsize=64)
def _origin(scheme: str, authority: str) -> _Origin:
    url = urlsplit(f"{scheme}//{authority}")
    is_tls = url.scheme == "https"
    return _Origin(is_tls, url.hostname or "", url.port or (443 if is_tls else 80), authority)


def _encoded(ask: Ask, origin: _Origin, target: str) -> bytes:
    lines = [f"{ask.method} /{target} HTTP/1.1", f"Host: {origin.host_header}"]
    lines += [f"{name}: {value}" for name, value in ask.headers.items()]
    if ask.content is not None:
        lines.append(f"Content-Length: {len(ask.content)}")
    if not "".join(lines).isprintable():
        raise ValueError("a request's URL or header holds a control character")
    return "\r\n".join([*lines, "", ""]).encode() + (ask.content or b"")
