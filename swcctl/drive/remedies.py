"""The writes that mend a workload. Each is one request on one object, as that object was shown."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from swcctl.diagnose import steps
from swcctl.diagnose.evidence import family
from swcctl.diagnose.evidence.changes import at
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.history import RESTARTED_AT
from swcctl.diagnose.evidence.json_patches import assign
from swcctl.diagnose.findings import Assignment, Change
from swcctl.diagnose.links.link import value_at
from swcctl.diagnose.links.references import owner_of
from swcctl.diagnose.wording import counted
from swcctl.model.objects import Json, Object
from swcctl.model.pods import POD
from swcctl.model.times import format_time
from swcctl.model.verdicts import Advice, Health

WORKLOADS = ("deployments.apps", "statefulsets.apps", "daemonsets.apps")
TEMPLATE, REPLICAS = ("spec", "template"), ("spec", "replicas")
_REVISION = "deployment.kubernetes.io/revision"


class Refusal(Exception):
    """Why nothing is written."""


@dataclass(frozen=True)
class Remedy:
    text: str
    """What it does, as an imperative."""
    obj: Object
    assignments: Sequence[Assignment]
    """The fields to set. If there are none, the object is deleted."""
    undo: Advice
    doubt: str = ""
    """Why a person must confirm it, if one must."""
    is_drift: bool = True
    """Whether whatever deployed the object would set it back."""

    @property
    def operations(self) -> list[Json]:
        return [each.operation for each in assign(self.obj.body(), self.assignments)]

    @property
    def wanted(self) -> Json:
        """The object with the fields set."""
        assign(body := self.obj.body(), self.assignments)
        return body


def setting(obj: Object, *assignments: Assignment) -> Remedy:
    body, ((path, value), *others) = obj.body(), assignments
    field = Change(obj.key, path, value)
    if any(isinstance(step, int) and at(body, path[: depth + 1]) is None for depth, step in enumerate(path)):
        raise Refusal(f"{obj.key} has no {field.field}")
    undoing = [each.undone for each in reversed(assign(body, assignments))]
    more = f", with {counted(len(others), 'other field')}" if others else ""
    text = f"Set {field.field} of {obj.key} to {field.spelled_value}{more}"
    return Remedy(text, obj, assignments, steps.writing("To undo it", obj.key, undoing))


def scaling(obj: Object, replicas: int) -> Remedy:
    if not isinstance(value_at(obj.body(), "spec.replicas"), int):
        raise Refusal(f"{obj.key} has no spec.replicas")
    return setting(obj, (REPLICAS, replicas))


def restarting(workload: Object, now: datetime) -> Remedy:
    """Restart a workload, as `kubectl rollout restart` does."""
    _require_a_workload(workload)
    stamped = setting(workload, ((*TEMPLATE, *RESTARTED_AT), format_time(now)))
    return replace(stamped, text=f"Restart {workload.key}", is_drift=False)


def rolling_back(workload: Object, evidence: Evidence) -> Remedy:
    """Roll back to the latest earlier revision that still has a Pod that is available, or else to the one
    before.
    """
    _require_a_workload(workload)
    key, history = workload.key, family.history(evidence, workload)
    if len(history) < 2:
        raise Refusal(f"{key} has no earlier revision")
    *earlier, present = history
    serving = [each for each in earlier if is_serving(each, workload, evidence)]
    wanted = (serving or earlier)[-1]
    template = {name: part for name, part in wanted.template.items() if name != "$patch"}
    labels = {**(value_at(template, "metadata.labels") or {})}
    labels.pop("pod-template-hash", None)
    template["metadata"] = {**template.get("metadata", {}), "labels": labels}
    undo = ("rollout", "undo", steps.target(key), f"--to-revision={_number(present.obj)}")
    return Remedy(
        f"Roll {key} back to revision {_number(wanted.obj)}",
        workload,
        [(TEMPLATE, template)],
        steps.kubectl("To undo it", key, *undo),
        doubt="" if serving else "no Pod of that revision is left to show that it works",
    )


def is_serving(revision: family.Revision, workload: Object, evidence: Evidence) -> bool:
    """Whether the revision has an available Pod. A ControllerRevision has no status, so its Pods are read."""
    if revision.obj.key.kind.name == "ReplicaSet":
        return bool(value_at(revision.obj.status(), "availableReplicas"))
    pods = (each for each in evidence.children(workload) if each.key.kind == POD)
    ready = (evidence.revisions(each).own for each in pods if evidence.health(each).health is Health.READY)
    return any(own and own.obj.key == revision.obj.key for own in ready)


def replacing(pod: Object) -> Remedy:
    if (owner := owner_of(pod)) is None or owner.kind not in ("ReplicaSet", "StatefulSet", "DaemonSet"):
        raise Refusal(f"nothing would replace {pod.key}")
    text = f"Delete {pod.key}, which {owner.kind.lower()}/{owner.name} will replace"
    undo = Advice("No spec was changed, so there is nothing to undo")
    return Remedy(text, pod, (), undo, is_drift=False)


def _require_a_workload(obj: Object) -> None:
    if obj.key.kind.resource not in WORKLOADS:
        raise Refusal(f"{obj.key} is no Deployment, StatefulSet or DaemonSet, and belongs to none")
    if value_at(obj.body(), "spec.paused") is True:
        raise Refusal(f"{obj.key} is paused, so its Pods would not change; resume it first")


def _number(revision: Object) -> str:
    return revision.meta.annotations.get(_REVISION) or str(revision.body().get("revision"))
