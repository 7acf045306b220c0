"""Nothing that is to be made or run once is made or run again, whatever goes wrong around it."""

import secrets

import pytest

from swcctl import sdk
from swcctl.model.errors import Unavailable
from swcctl.sdk import once
from swcctl.testing import Cluster
from swcctl.testing.faults import RefusingWorld
from tests.sdk.teams import Team, Welcome


def make_password(ctx, owner, **options):
    return ctx.once(sdk.Secret, "login", stringData={"password": secrets.token_hex()}, **options)


def controller_of(kind, function, **arguments):
    return sdk.controller(kind, name="once", **arguments)(function)


def with_password(kind=Team, **options):
    def reconcile(ctx, owner):
        return sdk.ready_when(make_password(ctx, owner, **options))

    return controller_of(kind, reconcile, once=[sdk.Secret])


@pytest.mark.parametrize("kind", [Team, sdk.ConfigMap])
class TestAChild:
    def test_that_no_later_pass_came_to_is_not_made_again(self, kind):
        def reconcile(ctx, owner):
            if ctx.get(sdk.Secret, "login"):
                return sdk.progressing("Busy", "with something else")
            return sdk.ready_when(make_password(ctx, owner))

        with Cluster(controller_of(kind, reconcile, once=[sdk.Secret])) as cluster:
            cluster.apply(kind, "t")
            cluster.delete(sdk.Secret, "login")
            assert (cluster.result(kind, "t").reason, cluster.list(sdk.Secret)) == ("Gone", [])

    def test_is_not_made_until_its_record_is_stored(self, kind):
        with Cluster(with_password(kind)) as cluster:
            with cluster.refuse(kind):
                cluster.apply(kind, "t")
                assert cluster.list(sdk.Secret) == []
            cluster.advance(1)
            assert cluster.result(kind, "t").reason == "Ready"

    def test_that_the_server_refused_is_still_to_be_made(self, kind):
        with Cluster(with_password(kind)) as cluster:
            with cluster.refuse(sdk.Secret):
                cluster.apply(kind, "t")
                cluster.advance(5)
                cluster.restart()
                assert cluster.result(kind, "t").reason == "ChildRefused"
            cluster.advance(5)
            assert cluster.result(kind, "t").reason == "Ready"

    def test_whose_creation_failed_is_still_to_be_made(self, kind, monkeypatch):
        async def unavailable(*_):
            raise Unavailable("a webhook did not answer")

        with Cluster(with_password(kind)) as cluster:
            with cluster.stopped():
                cluster.apply(kind, "t")
                monkeypatch.setattr(RefusingWorld, "apply_child", unavailable)
            monkeypatch.undo()
            cluster.advance(5)
            assert cluster.result(kind, "t").reason == "Ready"

    def test_that_another_controls_is_not_adopted(self, kind):
        owner = {"apiVersion": "v1", "kind": "Service", "name": "theirs", "controller": True}
        with Cluster(with_password(kind, adopt=True)) as cluster:
            owner["uid"] = cluster.apply(sdk.Service, "theirs").uid
            cluster.apply(sdk.Secret, "login", metadata={"ownerReferences": [owner]})
            cluster.apply(kind, "t")
            assert cluster.result(kind, "t").reason == "NameTaken"

    def test_is_retained_as_it_is_once_a_release_says_so(self, kind):
        with Cluster(with_password(kind)) as cluster:
            cluster.apply(kind, "t")
            password = cluster.get(sdk.Secret, "login")["password"]
            cluster.restart(with_password(kind, retain=True))
            cluster.delete(kind, "t")
            cluster.apply(kind, "t")
            assert cluster.get(sdk.Secret, "login")["password"] == password
            assert cluster.result(kind, "t").reason == "Ready"


class TestAnAction:
    def test_is_not_forgotten_by_a_pass_that_stops_before_it(self, monkeypatch):
        monkeypatch.setattr(once, "MOST_REMEMBERED", 2)

        def reconcile(ctx, team):
            for home in team.spec.homes:
                ctx.run(Welcome(text=home), key=home)
            return sdk.ready()

        with Cluster(controller_of(Team, reconcile, external=[Welcome])) as cluster:
            fake = cluster.fake(Welcome)
            cluster.apply(Team, "t", spec={"homes": list("bcdef")})
            cluster.apply(Team, "t", spec={"homes": list("abcdef")})
        assert [each.text for each in fake.calls] == list("bcdefa")

    def test_whose_result_is_no_json_has_still_run(self):
        def reconcile(ctx, team):
            return sdk.ready(repr(ctx.run(Welcome(text="hi"))))

        with Cluster(controller_of(Team, reconcile, external=[Welcome])) as cluster:
            fake = cluster.fake(Welcome, returns=object())
            cluster.apply(Team, "t")
            cluster.advance(60)
            assert (len(fake.calls), cluster.result(Team, "t").message) == (1, "None")

    @pytest.mark.parametrize("kind", [Team, sdk.ConfigMap])
    def test_is_recorded_although_the_function_then_raises(self, kind):
        def mended(ctx, owner):
            return sdk.ready(ctx.run(Welcome(text="hi")))

        def broken(ctx, owner):
            return mended(ctx, owner).no_such_thing

        with Cluster(controller_of(kind, broken, external=[Welcome])) as cluster:
            fake = cluster.fake(Welcome, returns="done")
            with pytest.raises(AttributeError):
                cluster.apply(kind, "t")
            cluster.restart(controller_of(kind, mended, external=[Welcome]))
            assert (len(fake.calls), cluster.result(kind, "t").message) == (1, "done")

    @pytest.mark.parametrize("kind", [Team, sdk.ConfigMap])
    def test_stores_no_value_that_it_was_given_in_a_field(self, kind):
        def reconcile(ctx, owner):
            ctx.run(Welcome(text=ctx.require(sdk.Secret, "login")["password"]))
            return sdk.ready()

        with Cluster(controller_of(kind, reconcile, reads=[sdk.Secret], external=[Welcome])) as cluster:
            cluster.fake(Welcome, returns=lambda action: f"created with {action.text}")
            cluster.apply(sdk.Secret, "login", stringData={"password": "correct-horse"})
            stored = str(cluster.apply(kind, "t").body)
        assert "created with" in stored and "correct-horse" not in stored
