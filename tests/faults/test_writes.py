"""A real manager on a real API server, whose writes meet late events, other writers and refusals."""

import pytest

from swcctl.controllers.childapplication import CONTROLLER as CHILDREN
from swcctl.controllers.childapplication.types import CHILD_APPLICATION, FINALIZER
from swcctl.controllers.relaystatus import CONTROLLER as RELAYS
from swcctl.controllers.relaystatus.settings import RelaySettings
from swcctl.model.times import Duration
from swcctl.runtime import workqueue
from swcctl.worlds.kubernetes.client import ApiClient
from swcctl.worlds.kubernetes.credentials import Credentials, load_credentials
from swcctl.worlds.kubernetes.kubeconfig import Context
from swcctl.worlds.kubernetes.world import KubernetesWorld
from tests.faults.kit import just_before, reason, status, writes
from tests.support.apps import child, network
from tests.support.bodies import key_of, relay, relay_status
from tests.support.kube_doubles import ScriptedServer, answer
from tests.support.relay import FaultyRelay
from tests.support.rig import Memory, running
from tests.support.toy import controller, toy
from tests.support.waiting import eventually

THEIRS = "theirs.test/hold"


@pytest.fixture
async def lagging(cluster, cluster_world, proxy):
    """A world whose watches alone go through the proxy, so that a write is answered before its event."""
    config = cluster.kubeconfig_for("admin", proxy.url)
    watcher = KubernetesWorld(ApiClient(load_credentials(str(config), None)))
    cluster_world.watch = watcher.watch
    yield cluster_world
    await watcher.close()


async def catch_up(cluster, run, marker):
    """Events come in order, so the earlier ones of its kind have come once `marker` is seen."""
    cluster.apply(marker)
    await eventually(lambda: run.passes(marker))
    await run.settle()


async def test_late_events_cause_no_second_write_and_no_step_back(cluster, lagging, proxy):
    cluster.apply(toy(), relay())
    async with running(lagging, controller()) as run:
        cache, held = run.manager.engine.cache, []
        cache.subscribe(lambda _: held.append(cache.peek(key_of(toy())).status()["phase"]))
        run.reports.clear()
        proxy.delay = 2
        # Each change is seen and acted on while the events of the earlier writes are on their way.
        for phase in "ABC":
            before = cache.peek(key_of(relay()))
            cache.stores[before.key.kind].advance(
                before, await lagging.write_status(before, {"phase": phase}, "test")
            )
            await eventually(lambda phase=phase: status(cluster, toy())["phase"] == phase)
        await catch_up(cluster, run, toy("marker"))
        passes = [(each.after.status()["phase"], each.error) for each in run.passes(toy())]
        assert passes == [("A", None), ("B", None), ("C", None)]
        phases = [phase for phase in held if phase != "Running"]
        assert phases == sorted(phases)


async def test_late_events_do_not_bring_back_an_object_that_we_released(cluster, lagging, proxy):
    cluster.apply(child(), network())
    async with running(lagging, {CHILDREN: CHILDREN.settings()}) as run:
        proxy.delay = 1
        cluster.delete(CHILD_APPLICATION, "shop")
        await eventually(lambda: run.passes(child())[-1].after is None)
        before = writes(lagging)
        await catch_up(cluster, run, child("marker"))
        assert writes(lagging) - before == 2, "only the marker's finalizer and status"


@pytest.mark.parametrize("deleting", [False, True], ids=["as ours goes on", "as ours comes off"])
async def test_a_finalizer_removed_at_the_same_moment_stays_removed(cluster, cluster_world, deleting):
    def finalizers():
        return cluster.get(CHILD_APPLICATION, "shop")["metadata"]["finalizers"]

    def remove_theirs():
        left = [name for name in finalizers() if name != THEIRS]
        cluster.patch(CHILD_APPLICATION, "shop", {"metadata": {"finalizers": left}})

    cluster.apply(child(finalizers=[THEIRS, *[FINALIZER] * deleting, "third.test/hold"]), network())
    if deleting:
        cluster.delete(CHILD_APPLICATION, "shop")
    just_before(cluster_world, "patch", remove_theirs)
    async with running(cluster_world, {CHILDREN: CHILDREN.settings()}):
        assert finalizers() == ["third.test/hold", *[FINALIZER] * (not deleting)]
        assert cluster_world.client.requests["PATCH", 409] == 1


async def test_an_ever_new_error_backs_off_though_each_write_comes_back(cluster, cluster_world, monkeypatch):
    monkeypatch.setattr(workqueue, "FIRST_RETRY", 0.05)
    cluster.apply(toy(fails=True))
    async with running(cluster_world, controller()) as run:
        await eventually(lambda: len(run.reports) >= 5)
        assert [each.next_in for each in run.reports[:5]] == [0.05, 0.1, 0.2, 0.4, 0.8]
        assert {(each.woke, each.wrote) for each in run.reports[1:]} == {("a retry", True)}


async def test_a_settled_object_gets_no_write_however_often_it_is_looked_at(cluster, cluster_world):
    settings = RelaySettings(relay_source="health", relay_refresh=Duration(0.05))
    async with FaultyRelay() as server:
        cluster.apply(relay_status(), relay(url=server.url))
        async with running(cluster_world, {RELAYS: settings}) as run:
            await eventually(lambda: len(run.reports) > 10)
            assert (reason(cluster, relay_status()), writes(cluster_world)) == ("Observed", 1)


async def test_an_object_of_900_kib_is_seen_and_written(cluster, cluster_world):
    async with running(cluster_world, controller()) as run:
        cluster.apply(toy(padding="x" * 900 * 1024), relay())
        await eventually(lambda: status(cluster, toy()).get("phase"))
        assert not any(each.error for each in run.reports)


async def test_a_write_waits_out_a_retry_after_that_is_too_long_for_one_request():
    server = ScriptedServer(answer(b"slow down", code=429, Retry_After=45))
    context = Context("double", "default", {"server": server.url}, {})
    throttling, world = KubernetesWorld(ApiClient(Credentials(context))), Memory(toy())
    # The double only answers GET, and the client treats every method alike.
    world.write_status = lambda obj, *_: throttling.get(obj.key)
    try:
        async with running(world, controller()) as run:
            assert [each.next_in for each in run.reports] == [45]
    finally:
        await throttling.close()
        server.close()
