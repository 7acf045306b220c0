"""A server that an OpenBaoServer manages, or may, is read and never written."""

import json
import secrets

import httpx
import pytest
import yaml

from swcctl.controllers.guestidentitygrant.types import GRANT, OPENBAO_SERVER
from tests.controllers.guestidentitygrant.grants import grant, role_name
from tests.support.bodies import condition, manifest, save
from tests.support.kube import kubeconfig_body
from tests.support.kube_admin import CRD
from tests.support.waiting import until

WEB, DB = grant(), grant("db", "db")
VERBS = ["get", "list", "watch", "patch", "update"]


def openbao_server(address, **more):
    return manifest(OPENBAO_SERVER, "go", {}, {"address": address, "phase": "Ready"}, **more)


def applied(cluster, name="web"):
    return condition(cluster.get(GRANT, name).get("status"), "Applied")


@pytest.mark.parametrize(
    ("address", "workspace", "words"),
    [
        ("http://127.0.0.1:{}", "root", "openbaoserver/go manages"),
        ("https://LOCALHOST:{}/", "root", "openbaoserver/go manages"),
        ("nonsense", "root", "status.address of openbaoserver/go is not a URL"),
        (8200, "root", "status.address of openbaoserver/go is not a URL"),
        ("http://127.0.0.1:{}", "root:other", ""),
        ("http://bao.test:{}", "root", ""),
        ("", "root", ""),
    ],
)
def test_which_addresses_block_writes(cli, vault, config, tmp_path, address, workspace, words):
    address = address.format(vault.port) if isinstance(address, str) else address
    path = save(tmp_path / "all.yaml", WEB, openbao_server(address, workspace=workspace))
    result = cli("reconcile-once", "-f", path, *config(), "--take-over", "-o", "json")
    assert (result.code, bool(vault.writes())) == ((1, False) if words else (0, True))
    assert words in result.json["items"][0]["status"].get("lastError", "")


def test_it_is_read_and_reported_and_nothing_is_revoked(cli, vault, cluster, config):
    flags = ["--kubeconfig", cluster.kubeconfig, *config()]
    cluster.apply(WEB)
    assert cli("reconcile-once", *flags).code == 0
    cluster.apply(openbao_server(vault.url))
    vault.requests()

    explained = cli("explain", "guestidentitygrant/web", *flags, "-o", "json")
    assert (explained.json["reason"], "openbaoserver/go manages" in explained.out) == ("Applied", True)

    cluster.delete(GRANT, "web")
    assert "would revoke" not in cli("reconcile-once", *flags, "--dry-run").err
    result = cli("reconcile-once", *flags)
    assert (result.code, "openbaoserver/go manages" in result.err) == (3, True)
    assert set(vault.writes()) <= {("update", "sys/capabilities-self")}
    assert vault.roles() == {role_name(WEB)}


def openbao_check(result):
    (check,) = (each for each in result.json["checks"] if each["name"] == "OpenBao of root")
    return result.code, check["state"], check["detail"]


def test_doctor_fails_for_a_managed_server_even_with_no_grant(cli, vault, cluster, config, tmp_path):
    doctor = ["doctor", *config(), "-o", "json"]
    assert openbao_check(cli(*doctor, "--kubeconfig", cluster.kubeconfig))[:2] == (0, "ok")
    cluster.apply(openbao_server(vault.url))
    path = save(tmp_path / "go.yaml", openbao_server(vault.url))
    for world in (["--kubeconfig", cluster.kubeconfig], ["-f", path]):
        code, state, detail = openbao_check(cli(*doctor, *world))
        assert (code, state) == (1, "failed")
        assert f"openbaoserver/go manages {vault.url}" in detail
        assert "Give swcctl a server of its own, or remove the [[openbao]] table" in detail


def test_with_no_table_it_is_ready_under_a_role_that_lacks_openbaoservers(cli, cluster, start):
    """Earlier releases printed such a role."""
    name = f"test-{secrets.token_hex(4)}"
    only = ["--controller", "guestidentitygrant"]
    documents = list(yaml.safe_load_all(cli("manifests", "rbac", "--lease-name", name, *only).out))
    rules = [rule for each in documents for rule in each.get("rules", ())]
    (rule,) = (rule for rule in rules if OPENBAO_SERVER.plural in rule["resources"])
    rule["resources"] = ["nothings"]
    cluster.kubectl("create", "-f", "-", stdin=yaml.safe_dump_all(documents))
    server = {"server": cluster.url, "certificate-authority": str(cluster.ca_file)}
    kubeconfig = cluster.kubeconfig.with_name(name)
    kubeconfig.write_text(
        json.dumps(kubeconfig_body(server, {"token": cluster.kubectl("create", "token", name)}))
    )
    flags = ["--kubeconfig", kubeconfig, *only]
    cluster.apply(WEB)
    until(lambda: cli("doctor", *flags).code == 0)
    assert cli("get", "openbaoservers", "--kubeconfig", kubeconfig).code != 0
    run = start("run", *flags, "--metrics-listen", "127.0.0.1:0", "--log-format", "json")
    until(lambda: httpx.get(run.address("metrics") + "/readyz", trust_env=False).is_success)


def test_run_writes_only_while_there_is_no_manager(vault, cluster, config, start):
    cluster.apply(WEB, openbao_server(vault.url))
    run = start("run", "--kubeconfig", cluster.kubeconfig, *config())
    until(lambda: "openbaoserver/go manages" in applied(cluster).get("message", ""))
    run.logs("nothing is written while openbaoserver/go manages")
    assert vault.writes() == []
    cluster.delete(OPENBAO_SERVER, "go")
    until(lambda: applied(cluster)["reason"] == "Applied")


def test_a_role_without_the_right_is_told_what_to_grant(cli, vault, cluster, config, start):
    rights = "get, list and watch on openbaoservers.socialweb.computer"
    cluster.grant("alice", VERBS, GRANT)
    cluster.apply(WEB)
    flags = ["--kubeconfig", cluster.kubeconfig_for("alice"), *config()]
    result = cli("reconcile-once", *flags)
    assert (result.code, rights in result.err) == (1, True)
    assert "get/list/watch openbaoservers" in " ".join(cli("doctor", *flags).out.split())
    start("run", *flags).logs(rights)
    assert (rights in applied(cluster)["message"], vault.roles()) == (True, set())
    cluster.grant("alice", VERBS, GRANT, OPENBAO_SERVER)
    until(lambda: applied(cluster)["reason"] == "Applied")


def test_a_cluster_without_the_kind_is_written_to(cli, vault, cluster, config, start):
    crd = cluster.get(CRD, OPENBAO_SERVER.resource)
    cluster.remove_crd(OPENBAO_SERVER)
    try:
        cluster.apply(WEB)
        flags = ["--kubeconfig", cluster.kubeconfig, *config()]
        assert cli("reconcile-once", *flags).code == 0
        start("run", *flags)
        cluster.apply(DB)
        cluster.delete(GRANT, "web")
        until(lambda: vault.roles() == {role_name(DB)})
    finally:
        head = {"apiVersion": CRD.api_version, "kind": CRD.name}
        cluster.install_crds([head | {"metadata": {"name": OPENBAO_SERVER.resource}, "spec": crd["spec"]}])
