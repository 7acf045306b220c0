"""Objects that are history: a run that a later one has replaced, or a Pod that has been replaced."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from swcctl.diagnose.evidence.suspects import has_finished, read_pod
from swcctl.diagnose.links.link import mappings_at, text_at, value_at
from swcctl.diagnose.links.references import owner_of
from swcctl.model.conditions import stored_conditions
from swcctl.model.keys import Key
from swcctl.model.objects import Json, Object
from swcctl.model.pods import POD
from swcctl.model.verdicts import Health, Verdict

Judge = Callable[[Object], Verdict]

_RUNS = ("Job", "Run", "Request", "Order", "Backup", "Workflow", "Revision", "InstallPlan")
"""Suffixes of kinds whose owner creates a new object for each attempt."""
_MAKERS_OF_RUNS = ("Cron", "Scheduled", "Scaled", "Recurring")
"""Prefixes of kinds that have such a suffix but create the runs, as CronJob does."""
_REVISIONS = ("deployment.kubernetes.io/revision", "cert-manager.io/certificate-revision")
_POD_HASH = "rollouts-pod-template-hash"
_NAMES_A_SCHEDULE = re.compile("schedule|cron", re.IGNORECASE)
_REPLACES_PODS = ("ReplicaSet", "ReplicationController", "DaemonSet")
_SERIAL = re.compile(r"-([a-z]*\d[a-z\d]*|[bcdfghj-np-tv-xz]{5,})$")
"""A number, a hash, or what a server adds to a `generateName`."""
OLM = "operators.coreos.com"


def is_idle(obj: Object, body: Json, verdict: Verdict) -> bool:
    """Whether the object has finished, is scaled to zero or is a copy, so that its
    references need not exist.
    """
    kind = obj.key.kind
    if original_of(obj) or verdict.reason in ("Ignored", "Removed"):
        return True
    if kind == POD:
        return has_finished(obj)
    if kind.name == "Job" and any(
        each.holds and each.type in ("Complete", "Failed") for each in stored_conditions(obj).values()
    ):
        return True
    return _is_scaled_to_zero(body) or (is_a_run(obj) and verdict.health is Health.READY)


def original_of(obj: Object) -> Key | None:
    """The original of a copied object.

    OLM copies an operator's ClusterServiceVersion into each namespace that the operator serves.
    """
    key = obj.key
    if (key.kind.name, key.kind.group) != ("ClusterServiceVersion", OLM):
        return None
    home = obj.meta.labels.get("olm.copiedFrom") or obj.meta.annotations.get("olm.operatorNamespace")
    return Key(key.kind, key.name, key.workspace, home) if home and home != key.namespace else None


def series_name(obj: Object) -> str:
    """The name that the Pods of a workload, or the runs of a job, have in common. It needs no owner read."""
    name, owner = obj.key.name, owner_of(obj)
    if obj.key.kind == POD and owner and owner.kind == "Node":
        return name.removesuffix(f"-{owner.name}")
    if obj.key.kind == POD and owner and owner.controller:
        return _SERIAL.sub("", owner.name) if owner.kind in ("ReplicaSet", "Job") else owner.name
    is_numbered = is_a_run(obj) or obj.key.kind.name == "ReplicaSet"
    return text_at(obj.body(), "metadata.generateName") or (_SERIAL.sub("", name) if is_numbered else name)


def leftovers(owner: Object, children: Sequence[Object], judge: Judge) -> set[Key]:
    gone, runs = set[Key](), defaultdict[object, list[Object]](list)
    replaces_pods = owner.key.kind.name in _REPLACES_PODS or judge(owner).health is Health.READY
    for child in children:
        if child.key.kind == POD:
            if replaces_pods and judge(child).health is not Health.READY and has_finished(child):
                gone.add(child.key)
        elif _is_of_a_past_rollout(child, owner, judge) or _is_superseded(child, owner, judge):
            gone.add(child.key)
        elif is_a_run(child):
            # A Job that is started by hand from a CronJob has a name of its own.
            series = "" if owner.key.kind.name == "CronJob" else child.key.name.rpartition("-")[0]
            runs[child.key.kind, series].append(child)
    return gone | _replaced(runs.values(), judge)


def leftovers_of_schedules(objects: Iterable[Object], judge: Judge) -> set[Key]:
    """Old runs of schedules that do not own their runs, but name themselves in a label."""
    runs = defaultdict[object, list[Object]](list)
    for obj in filter(is_a_run, objects):
        key = obj.key
        for label, schedule in obj.meta.labels.items():
            if _NAMES_A_SCHEDULE.search(label) and key.name.startswith(f"{schedule}-"):
                runs[key.kind, key.workspace, key.namespace, label, schedule].append(obj)
    return _replaced(runs.values(), judge)


def leftovers_without_owners(orphans: Iterable[Object], judge: Judge) -> set[Key]:
    """The leftovers among Pods and runs that nothing controls, or whose controller a dump has left out."""
    gone, attempts = set[Key](), defaultdict[object, list[Object]](list)
    for obj in orphans:
        key, owner = obj.key, owner_of(obj)
        if key.kind == POD and owner and owner.kind in _REPLACES_PODS:
            gone.update([key] if has_finished(obj) else [])
        elif key.kind == POD or owner:
            attempts[key.kind, key.workspace, key.namespace, _attempt_at(obj)].append(obj)
    for series in attempts.values():
        passed = max(
            (order_of_making(each) for each in series if judge(each).health is Health.READY), default=None
        )
        ended = (each for each in series if each.key.kind != POD or has_finished(each))
        failed = (each for each in ended if judge(each).health is Health.FAILED)
        gone.update(each.key for each in failed if passed and order_of_making(each) < passed)
    return gone


def _attempt_at(obj: Object) -> object:
    """A key shared by attempts at one task.

    An operator may number its Pods per Node, as `installer-3-NODE`.
    """
    if (owner := owner_of(obj)) and owner.controller:
        return series_name(obj) if obj.key.kind == POD else owner.name
    node = read_pod(obj).spec.node_name if obj.key.kind == POD else ""
    if node and obj.key.name.endswith(f"-{node}"):
        return re.split(r"-\d", obj.key.name)[0], node
    return series_name(obj)


def _replaced(series: Iterable[list[Object]], judge: Judge) -> set[Key]:
    """The attempts that a later one has replaced. An attempt replaces others only once it has ended."""
    gone = set[Key]()
    for attempts in series:
        ended = [each for each in attempts if judge(each).health is not Health.PROGRESSING]
        gone.update(each.key for each in sorted(ended, key=order_of_making)[:-1])
    return gone


def _is_of_a_past_rollout(child: Object, owner: Object, judge: Judge) -> bool:
    """Whether this is an Argo Rollout's analysis of an earlier Pod template, or of an
    attempt since retried.
    """
    if owner.key.kind.name != "Rollout" or child.key.kind.name not in ("AnalysisRun", "Experiment"):
        return False
    hashes = {child.meta.labels.get(_POD_HASH, ""), text_at(owner.body(), "status.currentPodHash")} - {""}
    is_over = len(hashes) > 1 or judge(owner).health is Health.READY
    return is_over and judge(child).health is not Health.PROGRESSING


def _is_superseded(child: Object, owner: Object, judge: Judge) -> bool:
    """Whether this is a Deployment's old ReplicaSet with no ready Pod, which lingers until the new one has
    one.
    """
    if (owner.key.kind.name, child.key.kind.name) != ("Deployment", "ReplicaSet"):
        return False
    if not 0 < order_of_making(child)[0] < order_of_making(owner)[0] or judge(child).health is Health.READY:
        return False
    old, new = child.body(), owner.body()
    has_begun = value_at(new, "status.updatedReplicas") and not value_at(old, "status.readyReplicas")
    return bool(has_begun) and _images(old).isdisjoint(_images(new))


def _images(workload: Json) -> set[str]:
    return {text_at(each, "image") for _, each in mappings_at(workload, "spec.template.spec.containers[]")}


def order_of_making(obj: Object) -> tuple[int, str, int, str]:
    revision = next(filter(None, map(obj.meta.annotations.get, _REVISIONS)), "")
    number = int(revision) if revision.isdecimal() and len(revision) < 19 else 0
    return number, obj.meta.creation_timestamp, len(obj.key.name), obj.key.name


def is_a_run(obj: Object) -> bool:
    name = obj.key.kind.name
    return name.endswith(_RUNS) and not name.startswith(_MAKERS_OF_RUNS)


def _is_scaled_to_zero(body: Json) -> bool:
    return bool(value_at(body, "spec.replicas") == 0)
