"""The Go system's Relay and PDS, on doubles: neither speaks quite the standard stream."""

import asyncio

import pytest

from swcctl.controllers.relaystatus import follower, replay, stream, subscription
from tests.support.bodies import relay_status, save
from tests.support.relay import UpstreamPds, UpstreamRelay, reading, relay_in_thread
from tests.support.waiting import PATIENCE, eventually

pytestmark = pytest.mark.slow
both = pytest.mark.parametrize("double", [UpstreamRelay, UpstreamPds])


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(stream, "SILENCE", 0.4)
    monkeypatch.setattr(replay, "START", 0.4)
    monkeypatch.setattr(follower, "FIRST_RETRY", 0.05)


async def follow_to(cursor, relay, reader, hint=0):
    return await reader.sees(relay.url, lambda seen: seen.cursor == cursor and not seen.stream_error, hint)


async def lost(reader):
    await eventually(lambda: any(seen.stream_error for seen in reader.notified))


@both
def test_a_command_shows_the_cursor(cli, tmp_path, double):
    with relay_in_thread(events=30, double=double) as relay:
        manifests = save(tmp_path / "relay.yaml", relay_status(ref=relay.url))
        assert "cursor 30" in " ".join(cli("explain", "relaystatus/foo", "-f", manifests).out.split())


@both
@pytest.mark.parametrize("stored", [0, 20, 99], ids=["none", "behind", "beyond"])
async def test_the_head_and_then_live_events(double, stored):
    async with double() as relay, reading() as reader:
        relay.emit(30)
        head = await follow_to(30, relay, reader, stored)
        relay.emit(2)
        assert head.last_event_at and (await follow_to(32, relay, reader)).events == head.events + 2
        assert not any(seen.stream_error for seen in reader.notified)


@pytest.mark.parametrize("replays_unasked", [False, True])
async def test_a_restart_from_one(replays_unasked):
    async with UpstreamRelay(replays_unasked=replays_unasked) as relay, reading() as reader:
        relay.emit(30)
        await follow_to(30, relay, reader)
        relay.reset(events=2)
        assert (await follow_to(2, relay, reader)).events == 32


async def test_a_restart_that_goes_on_with_an_empty_backlog():
    async with UpstreamRelay() as relay, reading() as reader:
        relay.emit(30)
        before = await follow_to(30, relay, reader)
        relay.forget_backlog()
        await lost(reader)
        assert await follow_to(30, relay, reader) == before
        relay.emit()
        assert (await follow_to(31, relay, reader)).events == 31


@pytest.mark.parametrize(("stored", "cursor"), [(30, 30), (29, 0), (31, 0)])
async def test_with_no_backlog_a_stored_cursor_stands_only_if_it_is_the_head(monkeypatch, stored, cursor):
    monkeypatch.setattr(replay, "REFUSAL", 0.5)
    async with UpstreamRelay() as relay, reading(one_shot=True) as reader:
        relay.emit(30)
        relay.forget_backlog()
        seen = await reader.sees(relay.url, hint=stored)
        assert (seen.cursor, seen.events, seen.stream_error) == (cursor, 0, "")


async def test_a_backlog_that_comes_unasked_is_read_to_its_end_and_counted_once(monkeypatch):
    monkeypatch.setattr(stream, "SILENCE", PATIENCE)
    monkeypatch.setattr(stream, "LONGEST_CATCH_UP", PATIENCE)
    monkeypatch.setattr(stream, "FLOOD", 10)
    monkeypatch.setattr(stream, "BURST", 0.5)
    read_frame = subscription.read_frame

    async def over_several_bursts(frame):
        await asyncio.sleep(0.002)
        return await read_frame(frame)

    monkeypatch.setattr(subscription, "read_frame", over_several_bursts)
    async with UpstreamRelay(replays_unasked=True) as relay, reading() as reader:
        relay.emit(500)
        await follow_to(500, relay, reader)
        relay.drop()
        relay.emit(3)
        assert (await follow_to(503, relay, reader)).events == 503
        assert {seen.cursor for seen in reader.notified} == {0, 500, 503}


@both
async def test_pings_are_answered(double):
    async with double(rate=50) as relay, reading() as reader:
        await reader.sees(relay.url, lambda seen: seen.cursor)
        connection = next(each for each in relay.connections if "cursor" not in each.request.path)
        assert await asyncio.wait_for(await connection.ping(), PATIENCE) >= 0
