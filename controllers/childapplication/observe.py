"""Reads the objects of one app. It reads on past a missing one, so that the graph shows all of them."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from swcctl.controllers.childapplication.types import (
    APPLICATION_LABEL,
    HOST_PROCESS,
    MARKET_NETWORK,
    UNIT_ANNOTATION,
    WORKSPACE,
    AppEntry,
    AppStatus,
    Desired,
    HostProcess,
    ListedComponent,
    ReportedComponent,
    Spec,
    Workspace,
)
from swcctl.controllers.socialweb import COMPONENTS, Part, list_objects
from swcctl.model.keys import is_dns_label, is_workspace_path
from swcctl.sdk.core import Advice, Cause, Context, Forbidden, Index, Key, Object, Undecodable, WorldError

CORE_NAME, CORE_UNIT = "core-*-dev", "socialweb-core-*-dev.service"


class Core(NamedTuple):
    key: Key
    ref: str
    phase: str


class Component(NamedTuple):
    """One component of an app. It has no key when it is known only from the network's status."""

    kind: str
    name: str
    phase: str
    ready: bool
    key: Key | None = None


@dataclass
class App:
    name: str
    network: Key
    invalid: Cause | None = None
    listed: tuple[str, ...] | None = None
    """The names of the network's apps. None if there is no network."""
    entry: AppEntry | None = None
    reported: AppStatus | None = None
    reported_components: Part | None = None
    """Read only if the components cannot be listed."""
    path: str = ""
    workspace: Object | None = None
    core: Core | None = None
    components: tuple[Component, ...] = ()
    notes: tuple[str, ...] = ()
    """What could not be listed, in words."""

    @property
    def orphaned(self) -> bool:
        return self.entry is None

    @property
    def workspace_phase(self) -> str:
        return self.workspace.read(Workspace).status.phase if self.workspace else ""

    @property
    def workspace_ready(self) -> bool:
        return self.workspace is not None and not self.workspace.deleting and self.workspace_phase == "Ready"

    @property
    def core_workspace(self) -> str:
        """The path of the core's workspace. Empty if no core is expected."""
        return f"root:dev:{self.reported.instance}" if self.reported and self.reported.instance else ""

    def report_field(self, name: str) -> str:
        return f"status.apps[{self.name}].{name}"


def observe(ctx: Context[Any], obj: Object) -> App:
    spec = obj.read(Desired).spec
    app = App(spec.app, Key(MARKET_NETWORK, spec.network_ref.name or spec.network, obj.key.workspace))
    app.invalid = _invalid_spec(obj.key, spec)
    if app.invalid:
        return app
    if network := ctx.get(app.network, via="spec.networkRef" if spec.network_ref.name else "spec.network"):
        _read_entries(Part.of(network), app)
    _find_workspace(ctx, obj.key, spec, app)
    if not app.invalid:
        app.core = _find_core(ctx, app)
        _find_components(ctx, app)
    return app


def workspace_key(path: str) -> Key:
    """The key of the Workspace object that stands for a path, in that path's parent."""
    parent, _, name = path.rpartition(":")
    return Key(WORKSPACE, name, parent)


def _read_entries(network: Part, app: App) -> None:
    apps = network.at("spec.apps")
    app.listed = tuple(name for name, _ in apps.entries())
    if entry := apps.entry(app.name):
        app.entry = entry.read(AppEntry, AppEntry())
    if report := network.at("status.apps").entry(app.name):
        app.reported, app.reported_components = report.read(AppStatus, AppStatus()), report.at("components")


