import shlex

from controllers.model.components import RELAY
from controllers.relaystatus.types import RELAY_STATUS
from tests.support.bodies import held_by, relay_status, save
from tests.support.kube import ApiServer
from tests.support.relay import refusing_url
from tests.support.servers import tool


def findings(result):
    return {check["name"]: check for check in result.json["checks"] if check["state"] != "ok"}


def test_on_a_fresh_cluster_its_remedy_mends_the_kinds(cli, tmp_path):
    with ApiServer(tmp_path, tool) as cluster:
        doctor = ["doctor", "--kubeconfig", cluster.kubeconfig, "--controller", "exposurelocal", "-o", "json"]
        before = cli(*doctor)
        (check,) = findings(before).values()
        assert (before.code, check["state"], check["name"]) == (1, "failed", "exposurelocal: kinds")
        printing, creating = (shlex.split(part)[1:] for part in check["remedy"].split("|"))
        cluster.kubectl(*creating, stdin=cli(*printing).out)
        cluster.kubectl("wait", "--for=condition=Established", "crd", "--all")
        after = cli(*doctor)
        assert (after.code, findings(after)) == (0, {})


def test_it_names_each_verb_that_is_missing(cli, cluster):
    cluster.grant("alice", ["get", "list", "update", "patch"], RELAY_STATUS, RELAY)
    on = ["--kubeconfig", cluster.kubeconfig_for("alice"), "--controller", "relaystatus", "--leader-elect"]
    result = cli("doctor", *on, "-o", "json")
    permissions, events, lease = findings(result).values()
    assert permissions["detail"].startswith(
        "forbidden: watch relaystatuses.socialweb.computer, get/list/watch"
    )
    assert permissions["remedy"].startswith("swcctl manifests rbac -n default --controller relaystatus")
    assert (result.code, events["state"], lease["state"]) == (1, "warning", "failed")


def test_outside_services_and_other_writers(cli, tmp_path):
    with refusing_url() as url:
        theirs = relay_status("theirs", status={"conditions": []}, **held_by("other"))
        file = save(tmp_path / "a.yaml", relay_status(ref=url), theirs)
        (tmp_path / "token").write_text("token")
        (tmp_path / "swcctl.toml").write_text(f'[[openbao]]\naddress = "{url}"\ntoken_file = "token"')
        on = ["-f", file, "--config", tmp_path / "swcctl.toml"]
        result = cli("doctor", *on, "-o", "json")
        assert cli("doctor", *on, "--offline").code == 0
    found = findings(result)
    assert (result.code, found["OpenBao of root"]["remedy"]) == (1, f"bao status -address={url}")
    assert "connection refused" in found["relaystatus: relay"]["detail"]
    assert cli(*shlex.split(found["relaystatus: relay"]["remedy"])[1:], "--offline").code == 0
    assert "other writes the status of 1 of 2" in found["relaystatus: writers"]["detail"]
