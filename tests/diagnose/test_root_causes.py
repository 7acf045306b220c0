"""Root causes and warnings of any kind."""

import json

import pytest

from tests.diagnose.checks.containers import restarted
from tests.diagnose.checks.images import ABSENT, failed
from tests.diagnose.checks.keys import holding, lacking
from tests.diagnose.checks.references import AWAITING_A_CERTIFICATE, OTHER_SECRET, TLS
from tests.diagnose.checks.storage import MOUNTS
from tests.support.bodies import save
from tests.support.clusters import (
    A_MINUTE_AGO,
    CRASHING,
    DELETING,
    EARLIER,
    PULLING,
    RUNNING,
    UNREADY,
    deployment,
    env_from,
    event,
    ingress,
    kustomization,
    named,
    names,
    obj,
    pod,
    ready,
    service,
    unschedulable,
    waiting,
    widget,
)
from tests.support.corpus import corpus


@pytest.fixture
def on(cli, tmp_path):
    return lambda command, bodies, *more: cli(
        command, named(bodies[0]), "-f", save(tmp_path / "a.yaml", *bodies), *more
    )


@pytest.mark.parametrize(
    "bodies",
    [
        [ingress("web", "web"), service("web"), *deployment("web", RUNNING)],
        [service("web"), widget(ready()), *deployment("web", owner=widget())],
        restarted(40, EARLIER, container={"ready": True, "state": {"running": {"startedAt": EARLIER}}})[2:],
    ],
)
def test_a_recording_of_a_sound_object_gains_no_warning(on, cli, tmp_path, bodies):
    on("explain", bodies, "--record", tmp_path / "recorded.yaml")
    assert (
        cli("explain", named(bodies[0]), "-f", tmp_path / "recorded.yaml", "-o", "json").json["warnings"]
        == []
    )


def test_the_clusters_of_the_corpus(cli):
    folder = corpus("graphs")
    for case in json.loads((folder / "index.json").read_text()):
        asked = ("explain", case["object"], "-n", case["namespace"], "-f", folder / case["file"])
        answer, text = cli(*asked, "-o", "json").json, cli(*asked).out
        assert names(answer["rootCauses"] + answer["warnings"]) == case["causes"]
        assert [word for word in case["words"] if word not in text] == []


def test_fifty_pods_with_one_fault_are_one_cause(on):
    bodies = deployment("web", *[PULLING, waiting("ErrImagePull")] * 25, CRASHING)
    assert sorted(root["count"] for root in on("explain", bodies, "-o", "json").json["rootCauses"]) == [1, 50]
    assert "and 49 more like it" in on("explain", bodies).out


def test_a_runtime_s_error_is_printed_once(on):
    bodies = [*deployment("web", *[waiting("ErrImagePull", ABSENT)] * 2), failed(ABSENT)]
    assert " ".join(on("explain", bodies).out.split()).count("not found") == 1


def test_the_scheduler_s_reasons_tell_faults_apart_and_its_counts_do_not(on):
    said = ("0/2 nodes are available: 2 Insufficient cpu.", "0/3 nodes are available: 3 Insufficient cpu.")
    top, replicas, *pods = deployment("web", UNREADY, UNREADY, UNREADY)
    for each, message in zip(pods, (*said, "0/3 nodes are available: 3 Too many pods."), strict=True):
        each["status"] = unschedulable(message)["status"]
    roots = on("explain", [top, replicas, *pods], "-o", "json").json["rootCauses"]
    assert [root["count"] for root in roots] == [2, 1]


@pytest.mark.parametrize("echo", ["Back-off restarting failed container app", "Error: ImagePullBackOff"])
def test_an_event_that_repeats_the_state_hides_no_other(on, echo):
    broken = pod("p", CRASHING)
    events = [
        event(broken, "Odd", "the hook got 503") | {"lastTimestamp": A_MINUTE_AGO},
        event(broken, "Echo", echo),
    ]
    (root,) = on("explain", [broken, *events], "-o", "json").json["rootCauses"]
    assert root["evidence"][-1]["text"].endswith("the hook got 503")


def test_a_graph_marks_only_the_deepest_object_as_at_fault(on):
    lines = on("graph", AWAITING_A_CERTIFICATE).out.splitlines()
    assert {line.split("─ ")[1].split()[0] for line in lines if "at fault" in line} == {"issuer/ca"}
    assert any("(writer of secret/tls)" in line for line in lines)
    drawn = on("graph", [*lacking("URL"), holding("other")]).out.splitlines()
    assert {"ready" in line for line in drawn if "no key" in line} == {False}


def test_what_needs_an_absent_object_can_be_drawn(cli, tmp_path):
    on = ["--reverse", "-f", save(tmp_path / "a.yaml", *deployment("web", RUNNING, spec=TLS), OTHER_SECRET)]
    drawn = cli("graph", "secret/tls", *on).out
    assert "∅ absent" in drawn and "deployment/web" in drawn
    assert [cli("graph", *words, *on).code for words in (["secret/other"], ["secret/tls", "-n", "far"])] == [
        2,
        2,
    ]


def test_the_latest_warning_event_is_among_the_evidence(on):
    bodies = deployment("web", UNREADY)
    (root,) = on(
        "explain", [*bodies, event(bodies[2], "Unhealthy", "Readiness probe failed: 503")], "-o", "json"
    ).json["rootCauses"]
    assert [each["source"] for each in root["evidence"] if "503" in each["text"]] == ["event"]


def test_it_says_who_put_the_object_there_and_which_rule_decided(on):
    top, replicas, its_pod = deployment("web", RUNNING, annotations={"meta.helm.sh/release-name": "store"})
    answer = on("explain", [its_pod, top, replicas], "-o", "json").json
    assert (names(answer["owners"]), answer["deployedBy"], answer["rule"]) == (
        ["Deployment/web", "ReplicaSet/web-1"],
        "Helm release store",
        "the built-in rule for Pod",
    )


def test_an_absent_optional_reference_is_not_listed(on):
    bodies = deployment("web", RUNNING, spec=env_from(secretRef={"name": "extra", "optional": True}))
    assert "extra" not in on("explain", bodies).out + on("graph", bodies).out


def test_every_link_is_followed_backwards_too(on):
    applied = kustomization(ready(), "shop_web_apps_Deployment")
    bodies = [
        obj("v1", "Secret", "tls"),
        *deployment("web", RUNNING, spec=TLS),
        service("web"),
        ingress("web", "web"),
        applied,
    ]
    graph = on("graph", bodies, "--reverse", "-o", "json").json
    assert {node["kind"] for node in graph["nodes"]} == {each["kind"] for each in bodies}


def test_no_line_calls_an_object_ready_and_at_fault(on):
    claim = obj(
        "v1",
        "PersistentVolumeClaim",
        "data",
        {},
        {"phase": "Bound"},
        finalizers=["kubernetes.io/pvc-protection"],
        **DELETING,
    )
    drawn = on("graph", [claim, pod("p", spec=MOUNTS)]).out
    assert ("pod/p still mounts" in drawn, "at fault" in drawn.splitlines()[1], "cycle" in drawn) == (
        True,
        False,
        False,
    )
