"""`swcctl run` as it is deployed: replicas, scopes, a second writer, probes and least privilege."""

import json
import secrets
import signal

import httpx
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from swcctl.controllers.childapplication.types import CHILD_APPLICATION
from swcctl.controllers.exposurelocal.types import EXPOSURE, SERVICE
from swcctl.controllers.guestidentitygrant.types import GRANT
from swcctl.controllers.relaystatus.types import RELAY_STATUS
from swcctl.controllers.workspacestatus.types import WORKSPACE
from swcctl.runtime.leader_election import LEASE
from swcctl.worlds.events import EVENT
from tests.support import apps
from tests.support.bodies import condition, manifest, relay, relay_status
from tests.support.command import swcctl
from tests.support.kube import kubeconfig_body
from tests.support.proxy import Proxy
from tests.support.relay import relay_in_thread
from tests.support.servers import tool
from tests.support.vault import Vault
from tests.support.waiting import until

HANDLER = 'handlers = [{kind = "Pds", name = "main", app = "swcctl.demo.site:app"}]\n'
EXPOSED = [
    manifest(EXPOSURE, "web", {"serviceRef": "web", "mode": "local", "path": "/web"}),
    manifest(SERVICE, "web", {"targetRef": {"kind": "Pds", "name": "main"}, "protocol": "http"}),
]


@pytest.fixture
def run(start, cluster, tmp_path):
    def run_one(*flags, kubeconfig=None, settings=""):
        file = tmp_path / f"{secrets.token_hex(4)}.toml"
        file.write_text(HANDLER + settings)
        on = ["--kubeconfig", kubeconfig or cluster.kubeconfig, "--config", file]
        return start("run", *on, "--listen=0", "--metrics-listen=0", "--log-format=json", *flags)

    return run_one


@pytest.fixture
def elected():
    return ["--leader-elect", "--lease-name", f"test-{secrets.token_hex(4)}"]


def reason(cluster, name="foo", kind=RELAY_STATUS):
    return condition(cluster.get(kind, name).get("status")).get("reason")


def ask(service, path, words="serving metrics"):
    return httpx.get(
        service.address(words) + path, headers={"Host": "localhost:8080"}, trust_env=False, timeout=30
    )


def metric(service, name, /, **labels):
    samples = (
        s for family in text_string_to_metric_families(ask(service, "/metrics").text) for s in family.samples
    )
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def writes(service):
    # POST would count access reviews too.
    return sum(metric(service, "rest_client_requests_total", method=verb) for verb in ("PUT", "PATCH"))


def test_a_standby_only_serves_routes_until_it_is_handed_the_lease(cluster, run, elected):
    cluster.apply(*EXPOSED)
    # Long enough that only a resignation can explain a handover.
    leader = run(*elected, settings='lease_duration = "10m"')
    leader.logs("became the leader")
    standby = run(*elected, settings='lease_duration = "10m"')
    standby.logs("standing by")
    cluster.apply(relay_status())
    until(lambda: reason(cluster) and reason(cluster, "web", EXPOSURE))
    for replica in (leader, standby):
        until(lambda replica=replica: ask(replica, "/web", "serving Exposures").is_success)
        until(lambda replica=replica: ask(replica, "/readyz").is_success)
    assert [metric(each, "leader_election_master_status") for each in (leader, standby)] == [1, 0]
    assert writes(standby) == metric(standby, "swcctl_watch_state", resource=RELAY_STATUS.resource) == 0

    assert leader.stop() == 0
    cluster.apply(relay_status("later"))
    until(lambda: reason(cluster, "later"))
    assert metric(standby, "leader_election_master_status") == 1


def test_a_standby_that_could_not_work_neither_is_ready_nor_campaigns(cluster, run, elected):
    user, verbs = "alice", ["get", "list", "watch", "create", "update", "patch"]
    cluster.grant(user, verbs, LEASE)
    service = run(*elected, "--controller", "relaystatus", kubeconfig=cluster.kubeconfig_for(user))
    service.logs("not campaigning")
    answer = ask(service, "/readyz")
    assert (answer.status_code, RELAY_STATUS.resource in answer.text) == (503, True)
    assert cluster.get(LEASE, elected[-1]) is None
    cluster.kubectl(
        "create", "clusterrolebinding", f"{user}-all", "--clusterrole=cluster-admin", f"--user={user}"
    )
    try:
        service.logs("became the leader")
    finally:
        cluster.kubectl("delete", "clusterrolebinding", f"{user}-all")


