"""The two ways to watch a kind across workspaces: through its export, or in each workspace of the tree.

What a watch depends on to find objects (a slice, bindings, a list of children) is a part of the watch too,
one that holds no objects. So whoever reads the watch knows when absence proves nothing.
"""

import asyncio
from contextlib import ExitStack, nullcontext
from functools import partial

from swcctl.model.selectors import DESCENDANTS
from swcctl.worlds.kcp.export_informer import ExportInformer
from swcctl.worlds.kcp.export_watch import ExportWatch
from swcctl.worlds.kcp.outages import OutageFilter
from swcctl.worlds.kcp.parts import Coverage, PartedWatch
from swcctl.worlds.kcp.server import in_workspace
from swcctl.worlds.kcp.tree import TreeInformer
from swcctl.worlds.kubernetes.watch import Timings
from swcctl.worlds.world import Broken, Emit, Location, Selection, WatchEvent


async def follow(
    export: ExportInformer | None,
    tree: TreeInformer,
    selection: Selection,
    coverage: Coverage,
    emit: Emit,
    timings: Timings,
) -> None:
    """Watch until cancelled: through the export whenever this user can, and otherwise through the tree."""
    watch: PartedWatch | None = None

    def choose() -> None:
        nonlocal watch
        if export and not export.refusal:
            if not isinstance(watch, ExportWatch):
                running.close()
                watch = ExportWatch(export, selection, coverage, emit, timings)
                running.callback(watch.stop)
            watch.update()
        elif not isinstance(watch, _TreeWatch):
            running.close()
            watch = _TreeWatch(tree, selection, coverage, emit, timings)
            running.callback(watch.stop)
            running.enter_context(tree.listening(watch.update))

    with ExitStack() as running, export.listening(choose) if export else nullcontext():
        choose()
        await asyncio.Event().wait()


class _TreeWatch(PartedWatch):
    """One watch for each workspace, which is all that kcp offers someone who is not the provider."""

    def __init__(
        self, tree: TreeInformer, selection: Selection, coverage: Coverage, emit: Emit, timings: Timings
    ) -> None:
        super().__init__(selection, coverage, emit, timings)
        self._tree = tree

    def _plan(self) -> dict[str, bool]:
        parts = [*filter(self._coverage.has, self._tree.paths), *map(_below, self._tree.unsettled)]
        return {part: self._coverage.scope.has_workspace(part) for part in parts}

    def _start_parts(self) -> None:
        tree = self._tree
        for path in tree.paths:
            if path in (self._parts or ()) and path not in self._watches:
                take = partial(self._take, tree.outage_filter(path))
                self._watch(path, tree.watching(path), self._selection, take)
        for path, error in tree.unsettled.items():
            if error:
                self._emit(Broken(error, _below(path)))

    def _take(self, sift: OutageFilter, event: WatchEvent) -> None:
        if isinstance(event, Broken):
            event = Broken(in_workspace(event.part, event.error), event.part)
        self._emit(sift(event))

    def _locate(self, workspace: str) -> Location:
        if workspace in self._tree.paths:
            return Location((workspace,), followed=True)
        ancestor = workspace
        while ancestor and ancestor not in self._tree.paths:
            ancestor = ancestor.rpartition(":")[0]
        if not ancestor:
            return Location(self._all_parts(), followed=False)
        return Location([_below(ancestor)] if ancestor in self._tree.unsettled else (), followed=False)


def _below(path: str) -> str:
    return path + DESCENDANTS
