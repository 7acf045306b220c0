"""The ChildApplication kind, and the parts of other kinds that it reads."""

from typing import Any

from swcctl.controllers.socialweb import GROUP, NameRef, application_kind
from swcctl.sdk import Condition
from swcctl.sdk.core import Column, Kind, Shape

MARKET_NETWORK = application_kind("MarketNetwork", "marketnetworks")
HOST_PROCESS = Kind(GROUP, "HostProcess", "hostprocesses", export="hostprocesses")
WORKSPACE = Kind("tenancy.kcp.io", "Workspace", "workspaces")

FINALIZER = "childapplication.socialweb.computer/workspace"
APPLICATION_LABEL = "apps.socialweb.computer/application"
UNIT_ANNOTATION = "socialweb.computer/unit"


class Spec(Shape, frozen=True):
    network_ref: NameRef = NameRef()
    """The MarketNetwork that lists the app."""
    network: str = ""
    """An older spelling of networkRef.name."""
    app: str = ""
    """Name of the app in the network's spec.apps. A DNS label."""
    placement: str = ""
    """The app's workspace, if it is a path with a colon and the network reports none."""


class _WholeSpec(Spec, frozen=True):
    profile: str = ""
    """Not read by swcctl."""


class ComponentEntry(Shape, frozen=True):
    kind: str = ""
    """Kind of the component."""
    name: str = ""
    """Name of the component."""
    ready: bool = False
    """Whether the component says that it is ready."""


class Status(Shape, frozen=True):
    observed_generation: int = 0
    """The generation that this status describes."""
    workspace: str = ""
    """Path of the app's workspace."""
    core_ref: str = ""
    """Unit, or else name, of the HostProcess that is the app's core."""
    components: tuple[ComponentEntry, ...] = ()
    """The app's components, by kind and name."""
    conditions: tuple[Condition, ...] = ()
    """Failed, Orphaned, Progressing and Ready. Exactly one is True."""


class ChildApplication(Shape, frozen=True):
    """One app of a MarketNetwork, as observed: its workspace, its core process and its components."""

    spec: _WholeSpec = _WholeSpec()
    """Which app to observe."""
    status: Status = Status()
    """What was observed."""


class Desired(Shape, frozen=True):
    """The spec alone, so that a malformed status can still be replaced."""

    spec: Spec = Spec()


class AppEntry(Shape, frozen=True):
    name: str = ""
    stopped: bool = False


class ReportedComponent(Shape, frozen=True):
    kind: str = ""
    name: str = ""
    phase: str = ""
    ready: bool = False


class AppStatus(Shape, frozen=True):
    workspace: str = ""
    instance: str = ""
    message: Any = ""
    """Only passed on, so any type will do."""


class ProcessSpec(Shape, frozen=True):
    unit: str = ""


class Phased(Shape, frozen=True):
    phase: str = ""
    ready: bool = False


class WorkspaceStatus(Shape, frozen=True):
    phase: str = ""


class Workspace(Shape, frozen=True):
    status: WorkspaceStatus = WorkspaceStatus()


class HostProcess(Shape, frozen=True):
    spec: ProcessSpec = ProcessSpec()


class ListedComponent(Shape, frozen=True):
    status: Phased = Phased()


CHILD_APPLICATION = application_kind(
    "ChildApplication",
    "childapplications",
    shape=ChildApplication,
    columns=(
        Column("App", ".spec.app"),
        Column("Ready", '.status.conditions[?(@.type=="Ready")].status'),
        Column("Reason", '.status.conditions[?(@.type=="Ready")].reason'),
        Column("App workspace", ".status.workspace"),
        Column("Core", ".status.coreRef"),
    ),
)
