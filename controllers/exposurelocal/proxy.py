"""A reverse proxy, as an ASGI app.

It uses aiohttp, which reads a response while the request is still being sent. httpx sends the whole request
first, and so deadlocks with an upstream that answers as it reads.
"""

import asyncio
import logging
import os
import socket
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import aiohttp
from aiohttp.client_proto import ResponseHandler
from yarl import URL

from swcctl.controllers.exposurelocal.handlers import Headers, Message, Receive, Scope, Send, refuse
from swcctl.controllers.exposurelocal.settings import Origin
from swcctl.controllers.exposurelocal.source import UpstreamMonitor
from swcctl.controllers.exposurelocal.tunnel import tunnel
from swcctl.controllers.exposurelocal.upstream import (
    CONNECT_TIMEOUT,
    Unreachable,
    for_client,
    for_upstream,
    has_looped,
    in_brief,
    request_target,
    until_first_ends,
)

log = logging.getLogger(__name__)

_NOT_CONNECTED = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, ConnectionRefusedError)

_LONGEST_HEADER = 2**16
_INCOMING: WeakKeyDictionary[ssl.SSLObject, ssl.MemoryBIO] = WeakKeyDictionary()
"""Where each TLS session takes its input from."""


class Proxy:
    def __init__(self, monitor: UpstreamMonitor, origin: Origin, client: aiohttp.ClientSession) -> None:
        self._monitor, upstream = monitor, monitor.url
        self._upstream, self._origin, self._client = upstream, origin, client
        # Over TLS, Host must agree with the name in the handshake.
        self._host = upstream.authority if upstream.scheme == "https" else origin.authority
        self._last_problem = ""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if has_looped(scope):
            self._failed("it leads back to swcctl")
            return await refuse(scope, send, 508, "The upstream of this path leads back here.")
        headers = for_upstream(scope, self._origin)
        try:
            if scope["type"] == "websocket":
                await tunnel(
                    self._upstream, self._host, headers, scope, receive, send, self._monitor.answered
                )
            elif name := next((name for name, value in headers if not _is_utf8(value)), None):
                # aiohttp can send nothing else, and would drop the bytes at fault.
                await refuse(scope, send, 400, f"The header {name.decode()} is not UTF-8.")
            else:
                body = _Body()
                await until_first_ends(self._exchange(scope, headers, body, send), body.fill(receive))
        except Unreachable as problem:
            self._failed(str(problem), connected=not isinstance(problem.__cause__, _NOT_CONNECTED))
            await refuse(scope, send, 502, "The upstream of this path gave no answer.")
        return None

    async def _exchange(self, scope: Scope, headers: Headers, body: "_Body", send: Send) -> None:
        has_body = any(
            name == b"transfer-encoding" or (name == b"content-length" and value != b"0")
            for name, value in scope["headers"]
        )
        try:
            response = await self._client.request(
                scope["method"],
                URL(self._upstream + request_target(scope), encoded=True),
                headers=[("Host", self._host), *((name.decode(), value.decode()) for name, value in headers)],
                data=body if has_body else None,
                allow_redirects=False,
            )
        except (aiohttp.ClientError, OSError) as error:
            raise Unreachable(in_brief(error)) from error
        async with response:
            if not 200 <= response.status < 600:
                raise Unreachable(f"it answered with status {response.status}")
            self._last_problem = ""
            self._monitor.answered(response.status)
            answer = for_client(response.raw_headers)
            if response.status in (204, 304):  # uvicorn would wait for a body of that length.
                answer = [header for header in answer if header[0] != b"content-length"]
            await send({"type": "http.response.start", "status": response.status, "headers": answer})
            try:
                async for chunk in response.content.iter_any():
                    await send({"type": "http.response.body", "body": chunk, "more_body": True})
            except (aiohttp.ClientError, OSError):
                # uvicorn drops an unfinished response, so the client cannot take it for a whole one.
                self._failed("it broke off a response")
            else:
                await send({"type": "http.response.body"})

    def _failed(self, problem: str, *, connected: bool = True) -> None:
        """Logs once for each outage, not for each request."""
        if connected:  # The monitor's own probe detects refused connections, and the recovery.
            self._monitor.failed(problem)
        if problem != self._last_problem:
            self._last_problem = problem
            log.warning("the upstream %s failed: %s", self._upstream, problem)


def _is_utf8(value: bytes) -> bool:
    return value.isascii() or value.decode(errors="ignore").encode() == value


class _Body:
    """A request's body on its way upstream, one chunk at a time."""

    def __init__(self) -> None:
        self._messages: asyncio.Queue[Message] = asyncio.Queue(maxsize=1)

    async def fill(self, receive: Receive) -> None:
        """Returns when the client has gone."""
        while (message := await receive())["type"] == "http.request":
            await self._messages.put(message)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while True:
            message = await self._messages.get()
            if message["body"]:
                yield message["body"]
            if not message["more_body"]:
                return


def open_client() -> aiohttp.ClientSession:
    """The client for all upstreams. It adds no header, decodes no body, keeps no cookie and has no limit."""
    # Shorter than the 5 s after which Node and uvicorn close an idle connection.
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=2, ssl=_tls_context())
    protocol: type[ResponseHandler] = _KeepingEarlyAnswers
    connector._factory = partial(protocol, loop=asyncio.get_running_loop())
    return aiohttp.ClientSession(
        connector=connector,
        timeout=aiohttp.ClientTimeout(connect=CONNECT_TIMEOUT),
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        auto_decompress=False,
        max_field_size=_LONGEST_HEADER,
    )


def _tls_context() -> ssl.SSLContext:
    def wrap_bio(incoming: ssl.MemoryBIO, *args: Any, **kwargs: Any) -> ssl.SSLObject:
        session = ssl.SSLContext.wrap_bio(context, incoming, *args, **kwargs)
        _INCOMING[session] = incoming
        return session

    context = ssl.create_default_context()
    context.set_alpn_protocols(["http/1.1"])
    context.wrap_bio = wrap_bio  # type: ignore[method-assign]
    return context


class _KeepingEarlyAnswers(ResponseHandler):
    """Reads an answer that is left in the socket when a write fails.

    An upstream that refuses a body answers and closes. The event loop would then drop the connection unread.
    """

    _tls: ssl.SSLObject | None = None
    _socket: Any = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._tls, self._socket = transport.get_extra_info("ssl_object"), transport.get_extra_info("socket")
        if self._tls:  # Under TLS, the loop has closed its own by the time that it reports the loss.
            self._socket = socket.socket(fileno=os.dup(self._socket.fileno()))

    def set_exception(self, exc: BaseException, *cause: BaseException) -> None:
        if self.transport and self.transport.is_closing():
            self._read_what_is_left()
        super().set_exception(exc, *cause)

    def connection_lost(self, exc: BaseException | None) -> None:
        try:
            if exc and self.transport:
                self._read_what_is_left()
        finally:
            if self._tls:
                self._socket.close()
            super().connection_lost(exc)

    def _read_what_is_left(self) -> None:
        left = _all_of(partial(os.read, self._socket.fileno()))
        if self._tls:
            _INCOMING[self._tls].write(left)
            left = _all_of(self._tls.read)
        if left:
            self.data_received(left)


def _all_of(read: Callable[[int], bytes]) -> bytes:
    """What can be read without waiting."""
    pieces = []
    with suppress(OSError):
        while piece := read(2**16):
            pieces.append(piece)
    return b"".join(pieces)
