"""Shards, races and refusals that one kcp process cannot be made to show. None of it is about kcp."""

import asyncio
from collections import Counter
from itertools import groupby

import pytest

from swcctl.controllers.socialweb import RELAY
from swcctl.model.errors import Forbidden, Pending, ShardUnavailable, Unavailable
from swcctl.model.keys import Key
from swcctl.model.workspaces import WORKSPACE
from swcctl.runtime.store import Change, Query
from swcctl.session.flags import Flags
from swcctl.session.session import open_session
from swcctl.worlds.kcp.export_watch import MOST_SINGLE_WATCHES
from swcctl.worlds.kcp.server import LOGICAL_CLUSTER, SHARD
from swcctl.worlds.kubernetes.resources import Resources
from swcctl.worlds.world import Selection
from tests.support.apps import KINDS, child_workspace
from tests.support.bodies import key_of, manifest, relay
from tests.support.kcp import answer, cache_of, world_at
from tests.support.kcp_double import id_of
from tests.support.waiting import eventually

ONE, TWO = relay("one", workspace="root:one"), relay("two", workspace="root:two")
NO_EXPORTS = "apiexportendpointslices"


@pytest.fixture
async def world(kcp_double):
    async with world_at(kcp_double.kubeconfig) as world:
        yield world


async def test_a_second_shard_comes_and_goes(kcp_double, world):
    kcp_double.bind("root:one", "a")
    kcp_double.bind("root:two", "b")
    kcp_double.put(ONE, TWO)
    async with cache_of(world, RELAY) as cache:
        for shards in ("a", "ab", "b", "", "a"):
            kcp_double.advertise(*shards)
            wanted = [(("absent", "found")[shard in shards], shard in shards) for shard in "ab"]
            await eventually(
                lambda wanted=wanted: (
                    [
                        (answer(cache, key), cache.is_current(RELAY, key.workspace))
                        for key in map(key_of, (ONE, TWO))
                    ]
                    == wanted
                )
            )


async def test_there_is_one_watch_for_each_endpoint_and_kind(kcp_double, world):
    for number in range(6):
        kcp_double.bind(f"root:w{number}", "ab"[number % 2])
    kcp_double.advertise("a", "b")
    async with cache_of(world, RELAY, KINDS["Pds"]):
        await eventually(lambda: len(kcp_double.watched) >= 8)
    watched = Counter(path.rpartition("/")[2] for path in kcp_double.watched)
    assert watched == {"apiexportendpointslices": 1, "shards": 1, "apibindings": 2, "relays": 2, "pds": 2}


async def test_a_forbidden_shard_spoils_only_what_it_might_hold(kcp_double, world):
    kcp_double.bind("root:one", "a")
    kcp_double.advertise("a")
    async with cache_of(world, RELAY) as cache:
        await eventually(lambda: cache.is_current(RELAY, "root:one"))
        kcp_double.forbidden.append("/shards/b/")
        kcp_double.advertise("a", "b")
        await eventually(lambda: answer(cache, key_of(TWO)) is Forbidden)
        assert answer(cache, key_of(ONE)) == "absent"
        assert [cache.is_current(RELAY, path) for path in ("root:one", "root:two", None)] == [
            True,
            False,
            False,
        ]


async def test_a_404_for_a_kind_that_is_bound_is_not_absence(kcp_double, world):
    kcp_double.bind("root:one")
    kcp_double.advertise("a")
    kcp_double.unserved += ["/relays", "/pds"]
    with pytest.raises(Unavailable):
        await world.list(Selection(RELAY))
    with pytest.raises(Unavailable):
        await world.get(key_of(ONE))
    async with cache_of(world, RELAY, KINDS["Pds"]) as cache:
        await eventually(lambda: answer(cache, key_of(ONE)) is ShardUnavailable)
        await eventually(lambda: answer(cache, Key(KINDS["Pds"], "a", "root:one")) == "absent")


async def test_an_object_waits_until_its_path_is_known(kcp_double, world):
    kcp_double.bind("root:one", with_path=False)
    kcp_double.bind("root:two")
    kcp_double.put(ONE, TWO)
    kcp_double.advertise("a")
    listing = await world.list(Selection(RELAY))
    assert ([obj.key for obj in listing.objects], listing.covered) == ([key_of(TWO)], {"root:two"})
    async with cache_of(world, RELAY) as cache:
        await eventually(lambda: answer(cache, key_of(TWO)) == "found")
        assert (answer(cache, key_of(ONE)), cache.is_current(RELAY, None)) == (Pending, False)
        kcp_double.bind("root:one")
        await eventually(lambda: answer(cache, key_of(ONE)) == "found" and cache.is_current(RELAY, None))


