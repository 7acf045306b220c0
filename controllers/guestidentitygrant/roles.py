"""The OpenBao role and policy that a grant stands for, what a server holds of them, and the difference."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, ClassVar, Literal, NamedTuple

import msgspec

from swcctl.controllers.guestidentitygrant.settings import Server
from swcctl.controllers.guestidentitygrant.types import Spec
from swcctl.sdk.core import Observation, Shape

# The server refuses any path with two dots in a row.
VM_NAME = re.compile(r"[A-Za-z0-9](?:[A-Za-z0-9_-]|\.(?!\.)){0,200}")
ENTITY_NAME = re.compile(f"guest-{VM_NAME.pattern}")
ROLE_NAME = re.compile(rf"{ENTITY_NAME.pattern}-[0-9a-f]{{16}}")

# Strings are matched whole, so that the /* of a glob starts no comment.
_PIECE = re.compile(
    rf'path\s*"identity/oidc/token/(?P<role>{ROLE_NAME.pattern})"'
    r'\s*\{\s*capabilities\s*=\s*\[\s*"read"\s*(?:,\s*)?\]\s*\}\n?'
    r"|(?P<comment>(?:#|//)[^\n]*|/\*.*?\*/)"
    r'|"(?:[^"\\]|\\.)*"',
    re.DOTALL,
)

ErrorKind = Literal[
    "unreachable",
    "unverified",  # swcctl does not trust the server's certificate.
    "certificate",  # The client certificate is absent, unusable or not trusted.
    "sealed",
    "no-namespace",
    "sealed-namespace",
    "token",
    "login",
    "no-login",  # The server does not offer certificate login.
    "denied",
    "limited",
    "refused",
    "shared",
    "crashed",
]
_FORBIDDING: tuple[ErrorKind, ...] = ("certificate", "token", "login", "no-login", "denied")


@dataclass(frozen=True, slots=True)
class Role:
    """A grant's effect. The signing key and the TTL come from the server's settings."""

    name: str
    audience: str
    claims: dict[str, str]

    @property
    def template(self) -> str:
        # The server takes doubled braces for template syntax, even inside a string.
        members = json.dumps(self.claims, sort_keys=True)[1:-1]
        return "{" + members.replace("{", r"\u007b").replace("}", r"\u007d") + "}"


@dataclass(frozen=True, slots=True)
class Standby:
    """The effect of a grant that lost its role to another. If that one goes, the role stays for it."""

    name: str


Effect = Role | Standby


def role_of(spec: Spec) -> Role:
    audience = f"api://{spec.api}?actx={spec.actx}"
    claims = {claim.name: claim.value for claim in spec.claims}
    return Role(
        f"{spec.entity}-{sha256(audience.encode()).hexdigest()[:16]}",
        audience,
        claims | {"computevm": spec.vm, "api": spec.api, "actx": spec.actx},
    )


def policy_of(role_name: str) -> str:
    """The name of the role's policy: its entity, in lower case as the server stores it."""
    return role_name.rpartition("-")[0].lower()


class _JsonPolicy(msgspec.Struct, forbid_unknown_fields=True):
    path: dict[str, dict[str, Any]]


class Policy:
    """An entity's ACL policy: a *line* for each of its roles, and perhaps other rules that no grant gives."""

    def __init__(self, name: str, text: str) -> None:
        self._name, self._text = name, _as_hcl(text)
        self.roles = frozenset(filter(None, map(self._role, _PIECE.finditer(self._text))))
        rest = _PIECE.sub(lambda piece: "" if piece["comment"] or self._role(piece) else piece[0], self._text)
        self.has_other_rules = bool(rest.strip())

    def rewritten(self, roles: Collection[str], *, keep_other_rules: bool) -> str:
        """The text with lines for exactly `roles`. Blank if no rule is left."""
        if not (keep_other_rules and self.has_other_rules):
            return _lines(roles)
        dropped = self.roles.difference(roles)
        kept = _PIECE.sub(lambda piece: "" if self._role(piece) in dropped else piece[0], self._text)
        return f"{kept.rstrip()}\n{_lines(set(roles) - self.roles)}"

    def _role(self, piece: re.Match[str]) -> str | None:
        return piece["role"] if piece["role"] and policy_of(piece["role"]) == self._name else None


def _lines(roles: Collection[str]) -> str:
    return "".join(
        f'path "identity/oidc/token/{role}" {{ capabilities = ["read"] }}\n' for role in sorted(roles)
    )


def _as_hcl(text: str) -> str:
    """The policy as HCL. The server also accepts policies in JSON."""
    try:
        paths = msgspec.json.decode(text, type=_JsonPolicy).path
    except msgspec.DecodeError:
        return text
    return "".join(
        f"path {json.dumps(path)} {json.dumps(rule, separators=(', ', ' = '))}\n".replace(
            '"capabilities" =', "capabilities ="
        )
        for path, rule in paths.items()
    )


class Hint(NamedTuple):
    """What a reconcile tells the source when it observes a role."""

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
    """What was seen of one role. Its subject is `<workspace>/<role>`."""

    source: ClassVar[str] = "openbao"
    noun: ClassVar[str] = "OpenBaoRole"

    error: str = ""
    """Why the server could not be read. When set, nothing else is known but `trouble`."""
    write_error: str = ""
    """Why this process's last attempt to write the role failed."""
    trouble: ErrorKind = "unreachable"
    """The kind of failure that `error` or `write_error` is."""
    key: StoredKey | None = None
    role: StoredRole | None = None
    policy_roles: tuple[str, ...] = ()
    """The roles that the entity's policy has lines for."""
    other_rules: bool = False
    """Whether that policy has rules that no grant could give."""
    left_alone: bool = False
    """This process writes nothing to the server, because another controller has one of the grants."""
    managed: str = ""
    """Why nothing is ever written to the server, if an OpenBaoServer manages it."""

    def outcome(self) -> tuple[str, str]:
        if self.error:
            return "forbidden" if self.trouble in _FORBIDDING else "error", self.error
        if self.managed:
            return "error", f"nothing is written, because {self.managed}"
        if self.role is None:
            return "missing", "the server has no such role"
        return "found", f"key {self.role.key}, TTL {self.role.ttl}s"


def wanted_key(server: Server) -> StoredKey:
    return StoredKey(server.algorithm, int(server.rotation_period), int(server.verification_ttl), ("*",))


def differences(role: Role, server: Server | None, seen: RoleObservation) -> list[str]:
    """What must be written, other rules aside. With no server, the key and the TTL are not compared."""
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
