"""Verdicts that are the same for every controller."""

from swcctl.model.annotations import PAUSED
from swcctl.model.concealment import conceal
from swcctl.model.conditions import stored_conditions
from swcctl.model.errors import Forbidden, ShardUnavailable, WorldError
from swcctl.model.keys import Key
from swcctl.model.objects import Object, Undecodable
from swcctl.model.verdicts import Advice, Cause, Edit, Health, Inspect, Run, Verdict
from swcctl.runtime.field_managers import finalizer_owner
from swcctl.runtime.reads import Read, Subject

REASONS = {
    "Deleting": (Health.PROGRESSING,),
    "Paused": (Health.SUSPENDED,),
    "NotReconciled": (Health.UNKNOWN,),
    "Stale": (Health.PROGRESSING,),
    "Forbidden": (Health.UNKNOWN,),
    "ReadFailed": (Health.UNKNOWN,),
    "Undecodable": (Health.FAILED,),
    "ReconcileError": (Health.FAILED,),
    "StatusTooLarge": (Health.FAILED,),
    "StatusRefused": (Health.FAILED,),
    "ChildRefused": (Health.FAILED,),
    "Unsettled": (Health.FAILED,),
    "Contested": (Health.BLOCKED,),
}
OF_CHILDREN = ("ChildRefused", "Unsettled", "Contested")
STORED_FAILURES = ("Undecodable", "ReconcileError", "StatusTooLarge", "StatusRefused")
"""The reasons that the runtime stores on a controller's behalf."""

_OUTSIDE = Advice("Put right what the message names, outside the cluster or in the spec. It is tried again")
ADVICE = {
    "ProbeFailed": _OUTSIDE,
    "ApplyFailed": _OUTSIDE,
    "ActionFailed": _OUTSIDE,
    "ReconcileError": Advice("Mend the controller at that line. It is tried again meanwhile, with backoff"),
}
"""Advice for the reasons that swcctl stores, for when only the status is known."""

_DOCTOR = Run(("swcctl", "doctor"))


def deleting(obj: Object) -> Verdict:
    finalizers = obj.meta.finalizers
    if not finalizers:
        return Verdict(Health.PROGRESSING, "Deleting", f"{obj.key} is being deleted")
    owners = {name: finalizer_owner(obj, name) for name in finalizers}
    named = ", ".join(f"{name} (put there by {owner})" if owner else name for name, owner in owners.items())
    message = f"{obj.key} is being deleted, and is held by finalizer {named}"
    whom = ", ".join(dict.fromkeys(owner or f"the controller of {name}" for name, owner in owners.items()))
    advice = (
        Advice(f"Check that {whom} is running", Run(("swcctl", "get", "deployments", "-A"))),
        Advice(
            "Only if it is gone for good: remove the finalizers, which skips their clean-up",
            Edit(obj.key, {"metadata": {"finalizers": None}}),
        ),
    )
    cause = Cause(obj.key, message, advice, "metadata.finalizers")
    return Verdict(Health.PROGRESSING, "Deleting", message, (cause,))


def deleted(key: Key) -> Verdict:
    return Verdict(Health.PROGRESSING, "Deleting", f"{key} has been deleted")


def paused(obj: Object) -> Verdict:
    why = obj.meta.annotations[PAUSED]
    message = f"{obj.key} is paused: {why}" if why else f"{obj.key} is paused"
    advice = Advice("Resume it", Edit(obj.key, {"metadata": {"annotations": {PAUSED: None}}}))
    return Verdict(Health.SUSPENDED, "Paused", message, (Cause(obj.key, message, (advice,)),))


def not_reconciled(obj: Object) -> Verdict:
    message = f"no controller has written a status for {obj.key}"
    advice = Advice("Check that `swcctl run` is running, and selects it")
    return Verdict(Health.UNKNOWN, "NotReconciled", message, (Cause(obj.key, message, (advice,)),))


