"""A verdict on a kind that swcctl does not reconcile, from the conventions that most statuses follow."""

from swcctl.model.conditions import Condition, stored_conditions
from swcctl.model.kinds import Kind
from swcctl.model.objects import Json, Object, Undecodable
from swcctl.model.pods import POD, pod_health, pod_state
from swcctl.model.verdicts import Health, Verdict
from swcctl.runtime import reasons

_GOOD_WHEN_TRUE = ("Ready", "Available", "Established", "Complete", "Succeeded", "Synced", "Healthy")
_BAD_WHEN_TRUE = ("Failed", "Stalled", "Degraded", "ReplicaFailure")
_HEALTH_OF_PHASE = {
    **dict.fromkeys(("Ready", "Running", "Active", "Bound", "Succeeded", "Available"), Health.READY),
    **dict.fromkeys(("Failed", "Lost", "Error", "Unavailable"), Health.FAILED),
    **dict.fromkeys(("Suspended", "Stopped", "Paused", "Inactive"), Health.SUSPENDED),
    **dict.fromkeys(
        ("Pending", "Starting", "Stopping", "Scheduling", "Initializing", "Terminating", "Deleting"),
        Health.PROGRESSING,
    ),
}


def conventional_verdict(obj: Object) -> Verdict:
    if obj.deleting:
        return reasons.deleting(obj)
    verdict = _of_pod(obj) if obj.key.kind == POD and obj.status() else _from_status(obj)
    return reasons.stale(obj, verdict) or verdict


def _of_pod(pod: Object) -> Verdict:
    try:
        state = pod_state(pod)
    except Undecodable:
        return _from_status(pod)
    done = state.reason in ("Completed", "Succeeded")
    return Verdict(Health.READY if done else pod_health(state.reason), state.reason, state.sentence(pod))


def _from_status(obj: Object) -> Verdict:
    status, conditions = obj.status(), stored_conditions(obj)
    phase, message = str(status.get("phase") or ""), str(status.get("message") or "")
    by_phase = _HEALTH_OF_PHASE.get(phase)
    spec = obj.body().get("spec")
    if isinstance(spec, dict) and (
        flag := next((f for f in ("suspend", "paused") if spec.get(f) is True), None)
    ):
        return Verdict(Health.SUSPENDED, "Suspended", f"spec.{flag} is true")
    for condition in conditions.values():
        stalled = condition.type == "Progressing" and condition.reason == "ProgressDeadlineExceeded"
        if stalled or (condition.type in _BAD_WHEN_TRUE and condition.holds):
            return _of_condition(Health.FAILED, condition, message)
    summary = next((conditions[name] for name in _GOOD_WHEN_TRUE if name in conditions), None)
    if by_phase in (Health.FAILED, Health.SUSPENDED) or phase == "Succeeded":
        return Verdict(
            by_phase or Health.READY, phase, message or (summary and summary.message) or f"phase {phase}"
        )
    counted = _of_counts(obj.key.kind, spec if isinstance(spec, dict) else {}, status)
    if counted and counted.health is not Health.READY and (summary is None or summary.holds):
        return counted
    if summary:
        health = {"True": Health.READY, "False": Health.PROGRESSING}.get(summary.status, Health.UNKNOWN)
        return _of_condition(health, summary, message)
    if isinstance(ready := status.get("ready"), bool):
        reason = phase or ("Ready" if ready else "NotReady")
        return Verdict(
            Health.READY if ready else Health.PROGRESSING, reason, message or f"ready is {str(ready).lower()}"
        )
    if counted:
        return counted
    if phase:
        return Verdict(by_phase or Health.UNKNOWN, phase, message or f"phase {phase}")
    return Verdict(Health.UNKNOWN, "NoStatus", message or "it reports no phase and no summary condition")


def _of_counts(kind: Kind, spec: Json, status: Json) -> Verdict | None:
    """A workload's Pods, counted. One that is Available may still be stuck half-way through a rollout."""
    if kind.group == "batch" and status.get("active"):
        return Verdict(Health.PROGRESSING, "Active", "it has Pods that are still running")
    if "desiredNumberScheduled" in status:
        counts = [
            status["desiredNumberScheduled"],
            status.get("numberReady", 0),
            status.get("updatedNumberScheduled", 0),
        ]
    elif status and (kind.group == "apps" or "replicas" in status):
        rolls = kind.name == "Deployment" or "updatedReplicas" in status
        wanted = spec.get("replicas", status.get("replicas", 1))
        counts = [
            wanted,
            status.get("readyReplicas", 0),
            status.get("updatedReplicas", 0) if rolls else wanted,
        ]
    else:
        return None
    if not all(isinstance(count, int) for count in counts):
        return None
    wanted, ready, updated = counts
    if updated < wanted:
        return Verdict(Health.PROGRESSING, "Updating", f"{updated} of {wanted} Pods are updated")
    health, reason = (Health.READY, "Ready") if ready >= wanted else (Health.PROGRESSING, "NotReady")
    return Verdict(health, reason, f"{ready} of {wanted} Pods are ready")


def _of_condition(health: Health, condition: Condition, fallback: str) -> Verdict:
    message = condition.message or fallback or f"{condition.type} is {condition.status}"
    return Verdict(health, condition.reason or condition.type, message)
