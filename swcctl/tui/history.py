"""What has happened since the dashboard opened: changes of health, reconciles and warnings."""

import logging
from collections import OrderedDict, deque
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from swcctl.diagnose.health import ObjectHealth
from swcctl.model.keys import Key
from swcctl.model.times import format_age
from swcctl.model.verdicts import Health
from swcctl.runtime.report import Report

MOST_ENTRIES, MOST_OBJECTS, MOST_FOR_ONE = 2000, 2000, 10


@dataclass(frozen=True, eq=False, slots=True)
class Entry:
    at: datetime
    what: str
    words: str
    key: Key | None = None
    health: Health | None = None


class History(logging.Handler):
    """The recent entries. It is also the log's handler, since a line on stderr would corrupt the screen."""

    def __init__(self, clock: Callable[[], datetime]) -> None:
        super().__init__(logging.WARNING)
        self.entries: deque[Entry] = deque(maxlen=MOST_ENTRIES)
        """Newest first."""
        self._clock = clock
        self._changes = OrderedDict[Key, deque[Entry]]()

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
        self._changes.move_to_end(key)
        # An object that goes while its kind is not watched is never heard of again.
        if len(self._changes) > MOST_OBJECTS:
            self._changes.popitem(last=False)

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
