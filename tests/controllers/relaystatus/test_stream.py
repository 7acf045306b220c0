import asyncio
from itertools import pairwise

import pytest

from swcctl.controllers.relaystatus import follower, replay, stream, subscription
from swcctl.demo.relay import encode_frame
from tests.support.relay import FaultyRelay, error_frame, event_frame, reading
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(stream, "SILENCE", 0.4)
    monkeypatch.setattr(replay, "START", 0.4)
    monkeypatch.setattr(follower, "FIRST_RETRY", 0.05)


@pytest.fixture
async def relay():
    async with FaultyRelay() as relay:
        yield relay


@pytest.fixture
async def reader(relay):
    async with reading() as reader:
        yield reader


async def follow_to(cursor, relay, reader, hint=0):
    return await reader.sees(relay.url, lambda seen: seen.cursor == cursor and not seen.stream_error, hint)


async def regained(reader):
    await eventually(lambda: any(seen.stream_error for seen in reader.notified))
    return await eventually(lambda: not reader.notified[-1].stream_error and reader.notified[-1])


@pytest.fixture
async def following(relay, reader):
    relay.emit(5)
    await follow_to(5, relay, reader)
    await eventually(lambda: len(relay.connections) == 1)


async def test_a_busy_relay_is_never_replayed(relay, reader, monkeypatch):
    monkeypatch.setattr(stream, "SILENCE", 30)
    relay.emit(500)
    relay.rate = 100
    seen = await reader.sees(relay.url, lambda seen: seen.cursor, hint=3)
    assert seen.events <= seen.cursor - 500
    assert relay.cursors == [None]


@pytest.mark.parametrize("replays_cursor_itself", [False, True])
@pytest.mark.parametrize(
    ("stored", "asked"),
    [(0, [0]), (1, [0]), (20, [19]), (30, [29]), (31, None), (99, [98, 0]), (-5, [0]), (2**60, [0])],
)
async def test_a_quiet_relay_reports_its_newest_cursor(relay, reader, stored, asked, replays_cursor_itself):
    relay.replays_cursor_itself = replays_cursor_itself
    relay.emit(30)
    assert (await follow_to(30, relay, reader, stored)).last_event_at
    assert [seen.cursor for seen in reader.notified] in ([[0, 30]] if stored <= 0 else [[30], [0, 30]])
    assert asked is None or relay.cursors[: len(asked) + 2] == [None, *asked, 31]


async def test_a_future_cursor_that_is_met_with_silence(relay, reader):
    relay.ignores_future_cursor = True
    relay.emit(30)
    await follow_to(30, relay, reader, hint=99)
    assert relay.cursors[:3] == [None, 98, 0]


async def test_a_stored_cursor_older_than_the_backlog(relay, reader):
    relay.emit(1500)
    assert (await follow_to(1500, relay, reader, hint=7)).events == 1000


async def test_a_live_event_ends_a_replay(relay, reader, monkeypatch):
    monkeypatch.setattr(replay, "IDLE", 3600)
    relay.emit(900)
    await reader.sees(relay.url, lambda seen: seen.events == 900)
    relay.emit(3)
    assert (await follow_to(903, relay, reader)).events == 903
    await eventually(lambda: len(relay.connections) == 1)


@pytest.mark.parametrize("delay", [0.6, 1.3])
async def test_a_slow_replay_is_not_taken_for_the_live_stream(relay, reader, following, delay):
    relay.replay_delay = delay
    relay.drop()
    await regained(reader)
    relay.emit()
    assert (await follow_to(6, relay, reader)).events == 6
    assert {seen.cursor for seen in reader.notified} <= {0, 5, 6}


async def test_the_newest_stored_cursor_of_any_reader_starts_the_replay(relay, reader):
    relay.emit(30)
    for stored in (0, 20, 10):
        reader.peek(relay.url, stored)
    await follow_to(30, relay, reader)
    assert relay.cursors[:2] == [None, 19]


async def test_the_first_event_of_an_empty_relay_notifies(relay, reader):
    reader.peek(relay.url)
    await eventually(lambda: relay.cursors == [None, 0])
    await asyncio.sleep(stream.SILENCE * 1.5)
    relay.emit()
    await eventually(lambda: reader.notified[-1].cursor == 1)


@pytest.mark.parametrize("replays_cursor_itself", [False, True])
@pytest.mark.parametrize("missed", [0, 3])
async def test_a_reconnect_counts_no_frame_twice(relay, reader, following, missed, replays_cursor_itself):
    relay.replays_cursor_itself = replays_cursor_itself
    relay.drop()
    relay.emit(missed)
    seen = await regained(reader)
    assert (seen.cursor, seen.events) == (5 + missed, 5 + missed)
    assert [(seen.cursor, seen.stream_error) for seen in reader.notified[1:]] == [
        (5, ""),
        (5, "connection closed"),
        (5 + missed, ""),
    ]


