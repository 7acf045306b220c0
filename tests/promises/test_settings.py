"""The settings file, and the variables that stand in for it."""

import re
import tomllib

import pytest

from tests.promises.kit import GIVEN, OFFLINE, all_reconciled, fetch, still_holds, values
from tests.support.waiting import until

SETTINGS = tomllib.loads((GIVEN / "swcctl.toml").read_text())


def test_a_file_with_every_setting_takes_effect(start, world, openbao):
    service = start("run", "--config", "swcctl.toml", "--log-format", "json")
    probes = service.address("metrics")
    until(lambda: all_reconciled(probes, ready=5))
    answer = fetch(f"{service.address('serving Exposures')}/web", host="apps.example.com")
    assert answer.text == "well"
    lease = world.http.get("/apis/coordination.k8s.io/v1/namespaces/kube-public/leases/from-the-file").json()
    assert lease["spec"]["leaseDurationSeconds"] == 90
    assert service.stop() == 0
    assert world.http.get("/api/v1/namespaces/default/events").json()["items"] == []
    (role,) = openbao.roles()
    written = {
        "key": openbao.read("identity/oidc/key/promised"),
        role: openbao.read(f"identity/oidc/role/{role}"),
        "policy": openbao.policy("guest-builder"),
    }
    still_holds("openbao", values(written))


def test_a_flag_beats_a_variable_which_beats_the_file(cli, monkeypatch):
    def address(*flags):
        return cli("explain", "exposure/web", *OFFLINE, *flags, "-o", "json").json["status"]["address"]

    assert address() == "http://localhost:8080/web"
    monkeypatch.setenv("SWCCTL_CONFIG", "swcctl.toml")
    assert address() == "https://apps.example.com/web"
    monkeypatch.setenv("SWCCTL_ORIGIN", "https://variable.example.com")
    assert address() == "https://variable.example.com/web"
    assert address("--origin", "https://flag.example.com") == "https://flag.example.com/web"


@pytest.mark.parametrize("setting", [name for name in SETTINGS if name != "relay_allow"])
def test_a_setting_has_its_variable(cli, monkeypatch, setting):
    monkeypatch.setenv(f"SWCCTL_{setting.upper()}", "not: valid")
    result = cli("manifests", "kcp") if setting.endswith("_workspace") else cli("doctor", *OFFLINE)
    assert result.code == 2
    assert re.search(f"{setting}|not: valid", result.err, re.IGNORECASE)


def test_relay_allow_has_its_variable(cli, monkeypatch):
    def health(hosts):
        monkeypatch.setenv("SWCCTL_RELAY_ALLOW", hosts)
        flags = ("-f", "world.yaml", "--relay-source", "health", "-o", "json")
        return cli("explain", "relaystatus/main", *flags).json["health"]

    assert [health("example.com,127.0.0.1"), health("example.com")] == ["ready", "failed"]


@pytest.mark.parametrize("prefix", ["BAO", "VAULT"])
def test_openbao_has_its_usual_variables(cli, monkeypatch, folder, openbao, prefix):
    (folder / "bare.toml").write_text(f'[[openbao]]\naddress = "{openbao.url}"\nkey = "promised"')
    monkeypatch.setenv(f"{prefix}_TOKEN", (folder / "token").read_text())
    monkeypatch.setenv(f"{prefix}_CACERT", str(openbao.ca_file))
    result = cli("reconcile-once", "guestidentitygrant/builder", "-f", "world.yaml", "--config", "bare.toml")
    assert (result.code, len(openbao.roles())) == (0, 1), result.out
