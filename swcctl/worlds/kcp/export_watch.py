"""Watching a kind through its export's endpoints, and no more widely than is needed.

On each shard, a few workspaces are watched one by one. For more than a few, one watch of the whole shard
takes their place, and what is not wanted of it is dropped as it arrives.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from enum import IntEnum

from swcctl.model.errors import Forbidden, ShardUnavailable, Unavailable, WorldError
from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.model.selectors import DESCENDANTS
from swcctl.worlds.kcp.export_informer import Endpoint, ExportInformer
from swcctl.worlds.kcp.exports import Consumer, doubted, for_all_consumers
from swcctl.worlds.kcp.outages import on_shard
from swcctl.worlds.kcp.parts import Coverage, PartedWatch
from swcctl.worlds.kcp.server import EVERY_CLUSTER, placed
from swcctl.worlds.kubernetes.watch import Timings
from swcctl.worlds.world import (
    Alive,
    Broken,
    Changed,
    Deleted,
    Emit,
    Listed,
    Location,
    Selection,
    WatchEvent,
)

MOST_SINGLE_WATCHES = 8
"""The most workspaces watched singly for one kind on one shard.

The limit applies separately to those in the scope and to those that are only read.
"""

_SLICE = "endpoint slice"


class _Breadth(IntEnum):
    """How much of a shard one watch covers. It never narrows, since each change costs a list."""

    NOTHING = 0
    SCOPE = 1
    EVERYTHING = 2


class ExportWatch(PartedWatch):
    def __init__(
        self, export: ExportInformer, selection: Selection, coverage: Coverage, emit: Emit, timings: Timings
    ) -> None:
        super().__init__(selection, coverage, emit, timings)
        self._export = export
        self._breadths: dict[Endpoint, _Breadth] = {}
        self._placers: dict[str, _Placer] = {}
        """One for each part that holds objects."""
        self._superseded: dict[str, _Placer] = {}
        """The parts that are no longer watched, and only keep their objects until a wider one has listed."""
        self._reported: dict[str, tuple[int, bool, WorldError | None]] = {}

    # Planning

    def _plan(self) -> dict[str, bool]:
        endpoints = self._export.endpoints.values()
        self._breadths = {endpoint: self._breadth_at(endpoint) for endpoint in endpoints}
        parts, placers, superseded = {_SLICE: self._needs_slice()}, dict[str, _Placer](), dict[str, _Placer]()
        for endpoint in endpoints:
            parts[_bindings_at(endpoint)] = is_own = self._may_hold_the_scope(endpoint)
            if not endpoint.bindings.listed:
                continue  # Objects are not watched before their bindings, whose part meanwhile says why.
            wanted, narrower = self._placers_at(endpoint)
            placers |= wanted
            superseded |= narrower
            for placer in (wanted | narrower).values():
                consumer = endpoint.consumers.get(placer.cluster)
                parts[placer.part] = self._coverage.scope.has_workspace(consumer.path) if consumer else is_own
                parts |= {f"path of {cluster}": is_own for cluster in placer.pathless()}
        self._placers, self._superseded = placers, superseded
        return parts

    def _needs_slice(self) -> bool:
        """Whether the watch depends on the endpoint slice.

        A replica goes on without it in an outage, since its other parts report any shard that it needs.
        """
        export, scope = self._export, self._coverage.scope
        is_replica = bool(scope.shards or scope.workspaces)
        return not (is_replica and export.listed and isinstance(export.error, ShardUnavailable))

    def _breadth_at(self, endpoint: Endpoint) -> _Breadth:
        coverage, scope = self._coverage, self._coverage.scope
        if coverage.is_total or (scope.has_shard(endpoint.shard) and not scope.workspaces):
            return _Breadth.EVERYTHING
        paths = {each.path for each in endpoint.consumers.values()}
        own = set(filter(scope.has_workspace, paths))
        if len((paths & coverage.read) - own) > MOST_SINGLE_WATCHES:
            return _Breadth.EVERYTHING
        # A workspace whose path is not known yet may turn out to be in the scope.
        is_many = len(own) > MOST_SINGLE_WATCHES or ("" in paths and scope.has_shard(endpoint.shard))
        before = self._breadths.get(endpoint, _Breadth.NOTHING)
        return max(before, _Breadth.SCOPE) if is_many else before

    def _may_hold_the_scope(self, endpoint: Endpoint) -> bool:
        scope = self._coverage.scope
        return scope.has_shard(endpoint.shard) and any(
            pattern.endswith(DESCENDANTS) or self._export.may_hold(endpoint, pattern)
            for pattern in scope.workspaces or [DESCENDANTS]
        )

    def _placers_at(self, endpoint: Endpoint) -> tuple[dict[str, "_Placer"], dict[str, "_Placer"]]:
        """The placers for an endpoint: those that are wanted, and those that are superseded."""
        breadth, wanted = self._breadths[endpoint], dict[str, str]()
        if breadth is not _Breadth.EVERYTHING:
            covered = (each for each in endpoint.consumers.values() if self._coverage.has(each.path))
            wanted = {self._part_of(endpoint, each): each.cluster for each in covered}
        if breadth is not _Breadth.NOTHING:
            wanted[_wide_part(endpoint, breadth)] = EVERY_CLUSTER
        running = {part: each for part, each in self._placers.items() if each.endpoint is endpoint}
        placers = {
            part: running.get(part) or self._new_placer(part, endpoint, cluster, breadth)
            for part, cluster in wanted.items()
        }
        is_widening = any(each.cluster == EVERY_CLUSTER and not each.listed for each in placers.values())
        before = (self._superseded | running).items() if is_widening else ()
        return placers, {
            part: each for part, each in before if each.endpoint is endpoint and part not in placers
        }

    def _new_placer(self, part: str, endpoint: Endpoint, cluster: str, breadth: _Breadth) -> "_Placer":
        is_filtered = cluster == EVERY_CLUSTER and breadth is _Breadth.SCOPE
        keeps = self._coverage.scope.has_workspace if is_filtered else None
        return _Placer(part, endpoint, cluster, keeps, self._selection, self._emit, self.update)

    def _part_of(self, endpoint: Endpoint, consumer: Consumer) -> str:
        breadth = self._breadths.get(endpoint, _Breadth.NOTHING)
        if breadth is _Breadth.EVERYTHING or (breadth and self._coverage.scope.has_workspace(consumer.path)):
            return _wide_part(endpoint, breadth)
        return f"{endpoint.url}/clusters/{consumer.cluster}"

    def _locate(self, workspace: str) -> Location:
        export = self._export
        if consumer := export.consumers.get(workspace):
            endpoint = export.endpoints[consumer.endpoint]
            return Location((self._part_of(endpoint, consumer), _bindings_at(endpoint)), followed=True)
        parts = [_SLICE]
        for endpoint in export.endpoints.values():
            if export.may_hold(endpoint, workspace):
                wide = self._placers.get(_wide_part(endpoint, self._breadths.get(endpoint, _Breadth.NOTHING)))
                parts.append(_bindings_at(endpoint))
                parts += [wide.part, *(f"path of {each}" for each in wide.pathless())] if wide else []
        return Location(parts, followed=False)

    # Running

    def _start_parts(self) -> None:
        export, selection = self._export, for_all_consumers(self._selection)
        # Stop the narrow watches before the wide list starts, or the list could undo their newer events.
        for part in self._superseded.keys() & self._watches.keys():
            self._watches.pop(part).cancel()
        for placer in list(self._placers.values()):
            placer.release()
            # A new schema prunes other fields. That changes no version, so only a list shows it.
            if placer.has_new_schemas() and (outdated := self._watches.pop(placer.part, None)):
                outdated.cancel()
            resources = export.export.shards.watching_endpoint(placer.endpoint.url, placer.cluster)
            self._watch(placer.part, replace(resources, keeps=placer.may_keep), selection, placer.take)
        self._arrange()
        self._reported = {part: last for part, last in self._reported.items() if part in (self._parts or ())}
        self._report(_SLICE, None, export.slice.events, export.listed, export.error)
        for endpoint in export.endpoints.values():
            bindings = endpoint.bindings
            self._report(
                _bindings_at(endpoint), endpoint.shard, bindings.events, bindings.listed, bindings.error
            )

    def _report(
        self, part: str, shard: str | None, events: int, listed: bool, error: WorldError | None
    ) -> None:
        if self._reported.get(part) == (events, listed, error):
            return
        self._reported[part] = (events, listed, error)
        if error:
            # A 404 here says nothing of the kind, so it must not pass for an empty answer.
            error = error if isinstance(error, Forbidden | Unavailable) else Unavailable(str(error))
            self._emit(Broken(on_shard(shard, error), part))
        elif listed:
            self._emit(Listed((), part))
            self._emit(Alive(part))


def _bindings_at(endpoint: Endpoint) -> str:
    return f"bindings at {endpoint.url}"


def _wide_part(endpoint: Endpoint, breadth: _Breadth) -> str:
    return endpoint.url if breadth is _Breadth.EVERYTHING else f"the scope at {endpoint.url}"


class _Placer:
    """Gives the objects of one watch their paths, and holds back those whose path is not known."""

    def __init__(
        self,
        part: str,
        endpoint: Endpoint,
        cluster: str,
        keeps: Callable[[str], bool] | None,
        selection: Selection,
        emit: Emit,
        update: Callable[[], None],
    ) -> None:
        """`keeps` chooses among the workspaces, by path."""
        self.part, self.endpoint, self.cluster = part, endpoint, cluster
        self.listed = False
        self._keeps, self._selection, self._emit, self._update = keeps, selection, emit, update
        self._sift = endpoint.outage_filter()
        self._paths: dict[Key, str] = {}
        """Each object's workspace path, kept because its binding's deletion may arrive before its own."""
        self._waiting: dict[Key, Object] = {}
        self._schemas = self._bound_schemas()

    def has_new_schemas(self) -> bool:
        """Whether the kind's schema has been revised since this was last asked."""
        before, self._schemas = self._schemas, self._bound_schemas()
        return bool(before and self._schemas) and before != self._schemas

    def _bound_schemas(self) -> set[str]:
        unlike = {each.resources: each for each in self._watched()}.values()
        return set(filter(None, (each.schema_for(self._selection.kind) for each in unlike)))

    def _watched(self) -> Iterable[Consumer]:
        consumers = self.endpoint.consumers
        return (
            consumers.values()
            if self.cluster == EVERY_CLUSTER
            else filter(None, [consumers.get(self.cluster)])
        )

    def pathless(self) -> set[str]:
        """The consumers that hold objects, and whose workspace path is not known yet."""
        return {key.workspace for key in self._waiting} & self.endpoint.consumers.keys()

    def may_keep(self, obj: Object) -> bool:
        consumer = self.endpoint.consumers.get(obj.key.workspace)
        return not (self._keeps and consumer and consumer.path) or self._keeps(consumer.path)

    def release(self) -> None:
        for obj in list(self._waiting.values()):
            if found := self._place(obj):
                self._emit(Changed(found, self.part))

    def take(self, event: WatchEvent) -> None:
        waiting = len(self._waiting)
        if isinstance(event, Listed):
            self._paths, self._waiting = {}, {}
            objects = list(filter(None, map(self._place, event.objects)))
            self._update()
            self._emit(Listed(objects, self.part))
            self.listed = True
        elif isinstance(event, Changed):
            if found := self._place(event.object):
                self._emit(Changed(found, self.part))
        elif isinstance(event, Deleted):
            self._waiting.pop(event.object.key, None)
            if path := self._paths.pop(event.object.key, None):
                self._emit(Deleted(placed(event.object, path), self.part))
        elif isinstance(event, Broken):
            error = doubted(event.error, self._selection.kind, self._watched())
            self._emit(self._sift(Broken(error, self.part)))
        else:
            self._emit(self._sift(event))
        if len(self._waiting) != waiting or isinstance(event, Listed):
            self._update()

    def _place(self, obj: Object) -> Object | None:
        consumer = self.endpoint.consumers.get(obj.key.workspace)
        if not (path := self._paths.get(obj.key) or (consumer and consumer.path)):
            self._waiting[obj.key] = obj
            return None
        self._waiting.pop(obj.key, None)
        if not (self.may_keep(obj) and self._selection.has(found := placed(obj, path))):
            return None
        self._paths[obj.key] = path
        return found
