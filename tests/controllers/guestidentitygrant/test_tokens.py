"""swcctl's own token, on a double. `test_mutual_tls.py` has the same on a real server."""

import pytest

from swcctl.controllers.guestidentitygrant.errors import BaoError, Withdrawn
from swcctl.controllers.guestidentitygrant.troubleshooting import remedy, stored_remedy
from tests.controllers.guestidentitygrant.double import CAPABILITIES, DENIED, LOGIN, LOGOUT, many_reads
from tests.support.vault import ROLES

NO_SUCH_ROLE = 400, {"errors": ["invalid certificate or no client certificate supplied"]}


@pytest.fixture
def given(double, tmp_path):
    double.expiries["given"] = 60
    (path := tmp_path / "token").write_text("given")
    return path


async def test_requests_share_one_login_which_is_revoked_at_the_end(double, connect):
    client = connect(cert_role="swcctl")
    assert await many_reads(client) == []
    assert (double.asked[LOGIN], double.last_login) == (1, (LOGIN, {"name": "swcctl"}))
    await client.aclose()
    assert double.live_tokens() == set()


async def test_it_logs_in_again_before_the_token_expires(double, connect):
    client = connect()
    for double.now, logins in ((0, 1), (599, 1), (601, 2), (1202, 3), (90_000, 4), (90_601, 5)):
        assert (await many_reads(client), double.asked[LOGIN]) == ([], logins)
    assert (double.statuses[403], len(double.live_tokens())) == (0, 2)
    await client.aclose()
    assert double.live_tokens() == set()


async def test_a_token_with_no_ttl_is_kept(double, connect):
    double.answers[LOGIN] = 200, {"auth": {"client_token": "lasting", "lease_duration": 0}}
    double.expiries["lasting"], client = float("inf"), connect()
    for double.now in (0, 10**9):
        await client.role_names()
    assert double.asked[LOGIN] == 1


async def test_a_revoked_token_is_replaced_once_each_time(double, connect):
    client = connect()
    for logins in (1, 2, 3):
        double.expiries.clear()
        assert (await many_reads(client), double.asked[LOGIN]) == ([], logins)


async def test_a_weak_policy_costs_one_login_for_each_resync(double, connect):
    client, double.answers[ROLES] = connect(resync=60), DENIED
    for double.now, logins in ((0, 2), (30, 2), (59, 2), (61, 3)):
        await client.policy_names()
        assert {error.trouble for error in await many_reads(client)} == {"denied"}
        assert (double.asked[LOGIN], len(double.live_tokens())) == (logins, 1)


async def test_a_write_that_is_withdrawn_during_the_login_is_not_sent(double, connect):
    with pytest.raises(Withdrawn):
        await connect().write_key(lambda: not double.asked[LOGIN])
    assert set(double.asked) == {LOGIN}


async def test_the_old_token_serves_while_logins_fail(double, connect, caplog):
    client = connect()
    await client.role_names()
    double.now, double.answers[LOGIN] = 700, NO_SUCH_ROLE
    assert (await many_reads(client), double.asked[LOGIN]) == ([], 2)
    assert "goes on with its token, which expires in 200s" in caplog.text

    double.now = 901
    with pytest.raises(BaoError, match="refuses the login at auth/cert: invalid certificate"):
        await client.role_names()
    del double.answers[LOGIN]
    assert await many_reads(client) == []


async def test_a_403_while_logins_fail_does_not_cost_the_token(double, connect):
    client = connect()
    await client.policy_names()
    double.answers[LOGIN], double.answers[ROLES] = NO_SUCH_ROLE, DENIED
    assert {error.trouble for error in await many_reads(client)} == {"login"}
    assert double.asked[LOGIN] < 12
    await client.policy_names()

    double.expiries.clear()
    del double.answers[LOGIN], double.answers[ROLES]
    assert await many_reads(client) == []


async def test_requests_that_wait_for_a_login_share_its_failure(double, connect):
    double.answers[LOGIN] = NO_SUCH_ROLE
    assert [error.trouble for error in await many_reads(connect())] == ["login"] * 12
    assert double.asked[LOGIN] == 2  # One for each turn of eight requests.


@pytest.mark.parametrize(
    ("answer", "command"),
    [
        (NO_SUCH_ROLE, "read auth/pki/cert/certs/me"),
        (DENIED, "auth enable cert"),
        ((503, {"errors": ["Vault is sealed"]}), "operator unseal"),
        ((404, {"errors": ["namespace not found"]}), "namespace create b"),
        ((503, {"errors": ["namespace is sealed"]}), "namespace unseal b"),
        ((200, {"auth": {"client_token": "two\nlines"}}), "status"),
        ((200, {"data": {}}), "status"),
    ],
)
async def test_a_failed_login_has_its_remedy_also_once_stored(double, connect, answer, command):
    double.answers["auth/pki/cert/login"] = answer
    client = connect(cert_role="me", cert_mount="pki/cert", namespace="a/b")
    with pytest.raises(BaoError) as raised:
        await client.role_names()
    live, stored = remedy(client.server, raised.value.trouble), stored_remedy(str(raised.value), None)
    for advice in (live, stored):
        assert " ".join(word for word in advice.command if word[0] != "-") == f"bao {command}"
    assert {f"-client-cert={double.client_cert}", f"-ca-cert={double.ca_file}"} < set(live.command)


async def test_a_given_token_is_preferred_to_a_login_unless_a_role_is_named(
    double, connect, given, monkeypatch
):
    await connect(token_file=given).role_names()
    monkeypatch.setenv("BAO_TOKEN", "given")
    client = connect()
    await client.role_names()
    await client.aclose()
    assert set(double.asked) == {ROLES}
    await connect(cert_role="swcctl").role_names()
    assert double.asked[LOGIN] == 1


async def test_an_expired_token_is_told_from_a_weak_one(double, connect, given, doctor):
    client, double.answers[ROLES] = connect(token_file=given), DENIED
    assert {error.trouble for error in await many_reads(client)} == {"denied"}
    double.now = 61
    assert {error.trouble for error in await many_reads(client)} == {"token"}
    assert (await doctor(client.server)).remedy.startswith("bao token create ")


async def test_a_token_file_that_is_replaced_during_a_request_fails_nothing(double, connect, given):
    given.write_text("expired")
    await connect(token_file=given).write_key(lambda: given.write_text("given"))
    assert double.statuses == {403: 1, 200: 1}


async def test_doctor_warns_if_a_login_cannot_be_revoked(double, doctor):
    assert (await doctor(double.server())).state == "ok"
    answer = double.answer

    def without_logout(path, token, body):
        status, reply = answer(path, token, body)
        if path == CAPABILITIES:
            reply["data"][LOGOUT] = ["deny"]
        return status, reply

    double.answer = without_logout
    found = await doctor(double.server())
    assert (found.state, LOGOUT in found.remedy) == ("warning", True)


async def test_a_standbys_429_is_its_health_and_no_login_is_needed_for_it(double, connect):
    double.answers["sys/health"] = 429, {"standby": True, "cluster_id": "one"}
    double.answers["identity/oidc/.well-known/openid-configuration"] = 200, {"issuer": "https://b/v1/oidc"}
    assert await connect().identity() == ("one", "/v1/oidc")
    assert double.asked == dict.fromkeys(double.answers, 1)
