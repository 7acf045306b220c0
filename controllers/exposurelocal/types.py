"""The Exposure and Service kinds."""

from typing import Annotated

from swcctl.controllers.socialweb import Ref
from swcctl.model.conditions import Condition, doc
from swcctl.sdk.core import Column, Kind, Shape

GROUP = "exposure.socialweb.computer"

_REQUIRED = doc("Callers must authenticate.")
_AUTH = doc("Who may call. swcctl checks no callers, so it refuses to serve what asks for this.")


# An unknown field in an `auth` may be the one that was meant to ask for it, so it is not passed over.
class ExposureAuth(Shape, frozen=True, forbid_unknown_fields=True, rename={"allowed": "allowedDIDs"}):
    required: Annotated[bool, _REQUIRED] = False
    allowed: Annotated[tuple[str, ...], doc("The only DIDs that may call.")] = ()


class Placement(Shape, frozen=True):
    service_ref: Annotated[
        str, doc("The Service to expose, in this workspace. Its name is what follows the last /.")
    ] = ""
    mode: Annotated[str, doc("local, to be served by swcctl, or ingress, by another controller.")] = ""
    path: Annotated[str, doc("The path prefix to serve, which is not stripped. Blank means /.")] = ""
    suspend: Annotated[bool, doc("Withdraw the route, and let go of the path.")] = False


class Spec(Placement, frozen=True):
    unread = ("hostname", "tls", "ingressRef", "ingressAddress", "ingressDial", "publicHost")

    auth: Annotated[ExposureAuth, _AUTH] = ExposureAuth()


class Status(Shape, frozen=True):
    phase: Annotated[str, doc("Pending, Ready or Failed.")] = ""
    ready: Annotated[bool, doc("True in phase Ready, and otherwise absent.")] = False
    address: Annotated[str, doc("The origin and the path, while ready.")] = ""
    endpoint: Annotated[str, doc("The same as address.")] = ""
    conditions: Annotated[tuple[Condition, ...], doc("Ready, with the reason if it is not.")] = ()


class Exposure(Shape, frozen=True):
    """Publishes a Service at a path of the origin that swcctl serves."""

    spec: Annotated[Spec, doc("What to serve, and where.")] = Spec()
    status: Annotated[Status, doc("Whether it is served.")] = Status()


class Desired(Shape, frozen=True):
    """The spec alone, so that a malformed status can still be replaced."""

    spec: Spec = Spec()


class Placed(Shape, frozen=True):
    """Only what decides who holds a path, so that a mistyped `auth` does not give the path away."""

    spec: Placement = Placement()


class ServiceAuth(Shape, frozen=True, forbid_unknown_fields=True, rename={"allowed": "allowedSubjects"}):
    required: Annotated[bool, _REQUIRED] = False
    allowed: Annotated[tuple[str, ...], doc("The only subjects that may call.")] = ()


class ServiceSpec(Shape, frozen=True):
    target_ref: Annotated[Ref, doc("The object whose handler answers. It need not exist.")] = Ref()
    protocol: Annotated[str, doc("http, ws, tcp or ssh. Only http and ws get a route.")] = ""
    handler: Annotated[str, doc("Which of the target's handlers answers. Blank means http.")] = ""
    suspend: Annotated[bool, doc("Withdraw the route of every Exposure of this Service.")] = False
    auth: Annotated[ServiceAuth, _AUTH] = ServiceAuth()

    @property
    def is_web(self) -> bool:
        return self.protocol.strip().lower() in ("http", "ws")


class Service(Shape, frozen=True):
    """Names the handler that answers for an object, and the protocol that it speaks."""

    spec: Annotated[ServiceSpec, doc("What answers.")] = ServiceSpec()


EXPOSURE = Kind(
    GROUP,
    "Exposure",
    "exposures",
    export="exposures",
    shape=Exposure,
    columns=(
        Column("Service", ".spec.serviceRef"),
        Column("Phase", ".status.phase"),
        Column("Reason", '.status.conditions[?(@.type=="Ready")].reason'),
        Column("Address", ".status.address"),
    ),
)
SERVICE = Kind(GROUP, "Service", "services", export="exposures", shape=Service)
