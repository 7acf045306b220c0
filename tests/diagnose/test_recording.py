import itertools
import re
import socket
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml

from swcctl.controllers.childapplication.types import CHILD_APPLICATION, MARKET_NETWORK
from swcctl.controllers.guestidentitygrant.types import GRANT
from swcctl.controllers.relaystatus.types import RELAY_STATUS
from swcctl.model.workspaces import WORKSPACE
from swcctl.session import session
from tests.support import apps
from tests.support.bodies import manifest, relay, relay_status, save
from tests.support.kube_admin import crd_for
from tests.support.servers import tool
from tests.support.vault import Vault
from tests.support.widgets import WIDGET, widget

FORMAT_1 = Path(__file__).with_name("recordings") / "format-1.yaml"
SAME = (
    "object",
    "health",
    "reason",
    "message",
    "status",
    "changed",
    "reads",
    "rootCauses",
    "managedBy",
    "notes",
)


@pytest.fixture
def replays(cli, tmp_path, monkeypatch):
    """Records, replays with no network, compares, and returns the answer."""

    def check(name, *flags):
        file = tmp_path / "recording.yaml"
        live = cli("explain", name, *flags, "--record", file, "-o", "json").json
        with monkeypatch.context() as patch:
            patch.setattr(socket.socket, "connect", lambda *_: pytest.fail("a replay used the network"))
            again = cli("explain", name, "-f", file, "-o", "json").json
            once = cli("reconcile-once", "-f", file, "-o", "json")
        same = [field for field in SAME if field != "status" or "stored" in live]
        for root in (*live["rootCauses"], *again["rootCauses"]):
            del root["next"], root["steps"]  # They name the files that were read.
        assert {field: again.get(field) for field in same} == {field: live.get(field) for field in same}
        if live["status"] and "stored" in live and "managedBy" not in live:
            assert [item["status"] for item in once.json["items"]] == [live["status"]]
        return live

    return check


@pytest.mark.parametrize(
    "name",
    [
        *("relaystatus/main", "relaystatus/partner", "relaystatus/typo", "childapplication/social"),
        *("exposure/web", "exposure/web-next", "exposure/firehose", "guestidentitygrant/builder-registry"),
        *("workspace/nightly", "marketnetwork/network"),
    ],
)
def test_the_sample(replays, name):
    assert replays(name, "--origin", "https://apps.test")["object"]["name"] == name.partition("/")[2]


def test_refusals_are_replayed(cluster, replays):
    cluster.apply(relay_status(), apps.child(), apps.network(), apps.child_workspace(), apps.component())
    cluster.grant(
        "alice",
        ["get", "list"],
        RELAY_STATUS,
        CHILD_APPLICATION,
        MARKET_NETWORK,
        WORKSPACE,
        apps.KINDS["Pds"],
    )
    on = ["--kubeconfig", cluster.kubeconfig_for("alice")]
    assert replays("relaystatus/foo", *on)["reason"] == "Forbidden"
    assert [read["result"] for read in replays("childapplication/shop", *on)["reads"]].count(
        "forbidden"
    ) == 10


def test_a_linked_objects_stored_status_is_replayed(cluster, replays):
    cluster.install_crds([crd_for(WIDGET)])
    try:
        linking = widget("w", spec={"statusRef": {"kind": "RelayStatus", "name": "foo"}})
        waiting = {"conditions": [{"type": "Ready", "status": "False", "reason": "Error"}]}
        cluster.apply(relay_status(), linking | {"status": waiting})
        answer = replays("widget/w", "--kubeconfig", cluster.kubeconfig)
        assert "Relay" not in [each["kind"] for each in answer["rootCauses"]]
    finally:
        cluster.remove_crd(WIDGET)


def test_another_writer_is_replayed(cluster, replays):
    theirs = {"conditions": [{"type": "Ready", "status": "True", "reason": "Observed"}], "phase": "Running"}
    cluster.apply(relay_status(status=theirs), manager="go")
    assert replays("relaystatus/foo", "--kubeconfig", cluster.kubeconfig)["managedBy"] == "go"


