"""A stored status never hides a fault, and two writers never fight over one."""

from itertools import pairwise

import pytest

from swcctl.controllers.childapplication.types import CHILD_APPLICATION
from swcctl.controllers.exposurelocal.types import EXPOSURE, SERVICE
from swcctl.controllers.guestidentitygrant.types import GRANT
from swcctl.controllers.relaystatus.types import RELAY_STATUS
from swcctl.controllers.socialweb import RELAY
from swcctl.controllers.workspacestatus.types import WORKSPACE
from swcctl.model.times import parse_time
from swcctl.registry import all_controllers
from swcctl.runtime.crds import definitions
from tests.controllers.guestidentitygrant.grants import grant
from tests.faults.kit import reason, status
from tests.support.bodies import condition, manifest, relay, relay_status, save
from tests.support.relay import relay_in_thread
from tests.support.waiting import until

SITE = manifest(SERVICE, "web", {"protocol": "tcp", "targetRef": {"kind": "Pds", "name": "main"}})


def exposure(path="/web", **spec):
    return manifest(EXPOSURE, "web", {"serviceRef": "web", "mode": "local", "path": path, **spec})


def rows(result):
    """Health and reason by name, from a table."""
    header, *lines = map(str.split, result.splitlines())
    at = header.index("NAME")
    return {line[at]: tuple(line[at + 1 : at + 3]) for line in lines}


def test_a_ready_object_whose_referent_turns_undecodable_stops_being_ready(cluster, start, cli):
    flags = ["--kubeconfig", cluster.kubeconfig]
    with relay_in_thread() as server:
        cluster.apply(relay(url=server.url), relay_status())
        start("run", *flags, "--controller", "relaystatus", "--relay-source", "health")
        until(lambda: reason(cluster, relay_status()) == "Observed")
        cluster.apply(manifest(RELAY, "main", status={"endpoint": 7}))
        until(lambda: reason(cluster, relay_status()) == "Undecodable")
        ready = condition(status(cluster, relay_status()))
        assert (ready["status"], "status.endpoint" in ready["message"]) == ("False", True)
        assert rows(cli("get", "relaystatuses", *flags).out) == {"relaystatus/foo": ("failed", "Undecodable")}
        assert cli("wait", "relaystatus/foo", *flags).code == 1
        cluster.apply(relay(url=server.url))
        until(lambda: reason(cluster, relay_status()) == "Observed")


