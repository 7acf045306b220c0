"""Which grant holds a role, or a policy's name: the first by name of the valid ones that want it."""

from typing import Any

from swcctl.controllers.guestidentitygrant.roles import InLine, Role, policy_of, role_of
from swcctl.controllers.guestidentitygrant.types import GRANT, Desired
from swcctl.controllers.guestidentitygrant.validation import faults
from swcctl.model.objects import Object
from swcctl.model.verdicts import Advice, Cause, Inspect
from swcctl.runtime.context import Context
from swcctl.runtime.store import Index


def _role_name(obj: Object) -> str | None:
    spec = obj.read(Desired).spec
    return None if obj.deleting or faults(obj.key, spec) else role_of(spec).name


def _policy_name(obj: Object) -> str | None:
    return policy_of(name) if (name := _role_name(obj)) else None


BY_ROLE = Index("role", _role_name)
_BY_POLICY = Index("policy", _policy_name)


def conflict(ctx: Context[Any], obj: Object, role: Role) -> tuple[Cause, InLine | None] | None:
    """What is to blame, and the loser's effect. A role whose policy is another entity's must go."""
    workspace, policy = obj.key.workspace, policy_of(role.name)
    same_policy = ctx.list(GRANT, workspace=workspace, where=(_BY_POLICY, policy), via="spec.entity")
    same_role = ctx.list(GRANT, workspace=workspace, where=(BY_ROLE, role.name), via="spec.actx")

    holder = _first(obj, same_policy)
    ours, theirs = obj.read(Desired).spec.entity, holder.read(Desired).spec.entity
    if ours != theirs:
        message = (
            f"{holder.key} holds policy {policy} as entity {theirs}, from which {ours} differs only in case"
        )
        advice = Advice(
            f"Spell the VM's name in {obj.key} as {holder.key} does, or rename one VM", Inspect(holder.key)
        )
        return Cause(holder.key, message, (advice,), "spec.entity"), None

    holder = _first(obj, same_role)
    if holder.key != obj.key:
        message = f"{holder.key} holds role {role.name}: it has the same VM, api and actx"
        advice = Advice(
            f"Give {obj.key} another api or actx, or move its claims to {holder.key}", Inspect(holder.key)
        )
        return Cause(holder.key, message, (advice,), "spec.actx"), InLine(role.name)
    return None


def _first(obj: Object, others: tuple[Object, ...]) -> Object:
    return min((obj, *others[:1]), key=lambda each: each.key.name)
