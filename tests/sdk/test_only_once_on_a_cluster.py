"""What is made or run once, against a real server: refusals, an outdated CRD, the advised commands."""

import asyncio

import pytest

from swcctl import sdk
from swcctl.runtime import pruned_fields
from swcctl.runtime.crds import definitions
from tests.support.waiting import eventually

JOB = {"template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "c", "image": "c"}]}}}


class Owner:
    """The object `t`, of a kind of the operator's own or of someone else's."""

    def __init__(self, site, is_foreign):
        class Vault(sdk.Resource, api=f"{site.namespace}.swcctl.test/v1"): ...

        self.site, self.kind = site, sdk.ConfigMap if is_foreign else Vault
        self._when = {"when": lambda each: each.name == "t"} if is_foreign else {}
        site.plane.accounts["admin"] = site.plane.kubeconfig

    def controller(self, function, **arguments):
        return sdk.controller(self.kind, name="once", **self._when, **arguments)(function)

    def running(self, controller, *, crds_of=None):
        self.site.plane.install_crds(definitions([crds_of or controller]).values())
        if not self.site.get(self.kind, "t"):
            self.site.put(self.kind, "t")
        return self.site.running("admin", controller)

    async def reaches(self, rig, reason):
        await eventually(lambda: [each.verdict.reason for each in rig.reports[-1:]] == [reason])
        await rig.settle()
        return rig.reports[-1].verdict

    def follow(self, verdict, words):
        (advice,) = (each for each in verdict.causes[0].advice if words in each.text)
        self.site.plane.kubectl(*advice.action.argv, "-n", self.site.namespace)


@pytest.fixture(params=["own", "foreign"])
def owner(request, on_a_cluster):
    return Owner(on_a_cluster, request.param == "foreign")


def with_password(owner, **options):
    def function(ctx, _):
        return sdk.ready_when(ctx.once(sdk.Secret, "login", stringData={"password": "hunter2"}, **options))

    return owner.controller(function, once=[sdk.Secret])


async def test_the_commands_for_a_job_that_has_gone(owner):
    def function(ctx, _):
        return sdk.ready_when(ctx.once(sdk.Job, "migrate", spec=JOB))

    site = owner.site
    async with owner.running(owner.controller(function, once=[sdk.Job])) as rig:
        for words, reason in [("a new one", "Waiting"), ("had succeeded", "Ready")]:
            await eventually(lambda: site.get(sdk.Job, "migrate"))
            site.plane.kubectl("delete", "job/migrate", "-n", site.namespace, "--wait=false")
            gone = await owner.reaches(rig, "Gone")
            owner.follow(gone, words)
            await eventually(lambda: rig.reports[-1].verdict.reason != "Gone")
            assert (rig.reports[-1].verdict.reason == "Ready") == (reason == "Ready")
        assert site.get(sdk.Job, "migrate") is None
        with pytest.raises(AssertionError):
            owner.follow(gone, "a new one")  # It was printed before the record changed.


async def test_the_commands_for_an_action_that_was_interrupted(owner):
    starts = []

    class Slow(sdk.Action):
        async def run(self, ctx):
            starts.append(ctx.name)
            await asyncio.Event().wait()

    def function(ctx, _):
        ctx.run(Slow(), timeout=0.05)
        return sdk.ready()

    async with owner.running(owner.controller(function, external=[Slow])) as rig:
        owner.follow(await owner.reaches(rig, "Interrupted"), "run again")
        await eventually(lambda: len(starts) == 2)
        owner.follow(await owner.reaches(rig, "Interrupted"), "say so")
        await owner.reaches(rig, "Ready")
    assert len(starts) == 2


async def test_a_refused_child_is_not_recorded_and_its_retries_write_nothing(owner):
    async with owner.running(with_password(owner, type="kubernetes.io/tls")) as rig:
        await owner.reaches(rig, "ChildRefused")
        owner.site.writes.clear()
        passes = len(rig.reports)
        await eventually(lambda: len(rig.reports) > passes)
        assert owner.site.writes == []
    async with owner.running(with_password(owner)) as rig:
        await owner.reaches(rig, "Ready")


async def test_a_release_that_says_retain_changes_only_whose_the_child_is(owner):
    site = owner.site
    async with owner.running(with_password(owner)) as rig:
        await owner.reaches(rig, "Ready")
    before = site.get(sdk.Secret, "login")
    async with owner.running(with_password(owner, retain=True)):
        after = await eventually(
            lambda: "ownerReferences" not in (found := site.get(sdk.Secret, "login"))["metadata"] and found
        )
    assert (after["data"], after["metadata"]["uid"]) == (before["data"], before["metadata"]["uid"])
    site.writes.clear()
    async with owner.running(with_password(owner, retain=True)):
        assert site.writes == []


class Nothing(sdk.Action):
    async def run(self, ctx): ...


@pytest.mark.parametrize("what", ["child", "action"])
async def test_what_an_outdated_crd_cannot_record_waits_for_the_new_one(on_a_cluster, monkeypatch, what):
    monkeypatch.setattr(pruned_fields, "LONGEST_RECHECK", 0.2)
    site, owner = on_a_cluster, Owner(on_a_cluster, is_foreign=False)
    acting = owner.controller(lambda ctx, _: sdk.ready(ctx.run(Nothing())), external=[Nothing])
    new = acting if what == "action" else with_password(owner)
    async with owner.running(new, crds_of=owner.controller(lambda ctx, _: sdk.ready())) as rig:
        await site.reaches(owner.kind, "t", "CrdOutdated")
        await rig.settle()
        site.writes.clear()
        passes = len(rig.reports)
        await eventually(lambda: len(rig.reports) > passes + 2)
        assert (site.writes, site.get(sdk.Secret, "login")) == ([], None)
        site.plane.install_crds(definitions([new]).values())
        await site.reaches(owner.kind, "t", "Ready")
