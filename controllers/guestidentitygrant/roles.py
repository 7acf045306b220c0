"""The OpenBao role that a valid grant stands for."""

import json
import re
from dataclasses import dataclass
from hashlib import sha256

from swcctl.controllers.guestidentitygrant.types import Spec
from swcctl.controllers.guestidentitygrant.validation import VM_NAME

ENTITY_NAME = re.compile(f"guest-{VM_NAME.pattern}")
ROLE_NAME = re.compile(rf"{ENTITY_NAME.pattern}-[0-9a-f]{{16}}")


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
class InLine:
    """The effect of a grant whose role another holds: if that one goes, the role stays to be taken over."""

    name: str


Wish = Role | InLine


def role_of(spec: Spec) -> Role:
    audience = f"api://{spec.api}?actx={spec.actx}"
    claims = {claim.name: claim.value for claim in spec.claims}
    return Role(
        f"{spec.entity}-{sha256(audience.encode()).hexdigest()[:16]}",
        audience,
        claims | {"computevm": spec.vm, "api": spec.api, "actx": spec.actx},
    )


def policy_of(role_name: str) -> str:
    """The entity, in lower case as the server keeps policy names."""
    return role_name.rpartition("-")[0].lower()
