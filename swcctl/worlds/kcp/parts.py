"""What both kinds of kcp watch share: the workspaces that they cover, and their parts."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from swcctl.model.selectors import Scope
from swcctl.worlds.kubernetes.resources import Resources
from swcctl.worlds.kubernetes.watch import Timings, Watch
from swcctl.worlds.world import Emit, Location, Parts, Selection


@dataclass
class Coverage:
    """The workspaces that a watch covers: those of the scope, and any others that have been read.

    So replicas that split the workspaces also split the watches, and a reference may still lead anywhere.
    """

    scope: Scope
    is_fixed: bool = False
    """If true, reads do not widen the coverage."""
    read: set[str] = field(default_factory=set)
    read_everywhere: bool = False

    @property
    def is_total(self) -> bool:
        return self.read_everywhere or not (self.scope.workspaces or self.scope.shards)

    def has(self, path: str) -> bool:
        return self.is_total or path in self.read or self.scope.has_workspace(path)

    def widen(self, path: str | None) -> bool:
        """Cover this workspace too, or all of them for None. Returns whether that changed anything."""
        if self.is_fixed or (self.is_total if path is None else self.has(path)):
            return False
        if path is None:
            self.read_everywhere = True
        else:
            self.read.add(path)
        return True


class PartedWatch(ABC):
    def __init__(self, selection: Selection, coverage: Coverage, emit: Emit, timings: Timings) -> None:
        self._selection, self._coverage, self._emit, self._timings = selection, coverage, emit, timings
        self._parts: Mapping[str, bool] | None = None
        self._watches: dict[str, asyncio.Task[None]] = {}
        self._due: asyncio.Handle | None = None

    @abstractmethod
    def _plan(self) -> dict[str, bool]:
        """The parts that there should be, each with whether it may hold objects of the scope."""

    @abstractmethod
    def _start_parts(self) -> None:
        """Start what is planned and not yet running, and report on the parts that hold no objects."""

    @abstractmethod
    def _locate(self, workspace: str) -> Location: ...

    def update(self) -> None:
        """Start and stop watches to match what is followed."""
        if self._due:
            self._due.cancel()
        self._due = None
        self._arrange()
        self._start_parts()

    def stop(self) -> None:
        for each in filter(None, (self._due, *self._watches.values())):
            each.cancel()

    def _update_soon(self) -> None:
        self._due = self._due or asyncio.get_running_loop().call_soon(self.update)

    def _arrange(self) -> None:
        if (parts := self._plan()) != self._parts:
            self._parts = parts
            for name in self._watches.keys() - parts.keys():
                self._watches.pop(name).cancel()
            incidental = frozenset(name for name, is_own in parts.items() if not is_own)
            self._emit(Parts(frozenset(parts), self._locate_any, self._widen, incidental))

    def _widen(self, workspace: str | None) -> None:
        if self._coverage.widen(workspace):
            self._update_soon()  # Not at once, since this is called in the midst of a read.

    def _all_parts(self) -> Collection[str]:
        return self._plan() if self._due else self._parts or ()

    def _locate_any(self, workspace: str | None) -> Location:
        if workspace is None:
            return Location(self._all_parts(), followed=True)
        if self._coverage.is_fixed and not self._coverage.has(workspace):
            return Location((), followed=False)
        return self._locate(workspace)

    def _watch(self, part: str, resources: Resources, selection: Selection, emit: Emit) -> None:
        if part not in self._watches:
            watch = Watch(resources, selection, emit, part=part, timings=self._timings)
            self._watches[part] = watch.start()
