"""All that the dashboard knows, kept current, and what has happened since it opened. It needs no widget."""

import asyncio
import gc
import logging
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime

from swcctl.diagnose.health import ObjectHealth
from swcctl.diagnose.tracking import HealthTable, Referrers
from swcctl.model.keys import Key
from swcctl.model.tasks import Tasks
from swcctl.model.times import format_age
from swcctl.model.verdicts import Health
from swcctl.runtime.reconcile_loop import Report
from swcctl.service.service import Service
from swcctl.session.session import Session
from swcctl.worlds.world import Selection

MOST_ENTRIES, MOST_FOR_ONE = 2000, 10


@dataclass(frozen=True, eq=False, slots=True)
class Entry:
    at: datetime
    what: str
    words: str
    key: Key | None = None
    health: Health | None = None


class History(logging.Handler):
    """It is the log's handler too, since a line on stderr would tear the screen."""

    def __init__(self, clock: Callable[[], datetime]) -> None:
        super().__init__(logging.WARNING)
        self.entries: deque[Entry] = deque(maxlen=MOST_ENTRIES)
        """Newest first."""
        self._clock = clock
        self._changes: dict[Key, deque[Entry]] = {}

    def clear(self) -> None:
        self.entries.clear()
        self._changes.clear()

    def changes_of(self, key: Key) -> list[Entry]:
        return list(self._changes.get(key, ()))

    def on_change(self, before: ObjectHealth | None, after: ObjectHealth | None) -> None:
        if before and (after is None or after.object.meta.uid != before.object.meta.uid):
            self._changes.pop(before.object.key, None)
            self.entries.appendleft(Entry(self._clock(), "deleted", "it is gone", before.object.key))
            before = None
        if after is None or (before and _gist(before) == _gist(after)):
            return
        key, verdict = after.object.key, after.verdict
        was = f"{before.verdict.reason} → " if before and before.verdict.reason != verdict.reason else ""
        words = f"{was}{verdict.reason}: {verdict.message}"
        entry = Entry(self._clock(), "changed" if before else "created", words, key, verdict.health)
        self.entries.appendleft(entry)
        self._changes.setdefault(key, deque(maxlen=MOST_FOR_ONE)).appendleft(entry)

    def on_report(self, report: Report) -> None:
        words = [f"{report.duration * 1000:.1f} ms", f"woken by {report.woke}"]
        if report.next_in is not None:
            wait = f"{report.next_in:g}s" if report.next_in < 10 else format_age(report.next_in)
            words.insert(1, f"{'retry' if report.retrying else 'next'} in {wait}")
        if report.error:
            words.insert(0, f"error: {report.error}")
        self.entries.appendleft(
            Entry(self._clock(), "reconcile", ", ".join(words), report.key, report.verdict.health)
        )

    def emit(self, record: logging.LogRecord) -> None:
        # A line about an object's state repeats its report.
        if "reason" not in getattr(record, "fields", ()):
            self.entries.appendleft(Entry(self._clock(), record.levelname.lower(), record.getMessage()))


def _gist(row: ObjectHealth) -> object:
    return row.verdict.health, row.verdict.reason, row.verdict.message, row.object.meta.generation


class Live:
    def __init__(self, session: Session, service: Service | None, *, readonly: bool) -> None:
        self.session, self.service = session, service
        self.readonly = readonly or bool(session.flags.overlay)
        namespace = session.scope.namespace
        shown = [Selection(kind, namespace=namespace if kind.namespaced else None) for kind in session.kinds]
        self.health_table = HealthTable(session.engine, shown, session.scope.has)
        self.history = History(self.now)
        self.loaded = False
        """Whether every object has had its first row."""
        self.failure: BaseException | None = None
        """What ended the controllers that run in this process."""
        self._tasks = Tasks()
        self._referrers: Referrers | None = None

    def now(self) -> datetime:
        return self.session.engine.clock()

    @property
    def referrers(self) -> Referrers:
        """Started when first wanted, since it costs a dry reconcile of every object."""
        if self._referrers is None:
            self._referrers = Referrers(self.session.engine, self.session.kinds)
            self._tasks.keep("search for referrers", self._referrers.run)
        return self._referrers

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._tasks.keep("table of objects", self.health_table.run)
        self._tasks.keep("wait for the first rows", self._note_loaded)
        serving = None
        if self.service:
            self.service.manager.listeners.append(self.history.on_report)
            serving = asyncio.create_task(self._serve(self.service))
        elif self.session.files:
            self.session.files.follow_edits(self._tasks)
        try:
            yield
        finally:
            await self._tasks.cancel()
            if serving:
                serving.cancel()
                await asyncio.wait([serving])

    async def _serve(self, service: Service) -> None:
        try:
            await service.run()
        except Exception as error:
            self.failure = error

    async def _note_loaded(self) -> None:
        await self.health_table.completion()
        self.health_table.listeners.append(self.history.on_change)
        self.loaded = True
        # A full collection would walk every row, and hold up a key press while it did.
        gc.freeze()
        gc.set_threshold(4_000, 5, 400)  # Likewise, many short collections for a few long ones.
