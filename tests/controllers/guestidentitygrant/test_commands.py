"""The commands as a user runs them, against a real server."""

import pytest

from swcctl.controllers.guestidentitygrant.types import GRANT
from tests.controllers.guestidentitygrant.grants import LEAST_POLICY, grant, role_name
from tests.support.bodies import condition, held_by, relay_status, save, timeless
from tests.support.command import swcctl
from tests.support.proxy import Proxy
from tests.support.vault import ROLES
from tests.support.waiting import until

WEB, DB = grant(), grant("db", "db")


@pytest.fixture
def files(tmp_path):
    return lambda *bodies: ["-f", save(tmp_path / "grants.yaml", *bodies)]


def test_only_prune_revokes_and_only_when_nothing_is_named(cli, vault, config, files):
    assert cli("reconcile-once", *files(WEB, DB), *config()).code == 0
    for more in (
        [],
        ["--prune", "--dry-run"],
        ["--prune", "guestidentitygrant/web"],
        ["--prune", "-l", "!a"],
    ):
        assert cli("reconcile-once", *files(WEB), *config(), *more).code == 0
        assert vault.roles() == {role_name(WEB), role_name(DB)}
    assert f"revoked role {role_name(DB)}" in cli("reconcile-once", *files(WEB), *config(), "--prune").err
    assert vault.roles() == {role_name(WEB)}


def test_a_dry_run_says_what_the_real_run_revokes(cli, vault, config, files):
    old = grant("old", "old")
    cli("reconcile-once", *files(WEB, DB, old), *config())
    vault.delete(f"{ROLES}/{role_name(old)}")
    vault.requests()
    flags = ["reconcile-once", *files(WEB), *config()]
    assert "revoke" not in cli(*flags, "--dry-run", "--prune", "--offline").err
    assert vault.requests() == []
    for narrow in ([], ["--prune", "guestidentitygrant/web"]):
        assert "revoke" not in cli(*flags, "--dry-run", *narrow).err

    foreseen = cli(*flags, "--dry-run", "--prune").err
    assert foreseen.splitlines() == [
        f"would revoke role {role_name(DB)}, which no grant wants",
        f"would revoke the line for role {role_name(old)} in policy guest-old, which no grant wants",
    ]
    assert vault.writes() == []
    done = cli(*flags, "--prune").err
    assert sorted(done.splitlines()) == foreseen.replace("would revoke", "revoked").splitlines()


def test_revoking_a_clusters_last_grant_is_a_success(cli, vault, cluster, config, files):
    cli("reconcile-once", *files(WEB), *config())
    flags = ["reconcile-once", "--kubeconfig", cluster.kubeconfig, *config()]
    for more, verb in ((["--dry-run"], "would revoke"), ([], "revoked")):
        result = cli(*flags, *more)
        assert (result.code, f"{verb} role {role_name(WEB)}" in result.err) == (0, True)
    assert (vault.roles(), cli(*flags).code) == (set(), 2)


def test_manifests_with_no_grant_prune_nothing(cli, vault, config, files):
    cli("reconcile-once", *files(WEB), *config())
    assert cli("reconcile-once", *files(), *config(), "--prune").code == 2
    assert vault.roles() == {role_name(WEB)}


def test_a_revocation_that_fails_is_exit_3(cli, vault, config, files, token_file):
    cli("reconcile-once", *files(WEB, DB), *config())
    token_file.write_text(vault.token(LEAST_POLICY.replace(', "delete"', "")))
    result = cli("reconcile-once", *files(WEB), *config(), "--prune")
    assert (result.code, f"error: cannot revoke role {role_name(DB)}" in result.err) == (3, True)


def test_a_named_grant_is_applied_alone_unless_another_writer_is_about(cli, vault, config, files):
    theirs = grant("db", "db", metadata=held_by("go-controller"), status={"conditions": []})
    cli("reconcile-once", "guestidentitygrant/web", *files(WEB, theirs), *config())
    assert vault.writes() == []
    cli("reconcile-once", "guestidentitygrant/web", *files(WEB, DB), *config())
    assert vault.roles() == {role_name(WEB)}


@pytest.mark.parametrize(
    "command", [["explain", "guestidentitygrant/web"], ["get"], ["reconcile-once", "--dry-run"]]
)
def test_looking_reads_the_server_and_never_writes(cli, vault, config, files, token_file, command):
    result = cli(*command, *files(WEB), *config(), "-o", "json")
    assert (result.code, f"role {role_name(WEB)} is absent" in result.out) == (0, True)
    assert token_file.read_text().strip() not in result.out + result.err
    assert {operation for operation, _ in vault.requests()} == {"read"}


