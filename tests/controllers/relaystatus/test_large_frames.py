"""What one relay's frames may cost the process, and what is said of those that are too large."""

import asyncio
import base64
import tracemalloc
from contextlib import suppress

import pytest
from hypothesis import given
from websockets.asyncio.client import ClientConnection

from swcctl.controllers.relaystatus import frames as framing
from swcctl.controllers.relaystatus import replay, stream
from swcctl.controllers.relaystatus.frames import LARGEST_FRAME, MalformedFrame, parse_frame, skim
from swcctl.controllers.relaystatus.observation import RelayError
from swcctl.controllers.relaystatus.types import RELAY_STATUS
from swcctl.demo.relay import SimulatedRelay
from tests.controllers.relaystatus.test_frames import damaged_frames
from tests.support.bodies import condition, relay_status, save
from tests.support.corpus import corpus
from tests.support.relay import FaultyRelay, error_frame, event_frame, json_frame, reading, relay_in_thread
from tests.support.waiting import PATIENCE, eventually, until

pytestmark = pytest.mark.slow

MIB = 2**20
OVERSIZED = "the relay sent a frame over 5 MB"


def packed(seq, item=b"\xa0", size=5_000_000, field="ops"):
    """An event with one field that is a list of very many `item`s. On the wire, `ops` precedes `seq`."""
    count = size // len(item)
    return event_frame(seq, **{field: "@"}).replace(b"\x61@", b"\x9a" + count.to_bytes(4) + item * count)


def packed_json(seq, field):
    return json_frame(seq, **{field: "@"}).replace('"@"', f"[{'{},' * 1_700_000}0]")


def sending(*frames):
    """Makes a relay send these to each subscriber, and then nothing."""

    async def subscribe(_, connection):
        with suppress(Exception):
            for frame in frames:
                await connection.send(frame)
            await connection.wait_closed()

    return subscribe


@pytest.fixture
def live(monkeypatch):
    monkeypatch.setattr(stream, "SILENCE", PATIENCE)


@pytest.mark.parametrize("field", ["ops", "blobs", "time"])
@pytest.mark.parametrize("pack", [packed, packed_json])
async def test_a_flood_of_packed_frames_takes_a_few_frames_of_memory(live, monkeypatch, pack, field):
    frames = [pack(seq, field=field) for seq in range(1, 21)]
    monkeypatch.setattr(SimulatedRelay, "_subscribe", sending(*frames))
    async with FaultyRelay() as relay, reading() as reader:
        tracemalloc.start()
        try:
            seen = await reader.sees(relay.url, lambda seen: seen.cursor == 20)
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert (seen.events, bool(seen.last_event_at)) == (20, field != "time")
    assert peak < 50 * MIB  # The relay's own buffers included.


@pytest.mark.parametrize("item", [b"\x81\xa0", b"\xa1\x61a\x00", b"\x18\xff"], ids=["list", "map", "int"])
async def test_other_tasks_run_all_through_a_packed_frame(live, monkeypatch, item):
    monkeypatch.setattr(SimulatedRelay, "_subscribe", sending(packed(1, item, size=MIB)))
    received, recv = asyncio.Event(), ClientConnection.recv

    async def noting(*args, **options):
        frame = await recv(*args, **options)
        received.set()
        return frame

    monkeypatch.setattr(ClientConnection, "recv", noting)
    async with FaultyRelay() as relay, reading() as reader:
        await reader.sees(relay.url)
        await received.wait()
        turns = 0
        while not reader.peek(relay.url).cursor:
            turns += 1
            await asyncio.sleep(0)
    assert turns > MIB / len(item) / 5000


async def test_a_frame_that_is_slow_to_read_is_not_taken_for_silence(monkeypatch):
    async def slowly(frame):
        await asyncio.sleep(2 * stream.BURST)
        return await skim(frame)

    monkeypatch.setattr(framing, "skim", slowly)
    monkeypatch.setattr(SimulatedRelay, "_subscribe", sending(*(packed(n, size=20_000) for n in (1, 2, 3))))
    async with FaultyRelay() as relay, reading() as reader:
        assert (await reader.sees(relay.url, lambda seen: seen.cursor == 3)).events == 3


