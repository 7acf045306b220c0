"""Root causes and warnings of any kind."""

import json

import pytest

from tests.diagnose.cases import (
    CASES,
    CLAIM,
    DELETING,
    EARLIER,
    LATE_CLAIM,
    LATE_CLASS,
    PULLING,
    SECRET,
    STATEFUL,
    job,
    kustomization,
    restarted,
    rollout,
    route,
    unschedulable,
    widget,
)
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


def owned_by(owner, container, **spec):
    return [owner, pod("p", container, spec, owner=owner)]


ACTIVE_JOB = obj("batch/v1", "Job", "j", {}, {"active": 1})
OUT_OF_MEMORY = waiting("CrashLoopBackOff", lastState=exited(137, "OOMKilled")["state"])
LIMITED = {"containers": [{"name": "app", "resources": {"limits": {"memory": "1Gi"}}}]}
INITIALISING = pod("p") | {
    "status": {"phase": "Pending", "initContainerStatuses": [{"name": "wait", **UNREADY}]}
}
STARTED_CLAIM = obj(
    "v1",
    "PersistentVolumeClaim",
    "data",
    LATE_CLAIM["spec"],
    {"phase": "Pending"},
    annotations={"volume.kubernetes.io/selected-node": "one"},
)
REFUSED = route("web", ready(False, "RefNotPermitted", "not permitted", "ResolvedRefs"))
REFUSED[0]["spec"]["rules"][0]["backendRefs"][0]["namespace"] = "far"

# Each gives the first command, and some words of the answer.
STEPS = {
    "a Job is made again": (owned_by(ACTIVE_JOB, PULLING), "get job/j -o yaml -n shop", "a new Job"),
    "so is one that has ended": (
        job("j", False, None, EARLIER)[:1],
        "get job/j -o yaml -n shop",
        "a new Job",
    ),
    "and a bare Pod": ([pod("p", PULLING)], "get pod/p -o yaml -n shop", "a new Pod"),
    "a Pod whose owner cannot be read": (
        deployment("web", PULLING)[2:],
        "get pod/web-1-0 -o yaml -n shop",
        "whatever made replicaset/web-1",
    ),
    "a Pod's spec is its Deployment's": (
        deployment("web", waiting("CreateContainerConfigError", "image will run as root")),
        "edit deployment/web -n shop",
        "correct it in deployment/web",
    ),
    "a run's is its owner's": (
        rollout("Degraded", ("new", "Failed")),
        "edit rollout.argoproj.io/api -n shop",
        "",
    ),
    "a workload's memory": (
        deployment("web", OUT_OF_MEMORY, spec=LIMITED),
        "set resources deployment/web -c app --limits=memory=2Gi -n shop",
        "",
    ),
    "which an operator would set back": (
        [widget(), *deployment("web", OUT_OF_MEMORY, spec=LIMITED, owner=widget())],
        "edit widget.example.test/w -n shop",
        "Raise its memory limit",
    ),
    "a probe that fails long after a restart": (
        restarted(1, EARLIER, container=UNREADY),
        "logs web-1-0 -c app -n shop",
        "probes",
    ),
    "an init container": ([INITIALISING], "logs p -c wait -n shop", "what it waits for"),
    "a provisioner that does nothing": (
        [STARTED_CLAIM, LATE_CLASS],
        "get csidrivers -n shop",
        "waits for the provisioner disks.example.test",
    ),
    "one that fails": (
        [STARTED_CLAIM, LATE_CLASS, event(STARTED_CLAIM, "ProvisioningFailed", "denied")],
        "describe storageclass/late -n shop",
        "denied",
    ),
    "a reference that is not permitted": (
        [*REFUSED, obj("v1", "Service", "web", {}, namespace="far")],
        "get referencegrants.gateway.networking.k8s.io -o yaml -n far",
        "from HTTPRoute in shop to service/web",
    ),
    "a quota that the dump left out": (
        [STATEFUL, event(STATEFUL, "FailedCreate", "pods is forbidden: exceeded quota: small")],
        "describe resourcequota/small -n shop",
        "it refuses new objects",
    ),
}


@pytest.mark.parametrize(("bodies", "command", "words"), STEPS.values(), ids=STEPS)
def test_the_step_is_one_that_can_work(on, bodies, command, words):
    assert on("explain", bodies, "-o", "json").json["next"][0] == f"kubectl {command}"
    assert words in " ".join(on("explain", bodies).out.split())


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
        event(broken, "Unhealthy", "probe got 503") | {"lastTimestamp": EARLIER},
        event(broken, "Echo", echo),
    ]
    (root,) = on("explain", [broken, *events], "-o", "json").json["rootCauses"]
    assert root["message"].endswith("probe got 503")


def test_a_graph_marks_only_the_deepest_object_as_at_fault(on):
    lines = on("graph", CASES["a Secret that a Certificate has yet to write"][0]).out.splitlines()
    assert {line.split("─ ")[1].split()[0] for line in lines if "at fault" in line} == {"issuer/ca"}
    assert any("(writer of secret/tls)" in line for line in lines)
    (line,) = (each for each in on("graph", CASES["an absent key"][0]).out.splitlines() if "no key" in each)
    assert "ready" not in line


def test_what_needs_an_absent_object_can_be_drawn(cli, tmp_path):
    on = ["--reverse", "-f", save(tmp_path / "a.yaml", *deployment("web", RUNNING, spec=SECRET))]
    drawn = cli("graph", "secret/tls", *on).out
    assert "∅ absent" in drawn and "deployment/web" in drawn
    assert [cli("graph", *words, *on).code for words in (["secret/other"], ["secret/tls", "-n", "far"])] == [
        2,
        2,
    ]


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
