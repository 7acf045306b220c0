"""Outages that only the double can stage: of root, of the provider, and of a shard that moves or restarts."""

import pytest

from swcctl.controllers.socialweb import RELAY
from swcctl.model.errors import Forbidden, ShardUnavailable
from swcctl.worlds.kcp import outages
from swcctl.worlds.kcp.server import SHARD, SHARD_ANNOTATION
from swcctl.worlds.world import Selection
from tests.support.apps import child_workspace
from tests.support.bodies import key_of, manifest, relay, relay_status
from tests.support.daemons import free_ports
from tests.support.kcp import EXPORTS, answer, cache_of, world_at
from tests.support.sharded_kcp import FAR
from tests.support.two_shards import NEAR, RECOVERY, on_the_double, ready
from tests.support.waiting import eventually, until

pytestmark = on_the_double

DISTANT, THERE = relay("distant", workspace=FAR), relay_status("there", workspace=FAR)


def errors(cache):
    return [part.error for *_, part in cache.parts() if part.error]


def move(kcp_double, shard):
    kcp_double.put(manifest(SHARD, shard, {"baseURL": f"http://127.0.0.1:{free_ports(1)[0]}"}))


@pytest.mark.parametrize("through", ["the export", "the tree"])
async def test_refusals_that_follow_an_outage_are_part_of_it_unless_they_last(
    kcp_double, shards, monkeypatch, through
):
    shards.put(DISTANT, child_workspace("far", annotations={SHARD_ANNOTATION: "b"}))
    if through == "the tree":
        kcp_double.forbidden.append("apiexportendpointslices")
    async with world_at(shards.kubeconfig) as world, cache_of(world, RELAY) as cache:
        await eventually(lambda: answer(cache, key_of(DISTANT)) == "found" and cache.is_current(RELAY, None))
        with shards.far_down():
            await eventually(lambda: len(errors(cache)) == 2)
            kcp_double.forbidden += ["/shards/b/", f"/clusters/{FAR}/"]
        await eventually(lambda: all("denied" in str(error) for error in errors(cache)))
        assert [type(error) for error in errors(cache)] == [ShardUnavailable] * 2
        assert answer(cache, key_of(DISTANT)) == "found"

        monkeypatch.setattr(outages, "LONGEST_RESTART", 0)
        await eventually(lambda: answer(cache, key_of(DISTANT)) is Forbidden)


async def test_a_refusal_from_before_an_outage_is_one_again_straight_after_it(kcp_double, shards):
    kcp_double.forbidden.append("/shards/b/.*/relays")
    async with world_at(shards.kubeconfig) as world, cache_of(world, RELAY) as cache:
        await eventually(lambda: answer(cache, key_of(DISTANT)) is Forbidden)
        with shards.far_down():
            await eventually(lambda: answer(cache, key_of(DISTANT)) is ShardUnavailable)
        await eventually(lambda: answer(cache, key_of(DISTANT)) is Forbidden)


async def test_a_shard_that_moves_while_it_is_down_is_not_taken_for_deleted(kcp_double, shards):
    shards.put(DISTANT)
    async with world_at(shards.kubeconfig) as world, cache_of(world, RELAY) as cache:
        await eventually(lambda: answer(cache, key_of(DISTANT)) == "found")
        with shards.far_down():
            await eventually(lambda: cache.outage(key_of(DISTANT)))
            before = world.shards.registered
            move(kcp_double, "b")
            await eventually(lambda: world.shards.registered != before)
            assert (answer(cache, key_of(DISTANT)), cache.is_current(RELAY, None)) == ("found", False)
            assert list((await world.list(Selection(RELAY))).gaps) == ["shard b"]


async def test_an_address_that_no_shard_has_is_dropped_only_if_no_shard_may_have_moved(kcp_double, shards):
    move(kcp_double, "b")
    with shards.far_down():
        async with world_at(shards.kubeconfig) as world, cache_of(world, RELAY) as cache:
            await eventually(lambda: answer(cache, key_of(DISTANT)) is ShardUnavailable)
            assert list((await world.list(Selection(RELAY))).gaps) == [f"shard {shards.far_address}"]
            kcp_double.remove(manifest(SHARD, "b"))
            await eventually(lambda: cache.is_current(RELAY, None))
        async with world_at(shards.kubeconfig) as world:
            assert not (await world.list(Selection(RELAY))).gaps


async def test_a_deleted_shards_address_is_not_taken_for_that_of_another_that_is_down(kcp_double, shards):
    kcp_double.remove(manifest(SHARD, "b"))
    with shards.far_down(), kcp_double.down("a"):
        async with world_at(shards.kubeconfig) as world:
            unanswered = (await world.exports[RELAY].bindings()).unanswered
    assert [outage.shard for outage in unanswered.values()] == ["a"]


async def test_a_first_list_gives_up_on_a_silent_shard_as_soon_as_a_request_does(shards):
    with shards.far_down(silently=True):
        async with world_at(shards.kubeconfig) as world, cache_of(world, RELAY) as cache:
            (error,) = await eventually(lambda: errors(cache))
            # Only the probe asks to "reach it". A list that had run out of time would name what it lists.
            assert str(error).startswith("shard b is unavailable: cannot reach it")
            await eventually(lambda: cache.is_current(RELAY, NEAR))


def test_losing_the_providers_shard_is_said_once_and_spares_a_replica_of_another(kcp_double, shards, run):
    for path in ("root", EXPORTS):
        kcp_double.schedule(path, "a")
    shards.put(THERE, child_workspace(EXPORTS.removeprefix("root:"), annotations={SHARD_ANNOTATION: "a"}))
    replica, whole = (
        run("--controller", "relaystatus", *scope) for scope in (["--shard", "b"], ["--dry-run"])
    )
    until(lambda: ready(shards, THERE) and replica.probe().is_success and whole.probe().is_success)

    def has_lost_its_slices(process):
        states = [line for line in process.probe("metrics").text.splitlines() if "state{" in line]
        return all("stale" in line for line in states if "endpoint slice" in line)

    with kcp_double.down("a"):
        until(lambda: has_lost_its_slices(replica) and has_lost_its_slices(whole))
        assert replica.probe().text == "ok\n"
        (line,) = whole.probe().text.splitlines()
        assert line.startswith("shard a is unavailable")
        assert replica.log.count("is unavailable") == 1, replica.log


def test_a_misspelt_shard_is_named_once_root_is_back(kcp_double, shards, run):
    kcp_double.schedule("root", "a")
    with kcp_double.down("a"):
        process = run("--controller", "relaystatus", "--shard", "bb")
        process.logs("shard root is unavailable")
    complaint = "--shard: no shard is called 'bb'; did you mean b?"
    until(lambda: process.probe().text == complaint + "\n", RECOVERY)
    assert process.log.count(complaint) == 1
