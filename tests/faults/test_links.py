"""The whole service on a real API server that falls silent, goes away or is crowded with watches."""

import asyncio
import secrets

from swcctl.controllers.exposurelocal.types import EXPOSURE
from swcctl.controllers.socialweb import RELAY
from swcctl.runtime.leader_election import LEASE
from swcctl.worlds.world import Alive, Broken, Selection
from tests.controllers.exposurelocal.kit import exposure, service
from tests.faults.kit import reason, recreate, serving, status
from tests.support import apps
from tests.support.bodies import relay_status
from tests.support.waiting import eventually


async def test_a_silent_watch_shows_as_stale_until_it_is_replaced(cluster, proxy, timings):
    timings(shortest_stream=1, longest_stream=1, grace=1)
    async with serving(cluster.kubeconfig_for("admin", proxy.url), "exposurelocal") as run:
        proxy.freeze(new_too=True)
        cluster.apply(exposure(), service())
        await run.wait_for_log(f"watch of {EXPOSURE.resource} is stale")
        assert "no answer in time" in await run.readyz()
        proxy.restore()
        await run.is_ready()
        await run.routes("/web", 200)


async def test_a_link_that_is_cut_again_and_again_is_not_waited_for_ever_longer(
    cluster, proxy, timings, monkeypatch
):
    attempts = []
    monkeypatch.setattr(
        "swcctl.worlds.kubernetes.watch.doubling", lambda failures, *_: attempts.append(failures) or 0
    )
    timings(steady_stream=0.05)
    async with serving(cluster.kubeconfig_for("admin", proxy.url), "guestidentitygrant") as run:
        events = []
        watching = asyncio.create_task(run.session.world.watch(Selection(RELAY), events.append))
        for _ in range(3):
            await eventually(lambda: events and isinstance(events[-1], Alive))
            await asyncio.sleep(0.1)
            events.clear()
            attempts.clear()
            proxy.cut()
            await eventually(lambda: any(isinstance(event, Broken) for event in events))
            assert attempts[0] == 1
        watching.cancel()


async def test_every_watch_returns_after_an_outage_and_finds_what_it_missed(cluster, proxy, timings, revive):
    gone, remade = exposure("gone", path="/gone"), exposure("remade", path="/old")
    cluster.apply(gone, remade, service())
    async with serving(cluster.kubeconfig_for("admin", proxy.url)) as run:
        await eventually(lambda: reason(cluster, gone) == reason(cluster, remade) == "Ready")
        proxy.refuse()
        cluster.delete(EXPOSURE, "gone")
        recreate(cluster, exposure("remade", path="/new"))
        # A restarted server has no history, so each watch that resumes gets a real 410.
        cluster.stop()
        await run.wait_for_log("is stale")
        await run.routes("/gone", 200)
        await revive()
        proxy.restore()

        await run.is_ready()
        for path, code in (("/gone", 404), ("/old", 404), ("/new", 200)):
            await run.routes(path, code)
        later = [relay_status(), apps.child(), apps.cosmo_workspace(), exposure()]
        cluster.apply(*later)
        await eventually(lambda: all(status(cluster, body) for body in later))


async def test_more_watches_than_a_pool_holds_starve_neither_statuses_nor_the_lease(cluster):
    def renewed():
        return cluster.get(LEASE, name)["spec"]["renewTime"]

    name, opened = f"test-{secrets.token_hex(4)}", set()
    async with serving(cluster.kubeconfig, "relaystatus", leader_elect=True, lease_name=name) as run:
        # Both transports have pools of 100 by default.
        watches = [
            asyncio.create_task(
                run.session.world.watch(
                    Selection(RELAY), lambda event, n=n: isinstance(event, Alive) and opened.add(n)
                )
            )
            for n in range(120)
        ]
        await eventually(lambda: len(opened) == len(watches))
        cluster.apply(relay_status())
        await eventually(lambda: reason(cluster, relay_status()))
        before = renewed()
        await eventually(lambda: renewed() != before)
        assert await run.readyz() == "ok"
        for each in watches:
            each.cancel()
