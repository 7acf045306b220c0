"""Each relay's cursor and rate, sampled once a second from the relay source."""

import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from controllers.explain.standing import Standing
from controllers.model.keys import Key
from controllers.model.times import format_age
from controllers.relaystatus.observation import RelayObservation
from controllers.relaystatus.types import RELAY_STATUS
from controllers.runtime import verdicts
from controllers.runtime.engine import Waiting
from controllers.runtime.outside import Pending
from controllers.runtime.reads import Subject
from swcctl.tui.live import Live

_REMEMBERED = 60
_QUIET = 3


@dataclass
class Pulse:
    url: str
    state: str = "not followed"
    flowing: bool = False
    """Whether `cursor` is the relay's newest, and not only the last that is known."""
    cursor: int = 0
    last_event_at: str = ""
    rates: deque[float] = field(default_factory=lambda: deque(maxlen=_REMEMBERED))
    _heard_at: float = 0
    _counted: tuple[int, float] | None = None

    def take(self, seen: RelayObservation) -> None:
        self.cursor, self.last_event_at = seen.cursor or self.cursor, seen.last_event_at or self.last_event_at
        problem = seen.error or seen.stream_error
        self.flowing = bool(seen.cursor) and not problem
        self.state = "streaming" if self.flowing else f"no stream: {problem}" if problem else "no events yet"
        now = time.monotonic()
        # The frames of a first replay are old, and no measure of the rate.
        if self._counted:
            self.rates.append(max(seen.events - self._counted[0], 0) / (now - self._counted[1]))
        if self._counted is None or seen.events != self._counted[0]:
            self._heard_at = now
        # A relay that hangs looks like a quiet one until a ping goes unanswered.
        if self.flowing and now - self._heard_at > _QUIET:
            self.state = f"quiet for {format_age(now - self._heard_at)}"
        self._counted = (seen.events, now) if self.flowing or self._counted else None


class Pulses:
    """Where the controller runs elsewhere, only the relays in sight are followed, and only while they are."""

    def __init__(self, live: Live) -> None:
        self._live = live
        self._reconciler = live.session.engine.reconcilers[RELAY_STATUS]
        self._by_url: dict[str, Pulse] = {}
        self.of: dict[Key, Pulse] = {}

    def sample(self, rows: Iterable[Standing]) -> None:
        before, self._by_url, self.of = self._by_url, {}, {}
        for row in rows:
            url, recorded = self._subject(row)
            if url and url not in self._by_url:
                self._by_url[url] = before.pop(url) if url in before else Pulse(url)
                self._observe(self._by_url[url], row, recorded)
            self.of[row.object.key] = self._by_url[url] if url else Pulse("", "no URL")
        source = self._reconciler.around.source
        if source and not self._live.service:
            for url in before:
                source.release(url)

    def _subject(self, row: Standing) -> tuple[str, bool]:
        trace = self._reconciler.decide_offline(row.object)
        for read in () if isinstance(trace, Waiting) else trace.reads:
            if isinstance(read.topic, Subject):
                return read.topic.name, read.observation is not None
        return "", False

    def _observe(self, pulse: Pulse, row: Standing, recorded: bool) -> None:
        around = self._reconciler.around
        # A manager releases what it follows, and could not release what the dashboard had started.
        unread = self._live.service and (row.managed_by or verdicts.is_paused(row.object))
        if recorded or unread or not around.source or around.settings.relay_source != "stream":
            pulse.flowing, pulse.state = False, "recorded" if recorded else "not followed"
            return
        stored = row.object.status().get("cursor")
        try:
            if seen := around.source.observe(pulse.url, stored if isinstance(stored, int) else 0):
                pulse.take(seen)
        except Pending:
            pulse.state = "connecting"
