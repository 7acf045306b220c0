"""A scheduler or controller manager that is down. It reports no error, and only leaves work undone."""

from datetime import datetime, timedelta
from typing import NamedTuple

from swcctl.diagnose import steps
from swcctl.diagnose.check import Leads, When, check
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.leases import LEASE, Lapse, lapse_of
from swcctl.diagnose.evidence.suspects import BROKEN, Suspect, remembered
from swcctl.diagnose.findings import Clue, Finding, Follow
from swcctl.diagnose.links.link import mappings_at, text_at, value_at
from swcctl.diagnose.spelling import closest
from swcctl.model.built_in import built_in
from swcctl.model.conditions import stored_conditions
from swcctl.model.keys import Key
from swcctl.model.objects import Object, Shape, Undecodable
from swcctl.model.pods import POD
from swcctl.model.times import format_age, parse_time
from swcctl.model.verdicts import Advice

_SYSTEM, _DEFAULT = "kube-system", "default-scheduler"
_SCHEDULER, _MANAGER = "kube-scheduler", "kube-controller-manager"
_MANAGED = tuple(map(built_in, ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job")))
_TO_BE_SEEN = timedelta(seconds=15)
_IN_A_BACKLOG = timedelta(minutes=2)
_UNDONE = {_SCHEDULER: "no new Pod is given a Node", _MANAGER: "no workload is rolled out, scaled or mended"}


class _Spec(Shape, frozen=True):
    scheduler_name: str = _DEFAULT


class _Pod(Shape, frozen=True):
    spec: _Spec = _Spec()


@check("scheduling/no-scheduler", on=POD)
def no_scheduler_has_looked(pod: Suspect, evidence: Evidence) -> Leads:
    """No scheduler has looked at the Pod: kube-scheduler is down, or nothing serves the Pod's
    `schedulerName`. All the Pods that wait for one scheduler are one finding."""
    key, made = pod.key, parse_time(pod.obj.meta.creation_timestamp)
    if (
        pod.pod.spec.node_name
        or pod.pod.status.phase != "Pending"
        or "PodScheduled" in stored_conditions(pod.obj)
    ):
        return
    if not made or value_at(pod.body, "spec.schedulingGates") or not (now := evidence.now()):
        return
    name, latest = _scheduler_of(pod.obj), _latest_work(evidence, key.workspace)
    is_at_work = latest.get(name, "") > pod.obj.meta.creation_timestamp
    clue = Clue(
        "status",
        key,
        f"it has had no Node and no PodScheduled condition for {format_age((now - made).total_seconds())}",
    )
    if name != _DEFAULT:
        if now - made > (_IN_A_BACKLOG if name in latest else _TO_BE_SEEN) and not is_at_work:
            yield _unserved(pod, name, name in latest, clue, evidence)
        return
    lease = _lease(evidence, key, _SCHEDULER)
    if lease and (lapse := lapse_of(evidence, lease, now)) and not is_at_work:
        yield _its_pods(evidence, key, _SCHEDULER) or _down(lapse, key, clue)
    elif value_at(pod.body, "spec.resourceClaims"):
        return  # The scheduler passes over it in silence until its claims exist.
    elif now - made > (_IN_A_BACKLOG if lease else _TO_BE_SEEN) and not is_at_work:
        state = "holds its Lease, but may be stuck" if lease else "seems to be down"
        message = f"no scheduler has looked at it, or at any later Pod: {_SCHEDULER} {state}"
        yield _its_pods(evidence, key, _SCHEDULER) or _suspected(_SCHEDULER, key, message, clue, made)


@check("control-plane/no-controller-manager", on=_MANAGED, when=When.UNREADY | When.AT_REST)
def no_controller_has_looked(workload: Suspect, evidence: Evidence) -> Leads:
    """kube-controller-manager is down: its Lease has lapsed, or a workload's change has gone unseen for
    minutes. All the workloads that wait for it are one finding."""
    key, obj = workload.key, workload.obj
    if not (undone := _undone(workload)) or not (now := evidence.now()):
        return
    lease, clue = _lease(evidence, key, _MANAGER), Clue("status", key, undone.text)
    if lease and (lapse := lapse_of(evidence, lease, now)):
        yield _its_pods(evidence, key, _MANAGER) or _down(lapse, key, clue)
    elif (
        not (lease or (obj.origin and not evidence.engine.environment.from_files))
        and undone.since
        and now - undone.since > _IN_A_BACKLOG
    ):
        age = format_age((now - undone.since).total_seconds())
        message = f"{undone.text} after {age}: {_MANAGER} seems to be down"
        yield _its_pods(evidence, key, _MANAGER) or _suspected(_MANAGER, key, message, clue, undone.since)


@check("scheduling/no-scheduler", on=LEASE, when=When.ALWAYS)
def the_schedulers_lease_has_lapsed(lease: Suspect, evidence: Evidence) -> Leads:
    """While no Pod waits, a Lease of kube-scheduler that has lapsed is a warning."""
    yield from _lapsed(lease, _SCHEDULER, evidence)


@check("control-plane/no-controller-manager", on=LEASE, when=When.ALWAYS)
def the_managers_lease_has_lapsed(lease: Suspect, evidence: Evidence) -> Leads:
    yield from _lapsed(lease, _MANAGER, evidence)


def _lapsed(lease: Suspect, component: str, evidence: Evidence) -> Leads:
    key = lease.key
    if (key.namespace, key.name) != (_SYSTEM, component) or not (lapse := lapse_of(evidence, lease.obj)):
        return
    # A scheduler that was restarted without leader election leaves its Lease behind, and works on.
    worked = (
        parse_time(_latest_work(evidence, key.workspace).get(_DEFAULT, ""))
        if component == _SCHEDULER
        else None
    )
    if not (worked and worked > lapse.since + _TO_BE_SEEN) and not _its_pods(evidence, key, component):
        yield _down(lapse, key)


class _Undone(NamedTuple):
    text: str
    since: datetime | None = None


def _undone(workload: Suspect) -> _Undone | None:
    meta, status = workload.obj.meta, workload.body.get("status")
    if status == {} and not value_at(workload.body, "spec.managedBy"):
        return (
            _Undone("no controller has given it a status", parse_time(meta.creation_timestamp))
            if workload.was_stored
            else None
        )
    seen = value_at(status, "observedGeneration")
    if isinstance(seen, int) and seen < meta.generation:
        written = [
            text_at(each, "time") for _, each in mappings_at(workload.body, "metadata.managedFields[]")
        ]
        return _Undone(
            f"no controller has seen its generation {meta.generation}", parse_time(max(written, default=""))
        )
    return None


def _scheduler_of(pod: Object) -> str:
    try:
        return pod.read(_Pod).spec.scheduler_name or _DEFAULT
    except Undecodable:
        return _DEFAULT


@remembered
def _latest_work(evidence: Evidence, workspace: str) -> dict[str, str]:
    """For each scheduler, the creation time of the newest Pod that it has handled."""
    latest = dict[str, str]()
    for pod in evidence.list(POD, Key(POD, "", workspace), everywhere=True):
        # A kubelet writes the condition too, for its static Pods.
        if (
            "PodScheduled" in stored_conditions(pod)
            and "kubernetes.io/config.mirror" not in pod.meta.annotations
        ):
            name = _scheduler_of(pod)
            latest[name] = max(latest.get(name, ""), pod.meta.creation_timestamp)
    return latest


def _lease(evidence: Evidence, beside: Key, component: str) -> Object | None:
    return evidence.get(Key(LEASE, component, beside.workspace, _SYSTEM))


def _its_pods(evidence: Evidence, beside: Key, component: str) -> Follow | None:
    """Follow the component's own Pods, if it runs in Pods and none of them works."""
    pods = evidence.pods(Key(POD, "", beside.workspace, _SYSTEM), {"matchLabels": {"component": component}})
    return (
        Follow(pods, component)
        if pods and all(evidence.health(each).health in BROKEN for each in pods)
        else None
    )


def _down(lapse: Lapse, victim: Key, *clues: Clue) -> Finding:
    key = lapse.lease
    return Finding(
        key,
        f"{key.name} is down, so {_UNDONE[key.name]}: {lapse.text}",
        _start(key.name, key),
        evidence=[Clue("spec", key, lapse.text), *clues],
        since=lapse.since,
        via="" if victim == key else key.name,
        field="spec.renewTime",
        reason="NotRunning",
        same_as=(key.workspace, key.name),
    )


def _suspected(component: str, key: Key, message: str, clue: Clue, since: datetime) -> Finding:
    same_as = key.workspace, component
    return Finding(
        key,
        message,
        _start(component, key),
        evidence=[clue],
        certainty="likely",
        since=since,
        reason="NotRunning",
        same_as=same_as,
    )


def _start(component: str, beside: Key) -> list[Advice]:
    system = Key(POD, "", beside.workspace, _SYSTEM)
    text = f"Start {component} again. With kubeadm it is a static Pod, from /etc/kubernetes/manifests"
    return [steps.kubectl(text, system, "get", "pods", "-l", f"component={component}", "-o", "wide")]


def _unserved(pod: Suspect, name: str, has_worked: bool, clue: Clue, evidence: Evidence) -> Finding:
    key = pod.key
    meant = None if has_worked else closest(name, sorted(_latest_work(evidence, key.workspace)))
    change = evidence.change(pod.obj, "spec.schedulerName", suggested=meant or _DEFAULT)
    state = "has looked at no Pod since" if has_worked else "has never looked at a Pod here"
    return Finding(
        key,
        f"its schedulerName is {name}, and a scheduler of that name {state}",
        [steps.mend(f"Start that scheduler, or name {change.suggested}", change, evidence)],
        change=change,
        evidence=[clue],
        certainty="likely",
        since=parse_time(pod.obj.meta.creation_timestamp),
        reason="NoScheduler",
        same_as=(key.workspace, name),
    )
