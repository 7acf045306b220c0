"""An object is deleted and made again under its name while a pass over it is about to write."""

from swcctl.controllers.guestidentitygrant import CONTROLLER as GRANTS
from swcctl.controllers.guestidentitygrant.settings import GrantSettings, Server
from swcctl.runtime import workqueue
from tests.controllers.exposurelocal.kit import exposure, service
from tests.controllers.guestidentitygrant.grants import LEAST_POLICY, grant, role_name
from tests.faults.kit import just_before, reason, recreate, serving
from tests.support.rig import running
from tests.support.toy import controller, toy
from tests.support.waiting import eventually


def recreate_before(cluster, world, body, when):
    """At the first status write that `when` accepts. The list that it returns gets each later status."""
    write, written, uids = world.write_status, [], []

    async def write_status(obj, new_status, manager):
        if not uids and when(new_status):
            uids.append(recreate(cluster, body)["metadata"]["uid"])
        result = await write(obj, new_status, manager)
        if result.meta.uid in uids:
            written.append(result.status())
        return result

    world.write_status = write_status
    return written


async def test_the_new_exposure_gets_neither_the_status_nor_the_route(cluster):
    cluster.apply(service())
    async with serving(cluster.kubeconfig, "exposurelocal") as run:
        new = exposure(serviceRef="absent")
        written = recreate_before(cluster, run.session.world, new, lambda each: each.get("ready"))
        cluster.apply(exposure())
        await eventually(lambda: written)
        assert reason(cluster, new) == "ServiceMissing"
        assert [each["phase"] for each in written] == ["Pending"]
        await run.routes("/web", 404)


async def test_the_new_grant_gets_no_outcome_of_the_old(cluster, cluster_world, vault, tmp_path):
    (tmp_path / "token").write_text(vault.token(LEAST_POLICY))
    settings = GrantSettings((Server(vault.url, token_file=tmp_path / "token", timeout=40),))
    # They have the same name, generation and role, so only the uid and the claim tell them apart.
    old, new = grant(claims={"who": "old"}), grant(claims={"who": "new"})
    cluster.apply(old)
    written = recreate_before(cluster, cluster_world, new, lambda each: each["applied"])
    async with running(cluster_world, {GRANTS: settings}):
        await eventually(lambda: written and written[-1]["applied"])
        assert written[0]["applied"] is False
        assert vault.mint(vault.log_in("guest-web"), role_name(new))["who"] == "new"


async def test_the_new_object_does_not_serve_the_old_ones_backoff(cluster, cluster_world, monkeypatch):
    monkeypatch.setattr(workqueue, "FIRST_RETRY", 0.02)
    old = cluster.apply(toy(fails=True))["metadata"]["uid"]
    async with running(cluster_world, controller()) as run:
        await eventually(lambda: len(run.reports) >= 4)
        just_before(cluster_world, "write_status", lambda: recreate(cluster, toy(fails=True)))
        first, *_ = await eventually(lambda: [each for each in run.reports if each.before.meta.uid != old])
        assert (first.woke, first.previous, first.next_in) == ("relaystatus/foo created", None, 0.02)