def test_a_leader_cut_off_from_its_lease_exits_and_leaves_openbao_alone(cluster, run, elected, tmp_path):
    spec = {"computeVMRef": {"name": "vm"}, "entity": "guest-vm", "api": "pds", "actx": "c"}
    cluster.apply(manifest(GRANT, "vm", spec))
    with Vault(tmp_path / "vault", tool) as vault, Proxy(cluster.port) as link:
        (tmp_path / "token").write_text(
            vault.token('path "*" { capabilities = ["create", "read", "update", "list"] }')
        )
        bao = f'openbao = [{{address = "{vault.url}", token_file = "token", resync = "200ms"}}]'
        kubeconfig = cluster.kubeconfig_for("admin", link.url)
        leader = run(*elected, kubeconfig=kubeconfig, settings=f'lease_duration = "6s"\n{bao}')
        (role,) = until(vault.roles)
        vault.delete(f"identity/oidc/role/{role}")
        until(vault.roles)

        # Frozen past its deadline, it wakes to drift that it would otherwise mend at once.
        leader.process.send_signal(signal.SIGSTOP)
        link.freeze(new_too=True)
        run(*elected, "--controller", "relaystatus").logs("became the leader")
        vault.delete(f"identity/oidc/role/{role}")
        leader.process.send_signal(signal.SIGCONT)
        assert leader.process.wait(30) == 3
        assert "lost the Lease" in leader.log
        assert vault.roles() == set()


def test_two_scopes_have_two_leases_and_keep_to_their_own(cluster, run):
    team = f"root:{secrets.token_hex(4)}"
    cluster.apply(*(relay_status(name, workspace=f"{team}:{name}:app") for name in "abc"))
    services = {name: run("--leader-elect", "--workspace", f"{team}:{name}:*") for name in "ab"}
    until(lambda: reason(cluster, "a") and reason(cluster, "b"))
    for name, service in services.items():
        service.logs("does not exist")
        assert {each["object"] for each in service.records() if "object" in each} == {f"relaystatus/{name}"}
    leases = {service.records("became the leader")[0]["lease"] for service in services.values()}
    assert len({cluster.get(LEASE, name)["spec"]["holderIdentity"] for name in leases}) == 2
    assert reason(cluster, "c") is None


THEIRS = {"conditions": [{"type": "Ready", "status": "True", "reason": "Theirs", "message": ""}]}


def test_it_yields_to_a_second_writer(cluster, run):
    cluster.apply(relay_status(status=THEIRS), apps.child(status=THEIRS), manager="other")
    service = run()
    service.logs("leaving it alone")
    cluster.apply(relay_status(ref="changed"), manager="other")
    cluster.apply(relay_status("ours"))
    until(lambda: reason(cluster, "ours") and len(service.records("leaving it alone")) >= 2)
    assert reason(cluster) == "Theirs"
    assert "finalizers" not in cluster.get(CHILD_APPLICATION, "shop")["metadata"]
    assert [each["managedBy"] for each in service.records("leaving it alone")] == ["other", "other"]


def test_taking_over_from_a_writer_that_writes_back_is_no_fight(cluster, run):
    cluster.apply(relay_status(status=THEIRS), manager="other")
    service, rounds = run("--take-over"), 0
    while "keeps writing this status back" not in service.log:
        until(lambda: reason(cluster) == "SourceError")
        cluster.apply(relay_status(status=THEIRS), manager="other")
        rounds += 1
        assert rounds < 6
    until(lambda: reason(cluster) == "SourceError")
    # Each status went out once for each round, not once for each of the retries in between.
    assert metric(service, "rest_client_requests_total", method="PUT", code="200") <= rounds + 1


