"""What looks like a fault in a dump, and is none."""

import pytest

from tests.support.bodies import save
from tests.support.clusters import (
    A_MINUTE_AGO,
    EARLIER,
    PULLING,
    RUNNING,
    app,
    deployment,
    event,
    lease,
    names,
    obj,
    pod,
    service,
)


@pytest.fixture
def found(cli, tmp_path):
    def triage(*bodies):
        answer = cli("triage", "-f", save(tmp_path / "a.yaml", *bodies), "-o", "json").json
        return sorted(names(answer["causes"] + answer["warnings"]))

    return triage


@pytest.mark.parametrize(
    ("made", "message", "is_warned_of", "expected"),
    [
        (A_MINUTE_AGO, "", False, []),
        (EARLIER, "", False, ["Report/r"]),
        (A_MINUTE_AGO, "", True, ["Report/r"]),
        (A_MINUTE_AGO, "could not reach the store", False, ["Report/r"]),
    ],
)
def test_an_operator_is_given_a_moment_for_a_new_object(found, made, message, is_warned_of, expected):
    status = {"state": "generating", "message": message}
    report = obj("example.test/v1", "Report", "r", {}, status, creationTimestamp=made)
    assert found(lease(), report, *[event(report, "Slow", "no room")] * is_warned_of) == expected


def revision(number, image):
    top, replicas, its_pod = deployment("web", PULLING, spec=app(image=image))
    for each in (top, replicas):
        each["metadata"]["annotations"] = {"deployment.kubernetes.io/revision": str(number)}
    name = f"web-{number}"
    replicas["metadata"] |= {"name": name, "uid": name}
    its_pod["metadata"] |= {"name": f"{name}-0", "uid": f"{name}-0"}
    its_pod["metadata"]["ownerReferences"][0] |= {"name": name, "uid": name}
    return top, replicas, its_pod


@pytest.mark.parametrize("type_", ["ClusterIP", "LoadBalancer"])
def test_an_image_that_was_replaced_is_history(found, type_):
    front = service("web")
    front["spec"]["type"] = type_
    front["status"] = {"loadBalancer": {}}
    faults = found(front, *revision(1, "old:1")[1:], *revision(2, "new:1"))
    assert [each for each in faults if each.startswith("Pod")] == ["Pod/web-2-0"]


def test_it_is_not_until_the_new_revision_has_a_pod(found):
    top, replicas, _ = revision(2, "new:1")
    top["status"]["updatedReplicas"] = 0
    assert "Pod/web-1-0" in found(*revision(1, "old:1")[1:], top, replicas)


def scaled_by(manager):
    return {"managedFields": [{"manager": manager, "fieldsV1": {"f:spec": {"f:replicas": {}}}}]}


KEDA = deployment("operator", RUNNING, spec=app(image="example.test/kedacore/keda:2"), namespace="keda")[0]
OTHERS = obj("keda.sh/v1alpha1", "ScaledObject", "api", {"scaleTargetRef": {"name": "api"}})
STOPPED = event(OTHERS, "KEDAScaleTargetDeactivated", "Deactivated apps/v1.Deployment shop/web from 1 to 0")


@pytest.mark.parametrize(
    ("metadata", "beside", "is_reported"),
    [
        ({}, [], True),
        (scaled_by("keda"), [], False),
        ({}, [KEDA], False),
        ({}, [STOPPED], False),
        (scaled_by("kubectl"), [KEDA], True),
        ({}, [KEDA, OTHERS], True),
    ],
)
def test_keda_may_have_scaled_it_though_the_dump_lacks_its_objects(found, metadata, beside, is_reported):
    assert ("Service/web" in found(service("web"), *deployment("web", **metadata), *beside)) is is_reported


@pytest.mark.parametrize(
    ("api_version", "kind"), [("apps/v1", "ReplicaSet"), ("v1", "ReplicationController")]
)
def test_a_service_may_select_the_pods_of_a_bare_replica_set(found, api_version, kind):
    top = deployment("web", RUNNING)[0] | {"apiVersion": api_version, "kind": kind}
    assert found(service("web"), service("api"), top, *deployment("other", RUNNING)) == ["Service/api"]


def restarted(name, code, began, ended, again):
    """The times are minutes and seconds of the hour before now."""
    began, ended, again = (f"2025-12-31T23:{each}Z" for each in (began, ended, again))
    last = {"exitCode": code, "reason": "Error", "startedAt": began, "finishedAt": ended}
    state = {"state": {"running": {"startedAt": again}}, "lastState": {"terminated": last}}
    return pod(name, RUNNING | state | {"restartCount": 5})


@pytest.mark.parametrize(("apps", "is_reported"), [(["a"], True), (["a", "b", "c"], False)])
def test_docker_ends_every_container_at_one_time_after_a_reboot(found, apps, is_reported):
    assert (
        bool(found(lease(), *(restarted(each, 255, "50:00", "57:00", "58:00") for each in apps)))
        is is_reported
    )


@pytest.mark.parametrize(
    ("at", "count", "is_reported"), [("57:50", 1, False), ("49:50", 1, True), ("57:50", 9, True)]
)
def test_a_container_that_ended_with_its_sandbox_did_not_crash(found, at, count, is_reported):
    body = restarted("a", 2, "50:00", "57:00", "58:00")
    said = {"type": "Normal", "count": count, "lastTimestamp": f"2025-12-31T23:{at}Z"}
    assert bool(found(lease(), body, event(body, "SandboxChanged", "") | said)) is is_reported


@pytest.mark.parametrize(
    ("began", "ended", "is_reported"), [("59:00", "59:30", False), ("56:30", "57:00", True)]
)
def test_restarts_are_history_if_the_kubelet_did_not_back_off(found, began, ended, is_reported):
    assert bool(found(lease(), restarted("a", 1, began, ended, "59:42"))) is is_reported


@pytest.mark.parametrize(("namespace", "expected"), [("kube-system", []), ("shop", ["Service/metrics"])])
@pytest.mark.parametrize("selector", [{"component": "etcd"}, {"k8s-app": "kube-proxy"}])
def test_a_managed_control_plane_has_no_pods_to_select(found, selector, namespace, expected):
    front = service("metrics", selector, namespace=namespace)
    assert found(front, pod("dns", namespace=namespace)) == expected


@pytest.mark.parametrize(
    ("selected", "is_a_typo"),
    [("pf-backend", False), ("pp-bakend", True), ("ppp-backend", True), ("ppbackend", True)],
)
def test_another_app_is_not_suggested_for_a_word_that_they_share(cli, tmp_path, selected, is_a_typo):
    path = save(tmp_path / "a.yaml", service("front", {"app": selected}), *deployment("pp-backend", RUNNING))
    shown = cli("triage", "-f", path).out
    assert "selects no Pod" in shown
    assert ("Did you mean app=pp-backend" in shown) is is_a_typo
