"""Following one relay's event stream.

A relay cannot be asked for its newest cursor: it can only be seen on a frame. So every attempt listens live
first, which is all that a busy relay needs. After a silence it replays the backlog as well, from just before
the last known cursor, or from 0 if the relay has no such event. The cursors that a replay passes are not
reported, since they are not the newest. The live connection stays open throughout, and is the one that lasts.
"""

import asyncio
from collections.abc import Callable

from swcctl.controllers.relaystatus.frames import LARGEST_SEQ, Event, event_time
from swcctl.controllers.relaystatus.probe import Route
from swcctl.controllers.relaystatus.replay import IDLE, Replay
from swcctl.controllers.relaystatus.subscription import OVERSIZED, Subscription, describe_failure, subscribe

SILENCE = 1.0
"""How long a new connection may bring no event before the relay counts as quiet."""
SLOWEST_START = 10.0
"""How long a relay that seems empty may yet begin its replay."""
BURST = 0.1
"""How long to read on after the first live event: the reference PDS sends its events in batches."""
FLOOD = 100
"""This many events in one burst may be a backlog, which some relays send without being asked."""
LONGEST_CATCH_UP = 2.0
"""A flood that lasts this long is the live stream of a very busy relay."""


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
        self._latest: Event = (0, None)
        """The last event read, which during a replay is not yet the one to report."""
        self._counted_to = 0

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
            async with subscribe(route, cursor=None) as live:
                first = await live.next_within(SILENCE) or await self._replay_until_live(route, live)
                await self._catch_up(live, first)
                self._report_current()
                while True:
                    self._take_live(await live.next())
                    self.cursor, self._time = self._latest
        except Exception as error:
            if not self.current:
                self.cursor, self._time = 0, None
            self.current = False
            self.error = describe_failure(error)
            self._changed()

    async def _replay_until_live(self, route: Route, live: Subscription) -> Event:
        """The first live event. It is the newest, so it ends the replay if that is still going on."""
        async with asyncio.TaskGroup() as tasks:
            replay = Replay(route, tasks, self._take)
            replaying = tasks.create_task(self._replay(replay))
            first = await live.next()
            replaying.cancel()
        return first

    async def _replay(self, replay: Replay) -> None:
        try:
            await self._begin(replay)
            if await replay.begins_within(SLOWEST_START):
                await replay.reach_head()
                self._counted_to = replay.newest  # It is lower if the relay was reset and did not say so.
                self._report_current()
        finally:
            replay.close()

    async def _begin(self, replay: Replay) -> None:
        # Some relays replay from a cursor and others after it. One less gets its own event from both.
        known = self._latest[0] or self._stored_cursor
        if known > 1 and not await replay.begin(known - 1):
            self._latest, self._counted_to, self._stored_cursor, known = (0, None), 0, 0, 0
        # Not every relay objects to a cursor in its future: some just stay silent.
        if not replay.newest:
            await replay.begin(0)
        if replay.newest:
            return
        # A relay that has lost its backlog may still show, by what it refuses, that its seq has not moved.
        if known and await replay.is_beyond_head(known + 1) and not await replay.is_beyond_head(known):
            self._latest = self._latest if self._latest[0] else (known, None)
        # The relay's silence does not show that its frames have become small enough.
        if not replay.newest and self.error != OVERSIZED:
            self._report_current()

    async def _catch_up(self, live: Subscription, first: Event) -> None:
        """Read past the events that come all at once.

        Those below the ones already counted are a backlog if they lead up to them, and otherwise a reset.
        """
        clock = asyncio.get_running_loop().time
        deadline, read = clock() + LONGEST_CATCH_UP, 1
        self._take(first)
        try:
            while clock() < deadline:
                is_behind, before = self._is_behind, read
                end = clock() + (IDLE if is_behind else BURST)
                while event := await live.next_within(end - clock()):
                    self._take_live(event)
                    read += 1
                if read - before < (1 if is_behind else FLOOD):
                    break
        finally:
            if self._is_behind:
                self.events, self._counted_to = self.events + read, self._latest[0]
            self.cursor, self._time = self._latest
            self.current = True

    @property
    def _is_behind(self) -> bool:
        return self._latest[0] < self._counted_to

    def _report_current(self) -> None:
        self.cursor, self._time = self._latest
        self.current, self.error = True, ""
        self._changed()

    def _take_live(self, event: Event) -> None:
        if event[0] < self._latest[0]:  # Within one connection, only a reset lowers the seq.
            self._counted_to = 0
        self._take(event)

    def _take(self, event: Event) -> None:
        self._latest = event
        if event[0] > self._counted_to:
            self._counted_to = event[0]
            self.events += 1
