"""The socialweb.computer kinds and references that more than one controller reads."""

from typing import Annotated, Any

from swcctl.model.conditions import doc
from swcctl.model.kinds import Kind
from swcctl.model.objects import Shape


class Ref(Shape, frozen=True):
    group: Annotated[str, doc("API group of the referent.")] = ""
    kind: Annotated[str, doc("Kind of the referent.")] = ""
    name: Annotated[str, doc("Name of the referent.")] = ""
    workspace: Annotated[str, doc("Workspace path of the referent. Blank means this object's own.")] = ""

    def resolved(self, own_workspace: str) -> "Ref":
        """With blanks trimmed from kind and name, and the workspace filled in."""
        return Ref(self.group, self.kind.strip(), self.name.strip(), self.workspace or own_workspace)


class NameRef(Shape, frozen=True):
    unread = ("group", "kind")

    name: Annotated[str, doc("Name of the referent, in this object's workspace.")] = ""


GROUP = "socialweb.computer"


def application_kind(name: str, plural: str, **described: Any) -> Kind:
    return Kind(GROUP, name, plural, export="applications", **described)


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
