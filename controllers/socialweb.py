"""What the built-in controllers share: socialweb.computer's kinds, how their fields are read, and advice."""

from typing import Any, NamedTuple, Self, TypeVar

import msgspec

from swcctl.model.keys import ROOT
from swcctl.model.objects import field_problem, without_nulls
from swcctl.sdk.core import Key, Kind, Object, Shape, Undecodable

T = TypeVar("T")

# Kinds and references


class Ref(Shape, frozen=True):
    group: str = ""
    """API group of the referent."""
    kind: str = ""
    """Kind of the referent."""
    name: str = ""
    """Name of the referent."""
    workspace: str = ""
    """Workspace path of the referent. Blank means this object's own."""

    def resolved(self, own_workspace: str) -> "Ref":
        """A copy with blanks trimmed from kind and name, and the workspace filled in."""
        return Ref(self.group, self.kind.strip(), self.name.strip(), self.workspace or own_workspace)


class NameRef(Shape, frozen=True):
    unread = ("group", "kind")

    name: str = ""
    """Name of the referent, in this object's workspace."""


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
EXPOSURE = Kind(f"exposure.{GROUP}", "Exposure", "exposures", export="exposures")
SERVICE = Kind(f"exposure.{GROUP}", "Service", "services", export="exposures")


# Fields


class Part(NamedTuple):
    """A value within another controller's object. A wrong type elsewhere in that object does not matter."""

    key: Key
    path: str
    value: Any
    """None if it is absent."""

    @classmethod
    def of(cls, obj: Object) -> Self:
        return cls(obj.key, "", obj.body())

    def at(self, path: str) -> "Part":
        """The field at a dotted path."""
        part = self
        for name in path.split("."):
            fields = part._converted(part.value, dict[str, Any], {})
            part = Part(self.key, f"{part.path}.{name}".lstrip("."), fields.get(name))
        return part

    def entries(self) -> list[tuple[str, "Part"]]:
        """A list's entries with their names. One written as a bare name is found by it, and fails if read."""
        return [
            (str(name), Part(self.key, f"{self.path}[{index}]", entry))
            for index, entry in enumerate(self._converted(self.value, list[Any], []))
            if (name := entry.get("name") if isinstance(entry, dict) else entry) is not None
        ]

    def entry(self, name: str) -> "Part | None":
        return next((part for its_name, part in self.entries() if its_name == name), None)

    def read(self, shape: type[T], default: T) -> T:
        return self._converted(without_nulls(self.value), shape, default)

    def _converted(self, value: Any, shape: type[T], default: T) -> T:
        try:
            return default if value is None else msgspec.convert(value, shape)
        except msgspec.ValidationError as error:
            raise Undecodable(self.key, field_problem(error, self.path)) from error


# Advice


def swcctl_in(workspace: str, *arguments: str) -> tuple[str, ...]:
    """A command for `Advice.run`, which adds the flags of the world in use."""
    return ("swcctl", *arguments, *(() if workspace == ROOT else ("--workspace", workspace)))


def list_objects(kind: Kind, workspace: str) -> tuple[str, ...]:
    """Shows the names from which a blank or broken reference could choose."""
    return swcctl_in(workspace, "get", kind.resource)
