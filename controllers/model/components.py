"""The socialweb.computer component kinds, which more than one controller reads."""

from controllers.model.kinds import Kind
from controllers.model.objects import Shape

GROUP = "socialweb.computer"


def application_kind(name: str, plural: str) -> Kind:
    return Kind(GROUP, name, plural, export="applications")


RELAY = application_kind("Relay", "relays")
COMPONENTS = (
    application_kind("Bidder", "bidders"),
    application_kind("DispatcherTLS", "dispatchertlses"),
    application_kind("GatewayAPI", "gatewayapis"),
    application_kind("GuestControlPlane", "guestcontrolplanes"),
    application_kind("IngressProxy", "ingressproxies"),
    application_kind("Pds", "pds"),
    application_kind("Plc", "plcs"),
    Kind(f"policy.{GROUP}", "PolicyEngine", "policyengines", export="policy"),
    RELAY,
    application_kind("Requester", "requesters"),
    application_kind("SshServer", "sshservers"),
)


class Endpoint(Shape, frozen=True):
    name: str = ""
    url: str = ""
    address: str = ""


class ComponentStatus(Shape, frozen=True):
    ready: bool = False
    phase: str = ""
    message: str = ""
    endpoint: str = ""
    endpoints: tuple[Endpoint, ...] = ()


class Component(Shape, frozen=True):
    status: ComponentStatus = ComponentStatus()
