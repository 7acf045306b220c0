"""The real app against a real API server."""

import re

from swcctl.controllers.relaystatus.types import RELAY_STATUS
from swcctl.model.annotations import PAUSED
from swcctl.tui import actions
from tests.support.bodies import relay_status
from tests.support.proxy import Proxy
from tests.support.relay import FaultyRelay
from tests.support.waiting import eventually


def annotations(cluster):
    return cluster.get(RELAY_STATUS, "foo")["metadata"].get("annotations")


async def test_it_only_watches_and_each_write_asks_first(opened, cluster, monkeypatch):
    monkeypatch.setattr(actions, "PATIENCE", 3)
    async with opened(kubeconfig=str(cluster.kubeconfig)) as screen:
        await screen.shows("No objects are selected")
        created = cluster.apply(relay_status())
        assert "watching" in await screen.shows("NotReconciled")
        for key, question in (
            ("s", "Suspend relaystatus/foo on context test"),
            ("r", "Reconcile relaystatus/foo"),
        ):
            await screen.press(key)
            await screen.shows(question)
            await screen.press("escape")
        assert cluster.get(RELAY_STATUS, "foo") == created

        await screen.press("s")
        await screen.shows("Why?")
        await screen.press(*"busy day", "enter")
        await eventually(lambda: annotations(cluster) == {PAUSED: "busy day"})
        await screen.shows(lambda _: "Paused" in screen.selected)
        await screen.press("s")
        await screen.shows("Resume relaystatus/foo")
        await screen.press("y")
        await screen.shows(lambda _: "NotReconciled" in screen.selected)
        await screen.press("r")
        await screen.shows("Yes")
        await screen.press("enter")
        await screen.shows("no controller has answered")


async def test_the_controllers_kinds_are_watched_only_while_on_show_unless_they_run_here(opened, cluster):
    def watched():
        metrics = cluster.http.get("/metrics").text
        return bool(re.search(r'longrunning_requests{.*"relaystatuses".*"WATCH".*} [1-9]', metrics))

    cluster.apply(relay_status())
    for run in (False, True):
        async with opened(view="", kubeconfig=str(cluster.kubeconfig), run=run) as screen:
            await screen.shows("RelayStatus")
            await eventually(watched)
            await screen.go("leases")
            await screen.shows("apiserver-")
            await eventually(lambda run=run: watched() == run)
            await screen.go("relaystatus")
            await screen.shows(lambda _: "foo" in screen.selected)
            await screen.press("4")
            await screen.shows(lambda text: "EVENTS/S" in text and "foo" in screen.selected)


async def test_readonly_removes_every_write(opened, cluster):
    cluster.apply(relay_status())
    async with opened(kubeconfig=str(cluster.kubeconfig), readonly=True) as screen:
        await screen.shows("NotReconciled")
        for key in "sr":
            await screen.press(key)
            assert len(screen.app.screen_stack) == 1
        await screen.press("question_mark")
        text = await screen.shows("Keys")
        commands = " ".join(command.title for command in screen.app.get_system_commands(screen.app.screen))
        assert "read-only" in text and "Suspend" not in text + commands and "Reconcile now" not in text
        assert annotations(cluster) is None


async def test_with_run_it_hosts_the_controllers(opened, cluster):
    cluster.apply(relay_status())
    async with opened(kubeconfig=str(cluster.kubeconfig), run=True) as screen:
        assert "running" in await screen.shows("SourceError")
        await screen.press("r")
        await screen.shows("Yes")
        await screen.press("y")
        await screen.shows("has been reconciled")


async def test_forbidden_states_say_what_to_do(opened, cluster):
    cluster.apply(relay_status())
    async with opened(kubeconfig=str(cluster.kubeconfig_for("bob"))) as screen:
        text = await screen.shows("You may not list and watch")
        assert "swcctl doctor" in text and "! partial" in text
        cluster.grant("bob", ["get", "list", "watch"], RELAY_STATUS)
        await screen.shows("NotReconciled")
        await screen.press("s")
        await screen.shows("Why?")
        await screen.press("enter")
        await screen.shows(lambda text: "Suspend failed" in text and "403" in text)


async def test_a_lost_watch_is_plain_to_see_and_recovers(opened, cluster):
    cluster.apply(relay_status())
    with Proxy(cluster.port) as link:
        async with opened(kubeconfig=str(cluster.kubeconfig_for("admin", link.url))) as screen:
            await screen.shows("● live")
            link.refuse()
            text = await screen.shows("lost, last heard")
            assert "STALE" in text and "NotReconciled" in text
            cluster.apply(relay_status("meanwhile"))
            link.restore()
            await screen.shows(lambda text: "● live" in text and "meanwhile" in text)


async def test_a_relay_is_followed_only_while_it_is_in_sight(opened, cluster):
    async with FaultyRelay(rate=20) as server:
        cluster.apply(relay_status(ref=server.url))
        async with opened(kubeconfig=str(cluster.kubeconfig)) as screen:
            await screen.shows("NotReconciled")
            await screen.press("enter")
            await screen.shows("Root cause")
            assert server.checks == []
            await screen.press("4")
            await screen.shows("streaming")
            await screen.press("3")
            await eventually(lambda: not server.connections)
