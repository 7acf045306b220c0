"""The two ways to watch a kind across workspaces: through its export, or in each workspace of the tree.

What a watch depends on to find objects (a slice, bindings, a list of children) is a part of the watch too,
one that holds no objects. So whoever reads the watch knows when absence proves nothing.
"""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import ExitStack, nullcontext
from typing import Any

from swcctl.model.errors import Forbidden, Unavailable, WorldError
from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.worlds.kcp.exports import Endpoint, ExportInformer, doubted, for_all_consumers
from swcctl.worlds.kcp.server import Server, in_workspace, placed
from swcctl.worlds.kcp.shared_informers import Reflector
from swcctl.worlds.kcp.tree import TreeInformer
from swcctl.worlds.kubernetes.resources import Resources
from swcctl.worlds.kubernetes.watch import Timings, Watch
from swcctl.worlds.world import (
    Alive,
    Broken,
    Changed,
    Deleted,
    Emit,
    Listed,
    Location,
    Parts,
    Selection,
    WatchEvent,
)

_SLICE = "endpoint slice"


async def follow(
    export: ExportInformer | None, tree: TreeInformer, selection: Selection, emit: Emit, timings: Timings
) -> None:
    """Until cancelled: through the export whenever this user can, and otherwise through the tree."""
    watches: _Watches | None = None

    def choose() -> None:
        nonlocal watches
        if export and not export.refusal:
            if not isinstance(watches, _ExportWatches):
                running.close()
                watches = _ExportWatches(export, selection, emit, timings)
                running.callback(watches.stop)
            watches.update()
        elif not isinstance(watches, _TreeWatches):
            running.close()
            watches = _TreeWatches(tree, selection, emit, timings)
            running.callback(watches.stop)
            running.enter_context(tree.listening(watches.update))

    with ExitStack() as running, export.listening(choose) if export else nullcontext():
        choose()
        await asyncio.Event().wait()


class _Watches(ABC):
    def __init__(self, server: Server, selection: Selection, emit: Emit, timings: Timings) -> None:
        self._server, self._selection, self._emit, self._timings = server, selection, emit, timings
        self._names: frozenset[str] | None = None
        self._watches: dict[str, asyncio.Task[None]] = {}

    @abstractmethod
    def update(self) -> None:
        """Start and stop watches to match what is followed."""

    @abstractmethod
    def _locate(self, workspace: str) -> Location: ...

    def stop(self) -> None:
        for watch in self._watches.values():
            watch.cancel()

    def _arrange(self, parts: Iterable[str]) -> None:
        if (names := frozenset(parts)) != self._names:
            self._names = names
            for name in self._watches.keys() - names:
                self._watches.pop(name).cancel()
            self._emit(Parts(names, self._locate))

    def _watch(self, part: str, resources: Resources, selection: Selection, emit: Emit) -> None:
        if part not in self._watches:
            watch = Watch(resources, selection, emit, part=part, timings=self._timings)
            self._watches[part] = watch.start()


class _ExportWatches(_Watches):
    """One watch for each endpoint."""

    def __init__(self, export: ExportInformer, selection: Selection, emit: Emit, timings: Timings) -> None:
        super().__init__(export.export.server, selection, emit, timings)
        self._export = export
        self._placers: dict[str, _Placer] = {}
        self._reported: dict[str, tuple[int, bool]] = {}

    def update(self) -> None:
        export = self._export
        self._placers = {
            url: self._placers.get(url)
            or _Placer(url, endpoint, self._selection, self._emit, self._rearrange)
            for url, endpoint in export.endpoints.items()
        }
        for placer in self._placers.values():
            placer.release()
        self._rearrange()
        lost = Unavailable(f"{export.export} has lost its APIExportEndpointSlice; see swcctl doctor")
        self._report(_SLICE, export.slice, lost if export.lost else None)
        for url, endpoint in export.endpoints.items():
            self._report(_bindings_at(url), endpoint.bindings)
            if endpoint.bindings.listed:
                wide = for_all_consumers(self._selection)
                self._watch(url, self._server.consumers(url), wide, self._placers[url].take)

    def _rearrange(self) -> None:
        names = [_SLICE]
        for url, placer in self._placers.items():
            names += [_bindings_at(url), *(f"path of {each}" for each in placer.pathless())]
            # Objects are not watched before their bindings, whose part meanwhile says why.
            if self._export.endpoints[url].bindings.listed:
                names.append(url)
        self._reported = {name: self._reported[name] for name in names if name in self._reported}
        self._arrange(names)

    def _report(self, part: str, reflector: Reflector[Any], loss: WorldError | None = None) -> None:
        if self._reported.get(part) == (reflector.events, bool(loss)):
            return
        self._reported[part] = (reflector.events, bool(loss))
        if error := reflector.error:
            # A 404 here says nothing of the kind, so it must not pass for an empty answer.
            self._emit(Broken(error if isinstance(error, Forbidden) else Unavailable(str(error)), part))
        elif reflector.listed and loss:
            self._emit(Broken(loss, part))
        elif reflector.listed:
            self._emit(Listed((), part))
            self._emit(Alive(part))

    def _locate(self, workspace: str) -> Location:
        consumer = self._export.consumers.get(workspace)
        if consumer and consumer.endpoint in self._placers:
            return Location((consumer.endpoint, _bindings_at(consumer.endpoint)), followed=True)
        return Location(self._names or (), followed=False)


