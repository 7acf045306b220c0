"""Pods and workloads that are still starting. `explain` says so, and `triage` finds nothing."""

from datetime import timedelta

from swcctl.diagnose import steps
from swcctl.diagnose.check import Leads, Weight, check
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.starting import is_only_starting, is_within
from swcctl.diagnose.evidence.suspects import Suspect, has_finished
from swcctl.diagnose.findings import Finding
from swcctl.diagnose.links.link import value_at
from swcctl.model.built_in import built_in
from swcctl.model.conditions import stored_conditions
from swcctl.model.pods import POD
from swcctl.model.verdicts import Health

_WORKLOADS = tuple(map(built_in, ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet")))
_TO_CATCH_UP = 30
"""Seconds for a controller to count a Pod that has turned ready, and to take its next step."""


@check("status/reported", on=POD, weight=Weight.HINT)
def it_is_starting(pod: Suspect, evidence: Evidence) -> Leads:
    if is_only_starting(evidence, pod):
        step = steps.kubectl("Wait for it", pod.key, "wait", "--for=condition=Ready", steps.target(pod.key))
        yield Finding(pod.key, f"it is starting: {pod.verdict.message}", [step], is_passing=True)


@check("status/reported", on=_WORKLOADS, weight=Weight.HINT)
def it_is_between_two_steps(workload: Suspect, evidence: Evidence) -> Leads:
    if workload.verdict.health is not Health.PROGRESSING:
        return
    below = evidence.children(workload.obj)
    below = [*below, *(pod for each in below if each.key.kind != POD for pod in evidence.children(each))]
    pods = [each for each in below if each.key.kind == POD and not each.deleting and not has_finished(each)]
    turned = [
        (ready.last_transition_time, pod)
        for pod in pods
        if (ready := stored_conditions(pod).get("Ready")) and ready.holds
    ]
    if not pods or len(turned) < len(pods):
        return
    at, pod = max(turned, key=lambda each: each[0])
    wait = value_at(workload.body, "spec.minReadySeconds")
    seconds = _TO_CATCH_UP + (min(wait, 2**31) if isinstance(wait, int) and wait > 0 else 0)
    if is_within(evidence, pod, at, timedelta(seconds=seconds)):
        key = workload.key
        step = steps.kubectl("Wait for it", key, "get", steps.target(key), "--watch")
        yield Finding(key, f"its Pods are ready: {workload.verdict.message}", [step], is_passing=True)
