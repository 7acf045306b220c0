import asyncio
from functools import partial

import pytest

from swcctl.registry import all_controllers
from swcctl.runtime.crds import definitions
from swcctl.worlds.kubernetes import watch
from tests.support.proxy import Proxy
from tests.support.servers import tool
from tests.support.vault import Vault


@pytest.fixture
def proxy(cluster):
    with Proxy(cluster.port) as proxy:
        yield proxy


@pytest.fixture
def vault(tmp_path):
    with Vault(tmp_path / "vault", tool) as server:
        yield server


@pytest.fixture
def timings(monkeypatch):
    """Watches in this process retry quickly. Call it to set other timings too."""
    quick = partial(watch.Timings, first_backoff=0.1, longest_backoff=0.5, unserved_poll=0.2)

    def shorten(**more):
        monkeypatch.setattr(watch, "Timings", partial(quick, **more))

    shorten()
    return shorten


@pytest.fixture
def revive(cluster):
    """Starts the stopped API server and waits for its CRDs; also after a test that failed before that."""

    def start():
        cluster.start()
        cluster.install_crds(definitions(all_controllers()).values())

    yield partial(asyncio.to_thread, start)
    start()
