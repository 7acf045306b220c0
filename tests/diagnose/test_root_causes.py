"""Root causes and warnings of any kind."""

import json

import pytest

from tests.diagnose.cases import CASES, CLAIM, DELETING, PULLING, SECRET, kustomization
from tests.support.bodies import save
from tests.support.clusters import (
    CRASHING,
    RUNNING,
    UNREADY,
    deployment,
    env_from,
    event,
    exited,
    ingress,
    names,
    obj,
    pod,
    ready,
    service,
    waiting,
)
from tests.support.corpus import corpus


def named(body):
    group = body["apiVersion"].rpartition("/")[0]
    return f"{body['kind']}{'.' + group if group else '.v1'}/{body['metadata']['name']}"


@pytest.fixture
def on(cli, tmp_path):
    return lambda command, bodies, *more: cli(
        command, named(bodies[0]), "-f", save(tmp_path / "a.yaml", *bodies), *more
    )


@pytest.mark.parametrize("case", CASES)
def test_the_cause_is_found_and_has_a_command(on, cli, tmp_path, case):
    bodies, causes, warnings = CASES[case]
    answer = on("explain", bodies, "-o", "json", "--record", tmp_path / "recorded.yaml").json
    assert (names(answer["rootCauses"]), names(answer["warnings"])) == (causes, warnings)
    assert not (causes or warnings) or answer["next"][0].startswith(("kubectl ", "swcctl ", "ssh "))
    if "with no Secrets" not in case:  # A recording does not show what else the dump lacked.
        replayed = cli("explain", named(bodies[0]), "-f", tmp_path / "recorded.yaml", "-o", "json").json
        assert (names(replayed["rootCauses"]), names(replayed["warnings"])) == (causes, warnings)


def test_the_shared_clusters(cli):
    folder = corpus("../graphs")
    for case in json.loads((folder / "index.json").read_text()):
        asked = ("explain", case["object"], "-n", case["namespace"], "-f", folder / case["file"])
        answer, text = cli(*asked, "-o", "json").json, cli(*asked).out
        assert names(answer["rootCauses"] + answer["warnings"]) == case["causes"]
        assert [word for word in case["words"] if word not in text] == []


def test_fifty_pods_with_one_fault_are_one_cause(on):
    bodies = deployment("web", *[PULLING, waiting("ErrImagePull")] * 25, CRASHING)
    assert sorted(root["count"] for root in on("explain", bodies, "-o", "json").json["rootCauses"]) == [1, 50]
    assert "and 49 more like it" in on("explain", bodies).out


@pytest.mark.parametrize(
    ("container", "command"),
    [
        (CRASHING, "kubectl logs web-1-0 -c app --previous -n shop"),
        (exited(1), "kubectl logs web-1-0 -c app -n shop"),
        (UNREADY, "kubectl logs web-1-0 -c app -n shop"),
        (PULLING, "kubectl edit deployment/web -n shop"),
    ],
)
def test_the_step_fits_the_fault(on, container, command):
    assert on("explain", deployment("web", container), "-o", "json").json["next"][0] == command


def test_the_latest_warning_event_is_among_the_words(on):
    bodies = deployment("web", UNREADY)
    (root,) = on("explain", [*bodies, event(bodies[2], "Unhealthy", "probe got 503")], "-o", "json").json[
        "rootCauses"
    ]
    assert root["message"].endswith("Latest warning: Unhealthy: probe got 503")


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
        *deployment("web", RUNNING, spec=SECRET),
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
    drawn = on("graph", [claim, pod("p", spec=CLAIM)]).out
    assert ("pod/p still mounts" in drawn, "at fault" in drawn.splitlines()[1], "cycle" in drawn) == (
        True,
        False,
        False,
    )
