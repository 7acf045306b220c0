"""The childapplication decision table. The first match wins."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from swcctl.controllers.childapplication.observe import CORE_NAME, App, Component, observe, workspace_key
from swcctl.controllers.childapplication.types import FINALIZER, HOST_PROCESS, MARKET_NETWORK
from swcctl.controllers.socialweb import list_objects, swcctl_in
from swcctl.model.errors import did_you_mean
from swcctl.sdk import Health
from swcctl.sdk.core import Advice, Cause, Context, Decision, Key, Object, Undecodable, Verdict, WorldError

CONDITIONS = ("Failed", "Orphaned", "Progressing", "Ready")
OUTCOMES = {
    "WorkspaceKept": ("Orphaned", Health.BLOCKED),
    "Deleting": ("Progressing", Health.PROGRESSING),
    "InvalidSpec": ("Failed", Health.FAILED),
    "NetworkMissing": ("Orphaned", Health.BLOCKED),
    "AppMissing": ("Orphaned", Health.BLOCKED),
    "Stopped": ("Progressing", Health.SUSPENDED),
    "WaitingForWorkspace": ("Progressing", Health.PROGRESSING),
    "WorkspaceDeleting": ("Progressing", Health.PROGRESSING),
    "WorkspaceNotReady": ("Progressing", Health.PROGRESSING),
    "CoreFailed": ("Failed", Health.FAILED),
    "WaitingForCore": ("Progressing", Health.PROGRESSING),
    "CoreNotReady": ("Progressing", Health.PROGRESSING),
    "ComponentFailed": ("Failed", Health.FAILED),
    "WaitingForComponents": ("Progressing", Health.PROGRESSING),
    "Ready": ("Ready", Health.READY),
}
"""For each reason, the one condition that is True, and the health."""
REASONS = {reason: (health,) for reason, (_, health) in OUTCOMES.items()}
_HEALTH_OF_CONDITION = {"Failed": Health.FAILED, "Orphaned": Health.BLOCKED, "Ready": Health.READY}
_MOST_NAMED = 5


def reconcile(ctx: Context[Any], obj: Object) -> Decision:
    app = observe(ctx, obj)
    verdict = _judge(ctx, obj, app)
    notes = app.notes
    if app.reported and app.reported.message:
        notes += (f"{app.network} says of {app.name}: {app.reported.message}",)
    status = _status(ctx, obj, app, verdict)
    return Decision(replace(verdict, notes=notes), status, release=verdict.reason == "Deleting")


def stored_verdict(ctx: Context[Any], obj: Object) -> Verdict | None:
    true = next((c for c in ctx.conditions(obj).values() if c.holds and c.type in CONDITIONS), None)
    if true is None:
        return None
    unlisted = (true.type, _HEALTH_OF_CONDITION.get(true.type, Health.PROGRESSING))
    verdict = Verdict(OUTCOMES.get(true.reason, unlisted)[1], true.reason, true.message)
    if true.reason in OUTCOMES and verdict.health is not Health.READY:
        # The status names no cause. The objects do, if they still give the same reason.
        with suppress(WorldError, Undecodable):
            if (now := _judge(ctx, obj, observe(ctx, obj))).reason == verdict.reason:
                return replace(verdict, causes=now.causes)
    return verdict


def failed_status(ctx: Context[Any], obj: Object, verdict: Verdict) -> dict[str, Any]:
    wanted = [(type_, type_ == "Failed", verdict.reason, verdict.message) for type_ in CONDITIONS]
    return {"observedGeneration": obj.meta.generation, "conditions": ctx.next_conditions(obj, wanted)}


def _judge(ctx: Context[Any], obj: Object, app: App) -> Verdict:
    return (
        _deletion(ctx, obj, app)
        or _network(obj, app)
        or _workspace(app)
        or _core(app)
        or _components(obj, app)
        or _ready(app)
    )


def _deletion(ctx: Context[Any], obj: Object, app: App) -> Verdict | None:
    if not obj.deleting:
        return None
    if app.orphaned and app.workspace:
        message = f"no network lists {app.name} any more, and its workspace {app.path} still exists"
        advice = Advice.inspect(
            f"{FINALIZER} holds this until the workspace goes or {app.network} lists the app again; "
            "see what the workspace still has",
            app.workspace.key,
        )
        return _verdict("WorkspaceKept", message, Cause(app.workspace.key, message, (advice,), "metadata"))
    return _verdict("Deleting", f"{obj.key} is being deleted", *ctx.deleting_verdict(obj).causes)


def _network(obj: Object, app: App) -> Verdict | None:
    if app.invalid:
        return _verdict("InvalidSpec", app.invalid.message, app.invalid)
    if app.listed is None:
        message = f"{app.network} does not exist"
        advice = Advice.run(
            f"Create {app.network.in_full}, or name one of these networks in spec.networkRef",
            *list_objects(MARKET_NETWORK, obj.key.workspace),
        )
        return _verdict("NetworkMissing", message, Cause(app.network, message, (advice,)))
    if app.entry is None:
        message = f"{app.network} has no app {app.name} in spec.apps"
        hint = did_you_mean(app.name, app.listed)
        advice = Advice.inspect("Add the app to the network, or correct spec.app", app.network)
        for meant in get_close_matches(app.name, app.listed, n=1):
            advice = Advice.edit(f"If the app {meant} is meant, name it", obj.key, {"spec": {"app": meant}})
        return _verdict("AppMissing", message, Cause(app.network, message + hint, (advice,), "spec.apps"))
    if app.entry.stopped:
        message, field = f"{app.network} has stopped {app.name}", f"spec.apps[{app.name}].stopped"
        advice = Advice.inspect(f"To start it, remove {field} from the network", app.network)
        return _verdict("Stopped", message, Cause(app.network, message, (advice,), field))
    return None


def _workspace(app: App) -> Verdict | None:
    if app.workspace is None:
        message = f"workspace {app.path} does not exist"
        advice = Advice.inspect("The network's controller creates it: see what it reports", app.network)
        return _verdict("WaitingForWorkspace", message, Cause(workspace_key(app.path), message, (advice,)))
    if app.workspace.deleting:
        key, message = app.workspace.key, f"workspace {app.path} is being deleted"
        advice = Advice.inspect(f"See which finalizers keep {key}", key)
        return _verdict("WorkspaceDeleting", message, Cause(key, message, (advice,)))
    if not app.workspace_ready:
        key, message = app.workspace.key, f"workspace {app.path} {_in_phase(app.workspace_phase)}"
        advice = Advice.inspect(f"See which initializers and conditions {key} waits for", key)
        return _verdict("WorkspaceNotReady", message, Cause(key, message, (advice,)))
    return None


def _core(app: App) -> Verdict | None:
    if not app.core_workspace:
        return None
    if app.core is None:
        message = f"{app.core_workspace} has no core HostProcess"
        advice = Advice.inspect("The network's controller starts the core: see what it reports", app.network)
        expected = Key(HOST_PROCESS, CORE_NAME, app.core_workspace)
        return _verdict("WaitingForCore", message, Cause(expected, message, (advice,)))
    if app.core.phase == "Running":
        return None
    reason = "CoreFailed" if app.core.phase in ("Failed", "Lost") else "CoreNotReady"
    key, unit = app.core.key, app.core.ref
    message = f"core {unit} {_in_phase(app.core.phase)}"
    advice = _dependents(key)
    if unit.endswith(".service"):
        journal = ("journalctl", f"--unit={unit}", f"--user-unit={unit}", "--lines=50")
        advice = Advice.run(f"On the host that runs {key}, read its log", *journal)
    return _verdict(reason, message, Cause(key, message, (advice,)))


def _components(obj: Object, app: App) -> Verdict | None:
    if failed := [component for component in app.components if component.phase == "Failed"]:
        return _verdict(
            "ComponentFailed",
            f"{_named(failed)} {'have' if failed[1:] else 'has'} failed",
            *_causes(app, failed, "has failed"),
        )
    if unready := [component for component in app.components if not component.ready]:
        causes = _causes(app, unready, "is not ready")
        return _verdict("WaitingForComponents", f"waiting for {_named(unready)}", *causes)
    if not app.components:
        message = f"{app.path}:app has no components"
        advice = Advice.inspect("The network's controller creates them: see what it reports", app.network)
        return _verdict("WaitingForComponents", message, Cause(obj.key, message, (advice,)))
    return None


def _ready(app: App) -> Verdict:
    return _verdict("Ready", f"every component of {app.name} is ready ({len(app.components)})")


def _verdict(reason: str, message: str, *causes: Cause) -> Verdict:
    return Verdict(OUTCOMES[reason][1], reason, message, causes)


def _dependents(key: Key) -> Advice:
    return Advice.run(
        f"See what else depends on {key}", *swcctl_in(key.workspace, "graph", str(key), "--reverse")
    )


def _causes(app: App, components: Sequence[Component], state: str) -> list[Cause]:
    causes = []
    for component in components:
        key, field = (component.key, "") if component.key else (app.network, app.report_field("components"))
        advice = _dependents(key) if component.key else Advice.inspect(f"Read what {key} reports of it", key)
        causes.append(Cause(key, f"{_named([component])} {state}", (advice,), field))
    return causes


def _named(components: Sequence[Component]) -> str:
    names = ", ".join(f"{component.kind.lower()}/{component.name}" for component in components[:_MOST_NAMED])
    return f"{names} and {len(components) - _MOST_NAMED} more" if components[_MOST_NAMED:] else names


def _in_phase(phase: str) -> str:
    return f"is {phase}" if phase else "has no phase yet"


def _status(ctx: Context[Any], obj: Object, app: App, verdict: Verdict) -> dict[str, Any]:
    true = OUTCOMES[verdict.reason][0]
    wanted = [(type_, type_ == true, verdict.reason, verdict.message) for type_ in CONDITIONS]
    status = {
        "observedGeneration": obj.meta.generation,
        "workspace": app.path,
        "coreRef": app.core and app.core.ref,
        "components": [
            {"kind": each.kind, "name": each.name, "ready": each.ready} for each in app.components
        ],
        "conditions": ctx.next_conditions(obj, wanted),
    }
    return {name: value for name, value in status.items() if value}
