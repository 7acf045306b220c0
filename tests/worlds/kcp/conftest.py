import httpx
import pytest

from tests.support.daemons import free_ports


@pytest.fixture
def run(shards, start):
    def start_one(*flags):
        (port,) = free_ports(1)
        process = start(
            "run", "--kubeconfig", shards.kubeconfig, "--metrics-listen", f"127.0.0.1:{port}", *flags
        )
        process.logs("serving metrics and probes")
        process.probe = lambda path="readyz": httpx.get(
            f"http://127.0.0.1:{port}/{path}", trust_env=False, timeout=60
        )
        return process

    return start_one
