"""The manual's commands that need a server print what it shows, with a real one."""

import pytest

from tests.controllers.guestidentitygrant.grants import LEAST_POLICY, MANUAL, from_manual
from tests.support.openbao import MutualTlsBao
from tests.test_manual_commands import follow

pytestmark = pytest.mark.slow

ROLE = "guest-builder-b83122e523762bad"


def section(title, server):
    text = MANUAL.split(f"\n## {title}\n")[1].partition("\n## ")[0]
    return text.replace("```text", "```console").replace("https://bao.example:8200", server.url)


def test_the_walk_through(vault, tmp_path):
    (tmp_path / "bao-token").write_text(vault.token(LEAST_POLICY))
    follow(section("Let a VM mint tokens", vault), tmp_path)
    assert vault.mint(vault.log_in("guest-builder"), ROLE)["tier"] == "ci"
    vault.seal()
    sealed = section("Find out why a grant is not applied", vault)
    assert "bao operator unseal" in sealed
    follow(sealed, tmp_path)


def test_logging_in_with_a_certificate(tmp_path):
    with MutualTlsBao(tmp_path) as bao:
        (tmp_path / "swcctl.hcl").write_text(LEAST_POLICY)
        (tmp_path / "grant.yaml").write_text(from_manual("yaml")[0])
        follow(section("Log in with a client certificate", bao), tmp_path, **bao.environment())
        assert bao.mint(bao.log_in("guest-builder"), ROLE)["tier"] == "ci"
