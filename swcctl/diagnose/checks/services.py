"""Services with no ready Pod or no address. A Service's own status never reports missing Pods."""

import re
from collections.abc import Hashable, Iterator, Sequence
from datetime import timedelta

from swcctl.diagnose import steps
from swcctl.diagnose.check import Leads, When, check
from swcctl.diagnose.evidence.backends import (
    SERVICE,
    front_of,
    is_vouched_for,
    pods_behind,
    ready_behind,
    workloads_behind,
)
from swcctl.diagnose.evidence.events import telling_warning
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.gaps import may_be_kedas, owner_left_out
from swcctl.diagnose.evidence.pods import by_labels
from swcctl.diagnose.evidence.starting import is_within
from swcctl.diagnose.evidence.superseded import without_superseded
from swcctl.diagnose.evidence.suspects import Suspect, has_finished, read_pod, remembered
from swcctl.diagnose.findings import Clue, Finding, Follow
from swcctl.diagnose.links.link import text_at, value_at
from swcctl.diagnose.links.references import is_built_in, owner_of
from swcctl.diagnose.spelling import Names, are_numbered
from swcctl.model.built_in import built_in
from swcctl.model.keys import Key
from swcctl.model.objects import Json, Object
from swcctl.model.pods import POD
from swcctl.model.times import parse_time
from swcctl.model.verdicts import Advice, Edit, Health

DEPLOYMENT = built_in("Deployment")
_STATEFUL_SET = built_in("StatefulSet")
_AUTOSCALERS = (("ScaledObject", "keda.sh"), ("HorizontalPodAutoscaler", "autoscaling"))
_CLOSE_ENOUGH, _CLOSE_AS_A_WORD = 0.75, 0.65
_CONTROL_PLANE = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
_TO_GET_AN_ADDRESS = timedelta(minutes=5)
_MOST_COMPARED = 50
_TELLS_APART = re.compile(r"role|leader|primary|master|(?:^|/)(?:app|name|component)$")
_SCALED_FROM = re.compile(r" from (\d{1,9})\b")
_SCALED_TO_ZERO = re.compile(r"Scaled down .* to 0\b")


@check(on=SERVICE, when=When.ALWAYS)
def its_pods_are_not_ready(service: Suspect, evidence: Evidence) -> Leads:
    pods = pods_behind(evidence, service.obj)
    if pods and not ready_behind(evidence, service.obj):
        yield Follow(without_superseded(evidence, pods), "spec.selector", accounts=False)
    elif _has_no_pods(evidence, service):
        # A workload with no status, or one that reports Pods, shows only that these files hold no Pods.
        awake = [each for each in workloads_behind(evidence, service.obj) if not _is_at_zero(each)]
        if awake and all(
            evidence.health(each).health not in (Health.READY, Health.UNKNOWN) for each in awake
        ):
            yield Follow(awake, "spec.selector", accounts=False)


@check("service/no-pods", on=SERVICE, when=When.ALWAYS)
def it_selects_nothing(service: Suspect, evidence: Evidence) -> Leads:
    """The Service's selector matches no Pod, and no workload's template. Where a wrong key, a wrong value or
    one label too many keeps it from a workload's Pods, `change` suggests the selector that has them. It is no
    fault if an operator's ready object owns the Service."""
    key, labels = service.key, front_of(evidence, service.obj).selector
    if not _has_no_pods(evidence, service) or workloads_behind(evidence, service.obj):
        return
    if _is_for_kubernetes_itself(service, labels):
        return
    if service.was_stored and not _would_show_its_pods(evidence, key):
        return
    # A Job's Service outlasts its Pods.
    ended = evidence.pods(key, {"matchLabels": labels})
    if ended and all(read_pod(each).status.phase == "Succeeded" for each in ended):
        return
    advice = [
        steps.kubectl("Compare the selector with the Pods' labels", key, "get", "pods", "--show-labels")
    ]
    change, clues = evidence.change(service.obj, "spec.selector"), []
    if meant := _meant(key, labels, evidence):
        fixed, pod = meant
        change = change._replace(suggested=fixed)
        clues = [Clue("spec", pod.key, f"{pod.key} has the labels {_spelled(fixed)}")]
        patch = {name: fixed.get(name) for name in labels | fixed if labels.get(name) != fixed.get(name)}
        text = f"Did you mean {_spelled(fixed)}, as {pod.key} has?"
        advice.insert(0, Advice(text, Edit(key, {"spec": {"selector": patch}})))
    yield Finding(
        key,
        f"{key} selects no Pod: none has the labels {_spelled(labels)}",
        advice,
        change=change,
        evidence=clues,
        field="spec.selector",
        reason="NoPods",
        accounts=False,
    )


