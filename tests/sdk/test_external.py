"""What sdk.External guarantees."""

import asyncio
import json
import logging
import secrets
import textwrap
import threading

import pytest

from swcctl import sdk
from swcctl.sdk import user_code
from swcctl.testing import Cluster
from tests.support.bodies import save
from tests.support.command import swcctl

TOKEN = "hunter2-of-the-store"


class Outside:
    def __init__(self):
        self.calls, self.failing, self.during = [], set(), None

    async def call(self, verb, bucket, ctx):
        self.calls.append(f"{verb} {bucket.name}")
        result = await self.during(ctx) if self.during else None
        if verb in self.failing:
            raise ConnectionError("the store is down")
        return result or f"{bucket.name}:{bucket.size}"


OUTSIDE = Outside()


@pytest.fixture(autouse=True)
def outside():
    OUTSIDE.__init__()
    return OUTSIDE


class Bucket(sdk.External):
    size: int | str

    async def apply(self, ctx):
        return await OUTSIDE.call("apply", self, ctx)

    async def delete(self, ctx):
        await OUTSIDE.call("delete", self, ctx)


class StoreSpec(sdk.Fields):
    buckets: dict[str, int | str] = {"a": 1}
    then: str = ""


class StoreStatus(sdk.Fields):
    results: list[str] = []


class Store(sdk.Resource, api="example.com/v1"):
    spec: StoreSpec
    status: StoreStatus


@sdk.controller(Store, owns=[sdk.Secret], external=[Bucket])
def reconcile(ctx, store):
    store.status.results = [str(ctx.ensure(Bucket(name=n, size=s))) for n, s in store.spec.buckets.items()]
    match store.spec.then:
        case "wait":
            return sdk.progressing("Waiting", "for something")
        case "state twice":
            ctx.ensure(Bucket(name="a", size=2))
        case "never settle":
            ctx.ensure(Bucket(name="random", size=secrets.token_hex()))
        case "follow a secret":
            ctx.ensure(Bucket(name="user", size=ctx.require(sdk.Secret, "login").resource_version))
        case "be refused":
            ctx.own(sdk.Secret, "bad", data={"key": "not base64!"})
        case "leak in a field":
            ctx.ensure(Bucket(name="leak", size=ctx.require(sdk.Secret, "login")["token"]))
        case "leak in a name":
            ctx.ensure(Bucket(name=ctx.require(sdk.Secret, "login")["token"], size=1))
    return sdk.ready()


@pytest.fixture
def memory():
    with Cluster(reconcile) as cluster:
        yield cluster


def restart(memory):
    memory.restart()
    memory.advance(0)


def records(memory):
    stored = memory.get(Store, "s").body["status"].get("external", ())
    return {each["name"]: each["state"] for each in stored}


def ready(memory):
    return memory.get(Store, "s").condition("Ready")


class TestApplying:
    def test_it_is_recorded_and_held_by_a_finalizer_before_it_is_first_applied(self, memory, outside):
        seen = []

        async def look(ctx):
            seen.append((records(memory), memory.get(Store, "s").body["metadata"]["finalizers"]))

        outside.during = look
        assert memory.apply(Store, "s", spec={}).status.results == ["a:1"]
        assert seen == [({"a": "Applying"}, ["swcctl.socialweb.computer/external"])]
        assert records(memory) == {"a": "Applied"}

    def test_a_failure_shows_in_the_status_and_is_retried_with_backoff(self, memory, outside):
        times, began = [], memory.now

        async def note(ctx):
            times.append((memory.now - began).total_seconds())

        outside.failing, outside.during = {"apply"}, note
        assert memory.apply(Store, "s", spec={}).health is sdk.Health.FAILED
        assert ready(memory).reason == "ApplyFailed"
        assert "test_external.py:" in ready(memory).message and "the store is down" in ready(memory).message
        writes = memory.writes
        memory.advance(10)
        assert (times, memory.writes) == ([0, 0.5, 1.5, 3.5, 7.5], writes)
        outside.failing = set()
        memory.advance(10)
        assert memory.get(Store, "s").is_ready

    def test_it_is_applied_again_only_when_a_field_changes(self, memory, outside):
        memory.apply(Store, "s", spec={"buckets": {"a": 1, "b": 1}})
        memory.patch(Store, "s", metadata={"labels": {"team": "data"}})
        writes = memory.writes
        memory.advance(86400)
        restart(memory)
        assert (outside.calls, memory.writes) == (["apply a", "apply b"], writes)
        for size in (2, 1):
            memory.patch(Store, "s", spec={"buckets": {"b": size}})
            assert memory.get(Store, "s").status.results == ["a:1", f"b:{size}"]
        assert outside.calls[2:] == ["apply b", "apply b"]

    def test_a_restart_takes_up_what_was_not_yet_applied(self, memory, outside):
        outside.failing = {"apply"}
        memory.apply(Store, "s", spec={})
        outside.failing = set()
        restart(memory)
        assert memory.get(Store, "s").is_ready

    def test_it_is_not_applied_again_because_a_child_is_refused(self, memory, outside):
        memory.apply(Store, "s", spec={"then": "be refused"})
        memory.advance(60)
        assert (ready(memory).reason, outside.calls) == ("ChildRefused", ["apply a"])


