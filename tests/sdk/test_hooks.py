"""Actions, probes and the lifespan, over time and through failures."""

import asyncio

import pytest

from swcctl import sdk
from swcctl.model.errors import InputError
from swcctl.sdk import once
from swcctl.testing import Cluster
from tests.sdk import teams
from tests.sdk.teams import Bucket, Team, Vault, Welcome


@pytest.fixture
def cluster():
    with Cluster(teams.reconcile) as cluster:
        yield cluster


def reason(cluster, kind=Team):
    return cluster.get(kind, "t").condition("Ready").reason


class TestAnAction:
    def test_that_raises_is_tried_again_with_backoff(self, cluster):
        fake = cluster.fake(Welcome, returns=OSError("the mail server is down"))
        cluster.apply(Team, "t", spec={"welcome": "hi"})
        assert "the mail server is down" in cluster.get(Team, "t").condition("Stalled").message
        cluster.advance(1 + 2 + 4)
        assert (reason(cluster), len(fake.calls)) == ("ActionFailed", 4)
        fake.returns = lambda action: action.text * 2
        cluster.restart()
        cluster.advance(600)
        assert (cluster.get(Team, "t").status.greeted, len(fake.calls)) == ("hihi", 5)

    def test_that_another_process_began_is_not_run_again(self, cluster):
        fake = cluster.fake(Welcome)
        claim = {"kind": "Welcome", "name": "hi", "state": "Running", "runner": "dead", "tries": 1}
        status = {"once": [claim | {"since": "2026-01-01T00:00:00Z"}]}
        with cluster.stopped():
            cluster.apply(Team, "t", spec={"welcome": "hi"}, status=status)
        assert reason(cluster) == "Running"
        cluster.advance(3600)
        assert (reason(cluster), fake.calls) == ("Interrupted", [])
        cluster.patch(Team, "t", status={"once": [claim | {"state": "Failed"}]})
        assert (reason(cluster), len(fake.calls)) == ("Ready", 1)

    @pytest.mark.parametrize(("repeatable", "then"), [(False, ("Interrupted", 1)), (True, ("Ready", 2))])
    def test_that_times_out_is_run_again_only_if_it_is_repeatable(self, repeatable, then):
        starts = []

        class Slow(sdk.Action):
            async def run(self, ctx):
                starts.append(ctx.name)
                if not starts[1:]:
                    await asyncio.Event().wait()

        @sdk.controller(Team, external=[Slow])
        def reconcile(ctx, team):
            ctx.run(Slow(), timeout=0.05, repeatable=repeatable)
            return sdk.ready()

        with Cluster(reconcile) as cluster:
            cluster.apply(Team, "t")
            cluster.advance(60)
            assert (reason(cluster), len(starts)) == then

    def test_is_not_run_until_its_claim_is_stored(self, cluster):
        fake = cluster.fake(Welcome)
        cluster.apply(Team, "t")
        with cluster.refuse(Team):
            cluster.apply(Team, "t", spec={"welcome": "hi"})
            assert fake.calls == []
        cluster.advance(1)
        assert len(fake.calls) == 1

    def test_has_a_record_that_does_not_grow_for_ever(self, cluster, monkeypatch):
        monkeypatch.setattr(once, "MOST_REMEMBERED", 2)
        cluster.fake(Welcome)
        for text in "abcde":
            cluster.apply(Team, "t", spec={"welcome": text})
        assert [each["name"] for each in cluster.get(Team, "t").body["status"]["once"]] == ["c", "d", "e"]

    def test_on_someone_elses_kind_is_recorded_beside_the_status_and_not_for_a_clone(self):
        @sdk.controller(sdk.ConfigMap, name="greeter", external=[Welcome])
        def reconcile(ctx, config):
            ctx.run(Welcome(text=config.name))
            return sdk.ready()

        with Cluster(reconcile) as cluster:
            fake = cluster.fake(Welcome)
            first = cluster.apply(sdk.ConfigMap, "first")
            cluster.restart()
            cluster.apply(sdk.ConfigMap, "clone", metadata={"annotations": first.annotations})
        assert ([each.text for each in fake.calls], "status" in first.body) == (["first", "clone"], False)


