"""The HTTP client of the reverse proxy."""

import asyncio
import os
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import aiohttp
from aiohttp.client_proto import ResponseHandler

from swcctl.controllers.exposurelocal.upstream import CONNECT_TIMEOUT

_LONGEST_HEADER = 2**16
_INCOMING: WeakKeyDictionary[ssl.SSLObject, ssl.MemoryBIO] = WeakKeyDictionary()
"""Where each TLS session takes its input from."""


def open_client() -> aiohttp.ClientSession:
    """One for all upstreams. It adds, decodes and remembers nothing, and no stream waits for another."""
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
    """An upstream that refuses a body answers and closes, and so the next write fails.

    The event loop then gives the connection up unread, with the answer still in its socket.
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
