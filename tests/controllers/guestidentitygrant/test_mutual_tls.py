"""A real server that requires client certificates, and gives only short tokens."""

import shutil
from contextlib import aclosing

import pytest

from swcctl.controllers.guestidentitygrant.client import Client
from swcctl.controllers.guestidentitygrant.settings import Server
from swcctl.controllers.guestidentitygrant.types import GRANT
from tests.controllers.guestidentitygrant.grants import LEAST_POLICY, grant, role_name
from tests.support.bodies import save
from tests.support.certificates import SERVER_NAME
from tests.support.openbao import MutualTlsBao
from tests.support.vault import POLICIES, ROLES
from tests.support.waiting import until

WEB, DB = grant(), grant("db", "db")
needs_openbao = pytest.mark.skipif(
    not shutil.which("bao"), reason="no bao is on PATH, and Vault has no namespaces"
)


@pytest.fixture
def bao(tmp_path):
    with MutualTlsBao(tmp_path / "bao") as server:
        yield server


@pytest.fixture
def flags(tmp_path):
    def with_tables(*tables, grants=(WEB,)):
        (tmp_path / "swcctl.toml").write_text("".join(tables))
        world = ["-f", save(tmp_path / "grants.yaml", *grants)] if grants else []
        return [*world, "--config", tmp_path / "swcctl.toml", "--controller", "guestidentitygrant"]

    return with_tables


@pytest.fixture
def finding(cli, flags):
    """What `doctor` says of the server in this table."""

    def check(table):
        checks = cli("doctor", *flags(table), "-o", "json").json["checks"]
        return next(each for each in checks if each["name"] == "OpenBao of root")

    return check


def minted(bao, body):
    return bao.mint(bao.log_in(body["spec"]["entity"]), role_name(body))


def test_each_command_logs_in_and_leaves_no_token_behind(cli, bao, flags, tmp_path):
    bao.allow_login(LEAST_POLICY)
    on, recording = flags(bao.toml()), tmp_path / "recording.yaml"
    assert cli("doctor", *on).code == 0
    assert cli("reconcile-once", *on, "--prune").code == 0
    explain = ["explain", "guestidentitygrant/web", "-o", "json"]
    assert cli(*explain, *on, "--record", recording).json["reason"] == "Applied"
    assert minted(bao, WEB)["aud"] == "api://pds?actx=abc"
    assert bao.live_logins() == []
    assert bao.requests().count(("update", "auth/token/revoke-self")) == 4  # doctor also observes the grant.
    assert cli(*explain, "-f", recording).json["reason"] == "Applied"
    assert str(bao.folder) not in recording.read_text()


def test_the_variables_are_enough(cli, bao, flags, monkeypatch):
    bao.allow_login(LEAST_POLICY)
    values = {"CACERT": bao.ca_file, "CLIENT_CERT": bao.client_cert, "CLIENT_KEY": bao.client_key}
    for name, value in values.items():
        monkeypatch.setenv(f"BAO_{name}", str(value))
    on = flags(f'[[openbao]]\naddress = "https://localhost:{bao.port}"\ntimeout = "40s"')
    assert "not valid for 'localhost'" in cli("reconcile-once", *on).out
    monkeypatch.setenv("BAO_TLS_SERVER_NAME", SERVER_NAME)
    assert (cli("reconcile-once", *on).code, bao.roles()) == (0, {role_name(WEB)})


def test_pasting_each_remedy_leads_from_a_new_server_to_a_working_login(bao, finding):
    table = bao.toml()
    assert "Enabled cert auth" in bao.paste(finding(table)["remedy"])

    bao.allow_login(LEAST_POLICY, allowed_common_names=["another"])
    assert "[another]" in bao.paste(finding(table)["remedy"])
    assert "swcctl" in bao.paste(finding(bao.toml(cert_role=None))["remedy"])

    bao.allow_login(LEAST_POLICY, token_no_default_policy=True)
    bao.delete(f"{POLICIES}/swcctl")
    bao.paste(finding(table)["remedy"])
    assert finding(table)["state"] == "ok"

    bao.rotate(expired=True)
    found = finding(table)
    assert "certificate expired" in found["detail"]
    assert "notAfter=" in bao.paste(found["remedy"])


