"""Applying and deleting children, and reading a Secret's values, in every world."""

import secrets

import pytest

from swcctl.model.errors import Conflict, Rejected
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.objects import SECRET
from swcctl.worlds.kcp.world import KcpWorld
from swcctl.worlds.world import Selection
from tests.support.bodies import key_of, relay
from tests.support.kube_admin import TEST_LABEL
from tests.support.waiting import eventually
from tests.worlds.test_world import MANAGER, watching

CONFIG_MAP = Kind("", "ConfigMap", "configmaps", "v1", namespaced=True)
VALUE = "hunter2-hunter2"


class Family:
    """An owner in a workspace other than `root`, and the name of its child."""

    def __init__(self, stage, owner):
        self.stage, self.world, self.owner = stage, stage.world, owner
        self.name = f"child-{secrets.token_hex(4)}"

    def key(self, kind=CONFIG_MAP):
        return Key(kind, self.name, self.owner.key.workspace, "default")

    async def apply(self, existing=None, kind=CONFIG_MAP, metadata=None, **fields):
        owner = self.owner.key
        reference = {"apiVersion": owner.kind.api_version, "kind": owner.kind.name, "name": owner.name}
        metadata = {
            "name": self.name,
            "namespace": "default",
            "labels": {TEST_LABEL: ""},
            "ownerReferences": [reference | {"uid": self.owner.meta.uid, "controller": True}],
            **(metadata or {}),
        }
        body = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, **fields}
        return await self.world.apply_child(self.key(kind), body, MANAGER, existing)


@pytest.fixture
async def family(child_stage):
    owner = relay(workspace=child_stage.team)
    await child_stage.put(owner)
    return Family(child_stage, await child_stage.world.get(key_of(owner)))


async def test_a_child_is_created_in_its_owners_workspace(family):
    child = await family.apply(data={"a": "1"})
    assert child.key == family.key()
    assert child.body()["metadata"]["uid"] == child.meta.uid
    assert child.meta.creation_timestamp
    assert (await family.world.get(child.key)).body() == child.body()


async def test_a_create_leaves_alone_an_object_that_has_appeared(family):
    first = await family.apply(data={"a": "1"})
    for data in ({"a": "1"}, {"a": "2"}):
        with pytest.raises(Conflict):
            await family.apply(data=data)
    assert (await family.world.get(first.key)).version == first.version


@pytest.mark.parametrize("replaced", [False, True])
async def test_nothing_is_written_to_any_object_but_the_one_that_was_read(family, replaced):
    read = await family.apply(data={"a": "1"})
    await family.world.delete_child(read)
    await family.world.delete_child(read)
    other = await family.apply(data={"a": "other"}) if replaced else None
    with pytest.raises(Conflict):
        await family.apply(read, data={"a": "2"})
    if replaced:
        with pytest.raises(Conflict):
            await family.world.delete_child(read)
    now = await family.world.get(read.key)
    assert (now and now.body()) == (other and other.body())


async def test_an_apply_undoes_drift_drops_its_old_fields_and_keeps_those_of_others(family):
    child = await family.apply(data={"kept": "1", "dropped": "1"})
    await family.world.patch(child, {"data": {"kept": "drifted", "theirs": "1"}}, "someone")
    changed = await family.apply(child, data={"kept": "1"})
    assert changed.body()["data"] == {"kept": "1", "theirs": "1"}
    assert (await family.apply(changed)).body()["data"] == {"theirs": "1"}


@pytest.mark.parametrize(("kind", "section"), [(CONFIG_MAP, "data"), (SECRET, "stringData")])
async def test_an_apply_that_changes_nothing_makes_no_new_version(family, kind, section):
    fields = {section: {"a": "1"}, "metadata": {"annotations": {"example.com/note": "x"}}}
    child = await family.apply(None, kind, **fields)
    if isinstance(family.world, KcpWorld):  # It stores a new object once more, at the next write of any sort.
        child = await family.apply(child, kind, **fields)
    assert (await family.apply(child, kind, **fields)).version == child.version


@pytest.mark.parametrize("kind", [CONFIG_MAP, SECRET])
async def test_a_server_names_us_as_the_applier_in_reads_and_watches(family, kind):
    async with watching(family.world, Selection(kind, family.stage.team, name=family.name)) as seen:
        child = await family.apply(None, kind, data={"a": "YQ=="})
        await eventually(lambda: seen)
    for obj in (child, seen[child.key], await family.world.get(child.key)):
        entries = obj.body()["metadata"].get("managedFields", [])
        found = [(each["manager"], each["operation"], each["fieldsV1"]["f:data"]) for each in entries]
        assert found == ([] if family.world.has_manifests else [(MANAGER, "Apply", {"f:a": {}})])


async def test_a_finalizer_holds_a_deleted_child(family):
    child = await family.apply(None, SECRET, {"finalizers": ["test.example/a"]}, stringData={"a": VALUE})
    await family.world.delete_child(child)
    held = await family.world.get(child.key)
    assert held.deleting
    assert await family.world.secret_values(child.key) == {"a": VALUE.encode()}
    assert await family.world.patch(held, {"metadata": {"finalizers": None}}, MANAGER) is None


async def test_a_secrets_values_are_had_only_by_asking_for_them(family):
    assert await family.world.secret_values(family.key(SECRET)) is None
    annotations = {"swcctl.socialweb.computer/applied": "digest", "example.com/copy": VALUE}
    child = await family.apply(
        None, SECRET, {"annotations": annotations}, stringData={"a": VALUE}, data={"a": "", "b": "/wA="}
    )
    assert await family.world.secret_values(child.key) == {"a": VALUE.encode(), "b": b"\xff\0"}
    assert child.meta.annotations["swcctl.socialweb.computer/applied"] == "digest"
    assert child.sealed is None
    assert VALUE not in repr(child)
    assert "aHVudGVy" not in repr(child)
    changed = await family.apply(child, SECRET, {"annotations": annotations}, stringData={"b": "new"})
    assert changed.version > child.version
    assert await family.world.secret_values(child.key) == {"b": b"new"}
    assert await family.world.secret_values(Key(SECRET, family.name, family.stage.home, "default")) is None


@pytest.mark.parametrize("fields", [{"data": {"a": VALUE}}, {"stringData": {"a": [VALUE]}}, {"data": VALUE}])
async def test_a_bad_secret_is_refused_without_its_value(family, fields):
    with pytest.raises(Rejected) as refusal:
        await family.apply(None, SECRET, **fields)
    assert VALUE not in str(refusal.value)


async def test_a_label_that_is_not_text_is_refused(family):
    with pytest.raises(Rejected, match="labels"):
        await family.apply(metadata={"labels": {"a": 1}})