def _bindings_at(url: str) -> str:
    return f"bindings at {url}"


class _Placer:
    """Gives the objects of one endpoint their paths, and holds back those whose path is not known."""

    def __init__(
        self, part: str, endpoint: Endpoint, selection: Selection, emit: Emit, rearrange: Callable[[], None]
    ) -> None:
        self._part, self._endpoint, self._selection = part, endpoint, selection
        self._emit, self._rearrange = emit, rearrange
        self._paths: dict[Key, str] = {}
        """Kept for each object, since the end of its binding may be heard of before its own."""
        self._waiting: dict[Key, Object] = {}

    def pathless(self) -> set[str]:
        """Consumers that hold objects and could be any workspace."""
        return {key.workspace for key in self._waiting} & self._endpoint.consumers.keys()

    def release(self) -> None:
        for obj in list(self._waiting.values()):
            if found := self._place(obj):
                self._emit(Changed(found, self._part))

    def take(self, event: WatchEvent) -> None:
        waiting = len(self._waiting)
        if isinstance(event, Listed):
            self._paths, self._waiting = {}, {}
            objects = list(filter(None, map(self._place, event.objects)))
            self._rearrange()
            self._emit(Listed(objects, self._part))
        elif isinstance(event, Changed):
            if found := self._place(event.object):
                self._emit(Changed(found, self._part))
        elif isinstance(event, Deleted):
            self._waiting.pop(event.object.key, None)
            if path := self._paths.pop(event.object.key, None):
                self._emit(Deleted(placed(event.object, path), self._part))
        elif isinstance(event, Broken):
            consumers = self._endpoint.consumers.values()
            self._emit(Broken(doubted(event.error, self._selection.kind, consumers), self._part))
        else:
            self._emit(event)
        if len(self._waiting) != waiting:
            self._rearrange()

    def _place(self, obj: Object) -> Object | None:
        consumer = self._endpoint.consumers.get(obj.key.workspace)
        if not (path := self._paths.get(obj.key) or (consumer and consumer.path)):
            self._waiting[obj.key] = obj
            return None
        self._waiting.pop(obj.key, None)
        if not self._selection.has(found := placed(obj, path)):
            return None
        self._paths[obj.key] = path
        return found


class _TreeWatches(_Watches):
    """One watch for each workspace, which is all that kcp offers someone who is not the provider."""

    def __init__(self, tree: TreeInformer, selection: Selection, emit: Emit, timings: Timings) -> None:
        super().__init__(tree.server, selection, emit, timings)
        self._tree = tree

    def update(self) -> None:
        tree = self._tree
        self._arrange([*tree.paths, *map(_below, tree.unsettled)])
        for path in tree.paths:
            self._watch(path, self._server.workspace(path), self._selection, self._take)
        for path, error in tree.unsettled.items():
            if error:
                self._emit(Broken(error, _below(path)))

    def _take(self, event: WatchEvent) -> None:
        if isinstance(event, Broken):
            event = Broken(in_workspace(event.part, event.error), event.part)
        self._emit(event)

    def _locate(self, workspace: str) -> Location:
        if workspace in self._tree.paths:
            return Location((workspace,), followed=True)
        ancestor = workspace
        while ancestor and ancestor not in self._tree.paths:
            ancestor = ancestor.rpartition(":")[0]
        return Location((_below(ancestor),) if ancestor else self._names or (), followed=False)


def _below(path: str) -> str:
    return f"{path}:*"