def test_a_grant_is_replayed_without_its_token(cli, cluster, replays, tmp_path):
    cluster.apply(
        manifest(GRANT, "vm", {"computeVMRef": {"name": "vm"}, "entity": "guest-vm", "api": "a", "actx": "c"})
    )
    with Vault(tmp_path / "vault", tool) as vault:
        token = vault.token('path "*" { capabilities = ["create", "read", "update", "list"] }')
        (tmp_path / "bao").write_text(token)
        (tmp_path / "a.toml").write_text(
            f'[[openbao]]\naddress = "{vault.url}"\ntoken_file = "bao"\nrole_ttl = "9m"'
        )
        on = ["--kubeconfig", cluster.kubeconfig, "--config", tmp_path / "a.toml"]
        cli("reconcile-once", *on)
        assert replays("guestidentitygrant/vm", *on)["health"] == "ready"
    recorded = (tmp_path / "recording.yaml").read_text()
    assert token not in recorded and str(tmp_path) not in recorded


def test_no_credential_is_recorded(cli, tmp_path):
    applied = {"kubectl.kubernetes.io/last-applied-configuration": "hunter2", "example.test/token": "hunter2"}
    leaky = relay(url="http://user:hunter2@relay.test", annotations=applied)
    leaky["spec"] = {
        "adminPassword": "hunter2",
        "env": [{"name": "X", "value": "hunter2"}],
        "args": ["--auth", "hunter2"],
        "database": "postgres://u:hun/ter2hunter2@db/x",
        "callback": "https://x.test/?access_token=hunter2",
        "rawYaml": "kind: Secret\ndata: {a: hunter2}",
        "secretRef": {"name": "keys"},
        "SECRET_KEY_BASE": "hunter2",
        "encryptionKey": "hunter2",
        "DB_PASS": 12345678,
        "httpHeaders": [{"name": "X-Auth", "value": "hunter2"}],
        "config.yaml": "user: a\nlogin: hunter2\n",
        "configMapRef": {"name": "settings", "namespace": "a"},
    }
    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "keys", "namespace": "a"},
        "data": {"k": "hunter2"},
    }
    settings = secret | {"kind": "ConfigMap", "metadata": {"name": "settings", "namespace": "a"}}
    leaky["spec"]["secretRef"]["namespace"] = "a"
    on = ["-f", save(tmp_path / "a.yaml", relay_status(), leaky, secret, settings), "--offline"]
    for name in ("relaystatus/foo", "relay/main"):
        cli("explain", name, *on, "--record", tmp_path / "recording.yaml")
        assert not re.search("hunter2|12345678", (tmp_path / "recording.yaml").read_text())
    assert "kind: Secret\n" in (tmp_path / "recording.yaml").read_text()


def test_format_1(cli):
    (item,) = cli("reconcile-once", "-f", FORMAT_1, "-o", "json").json["items"]
    assert (item["status"]["cursor"], item["status"]["observedGeneration"]) == (4005, 3)
    assert item["status"]["conditions"][0]["lastTransitionTime"] == "2026-12-25T20:19:17Z"


def test_a_later_format_is_refused(cli, tmp_path):
    (tmp_path / "a.yaml").write_text(FORMAT_1.read_text().replace("format: 1\n", "format: 2\n"))
    result = cli("explain", "relaystatus/main", "-f", tmp_path / "a.yaml")
    assert (result.code, "format 1, not 2" in result.err) == (2, True)


def test_a_recording_cannot_name_code_to_import(cli, tmp_path):
    head, *rest = yaml.safe_load_all(FORMAT_1.read_text())
    head["spec"]["settings"]["handlers"] = "this would be refused if it were read"
    assert cli("get", "-f", save(tmp_path / "a.yaml", head, *rest)).code == 0


def test_an_input_is_never_overwritten(cli, tmp_path):
    file = save(tmp_path / "a.yaml", relay_status())
    before = file.read_text()
    assert cli("explain", "relaystatus/foo", "-f", tmp_path, "--record", file).code == 2
    assert cli("reconcile-once", "-f", tmp_path, "--junit", file).code == 2
    assert cli("explain", "relaystatus/foo", "--record", file).code == 2
    assert cli("explain", "relaystatus/foo", "-f", tmp_path, "--record", tmp_path / "new.yaml").code == 2
    assert file.read_text() == before


def test_the_recorded_time_is_the_one_that_the_reconcile_read(replays, monkeypatch):
    seconds = itertools.count(1_800_000_000)
    monkeypatch.setattr(session, "utc_now", lambda: datetime.fromtimestamp(next(seconds), UTC))
    assert replays("childapplication/social")["status"]["conditions"][0]["lastTransitionTime"][:4] == "2027"
