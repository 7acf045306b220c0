"""Follows the reference PDS, if it is on PATH, as tests/support/atproto.py describes."""

import asyncio

import pytest

from swcctl.controllers.relaystatus import follower, subscription
from swcctl.model.times import parse_time
from tests.support.atproto import Pds, Plc
from tests.support.relay import reading
from tests.support.waiting import PATIENCE, eventually


@pytest.fixture(scope="module")
def pds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("atproto")
    with Plc(folder) as plc, Pds(folder, plc) as pds:
        yield pds


@pytest.fixture
async def account(pds):
    account = pds.create_account()
    pds.post(account)
    # The PDS broadcasts an event up to a second after storing it, and is not quiet until then.
    await asyncio.sleep(1.5)
    return account


@pytest.fixture
def connections(monkeypatch):
    """Every connection that is opened to the stream."""
    opened = []
    initialize = subscription.Subscription.__init__

    def recording(self, connection):
        opened.append(connection)
        initialize(self, connection)

    monkeypatch.setattr(subscription.Subscription, "__init__", recording)
    return opened


async def test_quiet_with_no_cursor_the_newest_and_a_future_one(pds, account, connections, monkeypatch):
    async def sample(stored):
        connections.clear()
        async with reading(one_shot=True) as reader:
            seen = await reader.sees(pds.url, hint=stored)
        return seen, [each.request.path.partition("?cursor=")[2] for each in connections]

    monkeypatch.setattr(follower, "LONGEST_SAMPLE", PATIENCE)
    head, asked = await sample(0)
    assert head.healthy and head.cursor > 0 and parse_time(head.last_event_at) and asked[:2] == ["", "0"]
    for stored in (head.cursor, head.cursor + 1000):
        seen, asked = await sample(stored)
        assert (seen.cursor, seen.last_event_at) == (head.cursor, head.last_event_at)
        assert asked[:2] == ["", str(stored - 1)]


async def test_live_events_and_a_reconnect(pds, account, connections):
    async with reading() as reader:
        start = await reader.sees(pds.url, lambda seen: seen.cursor)
        for _ in range(3):
            await asyncio.to_thread(pds.post, account)
        live = await reader.sees(pds.url, lambda seen: seen.cursor == start.cursor + 3)
        assert live.events == start.events + 3

        connections[0].transport.abort()
        await eventually(lambda: reader.notified[-1].stream_error)
        await eventually(lambda: not reader.notified[-1].stream_error)
        assert reader.peek(pds.url) == live
        await asyncio.to_thread(pds.post, account)
        assert (await reader.sees(pds.url, lambda seen: seen.cursor > live.cursor)).events == live.events + 1
