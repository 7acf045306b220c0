"""What `explain` tells apart, and what it says of kinds that are not ours."""

import json
import shlex
import time

import pytest

from swcctl.controllers.exposurelocal.types import EXPOSURE, SERVICE
from swcctl.controllers.relaystatus.types import RELAY_STATUS
from swcctl.controllers.socialweb import RELAY
from swcctl.model.annotations import PAUSED
from swcctl.worlds.events import EVENT
from tests.support import apps
from tests.support.bodies import held_by, manifest, relay, relay_status, save, thing
from tests.support.relay import refusing_url

READY = {
    "phase": "Running",
    "conditions": [{"type": "Ready", "status": "True", "reason": "Observed", "observedGeneration": 1}],
}
EXPOSED = [
    manifest(EXPOSURE, "web", {"serviceRef": "web", "mode": "local"}),
    manifest(SERVICE, "web", {"targetRef": {"kind": "Pds", "name": "main"}, "protocol": "http"}),
]


@pytest.fixture
def explain(cli, tmp_path):
    def of(name, *bodies):
        return cli("explain", name, "-f", save(tmp_path / "a.yaml", *bodies), "--offline", "-o", "json").json

    return of


def roots(answer):
    return [(root["name"], root["state"]) for root in answer["rootCauses"]]


def test_forbidden_is_not_missing(cli, cluster):
    cluster.apply(relay_status(), relay())
    cluster.grant("alice", ["get", "list"], RELAY_STATUS)
    answer = cli(
        "explain", "relaystatus/foo", "--kubeconfig", cluster.kubeconfig_for("alice"), "-o", "json"
    ).json
    assert ([read["result"] for read in answer["reads"]], roots(answer)) == (
        ["forbidden"],
        [("main", "forbidden")],
    )
    assert "does not exist" not in str(answer)


def test_a_kind_that_is_not_served_is_not_a_missing_object(cli, cluster):
    crd = cluster.kubectl("get", "crd", "plcs.socialweb.computer", "-o", "json")
    cluster.apply(relay_status(ref={"kind": "Plc", "name": "main"}))
    cluster.remove_crd(apps.KINDS["Plc"])
    try:
        answer = cli("explain", "relaystatus/foo", "--kubeconfig", cluster.kubeconfig, "-o", "json").json
    finally:
        cluster.install_crds([{**json.loads(crd), "metadata": {"name": "plcs.socialweb.computer"}}])
    assert roots(answer) == [("main", "kind not served")]
    assert answer["rootCauses"][0]["message"] == "plcs.socialweb.computer is not served"


def test_a_ready_condition_of_an_older_generation_is_called_stale(cli, explain, tmp_path):
    assert (
        explain("relaystatus/foo", relay_status(status=READY, generation=2), relay())["stored"]["reason"]
        == "Stale"
    )
    assert "status is stale" in cli("explain", "relaystatus/foo", "-f", tmp_path / "a.yaml", "--offline").out
    theirs = explain("relaystatus/foo", relay_status(status=READY, generation=2, **held_by("go")), relay())
    other = explain("relay/main", manifest(RELAY, "main", status=READY, generation=2))
    assert [(each["health"], each["reason"]) for each in (theirs, other)] == [("progressing", "Stale")] * 2


def test_never_reconciled_and_paused(explain):
    assert explain("relaystatus/foo", relay_status())["stored"]["reason"] == "NotReconciled"
    paused = explain("relaystatus/foo", relay_status(annotations={PAUSED: "migrating"}))
    assert (paused["health"], paused["message"], paused["changed"]) == (
        "suspended",
        "relaystatus/foo is paused: migrating",
        False,
    )


def test_a_finalizer_is_named_with_whoever_put_it_there(cli, cluster):
    cluster.apply(relay_status(finalizers=["example.test/backup"]), manager="backup-operator")
    cluster.delete(RELAY_STATUS, "foo")
    answer = cli("explain", "relaystatus/foo", "--kubeconfig", cluster.kubeconfig, "-o", "json").json
    assert "finalizer example.test/backup (put there by backup-operator)" in answer["message"]
    assert "since" in answer