class TestRestating:
    @pytest.mark.parametrize(
        ("then", "words"), [("state twice", "stated twice"), ("never settle", "on every pass")]
    )
    def test_a_mistake_is_no_loop(self, memory, outside, then, words):
        with pytest.raises((ValueError, AssertionError), match=words):
            memory.apply(Store, "s", spec={"then": then})
        assert outside.calls == ["apply a"]

    def test_it_can_follow_a_secrets_rotation(self, memory, outside):
        memory.apply(sdk.Secret, "login", stringData={"token": "first"})
        memory.apply(Store, "s", spec={"buckets": {}, "then": "follow a secret"})
        memory.apply(sdk.Secret, "login", stringData={"token": "second"})
        assert outside.calls == ["apply user", "apply user"]


class TestDeleting:
    def test_one_that_is_no_longer_stated_is_deleted_but_not_by_a_pass_that_waited(self, memory, outside):
        memory.apply(Store, "s", spec={"buckets": {"a": 1, "b": 1}})
        memory.apply(Store, "s", spec={"buckets": {"a": 1}, "then": "wait"})
        assert records(memory) == {"a": "Applied", "b": "Applied"}
        memory.patch(Store, "s", spec={"then": ""})
        assert (records(memory), outside.calls[2:]) == ({"a": "Applied"}, ["delete b"])

    def test_the_old_one_stays_until_its_successor_is_applied(self, memory, outside):
        memory.apply(Store, "s", spec={})
        outside.failing = {"apply"}
        memory.apply(Store, "s", spec={"buckets": {"b": 1}})
        assert records(memory) == {"a": "Applied", "b": "Applying"}

    def test_the_finalizer_stays_until_clean_up_succeeds_across_a_restart(self, memory, outside):
        memory.apply(Store, "s", spec={})
        outside.failing = {"delete"}
        memory.delete(Store, "s")
        memory.advance(60)
        restart(memory)
        assert (ready(memory).reason, records(memory)) == ("CleanupFailed", {"a": "Deleting"})
        outside.failing = set()
        memory.advance(1)
        assert memory.list(Store) == []

    def test_one_whose_apply_failed_is_deleted_too(self, memory, outside):
        outside.failing = {"apply"}
        memory.apply(Store, "s", spec={})
        memory.delete(Store, "s")
        memory.advance(60)
        assert (memory.list(Store), outside.calls) == ([], ["apply a", "delete a"])

    def test_it_is_deleted_once_though_another_finalizer_holds_its_owner(self, memory, outside):
        memory.apply(Store, "s", spec={}, metadata={"finalizers": ["example.com/other"]})
        memory.delete(Store, "s")
        restart(memory)
        assert memory.get(Store, "s").body["metadata"]["finalizers"] == ["example.com/other"]
        assert (records(memory), outside.calls) == ({}, ["apply a", "delete a"])

    def test_clean_up_has_the_values_of_a_secret_that_went_first(self, memory, outside):
        tokens = []

        async def log_in(ctx):
            tokens.append((await ctx.secret("login"))["token"])

        outside.during = log_in
        memory.apply(sdk.Secret, "login", stringData={"token": TOKEN})
        memory.apply(Store, "s", spec={})
        memory.delete(sdk.Secret, "login")
        memory.delete(Store, "s")
        assert (memory.list(Store), tokens) == ([], [TOKEN, TOKEN])


class TestSecretValues:
    @pytest.mark.parametrize(
        "shape", [lambda t: f"https://{t}@store", lambda t: {"name": t}, lambda t: {t: 1}]
    )
    def test_a_result_may_not_hold_one(self, memory, outside, shape):
        async def leak(ctx):
            return shape((await ctx.secret("login"))["token"])

        outside.during = leak
        memory.apply(sdk.Secret, "login", stringData={"token": TOKEN})
        stored = json.dumps(memory.apply(Store, "s", spec={}).body)
        assert "returned a Secret's value" in stored and TOKEN not in stored

    def test_one_that_was_not_looked_up_does_not_spoil_a_result(self, memory, outside):
        async def log_in(ctx):
            return (await ctx.secret("login"))["token"] and "postgres://db"

        outside.during = log_in
        memory.apply(sdk.Secret, "login", stringData={"token": TOKEN, "user": "postgres"})
        assert memory.apply(Store, "s", spec={}).status.results == ["postgres://db"]

    @pytest.mark.parametrize("leak", ["leak in a field", "leak in a name"])
    def test_a_field_may_not_hold_one(self, memory, leak):
        memory.apply(sdk.Secret, "login", stringData={"token": TOKEN})
        with pytest.raises(ValueError, match="holds a Secret's value"):
            memory.apply(Store, "s", spec={"then": leak})
        assert TOKEN not in json.dumps(memory.get(Store, "s").body)

    def test_a_word_that_the_owner_shows_or_another_owner_hides_is_no_secret(self, memory, outside):
        async def log_in(ctx):
            await ctx.secret("login")

        outside.during = log_in
        memory.apply(sdk.Secret, "login", stringData={"tier": "quite-large", "plan": "quite-small"})
        assert memory.apply(Store, "s", spec={"buckets": {"a": "quite-large"}}).status.results == [
            "a:quite-large"
        ]
        outside.during = None
        other = memory.apply(Store, "t", namespace="other", spec={"buckets": {"a": "quite-small"}})
        assert other.status.results == ["a:quite-small"]


