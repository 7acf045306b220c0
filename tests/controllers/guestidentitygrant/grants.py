"""Grants for tests, and what the manual says of them."""

import re
from hashlib import sha256
from pathlib import Path

from swcctl.controllers.guestidentitygrant.types import GRANT
from tests.support.bodies import manifest

MANUAL = (Path(__file__).parents[3] / "docs/controllers/guestidentitygrant.md").read_text()


def from_manual(language):
    return re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)


(LEAST_POLICY,) = from_manual("hcl")


def grant(name="web", vm="web", claims=None, metadata=None, status=None, **spec):
    spec = {"computeVMRef": {"name": vm}, "entity": f"guest-{vm}", "api": "pds", "actx": "abc", **spec}
    if claims:
        pairs = claims.items() if isinstance(claims, dict) else claims
        spec["claims"] = [{"name": name, "value": value} for name, value in pairs]
    return manifest(GRANT, name, spec, status, **(metadata or {}))


def role_name(body):
    spec = body["spec"]
    audience = f"api://{spec['api']}?actx={spec['actx']}"
    return f"{spec['entity']}-{sha256(audience.encode()).hexdigest()[:16]}"


def line(body):
    return f'path "identity/oidc/token/{role_name(body)}" {{ capabilities = ["read"] }}\n'
