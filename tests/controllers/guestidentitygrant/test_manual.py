"""The manual's commands that need a server print what it shows, with a real Vault."""

import pytest

from tests.controllers.guestidentitygrant.grants import LEAST_POLICY, MANUAL
from tests.test_manual_commands import follow


@pytest.mark.slow
def test_the_walk_through(vault, tmp_path):
    (tmp_path / "bao-token").write_text(vault.token(LEAST_POLICY))
    page = MANUAL.replace("```text", "```console").replace("https://bao.example:8200", vault.url)
    applying, _, sealed = page.partition("Here the server is sealed")
    follow(applying, tmp_path)
    assert vault.mint(vault.log_in("guest-builder"), "guest-builder-b83122e523762bad")["tier"] == "ci"
    vault.seal()
    assert "bao operator unseal" in sealed
    follow(sealed, tmp_path)
