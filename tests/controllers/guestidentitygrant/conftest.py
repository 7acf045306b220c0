import json
from contextlib import AsyncExitStack

import pytest

from swcctl.controllers.guestidentitygrant import CONTROLLER, tokens
from swcctl.controllers.guestidentitygrant.client import Client
from swcctl.controllers.guestidentitygrant.settings import GrantSettings, Server
from swcctl.controllers.guestidentitygrant.troubleshooting import check_servers
from swcctl.runtime.cache import Cache
from swcctl.runtime.effects import View
from tests.controllers.guestidentitygrant.double import BaoDouble
from tests.controllers.guestidentitygrant.grants import LEAST_POLICY
from tests.support.openbao import bao_or_vault
from tests.support.rig import Memory, running
from tests.support.vault import Vault


@pytest.fixture(scope="session")
def _vault(tmp_path_factory):
    with Vault(tmp_path_factory.mktemp("vault"), bao_or_vault) as server:
        yield server


@pytest.fixture
def vault(_vault):
    yield _vault
    _vault.wipe()


@pytest.fixture
def double(tmp_path, monkeypatch):
    with BaoDouble(tmp_path) as server:
        monkeypatch.setattr(tokens, "monotonic", lambda: server.now)
        yield server


@pytest.fixture
async def connect(double):
    """Gives clients of the double."""
    async with AsyncExitStack() as stack:

        def client(**table):
            made = Client(double.server(**table))
            stack.push_async_callback(made.aclose)
            return made

        yield client


@pytest.fixture
def doctor():
    async def check(server):
        (found,) = await check_servers(GrantSettings((server,)), View(Cache(Memory())))
        return found

    return check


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
