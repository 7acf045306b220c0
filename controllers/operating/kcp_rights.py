"""Whether this user could do a leader's work on kcp, by either way to the objects."""

from collections.abc import Collection, Iterable
from contextlib import suppress

from controllers.model.kinds import Kind
from controllers.model.scope import Scope
from controllers.operating.access import refusals, some
from controllers.operating.rbac import Need, kind_needs
from controllers.worlds.kcp import publishing
from controllers.worlds.kcp.exports import OUT_OF_SIGHT, Export
from controllers.worlds.kcp.kinds import APIS, EXPORT, SLICE
from controllers.worlds.kcp.world import KcpWorld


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
        with suppress(*OUT_OF_SIGHT):
            refused = await export_refusals(export, written=bool(written))
        if not refused:
            continue
        if paths is None:
            paths = list(filter(scope.has_workspace, (await world.tree.walk()).paths))
        if not await _allowed_in_any(world, paths, kind_needs(written, kinds)):
            lines.append(f"{export} ({some(refused)}) and its kinds in each workspace")
    return lines


async def _allowed_in_any(world: KcpWorld, paths: list[str], needs: list[Need]) -> bool:
    for path in paths:
        with suppress(*OUT_OF_SIGHT):
            if not await refusals(world.server.workspace(path), needs):
                return True
    return False
