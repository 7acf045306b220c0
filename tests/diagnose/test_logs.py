"""Logs from a real API server. A double stands in for the kubelet behind it."""

from collections import Counter
from datetime import timedelta

import pytest

from swcctl.diagnose.evidence import logs, lost_exits
from swcctl.model.times import format_time, utc_now
from tests.diagnose.test_on_a_control_plane import workload
from tests.support.backends import Kubelet
from tests.support.clusters import CRASHING
from tests.support.waiting import until

PANIC = b"Starting\npanic: cannot reach postgres://app:hunter2@db/shop for ann@example.com\nexit status 2\n"


@pytest.fixture(scope="module")
def shop(control_plane):
    """Two Pods crash in `broken`, and two run in `sound`."""
    with Kubelet(control_plane) as kubelet:
        control_plane.add_node("one", kubelet=kubelet)
        for namespace, container in (("broken", CRASHING), ("sound", {})):
            control_plane.add_namespace(namespace)
            control_plane.apply(workload(namespace))
            for pod in control_plane.pods(namespace, count=2):
                control_plane.run_pod(pod, **container)
        until(lambda: "2/2" in control_plane.kubectl("get", "deployment", "-n", "sound"))
        yield kubelet


@pytest.fixture
def kubelet(shop):
    shop.logs, shop.previous_logs, shop.asked = {"app": b"Starting\n"}, {"app": PANIC}, []
    return shop


@pytest.fixture
def triage(cli, control_plane, kubelet):
    def ask(*more, namespace="broken", kubeconfig=control_plane.kubeconfig):
        return cli("triage", "-n", namespace, "--kubeconfig", kubeconfig, "-o", "json", *more).json

    return ask


def quotes(answer):
    (cause,) = answer["causes"]
    assert cause["code"] == "container/crash"
    return [each["text"] for each in cause["evidence"] if each["source"] == "log"]


def unread_logs(answer):
    return [each["result"] for each in answer["unread"] if each["kind"] == "Log"]


def test_the_tail_of_one_pod_s_previous_run_is_quoted_and_masked(triage, kubelet):
    answer = triage()
    assert quotes(answer) == ["panic: cannot reach postgres://<redacted>@db/shop for <redacted>@example.com"]
    assert "hunter2" not in str(answer)
    assert [(query["previous"], query["tailLines"]) for _, query in kubelet.asked] == [("true", "200")]


@pytest.mark.parametrize(
    ("namespace", "policy", "pods"), [("sound", "suspects", 0), ("sound", "all", 1), ("broken", "none", 0)]
)
def test_whose_logs_are_read(triage, kubelet, namespace, policy, pods):
    answer = triage("--logs", policy, namespace=namespace)
    assert (len({pod for pod, _ in kubelet.asked}), unread_logs(answer)) == (pods, [])


def test_the_kubelet_s_own_error_is_not_the_container_s(triage, kubelet):
    kubelet.previous_logs = {"app": b"unable to retrieve container logs for containerd://1a2b"}
    kubelet.logs = {"app": b"FATAL no licence\n"}
    assert quotes(triage()) == ["FATAL no licence"]


def test_a_log_that_never_comes_is_unread(triage, kubelet, monkeypatch):
    monkeypatch.setattr(logs, "LONGEST_READ", 0.2)
    kubelet.previous_logs = {"app": None}
    answer = triage()
    assert (quotes(answer), unread_logs(answer)) == ([], ["error"])


def test_so_is_one_that_is_forbidden(triage, control_plane):
    rule = {"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list"]}
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "rules": [rule]}
    control_plane.apply(role | {"metadata": {"name": "pods"}})
    answer = triage(kubeconfig=control_plane.kubeconfig_in("broken", "pods"))
    assert (quotes(answer), unread_logs(answer)) == ([], ["forbidden"])


def test_a_recording_replays_the_quote_and_holds_no_other_line(cli, control_plane, kubelet, tmp_path):
    asked, file = ("explain", "deployment/web", "-n", "broken", "-o", "json"), tmp_path / "recording.yaml"
    live = cli(*asked, "--kubeconfig", control_plane.kubeconfig, "--record", file).json
    again = cli(*asked, "-f", file).json
    assert quotes({"causes": again["rootCauses"]}) == quotes({"causes": live["rootCauses"]}) != []
    assert "Starting" not in file.read_text() and "hunter2" not in file.read_text()


