import asyncio

import pytest

from swcctl.controllers.relaystatus import CONTROLLER
from swcctl.controllers.relaystatus.settings import RelaySettings
from swcctl.controllers.relaystatus.types import RELAY_STATUS
from swcctl.controllers.socialweb import RELAY
from swcctl.model.annotations import HANDLED, PAUSED, REQUESTED
from swcctl.model.errors import Forbidden, Unavailable
from swcctl.model.selectors import Scope
from swcctl.runtime import workqueue
from swcctl.runtime.external import ExternalSystem
from swcctl.runtime.options import ManagerOptions
from swcctl.runtime.reconcile_once import Outcome, reconcile_once
from tests.support.bodies import condition, held_by, key_of, manifest, relay, relay_status
from tests.support.rig import Memory, one_shot, running
from tests.support.toy import FINALIZER, controller, toy
from tests.support.waiting import eventually


class Gated(Memory):
    """Status writes wait at a gate, so that a test can act in the middle of a pass."""

    def __init__(self, *bodies):
        super().__init__(*bodies)
        self.gate, self.waiting = asyncio.Event(), 0
        self.gate.set()

    async def write_status(self, obj, status, manager):
        self.waiting += 1
        await self.gate.wait()
        self.waiting -= 1
        return await super().write_status(obj, status, manager)


def effects(run):
    return run.manager.loops[RELAY_STATUS].effects


async def test_an_absent_object_wakes_its_reader_and_nobody_else():
    world = Memory(toy("reader"), toy("bystander", reads="other"))
    async with running(world, controller()) as run:
        run.reports.clear()
        world.put(relay())
        await run.settle()
        assert [(each.key.name, each.woke) for each in run.reports] == [("reader", "relay/main created")]
        assert world.status(toy("reader"))["phase"] == "Running"
        world.remove(relay())
        await run.settle()
        assert "phase" not in world.status(toy("reader"))


async def test_a_list_wakes_its_reader_when_an_object_joins_or_leaves():
    gold, iron = toy("gold", label="gold"), toy("iron", label="iron")
    world = Memory(gold, iron, relay("b", labels={"tier": "gold"}))
    async with running(world, controller()) as run:
        world.put(relay("a", labels={"tier": "gold"}))
        await run.settle()
        assert (world.status(gold)["phase"], len(run.passes(iron))) == ("a,b", 1)
        world.put(relay("b", labels={"tier": "iron"}))
        await run.settle()
        assert (world.status(gold)["phase"], world.status(iron)["phase"]) == ("a", "b")


async def test_what_is_no_longer_read_no_longer_wakes():
    world = Memory(toy(), relay())
    async with running(world, controller()) as run:
        world.put(toy(reads="other"))
        await run.settle()
        run.reports.clear()
        world.remove(relay())
        await run.settle()
        assert run.reports == []


async def test_our_own_write_wakes_nothing_and_a_restart_writes_nothing():
    world = Memory(toy(), relay())
    for _ in range(2):
        async with running(world, controller()) as run:
            assert len(run.reports) == 1
    assert world.writes == [("status", key_of(toy()))]


async def test_a_change_during_a_pass_is_not_lost_and_many_make_one_more():
    world = Gated(toy())
    async with running(world, controller()) as run:
        world.gate.clear()
        world.put(relay())
        await eventually(lambda: world.waiting)
        run.reports.clear()
        for phase in "ABC":
            world.put(manifest(RELAY, "main", status={"phase": phase}))
        world.gate.set()
        await run.settle()
        assert [each.after.status()["phase"] for each in run.reports] == ["Running", "C"]


async def test_workers_write_concurrently_up_to_their_number():
    world = Gated(*(toy(f"t{n}") for n in range(10)))
    async with running(world, controller(), ManagerOptions(workers=4)) as run:
        world.gate.clear()
        world.put(relay())
        await eventually(lambda: world.waiting == 4)
        assert run.manager.loops[RELAY_STATUS].queue.depth == 6
        world.gate.set()


