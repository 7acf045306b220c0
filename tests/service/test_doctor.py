import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from swcctl.controllers.relaystatus.types import RELAY_STATUS
from swcctl.controllers.socialweb import RELAY
from tests.support.bodies import held_by, relay_status, save
from tests.support.command import swcctl
from tests.support.kube import ApiServer
from tests.support.relay import refusing_url
from tests.support.servers import tool
from tests.support.waiting import until

pytestmark = pytest.mark.slow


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


def test_the_manuals_first_lines_make_an_account_that_passes(cli, cluster, tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "operating.md").read_text()
    path = os.pathsep.join([str(Path(sys.executable).parent), str(Path(tool("kubectl")).parent), os.defpath])
    env = {**os.environ, "PATH": path, "KUBECONFIG": str(cluster.kubeconfig)}
    script = manual.split("```")[1].removeprefix("sh")
    subprocess.run(["sh", "-ec", script], env=env, cwd=tmp_path, check=True, timeout=120)
    doctor = ["doctor", "--kubeconfig", tmp_path / "swcctl.kubeconfig", "--leader-elect"]
    until(lambda: cli(*doctor).code == 0)
    assert "swcctl:swcctl" in cluster.kubectl("auth", "whoami", "--kubeconfig", str(doctor[2]))


def test_it_names_each_verb_that_is_missing(cli, cluster):
    cluster.grant("alice", ["get", "list", "update", "patch"], RELAY_STATUS, RELAY)
    on = ["--kubeconfig", cluster.kubeconfig_for("alice"), "--controller", "relaystatus", "--leader-elect"]
    result = cli("doctor", *on, "-o", "json")
    permissions, events, lease = findings(result).values()
    assert permissions["detail"].startswith(
        "forbidden: watch relaystatuses.socialweb.computer, get/list/watch"
    )
    assert permissions["remedy"].startswith("swcctl manifests rbac -n default --controller relaystatus")
    assert f"| kubectl --kubeconfig {on[1]} apply" in permissions["remedy"]
    assert (result.code, events["state"], lease["state"]) == (1, "warning", "failed")


def test_it_takes_the_flags_of_run_and_misses_the_leases_namespace(cli, cluster, monkeypatch):
    flags = ["--leader-elect", "--listen=0", "--metrics-listen=0", "--take-over", "--log-format=json", "-v"]
    monkeypatch.setenv("SWCCTL_LEASE_NAMESPACE", "nowhere")
    result = cli("doctor", "--kubeconfig", cluster.kubeconfig, *flags, "-o", "json")
    assert result.code == 1
    assert findings(result)["namespace nowhere"]["remedy"].endswith("create namespace nowhere")


@pytest.mark.parametrize("command", ["doctor", "run", "manifests rbac", "manifests kcp"])
def test_a_name_that_no_lease_can_have(tmp_path, command):
    world = [] if " " in command else ["-f", save(tmp_path / "a.yaml", relay_status()), "--offline"]
    result = swcctl(*command.split(), *world, "--lease-name", "My_Lease")
    assert (result.code, "cannot name a Lease" in result.err) == (2, True)


def test_no_printed_role_can_replace_a_different_one(cli):
    choices = [["-n", "a"], ["-n", "b"], ["-n", "a", "--controller", "relaystatus"]]
    seen = {}
    for flags in choices:
        for each in yaml.safe_load_all(cli("manifests", "rbac", "--lease-name", "same", *flags).out):
            assert seen.setdefault((each["kind"], *each["metadata"].values()), each) == each


@pytest.mark.parametrize("settings", ["", 'lease_name = "ours"\nlease_namespace = "kube-system"'])
def test_the_printed_role_names_the_lease_that_is_used(cli, cluster, tmp_path, settings):
    (tmp_path / "a.toml").write_text(settings)
    flags = ["-l", "tier=gold", "--config", tmp_path / "a.toml"]
    (granted,) = (
        f"Lease {each['metadata']['namespace']}/{name}"
        for each in yaml.safe_load_all(cli("manifests", "rbac", *flags).out)
        for rule in each.get("rules", ())
        for name in rule.get("resourceNames", ())
    )
    result = cli("doctor", "--kubeconfig", cluster.kubeconfig, "--leader-elect", *flags, "-o", "json")
    assert granted in [check["name"] for check in result.json["checks"]]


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