class TestAProbe:
    def test_is_refreshed_with_no_write_until_its_value_changes(self, cluster):
        fake = cluster.fake(Vault, returns={"token": "first-token"})
        cluster.apply(Team, "t", spec={"vault": True})
        writes = cluster.writes
        cluster.advance(90)
        assert (len(fake.calls), cluster.writes) == (4, writes)
        fake.returns = {"token": "second-token"}
        cluster.advance(30)
        assert cluster.get(sdk.Secret, "t")["token"] == "second-token"
        assert {each.message for each in cluster.events} == {"the token is <redacted>"}

    def test_that_fails_blocks_deletes_nothing_and_recovers(self, cluster):
        fake = cluster.fake(Vault, returns={"token": "first-token"})
        cluster.apply(Team, "t", spec={"vault": True})
        fake.returns = OSError("sealed")
        cluster.advance(30)
        assert (reason(cluster), cluster.get(sdk.Secret, "t")["token"]) == ("ProbeFailed", "first-token")
        fake.returns = {"token": "first-token"}
        cluster.advance(1)
        assert reason(cluster) == "Ready"

    def test_is_named_without_its_credential_and_follows_a_change_of_it(self):
        class Quota(sdk.Probe):
            token: str

            async def read(self, ctx):
                return len(self.token)

        names = set()

        @sdk.controller(Team, reads=[sdk.Secret], external=[Quota])
        def reconcile(ctx, team):
            login = ctx.require(sdk.Secret, "login")
            quotas = [ctx.observe(Quota(token=login[key]), public=True) for key in login]
            names.update(str(each.topic) for each in ctx.core.reads if each.observation)
            return sdk.ready(str(quotas))

        with Cluster(reconcile) as cluster:
            cluster.apply(sdk.Secret, "login", stringData={"a": "first-token", "b": "another-token"})
            assert cluster.apply(Team, "t").condition("Ready").message == "[11, 13]"
            cluster.patch(sdk.Secret, "login", stringData={"a": "second-token"})
            assert (cluster.result(Team, "t").message, len(names)) == ("[12, 13]", 2)

    def test_has_its_numbers_concealed_too(self, cluster):
        cluster.fake(Vault, returns={"token": 73195508})

        @sdk.controller(Team, external=[Vault])
        def reconcile(ctx, team):
            return sdk.ready(f"the PIN is {ctx.observe(Vault())['token']}")

        cluster.restart(reconcile)
        assert cluster.apply(Team, "t").condition("Ready").message == "the PIN is <redacted>"

    def test_stops_when_nobody_asks(self, cluster):
        fake = cluster.fake(Vault, returns={"token": "first-token"})
        cluster.apply(Team, "t", spec={"vault": True})
        cluster.apply(Team, "t")
        cluster.advance(600)
        assert len(fake.calls) == 1


@pytest.mark.parametrize("orphan", [False, True])
def test_a_fake_holds_the_things_that_would_be_outside(cluster, orphan):
    fake = cluster.fake(Bucket)
    team = cluster.apply(Team, "t", spec={"bucket": True, "homes": ["default", "far"]})
    assert list(fake.things) == [team.uid]
    cluster.delete(Team, "t", orphan=orphan)
    assert (cluster.list(Team), len(fake.things), len(cluster.list(sdk.ConfigMap))) == (
        [],
        orphan,
        2 * orphan,
    )


class Settings(sdk.Settings):
    region: str = "north"


class Region(sdk.Probe):
    async def read(self, ctx):
        return f"{await ctx.shared()} in {ctx.settings.region}"


def with_lifespan(lifespan):
    @sdk.controller(Team, external=[Region], settings=Settings, lifespan=lifespan)
    def reconcile(ctx, team):
        return sdk.ready(ctx.observe(Region(), public=True))

    return reconcile


class TestTheLifespan:
    def test_surrounds_each_process_and_is_given_the_settings(self):
        log = []

        async def lifespan(settings):
            log.append(f"open {settings.region}")
            yield "a pool"
            log.append("close")

        with Cluster(with_lifespan(lifespan)) as cluster:
            cluster.apply(Team, "t")
            cluster.restart(settings=[Settings(region="south")])
            assert cluster.get(Team, "t").condition("Ready").message == "a pool in south"
        assert log == ["open north", "close", "open south", "close"]

    def test_that_fails_stops_the_start(self):
        async def lifespan(settings):
            raise OSError("no route")
            yield

        with pytest.raises(InputError, match=r"the lifespan failed: test_hooks.py:\d+: OSError: no route"):
            Cluster(with_lifespan(lifespan))


def test_an_upgrade_serves_what_is_stored_through_the_new_crd(cluster):
    class Spec(sdk.Fields):
        colour: str = "red"

    renewed = type("Team", (sdk.Resource,), {"__annotations__": {"spec": Spec}}, api="teams.swcctl.test/v1")

    @sdk.controller(renewed)
    def reconcile(ctx, team):
        return sdk.ready(team.spec.colour)

    cluster.apply(Team, "t", spec={"size": 3})
    cluster.restart(reconcile)
    team = cluster.get(renewed, "t")
    assert (team.body["spec"], team.condition("Ready").message) == ({"colour": "red"}, "red")