def ago(seconds):
    return format_time(utc_now() - timedelta(seconds=seconds))


def moments():
    """Of one crash loop. In the last, the kubelet has lost the run before."""
    ended = {"terminated": {"exitCode": 1, "reason": "Error", "startedAt": ago(21), "finishedAt": ago(20)}}
    running, again = {"running": {"startedAt": ago(1)}}, {"restartCount": 4, "lastState": ended}
    return [
        CRASHING | again,
        {"state": ended, **again},
        {"state": running, **again},
        {"state": running, "restartCount": 4, "lastState": None},
    ]


def crashing_pod(plane, namespace, moment):
    plane.add_namespace(namespace)
    plane.apply(workload(namespace) | {"spec": workload(namespace)["spec"] | {"replicas": 1}})
    (pod,) = plane.pods(namespace)
    plane.run_pod(pod, **moment)
    return pod


def test_a_log_that_is_removed_before_the_status_moves_on_is_asked_for_again(triage, kubelet):
    kubelet.logs = kubelet.previous_logs = {"app": b"unable to retrieve container logs for containerd://1a2b"}

    class MovingOn(list):
        def append(self, request):
            super().append(request)
            if len(self) == 4:
                kubelet.logs = {"app": b"FATAL no licence\n"}

    kubelet.asked = MovingOn()
    found = triage()
    assert (quotes(found), unread_logs(found)) == (["FATAL no licence"], [])


def test_an_exit_that_the_kubelet_has_lost_is_told_by_the_next(triage, control_plane, monkeypatch):
    pod, look = crashing_pod(control_plane, "lost", moments()[-1]), lost_exits._once_it_has_ended
    killed = {"exitCode": 137, "reason": "OOMKilled", "startedAt": ago(1), "finishedAt": ago(0)}

    async def as_it_ends(*arguments):
        control_plane.run_pod(pod, state={"running": None, "terminated": killed}, ready=False, restartCount=4)
        return await look(*arguments)

    monkeypatch.setattr(lost_exits, "_once_it_has_ended", as_it_ends)
    answer = triage(namespace="lost")
    assert "container/out-of-memory" in [each["code"] for each in answer["causes"] + answer["warnings"]]


def test_one_that_runs_on_is_no_finding(triage, control_plane, monkeypatch):
    monkeypatch.setattr(lost_exits, "LONGEST_WAIT", 0.2)
    crashing_pod(control_plane, "back", moments()[-1])
    until(lambda: "1/1" in control_plane.kubectl("get", "deployment", "-n", "back"))
    answer = triage(namespace="back")
    assert answer["causes"] + answer["warnings"] == []


@pytest.mark.slow
def test_a_hundred_broken_workloads_cost_the_log_of_one_pod_each(triage, kubelet, control_plane, monkeypatch):
    for limit in ("LONGEST_READ", "_LONGEST_IN_ALL"):
        monkeypatch.setattr(logs, limit, 3600)  # This counts reads, and must not time them.
    names = [f"app{number}" for number in range(100)]
    control_plane.add_namespace("many")
    for name in names:
        labels, body = {"app": name}, workload("many", nodeName="one")
        body["metadata"]["name"], body["spec"]["template"]["metadata"]["labels"] = name, labels
        body["spec"] |= {"replicas": 4, "selector": {"matchLabels": labels}}
        control_plane.apply(body)
    until(lambda: len(control_plane.pods("many")) == 400, 120)
    pods = sorted(control_plane.pods("many"), key=lambda pod: pod["metadata"]["name"])
    for number, pod in enumerate(pods):  # Each moment comes first by name in some workload.
        control_plane.run_pod(pod, **moments()[(number + number // 4) % 4])
    kubelet.logs = {"app": PANIC}
    answer = triage(namespace="many")
    read = Counter(pod.partition("-")[0] for pod in {pod for pod, _ in kubelet.asked})
    assert (read, unread_logs(answer)) == (dict.fromkeys(names, 1), [])
    assert all(
        "panic: cannot reach" in each["message"]
        for each in answer["causes"]
        if each["code"] == "container/crash"
    )
    assert sum(each["code"] == "container/crash" for each in answer["causes"]) >= 1
