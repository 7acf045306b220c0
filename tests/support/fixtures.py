"""Fixtures for tests of swcctl as a whole."""

import itertools
import logging
import sys

import pytest

from swcctl.cli.main import main
from swcctl.registry import all_controllers
from swcctl.runtime.crds import definitions
from swcctl.worlds.kubernetes.client import ApiClient
from swcctl.worlds.kubernetes.credentials import load_credentials
from swcctl.worlds.kubernetes.world import KubernetesWorld
from tests.support.command import Result, Service


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run a command that exits, in this process, which is quicker. For tests with no event loop."""

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["swcctl", *map(str, args)])
        with pytest.raises(SystemExit) as exit_:
            main()
        return Result(exit_.value.code or 0, *capsys.readouterr())

    handlers = logging.root.handlers[:]
    yield run
    logging.root.handlers[:] = handlers


@pytest.fixture
def start(tmp_path):
    """Start long-running swcctl processes, which are killed when the test ends."""
    services, numbers = [], itertools.count()

    def start_one(*args, env=None):
        any_port = {} if {"--origin", "--config"} & set(args) else {"SWCCTL_LISTEN": "0"}
        services.append(Service(tmp_path / f"swcctl-{next(numbers)}.log", *args, env=any_port | (env or {})))
        return services[-1]

    yield start_one
    for service in services:
        service.kill()
        print(service.log)


@pytest.fixture(scope="session")
def _with_crds(api_server):
    api_server.install_crds(definitions(all_controllers()).values())
    return api_server


@pytest.fixture
def cluster(_with_crds):
    """A real API server with swcctl's CRDs, and no objects."""
    yield _with_crds
    _with_crds.wipe()


@pytest.fixture
async def cluster_world(cluster):
    world = KubernetesWorld(ApiClient(load_credentials(str(cluster.kubeconfig), None)))
    yield world
    await world.close()
