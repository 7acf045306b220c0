"""The checks of `swcctl doctor` on kcp: exports, bindings and rights, each with the command that mends it."""

import asyncio
import json
import shlex
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import partial

from swcctl.model.errors import Forbidden, NotServed, ShardUnavailable, WorldError
from swcctl.model.keys import ROOT
from swcctl.model.kinds import Kind
from swcctl.model.objects import Json
from swcctl.model.selectors import Scope
from swcctl.model.verdicts import Check
from swcctl.model.workspaces import WORKSPACE, workspace_key
from swcctl.runtime.rbac import Need, kind_needs, refusals, some, username
from swcctl.worlds.kcp import publishing
from swcctl.worlds.kcp.exports import EXPORT_UNREADABLE, Bindings, Export
from swcctl.worlds.kcp.server import APIS, EXPORT, OWNER_ANNOTATION, SLICE, TENANCY_EXPORT
from swcctl.worlds.kcp.world import KcpWorld
from swcctl.worlds.kubernetes.errors import NotFound
from swcctl.worlds.world import Selection


def by_export(world: KcpWorld, kinds: Iterable[Kind]) -> dict[Export, list[Kind]]:
    grouped: dict[Export, list[Kind]] = {}
    for kind in sorted(set(kinds) & world.exports.keys(), key=lambda kind: (kind.export, kind.plural)):
        grouped.setdefault(world.exports[kind], []).append(kind)
    return grouped


async def export_refusals(export: Export, *, written: bool) -> list[str]:
    verbs = (*publishing.READ, *(publishing.WRITE if written else ()))
    needs = [
        Need(APIS, SLICE.plural, ("list", "watch"), name=export.name),
        Need(APIS, f"{EXPORT.plural}/content", verbs, name=export.name),
    ]
    return await refusals(export.server.workspace(export.workspace), needs)


async def kcp_refusals(
    world: KcpWorld, owned: Collection[Kind], read: Iterable[Kind], scope: Scope
) -> list[str]:
    """What is allowed neither through an export nor in any workspace of the scope."""
    lines, paths = [], None
    for export, kinds in by_export(world, [*owned, *read]).items():
        written = [kind for kind in kinds if kind in owned]
        refused = ["it does not exist"]
        with suppress(*EXPORT_UNREADABLE):
            refused = await export_refusals(export, written=bool(written))
        if not refused:
            continue
        if paths is None:
            paths = list(filter(scope.has_workspace, (await world.tree.walk()).paths))
        if not await _allowed_in_any(world, paths, kind_needs(written, kinds)):
            lines.append(f"{export} ({some(refused)}) and its kinds in each workspace")
    return lines


async def workspace_refusals(world: KcpWorld, needs: list[Need], scope: Scope) -> list[str]:
    """The refusals for kinds that no export publishes.

    Empty if one workspace of the scope allows all the needs.
    """
    paths = list(filter(scope.has_workspace, (await world.tree.walk()).paths))
    if await _allowed_in_any(world, paths, needs):
        return []
    return [f"the work on {some(dict.fromkeys(need.resource for need in needs))} in every workspace"]


async def _allowed_in_any(world: KcpWorld, paths: list[str], needs: list[Need]) -> bool:
    outage = None
    for path in paths:
        try:
            with suppress(*EXPORT_UNREADABLE):
                if not await world.tree.ask(path, partial(refusals, world.server.workspace(path), needs)):
                    return True
        except ShardUnavailable as error:
            outage = error
    if outage:
        raise outage
    return False


_MATCHES_NOTHING = "swcctl,!swcctl"


async def check_kcp(
    world: KcpWorld, owned: Iterable[Kind], read: Iterable[Kind], kubectl: Sequence[str] = ("kubectl",)
) -> list[Check]:
    """At least one check for each export of these kinds. `kubectl` starts the remedies that need it."""
    written = set(owned)
    exports = by_export(world, [*written, *read])
    checkup = _Checkup(world, kubectl)
    found = await asyncio.gather(
        *(checkup.of(export, kinds, not written.isdisjoint(kinds)) for export, kinds in exports.items()),
    )
    if not exports:
        return await checkup.of_tree()
    # A provider workspace that is missing, or a shard that is down, is one finding, not one for each export.
    checks = dict[object, Check]()
    for check in (check for each in found for check in each):
        checks.setdefault(check.name if check.name.startswith("shard ") else check, check)
    return list(checks.values())


