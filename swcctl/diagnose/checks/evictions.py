"""Pods that their kubelet evicts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from swcctl.diagnose import steps
from swcctl.diagnose.check import Leads, When, check
from swcctl.diagnose.evidence.events import Event, evictions_under
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.lost_exits import LATELY
from swcctl.diagnose.evidence.suspects import NOT_READY, Suspect, read_pod
from swcctl.diagnose.findings import Clue, Finding, Follow
from swcctl.diagnose.links.link import mappings_at, text_at
from swcctl.diagnose.wording import counted
from swcctl.model.built_in import built_in
from swcctl.model.conditions import stored_conditions
from swcctl.model.keys import Key
from swcctl.model.objects import Json, Object
from swcctl.model.pods import POD
from swcctl.model.quantities import parse_quantity
from swcctl.model.times import parse_time

_OWNERS = tuple(map(built_in, ("ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet")))
_OF_A_VOLUME = re.compile(r'EmptyDir volume "([^"]+)" exceeds')
_OF_A_CONTAINER = re.compile(r"Container (\S+) exceeded its local ephemeral storage limit")
_OF_THE_POD = "exceeds the total limit of containers"
_OVER_ITS_REQUEST = re.compile(
    r"low on resource: (memory|ephemeral-storage)\..*?Container (\S+) was using (\w+)"
)
_MEBIBYTE = 2**20


@check("container/evicted", on=POD)
def it_was_evicted(pod: Suspect, evidence: Evidence) -> Leads:
    """The kubelet has evicted a Pod, or evicts a workload's Pods one after another, even if the newest is
    ready. `change` names the limit or the request that they outgrow."""
    if pod.pod.status.reason == "Evicted":
        yield _finding(pod.obj, "it was evicted", Clue("status", pod.key, pod.verdict.message), evidence)


@check("container/evicted", on=_OWNERS, when=When.RUNNING)
def its_pods_are_evicted(owner: Suspect, evidence: Evidence) -> Leads:
    evicted = [
        each for each in evidence.children(owner.obj) if b'"Evicted"' in each.raw and each.key.kind == POD
    ]
    told = sorted(_from_statuses(evicted), key=lambda each: each.at)
    # StatefulSets and DaemonSets delete a failed Pod at once, so that only Events show the eviction.
    is_limited = b"ephemeral-storage" in owner.obj.raw or b"sizeLimit" in owner.obj.raw
    if not told and is_limited and owner.key.kind.name in ("StatefulSet", "DaemonSet"):
        told = evictions_under(evidence, owner.obj)
    if (
        not told
        or not (now := evidence.now())
        or now - told[-1].at > LATELY
        or owner.verdict.reason == "ScaledToZero"
    ):
        return
    last, count = told[-1], sum(each.times for each in told)
    source = last.source if last.source.key.kind == POD else owner.obj
    if not any(_limits(_spec(source)[1], last.message)):
        node = (
            evidence.get(Key(built_in("Node"), _node(source), owner.key.workspace)) if _node(source) else None
        )
        if node and evidence.health(node).health in NOT_READY:
            yield Follow([node], "spec.nodeName")
            return
        if sum(now - each.at <= LATELY for each in told) < 2:
            return  # The Node was short once, and the Pod has been replaced.
    opening = "its Pods are evicted one after another" if count > 1 else "its last Pod was evicted"
    clue = Clue("status" if source is last.source else "event", last.about, last.message.strip())
    finding = _finding(source, opening, clue, evidence)
    tally = Clue("status", owner.key, f"{counted(count, 'Pod')} evicted")
    yield replace(finding, key=owner.key, evidence=[clue, tally], since=told[0].first_at, reason="Evicted")


def _from_statuses(pods: Sequence[Object]) -> Iterator[Event]:
    for pod in pods:
        status = read_pod(pod).status
        times = [each.last_transition_time for each in stored_conditions(pod).values()]
        if status.reason == "Evicted" and (at := parse_time(max([pod.meta.creation_timestamp, *times]))):
            yield Event(at, pod.key, "Warning", status.reason, status.message, 1, pod, at)


def _finding(source: Object, opening: str, clue: Clue, evidence: Evidence) -> Finding:
    """The finding for an eviction. `source` is the Pod, or the workload that has its template."""
    (prefix, spec), key, change = _spec(source), source.key, None
    if limit := next(_limits(spec, clue.text), None):
        field, what, value = limit
        whole = re.fullmatch(r"(\d{1,15})([A-Za-z]*)", value)
        change = evidence.change(
            source, f"{prefix}.{field}", suggested=whole and f"{int(whole[1]) * 2}{whole[2]}"
        )._replace(is_a_guess=True)
        message = f"{opening} for writing more than the {what} of {value}"
        advice = [steps.mend("Raise the limit as far as it needs, or have it write less", change, evidence)]
    else:
        message, node = f"{opening}: {clue.text.strip()}", _node(source)
        advice = [
            steps.on_the_cluster("See what its Node is short of", key, "describe", f"node/{node}")
        ] * bool(node)
        if (said := _OVER_ITS_REQUEST.search(clue.text)) and (used := parse_quantity(said[3])):
            for path in (
                path for path, each in mappings_at(spec, "containers[]") if each.get("name") == said[2]
            ):
                enough = f"{-(-used // _MEBIBYTE)}Mi"
                change = evidence.change(
                    source, f"{prefix}.{path}.resources.requests.{said[1]}", suggested=enough
                )
                advice.insert(
                    0, steps.mend("Request what it uses, so that it gets a Node with room", change, evidence)
                )
    same_as = evidence.source(source).key, change and change.path
    return Finding(key, message, advice, change=change, evidence=[clue], same_as=same_as)


def _limits(spec: Json, message: str) -> Iterator[tuple[str, str, str]]:
    """The field of each limit that the kubelet says was exceeded, what to call it, and its value."""
    if said := _OF_A_VOLUME.search(message):
        for path, volume in mappings_at(spec, "volumes[]"):
            if volume.get("name") == said[1] and (size := text_at(volume, "emptyDir.sizeLimit")):
                yield f"{path}.emptyDir.sizeLimit", f"{said[1]} volume's sizeLimit", size
    elif (said := _OF_A_CONTAINER.search(message)) or _OF_THE_POD in message:
        for path, each in (*mappings_at(spec, "containers[]"), *mappings_at(spec, "initContainers[]")):
            size = text_at(each, "resources.limits.ephemeral-storage")
            if size and (not said or said[1] == each.get("name")):
                yield f"{path}.resources.limits.ephemeral-storage", "ephemeral-storage limit", size


def _spec(source: Object) -> tuple[str, Json]:
    field = "spec" if source.key.kind == POD else "spec.template.spec"
    return next(mappings_at(source.body(), field), (field, {}))


def _node(source: Object) -> str:
    return read_pod(source).spec.node_name if source.key.kind == POD else ""
