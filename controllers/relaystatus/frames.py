"""Frames of `com.atproto.sync.subscribeRepos`: two DAG-CBOR maps, a header and then a body."""

import re

from libipld import decode_dag_cbor_multi

from swcctl.controllers.relaystatus.failures import RelayError, excerpt
from swcctl.model.times import format_time, parse_time

LARGEST_FRAME = 5 * 2**20
LARGEST_SEQ = 2**53 - 1

_MESSAGE, _ERROR = 1, -1
_SEQUENCED = ("#commit", "#sync", "#identity", "#account")
_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,20})?(Z|[+-]\d\d:\d\d)", re.ASCII)


class MalformedFrame(RelayError):
    def __init__(self) -> None:
        super().__init__("the relay sent a malformed frame")


class FutureCursor(RelayError):
    """The relay has not reached the cursor that was asked for."""


def parse_frame(frame: bytes) -> tuple[int, object] | None:
    """An event's `seq` and unchecked `time`, or None for a frame to skip.

    Raises RelayError for a frame that ends the connection: an error, or a malformed one.
    """
    try:
        header, body = decode_dag_cbor_multi(frame)
    except (ValueError, RecursionError) as error:
        raise MalformedFrame from error
    if type(header) is not dict or type(body) is not dict:
        raise MalformedFrame
    op = header.get("op")
    if op == _MESSAGE and header.get("t") in _SEQUENCED:
        seq = body.get("seq")
        if type(seq) is int and 0 < seq <= LARGEST_SEQ:
            return seq, body.get("time")
    elif op == _ERROR:
        name = body.get("error")
        words = ": ".join(part for part in (name, body.get("message")) if part and isinstance(part, str))
        failure = FutureCursor if name == "FutureCursor" else RelayError
        raise failure(f"the relay sent {excerpt(words) or 'an error'}")
    return None


def event_time(time: object) -> str:
    """A frame's `time` as a status may hold it, or blank if it is not RFC 3339."""
    moment = parse_time(time) if isinstance(time, str) and _RFC_3339.fullmatch(time) else None
    return format_time(moment) if moment else ""
