"""The commands against a real API server."""

import yaml

from swcctl.controllers.relaystatus.types import RELAY_STATUS
from swcctl.controllers.socialweb import RELAY
from tests.support.bodies import condition, relay, relay_status
from tests.support.kube import ApiServer
from tests.support.relay import relay_in_thread
from tests.support.servers import tool
from tests.support.waiting import until


def status(cluster, name="foo"):
    return cluster.get(RELAY_STATUS, name).get("status", {})


def test_from_a_fresh_cluster_to_a_moving_cursor(cli, start, tmp_path):
    with ApiServer(tmp_path / "fresh", tool) as cluster, relay_in_thread(rate=50) as server:
        assert "manifests crds" in cli("get", "relaystatus", "--kubeconfig", cluster.kubeconfig).err
        assert "manifests crds" in cli("get", "--kubeconfig", cluster.kubeconfig).err
        assert "manifests crds" in cli("reconcile-once", "--kubeconfig", cluster.kubeconfig).err
        start("run", "--kubeconfig", cluster.kubeconfig, "--dry-run").logs("manifests crds")
        cluster.kubectl("create", "-f", "-", stdin=cli("manifests", "crds").out)
        cluster.kubectl("wait", "--for=condition=Established", "crd", "--all")
        cluster.kubectl("apply", "-f", "-", stdin=yaml.safe_dump(relay_status()))
        flags = [
            "--kubeconfig",
            cluster.kubeconfig,
            "--controller",
            "relaystatus",
            "--relay-refresh",
            "200ms",
        ]
        run = start("run", *flags)
        until(lambda: condition(status(cluster)).get("reason") == "SourceError")

        cluster.apply(relay(url=server.url))
        first = until(lambda: status(cluster).get("cursor"))
        until(lambda: status(cluster)["cursor"] > first)
        assert cluster.kubectl("get", "relaystatus").split()[:4] == ["NAME", "PHASE", "REASON", "CURSOR"]
        assert "Sequence number" in until(lambda: cluster.kubectl("explain", "relaystatus.status.cursor"))
        managers = {
            entry["manager"] for entry in cluster.get(RELAY_STATUS, "foo")["metadata"]["managedFields"]
        }
        assert "swcctl/relaystatus" in managers
        assert run.stop() == 0


def test_only_reconcile_once_writes_and_only_once(cli, cluster):
    version = cluster.apply(relay_status())["metadata"]["resourceVersion"]
    on = ["--kubeconfig", cluster.kubeconfig]
    assert cli("explain", "relaystatus/foo", *on, "-o", "json").json["changed"] is True
    assert "NotReconciled" in cli("get", *on).out
    assert "+ status.conditions[Ready]: False" in cli("reconcile-once", *on, "--dry-run", "-o", "diff").out
    assert cluster.get(RELAY_STATUS, "foo")["metadata"]["resourceVersion"] == version

    assert cli("reconcile-once", *on).code == 1
    settled = cluster.get(RELAY_STATUS, "foo")
    assert "blocked" in cli("get", *on).out
    assert cli("explain", "relaystatus/foo", *on, "-o", "json").json["changed"] is False
    assert "0 changed" in cli("reconcile-once", *on).out
    assert cluster.get(RELAY_STATUS, "foo") == settled


def test_a_status_that_another_controller_wrote_is_left_unless_taken_over(cli, cluster):
    theirs = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True", "reason": "Observed"}]}
    cluster.apply(relay_status(status=theirs), manager="go-controller")
    on = ["--kubeconfig", cluster.kubeconfig]
    assert cli("reconcile-once", *on).code == 0
    assert status(cluster) == theirs
    assert cli("explain", "relaystatus/foo", *on, "-o", "json").json["managedBy"] == "go-controller"
    assert cli("reconcile-once", *on, "--take-over").code == 1
    assert "phase" not in status(cluster)


def test_a_forbidden_referent_is_not_called_missing(cli, cluster):
    cluster.apply(relay_status(), relay())
    cluster.grant("alice", ["get", "list"], RELAY_STATUS)
    on = ["--kubeconfig", cluster.kubeconfig_for("alice")]
    answer = cli("explain", "relaystatus/foo", *on, "-o", "json").json
    assert (answer["health"], answer["reads"][0]["result"]) == ("unknown", "forbidden")
    assert (answer["rootCauses"][0]["kind"], answer["rootCauses"][0]["state"]) == (RELAY.name, "forbidden")
    assert cli("reconcile-once", *on, "--controller", "relaystatus").code == 3
    assert cli("get", "relays", *on).code == 3


def test_a_secret_is_listed_without_its_values(cli, cluster):
    cluster.apply(
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"a": "hunter2"}}
    )
    (item,) = cli("get", "secret/s", "--kubeconfig", cluster.kubeconfig, "-o", "json").json["items"]
    assert (item["kind"], item.keys()) == ("Secret", {"apiVersion", "kind", "metadata"})