def stale(obj: Object, stored: Verdict) -> Verdict | None:
    """The verdict if the stored status describes an earlier generation."""
    by_type = stored_conditions(obj)
    # Another writer's condition may be newer than the controller's.
    conditions = [by_type["Ready"]] if "Ready" in by_type else by_type.values()
    described = max((condition.observed_generation for condition in conditions), default=0)
    described = described or obj.status().get("observedGeneration", 0)
    if not isinstance(described, int) or not 0 < described < obj.meta.generation:
        return None
    message = (
        f"the status is stale: it says {stored.reason} of generation {described}, "
        f"and {obj.key} is at generation {obj.meta.generation}"
    )
    advice = Advice("Check that its controller is running", Inspect(obj.key))
    return Verdict(Health.PROGRESSING, "Stale", message, (Cause(obj.key, message, (advice,)),))


def too_large(obj: Object) -> Verdict:
    message = f"the status of {obj.key} would be too large to store"
    advice = Advice("Shorten the fields of its spec that the status repeats", Inspect(obj.key))
    return Verdict(Health.FAILED, "StatusTooLarge", message, (Cause(obj.key, message, (advice,)),))


def status_refused(obj: Object, error: WorldError) -> Verdict:
    message = conceal(str(error))
    advice = Advice("Apply the CRD that `swcctl manifests crds` prints for this controller")
    return Verdict(Health.FAILED, "StatusRefused", message, (Cause(obj.key, message, (advice,)),))


def crd_outdated(obj: Object, what: str) -> Verdict:
    message = f"cannot record {what}, since the CRD is older than the controller"
    advice = Advice("Apply the CRD that `swcctl manifests crds` prints for this controller")
    return Verdict(Health.BLOCKED, "CrdOutdated", message, (Cause(obj.key, message, (advice,)),))


def child_refused(message: str) -> Verdict:
    return Verdict(Health.FAILED, "ChildRefused", conceal(message))


def unsettled(key: Key) -> Verdict:
    message = f"{key} changes on every pass; state nothing that is random, or that tells the time"
    return Verdict(Health.FAILED, "Unsettled", message)


def contested(key: Key) -> Verdict:
    message = (
        f"another writer keeps undoing what is stated for {key.in_full}, so it is repaired with backoff. "
        "If that is another `swcctl run`, give both --leader-elect"
    )
    return Verdict(Health.BLOCKED, "Contested", message)


def out_of_reach(obj: Object, outage: WorldError) -> Verdict:
    message = f"the present state of {obj.key} is unknown: {outage}"
    advice = Advice(f"Check the {'shard' if isinstance(outage, ShardUnavailable) else 'connection'}", _DOCTOR)
    return Verdict(Health.UNKNOWN, "ReadFailed", message, (Cause(obj.key, message, (advice,)),))


def of_error(obj: Object, error: Exception, reads: list[Read]) -> Verdict:
    """The verdict on a reconcile that raised."""
    if isinstance(error, Undecodable):
        advice = Advice("Mend the field that the message names", Inspect(error.key))
        return Verdict(Health.FAILED, "Undecodable", str(error), (Cause(error.key, str(error), (advice,)),))
    if isinstance(error, WorldError) and reads and not isinstance(topic := reads[-1].topic, Subject):
        refused = isinstance(error, Forbidden)
        message = f"reading {topic} {'is forbidden' if refused else 'failed'}: {error}"
        advice = Advice("See which permission is missing" if refused else "Check the connection", _DOCTOR)
        cause = Cause(topic if isinstance(topic, Key) else obj.key, message, (advice,))
        return Verdict(Health.UNKNOWN, "Forbidden" if refused else "ReadFailed", message, (cause,))
    message = f"the reconciler raised {type(error).__name__}: {error}"
    advice = Advice("This is a fault in the controller: `swcctl run` logs the traceback")
    return Verdict(Health.FAILED, "ReconcileError", message, (Cause(obj.key, message, (advice,)),))
