"""A PodDisruptionBudget that keeps a Node from being drained, or that protects nothing."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from swcctl.diagnose import steps
from swcctl.diagnose.check import Leads, When, check
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.pods import selects
from swcctl.diagnose.evidence.suspects import BROKEN, Suspect, read_pod, remembered
from swcctl.diagnose.findings import Clue, Finding
from swcctl.diagnose.links.link import mappings_at, text_at, value_at
from swcctl.diagnose.links.references import owner_of
from swcctl.diagnose.spelling import Names
from swcctl.diagnose.wording import counted
from swcctl.model.built_in import built_in
from swcctl.model.keys import Key
from swcctl.model.objects import Json, Object
from swcctl.model.pods import POD
from swcctl.model.verdicts import Advice, Edit, Health

BUDGET, NODE = built_in("PodDisruptionBudget"), built_in("Node")
_WORKLOADS = tuple(map(built_in, ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job", "CronJob")))
_TAINTS_OF_A_DRAIN = ("ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "karpenter.sh/disruption")
"""Node autoscalers drain a Node without cordoning it."""
_LEFT_BY_A_DRAIN = ("DaemonSet", "Node")
"""The owners of Pods that a drain does not evict. A Node owns its static Pods."""


@check("budget/blocks-drain", on=BUDGET, when=When.RUNNING)
def it_holds_a_pod_on_a_cordoned_node(budget: Suspect, evidence: Evidence) -> Leads:
    """A Pod on a cordoned Node cannot be evicted, and waiting will not help: the budget needs every Pod,
    or too many are broken, or a second budget selects the Pod too."""
    draining = {each.key.name for each in evidence.lookup(NODE, budget.key, _is_draining, True)}
    pods = evidence.selected(budget) if draining else ()
    if not (to_evict := [each for each in pods if _must_be_evicted(each, draining)]):
        return
    healthy, needed, expected, allowed = (
        count if isinstance(count := value_at(budget.body, f"status.{name}"), int) else 0
        for name in ("currentHealthy", "desiredHealthy", "expectedPods", "disruptionsAllowed")
    )
    ready = [each for each in to_evict if evidence.health(each).health is Health.READY]
    broken = [each for each in pods if evidence.health(each).health in BROKEN]
    lets_unready_go = healthy >= needed > 0 or (
        text_at(budget.body, "spec.unhealthyPodEvictionPolicy") == "AlwaysAllow"
    )
    others = _other_budgets(budget, to_evict[0].meta.labels, evidence)
    if others:
        fault = f"{others[0].key} selects it too, and a Pod with two budgets cannot be evicted"
        step = steps.alter("Narrow its selector, or delete one of the two", evidence.source(budget.obj))
        finding = _blocking(budget, to_evict, fault, [step], evidence)
        both = frozenset([budget.key, *(each.key for each in others)])
        yield replace(finding, change=evidence.change(budget.obj, "spec.selector"), same_as=both)
    elif allowed or not expected:
        return
    elif ready and needed >= expected:
        yield _needing_every_pod(budget, ready, expected, evidence)
    elif ready and expected - len(broken) <= needed:
        fault = f"it needs {needed} of {counted(expected, 'Pod')} ready, and {broken[0].key} is broken"
        key = broken[0].key
        step = steps.kubectl("Mend that Pod, and the drain goes on", key, "describe", steps.target(key))
        yield _blocking(budget, ready, fault, [step], evidence)
    elif not lets_unready_go and (held := [each for each in to_evict if each in broken]):
        change = evidence.change(budget.obj, "spec.unhealthyPodEvictionPolicy", suggested="AlwaysAllow")
        fault = f"it needs {needed} ready and has {healthy}, so it keeps even a broken Pod"
        step = steps.mend("Let Pods that are not ready be evicted", change, evidence)
        yield replace(_blocking(budget, held, fault, [step], evidence), change=change)


def _needing_every_pod(budget: Suspect, held: Sequence[Object], expected: int, evidence: Evidence) -> Finding:
    least = value_at(budget.body, "spec.minAvailable")
    field, suggested = ("maxUnavailable", 1) if least is None else ("minAvailable", expected - 1)
    change = evidence.change(budget.obj, f"spec.{field}", suggested=suggested)
    text = "Let one Pod go at a time" if expected > 1 else "Let its only Pod go, which stops it for a moment"
    advice, workload = [steps.mend(text, change, evidence)], evidence.source(held[0])
    has_them_all = value_at(workload.body(), "spec.replicas") == expected
    if isinstance(least, int) and workload.key.kind.name == "Deployment" and has_them_all:
        more = Edit(workload.key, {"spec": {"replicas": least + 1}})
        advice.insert(0, Advice("Run a Pod more than it needs, so that one can go", more))
    fault = f"{field} {change.spelled_value} with {counted(expected, 'Pod')} allows no eviction"
    return replace(_blocking(budget, held, fault, advice, evidence), change=change)


def _blocking(
    budget: Suspect, held: Sequence[Object], fault: str, advice: Sequence[Advice], evidence: Evidence
) -> Finding:
    node = Key(NODE, read_pod(held[0]).spec.node_name, budget.key.workspace)
    return Finding(
        budget.key,
        f"it would stop a drain of {node} from evicting {held[0].key}: {fault}",
        advice,
        evidence=[
            Clue("status", budget.key, budget.verdict.message),
            Clue("spec", node, "it takes no new Pods"),
        ],
        reason="BlocksDrain",
        accounts=False,
    )


def _is_draining(node: Object) -> list[bool]:
    spec = value_at(node.body(), "spec")
    taints = (each.get("key") for _, each in mappings_at(spec, "taints[]"))
    return [value_at(spec, "unschedulable") is True or any(each in _TAINTS_OF_A_DRAIN for each in taints)]


def _must_be_evicted(pod: Object, draining: set[str]) -> bool:
    """Whether a drain must evict the Pod.

    The API server asks no budget about a Pod that has not started, has ended or is being deleted.
    """
    read, owner = read_pod(pod), owner_of(pod)
    stays = owner is not None and owner.kind in _LEFT_BY_A_DRAIN
    return read.spec.node_name in draining and read.status.phase == "Running" and not (pod.deleting or stays)


def _other_budgets(budget: Suspect, labels: dict[str, str], evidence: Evidence) -> list[Object]:
    return [
        each
        for term in (None, *labels.items())
        for each in evidence.lookup(BUDGET, budget.key, _by_a_required_label, term)
        if each.key != budget.key
        and isinstance(selector := value_at(each.body(), "spec.selector"), dict)
        and selects(selector, labels)
    ]


def _by_a_required_label(budget: Object) -> list[Hashable]:
    return [max(_labels(budget.body(), "spec.selector.matchLabels").items(), default=None)]


@check("budget/selects-nothing", on=BUDGET, when=When.ALWAYS & ~When.DELETING)
def it_selects_no_pod(budget: Suspect, evidence: Evidence) -> Leads:
    """The budget's selector matches no Pod, and no workload's template. A budget is no finding if its
    workload is only scaled to zero, or if an operator owns it."""
    key, selector = budget.key, value_at(budget.body, "spec.selector")
    if value_at(budget.body, "status.expectedPods") or owner_of(budget.obj):
        return
    if evidence.selected(budget):
        return
    place, wanted = Key(POD, "", key.workspace, key.namespace), _labels(selector, "matchLabels")
    if isinstance(selector, dict) and _workload_of(selector, place, evidence):
        return
    # Nothing can evict a Pod that two budgets select.
    unguarded = (
        (labels, workload)
        for labels, workload in _meant(budget, wanted, place, evidence)
        if not _other_budgets(budget, _template_labels(workload), evidence)
    )
    meant = next(unguarded, None)
    # Its workload may be in a file that was not given, unless the controller has counted.
    if not (meant or budget.verdict.reason == "NoPods"):
        return
    change = evidence.change(budget.obj, "spec.selector")
    advice = [steps.kubectl("See which labels the Pods have", key, "get", "pods", "--show-labels")]
    if meant:
        labels, workload = meant
        change = change._replace(suggested={"matchLabels": labels})
        patch: Json = {"matchLabels": dict.fromkeys(wanted) | labels}
        patch |= {"matchExpressions": None} if value_at(selector, "matchExpressions") else {}
        advice = [Advice(f"Select the Pods of {workload.key}", Edit(key, {"spec": {"selector": patch}}))]
    spelled = ",".join(f"{name}={value}" for name, value in wanted.items())
    fault = f"no Pod matches its selector {spelled}".strip() if selector is not None else "it has no selector"
    yield Finding(
        key, f"it protects nothing, since {fault}", advice, change=change, reason="NoPods", accounts=False
    )


def _meant(
    budget: Suspect, wanted: dict[str, str], place: Key, evidence: Evidence
) -> Iterator[tuple[dict[str, str], Object]]:
    """The selectors that may have been intended: with a typo corrected, or that of the workload the budget is
    named after.
    """
    for name, value in wanted.items():
        if near := _values(evidence, place, name).closest(value):
            labels = wanted | {name: near}
            if workload := _workload_of({"matchLabels": labels}, place, evidence):
                yield labels, workload
    for kind in _WORKLOADS[:2]:
        for name in dict.fromkeys([budget.key.name, budget.key.name.rpartition("-")[0]]):
            workload = evidence.get(Key(kind, name, place.workspace, place.namespace)) if name else None
            if workload and (labels := _labels(workload.body(), "spec.selector.matchLabels")):
                yield labels, workload


def _workload_of(selector: Json, place: Key, evidence: Evidence) -> Object | None:
    terms: list[Hashable] = [None, *_labels(selector, "matchLabels").items()]
    for kind in _WORKLOADS:
        fewest = min((evidence.lookup(kind, place, _by_template, term) for term in terms), key=len)
        if found := next((each for each in fewest if selects(selector, _template_labels(each))), None):
            return found
    return None


@remembered
def _values(evidence: Evidence, place: Key, label: str) -> Names:
    workloads = (each for kind in _WORKLOADS for each in evidence.lookup(kind, place, _by_template, None))
    return Names(filter(None, (_template_labels(each).get(label) for each in workloads)))


def _by_template(workload: Object) -> list[Hashable]:
    """Index workloads by their template's labels, except a Deployment's ReplicaSets."""
    owner = owner_of(workload)
    return [] if owner and owner.kind == "Deployment" else [None, *_template_labels(workload).items()]


def _template_labels(workload: Object) -> dict[str, str]:
    spec = "spec.jobTemplate.spec" if workload.key.kind.name == "CronJob" else "spec"
    return _labels(workload.body(), f"{spec}.template.metadata.labels")


def _labels(body: Json, path: str) -> dict[str, str]:
    labels = value_at(body, path)
    return {name: str(value) for name, value in labels.items()} if isinstance(labels, dict) else {}
