"""Why a grant gets no role: its spec is invalid, or it conflicts with another grant."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from swcctl.controllers.guestidentitygrant.roles import VM_NAME, Role, Standby, policy_of, role_of
from swcctl.controllers.guestidentitygrant.types import GRANT, Claim, Desired, Spec
from swcctl.sdk.core import Advice, Cause, Context, Index, Key, Object

_CLAIM_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]{0,63}")
_SET_BY_SERVER = ("iat", "aud", "exp", "iss", "sub", "namespace", "nbf")
_REFUSED_BY_SERVER = ("nonce", "auth_time", "at_hash", "c_hash")
_SET_BY_GRANT = ("computevm", "api", "actx")
_LONGEST_QUOTE = 80


def faults(key: Key, spec: Spec) -> tuple[Cause, ...]:
    return (
        *_identity_faults(key, spec),
        *_audience_faults(key, "spec.api", spec.api, '?/"{} '),
        *_audience_faults(key, "spec.actx", spec.actx, '&#"{} '),
        *_claim_faults(key, spec.claims),
    )


def _identity_faults(key: Key, spec: Spec) -> Iterator[Cause]:
    if not VM_NAME.fullmatch(spec.vm):
        field = "spec.computevm" if spec.vm != spec.compute_vm_ref.name else "spec.computeVMRef.name"
        rule = "up to 201 letters, digits, single dots, dashes and underscores, the first a letter or digit"
        message = f"{field} {_quoted(spec.vm)} is not a VM name" if spec.vm else f"{field} is blank"
        if ".." in spec.vm:
            message += ": OpenBao refuses two dots in a row"
        advice = Advice(f"Set {field} to the VM's name: {rule}")
        implied = spec.entity.removeprefix("guest-")
        if implied != spec.entity and VM_NAME.fullmatch(implied):
            patch = {"spec": {"computeVMRef": {"name": implied}}}
            advice = Advice.edit(f"Name the VM {implied}, as spec.entity does", key, patch)
        yield Cause(key, message, (advice,), field)
    elif spec.entity != (entity := f"guest-{spec.vm}"):
        message = f"spec.entity is {_quoted(spec.entity)}, but the entity of VM {spec.vm} is {entity}"
        advice = Advice.edit("Name the entity for its VM", key, {"spec": {"entity": entity}})
        yield Cause(key, message, (advice,), "spec.entity")


def _audience_faults(key: Key, field: str, value: str, banned: str) -> Iterator[Cause]:
    found = next((character for character in value if character in banned), "")
    if found or not value:
        message = f"{field} {_quoted(value)} contains {found!r}" if found else f"{field} is blank"
        advice = Advice(f"Set {field} to text without spaces or any of {' '.join(banned.strip())}")
        yield Cause(key, message, (advice,), field)


def _claim_faults(key: Key, claims: tuple[Claim, ...]) -> Iterator[Cause]:
    problems = [(number, problem) for number, claim in enumerate(claims) if (problem := _problem(claim))]
    if problems:
        sound = msgspec.to_builtins([claim for claim in claims if not _problem(claim)])
        message = "; ".join(f"spec.claims[{number}] {problem}" for number, problem in problems[:3])
        more = f"; and {len(problems) - 3} more claims" if len(problems) > 3 else ""
        advice = Advice.edit("Keep only the valid claims", key, {"spec": {"claims": sound}})
        yield Cause(key, message + more, (advice,), "spec.claims")


def _problem(claim: Claim) -> str:
    if not _CLAIM_NAME.fullmatch(claim.name):
        return f"is named {_quoted(claim.name)}, which does not match {_CLAIM_NAME.pattern}"
    if claim.name in (*_SET_BY_SERVER, *_REFUSED_BY_SERVER):
        return f"is named {claim.name}, which OpenBao reserves"
    if claim.name in _SET_BY_GRANT:
        return f"is named {claim.name}, and would override the grant's own {claim.name}"
    if "{{" in claim.value:
        return f"({claim.name}) contains {{{{, which would start an OpenBao template"
    return ""


def _quoted(text: str) -> str:
    return repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "...")


def _role_name(obj: Object) -> str | None:
    spec = obj.read(Desired).spec
    return None if obj.deleting or faults(obj.key, spec) else role_of(spec).name


def _policy_name(obj: Object) -> str | None:
    return policy_of(name) if (name := _role_name(obj)) else None


BY_ROLE = Index("role", _role_name)
_BY_POLICY = Index("policy", _policy_name)


def conflict(ctx: Context[Any], obj: Object, role: Role) -> tuple[Cause, Standby | None] | None:
    """The cause and the effect, if a valid grant that is earlier by name has this one's role or policy.

    A grant whose policy is another entity's has no effect, so its role is revoked.
    """
    workspace, policy = obj.key.workspace, policy_of(role.name)
    same_policy = ctx.list(GRANT, workspace=workspace, where=(_BY_POLICY, policy), via="spec.entity")
    same_role = ctx.list(GRANT, workspace=workspace, where=(BY_ROLE, role.name), via="spec.actx")

    winner = _first(obj, same_policy)
    ours, theirs = obj.read(Desired).spec.entity, winner.read(Desired).spec.entity
    if ours != theirs:
        message = (
            f"{winner.key} holds policy {policy} as entity {theirs}, from which {ours} differs only in case"
        )
        advice = Advice.inspect(
            f"Spell the VM's name in {obj.key} as {winner.key} does, or rename one VM", winner.key
        )
        return Cause(winner.key, message, (advice,), "spec.entity"), None

    winner = _first(obj, same_role)
    if winner.key != obj.key:
        message = f"{winner.key} holds role {role.name}: it has the same VM, api and actx"
        advice = Advice.inspect(
            f"Give {obj.key} another api or actx, or move its claims to {winner.key}", winner.key
        )
        return Cause(winner.key, message, (advice,), "spec.actx"), Standby(role.name)
    return None


def _first(obj: Object, others: tuple[Object, ...]) -> Object:
    return min((obj, *others[:1]), key=lambda each: each.key.name)
