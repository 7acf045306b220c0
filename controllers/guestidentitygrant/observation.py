"""What a server holds for one role, and how that differs from what a grant wants."""

import json
from typing import ClassVar, Literal, NamedTuple

from swcctl.controllers.guestidentitygrant.roles import Role, policy_of
from swcctl.controllers.guestidentitygrant.settings import Server
from swcctl.model.objects import Shape
from swcctl.runtime.reads import Observation, Result

Trouble = Literal["unreachable", "sealed", "token", "denied", "refused", "shared", "crashed"]


class Inquiry(NamedTuple):
    """What a reader tells the source."""

    role: Role
    managed: str = ""


class StoredKey(Shape, frozen=True, forbid_unknown_fields=True):
    algorithm: str = ""
    rotation_period: int = 0
    verification_ttl: int = 0
    allowed_client_ids: tuple[str, ...] = ()


class StoredRole(Shape, frozen=True, forbid_unknown_fields=True):
    key: str = ""
    client_id: str = ""
    ttl: int = 0
    template: str = ""


class RoleObservation(Observation, frozen=True, forbid_unknown_fields=True):
    """Its subject is `<workspace>/<role>`."""

    source: ClassVar[str] = "openbao"
    noun: ClassVar[str] = "OpenBaoRole"

    error: str = ""
    """Why the server could not be read. When set, nothing else is known but `trouble`."""
    write_error: str = ""
    """Why this process's last attempt to write the role failed."""
    trouble: Trouble = "unreachable"
    """The sort of either error."""
    key: StoredKey | None = None
    role: StoredRole | None = None
    policy_roles: tuple[str, ...] = ()
    """The roles that the entity's policy has lines for."""
    other_rules: bool = False
    """That policy has rules that no grant could give."""
    left_alone: bool = False
    """This process writes nothing to the server, because a grant of its workspace is another's."""
    managed: str = ""
    """Why nothing is ever written to the server, if an OpenBaoServer manages it."""

    def outcome(self) -> tuple[Result, str]:
        if self.error:
            return Result.FORBIDDEN if self.trouble in ("token", "denied") else Result.ERROR, self.error
        if self.managed:
            return Result.ERROR, f"nothing is written, because {self.managed}"
        if self.role is None:
            return Result.MISSING, "the server has no such role"
        return Result.FOUND, f"key {self.role.key}, TTL {self.role.ttl}s"


def wanted_key(server: Server) -> StoredKey:
    return StoredKey(server.algorithm, int(server.rotation_period), int(server.verification_ttl), ("*",))


def differences(role: Role, server: Server | None, seen: RoleObservation) -> list[str]:
    """Other rules aside. Without a server, as in a replay, what its settings decide is not compared."""
    found = role_differences(role, server, seen.role)
    if role.name not in seen.policy_roles:
        found.append(f"policy {policy_of(role.name)} does not allow the role")
    if server and seen.key != wanted_key(server):
        found.append(f"key {server.key} {'has other settings' if seen.key else 'is absent'}")
    return found


def role_differences(role: Role, server: Server | None, stored: StoredRole | None) -> list[str]:
    if stored is None:
        return [f"role {role.name} is absent"]
    same = {
        "key": server is None or stored.key == server.key,
        "ttl": server is None or stored.ttl == int(server.role_ttl),
        "client_id": stored.client_id == role.audience,
        "template": _claims(stored.template) == role.claims,
    }
    fields = [field for field, matches in same.items() if not matches]
    return [f"role {role.name} has another {' and '.join(fields)}"] if fields else []


def _claims(template: str) -> object:
    try:
        return json.loads(template)
    except (ValueError, RecursionError):
        return None