async def check_workspaces(world: KcpWorld, paths: Iterable[str], kubectl: Sequence[str]) -> list[Check]:
    """A finding for each workspace of the scope that does not exist."""
    checks = []
    for path in paths:
        with suppress(ShardUnavailable):  # `check_kcp` reports it.
            if await world.lacks(path):
                parent = world.server.url(workspace_key(path).workspace or ROOT)
                remedy = shlex.join([*kubectl, "get", "workspaces", "--server", parent])
                detail = "it does not exist, so --workspace selects nothing there"
                checks.append(Check(f"workspace {path}", "failed", detail, remedy))
    return checks


async def lease_remedy(world: KcpWorld, name: str, kubectl: Sequence[str]) -> str:
    options = ("--for", "lease", "--lease-name", name)
    return await _Checkup(world, kubectl).grant(world.lease_workspace, publishing.lease_role(name), *options)


class _Checkup:
    def __init__(self, world: KcpWorld, kubectl: Sequence[str]) -> None:
        self._world, self._kubectl_words = world, kubectl

    async def of(self, export: Export, kinds: list[Kind], written: bool) -> list[Check]:
        name = f"export {export.name}"
        try:
            bindings = await export.bindings()
            if bindings is None:
                return [await self._without_slice(name, export, written)]
            if refused := await export_refusals(export, written=written):
                detail = f"forbidden in {export.workspace}: {', '.join(refused)}"
                return [Check(name, "failed", detail, await self._granting(export))]
            if not (bindings.consumers or bindings.unanswered):
                detail = "it has no endpoints, since no workspace binds it"
                return [Check(name, "warning", detail, self._binding())]
            return await self._in_use(name, export, kinds, bindings, written)
        except (NotFound, NotServed):
            return [await self._without_workspace(export.workspace)]
        except Forbidden:
            return [await self._closed(export, kinds), *await self.of_tree()]
        except ShardUnavailable as error:
            return [self._outage(error)]
        except WorldError as error:
            return [Check(name, "failed", str(error))]

    async def of_tree(self) -> list[Check]:
        """The outages that a walk meets, which is all that a user without the exports can see of shards."""
        hidden = (await self._world.tree.walk()).hidden.values()
        outages = {error.shard: error for error in hidden if isinstance(error, ShardUnavailable)}
        return list(map(self._outage, outages.values()))

    def _outage(self, error: ShardUnavailable) -> Check:
        """The check for a shard that is down.

        A replica that has been given other shards can do without it.
        """
        shards = self._world.shards
        is_needed = self._world.scope.has_shard(error.shard) or error.shard not in shards.registered
        detail = f"it is unavailable, so its objects are unknown: {error.problem}"
        remedy = self._kubectl(ROOT, "get", "shards") + "  # then see to the kcp process at that address"
        return Check(f"shard {error.shard}", "failed" if is_needed else "warning", detail, remedy)

    async def _in_use(
        self, name: str, export: Export, kinds: list[Kind], bindings: Bindings, written: bool
    ) -> list[Check]:
        consumers, checks = bindings.consumers, list(map(self._outage, bindings.unanswered.values()))
        if not consumers:
            return checks
        endpoints = len({each.endpoint for each in consumers})
        unknown = f", and {len(checks)} unavailable" if checks else ""
        checks.append(
            Check(name, "ok", f"workspaces bound: {len(consumers)}; endpoints: {endpoints}{unknown}")
        )
        listings = await asyncio.gather(
            *(export.listing(Selection(kind, labels=_MATCHES_NOTHING)) for kind in kinds)
        )
        pairs = zip(kinds, listings, strict=True)
        if lacked := [kind.resource for kind, listing in pairs if not (listing and listing.covered)]:
            remedy = self._kubectl(export.workspace, "edit", f"apiexport/{export.name}")
            checks.append(Check(f"{name}: kinds", "warning", f"it does not serve {some(lacked)}", remedy))
        if pathless := [each.cluster for each in consumers if not each.path]:
            detail = f"objects wait in clusters whose APIBinding lacks kcp.io/path: {some(pathless)}"
            checks.append(Check(f"{name}: paths", "warning", detail))
        if written and (
            silent := sorted(each.path for each in consumers if each.path and not each.takes_events)
        ):
            detail = f"no claim on events is accepted, so Events need rights of their own in {some(silent)}"
            remedy = self._kubectl(silent[0], "edit", "apibindings")
            checks.append(Check(f"{name}: Events", "warning", detail, remedy))
        return checks

    async def _without_workspace(self, path: str) -> Check:
        detail = f"{path} does not exist; if the exports are elsewhere, pass --export-workspace"
        key = workspace_key(path)
        owner = json.dumps({"username": await self._user()})
        metadata = {"name": key.name, "annotations": {OWNER_ANNOTATION: owner}}
        body = {"apiVersion": WORKSPACE.api_version, "kind": WORKSPACE.name, "metadata": metadata}
        remedy = self._creating(key.workspace, body) if key.workspace else ""
        return Check("export workspace", "failed", detail, remedy)

    async def _without_slice(self, name: str, export: Export, written: bool) -> Check:
        exists, detail = False, f"{export.workspace} lacks it, or its endpoint slice"
        with suppress(Forbidden):
            exists = bool(await self._world.server.workspace(export.workspace).get(EXPORT, "", export.name))
            detail = "it has no endpoint slice of its name" if exists else f"{export.workspace} lacks it"
        remedy = f"{self._manifests()} | {self._kubectl(export.workspace, 'create', '-f', '-')}"
        if exists:
            body: Json = {"apiVersion": SLICE.api_version, "kind": SLICE.name}
            body |= {"metadata": {"name": export.name}, "spec": {"export": {"name": export.name}}}
            remedy = self._creating(export.workspace, body)
        return Check(name, "failed" if written or exists else "warning", detail, remedy)

    async def _closed(self, export: Export, kinds: list[Kind]) -> Check:
        name = "Workspaces" if export.name == TENANCY_EXPORT else "exports"
        detail = f"the exports in {export.workspace} are closed to this user"
        remedy = await self._granting(export)
        # Any exported kind will do, so that all the exports of one workspace give the same finding.
        peers = [kind for kind, each in self._world.exports.items() if each.workspace == export.workspace]
        for kind in dict.fromkeys([*kinds, *peers]):
            if (await self._world.tree.listing(Selection(kind, labels=_MATCHES_NOTHING))).covered:
                return Check(name, "warning", f"{detail}, so each workspace is read on its own", remedy)
        return Check(name, "failed", f"{detail}, and so is every workspace that binds them", remedy)

    async def _user(self) -> str:
        for path in self._world.tree.starts:
            with suppress(WorldError):
                return await username(self._world.server.workspace(path))
        return "USER"

    async def _granting(self, export: Export) -> str:
        if export.name == TENANCY_EXPORT:
            return await self.grant(export.workspace, publishing.TENANCY_ROLE, "--for", "root")
        return await self.grant(export.workspace, publishing.PROVIDER_ROLE, "--for", "role")

    async def grant(self, workspace: str, role: str, *options: str) -> str:
        """The command that grants a role. `auth reconcile` only adds, so a role in use loses nothing."""
        user, adding = await self._user(), self._kubectl(workspace, "auth", "reconcile", "-f", "-")
        words = ("clusterrolebinding", f"{role}-{user}", f"--clusterrole={role}", f"--user={user}")
        binding = self._kubectl(workspace, "create", *words, "--dry-run=client", "-o", "yaml")
        return f"{self._manifests(*options)} | {adding} && {binding} | {adding}  # as an admin"

    def _binding(self) -> str:
        creating = shlex.join([*self._kubectl_words, "create", "-f", "-"])
        return f"{self._manifests('--for', 'consumer')} | {creating}  # in each workspace that holds objects"

    def _manifests(self, *more: str) -> str:
        provider = self._world.export_workspace
        return shlex.join(["swcctl", "manifests", "kcp", *more, "--export-workspace", provider])

    def _creating(self, workspace: str, body: Json) -> str:
        text = shlex.quote(json.dumps(body, separators=(",", ":")))
        return f"echo {text} | {self._kubectl(workspace, 'create', '-f', '-')}"

    def _kubectl(self, workspace: str, *words: str) -> str:
        return shlex.join([*self._kubectl_words, "--server", self._world.server.url(workspace), *words])
