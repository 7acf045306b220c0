"""What is particular to kcp, against a real one."""

import pytest

from swcctl.controllers.relaystatus.types import RELAY_STATUS
from swcctl.controllers.socialweb import RELAY
from swcctl.model.errors import Forbidden, NotServed, Unavailable
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.workspaces import WORKSPACE, workspace_key
from swcctl.worlds.kcp.server import EXPORT, SLICE
from swcctl.worlds.kcp.world import KcpWorld
from swcctl.worlds.world import Selection
from tests.support.bodies import key_of, relay
from tests.support.kcp import (
    ADMIN,
    EXPORTS,
    INNER,
    PROVIDER,
    TEAM,
    TENANT,
    answer,
    cache_of,
    role_binding,
    world_at,
)
from tests.support.proxy import Proxy
from tests.support.waiting import eventually


@pytest.mark.parametrize("user", [PROVIDER, TENANT])
async def test_the_same_name_is_two_objects_wherever_they_say_they_are(kcp, user):
    kcp.put(relay(url="http://outer.test", workspace=TEAM), relay(url="http://inner.test", workspace=INNER))
    kcp.at(INNER).patch(RELAY, "main", {"metadata": {"annotations": {"kcp.io/path": TEAM}}})
    wanted = {TEAM: "http://outer.test", INNER: "http://inner.test"}

    def urls(objects):
        return {obj.key.workspace: obj.status()["endpoint"] for obj in objects}

    async with world_at(kcp.kubeconfig(user, TEAM)) as world, cache_of(world, RELAY) as cache:
        assert urls((await world.list(Selection(RELAY))).objects) == wanted
        await eventually(lambda: urls(cache.held(RELAY)) == wanted)


@pytest.mark.parametrize(("user", "path"), [(PROVIDER, "root:passing"), (TENANT, f"{TEAM}:passing")])
async def test_a_workspace_comes_and_goes_under_a_watch(kcp, user, path):
    body = relay(workspace=path)
    async with world_at(kcp.kubeconfig(user)) as world, cache_of(world, RELAY, WORKSPACE) as cache:

        def answers():
            return (
                answer(cache, workspace_key(path)),
                answer(cache, key_of(body)),
                cache.is_current(RELAY, path),
            )

        await eventually(lambda: answers() == ("absent", "absent", False))
        kcp.make(path)
        kcp.at(path).apply(role_binding("cluster-admin", TENANT), body)
        await eventually(lambda: answers() == ("found", "found", True))
        kcp.unmake(path)
        await eventually(lambda: cache.peek(workspace_key(path)).deleting and not cache.peek(key_of(body)))


async def test_a_tenant_is_never_told_that_something_closed_is_absent(kcp):
    closed = [Key(RELAY, "main", "root"), workspace_key(f"{EXPORTS}:below")]
    async with world_at(kcp.kubeconfig(TENANT)) as world, cache_of(world, RELAY, WORKSPACE) as cache:
        for key in closed:
            with pytest.raises(Forbidden, match=f"workspace {key.workspace}:"):
                await world.get(key)
            await eventually(lambda key=key: answer(cache, key) is Forbidden)
        assert await world.get(Key(RELAY, "main", TEAM)) is None
        await eventually(lambda: answer(cache, Key(RELAY, "main", TEAM)) == "absent")
        listing = await world.list(Selection(RELAY))
        assert [listing.covers(path) for path in ("root", TEAM, INNER)] == [False, True, True]
        assert isinstance(listing.gaps["root"], Forbidden)


async def test_a_provider_vouches_only_for_workspaces_that_bind(kcp):
    async with world_at(kcp.kubeconfig(PROVIDER)) as world, cache_of(world, RELAY) as cache:
        listing = await world.list(Selection(RELAY))
        await eventually(lambda: cache.is_current(RELAY, None))
        for path, bound in [("root", True), (INNER, True), (EXPORTS, False), ("root:nowhere", False)]:
            assert (listing.covers(path), cache.is_current(RELAY, path)) == (bound, bound)
        with pytest.raises(NotServed, match="does not bind"):
            await world.get(Key(RELAY, "main", EXPORTS))


