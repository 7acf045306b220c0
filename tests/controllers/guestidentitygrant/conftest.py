import json

import pytest

from swcctl.controllers.guestidentitygrant import CONTROLLER
from swcctl.controllers.guestidentitygrant.settings import GrantSettings, Server
from tests.controllers.guestidentitygrant.grants import LEAST_POLICY
from tests.support.rig import running
from tests.support.servers import tool
from tests.support.vault import Vault


@pytest.fixture(scope="session")
def _vault(tmp_path_factory):
    with Vault(tmp_path_factory.mktemp("vault"), tool) as server:
        yield server


@pytest.fixture
def vault(_vault):
    yield _vault
    _vault.wipe()


@pytest.fixture
def token_file(vault, tmp_path):
    """Every test runs under exactly the policy that the manual gives."""
    path = tmp_path / "token"
    path.write_text(vault.token(LEAST_POLICY) + "\n")
    return path


@pytest.fixture
def settings(vault, token_file):
    def with_table(**table):
        return GrantSettings(
            (Server(**{"address": vault.url, "token_file": token_file, "timeout": 40, **table}),)
        )

    return with_table


@pytest.fixture
def applying(settings):
    """A running manager. As on a cluster, the world is the whole truth unless told otherwise."""

    def run(world, policy=None, *, from_files=False, prune=False, **table):
        return running(world, {CONTROLLER: settings(**table)}, policy, from_files=from_files, prune=prune)

    return run


@pytest.fixture
def config(vault, token_file, tmp_path):
    """The flags that name a settings file with one `[[openbao]]` table."""

    def flags(**table):
        table = {"address": vault.url, "token_file": token_file.name, "timeout": "40s", **table}
        lines = [f"{name} = {json.dumps(value)}" for name, value in table.items() if value]
        path = tmp_path / "swcctl.toml"
        path.write_text("\n".join(["[[openbao]]", *lines]))
        return ["--config", path, "--controller", "guestidentitygrant"]

    return flags
