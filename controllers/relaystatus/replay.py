"""Reading a relay's backlog up to its head, which is its newest event.

No frame marks the head, and silence does not prove it. indigo keeps its backlog in log files, and a replay
may pause or stop for good at the end of one. So whenever a replay goes idle, the relay is asked for what lies
beyond, and the head is where that brings nothing more.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from swcctl.controllers.relaystatus.frames import Event, FutureCursor
from swcctl.controllers.relaystatus.probe import Route
from swcctl.controllers.relaystatus.subscription import Subscription, subscribe

START = 1.0
"""How long a relay gets to begin a replay."""
IDLE = 0.5
"""The pause after which a replay may be at its end."""
REFUSAL = 0.1
"""How long a relay gets to refuse a cursor, once it has accepted the connection."""
EVENTS_PER_FILE = 10_000


@dataclass(eq=False)
class _Request:
    """A subscription from one cursor."""

    cursor: int
    task: asyncio.Task[None] = field(init=False)
    subscription: Subscription | None = None
    ended: bool = False
    refused: bool = False
    """The cursor lies beyond the head."""


class Replay:
    """Reads in tasks of `tasks` until it is closed, and gives each event to `take` once, in rising order."""

    def __init__(self, route: Route, tasks: asyncio.TaskGroup, take: Callable[[Event], None]) -> None:
        self.newest = 0
        self._route, self._tasks, self._take = route, tasks, take
        self._requests: list[_Request] = []
        self._leader: _Request | None = None
        """The request that brought the newest event."""
        self._activity = asyncio.Event()

    async def begin(self, cursor: int) -> bool:
        """Read from `cursor`, and wait a little for the first event. False if the relay refuses it."""
        request = await self._ask(cursor, essential=True)
        await self._wait(START, unless=lambda: self.newest > 0 or request.refused)
        return not request.refused

    async def begins_within(self, seconds: float) -> bool:
        await self._wait(seconds, unless=lambda: self.newest > 0)
        return self.newest > 0

    async def is_beyond_head(self, cursor: int) -> bool:
        """Whether the relay refuses the cursor as beyond its head. indigo never does."""
        request = await self._ask(cursor)
        await self._wait(REFUSAL, unless=lambda: request.ended)
        return request.refused

    async def reach_head(self) -> None:
        while True:
            await self._wait(IDLE)
            self._cancel(lambda request: request is not self._leader)
            if not await self._goes_on_after(self.newest):
                return

    def close(self) -> None:
        self._cancel(lambda _: True)

    async def _goes_on_after(self, last: int) -> bool:
        if await self.is_beyond_head(last + 1):
            return False
        # indigo looks for the last seq of a file, and for the next one, in that file alone. So the first two
        # events of the next file come only from 0, which is too much to ask for on every occasion.
        is_full_file = last % EVENTS_PER_FILE == 0 and self._leader and self._leader.cursor > 0
        await asyncio.gather(*map(self._ask, (last, last + 2, 0) if is_full_file else (last, last + 2)))
        await self._wait(START, unless=lambda: self.newest > last)
        return self.newest > last

    async def _wait(self, seconds: float, unless: Callable[[], bool] = lambda: False) -> None:
        """Wait until nothing has happened for this long, or `unless` is true."""
        while not unless():
            self._activity.clear()
            try:
                async with asyncio.timeout(seconds):
                    await self._activity.wait()
            except TimeoutError:
                reading = (each.subscription for each in self._requests if not each.ended)
                if not (self._activity.is_set() or any(each and each.decoding for each in reading)):
                    return

    async def _ask(self, cursor: int, *, essential: bool = False) -> _Request:
        """Subscribe from a cursor, and return once the relay has answered.

        Only an essential request's failure ends the replay.
        """
        request = _Request(cursor)
        request.task = self._tasks.create_task(self._read(request, essential))
        self._requests.append(request)
        while not (request.subscription or request.task.done() or request.ended):
            await self._wait(REFUSAL, unless=lambda: request.ended or bool(request.subscription))
        return request

    async def _read(self, request: _Request, essential: bool) -> None:
        try:
            async with subscribe(self._route, request.cursor) as request.subscription:
                while True:
                    self._activity.set()
                    event = await request.subscription.next()
                    if event[0] > self.newest:
                        self._advance(request, event)
        except FutureCursor:
            request.refused = True
        except Exception:
            if essential:
                raise
        finally:
            request.ended = True
            self._activity.set()

    def _advance(self, request: _Request, event: Event) -> None:
        if request is not self._leader:
            self._leader = request
            self._cancel(lambda overtaken: overtaken.cursor < request.cursor)
        self.newest = event[0]
        self._take(event)

    def _cancel(self, is_unwanted: Callable[[_Request], bool]) -> None:
        for request in list(filter(is_unwanted, self._requests)):
            request.task.cancel()
            self._requests.remove(request)
