import pytest

from swcctl.controllers.workspacestatus.pods import leading_pod, pod_state
from swcctl.controllers.workspacestatus.reconcile import health_of_phase
from tests.support.apps import UP, container, pod
from tests.support.bodies import DELETING, as_object

DONE = container(terminated={"exitCode": 0, "reason": "Completed"})
CRASHING = container(waiting={"reason": "CrashLoopBackOff"})


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (pod(), "Running"),
        (pod(containers=(), status={"phase": "Pending"}), "Pending"),
        (pod(containers=(), status={"phase": ""}), "Pending"),
        (pod(containers=(), status={"phase": "Failed", "reason": "Evicted"}), "Evicted"),
        (pod(init=[DONE]), "Running"),
        (pod(init=[container(terminated={"exitCode": 1, "reason": "Error"})]), "Init:Error"),
        (pod(init=[container(terminated={"exitCode": 137, "signal": 9})]), "Init:Signal:9"),
        (pod(init=[container(terminated={"exitCode": 2})]), "Init:ExitCode:2"),
        (pod(init=[CRASHING], containers=[CRASHING]), "Init:CrashLoopBackOff"),
        (pod(init=[DONE, container(waiting={"reason": "PodInitializing"})]), "Init:1/2"),
        (pod(init=[container(waiting={})]), "Init:0/1"),
        (pod(init=[container(started=True, running={})]), "Init:0/1"),
        (pod(init=[container(started=True, running={})], sidecar=True), "Running"),
        (pod(init=[container(running={})], sidecar=True), "Init:0/1"),
        (pod(containers=[UP, CRASHING, DONE]), "CrashLoopBackOff"),
        (pod(containers=[container(terminated={"exitCode": 137, "reason": "OOMKilled"})]), "OOMKilled"),
        (pod(containers=[container(terminated={"exitCode": 143, "signal": 15})]), "Signal:15"),
        (pod(containers=[container(terminated={"exitCode": 3})]), "ExitCode:3"),
        (pod(containers=[DONE]), "Completed"),
        (pod(containers=[DONE, UP]), "Running:1/2"),
        (pod(containers=[UP, container(running={})]), "Running:1/2"),
        (pod(containers=[container(waiting={})]), "Running:0/1"),
        (pod(containers=[UP | {"lastState": {"terminated": {"exitCode": 1}}}]), "Running"),
        (pod(init=[CRASHING], **DELETING), "Terminating"),
    ],
)
def test_pod_reason(body, reason):
    assert pod_state(as_object(body)).reason == reason


def born(name, day, **more):
    return pod(name, creationTimestamp=f"2026-01-0{day}T00:00:00Z", **{"containers": [CRASHING], **more})


@pytest.mark.parametrize(
    "pods",
    [
        [born("z", 1, containers=[UP]), born("a", 2)],
        [born("z", 1), born("a", 2, **DELETING)],
        [born("z", 2), born("a", 1)],
        [born("a", 1), born("z", 1)],
    ],
)
def test_the_first_of_each_pair_leads_in_either_order(pods):
    objects = [as_object(body) for body in pods]
    assert leading_pod(objects) == leading_pod(reversed(objects)) == objects[0]


@pytest.mark.parametrize(
    ("health", "phases"),
    [
        ("ready", "Running"),
        ("suspended", "Stopped"),
        (
            "failed",
            "NotRunning Failed Evicted OOMKilled ErrImagePull Init:CrashLoopBackOff Signal:9 ExitCode:1",
        ),
        ("progressing", "Starting Stopping Pending Running:1/2 Init:0/1 Terminating Completed"),
    ],
)
def test_health(health, phases):
    assert {health_of_phase(phase) for phase in phases.split()} == {health}
