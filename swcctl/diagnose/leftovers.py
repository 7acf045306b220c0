"""Children that are history: a run that a later one has replaced, or a Pod that has been replaced."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from swcctl.diagnose.links.link import value_at
from swcctl.diagnose.pod_faults import has_finished
from swcctl.model.conditions import stored_conditions
from swcctl.model.keys import Key
from swcctl.model.objects import Json, Object
from swcctl.model.pods import POD
from swcctl.model.verdicts import Health, Verdict

_RUNS = ("Job", "Run", "Request", "Order", "Backup", "Workflow", "Revision")
"""How the names of kinds end of which an owner makes a new object for each attempt."""
_REVISIONS = ("deployment.kubernetes.io/revision", "cert-manager.io/certificate-revision")
_REPLACES_PODS = ("ReplicaSet", "ReplicationController", "DaemonSet")


def is_idle(obj: Object, verdict: Verdict) -> bool:
    """Whether it has finished, or is scaled to zero. What it once needed may be gone with no harm done."""
    kind, body = obj.key.kind, obj.body() if obj.key.kind.group or obj.key.kind == POD else {}
    if kind == POD:
        return has_finished(body)
    if kind.name == "Job" and any(
        each.holds and each.type in ("Complete", "Failed") for each in stored_conditions(obj).values()
    ):
        return True
    return _is_scaled_to_zero(body) or (_is_a_run(obj) and verdict.health is Health.READY)


def leftovers(owner: Object, children: Sequence[Object], verdicts: Mapping[Key, Verdict]) -> set[Key]:
    gone, runs = set[Key](), defaultdict[object, list[Object]](list)
    replaces_pods = owner.key.kind.name in _REPLACES_PODS or verdicts[owner.key].health is Health.READY
    for child in children:
        if child.key.kind == POD:
            if (
                replaces_pods
                and verdicts[child.key].health is not Health.READY
                and has_finished(child.body())
            ):
                gone.add(child.key)
        elif _is_a_run(child):
            # A Job that is started by hand from a CronJob has a name of its own.
            series = "" if owner.key.kind.name == "CronJob" else child.key.name.rpartition("-")[0]
            runs[child.key.kind, series].append(child)
    for attempts in runs.values():
        attempts.sort(key=order_of_making)
        while attempts and verdicts[attempts.pop().key].health is Health.PROGRESSING:
            pass  # Until an attempt has ended, the one before it is the last word.
        gone.update(each.key for each in attempts if verdicts[each.key].health is not Health.PROGRESSING)
    return gone


def order_of_making(obj: Object) -> tuple[int, str, int, str]:
    revision = next(filter(None, map(obj.meta.annotations.get, _REVISIONS)), "")
    number = int(revision) if revision.isdecimal() and len(revision) < 19 else 0
    return number, obj.meta.creation_timestamp, len(obj.key.name), obj.key.name


def _is_a_run(obj: Object) -> bool:
    return obj.key.kind.name.endswith(_RUNS) and obj.key.kind.name not in ("CronJob", "CronWorkflow")


def _is_scaled_to_zero(body: Json) -> bool:
    return bool(value_at(body, "spec.replicas") == 0)
