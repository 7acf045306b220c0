"""Which of a watch's errors are an outage of its shard."""

import math
from collections.abc import Callable
from time import monotonic

from swcctl.model.errors import Forbidden, Throttled, Unavailable, WorldError
from swcctl.model.tasks import TaskFailed
from swcctl.worlds.kcp.shards import Shards, outage
from swcctl.worlds.kubernetes.errors import Expired
from swcctl.worlds.world import Alive, Broken, WatchEvent

LONGEST_RESTART = 180.0
"""For how many seconds after a shard was last found down its refusals are blamed on its start-up."""


class OutageFilter:
    """Passes on the events of one watch, and names the shard in each error that an outage gives."""

    def __init__(self, shards: Shards, shard: Callable[[], str | None]) -> None:
        self._shards, self._shard = shards, shard
        self._streamed_at: float | None = None
        self._is_refused = False

    def __call__(self, event: WatchEvent) -> WatchEvent:
        if not (isinstance(event, Alive | Broken) and (shard := self._shard())):
            return event
        if isinstance(event, Alive):
            self._streamed_at = self._shards.streamed_at[shard] = monotonic()
            self._is_refused = False
            return event
        if _is_outage(event.error):
            self._shards.failed_at[shard] = monotonic()
        elif not isinstance(event.error, Forbidden):
            return event
        elif self._is_refused or not self._may_be_starting(shard):
            self._is_refused = True
            return event
        return Broken(outage(shard, event.error), event.part)

    def _may_be_starting(self, shard: str) -> bool:
        """Whether the shard may be starting, when it refuses everything until it has read its roles.

        A watch that never ran uses the other watches' times.
        """
        streamed_at = self._streamed_at or self._shards.streamed_at.get(shard, -math.inf)
        return self._shards.failed_at.get(shard, -math.inf) > max(streamed_at, monotonic() - LONGEST_RESTART)


def on_shard(shard: str | None, error: WorldError) -> WorldError:
    """A watch's error, naming the shard if it is one that an outage gives."""
    return outage(shard, error) if shard and _is_outage(error) else error


def _is_outage(error: WorldError) -> bool:
    return isinstance(error, Unavailable) and not isinstance(error, Expired | Throttled | TaskFailed)
