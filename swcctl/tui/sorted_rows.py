"""The rows of a table, filtered and in order. A change moves one row, and sorts nothing."""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, overload

from swcctl.diagnose.health import ObjectHealth
from swcctl.diagnose.tracking import HealthTable
from swcctl.model.keys import Key
from swcctl.model.verdicts import SEVERITY, Health

ORDERS: dict[str, Callable[[ObjectHealth], Any]] = {
    "health": lambda row: SEVERITY[row.verdict.health],
    "kind": lambda row: row.object.key.kind.name,
    "workspace": lambda row: row.object.key.workspace,
    "namespace": lambda row: row.object.key.namespace,
    "name": lambda row: row.object.key.name,
    "reason": lambda row: row.verdict.reason,
    "age": lambda row: row.object.meta.creation_timestamp,
}
FIELDS: dict[str, Callable[[ObjectHealth], str]] = {
    "health": lambda row: row.verdict.health,
    "kind": lambda row: row.object.key.kind.name.lower(),
    "workspace": lambda row: row.object.key.workspace,
    "namespace": lambda row: row.object.key.namespace,
    "reason": lambda row: row.verdict.reason.lower(),
}


def matcher(query: str) -> Callable[[ObjectHealth], bool]:
    """A filter for rows.

    Every word must match: `field=value` that field, and any other word any part of the row. `!` negates.
    """
    tests = [(_test(word.removeprefix("!")), word[0] != "!") for word in query.lower().split() if word != "!"]
    return lambda row: all(test(row) == wanted for test, wanted in tests)


def _test(word: str) -> Callable[[ObjectHealth], bool]:
    field, equals, value = word.partition("=")
    if equals and field in FIELDS:
        # A workspace's path can be a prefix of another's, so these fields must match whole.
        whole = field in ("workspace", "namespace")
        return lambda row: (
            FIELDS[field](row) == value if whole and value else FIELDS[field](row).startswith(value)
        )

    def mentions(row: ObjectHealth) -> bool:
        key, verdict = row.object.key, row.verdict
        parts = (str(key), key.workspace, key.namespace, verdict.health, verdict.reason, verdict.message)
        return word in " ".join(parts).lower()

    return mentions


class SortedRows(Sequence[ObjectHealth]):
    def __init__(self, health_table: HealthTable, query: str = "", order: str = "health") -> None:
        self.counts: Counter[Health] = Counter(row.verdict.health for row in health_table.rows.values())
        """The counts of all rows, including those that are filtered out."""
        self.workspaces = {key.workspace for key in health_table.rows}
        """Every workspace that has ever had a row."""
        self.version = 0
        self._health_table = health_table
        self._places: dict[Key, tuple[Any, ...]] = {}
        self._sorted: list[tuple[Any, ...]] = []
        self.arrange(query, order)
        health_table.listeners.append(self._on_change)

    def arrange(self, query: str, order: str, *, descending: bool = False) -> None:
        self.query, self.order, self.descending = query, order, descending
        self._matches = matcher(query)
        self._places = {
            key: self._place(row) for key, row in self._health_table.rows.items() if self._matches(row)
        }
        self._sorted = sorted(self._places.values())
        self.version += 1

    @property
    def every_row(self) -> Iterable[ObjectHealth]:
        return self._health_table.rows.values()

    def position(self, key: Key) -> int | None:
        if key not in self._places:
            return None
        index = bisect_left(self._sorted, self._places[key])
        return len(self) - 1 - index if self.descending else index

    def __len__(self) -> int:
        return len(self._sorted)

    @overload
    def __getitem__(self, index: int) -> ObjectHealth: ...
    @overload
    def __getitem__(self, index: slice) -> list[ObjectHealth]: ...
    def __getitem__(self, index: int | slice) -> ObjectHealth | list[ObjectHealth]:
        if isinstance(index, slice):
            return [self[each] for each in range(*index.indices(len(self)))]
        return self._health_table.rows[self._sorted[-1 - index if self.descending else index][-1]]

    def _place(self, row: ObjectHealth) -> tuple[Any, ...]:
        key = row.object.key
        return (ORDERS[self.order](row), *key.order, key)

    def _on_change(self, before: ObjectHealth | None, after: ObjectHealth | None) -> None:
        self.version += 1
        if before:
            self.counts[before.verdict.health] -= 1
            if place := self._places.pop(before.object.key, None):
                del self._sorted[bisect_left(self._sorted, place)]
        if after:
            self.counts[after.verdict.health] += 1
            self.workspaces.add(after.object.key.workspace)
            if self._matches(after):
                place = self._places[after.object.key] = self._place(after)
                insort(self._sorted, place)