@pytest.mark.parametrize(
    ("kind", "spec", "type_"),
    [
        (RELAY_STATUS, {"relayRef": 7}, "Ready"),
        (CHILD_APPLICATION, {"app": 7}, "Ready"),
        (EXPOSURE, {"path": 7}, "Ready"),
        (GRANT, {"api": 7}, "Applied"),
        (WORKSPACE, {"replicas": "one"}, None),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_an_undecodable_spec_replaces_a_ready_status(cli, tmp_path, kind, spec, type_):
    ready = {"conditions": [{"type": type_, "status": "True", "reason": "Ready"}]} if type_ else {}
    file = save(tmp_path / "a.yaml", manifest(kind, "x", spec, ready or {"phase": "Running"}))
    result = cli("reconcile-once", "-f", file, "--offline", "-o", "json")
    stored = result.json["items"][0]["status"]
    if type_:
        assert (condition(stored, type_)["status"], condition(stored, type_)["reason"]) == (
            "False",
            "Undecodable",
        )
    else:
        assert stored == {"phase": "Undecodable"}
    assert result.code == 1


def test_every_command_gives_an_object_the_same_health(cli, start, tmp_path):
    bad = manifest(RELAY_STATUS, "bad", {"relayRef": 7})
    file = save(tmp_path / "a.yaml", grant(), relay_status(), relay_status("lost", "nil"), bad, relay())
    flags = ["-f", file, "--offline"]
    listed = rows(cli("get", *flags).out)
    assert listed["guestidentitygrant/web"] == ("unknown", "NotObserved")
    watch = start("get", "--watch", *flags)
    until(lambda: all(name in watch.log for name in listed))
    assert rows(watch.log[watch.log.index("WORKSPACE") :]) == listed
    for name, said in listed.items():
        explained = cli("explain", name, *flags, "-o", "json").json
        node = cli("graph", name, *flags, "-o", "json").json["nodes"][0]
        assert {(each["health"], each["reason"]) for each in (explained, node)} == {said}
        assert f"{said[0]}  {said[1]}" in cli("wait", name, *flags, "--timeout", "0").out


@pytest.mark.parametrize(
    "spec",
    [{"path": "/" + "p" * 400_000}, {"path": "/" + "p" * 100_000, "hostname": "h" * 1_300_000}],
    ids=["by our limit", "by the server's"],
)
def test_a_status_too_large_to_store_gives_way_to_a_short_one(cluster, cli, spec):
    cluster.apply(SITE, exposure(**spec))
    command = ["reconcile-once", "--kubeconfig", cluster.kubeconfig, "--controller", "exposurelocal"]
    assert cli(*command).code == 1
    stored = cluster.get(EXPOSURE, "web")
    assert (stored["status"]["phase"], len(str(stored["status"])) < 1000) == ("Failed", True)
    assert condition(stored["status"])["reason"] == "StatusTooLarge"
    assert (cli(*command).code, cluster.get(EXPOSURE, "web")) == (1, stored)


@pytest.fixture
def pruning(cluster):
    """Exposures have a schema without `status.address` or `status.url`."""
    whole, narrow = (definitions(all_controllers())[EXPOSURE] for _ in range(2))
    schema = narrow["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"]
    del schema["x-kubernetes-preserve-unknown-fields"], schema["properties"]["address"]
    cluster.remove_crd(EXPOSURE)
    cluster.install_crds([narrow])
    yield
    cluster.remove_crd(EXPOSURE)
    cluster.install_crds([whole])


def test_a_field_that_the_schema_drops_is_named_once_and_not_written_again(cluster, pruning, cli):
    cluster.apply(SITE, exposure())
    flags = ["--kubeconfig", cluster.kubeconfig, "--controller", "exposurelocal"]
    first = cli("reconcile-once", *flags)
    assert first.err.count("drops status.address") == 1
    stored = cluster.get(EXPOSURE, "web")
    assert condition(stored["status"])["message"].endswith(
        "(the server's schema drops status.address, status.url)"
    )
    again = cli("reconcile-once", *flags)
    assert ("0 changed" in again.out, again.err, cluster.get(EXPOSURE, "web")) == (True, "", stored)
    assert cli("explain", "exposure/web", *flags, "-o", "json").json["changed"] is False


def fight(cluster, start, *flags_of_each, warned=all):
    """The seconds between the writes of two replicas, by their logs, once `warned` of them have warned."""
    common = ["run", "--kubeconfig", cluster.kubeconfig, "--log-format", "json", "-v"]
    replicas = [start(*common, *flags, env={"SWCCTL_LISTEN": "0"}) for flags in flags_of_each]
    until(lambda: warned("--leader-elect" in each.log for each in replicas))
    for each in replicas:
        assert each.stop() == 0
        assert len(each.records("--leader-elect")) <= 1
    passes = sorted(r["time"] for each in replicas for r in each.records() if r.get("wrote"))
    return [(parse_time(b) - parse_time(a)).total_seconds() for a, b in pairwise(passes)]


def test_replicas_with_two_origins_back_off_and_warn_once(cluster, start):
    cluster.apply(SITE, exposure())
    flags = [["--controller", "exposurelocal", "--origin", f"https://{name}.test"] for name in "ab"]
    gaps = fight(cluster, start, *flags)
    assert 1 <= len(gaps) < 6
    assert min(gaps) > 0.9


def test_replicas_that_count_a_busy_relay_back_off_and_warn_once(cluster, start):
    with relay_in_thread(rate=200) as server:
        cluster.apply(relay(url=server.url), relay_status())
        flags = ["--controller", "relaystatus", "--relay-refresh", "2s"]
        # If their refreshes fall together, one may win each time, and so never see that it has a rival.
        gaps = fight(cluster, start, flags, flags, warned=any)
    assert len(gaps) < 2 * sum(gaps) + 4