def test_near_misses(explain):
    similar = explain("relaystatus/foo", relay_status(ref="mian"), relay(), relay("other"))
    assert similar["rootCauses"][0]["nearMiss"]["name"] == "main"
    elsewhere = explain("relaystatus/foo", relay_status(), relay("mains"), relay(workspace="root:team"))
    assert elsewhere["rootCauses"][0]["nearMiss"]["workspace"] == "root:team"
    assert "nearMiss" not in explain("relaystatus/foo", relay_status(), relay("other"))["rootCauses"][0]


def test_the_advised_patch_can_be_pasted(cli, cluster):
    cluster.apply(manifest(RELAY_STATUS, "foo", {"relayRef": "Relay/mian"}), relay())
    answer = cli("explain", "relaystatus/foo", "--kubeconfig", cluster.kubeconfig, "-o", "json").json
    program, *args = shlex.split(answer["next"][0])
    cluster.kubectl(*args)
    assert (program, cluster.get(RELAY_STATUS, "foo")["spec"]) == ("kubectl", {"relayRef": "Relay/main"})


def test_the_stored_status_leads_where_this_process_lacks_something(cli, cluster):
    unhandled = {"conditions": [{"type": "Ready", "status": "False", "reason": "HandlerMissing"}]}
    with refusing_url() as url:
        cluster.apply(relay_status(ref=url, status=READY), EXPOSED[0] | {"status": unhandled}, EXPOSED[1])
        on = ["--kubeconfig", cluster.kubeconfig, "-o", "json"]
        unreachable, exposure = (
            cli("explain", name, *on).json for name in ("relaystatus/foo", "exposure/web")
        )
    assert (unreachable["health"], unreachable["fromHere"]["health"], roots(unreachable)) == (
        "ready",
        "failed",
        [],
    )
    assert (exposure["reason"], roots(exposure)) == ("HandlerMissing", [("web", "present")])
    assert "a route to the relay" in unreachable["notes"][0] and "its handlers" in exposure["notes"][0]


def test_anothers_status_leads_and_its_references_give_the_cause(explain):
    failed = {
        "conditions": [{"type": "Failed", "status": "True", "reason": "ComponentFailed", "message": "theirs"}]
    }
    bodies = [apps.network(message="see a"), apps.child_workspace(), apps.component(phase="Failed")]
    answer = explain("childapplication/shop", apps.child(status=failed, **held_by("go")), *bodies)
    assert (answer["managedBy"], answer["message"], roots(answer)) == ("go", "theirs", [("a", "present")])
    assert "marketnetwork/net says of shop: see a" in answer["notes"]


def test_events_of_this_object_and_not_of_an_earlier_namesake(cli, cluster):
    name = f"e{time.time_ns()}"
    uid = cluster.apply(relay_status(name))["metadata"]["uid"]
    for reason, about in (("Ours", uid), ("Earlier", "another-uid")):
        regarding = {"kind": "RelayStatus", "name": name, "uid": about}
        event = {
            "eventTime": "2026-01-01T00:00:00.000000Z",
            "type": "Warning",
            "action": "a",
            "reason": reason,
        }
        reporter = {"reportingController": "a/b", "reportingInstance": "c"}
        cluster.apply(
            manifest(EVENT, f"{name}.{reason.lower()}") | event | reporter | {"regarding": regarding}
        )
    answer = cli("explain", f"relaystatus/{name}", "--kubeconfig", cluster.kubeconfig, "-o", "json").json
    assert [event["reason"] for event in answer["events"]] == ["Ours"]