@pytest.mark.parametrize("ignores_future_cursor", [False, True])
async def test_a_reset_while_disconnected(relay, reader, following, ignores_future_cursor):
    relay.ignores_future_cursor = ignores_future_cursor
    relay.reset(events=2)
    await follow_to(2, relay, reader)
    relay.emit()
    # Without FutureCursor, the two replayed events cannot be told from ones already counted.
    assert (await follow_to(3, relay, reader)).events == (6 if ignores_future_cursor else 8)


async def test_a_lower_seq_is_a_reset_and_an_equal_one_a_repeat(relay, reader, following):
    await relay.send(event_frame(5), event_frame(900), event_frame(1), event_frame(2))
    assert (await follow_to(2, relay, reader)).events == 8


async def test_info_and_unknown_frames_are_skipped(relay, reader, following):
    info = encode_frame({"op": 1, "t": "#info"}, {"name": "OutdatedCursor"})
    await relay.send(info, event_frame(70, kind="#novel"), encode_frame({"op": 9}, {}), event_frame(6))
    seen = await follow_to(6, relay, reader)
    assert (seen.events, seen.last_event_at) == (6, "2026-01-02T03:04:05Z")
    assert len(reader.notified) == 2


async def test_a_bad_time_is_not_reported(relay, reader, following):
    await relay.send(event_frame(6, time="yesterday"))
    assert (await follow_to(6, relay, reader)).last_event_at == ""


async def test_a_frame_of_five_megabytes(relay, reader, following):
    await relay.send(event_frame(6, blocks=bytes(5_000_000)))
    assert (await follow_to(6, relay, reader)).events == 6


@pytest.mark.parametrize(
    ("frame", "why"),
    [
        (error_frame("ConsumerTooSlow", message="Too slow"), "the relay sent ConsumerTooSlow: Too slow"),
        (b"\xff\x00", "the relay sent a malformed frame"),
        ("some text", "the relay sent a malformed frame"),
        (bytes(5 * 2**20 + 1), "the relay sent a frame over 5 MB"),
    ],
    ids=["error", "malformed", "text", "oversized"],
)
async def test_a_bad_frame_ends_the_connection_but_not_the_following(relay, reader, following, frame, why):
    await asyncio.gather(relay.send(frame), return_exceptions=True)  # The reader may hang up mid-frame.
    assert (await regained(reader)).events == 5
    assert reader.notified[2].stream_error == why


async def test_pings_find_a_dead_link(relay, reader, monkeypatch):
    monkeypatch.setattr(subscription, "PING_INTERVAL", 0.5)
    relay.emit(5)
    await follow_to(5, relay, reader)
    (connection,) = await eventually(lambda: len(relay.connections) == 1 and relay.connections)
    connection.transport.pause_reading()
    await regained(reader)
    connection.transport.abort()
    assert reader.notified[2].stream_error == "the relay stopped answering pings"


async def test_a_stream_that_cannot_be_reopened_has_no_cursor(relay, reader, following):
    relay.stream_reply = 503
    relay.drop()
    seen = await reader.sees(relay.url, lambda seen: "HTTP 503" in seen.stream_error)
    assert seen.healthy and (seen.cursor, seen.last_event_at) == (0, "")
    relay.stream_reply = None
    assert (await follow_to(5, relay, reader)).events == 5


async def test_reconnects_back_off_and_new_wording_is_no_news(relay, reader, monkeypatch):
    failures = []
    monkeypatch.setattr(follower.Tasks, "backoff", lambda count, *_: failures.append(count) or 0.01)
    for relay.stream_reply in (429, 503, 502):
        await reader.sees(relay.url, lambda seen: str(relay.stream_reply) in seen.stream_error)
    assert failures[:3] == [1, 2, 3]
    assert [seen.stream_error for seen in reader.notified] == ["", "the relay answered HTTP 429"]


async def test_a_hung_handshake_times_out(relay, reader, monkeypatch):
    monkeypatch.setattr(subscription, "OPEN_TIMEOUT", 0.2)
    relay.stream_reply = "hang"
    assert (await reader.sees(relay.url, lambda seen: seen.stream_error)).stream_error == "timed out"


async def test_other_tasks_run_during_a_burst(relay, reader, following):
    relay.emit(1000)
    counts = [5]
    while counts[-1] < 1005:
        await asyncio.sleep(0)
        counts.append(reader.peek(relay.url).events)
    assert max(after - before for before, after in pairwise(counts)) <= 64