def test_an_expired_token_gets_the_remedy_that_mends_it(bao, finding, tmp_path):
    token = bao.token(LEAST_POLICY, ttl="1s")
    (path := tmp_path / "token").write_text(token)
    table = bao.toml(cert_role=None, token_file=path)
    until(lambda: finding(table)["state"] == "failed")
    found = finding(table)
    assert f"Put a new token in {path}" in found["detail"]
    path.write_text(bao.paste(found["remedy"]))
    assert finding(table)["state"] == "ok"
    bare = bao.toml(cert_role=None, token_file=path, client_cert=None, client_key=None)
    assert "wants a client certificate" in finding(bare)["detail"]


async def test_health_is_asked_with_the_certificate_and_no_login(bao):
    async with aclosing(Client(Server(**bao.table()))) as client:
        assert (await client.identity())[1] == "/v1/identity/oidc"


@pytest.mark.slow
def test_run_outlives_its_tokens_and_its_certificate(cli, bao, cluster, flags, start):
    def serials():
        return {token["meta"]["serial_number"] for token in bao.live_logins()}

    bao.allow_login(LEAST_POLICY, ttl="6s")
    cluster.apply(WEB)
    on = ["--kubeconfig", cluster.kubeconfig, *flags(bao.toml(resync="200ms"), grants=())]
    run = start("run", *on)
    until(lambda: cluster.get(GRANT, "web").get("status", {}).get("applied"))
    first = until(serials)

    bao.rotate()
    until(lambda: (now := serials()) and now.isdisjoint(first))
    assert len(bao.live_logins()) <= 3  # Two overlap, and a slow login can add one.

    bao.allow_login(LEAST_POLICY, ttl="1h")
    (lasting,) = until(lambda: [each for each in bao.live_logins() if each["creation_ttl"] == 3600])
    bao.write("auth/token/revoke-accessor", accessor=lasting["accessor"])
    bao.delete(f"{ROLES}/{role_name(WEB)}")
    assert cli("reconcile", "guestidentitygrant/web", *on).code == 0
    assert until(lambda: minted(bao, WEB))["computevm"] == "web"

    assert run.stop() == 0
    assert bao.live_logins() == []
    assert "SyncFailed" not in run.log


@needs_openbao
def test_two_workspaces_in_two_namespaces_of_one_server(cli, bao, flags):
    ours, theirs = bao.namespace("a"), bao.namespace("b").namespace("inner")
    twin = grant(claims={"who": "twin"}, metadata={"workspace": "root:b"})
    for each in (ours, theirs):
        each.allow_login(LEAST_POLICY)
    tables = ours.toml(), theirs.toml(workspace="root:b")

    assert cli("doctor", *flags(*tables)).code == 0
    assert cli("reconcile-once", *flags(*tables, grants=(WEB, DB, twin)), "--prune").code == 0
    assert (bao.roles(), theirs.roles()) == (set(), {role_name(WEB)})
    assert minted(ours, WEB)["iss"] == f"{bao.url}/v1/a/identity/oidc"
    assert (minted(theirs, twin)["who"], minted(ours, WEB).get("who")) == ("twin", None)

    assert cli("reconcile-once", *flags(*tables, grants=(DB, twin)), "--prune").code == 0
    assert (ours.roles(), theirs.roles()) == ({role_name(DB)}, {role_name(WEB)})
    assert ours.live_logins() + theirs.live_logins() == []


@needs_openbao
def test_a_namespace_that_does_not_exist(bao, finding):
    bao.namespace("a")
    table = bao.toml(namespace="a/b")
    found = finding(table)
    assert f"{bao.url} has no namespace a/b" in found["detail"]
    bao.paste(found["remedy"])
    bao.paste(finding(table)["remedy"])
    assert "cert/" in bao.read("a/b/sys/auth")


@needs_openbao
def test_a_sealed_namespace(bao, finding):
    made = bao.write("sys/namespaces/a", seal='seal "shamir" {\n shares = 1\n threshold = 1\n}')
    table = bao.toml(namespace="a")
    found = finding(table)
    assert f"namespace a of {bao.url} is sealed" in found["detail"]
    bao.paste(f"{found['remedy']} {made['data']['key_shares'][0]}")
    assert "allows no login" in finding(table)["detail"]