def _invalid_spec(key: Key, spec: Spec) -> Cause | None:
    if not (spec.network_ref.name or spec.network):
        advice = Advice.run(
            "Set spec.networkRef.name to one of these", *list_objects(MARKET_NETWORK, key.workspace)
        )
        return Cause(key, "spec.networkRef.name is blank", (advice,), "spec.networkRef")
    if not spec.app:
        network = Key(MARKET_NETWORK, spec.network_ref.name or spec.network, key.workspace)
        advice = Advice.inspect("Set spec.app to a name from the network's spec.apps", network)
        return Cause(key, "spec.app is blank", (advice,), "spec.app")
    if not is_dns_label(spec.app):
        mended = spec.app.strip().lower().replace("_", "-")
        rule = "Use at most 63 lower-case letters, digits and dashes"
        advice = Advice.edit(rule, key, {"spec": {"app": mended}}) if is_dns_label(mended) else Advice(rule)
        return Cause(key, f"spec.app {spec.app!r} is not a DNS label", (advice,), "spec.app")
    if spec.placement and not is_workspace_path(spec.placement):
        advice = Advice.edit(
            "Write a path such as root:team:shop, or use the default", key, {"spec": {"placement": None}}
        )
        message = f"spec.placement {spec.placement!r} is not a workspace path"
        return Cause(key, message, (advice,), "spec.placement")
    return None


def _find_workspace(ctx: Context[Any], own: Key, spec: Spec, app: App) -> None:
    holder = None
    if app.reported and app.reported.workspace:
        path, field, holder = app.reported.workspace, app.report_field("workspace"), app.network
    elif ":" in spec.placement:
        path, field = spec.placement, "spec.placement"
    else:
        path, field = f"{own.workspace}:{app.name}", "spec.app"
    if is_workspace_path(path):
        app.path = path
    if ":" not in app.path:
        problem = "has no parent" if app.path else "is not a workspace path"
        message = f"the app's workspace {path!r}, from {field} of {holder or own}, {problem}"
        advice = Advice.inspect(f"Make {field} a path below root, such as root:team:shop", holder or own)
        app.invalid = Cause(holder or own, message, (advice,), field)
        return
    key = workspace_key(path)
    app.workspace = ctx.get(key, via=field, holder=holder)
    if app.workspace is None:
        labelled = (Index.of_label(APPLICATION_LABEL), app.name)
        if found := ctx.list(WORKSPACE, workspace=key.workspace, where=labelled, via="spec.app"):
            app.workspace, app.path = found[0], f"{key.workspace}:{found[0].key.name}"


def _find_core(ctx: Context[Any], app: App) -> Core | None:
    if not is_workspace_path(app.core_workspace):
        return None
    via = app.report_field("instance")
    for process in ctx.list(HOST_PROCESS, workspace=app.core_workspace, via=via, holder=app.network):
        named_as_core = fnmatchcase(process.key.name, CORE_NAME)
        try:
            unit = process.meta.annotations.get(UNIT_ANNOTATION) or process.read(HostProcess).spec.unit
        except Undecodable:
            if named_as_core:
                raise
            continue
        if named_as_core or fnmatchcase(unit, CORE_UNIT):
            phase = Part.of(process).at("status.phase").read(str, "")
            return Core(process.key, unit or process.key.name, phase)
    return None


def _find_components(ctx: Context[Any], app: App) -> None:
    if app.workspace_ready:
        try:
            app.components = _listed_components(ctx, app)
            return
        except WorldError:
            if app.reported is None:
                raise
            app.notes = (f"The components could not be listed, so they are as {app.network} reports them.",)
    part = app.reported_components
    reported = part.read(list[ReportedComponent], []) if part else []
    app.components = tuple(
        sorted(Component(each.kind, each.name, each.phase, each.ready) for each in reported)
    )


def _listed_components(ctx: Context[Any], app: App) -> tuple[Component, ...]:
    components, refused = [], []
    for kind in sorted(COMPONENTS, key=lambda kind: kind.name):
        try:
            found = ctx.list(kind, workspace=f"{app.path}:app", via="status.components")
        except Forbidden:
            refused.append(kind.plural)
            continue
        for obj in found:
            status = obj.read(ListedComponent).status
            components.append(Component(kind.name, obj.key.name, status.phase, status.ready, obj.key))
    if refused:
        app.notes = (f"Listing {', '.join(refused)} in {app.path}:app is forbidden, which counts as none.",)
    return tuple(components)
