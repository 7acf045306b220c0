"""Patches, far and retained children, actions and probes: in memory, and on a real control plane."""

import asyncio
import secrets

import pytest

from swcctl import sdk
from swcctl.model.ownership import is_bookkeeping
from tests.sdk import teams
from tests.sdk.conftest import OnACluster
from tests.sdk.teams import Team
from tests.support.waiting import eventually


def labels(site):
    return site.get(sdk.ConfigMap, "shared")["metadata"].get("labels", {})


def marks(body):
    return [name for name in body["metadata"].get("annotations", {}) if is_bookkeeping(name)]


@pytest.fixture
def far(site):
    """Another namespace of the same world."""
    other = object.__new__(type(site))
    vars(other).update(vars(site), namespace=f"n{secrets.token_hex(4)}")
    if isinstance(site, OnACluster):
        site.plane.add_namespace(other.namespace)
    return other


async def ready(site, name="t", **spec):
    site.put(Team, name, spec=spec)
    await site.reaches(Team, name, "Ready")


async def assert_that_a_restart_writes_nothing(site):
    site.writes.clear()
    async with site.running("teams"):
        assert site.writes == []


class TestPatches:
    @pytest.fixture(autouse=True)
    def shared(self, site):
        site.put(sdk.ConfigMap, "shared", metadata={"labels": {"theirs": "kept"}}, data={"a": "b"})

    async def test_each_owner_withdraws_its_own_fields_alone(self, site):
        async with site.running("teams"):
            await ready(site, "one", labels={"a": "1", "b": "1"})
            await ready(site, "two", labels={"c": "2"})
            assert labels(site) == {"theirs": "kept", "a": "1", "b": "1", "c": "2"}
            await ready(site, "one", labels={"a": "3"})
            assert labels(site) == {"theirs": "kept", "a": "3", "c": "2"}
            await ready(site, "two")
            assert labels(site) == {"theirs": "kept", "a": "3"}
            site.patch(sdk.ConfigMap, "shared", metadata={"labels": {"a": "edited"}})
            await eventually(lambda: labels(site)["a"] == "3")
        await assert_that_a_restart_writes_nothing(site)

    async def test_a_patch_goes_with_its_owner(self, site):
        async with site.running("teams"):
            await ready(site, labels={"a": "1"})
        site.delete(Team, "t")
        async with site.running("teams"):
            await eventually(lambda: labels(site) == {"theirs": "kept"})
        shared = site.get(sdk.ConfigMap, "shared")
        assert (shared["data"], marks(shared), shared["metadata"].get("ownerReferences")) == (
            {"a": "b"},
            [],
            None,
        )

    async def test_a_patch_takes_nothing_from_the_controller_of_a_child(self, site):
        site.delete(sdk.ConfigMap, "shared")
        async with site.running("teams"):
            await ready(site, "shared", homes=[site.namespace])
            await ready(site, "patcher", labels={"a": "1"})
            await ready(site, "patcher")
            assert site.get(sdk.ConfigMap, "shared")["data"] == {"team": "shared"}
        assert site.writes.count(("apply_child", "configmap/shared")) == 3


class TestChildrenInOtherNamespaces:
    async def test_they_go_when_they_are_not_stated_and_with_their_owner(self, site, far):
        async with site.running("teams"):
            await ready(site, homes=[far.namespace])
            assert "ownerReferences" not in far.get(sdk.ConfigMap, "t")["metadata"]
        await assert_that_a_restart_writes_nothing(site)
        async with site.running("teams"):
            await ready(site)
            assert far.get(sdk.ConfigMap, "t") is None
            await ready(site, homes=[far.namespace])
        site.delete(Team, "t")
        async with site.running("teams"):
            await eventually(lambda: not (far.get(sdk.ConfigMap, "t") or site.get(Team, "t")))

    async def test_a_copy_that_someone_makes_of_one_is_not_taken_for_it(self, site, far):
        async with site.running("teams") as rig:
            await ready(site, homes=[far.namespace])
            copied = far.get(sdk.ConfigMap, "t")["metadata"]["annotations"]
            far.put(sdk.ConfigMap, "copy", metadata={"annotations": copied})
            await ready(site)
            site.delete(Team, "t")
            await eventually(lambda: not site.get(Team, "t"))
            await rig.settle()
        assert far.get(sdk.ConfigMap, "copy")

    async def test_a_failure_stops_no_other_and_deletes_nothing(self, site, far):
        async with site.running("teams"):
            await ready(site, homes=[site.namespace])
            site.put(Team, "t", spec={"homes": ["crash", far.namespace]})
            assert "no such home" in (await site.reaches(Team, "t", "ReconcileError"))["message"]
            assert far.get(sdk.ConfigMap, "t") and site.get(sdk.ConfigMap, "t")


