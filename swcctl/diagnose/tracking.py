"""Keeps the health and the referrers of many objects current, for the dashboard, `get --watch` and `wait`."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable

from swcctl.diagnose.graph import Edge, edges_of
from swcctl.diagnose.health import ObjectHealth, health_of
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.objects import Object
from swcctl.runtime.engine import Engine, Waiting
from swcctl.runtime.reads import Notification, ReadIndex, Topic
from swcctl.runtime.store import Change
from swcctl.runtime.workqueue import WorkQueue
from swcctl.worlds.world import Selection

_SLICE = 0.008
"""Seconds of work before key presses and watches get a turn."""


class Tracker(ABC):
    """Computes a result for each object, and again whenever anything that was read for it changes."""

    def __init__(self, engine: Engine, kinds: Collection[Kind]) -> None:
        self.engine, self.cache, self.kinds = engine, engine.cache, kinds
        self._read_index = ReadIndex()
        self._queue = WorkQueue[Key]()
        self._waiting: set[Key] = set()
        self._running = False

    @abstractmethod
    def look(self, key: Key) -> tuple[list[Topic], bool]:
        """Compute the result for an object, which may be gone.

        Returns what was read, and whether all answered.
        """

    @property
    def complete(self) -> bool:
        """Whether each kind has answered, if only with a refusal, and each object has been looked at."""
        answered = all(
            part.listed or part.error for kind, _, part in self.cache.parts() if kind in self.kinds
        )
        return self._running and answered and self._queue.idle and not self._waiting

    async def completion(self) -> None:
        while not self.complete:
            await asyncio.sleep(0.01)

    async def run(self) -> None:
        """Track until cancelled."""
        self.cache.subscribe(self._on_notification)
        self._running = True
        self._look_again(obj.key for kind in self.kinds for obj in self.cache.held(kind))
        try:
            pause_at = time.monotonic() + _SLICE
            while True:
                self._work_on((await self._queue.take())[0])
                if time.monotonic() > pause_at:
                    # A key press passes through several tasks, and each needs a turn of the loop.
                    await asyncio.sleep(0.002)
                    pause_at = time.monotonic() + _SLICE
        finally:
            self.cache.unsubscribe(self._on_notification)

    def _work_on(self, key: Key) -> None:
        try:
            topics, answered = self.look(key)
        except Exception:
            self._queue.add(key)  # It goes to the back, so that the others get their turn after a restart.
            raise
        finally:
            self._queue.done(key)
        self._read_index.replace(key, topics)
        (self._waiting.discard if answered else self._waiting.add)(key)

    def _on_notification(self, notification: Notification) -> None:
        subject = notification.key if isinstance(notification, Change) else notification
        if isinstance(subject, Key) and subject.kind in self.kinds:
            self._queue.add(subject)
        self._look_again(self._read_index.affected_by(notification))

    def _look_again(self, keys: Iterable[Key]) -> None:
        for key in keys:
            self._queue.add(key)


Listener = Callable[[ObjectHealth | None, ObjectHealth | None], None]
"""Called with a row before and after a change. None means absent."""


class HealthTable(Tracker):
    """The health of every selected object."""

    def __init__(self, engine: Engine, shown: Iterable[Selection], selects: Callable[[Object], bool]) -> None:
        self._shown, self._selects = list(shown), selects
        super().__init__(engine, {selection.kind for selection in self._shown})
        self.rows: dict[Key, ObjectHealth] = {}
        self.listeners: list[Listener] = []

    def all_watches(self) -> list[Selection]:
        reconcilers = [each for kind, each in self.engine.status_writers.items() if kind in self.kinds]
        reads = [watch for each in reconcilers for watch in each.watches[1:]]
        return [*self._shown, *reads, *self.engine.watches(())]

    async def run(self) -> None:
        self.cache.watch(self.all_watches())
        await super().run()

    def look(self, key: Key) -> tuple[list[Topic], bool]:
        obj, before, after, topics = self.cache.peek(key), self.rows.get(key), None, list[Topic]()
        if obj and self._selects(obj):
            found, topics = health_of(self.engine, obj)
            if isinstance(found, Waiting):
                return topics, False
            after = self.rows[key] = found
        else:
            self.rows.pop(key, None)
        if after != before:
            for listener in self.listeners:
                listener(before, after)
        return topics, True


class Referrers(Tracker):
    """For each object, those of the controllers' own objects that refer to it."""

    def __init__(self, engine: Engine, kinds: Collection[Kind]) -> None:
        super().__init__(engine, kinds)
        self._out: dict[Key, list[Edge]] = {}
        self._into: dict[Key, dict[Key, Edge]] = {}

    def of(self, key: Key) -> list[Edge]:
        return sorted(self._into.get(key, {}).values(), key=lambda edge: edge.source.order)

    def count(self, key: Key) -> int:
        return len(self._into.get(key, ()))

    def look(self, key: Key) -> tuple[list[Topic], bool]:
        obj = self.cache.peek(key)
        trace = self.engine.reconcilers[key.kind].decide_offline(obj) if obj else None
        if isinstance(trace, Waiting):
            return trace.topics, False
        for edge in self._out.pop(key, ()):
            del self._into[edge.target][key]
            if not self._into[edge.target]:
                del self._into[edge.target]
        if trace is None:
            return [], True
        verdict = trace.decision.verdict
        blamed = {cause.key: cause.message for cause in (*verdict.warnings, *verdict.causes)}
        self._out[key] = [edge for edge, _, _ in edges_of(key, blamed, trace.reads)]
        for edge in self._out[key]:
            self._into.setdefault(edge.target, {})[key] = edge
        return trace.topics, True