def test_a_hook_that_blocks_is_named(caplog):
    class Slow(sdk.External):
        async def apply(self, ctx):
            named.wait(20)

        async def delete(self, ctx):
            await asyncio.sleep(0)

    @sdk.controller(Store, external=[Slow])
    def blocking(ctx, store):
        ctx.ensure(Slow(name="a"))
        return sdk.ready()

    def notice(record):
        if "Slow.apply blocks at test_external.py:" in record.getMessage():
            named.set()
        return True

    named = threading.Event()
    user_code.log.addFilter(notice)
    try:
        with caplog.at_level(logging.WARNING), Cluster(blocking) as memory:
            memory.apply(Store, "s", spec={})
    finally:
        user_code.log.removeFilter(notice)
    assert named.is_set()


OPERATOR = """
    from pathlib import Path
    from swcctl import sdk

    CALLS = Path(__file__).with_name("calls")

    class Store(sdk.Resource, api="example.com/v1"): ...

    class Bucket(sdk.External):
        async def apply(self, ctx):
            CALLS.write_text("apply")
            raise PermissionError(f"refused {(await ctx.secret('login'))['token']}")

        async def delete(self, ctx):
            CALLS.write_text("delete")

    @sdk.controller(Store, reads=[sdk.Secret], external=[Bucket])
    def reconcile(ctx, store):
        ctx.require(sdk.Secret, "login")
        ctx.ensure(Bucket(name="a"))
        return sdk.ready()
"""


@pytest.mark.slow
class TestCommands:
    @pytest.fixture
    def flags(self, tmp_path):
        """One Store has an apply due, and the other a delete."""

        def store(name, state, **metadata):
            metadata |= {"name": name, "namespace": "default", "finalizers": [reconcile.finalizer]}
            record = {"kind": "Bucket", "name": "a", "state": state, "spec": {"name": "a"}}
            head = {"apiVersion": "example.com/v1", "kind": "Store"}
            return head | {"metadata": metadata, "status": {"external": [record]}}

        (tmp_path / "store.py").write_text(textwrap.dedent(OPERATOR))
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login", "namespace": "default"}}
        going = store("going", "Deleting", deletionTimestamp="2026-01-01T00:00:00Z")
        bodies = store("s", "Applying"), going, secret | {"stringData": {"token": TOKEN}}
        return "--load", tmp_path / "store.py", "-f", save(tmp_path / "all.yaml", *bodies)

    @pytest.mark.parametrize(
        "command",
        [
            "explain store/s",
            "explain store/going",
            "get stores",
            "reconcile-once --dry-run",
            "reconcile-once --offline",
        ],
    )
    def test_one_that_only_looks_calls_no_hook(self, flags, tmp_path, command):
        result = swcctl(*command.split(), *flags)
        assert "Bucket a" in result.out, result.err
        assert not (tmp_path / "calls").exists()

    def test_a_secrets_value_reaches_no_status_log_or_recording(self, flags, tmp_path, start):
        service = start("run", *flags)
        service.logs("ApplyFailed")
        once = start("reconcile-once", *flags, "-o", "yaml")
        once.process.wait(60)
        swcctl("explain", "store/s", *flags, "--record", tmp_path / "recording.yaml")
        for text in (service.log, once.log, (tmp_path / "recording.yaml").read_text()):
            assert "<redacted>" in text and TOKEN not in text
        assert (tmp_path / "calls").exists()


@pytest.mark.parametrize("turns", range(12))
def test_a_cluster_settles_only_once_the_call_that_follows_a_call_has_ended(
    memory, outside, turns, monkeypatch
):
    """Whichever turn of the event loop a hook ends on, relative to the look at whether any is running."""
    sleep = asyncio.sleep

    async def take_turns(ctx):
        for _ in range(turns):
            await sleep(0)

    monkeypatch.setattr(asyncio, "sleep", lambda delay: sleep(0 if delay < 0.01 else delay))
    outside.during = take_turns
    assert memory.apply(Store, "s", spec={"buckets": dict.fromkeys("abcd", 1)}).is_ready
