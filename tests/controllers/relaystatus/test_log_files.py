"""A replay that stops or pauses at the end of a log file still reaches the head."""

import pytest

from swcctl.controllers.relaystatus import follower, replay, stream
from tests.support.relay import FaultyRelay, LogFileRelay, reading
from tests.support.waiting import PATIENCE, eventually

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(stream, "SILENCE", 0.1)
    monkeypatch.setattr(replay, "IDLE", 0.2)
    monkeypatch.setattr(replay, "EVENTS_PER_FILE", 100)
    monkeypatch.setattr(follower, "LONGEST_SAMPLE", PATIENCE)


@pytest.mark.parametrize("one_shot", [False, True], ids=["run", "sample"])
@pytest.mark.parametrize(
    ("file_ends", "pause", "stored", "head"),
    [
        pytest.param([57], None, 50, 70, id="stops"),
        pytest.param([57, 130], None, 57, 133, id="stops-twice"),
        pytest.param([57], None, 58, 70, id="stored-at-the-start-of-a-file"),
        pytest.param([100], None, 90, 100, id="head-at-the-end-of-a-file"),
        pytest.param([100], None, 90, 101, id="head-at-the-start-of-a-file"),
        pytest.param([57], PATIENCE, 0, 70, id="pauses"),
        pytest.param([57], PATIENCE, 50, 58, id="pauses-before-the-last"),
    ],
)
async def test_the_first_cursor_reported_is_the_head(file_ends, pause, stored, head, one_shot):
    async with LogFileRelay(*file_ends, pause=pause) as relay, reading(one_shot=one_shot) as reader:
        relay.emit(head)
        seen = await reader.sees(relay.url, lambda seen: seen.cursor, stored)
        assert (seen.cursor, seen.stream_error) == (head, "")
        assert seen.events <= head
        await eventually(lambda: len(relay.connections) == (0 if one_shot else 1))


async def test_a_relay_that_refuses_the_next_cursor_is_asked_no_more(monkeypatch):
    monkeypatch.setattr(replay, "REFUSAL", PATIENCE)
    async with FaultyRelay() as relay, reading(one_shot=True) as reader:
        relay.emit(100)
        assert (await reader.sees(relay.url, hint=90)).cursor == 100
        assert relay.cursors == [None, 89, 101]


async def test_a_relay_that_allows_no_further_connection_is_still_followed(monkeypatch):
    def limited(relay, connection, request):
        relay.stream_reply = 429 if len(relay.cursors) >= 2 else None
        return answer(relay, connection, request)

    answer = FaultyRelay._answer
    monkeypatch.setattr(FaultyRelay, "_answer", limited)
    async with FaultyRelay() as relay, reading(one_shot=True) as reader:
        relay.emit(30)
        seen = await reader.sees(relay.url)
        assert (seen.cursor, seen.stream_error, len(relay.cursors) > 2) == (30, "", True)
