"""No pass waits, or ends, in silence."""

import asyncio
import gc
import logging
import sys
import weakref

import pytest

from swcctl import sdk
from swcctl.model.errors import Forbidden
from swcctl.model.keys import Key
from swcctl.runtime import reconcile_loop
from swcctl.runtime.reconcile_log import ReconcileLog
from swcctl.testing import Cluster
from tests.sdk.conftest import InMemory
from tests.sdk.copier import Copier
from tests.support.waiting import eventually


@pytest.fixture
def site():
    site = InMemory()
    site.put(Copier, "c")
    return site


def add_source(site):
    site.put(sdk.Secret, "a", metadata={"labels": {"copy": "me"}}, stringData={"token": "hunter2"})


async def test_a_pass_that_has_waited_long_shows_until_it_is_answered(site, monkeypatch, caplog):
    monkeypatch.setattr(reconcile_loop, "LONG_WAIT", 0.05)
    answering, answer = asyncio.Event(), site._world.secret_values

    async def slow(key):
        await answering.wait()
        return await answer(key)

    site._world.secret_values = slow
    async with site.running("copier") as rig:
        rig.manager.listeners.append(ReconcileLog(dry_run=False).on_report)
        (loop,) = rig.manager.loops.values()
        add_source(site)
        await eventually(lambda: rig.reports[-1].verdict.health == "unknown")
        assert [key.name for key in loop.overdue] == ["c"]
        errors = [each.getMessage() for each in caplog.records if each.levelno == logging.ERROR]
        assert "no answer about secret/a has come" in errors[0]
        answering.set()
        await eventually(lambda: site.get(sdk.Secret, "a-copy") and not loop.overdue)


async def test_values_that_are_forbidden_are_blamed_on_their_secret(site):
    async def forbidden(key):
        raise Forbidden("cannot get secrets")

    site._world.secret_values = forbidden
    add_source(site)
    async with site.running("copier") as rig:
        verdict = rig.reports[-1].verdict
    assert (verdict.reason, str(verdict.causes[0].key)) == ("Forbidden", "secret/a")


async def test_a_secret_that_goes_while_its_values_are_fetched_is_not_copied_as_empty(site):
    async def gone(key):
        return None

    site._world.secret_values = gone
    add_source(site)
    async with site.running("copier"):
        await site.reaches(Copier, "c", "Ready")
    assert site._world._held(Key(sdk.Secret._kind, "a-copy", namespace=site.namespace)) is None


class Task(sdk.Resource, api="example.com/v1"): ...


@pytest.mark.parametrize("raised", [asyncio.CancelledError, SystemExit])
def test_a_hook_that_is_cancelled_or_exits_has_failed_and_is_tried_again(raised):
    calls = []

    class Thing(sdk.External):
        async def apply(self, ctx):
            calls.append("apply")
            if len(calls) == 1:
                raise raised

        async def delete(self, ctx): ...

    @sdk.controller(Task, external=[Thing])
    def reconcile(ctx, task):
        ctx.ensure(Thing(name="a"))
        return sdk.ready()

    cluster = Cluster(reconcile)
    assert raised.__name__ in cluster.apply(Task, "t").condition("Ready").message
    cluster.advance(1)
    assert cluster.get(Task, "t").is_ready


def test_a_function_that_exits_fails_only_its_object():
    cluster = Cluster(
        sdk.controller(Task)(lambda ctx, task: sys.exit(1) if task.name == "a" else sdk.ready())
    )
    with pytest.raises(AssertionError, match="SystemExit"):
        cluster.apply(Task, "a")
    assert cluster.apply(Task, "b").is_ready


async def test_all_readers_of_values_that_are_refused_hear_of_it_and_back_off(site):
    asked, answer = [], site._world.secret_values

    async def forbidden(key):
        asked.append(key)
        await asyncio.sleep(0)
        if len(asked) < 50:
            raise Forbidden("cannot get secrets")
        return await answer(key)

    site._world.secret_values = forbidden
    add_source(site)
    site.put(Copier, "d")
    async with site.running("copier") as rig:
        assert {each.key.name: each.verdict.reason for each in rig.reports} == dict.fromkeys(
            "cd", "Forbidden"
        )
        site._world.secret_values = answer
        await eventually(lambda: site.get(sdk.Secret, "a-copy"))


def test_a_pass_that_waited_for_a_read_is_freed_without_the_garbage_collector():
    contexts = weakref.WeakSet()

    @sdk.controller(sdk.Secret, name="reader")
    def reconcile(ctx, secret):
        contexts.add(ctx)
        return sdk.ready(f"it has {len(secret.keys())} keys")

    gc.disable()
    try:
        with Cluster(reconcile) as cluster:
            cluster.apply(sdk.Secret, "login", stringData={"user": "me"})
            assert (cluster.result(sdk.Secret, "login").message, len(contexts)) == ("it has 1 keys", 0)
    finally:
        gc.enable()


async def test_the_values_of_many_secrets_are_fetched_a_few_at_a_time(site):
    answer, under_way, counts = site._world.secret_values, set(), []

    async def slow(key):
        under_way.add(key)
        counts.append(len(under_way))
        await asyncio.sleep(0.05)
        under_way.remove(key)
        return await answer(key)

    @sdk.controller(sdk.Secret, name="reader")
    def reconcile(ctx, secret):
        return sdk.ready(secret.get("user", public=True))

    site._world.secret_values = slow
    for number in range(50):
        site.put(sdk.Secret, f"s{number}", stringData={"user": "me"})
    async with site.running("copier", reconcile) as rig:
        await eventually(lambda: len(rig.reports) == 50)
    assert max(counts) <= 16
