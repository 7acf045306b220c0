"""One connection to a relay's event stream."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.frames import CloseCode

from swcctl.controllers.relaystatus.frames import LARGEST_FRAME, Event, read_frame
from swcctl.controllers.relaystatus.observation import describe
from swcctl.controllers.relaystatus.probe import Route

OPEN_TIMEOUT = 4.0
PING_INTERVAL = 10.0
OVERSIZED = "the relay sent a frame over 5 MB"

_CLOSE_TIMEOUT = 0.5
_FRAMES_PER_TURN = 64
_BYTES_PER_TURN = 2**16
_CLOSED_BY_US: dict[int, str] = {
    CloseCode.MESSAGE_TOO_BIG: OVERSIZED,
    CloseCode.INTERNAL_ERROR: "the relay stopped answering pings",
    CloseCode.PROTOCOL_ERROR: "the relay sent a malformed frame",
}


class Subscription:
    def __init__(self, connection: ClientConnection) -> None:
        self.decoding = False
        """A frame has come, and is still being read."""
        self._connection = connection
        self._frames = self._bytes = 0
        """Read since other tasks last had a turn."""

    async def next(self) -> Event:
        while True:
            if event := await self._read(await self._connection.recv(decode=False)):
                return event

    async def next_within(self, seconds: float) -> Event | None:
        """The next event, or None if no frame comes in time.

        A frame that has come is read, however long that takes.
        """
        clock = asyncio.get_running_loop().time
        deadline = clock() + seconds
        while clock() < deadline:
            try:
                async with asyncio.timeout_at(deadline):
                    frame = await self._connection.recv(decode=False)
            except TimeoutError:
                break
            if event := await self._read(frame):
                return event
        return None

    async def _read(self, frame: bytes) -> Event | None:
        self.decoding = True
        self._frames += 1
        self._bytes += len(frame)
        if self._frames >= _FRAMES_PER_TURN or self._bytes >= _BYTES_PER_TURN:
            self._frames = self._bytes = 0
            await asyncio.sleep(0)  # recv() does not yield while frames are buffered.
        event = await read_frame(frame)
        self.decoding = False
        return event


class _Connection(ClientConnection):
    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        # Having refused a frame, websockets waits for the relay to hang up, which would pass for silence.
        if self.protocol.parser_exc:
            self.transport.abort()


class _ConnectWithoutRedirects(connect):
    def process_redirect(self, exc: Exception) -> Exception:
        return exc


@asynccontextmanager
async def subscribe(route: Route, cursor: int | None) -> AsyncIterator[Subscription]:
    """Open a subscription. With no cursor, it brings only live events."""
    target = route.target
    scheme = "wss" if target.secure else "ws"
    query = "" if cursor is None else f"?cursor={cursor}"
    connection = await _ConnectWithoutRedirects(
        f"{scheme}://{target.authority}{target.path}/xrpc/com.atproto.sync.subscribeRepos{query}",
        host=route.address,
        ssl=route.tls,
        proxy=None,
        compression=None,
        user_agent_header="swcctl",
        create_connection=_Connection,
        max_size=LARGEST_FRAME,
        max_queue=1,
        open_timeout=OPEN_TIMEOUT,
        ping_interval=PING_INTERVAL,
        ping_timeout=PING_INTERVAL,
        close_timeout=_CLOSE_TIMEOUT,
    )
    try:
        yield Subscription(connection)
    finally:
        # A closing handshake would wait on the relay, behind every frame that is still on its way.
        connection.transport.abort()


def describe_failure(error: Exception) -> str:
    if isinstance(error, ExceptionGroup):
        return describe_failure(error.exceptions[0])
    if isinstance(error, InvalidStatus):
        return f"the relay answered HTTP {error.response.status_code}"
    if isinstance(error, ConnectionClosed):
        ours = error.sent.code if error.sent and not error.rcvd_then_sent else 0
        return _CLOSED_BY_US.get(ours, "connection closed")
    return describe(error, otherwise="no valid WebSocket handshake")