def test_metrics_and_log(cluster, run):
    with relay_in_thread(rate=50) as server:
        cluster.apply(relay_status(), relay_status("lost", "nowhere"))
        service = run()
        until(lambda: reason(cluster))
        cluster.apply(relay(url=server.url))
        first = until(lambda: metric(service, "swcctl_relay_cursor", url=server.url))
        until(lambda: metric(service, "swcctl_relay_cursor", url=server.url) > first)
        until(lambda: metric(service, "swcctl_objects", health="ready") == 1)
        assert metric(service, "swcctl_relay_last_event_age_seconds", url=server.url) > 0
        assert metric(service, "swcctl_objects", controller="relaystatus", health="blocked") == 1
        assert metric(service, "controller_runtime_reconcile_total", result="requeue_after") >= 1
        assert (
            metric(service, "controller_runtime_reconcile_time_seconds_count", controller="relaystatus") >= 3
        )
        assert metric(service, "workqueue_retries_total", name="relaystatus") >= 1
        assert metric(service, "swcctl_watch_age_seconds", resource=RELAY_STATUS.resource) > 0
        assert ask(service, "/healthz").text == "ok\n"
        changes = [each for each in service.records() if each.get("object") == "relaystatus/foo"]
    assert [each["reason"] for each in changes] == ["SourceError", "Observed"]
    assert changes[1]["woke"] == f"an answer about relay {server.url}"


def test_it_runs_under_exactly_the_printed_role(cli, cluster, run, tmp_path):
    name = f"test-{secrets.token_hex(4)}"
    printed = cli("manifests", "rbac", "--lease-name", name).out
    cluster.kubectl("create", "-f", "-", stdin=printed)
    server = {"server": cluster.url, "certificate-authority": str(cluster.ca_file)}
    kubeconfig = tmp_path / "account"
    kubeconfig.write_text(
        json.dumps(kubeconfig_body(server, {"token": cluster.kubectl("create", "token", name)}))
    )
    flags = ["--leader-elect", "--lease-name", name]
    until(lambda: cli("doctor", "--kubeconfig", kubeconfig, *flags).code == 0)

    cluster.apply(relay_status(), apps.child(), apps.cosmo_workspace(), apps.template(), apps.pod(), *EXPOSED)
    service = run(*flags, kubeconfig=kubeconfig)
    until(
        lambda: (
            reason(cluster)
            and reason(cluster, "web", EXPOSURE)
            and reason(cluster, "shop", CHILD_APPLICATION)
        )
    )
    until(lambda: cluster.get(WORKSPACE, "dev").get("status", {}).get("phase") == "Running")
    uid = cluster.get(WORKSPACE, "dev")["metadata"]["uid"]
    until(lambda: any(each["regarding"].get("uid") == uid for each in cluster.list(EVENT)))
    cluster.delete(CHILD_APPLICATION, "shop")
    until(lambda: cluster.get(CHILD_APPLICATION, "shop") is None)
    until(lambda: ask(service, "/readyz").is_success)
    # Asking whether the server is a kcp is the only request that is refused.
    assert metric(service, "rest_client_requests_total", code="403") == 1
    assert service.stop() == 0
    assert cluster.get(LEASE, name)["spec"]["holderIdentity"] == ""


def test_the_role_holds_only_what_the_chosen_controllers_declare(cli):
    documents = yaml.safe_load_all(cli("manifests", "rbac", "--controller", "exposurelocal", "-n", "ops").out)
    allowed = {
        (each["metadata"].get("namespace"), resource): " ".join(rule["verbs"])
        for each in documents
        for rule in each.get("rules", ())
        for resource in rule["resources"]
        if resource != "leases"
    }
    assert allowed == {
        (None, "exposures"): "get list watch patch",
        (None, "exposures/status"): "update",
        (None, "services"): "get list watch",
        ("default", "events"): "create",
    }


@pytest.mark.parametrize(("flags", "words"), [([], "needs a cluster"), (["--metrics-listen", "x:y"], "port")])
def test_flags_that_cannot_work(flags, words):
    result = swcctl("run", "--leader-elect", *flags)
    assert (result.code, words in result.err) == (2, True)