async def test_an_id_or_a_wildcard_is_no_path(kcp):
    kcp.put(relay(workspace=TEAM))
    cluster = kcp.at("root").get(WORKSPACE, "team")["spec"]["cluster"]
    async with world_at(kcp.kubeconfig(ADMIN)) as world:
        for path in (cluster, "*", f"root/../{TEAM}"):
            assert await world.get(Key(RELAY, "main", path)) is None
            assert not (await world.list(Selection(RELAY, path))).objects
    async with world_at(kcp.kubeconfig(TENANT, cluster)) as world:
        assert [obj.key.workspace for obj in (await world.list(Selection(RELAY))).objects] == [TEAM]


async def test_a_loopback_endpoint_is_reached_through_the_kubeconfigs_tunnel(kcp):
    with Proxy(kcp.port) as tunnel:
        async with world_at(kcp.kubeconfig(PROVIDER, port=tunnel.port)) as world:
            (endpoint,) = await world.exports[RELAY_STATUS].endpoints()
            assert endpoint.startswith(f"https://127.0.0.1:{tunnel.port}/services/apiexport/")
            assert (await world.list(Selection(RELAY))).covers(TEAM)


@pytest.mark.parametrize(
    ("user", "workspace", "requests"),
    [(TENANT, TEAM, 1), (ADMIN, "", 2), (TENANT, "", 2), (PROVIDER, TEAM, 3)],
)
async def test_kcp_is_detected(kcp, user, workspace, requests):
    async with world_at(kcp.kubeconfig(user, workspace)) as world:
        assert isinstance(world, KcpWorld)
        assert world.client.requests.total() == requests


async def test_a_kubeconfig_for_an_absent_workspace_says_so(kcp):
    with pytest.raises(Unavailable, match="workspace root:nowhere does not exist"):
        async with world_at(kcp.kubeconfig(ADMIN, "root:nowhere")):
            pass


@pytest.mark.parametrize("workspace", [TEAM, INNER])
async def test_home_follows_from_the_settings_alone(kcp, workspace):
    async with world_at(kcp.kubeconfig(TENANT, workspace)) as world:
        assert (await world.home()).base == f"{kcp.url}/clusters/{EXPORTS}"
        assert (world.server_for(workspace), world.server_for("root")) == (None, f"{kcp.url}/clusters/root")
    async with world_at(kcp.kubeconfig(TENANT, workspace), "root:nowhere") as world:
        with pytest.raises(Unavailable, match="workspace root:nowhere does not exist"):
            await world.home()


async def test_a_workspace_without_exports_is_passed_over_for_the_tree(kcp):
    kcp.put(body := relay(workspace=TEAM))
    async with world_at(kcp.kubeconfig(ADMIN), "root") as world, cache_of(world, RELAY) as cache:
        await eventually(lambda: answer(cache, key_of(body)) == "found")


async def test_a_lost_slice_makes_the_watch_stale_and_deletes_nothing(kcp):
    newest = Kind(EXPORT.group, EXPORT.name, EXPORT.plural, "v1alpha2")

    def skip(value):
        annotations = {"apiexports.apis.kcp.io/skip-endpointslice": value}
        kcp.at(EXPORTS).patch(newest, RELAY.export, {"metadata": {"annotations": annotations}})

    kcp.put(body := relay(workspace=TEAM))
    async with world_at(kcp.kubeconfig(PROVIDER)) as world, cache_of(world, RELAY) as cache:
        await eventually(lambda: cache.is_current(RELAY, None) and cache.peek(key_of(body)))
        held = []
        cache.subscribe(lambda _: held.append(bool(cache.peek(key_of(body)))))
        skip("true")
        try:

            def is_stale():
                kcp.at(EXPORTS).delete(SLICE, RELAY.export)
                return "stale" in {part.state for *_, part in cache.parts()}

            await eventually(is_stale)
            assert answer(cache, key_of(body)) == "found"
        finally:
            skip(None)
        await eventually(lambda: cache.is_current(RELAY, None))
        assert set(held) == {True}
