"""A file that is being saved loses nothing. The clock is the test's own."""

from types import SimpleNamespace

import pytest
import yaml

from swcctl.controllers.exposurelocal.types import EXPOSURE
from swcctl.registry import known_kinds
from swcctl.worlds.files import settling
from swcctl.worlds.files.manifests import Input
from swcctl.worlds.files.world import FilesWorld
from tests.support.bodies import key_of, manifest, relay, save


def exposure(name, path="/admin"):
    return manifest(EXPOSURE, name, {"serviceRef": "pds", "path": path, "auth": {"required": True}})


BODIES = [exposure(name) for name in "abc"]
TEXT = yaml.safe_dump_all(BODIES, sort_keys=False)


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(settling, "SETTLE", 3)
    monkeypatch.setattr(settling, "time", SimpleNamespace(monotonic=lambda: clock.now, time=lambda: 2e10))
    return clock


@pytest.fixture
def file(tmp_path):
    (tmp_path / "a.yaml").write_text(TEXT)
    return tmp_path / "a.yaml"


@pytest.fixture
def world(file, clock):
    return FilesWorld([Input(str(file.parent))], known_kinds())


@pytest.fixture
def after(world, clock):
    """The Exposures' specs by name, once that many more seconds have passed."""

    async def specs(seconds):
        clock.now += seconds
        await world.reload()
        found = [await world.get(key_of(exposure(name))) for name in "abcd"]
        return {obj.key.name: obj.body().get("spec") for obj in found if obj}

    return specs


async def test_a_file_cut_at_any_byte_loses_no_object_and_no_field(file, world, after):
    whole = await after(0)
    for length in range(len(TEXT)):
        file.write_text(TEXT[:length])
        assert await after(0.6) == whole, TEXT[:length]
        file.write_text(TEXT)
        assert await after(0.1) == whole
    assert {(await world.get(key_of(body))).meta.generation for body in BODIES} == {1}


async def test_a_file_that_is_renamed_away_and_written_anew_keeps_its_objects(file, world, after):
    before = await world.get(key_of(BODIES[0]))
    file.rename(file.with_suffix(".yaml~"))
    assert (len(await after(0.1)), bool(world.doubt(EXPOSURE))) == (3, True)
    file.write_text(TEXT)
    await after(2)
    assert (await world.get(before.key), world.doubt(EXPOSURE)) == (before, "")


async def test_additions_and_edits_are_prompt_and_a_removal_follows(file, world, after):
    save(file, exposure("a", "/moved"), BODIES[1], exposure("d"))
    specs = await after(0)
    assert (list(specs), specs["a"]["path"]) == (["a", "b", "c", "d"], "/moved")
    assert list(await after(2.9)) == ["a", "b", "c", "d"]
    assert (list(await after(0.2)), world.doubt(EXPOSURE)) == (["a", "b", "d"], "")


async def test_a_last_field_that_was_really_removed_goes(file, after):
    file.write_text(TEXT.removesuffix("  auth:\n    required: true\n"))
    assert "auth" in (await after(0))["c"]
    assert "auth" not in (await after(3))["c"]


async def test_a_file_that_is_written_slowly_holds_its_removals_but_not_for_ever(file, after):
    for step in range(15):
        save(file, exposure("a", f"/{step}"))
        assert len(await after(2)) == 3
    save(file, exposure("a", "/last"))
    assert len(await after(2)) == 1


async def test_another_file_that_keeps_changing_holds_nothing_up(file, world, after):
    save(file, BODIES[0])
    for step in range(3):
        save(file.with_name("busy.yaml"), relay(url=f"http://relay{step}.test"))
        specs = await after(2)
    assert (list(specs), world.doubt(EXPOSURE)) == (["a"], "")


async def test_files_that_were_just_written_are_doubted_at_the_start(file, clock):
    settling.time.time = lambda: file.stat().st_mtime + 1
    world = FilesWorld([Input(str(file))], known_kinds())
    assert "still changing" in world.doubt(EXPOSURE)
    clock.now += 2
    await world.reload()
    assert world.doubt(EXPOSURE) == ""
