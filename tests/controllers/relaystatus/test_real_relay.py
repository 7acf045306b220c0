"""Follows indigo's relay, if it is on PATH. Its own log files say where its head is."""

import asyncio

import pytest

from swcctl.controllers.relaystatus import follower
from swcctl.model.times import parse_time
from tests.support.atproto import Indigo, atproto_network
from tests.support.bodies import relay_status, save
from tests.support.relay import reading
from tests.support.waiting import PATIENCE, eventually


@pytest.fixture(autouse=True)
def patient_samples(monkeypatch):
    monkeypatch.setattr(follower, "LONGEST_SAMPLE", PATIENCE)


@pytest.fixture
def relay(tmp_path):
    with Indigo(tmp_path) as relay:
        yield relay


async def first_cursor(relay, stored=0, *, one_shot=True):
    async with reading(one_shot=one_shot) as reader:
        return (await reader.sees(relay.url, lambda seen: one_shot or seen.cursor, stored)).cursor


async def emitted(relay, reader, count):
    head = await asyncio.to_thread(relay.emit, count)
    return await reader.sees(relay.url, lambda seen: seen.cursor == head)


async def test_posts_on_a_pds_that_it_follows(tmp_path):
    with atproto_network(tmp_path) as (_, pds, relay, refusal):
        if refusal:
            pytest.skip(f"this relay does not follow a PDS on loopback: {refusal}")
        async with reading() as reader:
            account = pds.create_account()
            pds.post(account)
            await reader.sees(relay.url, lambda seen: 0 < seen.cursor == relay.head)


async def test_empty_then_live_then_restarted(relay):
    assert await first_cursor(relay) == 0
    async with reading() as reader:
        await reader.sees(relay.url, lambda seen: seen.healthy)
        live = await emitted(relay, reader, 3)
        assert (live.cursor, live.events) == (3, 3) and parse_time(live.last_event_at)

        relay.stop()
        await reader.sees(relay.url, lambda seen: seen.error)
        await asyncio.to_thread(relay.start)
        await eventually(lambda: reader.peek(relay.url) == live)
        assert (await emitted(relay, reader, 2)).events == 5


async def test_quiet_with_a_cursor_before_at_and_beyond_its_head(relay):
    relay.emit(30)
    assert await asyncio.gather(*(first_cursor(relay, stored) for stored in (0, 20, 30, 31, 999))) == [30] * 5
    async with reading() as reader:
        assert (await reader.sees(relay.url, lambda seen: seen.cursor, hint=999)).cursor == 30
        assert (await emitted(relay, reader, 1)).cursor == 31


def test_explain_shows_its_cursor(relay, cli, tmp_path):
    relay.emit(7)
    manifests = save(tmp_path / "relay.yaml", relay_status(ref=relay.url))
    assert "cursor 7" in " ".join(cli("explain", "relaystatus/foo", "-f", manifests).out.split())


@pytest.mark.slow
async def test_the_end_of_a_log_file(relay):
    for count in (10_000, 1, 19):
        head = relay.emit(count)
        for stored in {9_990, 10_000, min(head, 10_002)}:
            both = (first_cursor(relay, stored, one_shot=one_shot) for one_shot in (True, False))
            assert await asyncio.gather(*both) == [head, head], stored
    assert sorted(file.name for file in (relay.folder / "events").iterdir()) == ["evts-0", "evts-10001"]