async def test_other_writers_fields_stay_and_ours_are_replaced():
    world = Memory(toy(metadata={"status": {"cursor": 5, "theirs": 1}}))
    async with running(world, controller()):
        assert world.status(toy()).keys() == {"conditions", "theirs"}


async def test_a_delay_brings_the_object_back():
    async with running(Memory(toy(after=0.01)), controller()) as run:
        await eventually(lambda: [each.woke for each in run.reports].count("its refresh") > 2)


async def test_backoff_doubles_though_every_message_differs_and_starts_afresh_for_a_new_uid(monkeypatch):
    monkeypatch.setattr(workqueue, "FIRST_RETRY", 0.01)
    world = Memory(toy(fails=True))
    async with running(world, controller()) as run:
        await eventually(lambda: len(run.reports) >= 4)
        assert [each.next_in for each in run.reports[:4]] == [0.01, 0.02, 0.04, 0.08]
        assert {each.woke for each in run.reports[1:]} == {"a retry"}
        world.remove(toy())
        world.put(toy(fails=True))
        run.reports.clear()
        await eventually(lambda: run.reports)
        assert run.reports[0].next_in == 0.01


async def test_an_object_recreated_in_the_middle_of_a_pass_gets_nothing_of_the_old_one():
    world = Gated(toy())
    async with running(world, controller()) as run:
        world.gate.clear()
        world.put(relay())
        await eventually(lambda: world.waiting)
        world.remove(toy())
        world.put(toy(reads="other"))
        world.gate.set()
        await run.settle()
        assert ("phase" in world.status(toy()), effects(run).wanted) == (False, {})


async def test_a_reconciler_that_raises_keeps_status_and_effect_and_harms_no_other():
    world = Memory(toy("bad"), toy("good"), relay())
    async with running(world, controller()) as run:
        before = world.status(toy("bad"))
        world.put(toy("bad", raises=True), manifest(RELAY, "main", status={"phase": "Next"}))
        report = await run.reaches(toy("bad"), "ReconcileError")
        await run.settle()
        assert report.retrying
        assert (world.status(toy("bad")), world.status(toy("good"))["phase"]) == (before, "Next")
        assert effects(run).wanted[key_of(toy("bad"))] == "Running"
        assert not effects(run).complete("root")


async def test_an_undecodable_object_is_named_and_harms_no_other():
    bad = manifest(RELAY_STATUS, "bad", {"relayRef": {"name": 7}})
    world = Memory(bad, relay_status())
    async with running(world, {CONTROLLER: RelaySettings(relay_source="none")}) as run:
        assert "spec.relayRef.name" in (await run.reaches(bad, "Undecodable")).verdict.message
        await run.settle()
        assert condition(world.status(bad))["reason"] == "Undecodable"
        assert world.status(relay_status())["observedGeneration"] == 1


async def test_reading_an_undeclared_kind_says_how_to_mend_it():
    async with running(Memory(toy()), controller(watches=())) as run:
        assert "add it to the controller's `watches`" in run.reports[0].verdict.message


async def test_a_forbidden_read_writes_nothing():
    world = Memory(toy(), faults={RELAY: Forbidden("no", "list")})
    async with running(world, controller(finalizer=FINALIZER)) as run:
        assert (run.reports[0].verdict.reason, world.writes) == ("Forbidden", [])


async def test_a_failed_write_is_retried(monkeypatch):
    monkeypatch.setattr(workqueue, "FIRST_RETRY", 0.01)

    class Flaky(Memory):
        async def write_status(self, *args):
            self.write_status = super().write_status
            raise Unavailable("not now")

    world = Flaky(toy())
    async with running(world, controller()) as run:
        await eventually(lambda: world.status(toy()))
        assert [type(each.error) for each in run.reports] == [Unavailable, type(None)]


async def test_the_finalizer_goes_on_before_the_status_and_only_ours_comes_off():
    body = toy(metadata={"finalizers": ["theirs.test/hold"]})
    world = Memory(body)
    async with running(world, controller(finalizer=FINALIZER)) as run:
        assert [what for what, _ in world.writes] == ["patch", "status"]
        assert world.stored(body).meta.finalizers == ("theirs.test/hold", FINALIZER)
        world.remove(body)
        await run.settle()
        assert world.stored(body).meta.finalizers == ("theirs.test/hold",)


