"""`swcctl reconcile` tells how the real server is now, with the resync an hour away."""

import pytest

from swcctl.controllers.guestidentitygrant.types import GRANT
from tests.controllers.guestidentitygrant.grants import LEAST_POLICY, grant, role_name
from tests.support.bodies import condition
from tests.support.vault import ROLES
from tests.support.waiting import until


@pytest.fixture
def reconcile(cli, cluster, config, start):
    def applied():
        return condition(cluster.get(GRANT, "web").get("status"), "Applied")

    def ask():
        assert "guestidentitygrant/web" in cli("reconcile", "guestidentitygrant/web", *on).out
        return applied()

    on = ["--kubeconfig", cluster.kubeconfig]
    cluster.apply(grant())
    start("run", *on, *config(resync="1h"))
    until(lambda: applied().get("reason") == "Applied")
    return ask


def test_a_token_that_has_just_ended_and_then_a_new_one(reconcile, vault, token_file):
    vault.write("auth/token/revoke", token=token_file.read_text().strip())
    assert "refuses the token" in reconcile()["message"]
    token_file.write_text(vault.token(LEAST_POLICY))
    assert reconcile()["reason"] == "Applied"


def test_drift_is_repaired_or_refused_before_the_answer(reconcile, vault, token_file):
    token_file.write_text(vault.token(LEAST_POLICY.replace('"create", ', "")))
    vault.delete(f"{ROLES}/{role_name(grant())}")
    assert reconcile()["reason"] == "SyncFailed"
    token_file.write_text(vault.token(LEAST_POLICY))
    assert (reconcile()["reason"], vault.roles()) == ("Applied", {role_name(grant())})
