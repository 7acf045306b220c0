import asyncio
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from swcctl.controllers.relaystatus import follower, source, stream
from swcctl.model.errors import Pending
from tests.support.relay import FaultyRelay, event_frame, reading
from tests.support.waiting import PATIENCE, eventually

pytestmark = pytest.mark.slow


def run_python(program):
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=PATIENCE)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


async def test_pending_then_the_reply_then_the_first_cursor_and_nothing_for_later_frames():
    async with FaultyRelay(rate=200) as relay, reading() as reader:
        with pytest.raises(Pending):
            reader.source.observe(relay.url, 0)
        await eventually(lambda: len(reader.notified) > 1)
        seen = await reader.sees(relay.url, lambda seen: seen.events > reader.notified[1].events + 50)
        assert seen.healthy and not seen.sampled
        assert [seen.cursor > 0 for seen in reader.notified] == [False, True]


async def test_many_readers_share_one_stream_until_it_is_released():
    async with FaultyRelay(rate=50) as relay, reading() as reader:
        await asyncio.gather(*(reader.sees(relay.url, lambda seen: seen.cursor, hint) for hint in range(50)))
        assert (len(relay.checks), len(relay.connections)) == (1, 1)
        reader.source.release(relay.url)
        reader.source.release(relay.url)
        await eventually(lambda: not relay.connections)
        assert reader.peek(relay.url) is None


async def test_the_health_check_repeats_and_only_a_new_reply_notifies():
    async with FaultyRelay(rate=50) as relay, reading(refresh=0.02, relay_source="health") as reader:
        await reader.sees(relay.url, lambda _: len(relay.checks) > 3)
        relay.healthy = False
        await reader.sees(relay.url, lambda seen: not seen.healthy)
        assert [seen.reply for seen in reader.notified] == [200, 500]
        assert relay.cursors == []


async def test_a_relay_that_goes_and_returns_is_noticed_before_the_refresh():
    async with reading(refresh=3600) as reader:
        async with FaultyRelay(rate=50) as relay:
            await reader.sees(relay.url, lambda seen: seen.cursor)
        gone = await reader.sees(relay.url, lambda seen: seen.error == "connection refused")
        assert (gone.cursor, gone.stream_error) == (0, "")
        assert reader.notified[-1].error
        async with FaultyRelay(rate=50, port=urlsplit(relay.url).port):
            await eventually(lambda: reader.notified[-1].cursor and not reader.notified[-1].stream_error)


@pytest.mark.parametrize("one_shot", [False, True])
@pytest.mark.parametrize("hung", ["health_reply", "stream_reply"])
async def test_a_hung_relay_delays_no_other_and_close_leaves_no_task(hung, one_shot):
    async with FaultyRelay() as stuck, FaultyRelay(rate=50) as relay, reading(one_shot=one_shot) as reader:
        setattr(stuck, hung, "hang")
        reader.peek(stuck.url)
        await reader.sees(relay.url, lambda seen: seen.cursor)
        await eventually(lambda: stuck.checks if hung == "health_reply" else stuck.cursors)
        await reader.source.close()
        assert [task for task in asyncio.all_tasks() if "Follower" in repr(task)] == []
        await eventually(lambda: not relay.connections)


def test_the_process_exits_while_a_lookup_hangs():
    program = """
import asyncio, socket, threading
from swcctl.controllers.relaystatus.settings import RelaySettings
from swcctl.controllers.relaystatus.source import RelaySource
from swcctl.runtime.options import Environment
from swcctl.model.errors import Pending

asked = threading.Event()
socket.getaddrinfo = lambda *_, **__: asked.set() or threading.Event().wait()

async def main():
    source = RelaySource(RelaySettings(), Environment(), print)
    try:
        source.observe("http://relay.test")
    except Pending:
        await asyncio.to_thread(asked.wait)
    await source.close()
    print("closed")

asyncio.run(main())
"""
    assert run_python(program) == "closed"


def test_importing_the_source_loads_no_network_library():
    program = """
import sys, swcctl.controllers.relaystatus.source
print({"httpx", "websockets", "libipld"} & set(sys.modules))
"""
    assert run_python(program) == "set()"


@pytest.mark.parametrize(("rate", "backlog"), [(50, 0), (0, 30), (0, 0)], ids=["busy", "quiet", "empty"])
async def test_a_sample_is_taken_once(rate, backlog):
    async with FaultyRelay(rate) as relay, reading(one_shot=True) as reader:
        relay.emit(backlog)
        seen = await reader.sees(relay.url)
        assert seen.sampled and seen.healthy and not seen.stream_error
        assert seen.cursor > 0 if rate else seen.cursor == backlog
        await eventually(lambda: not relay.connections)
        reader.source.release(relay.url)
        assert reader.notified == [seen] == [reader.peek(relay.url)]
        assert len(relay.checks) == 1


@pytest.mark.parametrize(
    ("reply", "why"),
    [(501, "the relay answered HTTP 501"), ("hang", "the newest event was not reached in time")],
)
async def test_a_sample_says_why_it_has_no_cursor(reply, why, monkeypatch):
    monkeypatch.setattr(follower, "LONGEST_SAMPLE", 1.5)
    async with FaultyRelay(rate=50) as relay, reading(one_shot=True) as reader:
        relay.stream_reply = reply
        seen = await reader.sees(relay.url)
        assert (seen.healthy, seen.cursor, seen.stream_error) == (True, 0, why)


async def test_a_sample_reports_the_end_of_a_burst(monkeypatch):
    monkeypatch.setattr(stream, "SILENCE", PATIENCE)
    monkeypatch.setattr(stream, "BURST", 0.5)
    async with FaultyRelay() as relay, reading(one_shot=True) as reader:
        reader.peek(relay.url)
        await relay.send(*map(event_frame, range(1, 201)))
        assert (await reader.sees(relay.url)).cursor == 200


async def test_samples_run_together_up_to_a_bound(monkeypatch):
    monkeypatch.setattr(source, "SAMPLES_AT_ONCE", 3)
    async with FaultyRelay() as relay, reading(one_shot=True, relay_source="health") as reader:
        relay.health_reply = "hang"
        urls = [f"{relay.url}/{number}" for number in range(8)]
        for url in urls:
            reader.peek(url)
        await eventually(lambda: len(relay.checks) >= 3)
        await asyncio.sleep(0.1)
        assert len(relay.checks) == 3
        relay.health_reply = 200
        reader.source.release(urls[0])
        assert (await reader.sees(urls[-1])).healthy