async def test_a_path_that_a_binding_lacks_is_asked_of_the_cluster(kcp_double, world):
    kcp_double.bind("root:one", with_path=False)
    kcp_double.put(ONE, manifest(LOGICAL_CLUSTER, "cluster", workspace="root:one"))
    kcp_double.advertise("a")
    assert [obj.key for obj in (await world.list(Selection(RELAY))).objects] == [key_of(ONE)]
    async with cache_of(world, RELAY) as cache:
        await eventually(lambda: answer(cache, key_of(ONE)) == "found")


async def test_a_walk_skips_mounts_and_names_what_is_closed(kcp_double, world):
    mount = manifest(WORKSPACE, "two", {"mount": {"ref": {"name": "edge"}}}, {"phase": "Ready"})
    kcp_double.put(child_workspace("one"), mount, child_workspace("shut"), ONE, TWO)
    kcp_double.forbidden += [NO_EXPORTS, "/clusters/root:shut/"]
    listing = await world.list(Selection(RELAY))
    assert [obj.key for obj in listing.objects] == [key_of(ONE)]
    assert (listing.covered, set(listing.gaps)) == ({"root", "root:one"}, {"root:shut"})
    async with cache_of(world, RELAY) as cache:
        await eventually(lambda: answer(cache, key_of(ONE)) == "found")
        await eventually(lambda: answer(cache, Key(RELAY, "x", "root:shut:below")) is Forbidden)
        assert answer(cache, key_of(TWO)) == "absent"
        assert not cache.is_current(RELAY, "root:two")
    assert not [path for path in kcp_double.watched if "root:two" in path]


async def test_a_watch_moves_to_the_export_once_that_is_granted(kcp_double, world):
    kcp_double.bind("root:one")
    kcp_double.put(ONE)
    kcp_double.advertise("a")
    kcp_double.forbidden += [NO_EXPORTS, "/workspaces"]
    async with cache_of(world, RELAY) as cache:
        await eventually(lambda: answer(cache, key_of(ONE)) is Forbidden)
        kcp_double.forbidden.remove(NO_EXPORTS)
        await eventually(lambda: answer(cache, key_of(ONE)) == "found" and cache.is_current(RELAY, None))


async def test_a_lone_shard_behind_a_tunnel_is_reached_at_the_kubeconfigs_port(kcp_double):
    kcp_double.is_tunnel = True
    kcp_double.bind("root:one")
    kcp_double.put(ONE)
    kcp_double.advertise("a")
    async with world_at(kcp_double.kubeconfig) as world, cache_of(world, RELAY) as cache:
        assert await world.exports[RELAY].endpoints() == [f"{kcp_double.url}/shards/a/applications"]
        await eventually(lambda: answer(cache, key_of(ONE)) == "found")


async def test_a_workspace_that_the_kubeconfigs_shard_lacks_is_looked_for_in_the_export(kcp_double, world):
    kcp_double.bind("root:two", "b")
    kcp_double.put(TWO)
    kcp_double.advertise("b")
    kcp_double.elsewhere += ["root:one", "root:two"]
    assert (await world.get(key_of(TWO))).key == key_of(TWO)
    assert await world.get(key_of(ONE)) is None


def spread(kcp_double, parent, count, shard):
    """Workspaces that each have a Relay."""
    bodies = [relay(f"{parent}{number}", workspace=f"root:{parent}:w{number}") for number in range(count)]
    for body in bodies:
        kcp_double.bind(key_of(body).workspace, shard)
    kcp_double.put(*bodies)
    return set(map(key_of, bodies))


def held(cache):
    return {obj.key for obj in cache.held(RELAY)}


def relay_watches(kcp_double):
    return {path.split("/apis/")[0] for path in kcp_double.watched if path.endswith("/relays")}


async def test_a_few_workspaces_are_watched_one_by_one_and_many_by_one_watch(kcp_double):
    ours, _ = spread(kcp_double, "eu", 2, "a"), spread(kcp_double, "us", 2, "a")
    spread(kcp_double, "asia", 1, "b")
    kcp_double.advertise("a", "b")
    single = {f"/shards/a/applications/clusters/{id_of(key.workspace)}" for key in ours}
    async with (
        world_at(kcp_double.kubeconfig, workspaces=("root:eu:*",)) as world,
        cache_of(world, RELAY) as cache,
    ):
        await eventually(lambda: relay_watches(kcp_double) == single and held(cache) == ours)
        lost = []
        cache.subscribe(lambda _: lost.extend(ours - held(cache)))
        many = spread(kcp_double, "eu", MOST_SINGLE_WATCHES + 1, "a")
        await eventually(lambda: held(cache) == many and cache.is_current(RELAY, None))
        await eventually(lambda: sum("/clusters/" in name for _, name, _ in cache.parts()) == 0)
        await eventually(lambda: "/shards/a/applications/clusters/*" in relay_watches(kcp_double))
        assert not lost
    assert not any("/shards/b/" in each for each in relay_watches(kcp_double))


