import json

import pytest

from swcctl.controllers.exposurelocal.types import EXPOSURE
from swcctl.demo.sample import FOLDER
from tests.controllers.exposurelocal.kit import exposure, service
from tests.support.bodies import manifest, observation, relay, relay_status, save
from tests.support.command import swcctl

WORKSPACE = """\
# A comment, so that the manifest does not begin at line 1.
apiVersion: workspace.cosmo-workspace.github.io/v1alpha1
kind: Workspace
metadata: {name: dev}
spec:
  vars: {a: b}
  replica: 2
  network:
    - portName: http
      public: true
    - portnumber: 80
      httpPath: 404
"""


@pytest.fixture
def check(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda: cli("reconcile-once", "-f", "a.yaml", "--offline")


def test_each_doubt_has_its_file_line_and_field(check, tmp_path):
    (tmp_path / "a.yaml").write_text(WORKSPACE)
    assert check().err.splitlines() == [
        "warning: a.yaml:7: workspace/dev: spec.replica is not a known field; did you mean replicas?",
        "warning: a.yaml:11: workspace/dev: spec.network[1].portnumber is not a known field; "
        "did you mean portNumber?",
        "warning: a.yaml:12: workspace/dev: spec.network[1].httpPath must be text; quote it",
    ]


def test_a_field_of_a_list_item_has_its_own_line(check, tmp_path):
    text = json.dumps(
        {"apiVersion": "v1", "kind": "List", "items": [relay_status(ref={"nmae": "x"})]}, indent=1
    )
    (tmp_path / "a.yaml").write_text(text)
    line = text[: text.index("nmae")].count("\n") + 1
    assert f"a.yaml:{line}: relaystatus/foo: spec.relayRef.nmae" in check().err
    assert f"<stdin>:{line}:" in swcctl("get", "-f", "-", "--offline", stdin=text).err


def test_real_fields_that_are_not_read_are_no_mistake(cli, check, tmp_path):
    save(tmp_path / "a.yaml", manifest(EXPOSURE, "web", {"hostname": "a", "tls": {}, "publicHost": "a"}))
    assert check().err == cli("get", "-f", FOLDER, "--offline").err == ""


def test_a_flood_of_warnings_is_cut_short(check, tmp_path):
    save(tmp_path / "a.yaml", *(relay_status(f"r{n}", {"nmae": "x"}) for n in range(30)))
    assert check().err.splitlines()[20:] == ["warning: a.yaml: and 10 more like those"]


@pytest.mark.parametrize(
    ("seen", "code", "words"),
    [
        (observation("rely", "http://a.test"), 2, "no source is called rely; did you mean relay?"),
        (observation("relay", "http://a.test", replay=500), 2, "did you mean reply?"),
        (observation("relay", "http://b.test"), 0, "nothing read the observation of relay http://b.test"),
    ],
)
def test_a_mistaken_observation_does_not_pass_in_silence(check, tmp_path, seen, code, words):
    save(tmp_path / "a.yaml", seen, relay_status(ref="http://a.test"))
    result = check()
    assert (result.code, "a.yaml:1: " in result.err, words in result.err) == (code, True, True)


def test_a_misspelt_spec(check, tmp_path):
    save(tmp_path / "a.yaml", manifest(EXPOSURE, "web") | {"sepc": {}})
    assert "sepc is not a known field; did you mean spec?" in check().err


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ('relay_refresh = "1s"\nrelay-refresh = "2s"', (1, 2)),
        ('[[handlers]]\nkind = "A"\nname = "b"\napp = "c:d"\n' * 2, (1, 5)),
    ],
)
def test_a_setting_given_twice_names_both_places(cli, check, tmp_path, text, lines):
    (tmp_path / "s.toml").write_text(text)
    result = cli("get", "-f", FOLDER, "--config", "s.toml")
    assert (result.code, "s.toml:{} and s.toml:{}: ".format(*lines) in result.err) == (2, True)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (service(auht={"required": True}), "spec.auht is not a known field; did you mean auth?"),
        (service(auth={"requird": True}), "spec.auth.requird is not a known field"),
        (service() | {"auth": {}}, ": auth is not a known field"),
        (exposure(meta={"anotations": {"a": "b"}}), "metadata.anotations is not a known field; did you"),
        (relay() | {"metadata": {"name": "a", "lables": {}}}, "metadata.lables is not a known field"),
    ],
)
def test_strict_checks_services_and_metadata_too(cli, tmp_path, body, words):
    file = save(tmp_path / "a.yaml", relay_status(), body)
    result = cli("reconcile-once", "-f", file, "--offline", "--strict", "--fail-on", "never")
    assert (result.code, words in result.err) == (1, True), result.err


def test_what_a_server_puts_in_metadata_is_no_mistake(cli, cluster, tmp_path):
    owner = {"apiVersion": "v1", "kind": "Node", "name": "a", "uid": "1"}
    cluster.apply(exposure(meta={"ownerReferences": [owner], "generateName": "w", "labels": {"a": "b"}}))
    file = save(tmp_path / "a.yaml", cluster.get(EXPOSURE, "web"))
    assert cli("get", "-f", file, "--offline").err == ""
