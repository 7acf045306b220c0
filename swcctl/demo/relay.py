"""A simulated AT Protocol relay on loopback, so that the sample world needs no network.

Its frames and cursors behave as the reference PDS's do. Its events are invented.
"""

import asyncio
import logging
from collections import deque
from contextlib import suppress
from http import HTTPStatus
from typing import Any, Self
from urllib.parse import parse_qs, urlsplit

from libipld import encode_dag_cbor
from websockets.asyncio.server import Server, ServerConnection, serve
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode
from websockets.http11 import Request, Response

from swcctl.model.tasks import supervise
from swcctl.model.times import format_time, utc_now

_TICK = 0.05
# The server's log of requests and hang-ups would read as swcctl's own.
_SILENT = logging.Logger(__name__, level=logging.CRITICAL)


def encode_frame(header: dict[str, Any], body: dict[str, Any]) -> bytes:
    return encode_dag_cbor(header) + encode_dag_cbor(body)


class SimulatedRelay:
    """Serves inside `async with`. `rate` (events a second) and `healthy` may be set at any time."""

    url: str

    def __init__(self, rate: float = 0, *, healthy: bool = True, backlog: int = 1000) -> None:
        self.rate = rate
        self.healthy = healthy
        self.seq = 0
        self._backlog: deque[bytes | str] = deque(maxlen=backlog)
        self._subscribers: set[asyncio.Event] = set()

    async def __aenter__(self) -> Self:
        self._server = await self._listen()
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        self._ticker = supervise("simulated relay", self._tick)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._ticker.cancel()
        self._server.close()
        await self._server.wait_closed()

    def emit(self, count: int = 1) -> None:
        """Add events now, whatever the rate."""
        time = format_time(utc_now())
        for _ in range(count):
            self.seq += 1
            self._backlog.append(
                self._frame({"seq": self.seq, "time": time, "did": "did:web:sample.example"})
            )
        for wake_up in self._subscribers:
            wake_up.set()

    def _frame(self, body: dict[str, Any]) -> bytes | str:
        return encode_frame({"op": 1, "t": "#identity"}, body)

    def _listen(self, port: int = 0, **options: Any) -> Server:
        return serve(
            self._subscribe,
            "127.0.0.1",
            port,
            process_request=self._answer,
            compression=None,
            open_timeout=2,
            close_timeout=0.2,
            logger=_SILENT,
            **options,
        )

    async def _tick(self) -> None:
        due = 0.0
        while True:
            await asyncio.sleep(_TICK)
            whole, due = divmod(due + self.rate * _TICK, 1)
            if whole:
                self.emit(int(whole))

    async def _answer(self, connection: ServerConnection, request: Request) -> Response | None:
        """The reply to a plain request, or None to let a subscription through."""
        match urlsplit(request.path).path:
            case "/xrpc/com.atproto.sync.subscribeRepos":
                return None
            case "/xrpc/_health" if self.healthy:
                return connection.respond(HTTPStatus.OK, '{"status":"ok"}')
            case "/xrpc/_health":
                return connection.respond(HTTPStatus.INTERNAL_SERVER_ERROR, '{"status":"error"}')
        return connection.respond(HTTPStatus.NOT_FOUND, "This is swcctl's simulated relay.\n")

    async def _subscribe(self, connection: ServerConnection) -> None:
        assert connection.request
        cursor = parse_qs(urlsplit(connection.request.path).query).get("cursor", [str(self.seq)])[0]
        with suppress(ConnectionClosed):
            if not cursor.isdecimal():
                await self._refuse(connection, "InvalidRequest")
            elif int(cursor) > self.seq:
                await self._refuse(connection, "FutureCursor")
            else:
                await self._send_after(connection, int(cursor))

    async def _refuse(self, connection: ServerConnection, error: str) -> None:
        await connection.send(encode_frame({"op": -1}, {"error": error}))
        await connection.close(CloseCode.POLICY_VIOLATION)

    async def _send_after(self, connection: ServerConnection, sent: int) -> None:
        wake_up = asyncio.Event()
        self._subscribers.add(wake_up)
        closed = asyncio.create_task(connection.wait_closed())
        closed.add_done_callback(lambda _: wake_up.set())
        try:
            while not closed.done():
                behind = self.seq - sent
                if behind > len(self._backlog):
                    sent = self.seq - len(self._backlog)
                    await connection.send(encode_frame({"op": 1, "t": "#info"}, {"name": "OutdatedCursor"}))
                elif behind > 0:
                    sent += 1
                    await connection.send(self._backlog[-behind])
                else:
                    wake_up.clear()
                    await wake_up.wait()
        finally:
            self._subscribers.discard(wake_up)
            closed.cancel()
