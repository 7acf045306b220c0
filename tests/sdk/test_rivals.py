"""Children and patches beside other writers: rivals, the garbage collector, and whoever deletes an owner."""

import pytest

from swcctl import sdk
from swcctl.model.keys import Key
from swcctl.testing import Cluster
from tests.sdk import teams
from tests.sdk.conftest import InMemory
from tests.sdk.teams import Team
from tests.support.waiting import eventually


def test_of_two_owners_that_patch_one_field_one_backs_off():
    with Cluster(teams.reconcile) as cluster:
        cluster.apply(sdk.ConfigMap, "shared")
        for name in ("one", "two"):
            cluster.apply(Team, name, spec={"labels": {"team": name}})
        assert sorted(cluster.result(Team, name).reason for name in ("one", "two")) == ["Contested", "Ready"]
        writes = cluster.writes
        cluster.advance(3600)
        assert cluster.writes - writes < 200
        cluster.delete(Team, "one")
        cluster.advance(300)
        assert cluster.result(Team, "two").reason == "Ready"
        assert cluster.get(sdk.ConfigMap, "shared").labels == {"team": "two"}


def test_edits_that_come_now_and_then_are_each_undone_at_once():
    with Cluster(teams.reconcile) as cluster:
        cluster.apply(Team, "t", spec={"homes": ["default"]})
        for _ in range(50):
            cluster.advance(60)
            cluster.patch(sdk.ConfigMap, "t", data={"team": "edited"})
            assert cluster.get(sdk.ConfigMap, "t").data == {"team": "t"}


async def test_two_releases_without_a_lease_back_off_and_say_why(site):
    @sdk.controller(Team, owns=[sdk.ConfigMap], across_namespaces=True)
    def newer(ctx, team):
        ctx.own(sdk.ConfigMap, team.name, data={"team": "newer"})
        return sdk.ready()

    async with site.running("teams") as one, site.running("teams", newer) as two:
        site.put(Team, "t", spec={"homes": [site.namespace]})
        await eventually(
            lambda: any("--leader-elect" in each.verdict.message for each in one.reports + two.reports)
        )


def test_a_finalizer_that_nothing_would_take_off_is_refused():
    @sdk.controller(sdk.Service, name="holder", patches=[sdk.Service])
    def reconcile(ctx, service):
        ctx.patch(service, metadata={"finalizers": ["example.com/hold"]})
        return sdk.ready()

    with Cluster(reconcile) as cluster, pytest.raises(ValueError, match="finalizer"):
        cluster.apply(sdk.Service, "web")


async def test_an_owner_that_has_gone_adopts_nothing_while_the_cache_still_has_it():
    @sdk.controller(Team, owns=[sdk.ConfigMap])
    def adopter(ctx, team):
        return sdk.ready_when(ctx.own(sdk.ConfigMap, "data", adopt=True))

    site = InMemory()
    site.put(Team, "t")
    async with site.running("teams", adopter) as rig:
        world, watches = site._world, site._world._watches
        world._watches = [each for each in watches if each[0].kind != Team._kind]
        world.delete_orphaning(Key(Team._kind, "t", namespace=site.namespace))
        await rig.settle()
        world._watches = watches
    assert site.get(sdk.ConfigMap, "data")
