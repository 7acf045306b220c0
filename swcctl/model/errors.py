"""Failures that are told to the user in a sentence, never as a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Bad usage, a bad file, or a name that fits nothing."""


class Clash(ValueError):
    """Two tables of one setting contradict each other."""

    def __init__(self, message: str, setting: str, *entries: int) -> None:
        super().__init__(message)
        self.setting, self.entries = setting, entries


class Pending(Exception):
    """The answer to a read is on its way. The reconcile is dropped, and run afresh when it arrives."""


class WorldError(Exception):
    """The world did not do what was asked."""


class Unavailable(WorldError):
    """No answer, or one that says to try again later."""


class Throttled(Unavailable):
    """The server said how long to wait."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


class ShardUnavailable(Unavailable):
    """One kcp shard cannot be read. Its objects are unknown, and those of other shards are unaffected."""

    def __init__(self, shard: str, problem: object) -> None:
        super().__init__(f"shard {shard} is unavailable: {problem}")
        self.shard, self.problem = shard, problem


class NotCollected(Unavailable):
    """The dump does not hold the object, though its cluster may."""


class Forbidden(WorldError):
    """RBAC refused the verb. This says nothing of whether the object exists."""

    def __init__(self, message: str, verb: str = "") -> None:
        super().__init__(message)
        self.verb = verb


class NotServed(WorldError):
    """The server does not know the kind."""


class Conflict(WorldError):
    """The object changed, was recreated or went since it was read."""


class Rejected(WorldError):
    """The server found the request invalid."""


class TooLarge(Rejected):
    """The object would be larger than the server can store."""


def did_you_mean(text: str, known: Iterable[str]) -> str:
    """A suggestion to append to a message, or nothing if no known name is close."""
    matches = get_close_matches(text, sorted(set(known)), n=1)
    return f"; did you mean {matches[0]}?" if matches else ""
