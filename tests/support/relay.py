"""Relays for tests: one that misbehaves on request, one in a thread, and a source to read them with."""

import asyncio
import json
import socket
import threading
from contextlib import asynccontextmanager, contextmanager, suppress
from urllib.parse import parse_qs, urlsplit

from libipld import encode_dag_cbor

from swcctl.controllers.relaystatus.settings import RelaySettings
from swcctl.controllers.relaystatus.source import RelaySource
from swcctl.demo.relay import SimulatedRelay, encode_frame
from swcctl.model.errors import Pending
from swcctl.model.times import Duration
from swcctl.runtime.options import Environment
from tests.support.waiting import eventually


def event_frame(seq, time="2026-01-02T03:04:05.678Z", kind="#commit", **fields):
    return encode_frame({"op": 1, "t": kind}, {"seq": seq, "time": time, **fields})


def error_frame(error, **fields):
    return encode_frame({"op": -1}, {"error": error, **fields})


def json_frame(seq, time="2026-01-02T03:04:05.678Z", kind="#commit", **fields):
    return json.dumps({"$type": f"com.atproto.sync.subscribeRepos{kind}", **fields, "seq": seq, "time": time})


UNSORTED_HEADER = bytes.fromhex("a2626f700161746723636f6d6d6974")
"""`op` before `t`."""


class FaultyRelay(SimulatedRelay):
    """Records what it is asked, and departs from the protocol where an attribute says so."""

    def __init__(self, rate=0, *, port=0, tls=None, **options):
        super().__init__(rate, **options)
        self.port, self.tls = port, tls
        self.checks = []
        """Each health request."""
        self.cursors = []
        """The cursor of each request for the stream; None is live."""
        self.health_reply = self.stream_reply = None
        """An HTTP status to answer with, or "hang"."""
        self.location = None
        self.replays_cursor_itself = False
        self.ignores_future_cursor = False
        self.replay_delay = 0

    @property
    def connections(self):
        return self._server.connections

    async def send(self, *frames):
        for connection in await eventually(lambda: self.connections):
            for frame in frames:
                await connection.send(frame)

    def drop(self):
        for connection in self.connections:
            connection.transport.abort()

    def reset(self, events):
        """Lose every event, as a relay with a new database does, and then have this many."""
        self.drop()
        self.seq = 0
        self._backlog.clear()
        self.emit(events)

    def _listen(self):
        return super()._listen(self.port, ssl=self.tls)

    async def _answer(self, connection, request):
        url = urlsplit(request.path)
        if url.path.endswith("/_health"):
            self.checks.append(request)
            reply = self.health_reply
        else:
            cursor = parse_qs(url.query).get("cursor")
            self.cursors.append(int(cursor[0]) if cursor else None)
            reply = self.stream_reply
        if reply is None:
            return await super()._answer(connection, request)
        if reply == "hang":
            await connection.wait_closed()
            return None
        response = connection.respond(reply, "")
        if self.location:
            response.headers["Location"] = self.location
        return response

    async def _refuse(self, connection, error):
        if self.ignores_future_cursor:
            await super()._send_after(connection, self.seq)
        else:
            await super()._refuse(connection, error)

    async def _send_after(self, connection, sent):
        if "cursor=" in connection.request.path:
            await asyncio.sleep(self.replay_delay)
        if self.replays_cursor_itself and "cursor=" in connection.request.path:
            sent = max(sent - 1, 0)
        await super()._send_after(connection, sent)


class UpstreamRelay(FaultyRelay):
    """The Go system's Relay, which sends JSON as text."""

    def __init__(self, rate=0, *, replays_unasked=False, **options):
        """An older version replays its backlog to a subscriber that gives no cursor."""
        super().__init__(rate, backlog=10_000, **options)
        self.replays_unasked = replays_unasked

    def forget_backlog(self):
        """Restart, and go on from the same seq."""
        self.drop()
        self._backlog.clear()

    def _frame(self, body):
        return json_frame(**body)

    async def _refuse(self, connection, error):
        await connection.send(json.dumps({"error": error, "message": "Cursor in the future."}))
        await connection.close(1000)

    async def _send_after(self, connection, sent):
        if self.replays_unasked and "cursor=" not in connection.request.path:
            sent = 0
        await super()._send_after(connection, max(sent, self.seq - len(self._backlog)))


class UpstreamPds(FaultyRelay):
    """The Go system's PDS, whose header is unsorted, and which is silent until its seq passes the cursor."""

    def _frame(self, body):
        return UNSORTED_HEADER + encode_dag_cbor(body)

    async def _refuse(self, connection, error):
        await self._send_after(connection, int(connection.request.path.partition("cursor=")[2]))


class LogFileRelay(FaultyRelay):
    """As indigo: a replay from a cursor stops at the end of the log file in which it began.

    `file_ends` has the last seq of each full file. With `pause`, every replay rests there and then goes on.
    """

    def __init__(self, *file_ends, pause=None, **options):
        super().__init__(backlog=100_000, **options)
        self.file_ends, self.pause = file_ends, pause
        self.ignores_future_cursor = True

    async def _send_after(self, connection, sent):
        head = self.seq
        if self.pause:
            for end in (end for end in self.file_ends if sent < end):
                await self._send_between(connection, sent, end)
                sent = end
                with suppress(TimeoutError):
                    await asyncio.wait_for(connection.wait_closed(), self.pause)
        elif sent:
            # The file is the last that starts below the cursor.
            end = next((end for end in self.file_ends if sent <= end + 1), head)
            await self._send_between(connection, sent, end)
            sent = head
        await super()._send_after(connection, sent)

    async def _send_between(self, connection, after, last):
        for frame in list(self._backlog)[after:last]:
            await connection.send(frame)


@contextmanager
def relay_in_thread(rate=0, *, events=0, double=SimulatedRelay, **options):
    """A SimulatedRelay for tests with no event loop. They may set `rate` and `healthy`, but not `emit`."""
    relay = double(rate=rate, **options)
    relay.emit(events)
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        asyncio.run_coroutine_threadsafe(relay.__aenter__(), loop).result()
        try:
            yield relay
        finally:
            asyncio.run_coroutine_threadsafe(relay.__aexit__(), loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@contextmanager
def refusing_url():
    """A URL whose port is held, so that nothing else can take it, but not listened on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


class Reader:
    """A RelaySource, and what a reconcile would have seen at each of its notifications."""

    def __init__(self, settings, environment):
        self.source = RelaySource(settings, environment, self._notified)
        self.notified = []

    def _notified(self, url):
        self.notified.append(self.source.observe(url))

    def peek(self, url, hint=0):
        try:
            return self.source.observe(url, hint)
        except Pending:
            return None

    async def sees(self, url, wanted=lambda seen: True, hint=0):
        return await eventually(lambda: (seen := self.peek(url, hint)) and wanted(seen) and seen)


@asynccontextmanager
async def reading(*, one_shot=False, refresh=300, **settings):
    reader = Reader(
        RelaySettings(relay_refresh=Duration(refresh), **settings), Environment(one_shot=one_shot)
    )
    try:
        yield reader
    finally:
        await reader.source.close()
