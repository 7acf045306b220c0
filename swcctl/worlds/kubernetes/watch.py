"""Lists, then watches for ever, and resumes a watch that breaks.

A watch is `Unlisted` or `Following` a resourceVersion, and each step is one list or one stream.
A failure keeps the version, so the server replays what was missed; when it no longer can, the watch
lists again. Streams are kept short: the server ends each on time, so a longer silence is a dead link,
whatever TCP believes.
"""

import asyncio
import logging
import random
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass

import msgspec

from swcctl.model.errors import Forbidden, NotServed, Throttled, Unavailable, WorldError
from swcctl.model.objects import Shape
from swcctl.model.tasks import doubling, supervise
from swcctl.worlds.kubernetes.errors import Action, Expired, NotFound, refusal
from swcctl.worlds.kubernetes.resources import UNDECODABLE, Resources, media_type
from swcctl.worlds.world import Alive, Broken, Changed, Deleted, Emit, Listed, Selection

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Timings:
    """Seconds. A silent link is noticed within `longest_stream + grace`."""

    shortest_stream: int = 35
    longest_stream: int = 50
    grace: float = 10
    first_backoff: float = 0.8
    longest_backoff: float = 30
    backoff_reset: float = 120
    steady_stream: float = 10
    """A stream that stayed open this long was working, so its loss starts the backoff afresh."""
    unserved_poll: float = 5
    hasty_close: float = 1
    """An empty stream that ends sooner than this has failed."""


@dataclass(frozen=True, slots=True)
class Unlisted:
    """The state in which a list is needed: nothing is known, or the watch cannot be resumed."""

    expired: bool = False


@dataclass(slots=True)
class Following:
    version: str
    just_relisted: bool = False


State = Unlisted | Following


class _Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


class _Version(Shape, frozen=True):
    resource_version: str


class _Bookmark(Shape, frozen=True):
    metadata: _Version


_decode_event = msgspec.json.Decoder(_Event).decode


class Watch:
    def __init__(
        self,
        resources: Resources,
        selection: Selection,
        emit: Emit,
        *,
        part: str = "",
        timings: Timings | None = None,
    ) -> None:
        self._resources = resources
        self._selection = selection
        self._emit = emit
        self._part = part
        self._timings = timings or Timings()
        self._action = Action("watch", selection.kind.resource)
        self._failures = 0
        self._failed_at = 0.0

    def start(self) -> asyncio.Task[None]:
        """Run in the background. Should it raise, it reports itself as broken and lists again."""
        return supervise(str(self._action).replace(" ", " of "), self.run, self._report)

    async def run(self) -> None:
        """Watch until cancelled."""
        state: State = Unlisted()
        while True:
            try:
                state = await self._step(state)
            except WorldError as error:
                state = await self._recover(state, error)

    async def _step(self, state: State) -> State:
        if isinstance(state, Unlisted):
            snapshot = await self._resources.list(self._selection)
            self._emit(Listed(snapshot.objects, self._part))
            return Following(snapshot.version, just_relisted=state.expired)
        await self._follow(state)
        return Following(state.version)

    async def _recover(self, state: State, error: WorldError) -> State:
        # Expiry is routine, even of a first list, which may be older than a watch cache that it started.
        if isinstance(error, Expired) and isinstance(state, Following) and not state.just_relisted:
            return Unlisted(expired=True)
        self._report(error)
        if isinstance(error, NotServed | NotFound):
            await asyncio.sleep(self._timings.unserved_poll)
            return Unlisted()
        await asyncio.sleep(self._backoff(error))
        if isinstance(error, Expired | Forbidden) or isinstance(state, Unlisted):
            return Unlisted(expired=isinstance(error, Expired))
        return Following(state.version)

    def _report(self, error: WorldError) -> None:
        self._emit(Broken(error, self._part))

    async def _follow(self, state: Following) -> None:
        """One stream. `state` advances with each event, so that a failure loses no ground."""
        timings = self._timings
        seconds = random.randint(timings.shortest_stream, timings.longest_stream)
        url, params = self._resources.query(self._selection)
        params |= {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": state.version,
            "timeoutSeconds": seconds,
        }
        started, start_version = time.monotonic(), state.version
        accept = media_type(self._selection.kind)
        stream = self._resources.client.stream(
            url, self._action, params=params, silence=seconds + timings.grace, accept=accept
        )
        async with stream as chunks:
            self._emit(Alive(self._part))
            opened = time.monotonic()
            try:
                async for line in split_lines(chunks):
                    if version := self._deliver(line):
                        state.version, state.just_relisted = version, False
            finally:
                if time.monotonic() - opened >= timings.steady_stream:
                    self._failures = 0
        if state.version == start_version and time.monotonic() - started < timings.hasty_close:
            raise Unavailable(f"cannot {self._action} on {self._resources.server}: the stream ended at once")

    def _deliver(self, line: bytes) -> str | None:
        """Emit one line's event, and return the version that it reached."""
        kind = self._selection.kind
        event: Alive | Changed | Deleted
        try:
            sent = _decode_event(line)
            if sent.type == "ERROR":
                raise refusal(self._resources.server, self._action, bytes(sent.object))
            if sent.type == "BOOKMARK":
                version = msgspec.json.decode(sent.object, type=_Bookmark).metadata.resource_version
                event = Alive(self._part)
            else:
                obj = self._resources.wrap(kind, bytes(sent.object))
                version = obj.meta.resource_version
                event = Deleted(obj, self._part) if sent.type == "DELETED" else Changed(obj, self._part)
        except UNDECODABLE as error:
            log.warning("skipped a change to %s that cannot be read: %s", kind.resource, error)
            return None
        self._emit(event)
        return version

    def _backoff(self, error: WorldError) -> float:
        timings, now = self._timings, time.monotonic()
        self._failures = 1 if now - self._failed_at > timings.backoff_reset else self._failures + 1
        self._failed_at = now
        wait = doubling(self._failures, timings.first_backoff, timings.longest_backoff) * random.uniform(1, 2)
        asked = min(error.seconds, timings.backoff_reset) if isinstance(error, Throttled) else 0
        return max(wait, asked)


async def split_lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Whole, non-empty lines. Splitting text instead would also break at U+2028 inside a JSON string."""
    pending: list[bytes] = []
    async for chunk in chunks:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            if line := b"".join([*pending, end]):
                yield line
            pending.clear()
        pending.append(rest)
