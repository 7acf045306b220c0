"""The check of `swcctl doctor` on schemas: would a server prune a field of a controller's status?

It reads the OpenAPI documents that a server publishes, which takes no rights beyond those of `run`.
"""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from swcctl.model.errors import NotServed, WorldError
from swcctl.model.kinds import Kind
from swcctl.model.objects import Json
from swcctl.model.verdicts import Check
from swcctl.runtime.controller import Controller
from swcctl.runtime.rbac import some
from swcctl.runtime.schemas import KEEP_UNKNOWN, schema_of
from swcctl.runtime.spellings import spellings_of
from swcctl.session.command_lines import CommandLines
from swcctl.session.session import Session
from swcctl.worlds.kcp.exports import EXPORT_UNREADABLE
from swcctl.worlds.kcp.world import KcpWorld
from swcctl.worlds.kubernetes.errors import Action, NotFound
from swcctl.worlds.kubernetes.resources import Resources


class _Components(msgspec.Struct):
    schemas: dict[str, Json] = {}


class _OpenApi(msgspec.Struct):
    components: _Components = msgspec.field(default_factory=_Components)


class _Served(NamedTuple):
    schema: Json
    workspace: str = ""
    """The schema's workspace. Empty unless each workspace has its own."""


async def check_schema(session: Session, controller: Controller[Any]) -> list[Check]:
    """Report only the schema's faults. A kind that is not served is for other checks to report."""
    name, kind = f"{controller.name}: schema", controller.kind
    if controller.foreign or "." not in kind.group:
        return []  # A foreign kind gets no status, and a built-in one has no schema that could be mended.
    try:
        served = await _served_schemas(session, kind)
    except WorldError as error:
        return [Check(name, "warning", f"it could not be checked for status fields that it prunes: {error}")]
    workspaces: dict[tuple[str, ...], list[str]] = {}
    for each in served:
        if pruned := pruned_status_fields(controller, each.schema):
            workspaces.setdefault(pruned, []).append(each.workspace)
    checks = []
    for pruned, paths in workspaces.items():
        where = f" in {some(sorted(paths))}" if any(paths) else ""
        detail = f"the schema of {kind.resource}{where} prunes {', '.join(pruned)}"
        checks.append(Check(name, "warning", detail, _remedy(session, controller, min(paths))))
    return checks


def pruned_status_fields(controller: Controller[Any], served: Json) -> tuple[str, ...]:
    """The status fields that the served schema would prune under all of their spellings."""

    def pruned(fields: Json) -> list[str]:
        return list(_pruned("", {"properties": {"status": {"properties": fields}}}, served))

    fields = schema_of(controller.status_shape, described=False)["properties"]
    safe = {
        f"status.{usual}"
        for usual, other in spellings_of(controller.kind)
        if not pruned({other: fields[usual]})
    }
    return tuple(path for path in pruned(fields) if path not in safe)


def _pruned(path: str, written: Json, served: Json) -> Iterator[str]:
    """The paths that a server would prune.

    A named field follows its own schema, even where unknown ones are kept.
    """
    keeps_unknown = KEEP_UNKNOWN.items() <= served.items()
    if "items" in written:
        # An array that keeps unknown fields keeps those of its items.
        yield from _pruned(
            path, written["items"], served.get("items", {}) | (KEEP_UNKNOWN if keeps_unknown else {})
        )
        return
    fields = dict(written.get("properties", {}))
    if "additionalProperties" in written:
        fields["*"] = written["additionalProperties"]
    elif not fields and written.get("type") == "object":
        fields["*"] = {}
    for name, field in fields.items():
        inner = f"{path}.{name}" if path else name
        schema = served.get("properties", {}).get(name, served.get("additionalProperties"))
        if isinstance(schema, dict):
            yield from _pruned(inner, field, schema)
        elif schema is True:
            yield from _pruned(inner, field, {})
        elif not keeps_unknown:
            yield inner


async def _served_schemas(session: Session, kind: Kind) -> list[_Served]:
    world = session.cluster
    assert world
    if not isinstance(world, KcpWorld):
        schema = await _schema_at(await world.home(), kind)
        return [_Served(schema)] if schema else []
    if export := world.exports.get(kind):
        with suppress(*EXPORT_UNREADABLE):
            if bindings := await export.bindings():
                consumers = bindings.consumers
                # An export has one schema for all its consumers.
                schema = await _schema_at(export.resources(consumers[0]), kind) if consumers else None
                return [_Served(schema)] if schema else []
    paths = filter(session.scope.has_workspace, (await world.tree.walk()).paths)
    found, errors = await world.tree.each(paths, lambda path: _schema_at(world.server.workspace(path), kind))
    faults = [error for error in errors.values() if not isinstance(error, EXPORT_UNREADABLE)]
    if faults and not any(found.values()):
        raise faults[0]
    return [_Served(schema, path) for path, schema in found.items() if schema]


async def _schema_at(resources: Resources, kind: Kind) -> Json | None:
    url, action = f"{resources.base}/openapi/v3/apis/{kind.api_version}", Action("get", "the OpenAPI schema")
    try:
        answer = await resources.client.request("GET", url, action)
    except (NotFound, NotServed):
        return None
    identity = {"group": kind.group, "kind": kind.name, "version": kind.version}
    schemas = resources.decode(answer, _OpenApi, action).components.schemas.values()
    return next(
        (each for each in schemas if identity in each.get("x-kubernetes-group-version-kind", ())), None
    )


def _remedy(session: Session, controller: Controller[Any], workspace: str) -> str:
    """A command to edit the schema. Installing swcctl's own could replace the rest of someone else's."""
    world, kind = session.cluster, controller.kind
    kubectl = ["kubectl", *CommandLines(session).cluster_flags()]
    is_loaded = controller in session.roster.loaded
    choice = session.roster.flags if is_loaded else ("--controller", controller.name)
    target, step, printed = f"crd/{kind.resource}", "add what is pruned", "crds"
    if isinstance(world, KcpWorld):
        if export := world.exports.get(kind):
            workspace, target, printed = export.workspace, f"apiexport/{export.name}", "kcp"
            step = "name a new APIResourceSchema that has what is pruned"
        kubectl = [*kubectl, "--server", world.server.url(workspace)]
    printing = shlex.join(["swcctl", "manifests", printed, *choice])
    return f"{shlex.join([*kubectl, 'edit', target])}  # {step}, as in: {printing}"