def test_a_cycle_is_named_and_a_diamond_is_not_one(explain):
    cycle = explain("thing/a", thing("a", next="b"), thing("b", next="c"), thing("c", next="b"))
    assert roots(cycle) == [("b", "cycle")]
    # Forty diamonds in a row have a trillion paths.
    rungs = [thing(f"{side}{n}", left=f"l{n + 1}", right=f"r{n + 1}") for n in range(40) for side in "lr"]
    assert "cycle" not in {state for _, state in roots(explain("thing/l0", *rungs))}
    diamond = [thing("a", left="b", right="c"), thing("b", next="d"), thing("c", next="d"), thing("d")]
    assert roots(explain("thing/a", *diamond)) == [("d", "present")]


def test_a_plural_that_two_groups_share_is_never_guessed(cli, tmp_path):
    on = ["-f", save(tmp_path / "a.yaml", EXPOSED[1], apps.service("web"), apps.service("alone"))]
    refused = cli("explain", "services/web", *on)
    assert refused.code == 2
    choices = [shlex.split(choice) for choice in refused.err.split("name one of: ")[1].split(";")]
    named = [cli("explain", *choice, *on, "-o", "json").json["object"]["apiVersion"] for choice in choices]
    assert named == ["v1", SERVICE.api_version]
    assert cli("explain", "services/alone", *on).code == 0


HOSTILE = "\x1b]0;x\x07\x1b[2J[red]a[/x]\u202e\n::error::b\x9b"


@pytest.mark.parametrize(
    "command",
    [
        "get",
        "get relays -o wide",
        "get relays -o name",
        "explain relaystatus/foo",
        "explain relaystatus/foo -o json",
        "reconcile-once",
        *(f"reconcile-once -o {form}" for form in ("diff", "github", "yaml")),
        *(f"graph -o {form}" for form in ("tree", "dot", "mermaid", "json")),
    ],
)
def test_others_text_stays_text(cli, tmp_path, command):
    broken = manifest(RELAY, f"x{HOSTILE}x", status={"phase": "Failed", "message": HOSTILE})
    result = cli(*command.split(), "-f", save(tmp_path / "a.yaml", relay_status(ref=f"x{HOSTILE}x"), broken))
    assert "red" in result.out and ("[/x]" in result.out or "mermaid" in command)
    assert not set(result.out) & set("\x1b\x07\u202e\x9b")
    assert not any(line.strip().startswith("::error::b") for line in result.out.splitlines())


@pytest.mark.parametrize(
    ("kind", "status", "health"),
    [
        ("StatefulSet", {"replicas": 0}, "progressing"),
        ("StatefulSet", {"replicas": 3, "readyReplicas": 3}, "ready"),
        (
            "Deployment",
            {
                "readyReplicas": 3,
                "updatedReplicas": 1,
                "conditions": [{"type": "Available", "status": "True"}],
            },
            "progressing",
        ),
        (
            "DaemonSet",
            {"desiredNumberScheduled": 2, "updatedNumberScheduled": 2, "numberReady": 0},
            "progressing",
        ),
        ("DaemonSet", {"desiredNumberScheduled": 2, "updatedNumberScheduled": 2, "numberReady": 2}, "ready"),
        ("Job", {"active": 1}, "progressing"),
    ],
)
def test_a_workload_is_ready_only_when_its_pods_are(explain, kind, status, health):
    head = {"apiVersion": "batch/v1" if kind == "Job" else "apps/v1", "kind": kind, "metadata": {"name": "a"}}
    assert explain(f"{kind}/a", head | {"spec": {"replicas": 3}, "status": status})["health"] == health


def test_a_read_that_fails_here_casts_no_doubt_on_the_controller(cli, cluster):
    cluster.apply(relay_status(status=READY), relay())
    cluster.grant("alice", ["get", "list"], RELAY_STATUS)
    said = cli("explain", "relaystatus/foo", "--kubeconfig", cluster.kubeconfig_for("alice")).out
    assert "The stored status says Observed, which cannot be checked from here." in said
    assert "running?" not in said
