"""Follows a real AT Protocol server.

Set ATPROTO_TEST_URL to a throwaway PDS that nobody else writes to, such as the one that `@atproto/dev-env`
starts. It must let anyone register a `.test` handle: the tests create accounts and posts.
"""

import asyncio
import os
import secrets

import httpx
import pytest

from swcctl.controllers.relaystatus import stream
from swcctl.model.times import format_time, parse_time, utc_now
from tests.support.relay import reading
from tests.support.waiting import eventually

URL = os.environ.get("ATPROTO_TEST_URL", "").rstrip("/")

pytestmark = pytest.mark.skipif(not URL, reason="ATPROTO_TEST_URL names no AT Protocol server")


@pytest.fixture
async def post():
    """Creates one post, and so one event, as a new account."""
    name = f"t{secrets.token_hex(5)}"
    async with httpx.AsyncClient(base_url=f"{URL}/xrpc/", trust_env=False, timeout=30) as client:
        signup = {"handle": f"{name}.test", "email": f"{name}@test.com", "password": secrets.token_hex()}
        reply = await client.post("com.atproto.server.createAccount", json=signup)
        account = reply.raise_for_status().json()
        client.headers["Authorization"] = f"Bearer {account['accessJwt']}"

        async def create():
            record = {"text": "hello", "createdAt": format_time(utc_now())}
            body = {"repo": account["did"], "collection": "app.bsky.feed.post", "record": record}
            (await client.post("com.atproto.repo.createRecord", json=body)).raise_for_status()

        await create()
        # The PDS broadcasts an event up to a second after storing it, and is not quiet until then.
        await asyncio.sleep(1.5)
        yield create


@pytest.fixture
def connections(monkeypatch):
    """Every connection that is opened to the stream."""
    opened = []
    connect = stream._ConnectWithoutRedirects.connect

    async def recording(self):
        opened.append(await connect(self))
        return opened[-1]

    monkeypatch.setattr(stream._ConnectWithoutRedirects, "connect", recording)
    return opened


def cursors_asked(connections):
    return [connection.request.path.partition("?cursor=")[2] for connection in connections]


async def sample(stored):
    async with reading(one_shot=True) as reader:
        return await reader.sees(URL, hint=stored)


async def test_quiet_with_no_stored_cursor_the_newest_and_a_future_one(post, connections):
    head = await sample(0)
    assert head.healthy and head.cursor > 0 and parse_time(head.last_event_at)
    for stored in (head.cursor, head.cursor + 1000):
        seen = await sample(stored)
        assert (seen.cursor, seen.last_event_at) == (head.cursor, head.last_event_at)
    assert cursors_asked(connections) == ["", "0", "", str(head.cursor - 1), "", str(head.cursor + 999), "0"]


async def test_live_events_and_a_reconnect(post, connections):
    async with reading() as reader:
        start = await reader.sees(URL, lambda seen: seen.cursor)
        for _ in range(3):
            await post()
        live = await reader.sees(URL, lambda seen: seen.cursor == start.cursor + 3)
        assert live.events == start.events + 3

        connections[-1].transport.abort()
        await eventually(lambda: reader.notified[-1].stream_error)
        await eventually(lambda: not reader.notified[-1].stream_error)
        assert reader.peek(URL) == live
        await post()
        assert (await reader.sees(URL, lambda seen: seen.cursor > live.cursor)).events == live.events + 1
