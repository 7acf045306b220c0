"""Following one relay's event stream.

A relay cannot be asked for its newest cursor: it can only be seen on a frame. So every attempt listens live
first, which is all that a busy relay needs. After a silence it replays the backlog instead, from just before
the last known cursor, or from 0 if the relay has no such event. The cursors that a replay passes are not
reported, since they are not the newest. Once the replay goes idle, its connection is the live one.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import NoReturn

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.frames import CloseCode

from swcctl.controllers.relaystatus.frames import (
    LARGEST_FRAME,
    LARGEST_SEQ,
    FutureCursor,
    event_time,
    parse_frame,
    skim,
)
from swcctl.controllers.relaystatus.observation import describe
from swcctl.controllers.relaystatus.probe import Route

SILENCE = 1.0
"""How long a new connection may bring no event before the relay counts as quiet."""
BURST = 0.1
"""How long to read on after the first live event: the reference PDS sends its events in batches."""
SEEK = 2.5
"""How many silences a relay gets to find an event that it is known to have had."""
IDLE = 0.5
"""The pause that ends a replay."""
LONGEST_REPLAY = 2.0
"""After this long a replay gives way to listening live, in case the relay has become busy."""
OPEN_TIMEOUT = 4.0
PING_INTERVAL = 10.0

_FRAMES_PER_TURN = 64
_BYTES_PER_TURN = 2**16
_LARGEST_DECODED_WHOLE = 2**14
_OVERSIZED = "the relay sent a frame over 5 MB"
_CLOSED_BY_US: dict[int, str] = {
    CloseCode.MESSAGE_TOO_BIG: _OVERSIZED,
    CloseCode.INTERNAL_ERROR: "the relay stopped answering pings",
    CloseCode.PROTOCOL_ERROR: "the relay sent a malformed frame",
}


class Stream:
    """What has been seen of a relay's events, across connections."""

    def __init__(self, changed: Callable[[], None]) -> None:
        self.cursor = 0
        self.events = 0
        self.error = ""
        self.current = False
        """Connected, and at the relay's newest event if it has any."""
        self._changed = changed
        self._time: object = None
        self._stored_cursor = 0
        self._latest: tuple[int, object] = (0, None)
        """The last event read, which during a replay is not yet the one to report."""
        self._counted_to = 0
        self._frames = self._bytes = 0
        """Read since other tasks last had a turn."""

    @property
    def last_event_at(self) -> str:
        return event_time(self._time)

    def expect(self, stored_cursor: int) -> None:
        """Note a cursor from a stored status. A replay starts from the highest of them."""
        if stored_cursor <= LARGEST_SEQ:
            self._stored_cursor = max(self._stored_cursor, stored_cursor)

    async def follow(self, route: Route) -> None:
        """Follow until the stream fails, and leave the reason in `error`. Calling again resumes."""
        try:
            while True:
                await self._listen_live(route)
                await self._listen_after_backlog(route)
        except Exception as error:
            if not self.current:
                self.cursor, self._time = 0, None
            self.current = False
            self.error = _describe(error)
            self._changed()

    async def _listen_live(self, route: Route) -> None:
        """Returns only if the relay is quiet."""
        async with _subscribe(route, cursor=None) as connection:
            if event := await self._next_within(connection, SILENCE):
                self._take_live(event)
                self.current = True
                clock = asyncio.get_running_loop().time
                end = clock() + BURST
                while event := await self._next_within(connection, end - clock()):
                    self._take_live(event)
                await self._stay(connection)

    async def _listen_after_backlog(self, route: Route) -> None:
        """Returns only if the backlog is too long for one go."""
        # Some relays replay from a cursor and others after it. One less gets its own event from both.
        known = self._latest[0] or self._stored_cursor
        if known > 1:
            try:
                async with _subscribe(route, known - 1) as connection:
                    if event := await self._next_within(connection, SEEK * SILENCE):
                        await self._replay(connection, event, known - 1)
                        return
            except FutureCursor:
                self._latest, self._counted_to, self._stored_cursor = (0, None), 0, 0
        # Not every relay objects to a cursor in its future: some just stay silent.
        async with _subscribe(route, 0) as connection:
            if (event := await self._next_within(connection, SILENCE)) is None:
                # The relay is empty, or slow to begin. So whatever comes later may still be its backlog.
                # Its silence does not show that its frames have become small enough.
                if self.error != _OVERSIZED:
                    self._report_current()
                event = await self._next(connection)
            await self._replay(connection, event, 0)

    async def _replay(self, connection: ClientConnection, first: tuple[int, object], start: int) -> None:
        """Returns only if the backlog is too long for one go."""
        if first[0] < start:  # The relay was reset, and this event is a new one.
            self._counted_to = 0
        clock = asyncio.get_running_loop().time
        deadline = clock() + LONGEST_REPLAY
        event: tuple[int, object] | None = first
        while event:
            self._latest = event
            if event[0] > self._counted_to:
                self._counted_to = event[0]
                self.events += 1
            if clock() > deadline:
                return
            event = await self._next_within(connection, IDLE)
        await self._stay(connection)

    async def _stay(self, connection: ClientConnection) -> NoReturn:
        """Report the stream as current, and keep it so for as long as the connection lasts."""
        self._report_current()
        while True:
            self._take_live(await self._next(connection))

    def _report_current(self) -> None:
        self.cursor, self._time = self._latest
        self.current, self.error = True, ""
        self._changed()

    def _take_live(self, event: tuple[int, object]) -> None:
        # A lower seq means that the relay was reset, so only an equal one has been seen before.
        if event[0] != self._latest[0]:
            self.events += 1
        self.cursor, self._time = self._latest = event
        self._counted_to = self.cursor

    async def _next(self, connection: ClientConnection) -> tuple[int, object]:
        while True:
            if event := await self._read(await connection.recv(decode=False)):
                return event

    async def _next_within(self, connection: ClientConnection, seconds: float) -> tuple[int, object] | None:
        """Only the wait for a frame is cut short. One that has come is read, however long that takes."""
        clock = asyncio.get_running_loop().time
        deadline = clock() + seconds
        while clock() < deadline:
            try:
                async with asyncio.timeout_at(deadline):
                    frame = await connection.recv(decode=False)
            except TimeoutError:
                break
            if event := await self._read(frame):
                return event
        return None

    async def _read(self, frame: bytes) -> tuple[int, object] | None:
        self._frames += 1
        self._bytes += len(frame)
        if self._frames >= _FRAMES_PER_TURN or self._bytes >= _BYTES_PER_TURN:
            self._frames = self._bytes = 0
            await asyncio.sleep(0)  # recv() does not yield while frames are buffered.
        return parse_frame(frame if len(frame) <= _LARGEST_DECODED_WHOLE else await skim(frame))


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
async def _subscribe(route: Route, cursor: int | None) -> AsyncIterator[ClientConnection]:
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
        close_timeout=IDLE,
    )
    try:
        yield connection
    finally:
        # A closing handshake would wait on the relay, behind every frame that is still on its way.
        connection.transport.abort()


def _describe(error: Exception) -> str:
    if isinstance(error, InvalidStatus):
        return f"the relay answered HTTP {error.response.status_code}"
    if isinstance(error, ConnectionClosed):
        ours = error.sent.code if error.sent and not error.rcvd_then_sent else 0
        return _CLOSED_BY_US.get(ours, "connection closed")
    return describe(error, otherwise="no valid WebSocket handshake")