async def test_a_wide_list_that_arrives_late_undoes_nothing(kcp_double, monkeypatch):
    ours = spread(kcp_double, "eu", 2, "a")
    kcp_double.advertise("a")
    new, doomed = relay("new", workspace="root:eu:w0"), relay("eu1", workspace="root:eu:w1")
    list_now = Resources.list

    async def list_late(resources, selection):
        snapshot = await list_now(resources, selection)
        if selection.kind == RELAY and resources.base.endswith("*"):
            kcp_double.put(new)
            kcp_double.remove(doomed)
            await asyncio.sleep(0.5)  # Time for a narrow watch to get ahead, if one were still running.
        return snapshot

    monkeypatch.setattr(Resources, "list", list_late)
    async with (
        world_at(kcp_double.kubeconfig, workspaces=("root:eu:*",)) as world,
        cache_of(world, RELAY) as cache,
    ):
        await eventually(lambda: held(cache) == ours and len(relay_watches(kcp_double)) == 2)
        heard = []
        cache.subscribe(heard.append)
        with pytest.raises(Pending):
            cache.select(Query(RELAY))
        at_last = ours - {key_of(doomed)} | {key_of(new)}
        await eventually(lambda: cache.is_current(RELAY, None) and held(cache) == at_last)
    changes = [(each.key.name, bool(each.after)) for each in heard if isinstance(each, Change)]
    assert [change for change, _ in groupby(changes)] == [("new", True), ("eu1", False)]


async def test_reads_widen_a_watch_as_far_as_they_go(kcp_double):
    ours, others = spread(kcp_double, "eu", 1, "a"), spread(kcp_double, "us", 3, "b")
    kcp_double.advertise("a", "b")
    async with (
        world_at(kcp_double.kubeconfig, workspaces=("root:eu:*",)) as world,
        cache_of(world, RELAY) as cache,
    ):
        await eventually(lambda: held(cache) == ours and cache.is_current(RELAY, None))
        read = min(others, key=str)
        assert answer(cache, read) is Pending
        await eventually(lambda: answer(cache, read) == "found")
        assert held(cache) == ours | {read}
        with pytest.raises(Pending):
            cache.select(Query(RELAY))
        await eventually(lambda: cache.is_current(RELAY, None))
        assert {obj.key for obj in cache.select(Query(RELAY))} == ours | others


async def test_without_the_export_only_the_scope_and_what_is_read_are_watched(kcp_double):
    kcp_double.put(child_workspace("one"), child_workspace("two"), ONE, TWO)
    kcp_double.forbidden.append(NO_EXPORTS)
    async with (
        world_at(kcp_double.kubeconfig, workspaces=("root:one",)) as world,
        cache_of(world, RELAY) as cache,
    ):
        await eventually(lambda: relay_watches(kcp_double) and cache.is_current(RELAY, None))
        assert (relay_watches(kcp_double), held(cache)) == ({"/clusters/root:one"}, {key_of(ONE)})
        await eventually(lambda: answer(cache, key_of(TWO)) == "found")


async def test_an_export_that_a_workspace_does_not_bind_is_no_reason_to_wait_for_another_shard(
    kcp_double, world
):
    kcp_double.bind("root:one", "a")
    kcp_double.advertise("a")
    kcp_double.advertise("b", export="policy")
    policy_engine = KINDS["PolicyEngine"]
    with kcp_double.down("b"):
        async with cache_of(world, RELAY, policy_engine) as cache:
            await eventually(lambda: answer(cache, Key(policy_engine, "x", "root:two")) is ShardUnavailable)
            await eventually(lambda: answer(cache, Key(policy_engine, "x", "root:one")) == "absent")


@pytest.mark.parametrize("setting", ["false", "true"])
async def test_workspacestatus_runs_only_where_the_settings_say_that_there_are_pods(
    kcp_double, monkeypatch, setting
):
    monkeypatch.setenv("SWCCTL_PODS_ON_KCP", setting)
    async with open_session(Flags(kubeconfig=str(kcp_double.kubeconfig))) as session:
        assert ("workspacestatus" in [each.name for each in session.controllers]) == (setting == "true")


async def test_a_dead_shard_is_dropped_once_it_is_deleted_though_the_slice_lists_it(kcp_double, world):
    kcp_double.bind("root:one", "a")
    kcp_double.bind("root:two", "b")
    kcp_double.put(ONE, TWO)
    kcp_double.register("a", "b")
    kcp_double.advertise("a", "b")
    async with cache_of(world, RELAY) as cache:
        await eventually(lambda: answer(cache, key_of(TWO)) == "found")
        with kcp_double.down("b"):
            await eventually(lambda: cache.outage(key_of(TWO)))
            kcp_double.remove(manifest(SHARD, "b"))
            await eventually(lambda: held(cache) == {key_of(ONE)} and cache.is_current(RELAY, None))
            assert not cache.is_current(RELAY, "root:two")
            assert not (await world.list(Selection(RELAY))).gaps
        kcp_double.register("b")
        await eventually(lambda: answer(cache, key_of(TWO)) == "found")
