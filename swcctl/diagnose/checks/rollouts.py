"""A template has been mended, and its controller does not replace the Pod that the old one broke."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from swcctl.diagnose import steps
from swcctl.diagnose.check import Leads, Weight, check
from swcctl.diagnose.containers import Stage
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.suspects import BROKEN, Suspect, remembered
from swcctl.diagnose.findings import Clue, Finding
from swcctl.diagnose.links.link import mappings_at, text_at, value_at
from swcctl.diagnose.rules.pods import scheduler_objections
from swcctl.model.objects import Json, Object
from swcctl.model.pods import POD
from swcctl.model.verdicts import Advice, Edit

_REVISION = "controller-revision-hash"
_PROBES = ("readinessProbe", "livenessProbe", "startupProbe")
_SETTINGS = ("image", "command", "args", "env", "envFrom", "securityContext")
_ADDED_ON_ADMISSION = ("volumes", "volumeMounts", "tolerations", "imagePullSecrets", "serviceAccountName")
_AS_IN_THE_TEMPLATE = ("image", "command", "args")
"""Defaults and webhooks make a Pod differ in other fields from the very template that it was made from."""


class _RelevantFields(NamedTuple):
    """The template fields that are relevant to a fault."""

    of_the_pod: tuple[str, ...]
    of_the_container: tuple[str, ...]
    event: str = ""
    """The reason of a Warning without which the Pod may only be starting."""


_ON_PLACING = _RelevantFields(
    ("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints", "volumes"), ("resources",)
)
_RELEVANT_FIELDS = {
    Stage.PULLING: _RelevantFields(("imagePullSecrets", "serviceAccountName"), ("image", "imagePullPolicy")),
    Stage.NOT_CREATED: _RelevantFields(("securityContext",), (*_SETTINGS, "volumeMounts")),
    Stage.WAITING: _RelevantFields(("volumes",), (), "FailedMount"),
    Stage.UNREADY: _RelevantFields((), (*_PROBES, *_SETTINGS), "Unhealthy"),
    Stage.CRASHING: _RelevantFields(
        ("securityContext", "volumes", "serviceAccountName"),
        (*_SETTINGS, *_PROBES, "resources", "volumeMounts"),
    ),
}


@check("rollout/stuck-revision", on=POD, weight=Weight.OUTSIDE)
def it_is_of_an_old_revision(pod: Suspect, evidence: Evidence) -> Leads:
    """The template has changed in a field that bears on the Pod's fault, but the Pod is not replaced. A
    StatefulSet waits for it to be ready first, the strategy is `OnDelete`, or a Deployment is paused."""
    owners = (each for each in evidence.owners(pod.obj)[:2] if each.key.kind.group == "apps")
    workload = next((each for each in owners if each.key.kind.name != "ReplicaSet"), None)
    if workload is None or not (why := _why_it_stays(pod, workload, evidence)):
        return
    if not (mended := next(_mended(pod, workload, evidence), None)):
        return
    step = (
        Advice("Resume the rollout", Edit(workload.key, {"spec": {"paused": False}}))
        if workload.key.kind.name == "Deployment"
        else steps.kubectl("Delete it, and it is made anew", pod.key, "delete", steps.target(pod.key))
    )
    yield Finding(
        pod.key,
        f"it is broken on an old revision of {workload.key}, which {why}",
        [step],
        evidence=[Clue("history", workload.key, mended), Clue("status", pod.key, pod.verdict.message)],
        certainty="certain" if any(each.stage is Stage.PULLING for each in pod.containers) else "likely",
        reason="OldRevision",
    )


def _why_it_stays(pod: Suspect, workload: Object, evidence: Evidence) -> str:
    body, kind = _body(evidence, workload), workload.key.kind.name
    if kind == "Deployment":
        return "is paused" if value_at(body, "spec.paused") is True else ""
    if kind == "StatefulSet":
        latest, ordinal = text_at(body, "status.updateRevision"), pod.key.name.rpartition("-")[2]
        partition = value_at(body, "spec.updateStrategy.rollingUpdate.partition")
        is_kept_back = isinstance(partition, int) and ordinal.isdecimal() and int(ordinal) < partition
        is_old = latest and pod.obj.meta.labels.get(_REVISION, latest) != latest
        if not is_old or is_kept_back or _is_latest_broken_too(evidence, workload):
            return ""
    if text_at(body, "spec.updateStrategy.type") == "OnDelete":
        return "replaces only Pods that are deleted"
    is_in_order = kind == "StatefulSet" and text_at(body, "spec.podManagementPolicy") != "Parallel"
    return "replaces no Pod until this one is ready" if is_in_order else ""


@remembered
def _body(_: Evidence, workload: Object) -> Json:
    return workload.body()


@remembered
def _is_latest_broken_too(evidence: Evidence, workload: Object) -> bool:
    latest = text_at(workload.status(), "updateRevision")
    updated = (each for each in evidence.children(workload) if each.meta.labels.get(_REVISION) == latest)
    return any(evidence.health(each).health in BROKEN for each in updated)


def _mended(pod: Suspect, workload: Object, evidence: Evidence) -> Iterator[str]:
    """The changes since the Pod's revision, in the fields that are relevant to its fault."""
    own, new = evidence.revisions(pod.obj).own, value_at(_body(evidence, workload), "spec.template.spec")
    old = value_at(own.template if own else pod.body, "spec")
    warned = {"", *(each.reason for each in evidence.events(pod.obj) if each.type == "Warning")}
    faults = [
        (each.name, _RELEVANT_FIELDS[each.stage]) for each in pod.containers if each.stage in _RELEVANT_FIELDS
    ]
    if scheduler_objections(pod.obj):
        faults = [(name, _ON_PLACING) for name in _containers(old)]
    for name, bearing in faults:
        if bearing.event not in warned:
            continue
        before, after = _containers(old).get(name), _containers(new).get(name)
        pairs = [(field, old, new, "") for field in bearing.of_the_pod]
        # A container that the template lacks was injected.
        pairs += [
            (field, before, after, f"container {name}'s ") for field in bearing.of_the_container if after
        ]
        for field, first, second, whose in pairs:
            was, now = value_at(first, field) or None, value_at(second, field) or None
            # At this point, only a StatefulSet's Pod is known to be of an old revision.
            is_old = workload.key.kind.name == "StatefulSet"
            is_telling = field not in _ADDED_ON_ADMISSION if is_old else field in _AS_IN_THE_TEMPLATE
            if was != now and (own or is_telling):
                yield f"the template has changed {whose}{field}{_from_to(field, was, now)}"


def _containers(spec: Json) -> dict[str, Json]:
    lists = (mappings_at(spec, f"{among}[]") for among in ("initContainers", "containers"))
    return {text_at(each, "name"): each for found in lists for _, each in found}


def _from_to(field: str, was: Any, now: Any) -> str:
    """Show the old and new values of an image only, since other fields may hold credentials."""
    return f" from {was} to {now}" if field == "image" else ""
