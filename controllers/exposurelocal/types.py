"""The Exposure and Service kinds."""

from typing import Any, ClassVar

from swcctl.controllers.socialweb import Ref
from swcctl.sdk import Condition
from swcctl.sdk.core import Column, Kind, Object, Shape, Undecodable

GROUP = "exposure.socialweb.computer"


# An unknown field in an `auth` may be the one that was meant to ask for it, so it is not passed over.
class ExposureAuth(Shape, frozen=True, forbid_unknown_fields=True, rename={"allowed": "allowedDIDs"}):
    required: bool = False
    """Callers must authenticate."""
    allowed: tuple[str, ...] = ()
    """The only DIDs that may call."""


class Placement(Shape, frozen=True):
    service_ref: str = ""
    """The Service to expose, in this workspace. Its name is what follows the last /."""
    mode: str = ""
    """local, to be served by swcctl, or ingress, by another controller."""
    path: str = ""
    """The path prefix to serve, which is not stripped. Blank means /."""
    suspend: bool = False
    """Withdraw the route, and let go of the path."""


class Spec(Placement, frozen=True):
    unread = ("hostname", "tls", "ingressRef", "ingressAddress", "ingressDial", "publicHost")

    auth: ExposureAuth = ExposureAuth()
    """Who may call. swcctl checks no callers, so it refuses to serve what asks for this."""


class Status(Shape, frozen=True):
    phase: str = ""
    """Pending, Ready or Failed."""
    ready: bool = False
    """True in phase Ready, and otherwise absent."""
    address: str = ""
    """The origin and the path, while ready."""
    endpoint: str = ""
    """The same as address."""
    conditions: tuple[Condition, ...] = ()
    """Ready, with the reason if it is not."""


class Exposure(Shape, frozen=True):
    """Publishes a Service at a path of the origin that swcctl serves."""

    spec: Spec = Spec()
    """What to serve, and where."""
    status: Status = Status()
    """Whether it is served."""

    status_spellings: ClassVar = (("address", "url"),)
    """Revision 3 of the Go controllers' schema has `url`."""

    @staticmethod
    def is_served_elsewhere(obj: Object, *, has_other_writer: bool) -> bool:
        """Whether another controller, which serves ingress, wrote the Exposure's status."""
        if not is_ingress(obj):
            return False
        try:
            status = obj.read(_Reported).status
        except Undecodable:
            return has_other_writer
        ready = next((each for each in status.conditions if each.type == "Ready"), Condition())
        if status.phase == "Ready" and not ready.holds:
            return True  # That controller sets no condition, and has left any of ours standing.
        if has_other_writer:
            return ready.reason != "NoIngress"
        # An earlier generation may have been local, and then the status is ours.
        is_current = ready.observed_generation in (0, obj.meta.generation)
        return is_current and ready.reason not in ("", *_OUR_REASONS_FOR_INGRESS)


_OUR_REASONS_FOR_INGRESS = ("NoIngress", "Suspended", "Undecodable", "ReconcileError", "StatusTooLarge")


class _Reported(Shape, frozen=True):
    status: Status = Status()


class _Mode(Shape, frozen=True):
    mode: str = ""


class _WithMode(Shape, frozen=True):
    spec: _Mode = _Mode()


def is_ingress(exposure: Object) -> bool:
    """Whether the mode is ingress. Nothing else is read, since the other controller may have more fields."""
    try:
        return exposure.read(_WithMode).spec.mode == "ingress"
    except Undecodable:
        return False


def stored_address(exposure: Object) -> Any:
    status = exposure.status()
    return status.get("address") or status.get("url")


class Desired(Shape, frozen=True):
    """The spec alone, so that a malformed status can still be replaced."""

    spec: Spec = Spec()


class Placed(Shape, frozen=True):
    """Only what decides who holds a path, so that a mistyped `auth` does not give the path away."""

    spec: Placement = Placement()


class ServiceAuth(Shape, frozen=True, forbid_unknown_fields=True, rename={"allowed": "allowedSubjects"}):
    required: bool = False
    """Callers must authenticate."""
    allowed: tuple[str, ...] = ()
    """The only subjects that may call."""


class ServiceSpec(Shape, frozen=True):
    target_ref: Ref = Ref()
    """The object whose handler answers. It need not exist."""
    protocol: str = ""
    """http, ws, tcp or ssh. Only http and ws get a route."""
    handler: str = ""
    """Which of the target's handlers answers. Blank means http."""
    suspend: bool = False
    """Withdraw the route of every Exposure of this Service."""
    auth: ServiceAuth = ServiceAuth()
    """Who may call. swcctl checks no callers, so it refuses to serve what asks for this."""

    @property
    def is_web(self) -> bool:
        return self.protocol.strip().lower() in ("http", "ws")


class Service(Shape, frozen=True):
    """Names the handler that answers for an object, and the protocol that it speaks."""

    spec: ServiceSpec = ServiceSpec()
    """What answers."""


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