def test_offline_contacts_nothing_and_still_finds_faults(cli, vault, config, files):
    flags = [*files(WEB, grant("z"), grant("bad", api="")), *config(), "--offline"]
    assert cli("reconcile-once", *flags, "--prune").code == 1
    reasons = [
        cli("explain", f"guestidentitygrant/{name}", *flags, "-o", "json").json["reason"]
        for name in ("web", "z", "bad")
    ]
    assert reasons == ["NotObserved", "RoleConflict", "InvalidGrant"]
    assert vault.requests() == []


def test_no_variable_names_a_server(vault, config, files, token_file):
    with Proxy(vault.port) as decoy:
        names = ("BAO_ADDR", "VAULT_ADDR", "VAULT_AGENT_ADDR", "HTTP_PROXY", "http_proxy", "ALL_PROXY")
        env = dict.fromkeys(names, f"http://127.0.0.1:{decoy.port}")
        env |= {"NO_PROXY": "", "no_proxy": "", "BAO_TOKEN": token_file.read_text(), "VAULT_TOKEN": "loses"}
        assert (
            "no OpenBao server is configured"
            in swcctl("reconcile-once", *files(WEB), "-o", "json", env=env).out
        )
        assert swcctl("reconcile-once", *files(WEB), *config(token_file=None), env=env).code == 0
        assert (decoy.accepted, vault.roles()) == (0, {role_name(WEB)})


def test_a_hung_server_delays_no_other_object_nor_the_exit(vault, config, files, start):
    with Proxy(vault.port) as proxy:
        proxy.freeze(new_too=True)
        flags = config(address=f"http://127.0.0.1:{proxy.port}", timeout="1h")
        flags += [*files(WEB, grant("bad", api=""), relay_status()), "--controller", "relaystatus"]
        run = start("run", *flags, "--prune")
        run.logs("InvalidGrant")
        run.logs("relaystatus/foo")
        until(lambda: proxy.accepted)
        assert run.stop() == 0
        assert "stopped" in run.log

        # This one has no watchdog to end it, so a thread that held it would hold it for the hour.
        once = swcctl("reconcile-once", *flags, "--timeout", "2s")
        assert (once.code, "guestidentitygrant/web" in once.err) == (3, True)


def test_a_silent_server_fails_every_grant(cli, vault, config, files):
    with Proxy(vault.port) as proxy:
        proxy.freeze(new_too=True)
        address = f"http://127.0.0.1:{proxy.port}"
        many = [grant(f"g{number}", f"vm{number}") for number in range(100)]
        result = cli("reconcile-once", *files(*many), *config(address=address, timeout="200ms"), "-o", "json")
        assert {item["status"]["lastError"] for item in result.json["items"]} == {
            f"no reply from {address} within 0.2s"
        }
        assert result.code == 1
        assert proxy.accepted < len(many) / 4


def test_on_a_cluster_from_grant_to_revocation(cli, vault, cluster, config, files, start):
    def status(name):
        return cluster.get(GRANT, name).get("status", {})

    bodies = [WEB, grant("z"), grant("bad", api="")]
    cluster.apply(*bodies)
    on = ["--kubeconfig", cluster.kubeconfig]
    assert cli("reconcile-once", *on, "--fail-on", "never").code == 0
    assert [status(name) for name in ("web", "z", "bad")] == [{}, {}, {}]
    assert "no [[openbao]] table" in " ".join(cli("explain", "guestidentitygrant/web", *on).out.split())

    run = start("run", *on, *config())
    until(lambda: status("web").get("applied") and status("z") and status("bad"))
    guest = vault.log_in("guest-web")
    assert vault.mint(guest, status("web")["role"])["aud"] == status("web")["audience"]
    assert "api://pds?actx=abc" in cluster.kubectl("get", "guestidentitygrants")
    for item in cli("reconcile-once", *files(*bodies), *config(), "--dry-run", "-o", "json").json["items"]:
        assert timeless(item["status"]) == timeless(status(item["metadata"]["name"]))
    assert cli("explain", "guestidentitygrant/web", *on, "-o", "json").json["health"] == "ready"

    cluster.delete(GRANT, "web")
    until(lambda: condition(status("z"), "Applied")["reason"] == "Applied")
    cluster.delete(GRANT, "z")
    until(lambda: vault.roles() == set())
    assert vault.mint(guest, role_name(WEB)) is None
    assert run.stop() == 0

    cluster.apply(DB)
    assert cli("reconcile-once", "guestidentitygrant/db", *on, *config()).code == 0
    assert vault.roles() == {role_name(DB)}