@check("service/scaled-to-zero", on=SERVICE, when=When.ALWAYS)
def its_workload_is_at_zero(service: Suspect, evidence: Evidence) -> Leads:
    """The workload behind the Service has no replicas. That is no fault if an operator's ready object owns
    it, or if an autoscaler such as KEDA scales it up from zero."""
    workloads = workloads_behind(evidence, service.obj) if _has_no_pods(evidence, service) else ()
    if not all(map(_is_at_zero, workloads)):
        return
    if any(_may_be_meant(each, evidence) or _wakes_on_demand(each, evidence) for each in workloads):
        return
    for workload in workloads[:1]:
        scaled = [each for each in evidence.events(workload) if _SCALED_TO_ZERO.match(each.message)][-1:]
        before = next((int(count) for each in scaled for count in _SCALED_FROM.findall(each.message)), 0)
        change = evidence.change(workload, "spec.replicas", suggested=before or 1)._replace(
            is_a_guess=not before
        )
        yield Finding(
            service.key,
            f"{service.key} selects no Pod, since {workload.key} is scaled to zero",
            [
                steps.mend(
                    f"If it should serve, scale it {f'back to {before}' if before else 'up'}",
                    change,
                    evidence,
                )
            ],
            change=change,
            evidence=[each.clue for each in scaled],
            since=next((each.at for each in scaled), None),
            field="spec.selector",
            reason="NoPods",
            accounts=False,
        )


@check("service/no-address", on=SERVICE)
def its_load_balancer_has_no_address(service: Suspect, evidence: Evidence) -> Leads:
    """A Service of type LoadBalancer has no address. The finding quotes its controller's error, or says that
    no controller has taken it up. The first five minutes are no fault unless there is an error."""
    key, created = service.key, service.obj.meta.creation_timestamp
    if service.verdict.reason != "NoAddress" or value_at(service.body, "spec.externalIPs"):
        return
    events, kind = evidence.events(service.obj), text_at(service.body, "spec.loadBalancerClass")
    describe = steps.kubectl("See what its controller says", key, "describe", steps.target(key))
    if error := telling_warning(events):
        message = f"its load balancer gets no address: {error.message}"
        yield Finding(key, message, [describe], evidence=[error.clue], since=error.first_at)
    elif is_within(evidence, service.obj, created, _TO_GET_AN_ADDRESS):
        yield Finding(key, "its load balancer is being made", [describe], is_passing=True)
    elif events or service.obj.meta.finalizers:
        yield Finding(key, "a controller has taken it up, and has given it no address", [describe])
    else:
        change = evidence.change(service.obj, "spec.type", suggested="NodePort")._replace(is_a_guess=True)
        whose = f"no controller of class {kind}" if kind else "no controller"
        text = "Install a load balancer controller, or reach it through a port of each Node"
        yield Finding(
            key,
            f"its type is LoadBalancer, and {whose} has given it an address",
            [describe if kind else steps.mend(text, change, evidence)],
            change=evidence.change(service.obj, "spec.loadBalancerClass") if kind else change,
            certainty="likely",
            since=parse_time(created),
            same_as=(key.workspace, kind),
        )


def _has_no_pods(evidence: Evidence, service: Suspect) -> bool:
    return pods_behind(evidence, service.obj) == [] and not _may_be_meant(service.obj, evidence)


def _would_show_its_pods(evidence: Evidence, service: Key) -> bool:
    """Whether a dump holds the Pods, or what would make them. It may have Deployments and no StatefulSets."""
    if evidence.knows(POD, service):
        return True
    namesake = Key(DEPLOYMENT, service.name, service.workspace, service.namespace)
    return evidence.knows(DEPLOYMENT, service) and bool(
        evidence.knows(_STATEFUL_SET, service) or evidence.get(namesake)
    )


def _may_be_meant(obj: Object, evidence: Evidence) -> bool:
    return is_vouched_for(obj, evidence) or owner_left_out(evidence, obj) is not None


def _is_at_zero(workload: Object) -> bool:
    return bool(value_at(workload.body(), "spec.replicas") == 0)


