"""What a dump has left out is not absent."""

import pytest

from swcctl.diagnose.evidence.gaps import reports_absence
from tests.support.bodies import key_of, save
from tests.support.clusters import (
    A_MINUTE_AGO,
    CRASHING,
    CREATING,
    PULLING,
    RUNNING,
    deployment,
    event,
    mounting,
    names,
    obj,
    service,
    unschedulable,
)

TLS, DATA = mounting(secret={"secretName": "tls"}), mounting(persistentVolumeClaim={"claimName": "data"})
OTHER_CLAIM = obj("v1", "PersistentVolumeClaim", "other", {}, {"phase": "Bound"})


@pytest.fixture
def ask(cli, tmp_path):
    return lambda bodies, *argv: cli(*argv, "-f", save(tmp_path / "a.yaml", *bodies))


def absent(answer):
    return names(each for each in answer["causes"] + answer["warnings"] if each.get("state") == "absent")


@pytest.mark.parametrize(
    ("line", "is_reported"),
    [
        ('MountVolume.SetUp failed for volume "v" : secret "tls" not found', True),
        ("Unable to retrieve some image pull secrets (a, tls); attempting to pull may not succeed", True),
        ("Secret shop/tls does not exist", True),
        ('secret "tls" in namespace "shop" was not found', True),
        ("could not find secret shop/tls", True),
        ('MountVolume.SetUp failed for volume "tls" : secret "other" not found', False),
        ('configmap "tls" not found', False),
        ('secret "tls-2" not found', False),
        ("couldn't find key URL in Secret shop/tls", False),
        ("in secret tls, the key ca.crt is missing", False),
        ('Failed to pull image "example.test/tls/app:1": not found', False),
    ],
)
def test_the_words_must_be_of_that_object(line, is_reported):
    assert reports_absence(line, key_of(obj("v1", "Secret", "tls"))) is is_reported


def test_a_warning_that_the_pod_got_past_says_nothing(ask):
    bodies = deployment("web", CRASHING, spec=TLS)
    warned = event(bodies[2], "FailedMount", 'secret "tls" not found') | {"lastTimestamp": A_MINUTE_AGO}
    started = event(bodies[2], "Started", "Started container app") | {"type": "Normal"}
    assert absent(ask([*bodies, warned, started], "triage", "-o", "json").json) == []


@pytest.mark.parametrize(
    ("bodies", "expected"),
    [
        (deployment("web", RUNNING, spec=DATA), []),
        ([unschedulable("0/1 nodes are available: 1 Insufficient memory.", DATA)], []),
        (
            [unschedulable('0/1 nodes are available: persistentvolumeclaim "data" not found.', DATA)],
            ["PersistentVolumeClaim/data"],
        ),
    ],
)
def test_what_a_pod_got_past_outranks_a_list_of_claims(ask, bodies, expected):
    assert absent(ask([*bodies, OTHER_CLAIM], "triage", "-o", "json").json) == expected


@pytest.mark.parametrize("command", ["graph", "explain"])
def test_what_a_pod_says_is_absent_is_so_for_its_owner(ask, command):
    bodies = deployment("web", CREATING, spec=TLS)
    assert "not collected" in ask(bodies, command, "deployment/web").out
    said = ask(
        [*bodies, event(bodies[2], "FailedMount", 'secret "tls" not found')], command, "deployment/web"
    )
    assert "absent" in said.out and "not collected" not in said.out


def test_pods_that_were_not_collected_are_unread(ask):
    answer = ask([service("web"), deployment("web", RUNNING)[0]], "explain", "service/web", "-o", "json").json
    assert (answer["warnings"], [each["kind"] for each in answer["unread"]]) == ([], ["Pod"])


def test_a_change_is_the_deployments_though_its_replica_set_was_left_out(ask):
    top, _, pod = deployment("web", PULLING)
    pod["metadata"]["labels"]["pod-template-hash"] = "1"
    bodies = [top, pod, event(pod, "Failed", 'Failed to pull image "app:1": app:1: not found')]
    (cause,) = ask(bodies, "triage", "-o", "json").json["causes"]
    assert cause["change"]["object"]["kind"] == "Deployment"
    assert "Its owner replicaset/web-1 was not collected." in ask(bodies, "explain", "pod/web-1-0").out


@pytest.mark.parametrize(
    ("kind", "always_there", "use", "need"),
    [
        (
            "ConfigMap",
            "kube-root-ca.crt",
            mounting(projected={"sources": [{"configMap": {"name": "kube-root-ca.crt"}}]}),
            mounting(configMap={"name": "web"}),
        ),
        ("ServiceAccount", "default", {"serviceAccountName": "default"}, {"serviceAccountName": "web"}),
    ],
)
def test_a_list_that_lacks_what_every_namespace_has_is_not_whole(ask, kind, always_there, use, need):
    bodies = [
        *deployment("web", RUNNING, spec=need),
        *deployment("api", RUNNING, spec=use),
        obj("v1", kind, "other"),
    ]
    assert absent(ask(bodies, "triage", "-o", "json").json) == []
    whole = [*bodies, obj("v1", kind, always_there)]
    assert absent(ask(whole, "triage", "-o", "json").json) == [f"{kind}/web"]
