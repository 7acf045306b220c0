"""The guestidentitygrant decision table. The first match wins."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from swcctl.controllers.guestidentitygrant.management import WriteBlock, find_block
from swcctl.controllers.guestidentitygrant.roles import (
    Hint,
    Role,
    RoleObservation,
    differences,
    policy_of,
    role_of,
)
from swcctl.controllers.guestidentitygrant.settings import GrantSettings, Server
from swcctl.controllers.guestidentitygrant.troubleshooting import remedy, stored_remedy
from swcctl.controllers.guestidentitygrant.types import OPENBAO_SERVER, Desired
from swcctl.controllers.guestidentitygrant.validation import conflict, faults
from swcctl.controllers.socialweb import swcctl_in
from swcctl.model.times import format_time, parse_time
from swcctl.sdk import Health
from swcctl.sdk.core import Advice, Cause, Context, Decision, Object, Undecodable, Verdict, WorldError

REASONS = {
    "InvalidGrant": (Health.FAILED,),
    "RoleConflict": (Health.FAILED,),
    "NotObserved": (Health.UNKNOWN,),
    "SyncFailed": (Health.FAILED,),
    "Pending": (Health.PROGRESSING,),
    "Applied": (Health.READY,),
}
_LONGEST_ERROR = 32768
"""As long as a condition's message may be."""
_A_SERVER = "an OpenBao server"

Ctx = Context[GrantSettings]


def reconcile(ctx: Ctx, obj: Object) -> Decision:
    if obj.deleting:
        return Decision(ctx.deleting_verdict(obj))
    server = ctx.settings.server_of(obj.key.workspace)
    decision = _decide(ctx, obj, server)
    if server or ctx.environment.from_files:
        return decision
    note = f"Workspace {obj.key.workspace} has no [[openbao]] table here, so its grants are left as they are."
    return Decision(replace(decision.verdict, notes=(note,)))


def stored_verdict(ctx: Ctx, obj: Object) -> Verdict | None:
    applied = ctx.conditions(obj).get("Applied")
    if applied is None:
        return None
    health = Health.READY if applied.holds else REASONS.get(applied.reason, (Health.UNKNOWN,))[0]
    verdict = Verdict(health, applied.reason, applied.message)
    with suppress(WorldError, Undecodable):
        return replace(verdict, causes=_stored_causes(ctx, obj, verdict))
    return verdict


def failed_status(ctx: Ctx, obj: Object, verdict: Verdict) -> dict[str, Any] | None:
    is_ours = ctx.settings.server_of(obj.key.workspace) or ctx.environment.from_files
    return _outcome(ctx, obj, verdict).status if is_ours else None


def _stored_causes(ctx: Ctx, obj: Object, stored: Verdict) -> tuple[Cause, ...]:
    if stored.reason == "SyncFailed":
        advice = stored_remedy(stored.message, ctx.settings.server_of(obj.key.workspace))
        return (Cause(obj.key, stored.message, (advice,)),) if advice else ()
    if stored.reason == "InvalidGrant":
        return faults(obj.key, obj.read(Desired).spec)
    if stored.reason == "RoleConflict" and not faults(obj.key, spec := obj.read(Desired).spec):
        lost = conflict(ctx, obj, role_of(spec))
        return (lost[0],) if lost else ()
    return ()


def _decide(ctx: Ctx, obj: Object, server: Server | None) -> Decision:
    spec = obj.read(Desired).spec
    if causes := faults(obj.key, spec):
        message = "; ".join(cause.message for cause in causes)
        return _outcome(ctx, obj, Verdict(Health.FAILED, "InvalidGrant", message, causes))
    role = role_of(spec)
    if lost := conflict(ctx, obj, role):
        cause, effect = lost
        verdict = Verdict(Health.FAILED, "RoleConflict", cause.message, (cause,))
        return replace(_outcome(ctx, obj, verdict), effect=effect)

    block = server and find_block(server, lambda: ctx.list(OPENBAO_SERVER, workspace=obj.key.workspace))
    hint = Hint(role, block.why if block and block.manager else "")
    seen = ctx.observe(RoleObservation, f"{obj.key.workspace}/{role.name}", hint=hint, via="status.role")
    if seen is None:
        return _unobserved(ctx, obj, role)
    if seen.error:
        return _sync_failed(ctx, obj, role, server, seen)
    drift = differences(role, server, seen)
    if seen.other_rules:
        drift.append(f"policy {policy_of(role.name)} has rules that no grant gives")
    if not drift:
        message = f"{spec.entity} may mint tokens for {role.audience}"
        applied = Verdict(Health.READY, "Applied", message)
        if block:
            warning = f"swcctl neither repairs nor revokes this role while {block.why}"
            applied = replace(applied, warnings=(Cause(obj.key, warning, (block.advice,)),))
        return _outcome(ctx, obj, applied, role, drifted="InSync")
    if block:
        return _blocked(ctx, obj, role, block, "; ".join(drift))
    if seen.write_error:
        return _sync_failed(ctx, obj, role, server, seen)
    return _differing(ctx, obj, role, seen, "; ".join(drift))


