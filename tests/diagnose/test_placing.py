"""What the cases of `checks/` cannot show: counts, suggested values, and faults that are passing."""

import pytest

from swcctl.model.quantities import format_quantity, thousandths
from tests.diagnose.checks.control_plane import CLOCK, MANAGER, SCHEDULER, lease, unseen
from tests.diagnose.checks.nodes import DOWN, NO_RUNTIME
from tests.diagnose.checks.scheduling import CORDON, asking, host, pending
from tests.support.bodies import save
from tests.support.clusters import A_MINUTE_AGO, EARLIER, event, names, obj


@pytest.fixture
def triage(cli, tmp_path):
    def run(*objects):
        save(tmp_path / "dump.yaml", *objects)
        return cli("triage", "-f", tmp_path / "dump.yaml", "-o", "json").json

    return run


def renamed(body, name, **metadata):
    return body | {"metadata": {"name": name, **metadata}}


@pytest.mark.parametrize(
    ("written", "resource", "shown"),
    [
        ("1.5", "cpu", "1500m"),
        ("2000m", "cpu", "2"),
        ("1024Mi", "memory", "1Gi"),
        ("1503238553600m", "memory", "1.4Gi"),
        ("1561.6Mi", "memory", "1.525Gi"),
        ("2000000100m", "memory", "2000001"),
        ("512m", "memory", "512m"),
        ("5e9", "storage", "5G"),
        ("1024", "pods", "1024"),
    ],
)
def test_a_quantity_is_shown_exactly_in_its_largest_unit(written, resource, shown):
    assert format_quantity(thousandths(written), resource) == shown


def test_nodes_with_one_fault_are_one_finding(triage):
    answer = triage(*(renamed(DOWN, name) for name in "abc"), *(renamed(NO_RUNTIME, name) for name in "de"))
    assert {each["code"]: each["count"] for each in answer["causes"]} == {
        "node/kubelet-down": 3,
        "node/runtime-down": 2,
    }


@pytest.mark.parametrize(
    ("waiting", "others", "code"),
    [
        (unseen(), [CLOCK], "scheduling/no-scheduler"),
        (pending()[2], [host(spec=CORDON)], "scheduling/cordoned"),
    ],
)
def test_pods_that_wait_for_one_thing_are_one_finding(triage, waiting, others, code):
    pods = [renamed(waiting, name, namespace=name, creationTimestamp=A_MINUTE_AGO) for name in "abc"]
    assert [(each["code"], each["count"]) for each in triage(*pods, *others)["causes"]] == [(code, 3)]


@pytest.mark.parametrize("component", [SCHEDULER, MANAGER])
def test_a_lapsed_lease_is_a_warning_while_nothing_waits(triage, component):
    answer = triage(lease(component, A_MINUTE_AGO), CLOCK)
    assert (answer["causes"], names(answer["warnings"])) == ([], [f"Lease/{component}"])


@pytest.mark.parametrize(("made", "causes"), [(A_MINUTE_AGO, 0), (EARLIER, 1)])
def test_a_pod_may_wait_some_minutes_for_an_autoscalers_node(triage, cli, tmp_path, made, causes):
    pod = renamed(pending(asking(cpu="8"))[2], "p", namespace="shop", creationTimestamp=made)
    coming = event(pod, "TriggeredScaleUp", "pod triggered scale-up") | {"type": "Normal"}
    assert len(triage(pod, host(), coming)["causes"]) == causes
    dump = save(tmp_path / "dump.yaml", pod, host(), coming)
    assert cli("triage", "-f", dump, "--fail-on", "blocked").code == causes


def test_the_request_of_the_revision_before_is_suggested_if_it_fits(triage):
    top, new, pod = pending(asking(cpu="8"))
    spec = {"replicas": 0, "template": {"spec": asking(cpu="200m")}}
    old = obj("apps/v1", "ReplicaSet", "web-0", spec, {"replicas": 0}, owner=top)
    (cause,) = triage(top, old, new, pod, host())["causes"]
    assert (cause["change"]["value"], cause["change"]["suggested"]) == ("8", "200m")
