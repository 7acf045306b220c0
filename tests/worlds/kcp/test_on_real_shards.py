"""What only real shards can show. `test_shards.py` has what the double can show too."""

import asyncio

import pytest

from swcctl.controllers.socialweb import RELAY
from swcctl.runtime.leader_election import LEASE
from swcctl.worlds.kcp.server import SHARD
from swcctl.worlds.world import Selection
from tests.support.bodies import condition, key_of, relay, relay_status
from tests.support.kcp import (
    EXPORTS,
    PROVIDER,
    TEAM,
    TENANT,
    answer,
    cache_of,
    printed,
    role_binding,
    world_at,
)
from tests.support.sharded_kcp import BETA, FAR
from tests.support.waiting import eventually, until

pytestmark = pytest.mark.timeout(600)


def test_a_replica_for_each_shard_leads_under_a_lease_of_its_own(sharded_kcp, start):
    kcp, runs = sharded_kcp, {}
    bodies = {"root": relay_status("here", workspace=TEAM), BETA: relay_status("there", workspace=FAR)}
    kcp.put(*bodies.values())
    for shard in bodies:
        (role,) = printed("--for", "lease", "--shard", shard)
        kcp.at(EXPORTS).apply(role, role_binding(role["metadata"]["name"], PROVIDER))
        runs[shard] = start(
            "run", "--kubeconfig", kcp.kubeconfig(PROVIDER), "--leader-elect", "--shard", shard
        )
    until(lambda: all(condition(kcp.stored(body).get("status")) for body in bodies.values()))
    assert len({lease["spec"]["holderIdentity"] for lease in kcp.at(EXPORTS).list(LEASE)}) == 2
    runs["root"].logs("relaystatus/here")
    runs[BETA].logs("relaystatus/there")
    assert "relaystatus/there" not in runs["root"].log
    assert "relaystatus/here" not in runs[BETA].log


async def test_a_user_without_the_exports_is_told_of_the_shard_too(sharded_kcp):
    near, far = relay(workspace=TEAM), relay(workspace=FAR)
    sharded_kcp.put(near, far)
    kubeconfig = sharded_kcp.kubeconfig(TENANT, TEAM)
    async with world_at(kubeconfig, workspaces=(TEAM, FAR)) as world:
        with sharded_kcp.shards[BETA].frozen():
            listing = await world.list(Selection(RELAY))
    assert [obj.key for obj in listing.objects] == [key_of(near)]
    assert str(listing.gaps[FAR]).startswith(f"shard {BETA} is unavailable")


async def test_a_kubeconfig_for_one_shard_reaches_the_other_through_the_export(sharded_kcp):
    sharded_kcp.put(far := relay(workspace=FAR))
    async with world_at(sharded_kcp.kubeconfig(PROVIDER, port=sharded_kcp.shards["root"].port)) as world:
        assert (await world.get(key_of(far))).key == key_of(far)


async def test_a_shard_is_added_and_removed_under_a_watch(sharded_kcp):
    kcp, body = sharded_kcp, relay(workspace="root:newest")
    async with world_at(kcp.kubeconfig(PROVIDER)) as world, cache_of(world, RELAY) as cache:
        await eventually(lambda: cache.is_current(RELAY, None))
        shard = await asyncio.to_thread(kcp.add_shard, "gamma")
        await asyncio.to_thread(kcp.make, "root:newest", shard="gamma")
        kcp.at("root:newest").apply(body)
        await eventually(lambda: answer(cache, key_of(body)) == "found")

        shard.daemon.stop()
        assert (await eventually(lambda: cache.outage(key_of(body)))).shard == "gamma"
        kcp.at("root").delete(SHARD, "gamma")
        await eventually(lambda: answer(cache, key_of(body)) == "absent" and cache.is_current(RELAY, None))
        assert not cache.is_current(RELAY, "root:newest")