async def test_nor_is_it_taken_for_the_end_of_a_replay(monkeypatch):
    async def slowly(frame):
        await asyncio.sleep(1)
        return await skim(frame)

    monkeypatch.setattr(framing, "skim", slowly)
    monkeypatch.setattr(replay, "START", 0.2)
    monkeypatch.setattr(replay, "IDLE", 0.2)
    monkeypatch.setattr(SimulatedRelay, "_frame", lambda _, body: packed(body["seq"], size=20_000))
    async with FaultyRelay() as relay, reading() as reader:
        relay.emit(2)
        assert (await reader.sees(relay.url, lambda seen: seen.cursor)).cursor == 2


async def test_ordinary_frames_are_not_skimmed(live, monkeypatch):
    frames = [base64.b64decode(line) for line in corpus("atproto/frames.b64").read_text().split()]
    assert [parse_frame(await skim(each)) for each in frames] == list(map(parse_frame, frames))
    skimmed = []
    monkeypatch.setattr(framing, "skim", lambda frame: skimmed.append(frame) or skim(frame))
    monkeypatch.setattr(SimulatedRelay, "_subscribe", sending(*frames))
    async with FaultyRelay() as relay, reading() as reader:
        await reader.sees(relay.url, lambda seen: seen.events == len(frames))
    assert len(skimmed) < len(frames) / 50


@given(damaged_frames())
def test_skimming_keeps_the_meaning(frame):
    try:
        whole = parse_frame(frame)
    except RelayError:
        with suppress(MalformedFrame):
            asyncio.run(skim(frame))
    else:
        assert parse_frame(asyncio.run(skim(frame))) == whole


@pytest.mark.parametrize(
    "frame",
    [
        packed(1, size=99)[:-1],
        packed(1, size=99) + b"\xa0",
        packed(1, b"\x9f", 99),
        b"\xa0\x80",
        *(b"\xa0\xa1\x61a" + bytes([head]) + b"\x7f" * 8 for head in b"\x5b\x7b\x9b\xbb"),
    ],
    ids=lambda frame: frame[-9:].hex(),
)
async def test_skimming_refuses_a_malformed_frame(frame):
    with pytest.raises(MalformedFrame):
        await skim(frame)


async def test_a_large_error_frame_is_still_an_error():
    with pytest.raises(RelayError, match="ConsumerTooSlow"):
        parse_frame(await skim(error_frame("ConsumerTooSlow", message="x" * MIB)))


@pytest.fixture
def oversized(monkeypatch):
    """The URL of a relay that sends a frame over the limit, and pays no heed to being told so."""

    async def subscribe(_, connection):
        connection.transport.pause_reading()
        with suppress(Exception):
            await connection.send(event_frame(1, blocks=bytes(LARGEST_FRAME)))
        await asyncio.sleep(3)
        connection.transport.abort()

    monkeypatch.setattr(SimulatedRelay, "_subscribe", subscribe)
    with relay_in_thread() as relay:
        yield relay.url


@pytest.mark.parametrize("command", [["reconcile-once"], ["explain", "relaystatus/foo"]])
def test_a_one_shot_command_says_that_frames_are_too_large(cli, oversized, tmp_path, command):
    manifests = save(tmp_path / "relay.yaml", relay_status(ref=oversized))
    assert OVERSIZED in " ".join(cli(*command, "-f", manifests).out.split())


def test_run_says_that_frames_are_too_large(cluster, start, oversized):
    cluster.apply(relay_status(ref=oversized))
    start("run", "--kubeconfig", cluster.kubeconfig, "--controller", "relaystatus")
    until(lambda: OVERSIZED in condition(cluster.get(RELAY_STATUS, "foo").get("status")).get("message", ""))


async def test_silence_does_not_take_that_back_but_an_event_does(monkeypatch):
    monkeypatch.setattr(stream, "SILENCE", 0.2)
    monkeypatch.setattr(replay, "START", 0.2)
    async with FaultyRelay() as relay, reading() as reader:
        await reader.sees(relay.url, lambda _: relay.cursors == [None, 0] and len(relay.connections) == 2)
        await asyncio.gather(relay.send(bytes(LARGEST_FRAME + 1)), return_exceptions=True)
        await eventually(lambda: relay.cursors == [None, 0, None, 0])
        await asyncio.sleep(3 * stream.SILENCE)
        assert reader.peek(relay.url).stream_error == OVERSIZED
        relay.emit()
        await reader.sees(relay.url, lambda seen: seen.cursor == 1 and not seen.stream_error)
