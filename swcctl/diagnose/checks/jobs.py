"""Jobs that never end because a sidecar keeps running after the work is done."""

import json
import re
from collections.abc import Sequence
from datetime import timedelta

from swcctl.diagnose import steps
from swcctl.diagnose.check import Leads, Weight, check
from swcctl.diagnose.containers import Role, Stage
from swcctl.diagnose.evidence.changes import at
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.json_patches import pointer
from swcctl.diagnose.evidence.suspects import Container, Suspect
from swcctl.diagnose.findings import Change, Clue, Finding
from swcctl.diagnose.links.link import mappings_at, text_at
from swcctl.model.built_in import built_in
from swcctl.model.objects import Json, Object
from swcctl.model.pods import POD
from swcctl.model.times import format_age, parse_time
from swcctl.model.verdicts import Advice

JOB = built_in("Job")
_TIME_TO_STOP = timedelta(seconds=30)
"""Some sidecars watch the work, and end soon after it."""
_LONGER_THAN_OTHER_WORK = timedelta(hours=1)
_NAMED_AS_A_HELPER = re.compile(r"proxy|sidecar|agent|exporter|shipper|forwarder|collector|tunnel")
_NAMED_AS_A_PROXY = re.compile(r"proxy|sidecar|tunnel")
_OF_A_SERVER = ("ports", "readinessProbe", "livenessProbe")


@check("status/reported", on=JOB, weight=Weight.HINT)
def it_is_at_work(job: Suspect, evidence: Evidence) -> Leads:
    if job.verdict.reason == "Active":
        argv = "wait", "--for=condition=Complete", steps.target(job.key)
        yield Finding(
            job.key, job.verdict.message, [steps.kubectl("Wait for it", job.key, *argv)], is_passing=True
        )


@check("status/reported", on=POD, weight=Weight.HINT)
def some_of_its_work_is_done(pod: Suspect, evidence: Evidence) -> Leads:
    # A Pod is not ready once a container has ended, and its phase follows the last one's by a moment.
    stages = {each.stage for each in pod.containers if each.standing.role is Role.APP}
    if stages - {Stage.READY} == {Stage.DONE} and pod.verdict.reason == "Running":
        step = steps.kubectl("Wait for it", pod.key, "get", steps.target(pod.key), "--watch")
        yield Finding(pod.key, pod.verdict.message, [step], is_passing=True)


@check("job/held-by-sidecar", on=POD, weight=Weight.OUTSIDE)
def a_sidecar_runs_on(pod: Suspect, evidence: Evidence) -> Leads:
    """The work of a Job's Pod has ended, and a sidecar keeps the Pod running. That is certain of a container
    that was injected. One of the Job's own must look like a server or a helper, or else have outlived the
    first container by an hour."""
    containers = [each for each in pod.containers if each.standing.role is Role.APP]
    done = [each for each in containers if each.stage is Stage.DONE]
    running = [each for each in containers if each.status.state.running]
    if not (done and running) or len(done) + len(running) < len(containers):
        return
    job = next((each for each in evidence.owners(pod.obj)[:1] if each.key.kind == JOB), None)
    ends = [parse_time(each.last_exit.finished_at) for each in done if each.last_exit]
    ended, now = max(filter(None, ends), default=None), evidence.now()
    if not (job and ended and now) or now - ended < _TIME_TO_STOP:
        return
    own = [text_at(each, "name") for _, each in mappings_at(job.body(), "spec.template.spec.containers[]")]
    if not any(each.name in own for each in done):
        return
    declared = [each for each in running if each.name in own]
    is_first_done = any(each.name == own[0] for each in done)
    # The work comes first, and may well have a port. Only a proxy is often put before it.
    if not (is_first_done or _NAMED_AS_A_PROXY.search(own[0])):
        return
    has_outlived = is_first_done and now - ended > _LONGER_THAN_OTHER_WORK
    if not (all(map(_looks_like_a_sidecar, declared)) or has_outlived):
        return
    sidecar = (declared or running)[0]
    change = evidence.change(pod.obj, f"{sidecar.path}.restartPolicy")
    yield Finding(
        pod.key,
        f"{_named(done)} finished {format_age((now - ended).total_seconds())} ago, but {job.key} cannot end"
        f" while {_named(running)} {'run' if running[1:] else 'runs'} on",
        [
            _to_make_it_native(sidecar, change, evidence) if declared else _to_stop_injection(job, evidence),
            steps.kubectl("Remove this run, whose work is done", job.key, "delete", steps.target(job.key)),
        ],
        change=change,
        evidence=[
            *(Clue("status", pod.key, f"{each.who} exited with code 0") for each in done),
            *(
                Clue("spec", job.key, f"its template has no container {each.name}, so that was injected")
                for each in running
                if each.name not in own
            ),
        ],
        certainty="likely" if declared else "certain",
        since=ended,
        reason="HeldBySidecar",
    )


def _looks_like_a_sidecar(container: Container) -> bool:
    return bool(_NAMED_AS_A_HELPER.search(container.name) or any(map(container.spec.get, _OF_A_SERVER)))


def _named(containers: Sequence[Container]) -> str:
    return f"container{'s' if containers[1:] else ''} {', '.join(each.name for each in containers)}"


def _to_make_it_native(sidecar: Container, change: Change, evidence: Evidence) -> Advice:
    text = f"Move {sidecar.name} to initContainers with restartPolicy: Always, so that it stops with the work"
    owner = evidence.get(change.key)
    if owner is None or owner.key.kind.name != "CronJob" or change.made_by:
        return steps.mend(text, change, evidence)
    spec, container = pointer(change.path[:-3]), pointer(change.path[:-1])
    patch: list[Json] = [{"op": "add", "path": f"{container}/restartPolicy", "value": "Always"}]
    if not at(owner.body(), (*change.path[:-3], "initContainers")):
        patch.append({"op": "add", "path": f"{spec}/initContainers", "value": []})
    patch.append({"op": "move", "from": container, "path": f"{spec}/initContainers/-"})
    written = json.dumps(patch, separators=(",", ":"))
    return steps.kubectl(text, owner.key, "patch", steps.target(owner.key), "--type", "json", "-p", written)


def _to_stop_injection(job: Object, evidence: Evidence) -> Advice:
    text = "Tell the injector, by its mark on the Pod template, to add a native sidecar or none"
    return steps.alter(text, evidence.source(job))
