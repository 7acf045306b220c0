"""The election, against a real API server."""

import asyncio
import secrets

import pytest

from swcctl.runtime.leader_election import LEASE, LeaderElector, LeaseLost
from tests.support.waiting import eventually


@pytest.fixture
async def candidate(cluster_world):
    name, home = f"test-{secrets.token_hex(4)}", await cluster_world.home()
    return lambda identity, duration=600: LeaderElector(home, "default", name, identity, duration)


def record(cluster, election):
    return cluster.get(LEASE, election.name)["spec"]


async def test_of_many_candidates_one_wins(cluster, candidate):
    candidates = {name: candidate(name) for name in "abcde"}
    _, waiting = await asyncio.wait(
        [asyncio.create_task(each.acquire()) for each in candidates.values()], return_when="FIRST_COMPLETED"
    )
    await asyncio.wait(waiting, timeout=0.5)
    assert [name for name, each in candidates.items() if each.leading] == [
        record(cluster, candidates["a"])["holderIdentity"]
    ]
    for task in waiting:
        task.cancel()


async def test_a_resignation_hands_over_without_waiting_for_the_next_try(cluster, candidate, caplog):
    caplog.set_level("INFO")
    # At this duration a standby tries only every 80 s, so its watch must have told it.
    first, second = candidate("first"), candidate("second")
    await first.acquire()
    waiting = asyncio.create_task(second.acquire())
    await eventually(lambda: "standing by" in caplog.text)
    await asyncio.sleep(0.3)
    await first.release()
    await eventually(waiting.done)
    assert (record(cluster, second)["holderIdentity"], record(cluster, second)["leaseTransitions"]) == (
        "second",
        1,
    )


@pytest.mark.parametrize("renew_time", ["2001-01-01T00:00:00.000000Z", "2201-01-01T00:00:00.000000Z"])
async def test_expiry_is_timed_here_whatever_the_holders_clock_says(cluster, candidate, renew_time):
    await candidate("dead", 2).acquire()
    standby = candidate("standby", 2)
    cluster.patch(LEASE, standby.name, {"spec": {"renewTime": renew_time}})
    began = asyncio.get_running_loop().time()
    await standby.acquire()
    assert asyncio.get_running_loop().time() - began >= 2


async def test_a_leader_that_renews_is_not_displaced(cluster, candidate):
    leader, standby = candidate("leader", 3), candidate("standby", 3)
    await leader.acquire()
    tasks = [asyncio.create_task(leader.renew()), asyncio.create_task(standby.acquire())]
    done, _ = await asyncio.wait(tasks, timeout=4.5)
    assert (done, record(cluster, leader)["leaseTransitions"]) == (set(), 0)
    for task in tasks:
        task.cancel()


async def test_a_leader_that_finds_another_holder_stops_and_frees_nothing(cluster, candidate):
    leader = candidate("leader", 9)
    await leader.acquire()
    cluster.patch(LEASE, leader.name, {"spec": {"holderIdentity": "usurper"}})
    with pytest.raises(LeaseLost, match="usurper holds it"):
        await leader.renew()
    await leader.release()
    assert record(cluster, leader)["holderIdentity"] == "usurper"


async def test_a_deleted_lease_is_made_again_by_its_holder(cluster, candidate):
    leader = candidate("leader", 6)
    await leader.acquire()
    keeping = asyncio.create_task(leader.renew())
    cluster.delete(LEASE, leader.name)
    assert (await eventually(lambda: cluster.get(LEASE, leader.name)))["spec"]["holderIdentity"] == "leader"
    keeping.cancel()