def _unobserved(ctx: Ctx, obj: Object, role: Role) -> Decision:
    if ctx.environment.offline:
        message, advice = "OpenBao is not observed under --offline", "Run without --offline to observe it"
    else:
        message = f"no OpenBao server is configured for workspace {obj.key.workspace}"
        advice = "Add an [[openbao]] table for the workspace to the file that --config names"
    causes = (Cause(obj.key, message, (Advice(advice),)),)
    unknown = Verdict(Health.UNKNOWN, "NotObserved", message, causes, lacks=_A_SERVER)
    if not ctx.environment.from_files:
        return Decision(unknown, effect=role)
    pending = _outcome(ctx, obj, replace(unknown, health=Health.PROGRESSING, reason="Pending"), role)
    return replace(pending, verdict=unknown) if ctx.environment.offline else pending


def _sync_failed(ctx: Ctx, obj: Object, role: Role, server: Server | None, seen: RoleObservation) -> Decision:
    message = seen.error or seen.write_error
    cause = Cause(obj.key, message, (remedy(server, seen.trouble),) if server else ())
    lacks = "" if seen.trouble == "sealed" else "a route to OpenBao, or a token that it accepts"
    return _outcome(ctx, obj, Verdict(Health.FAILED, "SyncFailed", message, (cause,), lacks=lacks), role)


def _blocked(ctx: Ctx, obj: Object, role: Role, block: WriteBlock, drift: str) -> Decision:
    message = f"nothing is written while {block.why}; {drift}"
    cause = Cause(obj.key, message, (block.advice,))
    lacks = "" if block.manager else "sight of the workspace's OpenBaoServers"
    return _outcome(ctx, obj, Verdict(Health.FAILED, "SyncFailed", message, (cause,), lacks=lacks), role)


def _differing(ctx: Ctx, obj: Object, role: Role, seen: RoleObservation, message: str) -> Decision:
    advice = Advice.run(
        "Write it now, or leave that to `swcctl run`",
        *swcctl_in(obj.key.workspace, "reconcile-once", str(obj.key)),
    )
    if ctx.environment.what_if or ctx.environment.replay:
        advice = Advice("`swcctl run` or `swcctl reconcile-once` writes it")
    if seen.left_alone:
        message += "; nothing is written while another controller holds a grant of this workspace"
        advice = Advice("Stop that controller, and run with --take-over")
    elif seen.other_rules and ctx.environment.from_files and not ctx.environment.prune:
        advice = Advice("Reconcile with --prune to remove those rules, if these manifests hold every grant")
    # Only a process that writes can learn that the server refuses the write.
    refused = (stored := ctx.conditions(obj).get("Applied")) and stored.reason == "SyncFailed"
    lacks = "the server's answer to a write" if refused else ""
    verdict = Verdict(
        Health.PROGRESSING, "Pending", message, (Cause(obj.key, message, (advice,)),), lacks=lacks
    )
    return _outcome(ctx, obj, verdict, role, drifted="CorrectiveWrite")


def _outcome(
    ctx: Ctx, obj: Object, verdict: Verdict, role: Role | None = None, drifted: str = "NotObserved"
) -> Decision:
    applied, message = verdict.reason == "Applied", verdict.message
    status: dict[str, Any] = {"observedGeneration": obj.meta.generation, "applied": applied}
    if role:
        status |= {"role": role.name, "audience": role.audience}
        conflict_state = "NoConflict", f"this grant holds role {role.name}"
    elif verdict.reason == "RoleConflict":
        conflict_state = "RoleConflict", message
    else:
        conflict_state = "NotEvaluated", "an invalid grant has no role"
    if applied:
        status["appliedAt"] = _applied_since(obj, status) or format_time(ctx.now())
    elif verdict.health is Health.FAILED or drifted == "CorrectiveWrite":
        status["lastError"] = message[:_LONGEST_ERROR]
    comparison = {
        "InSync": "the server matches the grant",
        "CorrectiveWrite": message,
        "NotObserved": "the server was not compared with the grant",
    }
    conditions = [
        ("Applied", applied, verdict.reason, message),
        ("RoleConflict", verdict.reason == "RoleConflict", *conflict_state),
        ("Drifted", drifted == "CorrectiveWrite", drifted, comparison[drifted]),
    ]
    return Decision(verdict, status | {"conditions": ctx.next_conditions(obj, conditions)}, effect=role)


def _applied_since(obj: Object, status: dict[str, Any]) -> str:
    stored = obj.status()
    since = str(stored.get("appliedAt"))
    stays = all(stored.get(field) == status[field] for field in ("applied", "role", "observedGeneration"))
    return since if stays and parse_time(since) else ""
