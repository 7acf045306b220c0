"""kcp, where each workspace is a cluster of its own.

There are two ways to an object. A provider goes through the kind's export, which spans workspaces and
needs no rights in any of them. Anyone else goes to each workspace. Whichever is open is used.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from swcctl.model.errors import Forbidden, NotServed, ShardUnavailable, Unavailable, WorldError
from swcctl.model.keys import ROOT, Key, is_workspace_path
from swcctl.model.kinds import Kind
from swcctl.model.objects import Json, Object
from swcctl.model.selectors import DESCENDANTS, Scope
from swcctl.model.workspaces import WORKSPACE, workspace_key
from swcctl.worlds.kcp.export_informer import ExportInformer
from swcctl.worlds.kcp.exports import EXPORT_UNREADABLE, Consumer, Export
from swcctl.worlds.kcp.parts import Coverage
from swcctl.worlds.kcp.server import (
    CLUSTER_ANNOTATION,
    SHARD_ANNOTATION,
    TENANCY_EXPORT,
    NotOnThisShard,
    Server,
    naming,
    noticing_absent_workspace,
)
from swcctl.worlds.kcp.shards import ShardInformer, Shards, may_share_a_shard
from swcctl.worlds.kcp.tree import Tree, TreeInformer
from swcctl.worlds.kcp.watch import follow
from swcctl.worlds.kubernetes.client import JSON
from swcctl.worlds.kubernetes.discovery import discover
from swcctl.worlds.kubernetes.errors import NotFound
from swcctl.worlds.kubernetes.resources import Resources
from swcctl.worlds.kubernetes.watch import Timings
from swcctl.worlds.kubernetes.world import ClusterWorld
from swcctl.worlds.world import Emit, Listing, Selection

log = logging.getLogger(__name__)
T = TypeVar("T")

_WORKLOADS = {Kind("", "Pod", "pods"), Kind("", "Node", "nodes")}
"""kcp runs nothing, so these are not looked for unless the settings say that a CRD supplies them."""
_NAMED_GAPS = 5


class KcpWorld(ClusterWorld):
    manifests = "kcp"

    def __init__(
        self,
        server: Server,
        export_workspace: str,
        known: Iterable[Kind],
        *,
        lease_workspace: str = "",
        current: str = ROOT,
        scope: Scope | None = None,
        custom: Iterable[Kind] = (),
        has_pods: bool = False,
        timings: Timings | None = None,
    ) -> None:
        """`known` kinds bring their exports. `current` is the kubeconfig's workspace, and a walk of the tree
        starts there and at the scope's workspaces too. `custom` kinds have no export, and are looked for in
        every workspace.
        """
        self.client, self.server = server.client, server
        self.description = f"context {self.client.credentials.context} (kcp at {server.base})"
        self.export_workspace = export_workspace
        self.lease_workspace = lease_workspace or export_workspace
        self._current, self._custom = current, frozenset(custom)
        self.has_pods = has_pods
        self._timings = timings or Timings()
        self.scope = self.bind(scope or Scope())
        self.shards = shards = Shards(server, self.scope.shards)
        named = [pattern.removesuffix(DESCENDANTS) for pattern in self.scope.workspaces]
        published = [kind for kind in known if kind.export]
        by_name = {kind.export: Export(shards, export_workspace, kind.export) for kind in published}
        self.exports = {kind: by_name[kind.export] for kind in published}
        self.exports[WORKSPACE] = Export(shards, ROOT, TENANCY_EXPORT)
        self.tree = Tree(shards, filter(self._can_exist, [ROOT, current, *named]))
        followed_shards = ShardInformer(shards, self._timings, self._locate_provider)
        self._followed = {
            each: ExportInformer(each, followed_shards, self._timings, self._warn, self._bound_at)
            for each in self.exports.values()
        }
        self._followed_tree = TreeInformer(self.tree, self._timings)
        self._said: set[str] = set()

    def bind(self, scope: Scope) -> Scope:
        return replace(scope, shard_of=self._shard_of)

    def can_hold(self, kind: Kind) -> bool:
        return self.has_pods or kind not in _WORKLOADS

    def server_for(self, workspace: str) -> str | None:
        return None if workspace == self.server.named else self.server.url(workspace)

    async def kinds(self) -> Sequence[Kind]:
        """The kinds of the exports and the starting workspaces, or of all workspaces if a kind is missing
        from those.
        """
        exports = list(self._followed)
        self.undiscovered = {}
        (found, complete), slices = await asyncio.gather(
            self._discover(self.tree.starts), asyncio.gather(*map(self._has_slice, exports))
        )
        sliced = {export for export, has_slice in zip(exports, slices, strict=True) if has_slice}
        found |= {kind for kind, export in self.exports.items() if export in sliced}
        if self._custom - found or (complete and self.exports.keys() - found):
            walk = await self.tree.walk()
            deeper, answered = await self._discover(set(walk.paths) - set(self.tree.starts))
            found, complete = found | deeper, complete and answered and not walk.hidden
        # A workspace that is closed to this user may serve any exported kind.
        return sorted(found if complete else found | self.exports.keys(), key=lambda kind: kind.resource)

    async def get(self, key: Key) -> Object | None:
        if not self._can_exist(key.workspace):
            return None
        return await self._read(key.kind, key.workspace, lambda at: at.get(key.kind, key.namespace, key.name))

    async def list(self, selection: Selection) -> Listing:
        if selection.workspace is not None:
            return await self._list_in(selection.workspace, selection)
        if export := self.exports.get(selection.kind):
            with suppress(*EXPORT_UNREADABLE):
                if listing := await export.listing(selection):
                    return self._qualified(listing, selection)
        listing = await self.tree.listing(selection)
        if not listing.covered and not listing.gaps:
            raise NotServed(f"no workspace of {self.server.base} serves {selection.kind.resource}")
        return self._qualified(listing, selection)

    async def watch(self, selection: Selection, emit: Emit) -> None:
        export = self.exports.get(selection.kind)
        tree, coverage = self._followed_tree, Coverage(self.scope)
        if selection.workspace is not None:
            alone = Tree(self.shards, filter(self._can_exist, [selection.workspace]))
            tree = TreeInformer(alone, self._timings, descend=False)
            coverage = Coverage(Scope((selection.workspace,)), is_fixed=True)
        informer = self._followed[export] if export else None
        await follow(informer, tree, selection, coverage, emit, self._timings)

    async def write_status(self, obj: Object, status: Json, manager: str) -> Object:
        return await self._write(obj, lambda at: at.write_status(obj, status, manager))

    async def patch(self, obj: Object, patch: Json, manager: str) -> Object | None:
        return await self._write(obj, lambda at: at.patch(obj, patch, manager))

    async def apply_child(self, key: Key, body: Json, manager: str, existing: Object | None) -> Object:
        """Apply in the workspace itself, since through an export an apply never removes a field."""
        with naming(key.workspace):
            return await self._directly(key.workspace, lambda at: at.apply(key, body, manager, existing))

    async def delete_child(self, obj: Object) -> None:
        with naming(obj.key.workspace):
            await self._directly(obj.key.workspace, lambda at: at.delete(obj))

    async def secret_values(self, key: Key) -> Mapping[str, bytes] | None:
        if not self._can_exist(key.workspace):
            return None
        return await self._read(key.kind, key.workspace, lambda at: at.secret_values(key))

    async def preview_status(self, obj: Object, status: Json, manager: str) -> Object:
        return await self._write(obj, lambda at: at.write_status(obj, status, manager, dry_run=True))

    async def preview_child(self, key: Key, body: Json, manager: str, existing: Object | None) -> Object:
        with naming(key.workspace):
            return await self._directly(
                key.workspace, lambda at: at.apply(key, body, manager, existing, dry_run=True)
            )

    async def home(self) -> Resources:
        """The workspace that holds the Lease. Only settings decide it, so that all replicas agree."""
        is_absent = False
        with suppress(ShardUnavailable):  # The election waits for it.
            is_absent = await self.lacks(self.lease_workspace)
        if is_absent:
            raise Unavailable(
                f"the Lease's workspace {self.lease_workspace} does not exist; create it, or give every "
                "replica another as lease_workspace (SWCCTL_LEASE_WORKSPACE)"
            )
        return self.server.workspace(self.lease_workspace)

    async def lacks(self, path: str) -> bool:
        """Whether there is proof that a workspace does not exist."""
        if not self._can_exist(path):
            return True
        try:
            await self._directly(path, lambda _: self.server.probe(path))
        except (NotFound, NotServed):
            return True
        except Forbidden:
            # A front proxy says this of an absent workspace too.
            with suppress(Forbidden, NotServed):
                return ":" in path and await self.get(workspace_key(path)) is None
        return False

    async def beside(self, key: Key) -> Resources:
        export = self.exports.get(key.kind)
        if export and (consumer := export.known.get(key.workspace)) and consumer.takes_events:
            return export.resources(consumer)
        return self.server.workspace(key.workspace)

    def _can_exist(self, path: str) -> bool:
        """Whether the path is valid. kcp would take a lone name for an id, and `*` for every workspace."""
        return path in (ROOT, self._current) or (":" in path and is_workspace_path(path))

    async def _write(self, obj: Object, write: Callable[[Resources], Awaitable[T]]) -> T:
        """Write through the export if it is known to have the workspace, and otherwise directly."""
        path, export = obj.key.workspace, self.exports.get(obj.key.kind)
        consumer = export.known.get(path) if export else None
        with naming(path):
            if not (export and consumer and consumer.cluster == obj.meta.annotations.get(CLUSTER_ANNOTATION)):
                return await self._directly(path, write)
            try:
                return await export.ask(consumer, obj.key.kind, write)
            except Forbidden:
                # Someone who may only read an export may have more rights in a workspace.
                with suppress(Forbidden):
                    return await self._directly(path, write)
                raise

    async def _read(self, kind: Kind, path: str, read: Callable[[Resources], Awaitable[T]]) -> T:
        """Read through the export if that is known to work.

        Otherwise try directly (one request), then the export.
        """
        export = self.exports.get(kind)
        with naming(path):
            if export and (consumer := export.known.get(path)):
                with suppress(Forbidden):  # The binding may have gone since.
                    return await export.ask(consumer, kind, read)
            if export is None:
                return await self._directly(path, read)
            try:
                return await self._directly(
                    path, lambda at: read(replace(at, guard=noticing_absent_workspace))
                )
            except (Forbidden, ShardUnavailable) as error:
                return await export.ask(await self._consumer(export, path, error), kind, read)
            except NotOnThisShard as error:
                with suppress(NotOnThisShard, NotServed):
                    return await export.ask(await self._consumer(export, path, error), kind, read)
                return await self._directly(path, read)

    async def _consumer(self, export: Export, path: str, refusal: WorldError) -> Consumer:
        """The export's consumer at this path. Raises the reason if there is none, or else `refusal`."""
        bindings = None
        with suppress(*EXPORT_UNREADABLE):
            bindings = await export.bindings()
        if bindings is None:
            raise refusal
        if consumer := next((each for each in bindings.consumers if each.path == path), None):
            return consumer
        for endpoint, outage in bindings.unanswered.items():
            if may_share_a_shard(self._bound_at(path), endpoint):
                raise outage
        if not all(each.path for each in bindings.consumers):
            raise refusal
        raise NotServed(f"it does not bind {export}")

    async def _directly(self, path: str, request: Callable[[Resources], Awaitable[T]]) -> T:
        try:
            return await self.tree.ask(path, partial(request, self.server.workspace(path)))
        except ShardUnavailable as error:
            if self.tree.shard_of.get(path) or not (shard := await self._look_up_shard(path)):
                raise
            raise ShardUnavailable(shard, error.problem) from None

    async def _look_up_shard(self, path: str) -> str | None:
        """The workspace's shard, for an error message: from its Workspace, or else the only shard that is
        down.
        """
        if shard := await self._scheduled_on(path):
            return shard
        down = set[str]()
        for export in self._followed:
            with suppress(WorldError):
                if export.workspace != path and (bindings := await export.bindings()):
                    down.update(outage.shard for outage in bindings.unanswered.values())
        return down.pop() if len(down) == 1 else None

    async def _scheduled_on(self, path: str) -> str | None:
        with suppress(WorldError):
            if ":" in path and (workspace := await self.get(workspace_key(path))):
                return workspace.meta.annotations.get(SHARD_ANNOTATION)
        return None

    async def _locate_provider(self) -> None:
        """Find the provider's shard, for error messages."""
        if shard := await self._scheduled_on(self.export_workspace):
            for export in self._followed:
                if export.workspace == self.export_workspace:
                    export.shard = shard

    def _bound_at(self, path: str) -> str | None:
        return next((each.known[path].endpoint for each in self._followed if path in each.known), None)

    def _shard_of(self, path: str) -> str | None:
        endpoint = self._bound_at(path)
        return self.shards.name_at(endpoint) if endpoint else self.tree.shard_of.get(path)

    async def _list_in(self, path: str, selection: Selection) -> Listing:
        kind, namespace, name = selection.kind, selection.namespace, selection.name
        objects: Sequence[Object] = ()
        if name is not None and (namespace is not None or not kind.namespaced):
            objects = list(filter(None, [await self.get(Key(kind, name, path, namespace or ""))]))
        elif self._can_exist(path):
            objects = (await self._read(kind, path, lambda at: at.list(selection))).objects
        return Listing([obj for obj in objects if selection.has(obj)], frozenset([path]))

    def _qualified(self, listing: Listing, selection: Selection) -> Listing:
        """Add a note to a list with gaps. Raise if the gaps would make it misleading."""
        if not listing.gaps:
            return listing
        paths = sorted(listing.gaps)
        where = ", ".join(paths[:_NAMED_GAPS])
        where += f" and {len(paths) - _NAMED_GAPS} more" if paths[_NAMED_GAPS:] else ""
        fault = next((error for error in listing.gaps.values() if not isinstance(error, Forbidden)), None)
        if not listing.covered:
            raise fault or listing.gaps[paths[0]]
        if selection.name is not None and not listing.objects:
            missed = f"{selection.kind.name.lower()}/{selection.name} is in no workspace"
            if fault:
                raise Unavailable(f"{missed} that can be read, and may be in another: {fault}")
            raise Forbidden(f"{missed} that you may read; listing is forbidden in {where}", "list")
        if fault:
            for gap in listing.gaps_in(self.scope).values():
                if not isinstance(gap, Forbidden):
                    about = gap.shard if isinstance(gap, ShardUnavailable) else str(fault)
                    self._warn(f"some workspaces are left out, and their objects are unknown: {gap}", about)
        elif selection.name is None:
            self._warn(f"left out, since listing is forbidden there: {where}")
        return listing

    async def _discover(self, paths: Iterable[str]) -> tuple[set[Kind], bool]:
        """The kinds of these workspaces, and whether every one answered."""
        # kcp aggregates only the core group, and leaves out of that what CRDs add to it.
        found, errors = await self.tree.each(
            paths, lambda path: discover(self.server.workspace(path), JSON, has_extensions=False)
        )
        for each in found.values():
            self.undiscovered = {**each.failures, **self.undiscovered}
        return {kind for each in found.values() for kind in each.kinds}, not errors

    async def _has_slice(self, export: Export) -> bool:
        with suppress(*EXPORT_UNREADABLE):
            return await export.endpoints() is not None
        return False

    def _warn(self, message: str, about: str = "") -> None:
        """Log a warning once, however many kinds run into it."""
        if (about or message) not in self._said:
            self._said.add(about or message)
            log.warning("%s", message)
