"""Each row of the decision table. Recorded observations stand in for the relay."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from swcctl.controllers.relaystatus import CONTROLLER
from swcctl.controllers.relaystatus.endpoints import clean_url
from swcctl.controllers.relaystatus.settings import RelaySettings
from swcctl.controllers.relaystatus.types import RELAY_STATUS
from swcctl.controllers.socialweb import COMPONENTS, RELAY
from swcctl.model.errors import Forbidden
from swcctl.model.keys import Key
from swcctl.runtime.controller import After, Retry
from swcctl.runtime.reads import Subject
from tests.support import rig
from tests.support.bodies import DELETING, condition, key_of, manifest, observation, relay, relay_status
from tests.support.relay import FaultyRelay
from tests.support.waiting import eventually

URL = "http://relay.test"
OLD = {"phase": "Running", "cursor": 9, "events": 50, "lastEventAt": "2026-01-01T00:00:00Z"}


def seen(**fields):
    return observation("relay", URL, **fields)


async def decide(*bodies, **options):
    return await rig.decide(CONTROLLER, *bodies, **options)


def row(trace):
    decision = trace.decision
    ready = condition(decision.status)
    others = {k: v for k, v in decision.status.items() if k not in ("conditions", "observedGeneration")}
    return ready["status"], ready["reason"], others, decision.then, decision.verdict.health


async def test_being_deleted_writes_nothing_and_keeps_the_edge():
    trace = await decide(relay_status(**DELETING), relay())
    assert (trace.decision.status, trace.decision.verdict.health) == (None, "progressing")
    assert [read.topic for read in trace.reads] == [key_of(relay())]


@pytest.mark.parametrize("spec", [None, {}, {"relayRef": ""}, {"relayRef": {"kind": "Relay", "name": "  "}}])
async def test_a_blank_name_waits(spec):
    trace = await decide(manifest(RELAY_STATUS, "foo", spec, OLD))
    assert row(trace) == ("False", "Waiting", {}, None, "blocked")


@pytest.mark.parametrize("others", [[], [relay(), seen()]])
async def test_with_no_source_nothing_is_observed(others):
    trace = await decide(relay_status(status=OLD), *others, settings=RelaySettings(relay_source="none"))
    assert row(trace) == ("False", "SourceUnavailable", {}, None, "unknown")
    assert [read.topic for read in trace.reads] == [key_of(relay())]


@pytest.mark.parametrize(
    ("bodies", "reason", "health"),
    [
        ([relay_status(), relay()], "SourceUnavailable", "unknown"),
        ([relay_status(), manifest(RELAY, "main")], "SourceUnavailable", "unknown"),
        ([relay_status(ref=URL)], "SourceUnavailable", "unknown"),
        ([relay_status()], "SourceError", "blocked"),
        ([relay_status(ref="ftp://relay.test")], "SourceError", "failed"),
        ([relay_status(), relay(), seen()], "Observed", "ready"),
    ],
)
async def test_offline_shows_what_needs_no_relay(bodies, reason, health):
    verdict = (await decide(*bodies, offline=True)).decision.verdict
    assert (verdict.reason, verdict.health) == (reason, health)


@pytest.mark.parametrize("faults", [None, rig.unserved(RELAY)])
async def test_a_missing_referent_is_blocked_and_blamed(faults):
    trace = await decide(relay_status(status=OLD), faults=faults)
    assert row(trace) == ("False", "SourceError", {}, Retry(), "blocked")
    assert [cause.key for cause in trace.decision.verdict.causes] == [Key(RELAY, "main")]


@pytest.mark.parametrize(
    ("bodies", "words"),
    [
        ([relay_status(), manifest(RELAY, "main")], "has no endpoint"),
        ([relay_status(), relay(url="ws://relay.test")], "not http or https"),
        ([relay_status(ref="http://")], "no host"),
        ([relay_status(ref="http://relay.test:99999")], "port"),
        ([relay_status(ref="http://relay.test?token=hunter2")], "query"),
        ([relay_status(ref="http://relay.test/#")], "fragment"),
        ([relay_status(ref={"kind": "Secret", "name": "main"})], "not a component"),
        ([relay_status(ref={"group": "other.example", "name": "main"}), relay()], "not a component"),
        ([relay_status(), relay(), seen(error="connection refused")], "connection refused"),
    ],
)
async def test_an_unresolved_or_unreachable_endpoint_fails(bodies, words):
    trace = await decide(*bodies)
    assert row(trace) == ("False", "SourceError", {}, Retry(), "failed")
    assert words in trace.decision.verdict.message
    assert "hunter2" not in str(trace.decision)


async def test_observed_running():
    fields = {"cursor": 12, "events": 3, "lastEventAt": "2026-02-03T04:05:06Z"}
    trace = await decide(relay_status(generation=4, status=OLD), relay(), seen(**fields))
    assert row(trace) == ("True", "Observed", {"phase": "Running", **fields}, After(30), "ready")
    assert (
        trace.decision.status["observedGeneration"]
        == condition(trace.decision.status)["observedGeneration"]
        == 4
    )


@pytest.mark.parametrize("reply", [301, 404, 500])
async def test_observed_failed_is_still_ready_true(reply):
    trace = await decide(relay_status(), relay(), seen(reply=reply))
    assert row(trace) == ("True", "Observed", {"phase": "Failed"}, After(30), "failed")


async def test_negative_numbers_are_zero_and_zero_is_left_out():
    trace = await decide(relay_status(), relay(), seen(cursor=-1, events=-2))
    assert row(trace)[2] == {"phase": "Running"}


async def test_a_stream_that_will_not_open_is_running_and_says_why():
    trace = await decide(relay_status(status=OLD), relay(), seen(streamError="HTTP 501"))
    assert row(trace)[2] == {"phase": "Running"}
    assert "HTTP 501" in condition(trace.decision.status)["message"]


@pytest.mark.parametrize(("sampled", "events"), [(True, 50), (False, 2)])
async def test_only_a_sample_keeps_a_larger_stored_count(sampled, events):
    trace = await decide(relay_status(status=OLD), relay(), seen(cursor=10, events=2, sampled=sampled))
    assert trace.decision.status["events"] == events


@pytest.mark.parametrize(
    "ref", ["main", "Relay/main", {"kind": " Relay ", "name": " main "}, f"{URL}//", {"name": URL}]
)
async def test_every_spelling_of_the_reference(ref):
    trace = await decide(manifest(RELAY_STATUS, "foo", {"relayRef": ref}), relay(), seen())
    assert trace.decision.verdict.health == "ready"


@pytest.mark.parametrize("kind", COMPONENTS, ids=lambda kind: kind.name)
async def test_any_component_in_any_workspace_can_be_the_referent(kind):
    component = manifest(kind, "main", status={"endpoint": URL}, workspace="root:b")
    ref = {"kind": kind.name, "name": "main", "workspace": "root:b"}
    trace = await decide(relay_status(ref=ref, workspace="root:a"), component, seen())
    assert trace.decision.verdict.health == "ready"


@pytest.mark.parametrize(
    ("endpoints", "url"),
    [
        (
            [
                {"name": "ws", "url": "http://ws.test"},
                {"name": "http", "url": "http://a.test/", "address": "b:1"},
            ],
            "http://a.test",
        ),
        ([{"name": "http", "address": "b.test:1"}], "http://b.test:1"),
        ([{"name": "ws", "url": "http://ws.test"}], "http://plain.test"),
        (None, "http://plain.test"),
        ([{"name": "http", "url": "https://user:hunter2@a.test/base"}], "https://a.test/base"),
    ],
)
async def test_which_endpoint_is_observed(endpoints, url):
    referent = manifest(RELAY, "main", status={"endpoint": "http://plain.test", "endpoints": endpoints})
    trace = await decide(relay_status(), referent, offline=True)
    assert [read.topic.name for read in trace.reads if isinstance(read.topic, Subject)] == [url]


async def test_a_forbidden_referent_writes_nothing_and_is_retried():
    trace = await decide(relay_status(), faults={RELAY: Forbidden("no", "get")})
    assert (trace.decision.status, trace.decision.then, trace.reads[0].result) == (None, Retry(), "forbidden")


@pytest.mark.parametrize(("was", "kept"), [("True", True), ("False", False)])
async def test_the_transition_time_moves_only_with_the_status(was, kept):
    stored = {"conditions": [{"type": "Ready", "status": was, "lastTransitionTime": "2020-01-01T00:00:00Z"}]}
    trace = await decide(relay_status(status=stored), relay(), seen(reply=500))
    assert condition(trace.decision.status)["lastTransitionTime"] == (
        "2020-01-01T00:00:00Z" if kept else "2026-03-04T05:06:07Z"
    )


@pytest.mark.parametrize(
    ("ready", "reason", "phase", "others", "health"),
    [
        ("True", "Observed", "Running", [], "ready"),
        ("True", "Observed", "Pending", [], "progressing"),
        ("True", "Observed", "", [], "progressing"),
        ("True", "Observed", "Failed", [relay()], "failed"),
        ("False", "SourceError", "", [relay()], "failed"),
        ("False", "SourceError", "", [], "blocked"),
        ("False", "Waiting", "", [], "blocked"),
        ("False", "SourceUnavailable", "", [], "unknown"),
    ],
)
async def test_the_health_of_a_stored_status(ready, reason, phase, others, health):
    status = {"phase": phase, "conditions": [{"type": "Ready", "status": ready, "reason": reason}]}
    trace = await decide(relay_status(status=status), *others, function="stored_verdict")
    assert trace.decision.verdict.health == health


@given(st.text() | st.text("htps:/@[]?#.a1 ").map(lambda rest: f"http://{rest}"))
def test_a_url_is_refused_or_cleaned_for_good(text):
    try:
        url = clean_url(text)
    except ValueError:
        return
    assert url.startswith(("http://", "https://"))
    assert clean_url(url) == url


async def test_many_readers_share_one_stream_which_ends_with_the_last():
    async with FaultyRelay(rate=50) as server:
        readers = [relay_status(f"r{n}") for n in range(20)]
        world = rig.Memory(relay(url=server.url), *readers)
        async with rig.running(world, {CONTROLLER: RelaySettings()}):
            await eventually(lambda: all(world.status(each).get("cursor") for each in readers))
            assert len(server.connections) == 1
            world.remove(*readers)
            await eventually(lambda: not server.connections)


async def test_a_restart_never_blanks_the_stored_cursor():
    async with FaultyRelay() as server:
        server.emit(12)
        world = rig.Memory(relay(url=server.url), relay_status(status=OLD))
        async with rig.running(world, {CONTROLLER: RelaySettings()}) as run:
            assert [each.after.status().get("cursor") for each in run.reports] == [12]


@pytest.mark.parametrize("userinfo", ["u:hunter/2", "u:1/hunter", "u:hunter#2", "u:a@b/hunter", "u:hunter 2"])
async def test_a_password_in_a_malformed_url_stays_out_of_the_status(userinfo):
    trace = await decide(relay_status(ref=f"http://{userinfo}@relay.test"), offline=True)
    assert row(trace)[1] == "SourceError"
    assert "hunter" not in str(trace.decision)
