"""cosmo's Workspace (v0.4), and the kinds around it."""

from typing import Annotated

from swcctl.model.conditions import doc
from swcctl.sdk.core import Column, Kind, Shape

_COSMO = "cosmo.cosmo-workspace.github.io"

INSTANCE = Kind(_COSMO, "Instance", "instances", namespaced=True)
TEMPLATE = Kind(_COSMO, "Template", "templates")
POD = Kind("", "Pod", "pods", "v1", namespaced=True)
SERVICE = Kind("", "Service", "services", "v1", namespaced=True)

INSTANCE_LABEL = "cosmo/instance"
TYPE_LABEL = "cosmo/type"


class TemplateRef(Shape, frozen=True):
    name: Annotated[str, doc("A Template labelled cosmo/type=workspace.")] = ""


class NetworkRule(Shape, frozen=True):
    unread = ("public", "host", "targetPortNumber")

    port_name: Annotated[str, doc("Name of the Service's port, and the key in status.urls.")] = ""
    port_number: Annotated[int, doc("Fills {{PORT_NUMBER}}.")] = 0
    http_path: Annotated[str, doc("Appended to the URL.")] = ""
    group: Annotated[str, doc("Fills {{NETRULE_GROUP}}. Blank means portName.")] = ""


class Spec(Shape, frozen=True):
    unread = ("vars",)

    template: Annotated[TemplateRef, doc("The Template that it is made from.")] = TemplateRef()
    replicas: Annotated[int, doc("0 stops the workspace. Absent means 1.")] = 1
    network: Annotated[tuple[NetworkRule, ...], doc("One rule for each URL.")] = ()


class Config(Shape, frozen=True):
    deployment_name: Annotated[str, doc("From the annotation cosmo/ws-deployment.")] = ""
    service_name: Annotated[str, doc("From the annotation cosmo/ws-service.")] = ""
    ingress_name: Annotated[str, doc("From the annotation cosmo/ws-ingress.")] = ""
    main_service_port_name: Annotated[str, doc("From the annotation cosmo/ws-service-main-port.")] = ""
    urlbase: Annotated[str, doc("From the annotation cosmo/ws-urlbase.")] = ""


class Status(Shape, frozen=True):
    phase: Annotated[str, doc("Starting, Stopping, Stopped, NotRunning, or the state of its Pod.")] = ""
    urls: Annotated[dict[str, str], doc("The URL of each network rule, by port name.")] = {}
    config: Annotated[Config, doc("What the Template's annotations say.")] = Config()


class Workspace(Shape, frozen=True):
    """A cosmo development workspace."""

    spec: Annotated[Spec, doc("What to run, and how to reach it.")] = Spec()
    status: Annotated[Status, doc("What was observed.")] = Status()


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
