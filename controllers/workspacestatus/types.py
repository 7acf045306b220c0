"""cosmo's Workspace (v0.4), and the kinds around it."""

from swcctl.sdk.core import Column, Kind, Shape

_COSMO = "cosmo.cosmo-workspace.github.io"

INSTANCE = Kind(_COSMO, "Instance", "instances", namespaced=True)
TEMPLATE = Kind(_COSMO, "Template", "templates")
POD = Kind("", "Pod", "pods", "v1", namespaced=True)
SERVICE = Kind("", "Service", "services", "v1", namespaced=True)

INSTANCE_LABEL = "cosmo/instance"
TYPE_LABEL = "cosmo/type"


class TemplateRef(Shape, frozen=True):
    name: str = ""
    """A Template labelled cosmo/type=workspace."""


class NetworkRule(Shape, frozen=True):
    unread = ("public", "host", "targetPortNumber")

    port_name: str = ""
    """Name of the Service's port, and the key in status.urls."""
    port_number: int = 0
    """Fills {{PORT_NUMBER}}."""
    http_path: str = ""
    """Appended to the URL."""
    group: str = ""
    """Fills {{NETRULE_GROUP}}. Blank means portName."""


class Spec(Shape, frozen=True):
    unread = ("vars",)

    template: TemplateRef = TemplateRef()
    """The Template that it is made from."""
    replicas: int = 1
    """0 stops the workspace. Absent means 1."""
    network: tuple[NetworkRule, ...] = ()
    """One rule for each URL."""


class Config(Shape, frozen=True):
    deployment_name: str = ""
    """From the annotation cosmo/ws-deployment."""
    service_name: str = ""
    """From the annotation cosmo/ws-service."""
    ingress_name: str = ""
    """From the annotation cosmo/ws-ingress."""
    main_service_port_name: str = ""
    """From the annotation cosmo/ws-service-main-port."""
    urlbase: str = ""
    """From the annotation cosmo/ws-urlbase."""


class Status(Shape, frozen=True):
    phase: str = ""
    """Starting, Stopping, Stopped, NotRunning, or the state of its Pod."""
    urls: dict[str, str] = {}
    """The URL of each network rule, by port name."""
    config: Config | None = None
    """What the Template's annotations say."""


class Workspace(Shape, frozen=True):
    """A cosmo development workspace."""

    spec: Spec = Spec()
    """What to run, and how to reach it."""
    status: Status = Status()
    """What was observed."""


class Desired(Shape, frozen=True):
    """The spec alone, so that a malformed status can still be replaced."""

    spec: Spec = Spec()


WORKSPACE = Kind(
    "workspace.cosmo-workspace.github.io",
    "Workspace",
    "workspaces",
    namespaced=True,
    short_names=("ws",),
    shape=Workspace,
    columns=(Column("Template", ".spec.template.name"), Column("Phase", ".status.phase")),
)
