import asyncio
import base64
import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from libipld import encode_dag_cbor

from swcctl.controllers.relaystatus.frames import (
    FutureCursor,
    MalformedFrame,
    event_time,
    parse_frame,
    read_frame,
)
from swcctl.controllers.relaystatus.observation import RelayError
from swcctl.demo.relay import encode_frame
from tests.support.corpus import corpus
from tests.support.relay import UNSORTED_HEADER, error_frame, event_frame, json_frame

values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.text() | st.binary(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=4,
)
headers = st.fixed_dictionaries({"op": st.sampled_from([1, -1]) | values, "t": st.just("#commit") | values})
bodies = st.fixed_dictionaries({}, optional=dict.fromkeys(("seq", "time", "error", "message"), values))


def test_frames_of_a_real_server():
    events = [
        parse_frame(base64.b64decode(line)) for line in corpus("atproto/frames.b64").read_text().split()
    ]
    assert [seq for seq, _ in events] == list(range(1, 227))
    assert all(event_time(time) for _, time in events)
    assert event_time(events[-1][1]) == "2026-12-25T17:03:44Z"


@pytest.mark.parametrize("kind", ["#commit", "#sync", "#identity", "#account"])
def test_sequenced_frames(kind):
    assert parse_frame(event_frame(7, "then", kind, novel=[1])) == (7, "then")


@pytest.mark.parametrize(
    "frame",
    [
        encode_frame({"op": 1, "t": "#info"}, {"name": "OutdatedCursor"}),
        encode_frame({"op": 2, "t": "#commit"}, {"seq": 1}),
        event_frame(1, kind="#novel"),
        *(event_frame(seq) for seq in (0, -1, 2**53, True, "1", 1.5, None)),
    ],
)
def test_skipped_frames(frame):
    assert parse_frame(frame) is None


@pytest.mark.parametrize(
    "frame",
    [
        b"",
        b"\xa0",
        b"\x01\x02",
        event_frame(1)[:-1],
        event_frame(1) + b"\xa0",
        pytest.param(b"\xa0" + b"\x81" * 100_000, id="deep"),
        *(pytest.param(bytes([head]) + b"\x7f" * 8, id=f"vast-{head:x}") for head in b"\x5b\x7b\x9b\xbb"),
    ],
)
def test_malformed_frames(frame):
    with pytest.raises(MalformedFrame):
        parse_frame(frame)


def test_a_future_cursor_is_told_from_other_errors():
    with pytest.raises(FutureCursor):
        parse_frame(error_frame("FutureCursor"))


def test_an_error_is_quoted_short_and_printable():
    with pytest.raises(RelayError) as raised:
        parse_frame(error_frame("ConsumerTooSlow", message="\x1b[2J\n" + "x" * 10_000))
    words = str(raised.value)
    assert words.startswith("the relay sent ConsumerTooSlow: ")
    assert words.isprintable() and len(words) < 150


@pytest.mark.parametrize(
    ("time", "shown"),
    [
        ("2026-01-02T03:04:05.123456789Z", "2026-01-02T03:04:05Z"),
        ("2026-01-02T03:04:05+02:00", "2026-01-02T01:04:05Z"),
        ("2026-01-02T03:04:05", ""),
        ("2026-02-30T03:04:05Z", ""),
        ("2026-W01-1T03:04:05Z", ""),
        ("0001-01-01T00:00:00+02:00", ""),
        (1767323045, ""),
        (None, ""),
    ],
)
def test_event_times(time, shown):
    assert event_time(time) == shown


@st.composite
def damaged_frames(draw):
    frame = event_frame(300, blocks=b"abc", ops=[{"path": "a"}])
    at = draw(st.integers(0, len(frame)))
    return frame[:at] + draw(st.binary(max_size=9)) + frame[at + draw(st.integers(0, 3)) :]


@given(st.binary() | damaged_frames() | st.builds(encode_frame, headers, bodies))
@pytest.mark.slow
def test_any_frame_is_an_event_or_skipped_or_a_relay_error(frame):
    with suppress(RelayError):
        if event := parse_frame(frame):
            assert type(event[0]) is int and 0 < event[0] < 2**53
            assert len(event_time(event[1])) in (0, len("2026-01-02T03:04:05Z"))


@pytest.mark.parametrize("size", [0, 100_000])
async def test_an_unsorted_header(size):
    frame = UNSORTED_HEADER + encode_dag_cbor({"seq": 7, "time": "then", "blocks": bytes(size)})
    assert await read_frame(frame) == (7, "then")
    with pytest.raises(MalformedFrame):
        await read_frame(frame[:-1])


@pytest.mark.parametrize(
    ("frame", "event"),
    [
        *((json_frame(7, "then", kind), (7, "then")) for kind in ("#commit", "#identity", "#account")),
        ("\n " + json_frame(7, "then", ops=[{"seq": 1, "error": "no"}], path="\ud800x"), (7, "then")),
        (json_frame(7, "x" * 10_000), (7, None)),
        *((json_frame(seq), None) for seq in (0, 2**53, 10**40, True, "1", 1.5, None, [1])),
        (json_frame(7, kind="#info"), None),
        (json_frame(7, kind="#novel", error="not ours"), None),
        ('{"$type": "other#commit", "seq": 7}', None),
        ('{"$type": [], "seq": 7}', None),
        ("{}", None),
    ],
    ids=lambda value: str(value)[-60:],
)
async def test_json_frames(frame, event):
    assert await read_frame(frame.encode()) == event


@pytest.mark.parametrize(
    ("frame", "failure"),
    [
        (b'{"error": "FutureCursor", "message": "Too far"}', FutureCursor),
        (b'{"error": "ConsumerTooSlow"}', RelayError),
        (json_frame(7).encode()[:-1], MalformedFrame),
        (json_frame(7).encode() * 2, MalformedFrame),
        (b'{"time": "\xff"}', MalformedFrame),
        (b"[]", MalformedFrame),
        pytest.param(b'{"a":' + b"[" * 100_000, MalformedFrame, id="deep"),
    ],
)
async def test_json_frames_that_end_the_connection(frame, failure):
    with pytest.raises(RelayError) as raised:
        await read_frame(frame)
    assert raised.type is failure


@given(st.dictionaries(st.sampled_from(["$type", "seq", "time", "error", "message"]), values))
@pytest.mark.slow
def test_any_json_object_is_skipped_or_a_relay_error_but_not_malformed(fields):
    try:
        assert asyncio.run(read_frame(json.dumps(fields, default=list).encode())) is None
    except RelayError as error:
        assert fields["error"] and not isinstance(error, MalformedFrame)
