"""Other kinds whose health needs a comparison or a list, which a TOML rule cannot express."""

from contextlib import suppress

import msgspec

from swcctl.diagnose.rules.status import Status, conditions_in, mapping, text, whole_number
from swcctl.model.objects import Shape
from swcctl.model.verdicts import Health, Verdict

_V1_CONDITIONS = "autoscaling.alpha.kubernetes.io/conditions"


class _BudgetStatus(Shape, frozen=True):
    current_healthy: int = 0
    desired_healthy: int = 0
    expected_pods: int = 0
    disruptions_allowed: int = 0


class _Budget(Shape, frozen=True):
    status: _BudgetStatus = _BudgetStatus()


def namespace(status: Status) -> Verdict | None:
    phase = status.fields.get("phase")
    if phase != "Terminating":
        # Nothing has to happen for a Namespace to work, so a plain manifest of one is ready too.
        return Verdict(Health.READY, "Active", "it is active") if phase in ("Active", None) else None
    holding = [each for each in status.conditions if each.holds]
    message = "; ".join(each.message or str(each) for each in holding) or "its contents are being deleted"
    if failure := next((each for each in holding if each.type.endswith("Failure")), None):
        return Verdict(Health.BLOCKED, failure.verdict(Health.BLOCKED).reason, message)
    return Verdict(Health.PROGRESSING, "Terminating", message)


def resource_quota(status: Status) -> Verdict | None:
    """A quota that is used up is still ready. The fault shows on the objects that it refuses."""
    hard, used = mapping(status.fields.get("hard")), mapping(status.fields.get("used"))
    if not hard:
        return None
    usage = {name: f"{name} {text(used.get(name)) or 0} of {limit}" for name, limit in hard.items()}
    if full := [usage[name] for name, limit in hard.items() if limit == used.get(name) != "0"]:
        return Verdict(Health.READY, "UsedUp", f"it is used up: {', '.join(full)}")
    return Verdict(Health.READY, "Enforced", f"in use: {', '.join(usage.values())}")


def autoscaler(status: Status) -> Verdict | None:
    conditions = status.conditions
    if not conditions and (written := status.object.meta.annotations.get(_V1_CONDITIONS)):
        with suppress(ValueError, RecursionError):
            conditions = conditions_in({"conditions": msgspec.json.decode(written)})
    for each in conditions:
        if each.reason == "ScalingDisabled":
            return Verdict(Health.READY, each.reason, "it rests while its target is scaled to zero")
        needed = each.type in ("AbleToScale", "ScalingActive")
        if needed and each.status == "False" and not each.reason.startswith("Backoff"):
            return each.verdict(Health.BLOCKED if each.reason.startswith("FailedGet") else Health.FAILED)
    now, wanted = (whole_number(status.fields.get(name)) for name in ("currentReplicas", "desiredReplicas"))
    if not wanted and not any(each.type == "ScalingActive" and each.holds for each in conditions):
        waiting = Verdict(Health.PROGRESSING, "Pending", "it has not computed a scale yet")
        return waiting if conditions or now else None
    message = f"its target has {now or 0} replicas, and it wants {wanted or 0}"
    if limited := next(
        (each for each in conditions if each.holds and each.reason == "TooManyReplicas"), None
    ):
        return Verdict(Health.READY, limited.reason, f"{message}, which is its maximum")
    return Verdict(Health.READY, "ScalingActive", message)


def disruption_budget(status: Status) -> Verdict | None:
    counts = status.object.read(_Budget).status
    if failure := next((each for each in status.conditions if each.reason == "SyncFailed"), None):
        return failure.verdict(Health.FAILED)
    if not counts.expected_pods:
        seen = status.fields.get("observedGeneration")
        return Verdict(Health.READY, "NoPods", "it selects no Pod") if whole_number(seen) else None
    tally = f"{counts.current_healthy} of {counts.expected_pods} Pods are healthy"
    message = f"{tally}, and it needs {counts.desired_healthy}"
    if counts.current_healthy < counts.desired_healthy:
        return Verdict(Health.BLOCKED, "InsufficientPods", message)
    if not counts.disruptions_allowed:
        return Verdict(Health.READY, "NoDisruptionAllowed", f"{message}, so none may be evicted")
    return Verdict(Health.READY, "SufficientPods", message)


def machine_health_check(status: Status) -> Verdict | None:
    """The health of a Cluster API MachineHealthCheck."""
    expected = whole_number(status.fields.get("expectedMachines"))
    healthy = whole_number(status.fields.get("currentHealthy")) or 0
    if paused := status.holding("Paused"):
        return paused.verdict(Health.SUSPENDED)
    if (allowed := status.condition("RemediationAllowed")) and allowed.status == "False":
        return allowed.verdict(Health.FAILED)
    if expected is None:
        return None
    message = f"{healthy} of {expected} Machines are healthy"
    if healthy < expected:
        return Verdict(Health.BLOCKED, "UnhealthyMachines", message)
    return Verdict(Health.READY, "Healthy", message)
