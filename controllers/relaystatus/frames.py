"""Frames of `com.atproto.sync.subscribeRepos`.

The standard frame is two DAG-CBOR maps, a header and then a body. The Go system's Relay sends one flat JSON
object instead, and its PDS leaves the header's keys unsorted.
"""

import asyncio
import re
from contextlib import suppress
from typing import Any

import msgspec
from libipld import decode_dag_cbor_multi

from swcctl.controllers.relaystatus.observation import RelayError, excerpt
from swcctl.model.times import format_time, parse_time

LARGEST_FRAME = 5 * 2**20
LARGEST_SEQ = 2**53 - 1

_MESSAGE, _ERROR = 1, -1
_SEQUENCED = ("#commit", "#sync", "#identity", "#account")
_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,20})?(Z|[+-]\d\d:\d\d)", re.ASCII)

_JSON_OBJECT = re.compile(rb"[ \t\r\n]{0,64}\{")
_LEXICON = "com.atproto.sync.subscribeRepos"

STEPS_PER_TURN = 2000
_LARGEST_DECODED_WHOLE = 2**14

_BYTES, _TEXT, _ARRAY, _MAP, _TAG = range(2, 7)
_KEPT = {b"\x62op", b"\x61t", b"\x63seq", b"\x64time", b"\x65error", b"\x67message"}
_LONGEST_KEY = max(map(len, _KEPT))
_LONGEST_KEPT = 2048
# Small integers, empty strings and collections, false, true and null: each is one byte.
_TINY_ITEMS = re.compile(rb"[\x00-\x17\x20-\x37\x40\x60\x80\xa0\xf4-\xf6]{1,256}")


Event = tuple[int, object]
"""An event's `seq` and unchecked `time`."""


class MalformedFrame(RelayError):
    def __init__(self) -> None:
        super().__init__("the relay sent a malformed frame")


class FutureCursor(RelayError):
    """The relay has not reached the cursor that was asked for."""


async def read_frame(frame: bytes) -> Event | None:
    """The event in a frame of any form and size, or None for a frame to skip.

    Raises RelayError for a frame that ends the connection: an error, or a malformed one.
    """
    if _JSON_OBJECT.match(frame):
        return _parse_json(frame)
    if len(frame) <= _LARGEST_DECODED_WHOLE:
        with suppress(MalformedFrame):  # Its keys may only be out of order, which skimming mends.
            return parse_frame(frame)
    return parse_frame(await skim(frame))


def parse_frame(frame: bytes) -> Event | None:
    """As `read_frame`, for small and canonical DAG-CBOR."""
    try:
        header, body = decode_dag_cbor_multi(frame)
    except (ValueError, RecursionError) as error:
        raise MalformedFrame from error
    if type(header) is not dict or type(body) is not dict:
        raise MalformedFrame
    return _event(header.get("op"), header.get("t"), body)


class _JsonFields(msgspec.Struct, rename={"type": "$type"}):
    """Left undecoded, as all other fields are, since any of them may hold megabytes of tiny items."""

    type: msgspec.Raw = msgspec.Raw(b"null")
    seq: msgspec.Raw = msgspec.Raw(b"null")
    time: msgspec.Raw = msgspec.Raw(b"null")
    error: msgspec.Raw = msgspec.Raw(b"null")
    message: msgspec.Raw = msgspec.Raw(b"null")


def _parse_json(frame: bytes) -> Event | None:
    # JavaScript may write half a surrogate pair, which msgspec refuses even where it only steps over it.
    frame = frame.replace(rb"\ud", rb"\u0")
    try:
        fields = msgspec.structs.asdict(msgspec.json.decode(frame, type=_JsonFields))
        body = {name: msgspec.json.decode(raw) for name, raw in fields.items() if len(raw) <= _LONGEST_KEPT}
    except (ValueError, RecursionError) as error:
        raise MalformedFrame from error
    if isinstance(name := body.get("type"), str):
        return _event(_MESSAGE, name.removeprefix(_LEXICON), body)
    return _event(_ERROR, None, body) if body.get("error") else None


def _event(op: object, name: object, body: dict[str, Any]) -> Event | None:
    if op == _MESSAGE and name in _SEQUENCED:
        seq = body.get("seq")
        if type(seq) is int and 0 < seq <= LARGEST_SEQ:
            return seq, body.get("time")
    elif op == _ERROR:
        error = body.get("error")
        words = ": ".join(part for part in (error, body.get("message")) if part and isinstance(part, str))
        failure = FutureCursor if error == "FutureCursor" else RelayError
        raise failure(f"the relay sent {excerpt(words) or 'an error'}")
    return None


def event_time(time: object) -> str:
    """A frame's `time` as a status may hold it, or blank if it is not RFC 3339."""
    moment = parse_time(time) if isinstance(time, str) and _RFC_3339.fullmatch(time) else None
    return format_time(moment) if moment else ""


async def skim(frame: bytes) -> bytes:
    """A frame cut down to the few fields that are read, in canonical order. Raises MalformedFrame.

    Decoded whole, 5 MB of tiny items would take some 400 MiB and hold the event loop for seconds. Stepping
    over them builds nothing, and can pause.
    """
    skimmer = _Skimmer(frame)
    small = await skimmer.map() + await skimmer.map()
    if skimmer.at != len(frame):
        raise MalformedFrame
    return small


class _Skimmer:
    def __init__(self, frame: bytes) -> None:
        self.at = 0
        self._frame, self._steps = frame, 0

    async def map(self) -> bytes:
        major, size = self._head()
        if major != _MAP:
            raise MalformedFrame
        kept: dict[bytes, bytes] = {}
        for _ in range(size):
            key, value = await self._item(_LONGEST_KEY), await self._item(_LONGEST_KEPT)
            if value and key in _KEPT:
                kept[key] = value
        return bytes([_MAP << 5 | len(kept)]) + b"".join(key + value for key, value in sorted(kept.items()))

    async def _item(self, longest: int) -> bytes:
        """Step over one item and all that it holds. Its bytes, or none if there are more than `longest`."""
        start, left = self.at, 1
        while left:
            self._steps += 1
            if self._steps % STEPS_PER_TURN == 0:
                await asyncio.sleep(0)
            if left > len(self._frame) - self.at:
                raise MalformedFrame
            if run := _TINY_ITEMS.match(self._frame, self.at, self.at + left):
                left -= run.end() - self.at
                self.at = run.end()
                continue
            major, size = self._head()
            left -= 1
            if major in (_BYTES, _TEXT):
                self.at += size
            elif major == _ARRAY:
                left += size
            elif major == _MAP:
                left += 2 * size
            elif major == _TAG:
                left += 1
        return self._frame[start : self.at] if self.at - start <= longest else b""

    def _head(self) -> tuple[int, int]:
        """An item's major type, and its value or size."""
        if self.at >= len(self._frame):
            raise MalformedFrame
        major, size = divmod(self._frame[self.at], 32)
        self.at += 1
        if size < 24:
            return major, size
        if size > 27:  # Reserved, or an indefinite length, which DAG-CBOR forbids.
            raise MalformedFrame
        start, self.at = self.at, self.at + 2 ** (size - 24)
        return major, int.from_bytes(self._frame[start : self.at])