def _wakes_on_demand(workload: Object, evidence: Evidence) -> bool:
    key = workload.key
    kinds = filter(None, (evidence.catalog.named(*each) for each in _AUTOSCALERS))
    scalers = (evidence.lookup(kind, key, _by_what_it_wakes, (key.kind.name, key.name)) for kind in kinds)
    return any(scalers) or may_be_kedas(evidence, workload)


def _by_what_it_wakes(scaler: Object) -> Iterator[Hashable]:
    """Index autoscalers that can scale from zero by their target. A plain HPA cannot."""
    body = scaler.body()
    if not is_built_in(scaler.key.kind) or owner_of(scaler) or value_at(body, "spec.minReplicas") == 0:
        yield (
            text_at(body, "spec.scaleTargetRef.kind") or "Deployment",
            text_at(body, "spec.scaleTargetRef.name"),
        )


def _meant(service: Key, labels: Json, evidence: Evidence) -> tuple[Json, Object] | None:
    """The selector that was probably meant, and a Pod of the one workload that it selects."""
    place = Key(POD, "", service.workspace, service.namespace)
    wanted = {name: str(value) for name, value in labels.items()}
    typos = [_values(evidence, place, name).closest(wanted[name], at_least=_CLOSE_ENOUGH) for name in wanted]
    typos = [
        each
        for each, value in zip(typos, wanted.values(), strict=True)
        if each
        and not (are_numbered(each, value) or _only_share_a_word(each, value))
        and not _are_two_apps(evidence, service, value, each)
    ]
    for value in filter(None, dict.fromkeys([service.name, *wanted.values(), *typos])):
        for pod in evidence.lookup(POD, place, _by_label_value, value)[:1]:
            fixed = _fitted(wanted, pod.meta.labels, service.name, typos)
            pods = evidence.pods(place, {"matchLabels": fixed}) if fixed else ()
            if pods and _are_of_one_workload(pods[:_MOST_COMPARED], evidence):
                return fixed, pod
    return None


def _are_two_apps(evidence: Evidence, service: Key, ours: str, theirs: str) -> bool:
    """Whether each label value has a Service of its name. A typo is seldom made twice, as a name too."""
    other = Key(SERVICE, theirs, service.workspace, service.namespace)
    return ours == service.name and bool(evidence.get(other))


def _only_share_a_word(one: str, other: str) -> bool:
    """Whether two names are similar only through a shared word, as `pay-backend` and `tax-backend` are."""
    ours, theirs = one.split("-"), other.split("-")
    own = "".join(word for word in ours if word not in theirs)
    its = "".join(word for word in theirs if word not in ours)
    return bool(own and its) and own != its and not Names([own]).closest(its, at_least=_CLOSE_AS_A_WORD)


def _is_for_kubernetes_itself(service: Suspect, labels: Json) -> bool:
    """Whether the Service is for a control plane component.

    Monitoring adds these to any cluster, even where the components run outside Pods.
    """
    is_kubernetes = labels.get("component") in _CONTROL_PLANE or labels.get("k8s-app") == "kube-proxy"
    return is_kubernetes and service.key.namespace == "kube-system"


def _fitted(wanted: Json, theirs: dict[str, str], service: str, typos: Sequence[str | None]) -> Json:
    """The selector corrected to match a Pod's labels.

    Empty if a label has an unrelated value, as `role=primary` has while there is only a replica.
    """
    fixed = {}
    for name, value in wanted.items():
        if name in theirs and theirs[name] in (value, service, *typos):
            fixed[name] = theirs[name]
        elif name in theirs:
            return {}
        elif _TELLS_APART.search(name) and value not in theirs.values():
            return {}  # Without it, calls would go to replicas, or to another app.
        elif other := next((each for each in theirs if theirs[each] in (value, service)), ""):
            fixed[other] = theirs[other]
    return fixed


def _are_of_one_workload(pods: Sequence[Object], evidence: Evidence) -> bool:
    return len({evidence.source(pod).key for pod in pods}) == 1


def _by_label_value(pod: Object) -> Iterator[Hashable]:
    yield from () if has_finished(pod) else pod.meta.labels.values()


@remembered
def _values(evidence: Evidence, place: Key, label: str) -> Names:
    return Names(pod.meta.labels[label] for pod in evidence.index(POD, place, by_labels).get(label, ()))


def _spelled(labels: Json) -> str:
    return ",".join(f"{name}={value}" for name, value in labels.items())
