"""`explain` with no --config gives the remedy for a stored failure. The server and the cluster are real."""

import pytest

from swcctl.controllers.guestidentitygrant.troubleshooting import stored_remedy
from swcctl.controllers.guestidentitygrant.types import OPENBAO_SERVER
from tests.controllers.guestidentitygrant.grants import LEAST_POLICY, grant
from tests.support.bodies import manifest
from tests.support.daemons import free_ports
from tests.support.vault import POLICIES


@pytest.fixture
def next_step(cli, cluster, config):
    def after_a_reconcile(**table):
        on = ["--kubeconfig", cluster.kubeconfig]
        cluster.apply(grant())
        assert cli("reconcile-once", *on, *config(**table)).code == 1
        answer = cli("explain", "guestidentitygrant/web", *on, "-o", "json").json
        assert answer["reason"] == "SyncFailed"
        (step,) = answer["steps"]
        return step

    return after_a_reconcile


def test_sealed(vault, next_step):
    vault.seal()
    assert next_step() == {
        "text": "Unseal the server",
        "command": f"bao operator unseal -address={vault.url}",
    }


def test_a_refused_token_a_blank_one_and_none(vault, next_step, token_file):
    for token in ("expired", ""):
        token_file.write_text(token)
        step = next_step()
        assert step["text"].endswith(f"put a new token in {token_file}")
        assert step["command"].startswith(f"bao token create -address={vault.url} ")
    token_file.unlink()
    assert next_step()["text"].endswith(f"put a new token in {token_file}")


def test_a_weak_policy_is_not_overwritten_with_a_guess(vault, next_step):
    vault.write(f"{POLICIES}/swcctl", policy=LEAST_POLICY.replace('"create", ', ""))
    assert next_step()["command"] == f"bao policy read -address={vault.url} swcctl"


def test_unreachable(next_step):
    address = f"http://127.0.0.1:{free_ports(1)[0]}"
    assert next_step(address=address)["command"] == f"bao status -address={address}"


def test_a_managed_server(vault, cluster, next_step):
    cluster.apply(manifest(OPENBAO_SERVER, "go", {}, {"address": vault.url}))
    assert next_step()["text"].startswith("Give swcctl a server of its own")


@pytest.mark.parametrize("message", ["another controller's words", "https://me:pw@bao.test is sealed", ""])
def test_any_other_message_gives_no_command(message):
    assert stored_remedy(message, None) is None