class TestRetainingAndAdopting:
    async def test_a_retained_child_stays_and_a_new_owner_of_that_name_takes_it_up(self, site):
        async with site.running("teams") as rig:
            await ready(site, homes=[site.namespace])
            await ready(site, homes=[site.namespace], retain=True, bucket=True)
            child, uid = site.get(sdk.ConfigMap, "t"), site.get(Team, "t")["metadata"].get("uid")
            await ready(site)
            site.delete(Team, "t")
            await eventually(lambda: not site.get(Team, "t"))
            await rig.settle()
            await ready(site, homes=[site.namespace], retain=True)
        assert site.get(sdk.ConfigMap, "t") == child and not child["metadata"].get("ownerReferences")
        assert uid not in teams.DELETED

    async def test_only_what_is_nobodys_is_adopted_and_only_when_asked(self, site, far):
        site.put(sdk.ConfigMap, "t", data={"theirs": "kept"})
        async with site.running("teams"):
            site.put(Team, "t", spec={"homes": [site.namespace]})
            await site.reaches(Team, "t", "NameTaken")
            await ready(site, homes=[site.namespace], adopt=True)
            assert site.get(sdk.ConfigMap, "t")["data"] == {"theirs": "kept", "team": "t"}
        far.put(Team, "t", spec={"homes": [site.namespace], "adopt": True})
        async with far.running("teams"):
            await far.reaches(Team, "t", "NameTaken")


@pytest.mark.parametrize("cascade", ["orphan", "background"])
async def test_an_orphaning_delete_that_no_operator_saw_retains_all(on_a_cluster, cascade):
    site, far = on_a_cluster, OnACluster(on_a_cluster.plane)
    async with site.running("teams"):
        await ready(site, homes=[far.namespace], bucket=True)
    uid = site.get(Team, "t")["metadata"]["uid"]
    site.plane.kubectl("delete", "team/t", "-n", site.namespace, f"--cascade={cascade}", "--wait=false")
    await eventually(lambda: "orphan" not in site.get(Team, "t")["metadata"]["finalizers"], patience=90)
    async with site.running("teams") as rig:
        await eventually(lambda: not site.get(Team, "t"))
        await rig.settle()
    is_kept = cascade == "orphan"
    assert (uid not in teams.DELETED, bool(far.get(sdk.ConfigMap, "t"))) == (is_kept, is_kept)


class TestActions:
    def runs(self, site):
        return [text for namespace, text in teams.RUNS if namespace == site.namespace]

    async def test_one_runs_once_for_each_key_with_a_client(self, site):
        async with site.running("teams"):
            for text in ("hi", "ho", "hi"):
                await ready(site, welcome=text)
        await assert_that_a_restart_writes_nothing(site)
        assert (self.runs(site), site.get(Team, "t")["status"]["greeted"]) == (["hi", "ho"], "HI")
        assert site.get(sdk.ConfigMap, "welcome-ho")["data"] == {"text": "ho", "seen": "yes"}

    async def test_an_orderly_stop_lets_it_finish(self, site, monkeypatch):
        started, may_end = asyncio.Event(), asyncio.Event()

        async def run(self, ctx):
            started.set()
            await may_end.wait()

        monkeypatch.setattr(teams.Welcome, "run", run)
        async with site.running("teams"):
            site.put(Team, "t", spec={"welcome": "hi"})
            await started.wait()
            asyncio.get_running_loop().call_later(0.1, may_end.set)
        assert site.get(Team, "t")["status"]["once"][0]["state"] == "Finished"

    async def test_of_two_replicas_one_runs_it(self, site):
        async with site.running("teams"), site.running("teams"):
            await ready(site, welcome="hi")
        assert self.runs(site) == ["hi"]


async def test_a_vaults_value_reaches_a_secret_and_nothing_else(site):
    async with site.running("teams") as rig:
        await ready(site, vault=True)
    assert site.get(sdk.Secret, "t")
    assert teams.VAULT["token"] not in str([site.get(Team, "t"), [each.trace for each in rig.reports]])
    await assert_that_a_restart_writes_nothing(site)
