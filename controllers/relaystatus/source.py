"""The source of relay observations: one follower for each URL, however many objects read it."""

import asyncio
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from swcctl.controllers.relaystatus.observation import RelayObservation
from swcctl.controllers.relaystatus.settings import RelaySettings
from swcctl.model.times import parse_time
from swcctl.sdk.core import Environment, Gauge, Pending, Source, Tasks

# These bring in httpx, websockets and libipld, which a run that observes no relay should not wait for.
if TYPE_CHECKING:
    from swcctl.controllers.relaystatus.follower import Follower
    from swcctl.controllers.relaystatus.probe import Probe

SAMPLES_AT_ONCE = 128


class RelaySource(Source[RelayObservation]):
    """Observes relays.

    A subject is an http(s) URL without a trailing slash, and a hint is its reader's stored cursor.
    """

    def __init__(
        self, settings: RelaySettings, environment: Environment, notify: Callable[[str], None]
    ) -> None:
        super().__init__(notify)
        self._settings = settings
        self._one_shot = environment.one_shot
        self._followers: dict[str, tuple[Follower, asyncio.Task[None]]] = {}
        self._tasks = Tasks()
        self._sample_slots = asyncio.Semaphore(SAMPLES_AT_ONCE)

    def observe(self, subject: str, hint: Any = None) -> RelayObservation:
        follower, _ = self._followers.get(subject) or self._start(subject)
        follower.expect(hint or 0)
        observation = follower.observation()
        if observation is None or follower.refreshing:
            raise Pending
        return observation

    def refresh(self, subject: str) -> None:
        if subject in self._followers and not self._one_shot:
            self._followers[subject][0].refresh()

    def gauges(self) -> Iterator[Gauge]:
        for url, (follower, _) in self._followers.items():
            seen, labels = follower.observation(), {"url": url}
            if seen is None:
                continue
            yield Gauge("swcctl_relay_up", "1 if its health check gives 2xx.", labels, seen.healthy)
            if seen.cursor:
                yield Gauge(
                    "swcctl_relay_cursor", "Sequence number of the newest event.", labels, seen.cursor
                )
            if last := parse_time(seen.last_event_at):
                age = (datetime.now(UTC) - last).total_seconds()
                yield Gauge("swcctl_relay_last_event_age_seconds", "By the event's own time.", labels, age)

    def release(self, subject: str) -> None:
        if subject not in self._followers:
            return
        _, task = self._followers[subject]
        # A finished sample is kept, so that no relay is sampled twice.
        if task.cancel():
            del self._followers[subject]

    async def close(self) -> None:
        self._followers.clear()
        await self._tasks.cancel()

    @cached_property
    def _probe(self) -> "Probe":
        from swcctl.controllers.relaystatus.probe import Probe

        return Probe(self._settings.relay_allow)

    def _start(self, url: str) -> "tuple[Follower, asyncio.Task[None]]":
        from swcctl.controllers.relaystatus.follower import Follower

        follower = Follower(url, self._settings, self._probe, partial(self.notify, url))
        work = partial(follower.sample, self._sample_slots) if self._one_shot else follower.follow
        task = self._tasks.keep(f"follower of {url}", work, follower.crashed)
        self._followers[url] = follower, task
        return follower, task
