"""uvicorn's protocols, with what a server that faces clients needs and they lack.

That is a limit on a request's head, timeouts, a lingering close, framing for HTTP/1.0, and serving a request
whose offer of an upgrade is declined. Every request runs this, so it sets no timer and reads no clock: the
server calls `check_progress` on each connection now and then.
"""

import asyncio
from typing import Any, cast

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol, RequestResponseCycle
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

LONGEST_HEAD = 2**16
"""The most bytes in a request's head, between two pieces of a body, or in its trailers."""
CLIENT_TIMEOUT = 60.0
"""Seconds allowed for a whole head, for each piece of a body, for reading some of a response, and for a
lingering close.
"""


class HttpProtocol(HttpToolsProtocol):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.url = b""
        self._in_body = self._lingering = False
        self._head_size = self._unsent = 0
        self._read_wait = self._write_wait = 0.0

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        while data and not self._lingering:
            # The parser keeps an unfinished header to itself, so it is never given more than the limit.
            room = LONGEST_HEAD - self._head_size
            piece, data = data[:room], data[room:]
            self._head_size += len(piece)
            try:
                self.parser.feed_data(piece)
            except HttpParserError:
                return self._refuse(400, "The request is not valid HTTP/1.1.")
            except HttpParserUpgrade as upgrade:
                if super()._should_upgrade():
                    return self.handle_websocket_upgrade()
                if self.parser.get_method() == b"CONNECT":
                    return self._refuse(400, "CONNECT is not served.")
                data = self._decline_upgrade() + piece[upgrade.args[0] :] + data
            if self._head_size >= LONGEST_HEAD:
                status = 414 if len(self.url) > LONGEST_HEAD // 2 else 431
                return self._refuse(status, f"A request's line and headers may be {LONGEST_HEAD} bytes.")
        if self._in_body:
            self.cycle.transport = cast(asyncio.Transport, _ClosingGently(self))
        return None

    def on_headers_complete(self) -> None:
        HttpToolsProtocol.on_headers_complete(self)
        self._in_body, self._head_size, self._read_wait = True, 0, 0.0
        if self.scope["http_version"] != "1.1" and not self.parser.should_upgrade():
            _answer_as_http_1_0(self.cycle)

    def on_body(self, body: bytes) -> None:
        self._head_size = 0
        if not self.cycle.response_complete:  # A body that nobody wants earns no more time.
            self._read_wait = 0.0
        HttpToolsProtocol.on_body(self, body)

    def on_message_complete(self) -> None:
        self._in_body, self._head_size = False, 0
        HttpToolsProtocol.on_message_complete(self)

    def resume_writing(self) -> None:
        self._write_wait = 0.0
        super().resume_writing()

    def check_progress(self, elapsed: float) -> None:
        """Ends the connection if its client has kept it waiting too long. A handler may take any time."""
        before, self._unsent = self._unsent, self.transport.get_write_buffer_size()
        self._write_wait = self._write_wait + elapsed if 0 < before <= self._unsent else 0.0
        self._read_wait = self._read_wait + elapsed if self._awaits_client() else 0.0
        if self._write_wait > CLIENT_TIMEOUT:
            self.transport.abort()
        elif self._read_wait > CLIENT_TIMEOUT:
            if self._head_size or self._in_body:
                self._refuse(408, "The request took too long to arrive.")
            self.transport.close()

    def close_gently(self) -> None:
        """Close, but linger if the client is still sending. A reset could make it lose the response."""
        if self._in_body:
            self._linger()
        else:
            self.transport.close()

    def _awaits_client(self) -> bool:
        if self._lingering or self.cycle is None or self.cycle.response_complete:
            return True
        return self._in_body and not (
            self.flow.read_paused or self.pipeline or self.cycle.waiting_for_100_continue
        )

    def _refuse(self, status: int, why: str) -> None:
        if self._lingering or self.transport.is_closing():
            return
        if self.pipeline:  # Any answer would be taken for that of an earlier request.
            self.transport.close()
            return
        cycle = self.cycle
        if cycle is None or (not cycle.response_started if self._in_body else cycle.response_complete):
            headers = [
                *self.server_state.default_headers,
                (b"content-type", b"text/plain; charset=utf-8"),
                (b"content-length", b"%d" % len(why)),
                (b"connection", b"close"),
            ]
            fields = b"".join(b"%s: %s\r\n" % header for header in headers)
            self.transport.write(STATUS_LINE[status] + fields + b"\r\n" + why.encode())
        if cycle and not cycle.response_complete:
            cycle.disconnected = True
            cycle.message_event.set()
        self._linger()

    def _linger(self) -> None:
        """Send no more, and discard what arrives until the client closes or its time is up."""
        if not (self._lingering or self.transport.is_closing()):
            self._lingering, self._read_wait = True, 0.0
            self.flow.resume_reading()
            try:
                self.transport.write_eof()
            except OSError:
                self.transport.abort()

    def _should_upgrade(self) -> bool:
        """Asked only of a request that offers an upgrade. True keeps it from the app on its first parse."""
        return True

    def _decline_upgrade(self) -> bytes:
        """The head without its offer, for a new parser. Java's HttpClient and `curl --http2` offer h2c.

        The old parser takes all that follows the head for another protocol, the request's body included.
        """
        version = self.parser.get_http_version().encode()
        start = b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, version)
        fields = (b"%s: %s" % header for header in self.headers if header[0] != b"upgrade")
        self.parser = HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # As uvicorn's own.
        return b"\r\n".join([start, *fields, b"", b""])


class _ClosingGently:
    """Wraps the transport for a response that is sent while the request's body is still arriving."""

    def __init__(self, protocol: HttpProtocol) -> None:
        self.write, self.is_closing = protocol.transport.write, protocol.transport.is_closing
        self.close = protocol.close_gently


def _answer_as_http_1_0(cycle: RequestResponseCycle) -> None:
    """Frame the response for HTTP/1.0: no chunks, no 100 Continue, and a body of unknown length ends at
    close.
    """
    send, until_close = cycle.send, False

    async def send_unchunked(message: Any) -> None:
        nonlocal until_close
        if message["type"] == "http.response.start":
            headers = [each for each in message.get("headers", ()) if each[0].lower() != b"transfer-encoding"]
            message = {**message, "headers": headers}
            if until_close := all(name.lower() != b"content-length" for name, _ in headers):
                cycle.chunked_encoding = False
        elif until_close:
            cycle.expected_content_length = len(message.get("body", b""))
        await send(message)

    cycle.keep_alive = cycle.waiting_for_100_continue = False
    cycle.send = send_unchunked  # type: ignore[method-assign]


class WebSocketProtocol(WebSocketsSansIOProtocol):
    def connection_lost(self, exc: Exception | None) -> None:
        # uvicorn would say 1005, which is a proper close with no code. A proper close is queued before this.
        self.queue.put_nowait({"type": "websocket.disconnect", "code": 1006})
        super().connection_lost(exc)

    def keepalive_timeout(self) -> None:
        super().keepalive_timeout()
        if self.transport.is_closing() and self.transport.get_write_buffer_size():
            self.transport.abort()  # A close would wait for ever on a client that does not read.
