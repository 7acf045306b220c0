"""Wake-ups and the finalizer, under a running manager."""

from swcctl.controllers.childapplication import CONTROLLER
from swcctl.controllers.childapplication.types import APPLICATION_LABEL, CHILD_APPLICATION, FINALIZER
from tests.support.apps import KINDS, child, child_workspace, component, core, network
from tests.support.bodies import key_of
from tests.support.rig import Memory, running
from tests.support.waiting import eventually

SETTINGS = {CONTROLLER: CONTROLLER.settings()}


async def test_each_thing_that_is_read_wakes_it(stage):
    labelled = child_workspace("z", "Initializing", labels={APPLICATION_LABEL: "shop"})
    await stage.put(child())
    async with running(stage.world, SETTINGS) as rig:
        await rig.reaches(child(), "NetworkMissing")
        for body, reason in [
            (network(instance="one"), "WaitingForWorkspace"),
            (labelled, "WorkspaceNotReady"),
            (child_workspace(), "WaitingForCore"),
            (core(phase="Lost"), "CoreFailed"),
            (core(), "WaitingForComponents"),
            (component(name="steady"), "Ready"),
        ]:
            await stage.put(body)
            await rig.reaches(child(), reason)
        for kind in KINDS:
            await stage.put(component(kind, phase="Failed"))
            await rig.reaches(child(), "ComponentFailed")
            await stage.remove(component(kind))
            await rig.reaches(child(), "Ready")


async def test_a_component_elsewhere_wakes_nothing():
    world = Memory(child(), network(), child_workspace(), component())
    async with running(world, SETTINGS) as rig:
        before = len(rig.reports)
        world.put(component(workspace="root:other:app"), child_workspace("other"))
        await rig.settle()
        assert len(rig.reports) == before


async def test_the_finalizer_comes_before_the_first_status():
    world = Memory(child())
    async with running(world, SETTINGS):
        assert [verb for verb, _ in world.writes] == ["patch", "status"]


async def test_an_orphan_is_held_until_its_workspace_goes(stage):
    await stage.put(child(), child_workspace())
    async with running(stage.world, SETTINGS) as rig:
        await rig.reaches(child(), "NetworkMissing")
        await stage.remove(child())
        await rig.reaches(child(), "WorkspaceKept")
        assert (await stage.world.get(key_of(child()))).meta.finalizers == (FINALIZER,)
        await stage.remove(child_workspace())
        await rig.reaches(child(), "Deleting")
        assert await stage.world.get(key_of(child())) is None


async def test_only_our_finalizer_is_released(cluster, cluster_world):
    cluster.apply(child(), network())
    async with running(cluster_world, SETTINGS) as rig:
        await rig.reaches(child(), "WaitingForWorkspace")
        cluster.patch(
            CHILD_APPLICATION, "shop", {"metadata": {"finalizers": ["a.test/x", FINALIZER, "b.test/y"]}}
        )
        cluster.delete(CHILD_APPLICATION, "shop")
        await eventually(
            lambda: (
                cluster.get(CHILD_APPLICATION, "shop")["metadata"]["finalizers"] == ["a.test/x", "b.test/y"]
            )
        )
