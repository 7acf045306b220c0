import json
import os
import threading

import pytest

from swcctl.registry import known_kinds
from swcctl.worlds.files.manifests import Input
from swcctl.worlds.files.world import FilesWorld
from tests.support.bodies import key_of, relay, relay_status, save


@pytest.fixture
def file(tmp_path):
    return save(tmp_path / "a.yaml", relay_status())


@pytest.fixture
def world(file):
    return FilesWorld([Input(str(file.parent))], known_kinds())


async def test_a_broken_edit_is_reported_once_and_changes_nothing(file, world, caplog):
    before = await world.get(key_of(relay_status()))
    file.write_text("kind: RelayStatus\n  oops: [\n")
    save(file.with_name("b.yaml"), relay())
    await world.reload()
    await world.reload()
    assert [f"{file}:2" in record.message for record in caplog.records] == [True]
    assert await world.get(before.key) == before
    assert await world.get(key_of(relay())) is None

    save(file, relay_status(ref="other"))
    await world.reload()
    assert (world.problem, (await world.get(before.key)).meta.generation) == ("", 2)


async def test_an_object_that_moves_to_another_file_is_the_same_object(file, world):
    before = await world.get(key_of(relay_status()))
    file.rename(file.with_name("b.yaml"))
    await world.reload()
    after = await world.get(before.key)
    assert (after.meta.uid, after.meta.generation) == (before.meta.uid, 1)
    assert after.origin.path.endswith("b.yaml")


async def test_a_written_status_stays_until_the_manifest_gives_a_new_one(file, world):
    key = key_of(relay_status())
    await world.write_status(await world.get(key), {"phase": "Running"}, "swcctl/test")
    save(file, relay_status(ref="other"))
    await world.reload()
    assert (await world.get(key)).status() == {"phase": "Running"}
    save(file, relay_status(ref="other", status={"phase": "Failed"}))
    await world.reload()
    assert (await world.get(key)).status() == {"phase": "Failed"}


async def test_an_object_put_back_while_it_is_being_deleted_is_a_new_one(file, world):
    old = await world.get(key_of(relay_status()))
    await world.patch(old, {"metadata": {"finalizers": ["test.example/a"]}}, "swcctl/test")
    for bodies in ([relay()], [relay_status()]):
        save(file, *bodies)
        await world.reload()
    new = await world.get(old.key)
    assert (new.deleting, new.meta.finalizers) == (False, ())
    assert new.meta.uid != old.meta.uid


async def test_a_pipe_is_read_once_and_the_files_beside_it_again(file, tmp_path_factory):
    pipe = tmp_path_factory.mktemp("pipe") / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_text, args=[json.dumps(relay())], daemon=True).start()
    world = FilesWorld([Input(str(file)), Input(str(pipe))], known_kinds())
    save(file, relay_status("bar"))
    await world.reload()
    assert set(world.loaded) == {key_of(relay_status("bar")), key_of(relay())}
