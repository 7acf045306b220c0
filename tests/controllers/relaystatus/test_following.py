"""A follower looks again when asked, and is restarted when it raises."""

import pytest

from swcctl.controllers.relaystatus.follower import Follower
from swcctl.controllers.relaystatus.stream import Stream
from swcctl.controllers.relaystatus.types import RELAY_STATUS
from swcctl.model import tasks
from tests.support.bodies import relay_status, save
from tests.support.relay import FaultyRelay, reading, relay_in_thread
from tests.support.waiting import eventually, until

pytestmark = pytest.mark.slow


async def bug(*_):
    raise RuntimeError("a bug")


def test_reconcile_checks_health_afresh(cli, cluster, start):
    def status():
        return cluster.get(RELAY_STATUS, "foo").get("status", {})

    on = ["--kubeconfig", cluster.kubeconfig]
    with relay_in_thread(20) as relay:
        cluster.apply(relay_status(ref=relay.url))
        start("run", *on, "--controller", "relaystatus", "--relay-refresh", "1h")
        until(lambda: status().get("cursor"))
        for relay.healthy, phase in ((True, "Running"), (False, "Failed"), (True, "Running")):
            assert "relaystatus/foo" in cli("reconcile", "relaystatus/foo", *on).out
            assert (status()["phase"], status()["cursor"] > 0) == (phase, True)


@pytest.mark.parametrize("one_shot", [False, True])
@pytest.mark.parametrize(("owner", "name"), [(Follower, "_check"), (Stream, "follow")])
async def test_a_crash_shows_until_the_follower_recovers(monkeypatch, owner, name, one_shot):
    monkeypatch.setattr(tasks, "PROBATION", 0.2)
    async with FaultyRelay(rate=50) as relay, reading(one_shot=one_shot) as reader:
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, bug)
            await reader.sees(relay.url, lambda seen: f"the follower of {relay.url} failed" in seen.error)
            assert reader.notified[-1].error and tasks.broken()
            reader.source.refresh(relay.url)
            await reader.sees(relay.url)
        await eventually(lambda: reader.notified[-1].cursor and not tasks.broken())


def test_a_one_shot_command_ends_and_fails(cli, monkeypatch, tmp_path):
    monkeypatch.setattr(Follower, "_check", bug)
    with relay_in_thread() as relay:
        result = cli("reconcile-once", "-f", save(tmp_path / "relay.yaml", relay_status(ref=relay.url)))
    assert (result.code, "failed with RuntimeError" in result.err) == (3, True)
