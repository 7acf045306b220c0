"""One suite that every world must pass."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from swcctl.controllers.relaystatus.types import RELAY_STATUS
from swcctl.controllers.socialweb import RELAY
from swcctl.model.errors import Conflict, Rejected
from swcctl.model.keys import Key
from swcctl.worlds.world import Changed, Deleted, Listed, Selection
from tests.support.bodies import key_of, relay, relay_status
from tests.support.waiting import eventually

MANAGER = "swcctl/test"


@pytest.fixture
def stage(any_stage):
    return any_stage


@asynccontextmanager
async def watching(world, selection):
    """The selected objects by key, kept current from the watch's events."""
    seen, listed = {}, asyncio.Event()

    def emit(event):
        if isinstance(event, Listed):
            seen.update({obj.key: obj for obj in event.objects})
            listed.set()
        elif isinstance(event, Changed):
            seen[event.object.key] = event.object
        elif isinstance(event, Deleted):
            del seen[event.object.key]

    task = asyncio.create_task(world.watch(selection, emit))
    try:
        await eventually(listed.is_set)
        yield seen
    finally:
        task.cancel()


async def test_get_finds_an_object_only_in_its_own_workspace(stage):
    await stage.put(relay(workspace=stage.team))
    found = await stage.world.get(Key(RELAY, "main", stage.team))
    assert found.status()["endpoint"] == "http://relay.test"
    assert await stage.world.get(Key(RELAY, "main", stage.home)) is None
    assert await stage.world.get(Key(RELAY, "other", stage.team)) is None


@pytest.mark.parametrize("name", ["..", "a/../main", "main?x=1", "MAIN", " "])
async def test_a_name_that_no_object_can_have_is_absent(stage, name):
    await stage.put(relay(workspace=stage.home))
    assert await stage.world.get(Key(RELAY, name, stage.home)) is None


async def test_list_narrows_by_workspace_label_and_name(stage):
    await stage.put(
        relay("a", workspace=stage.home, labels={"tier": "gold"}),
        relay("b", workspace=stage.home),
        relay("c", workspace=stage.team, labels={"tier": "gold"}),
    )

    async def names(**narrowing):
        return sorted(obj.key.name for obj in (await stage.world.list(Selection(RELAY, **narrowing))).objects)

    assert await names() == ["a", "b", "c"]
    assert await names(workspace=stage.team) == ["c"]
    assert await names(labels="tier=gold") == ["a", "c"]
    assert await names(labels="!tier") == ["b"]
    assert await names(name="c") == ["c"]


async def test_kinds_has_what_is_served(stage):
    assert {RELAY, RELAY_STATUS} <= set(await stage.world.kinds())


async def test_only_a_change_of_spec_moves_the_generation(stage):
    body = relay_status(workspace=stage.home)
    await stage.put(body)
    first = await stage.world.get(key_of(body))
    written = await stage.world.write_status(first, {"phase": "Running"}, MANAGER)
    await stage.put(relay_status(workspace=stage.home, labels={"a": "b"}))
    labelled = await stage.world.get(first.key)
    await stage.put(relay_status(workspace=stage.home, ref="other"))
    edited = await stage.world.get(first.key)
    assert [obj.meta.generation for obj in (first, written, labelled, edited)] == [1, 1, 1, 2]
    assert first.version < written.version < labelled.version < edited.version
    assert edited.status() == {"phase": "Running"}
    assert edited.meta.uid == first.meta.uid


async def test_a_status_write_removes_what_it_leaves_out_and_keeps_unknown_fields(stage):
    body = relay_status(workspace=stage.home)
    body["spec"]["unknown"] = {"deep": [1]}
    await stage.put(body)
    obj = await stage.world.get(key_of(body))
    obj = await stage.world.write_status(obj, {"phase": "Running", "cursor": 7}, MANAGER)
    await stage.world.write_status(obj, {"phase": "Failed"}, MANAGER)
    stored = await stage.world.get(obj.key)
    assert stored.status() == {"phase": "Failed"}
    assert stored.body()["spec"]["unknown"] == {"deep": [1]}


@pytest.mark.parametrize("meanwhile", ["edited", "deleted", "recreated"])
async def test_no_write_lands_on_anything_but_the_object_that_was_read(stage, meanwhile):
    body = relay_status(workspace=stage.home)
    await stage.put(body)
    read = await stage.world.get(key_of(body))
    if meanwhile == "edited":
        await stage.put(relay_status(workspace=stage.home, ref="other"))
    else:
        await stage.remove(body)
    if meanwhile == "recreated":
        await stage.put(body)
    with pytest.raises(Conflict):
        await stage.world.write_status(read, {"phase": "Running"}, MANAGER)
    with pytest.raises(Conflict):
        await stage.world.patch(read, {"metadata": {"finalizers": ["test.example/a"]}}, MANAGER)
    now = await stage.world.get(read.key)
    assert now is None if meanwhile == "deleted" else (now.status(), now.meta.finalizers) == ({}, ())


async def test_a_finalizer_holds_a_deleted_object_until_it_is_removed(stage):
    body = relay_status(workspace=stage.home)
    await stage.put(body)
    obj = await stage.world.get(key_of(body))
    await stage.world.patch(obj, {"metadata": {"finalizers": ["test.example/a"]}}, MANAGER)
    await stage.remove(body)
    held = await stage.world.get(obj.key)
    assert (held.deleting, held.meta.generation) == (True, 2)
    with pytest.raises(Rejected):
        await stage.world.patch(
            held, {"metadata": {"finalizers": ["test.example/a", "test.example/b"]}}, MANAGER
        )
    assert await stage.world.patch(held, {"metadata": {"finalizers": None}}, MANAGER) is None
    assert await stage.world.get(obj.key) is None


async def test_a_watch_gives_what_is_there_and_then_each_change(stage):
    old, new = relay("old", workspace=stage.home), relay("new", workspace=stage.team)
    await stage.put(old)
    async with watching(stage.world, Selection(RELAY)) as seen:
        await eventually(lambda: set(seen) == {key_of(old)})
        await stage.put(new, relay("old", "http://moved.test", workspace=stage.home))
        await eventually(lambda: seen[key_of(old)].status()["endpoint"] == "http://moved.test")
        await stage.remove(old)
        await eventually(lambda: set(seen) == {key_of(new)})


async def test_an_object_enters_and_leaves_a_watch_with_its_label(stage):
    await stage.put(relay(workspace=stage.home))
    async with watching(stage.world, Selection(RELAY, labels="tier")) as seen:
        assert not seen
        await stage.put(relay(workspace=stage.home, labels={"tier": "gold"}))
        await eventually(lambda: seen)
        await stage.put(relay(workspace=stage.home))
        await eventually(lambda: not seen)