@pytest.mark.parametrize(
    ("workspaces", "touched"),
    [(("root:a",), ["a"]), (("root:a:*",), ["a", "deep"]), (("root:ab", "root"), ["top", "ab"])],
)
async def test_objects_outside_the_scope_are_untouched(workspaces, touched):
    places = {"top": "root", "a": "root:a", "deep": "root:a:x", "ab": "root:ab"}
    world = Memory(*(toy(name, {"workspace": path}) for name, path in places.items()))
    async with running(world, controller(), ManagerOptions(Scope(workspaces))):
        assert [key.name for _, key in world.writes] == touched


async def test_a_dry_run_writes_nothing_and_builds_no_sink():
    world = Memory(toy(), relay())
    settings = controller(
        finalizer=FINALIZER, external=ExternalSystem(open_sink=lambda *_: pytest.fail("a sink was built"))
    )
    async with running(world, settings, ManagerOptions(dry_run=True)) as run:
        (report,) = run.reports
    assert (report.after.status()["phase"], report.after.meta.finalizers) == ("Running", (FINALIZER,))
    assert world.writes == []


@pytest.mark.parametrize(
    ("writer", "take_over", "ours"),
    [
        ("go-controller", False, False),
        ("go-controller", True, True),
        ("kubectl-edit", False, True),
        ("swcctl/toy", False, True),
    ],
)
async def test_anothers_object_is_left_wholly_alone(writer, take_over, ours):
    world = Memory(toy(metadata=held_by(writer)), relay())
    async with running(world, controller(finalizer=FINALIZER), ManagerOptions(take_over=take_over)) as run:
        assert (bool(world.writes), bool(effects(run).wanted), effects(run).foreign("root")) == (
            ours,
            ours,
            not ours,
        )
        assert run.reports[0].managed_by == (None if ours else writer)


async def test_a_paused_object_is_not_written_but_its_deletion_proceeds():
    world = Memory(toy())
    async with running(world, controller(finalizer=FINALIZER)) as run:
        world.put(toy(metadata={"annotations": {PAUSED: "migration"}}), relay())
        await run.reaches(toy(), "Paused")
        assert "phase" not in world.status(toy())
        world.remove(toy())
        await run.settle()
        assert world.stored(toy()) is None


async def test_a_request_is_acknowledged_after_a_pass():
    world = Memory(toy(metadata={"annotations": {REQUESTED: "now"}}))
    async with running(world, controller()):
        assert world.stored(toy()).meta.annotations[HANDLED] == "now"
        assert [what for what, _ in world.writes] == ["status", "patch"]


async def test_stop_does_not_wait_for_a_write_that_hangs():
    world = Gated(toy())
    async with running(world, controller()) as run:
        world.gate.clear()
        world.put(relay())
        await eventually(lambda: world.waiting)
        await run.manager.stop(grace=0)
        world.gate.set()
        await asyncio.sleep(0)
        assert "phase" not in world.status(toy())


async def test_once_tries_an_erring_object_one_more_time_and_ignores_delays():
    passes, outcome = [], Outcome()
    outcome.take = passes.append
    async with one_shot(Memory(toy("bad", fails=True), toy("slow", after=0.001)), controller()) as engine:
        await reconcile_once(engine, ManagerOptions(), [RELAY_STATUS], outcome=outcome)
    assert len(passes) == 3


async def test_once_names_what_did_not_settle_in_time():
    world = Gated(toy())
    world.gate.clear()
    async with one_shot(world, controller()) as engine:
        asyncio.get_running_loop().call_later(0.5, world.gate.set)
        outcome = await reconcile_once(engine, ManagerOptions(), [RELAY_STATUS], timeout=0.3)
    assert (outcome.timed_out, outcome.unsettled) == (True, [key_of(toy())])
