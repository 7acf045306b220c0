from swcctl import sdk
from swcctl.controllers.childapplication import CONTROLLER
from swcctl.runtime import events
from swcctl.runtime.events import EventRecorder, TokenBucket
from swcctl.runtime.options import ManagerOptions
from swcctl.worlds.events import EVENT
from tests.support.apps import child, network
from tests.support.rig import running
from tests.support.waiting import eventually


def recorded(cluster, uid):
    found = [each for each in cluster.list(EVENT) if each["regarding"].get("uid") == uid]
    return [(each["type"], each["reason"]) for each in sorted(found, key=lambda each: each["eventTime"])]


def replay(rig, recorder):
    for report in rig.reports:
        recorder.on_report(report)
    rig.manager.listeners.append(recorder.on_report)


async def test_one_event_for_each_change_of_reason_and_none_for_a_restart(cluster, cluster_world):
    uid = cluster.apply(child("a" * 253, {"app": "shop"}))["metadata"]["uid"]
    body, recorder = child("a" * 253), EventRecorder(cluster_world, "test")
    for change, reason in [(network(), "WaitingForWorkspace"), (network(stopped=True), "Stopped")]:
        async with running(cluster_world, {CONTROLLER: CONTROLLER.settings()}) as rig:
            replay(rig, recorder)
            cluster.apply(change)
            await rig.reaches(body, reason)
    await eventually(lambda: len(recorded(cluster, uid)) >= 3)
    assert recorded(cluster, uid) == [
        ("Warning", "NetworkMissing"),
        ("Normal", "WaitingForWorkspace"),
        ("Normal", "Stopped"),
    ]


async def test_a_flapping_object_is_limited_and_others_are_not(cluster, cluster_world):
    flapping, calm = (cluster.apply(child(name))["metadata"]["uid"] for name in ("flapping", "calm"))
    recorder = EventRecorder(cluster_world, "test")
    async with running(
        cluster_world, {CONTROLLER: CONTROLLER.settings()}, ManagerOptions(dry_run=True)
    ) as rig:
        for report in [rig.passes(child("flapping"))[0]] * 30 + [rig.passes(child("calm"))[0]]:
            recorder.on_report(report)
    await eventually(lambda: recorded(cluster, calm) and len(recorded(cluster, flapping)) == 10)
    assert recorder.dropped == 20


def test_an_allowance_refills_but_never_beyond_its_burst(monkeypatch):
    allowance = TokenBucket(3, 0.5, 0, 0)
    for now, allowed in [(0, 3), (1, 0), (4, 2), (1000, 3)]:
        monkeypatch.setattr(events.time, "monotonic", lambda now=now: now)
        assert sum(allowance.take() for _ in range(9)) == allowed


async def test_a_controller_that_writes_nothing_records_its_event_once(cluster, cluster_world):
    @sdk.controller(sdk.ConfigMap, name="onlooker", when=lambda each: each.name == "empty")
    def onlooker(ctx, config_map):
        ctx.event("Empty", "it has no keys", warning=True)
        return sdk.ready()

    body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "empty", "namespace": "default"}}
    uid = cluster.apply(body)["metadata"]["uid"]
    for _ in range(2):
        recorder = EventRecorder(cluster_world, "test")
        async with running(cluster_world, {onlooker: onlooker.settings()}) as rig:
            await eventually(lambda: rig.reports)
            replay(rig, recorder)
            await eventually(lambda recorder=recorder: not recorder._unsent)
        assert (recorded(cluster, uid), recorder.dropped) == ([("Warning", "Empty")], 0)
