"""swcctl beside servers that accept a connection and then say nothing."""

import secrets

import pytest

from swcctl.controllers.relaystatus import probe
from swcctl.controllers.relaystatus.types import RELAY_STATUS
from swcctl.runtime.options import ManagerOptions
from tests.controllers.guestidentitygrant.grants import grant
from tests.faults.kit import reason, serving, status
from tests.support.bodies import relay_status
from tests.support.proxy import Proxy
from tests.support.relay import FaultyRelay, relay_in_thread
from tests.support.waiting import eventually, until


def stops_by_itself(run):
    """The watchdog that ends a stuck process logs nothing."""
    return run.stop() == 0 and run.log.rstrip().endswith("stopped")


@pytest.fixture
def hung(cluster):
    """No byte crosses it, so it does not matter what is behind."""
    with Proxy(cluster.port) as proxy:
        proxy.freeze(new_too=True)
        yield proxy


async def test_more_hung_sources_than_workers_hold_up_no_other_object(cluster, hung, monkeypatch):
    # With no time limit, a worker that waited for one would never come back.
    monkeypatch.setattr(probe, "CHECK_TIMEOUT", 3600)
    monkeypatch.setenv("BAO_TOKEN", "unread")
    nowhere, many = f"http://127.0.0.1:{hung.port}", range(2 * ManagerOptions().workers)
    stuck = [relay_status(f"r{n}", f"{nowhere}/{n}") for n in many] + [grant(f"g{n}", f"vm{n}") for n in many]
    cluster.apply(*stuck)
    openbao = [{"address": nowhere, "timeout": "1h"}]
    async with FaultyRelay(5) as healthy, serving(cluster.kubeconfig, openbao=openbao):
        await eventually(lambda: hung.accepted > len(many))
        fine, invalid = relay_status("fine", healthy.url), grant("invalid", api="")
        cluster.apply(fine, invalid)
        await eventually(lambda: status(cluster, fine).get("cursor") and reason(cluster, invalid, "Applied"))
        assert not any(status(cluster, body) for body in stuck)


def test_a_hung_relay_and_a_hung_openbao_do_not_hold_up_the_exit(cluster, hung, start, tmp_path):
    config, nowhere = tmp_path / "swcctl.toml", f"http://127.0.0.1:{hung.port}"
    config.write_text(f'[[openbao]]\naddress = "{nowhere}"\ntimeout = "1h"')
    cluster.apply(grant())
    on = ["--kubeconfig", cluster.kubeconfig, "--config", config, "--listen=0"]
    run = start("run", *on, env={"BAO_TOKEN": "unread"})
    accepted = until(lambda: hung.accepted)
    cluster.apply(relay_status(ref=nowhere))
    until(lambda: hung.accepted > accepted)
    assert stops_by_itself(run)


def test_a_hung_api_server_does_not_hold_up_the_exit(cluster, proxy, start):
    with relay_in_thread(50) as busy:
        cluster.apply(relay_status(ref=busy.url))
        on = ["--kubeconfig", cluster.kubeconfig_for("admin", proxy.url), "--relay-refresh=50ms"]
        run = start(
            "run",
            *on,
            "--leader-elect",
            "--lease-name",
            f"test-{secrets.token_hex(4)}",
            "--controller=relaystatus",
        )
        until(lambda: cluster.get(RELAY_STATUS, "foo").get("status", {}).get("cursor"))
        proxy.freeze(new_too=True)
        # By then a status write is waiting for its answer.
        frozen_at = busy.seq
        until(lambda: busy.seq > frozen_at + 20)
        assert stops_by_itself(run)
