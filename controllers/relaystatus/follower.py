"""Keeping one relay URL observed: its health check and its event stream, together."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from swcctl.controllers.relaystatus.observation import RelayError, RelayObservation
from swcctl.controllers.relaystatus.probe import Probe, Route
from swcctl.controllers.relaystatus.settings import RelaySettings
from swcctl.controllers.relaystatus.stream import Stream
from swcctl.sdk.core import Tasks

FIRST_RETRY = 0.5
LONGEST_SAMPLE = 4.8

_LONGEST_RECONNECT = 30.0
# A stream that lasted this long was working, so its loss starts the backoff afresh.
_STEADY = 10.0
# After a restart, an observation made before the stream's first cursor would blank the stored one.
_RESUME_GRACE = 5.0


class Follower:
    """Observes one relay.

    Run `follow` or `sample`, and again if it raises. It calls `notify` for a reconcile.
    """

    def __init__(self, url: str, settings: RelaySettings, probe: Probe, notify: Callable[[], None]) -> None:
        self._url = url
        self._settings = settings
        self._probe = probe
        self._notify = notify
        self._stream = Stream(self._stream_changed)
        self._route: Route | None = None
        self._reply = 0
        self._error = ""
        self._sampled = self._down = False
        self._requests = self._answered = 0
        """How many refreshes were asked for, and how many of those before the last health check began."""
        self._announced: object = None
        self._resuming = self._graced = False
        self._reachable = asyncio.Event()
        self._check_now = asyncio.Event()
        self._stream_updated = asyncio.Event()

    def expect(self, stored_cursor: int) -> None:
        """Note the cursor in an object's status. It matters only until the first event is seen."""
        if stored_cursor > 0 and not self._stream.events:
            self._stream.expect(stored_cursor)
            self._resuming = self._resuming or self._announced is None

    @property
    def refreshing(self) -> bool:
        return self._answered < self._requests

    def refresh(self) -> None:
        """Check health now. What the stream has shown is up to date already."""
        if not self._down:
            self._requests += 1
            self._check_now.set()

    def crashed(self, failure: Exception) -> None:
        """Report the crash in place of what was seen, until the next health check."""
        self._error, self._route, self._down = str(failure), None, True
        self._reachable.clear()
        self._stream_updated.clear()
        self._stream.current = False
        self._answered, self._announced = self._requests, "crashed"
        self._notify()

    def observation(self) -> RelayObservation | None:
        """None until the first health check has been announced."""
        if self._announced is None:
            return None
        if self._error:
            return RelayObservation(error=self._error, sampled=self._sampled)
        return RelayObservation(
            reply=self._reply,
            cursor=self._stream.cursor,
            events=self._stream.events,
            last_event_at=self._stream.last_event_at,
            stream_error=self._stream.error,
            sampled=self._sampled,
        )

    async def follow(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keep_checking())
            if self._settings.relay_source == "stream":
                tasks.create_task(self._keep_streaming())
                await asyncio.sleep(_RESUME_GRACE)
            self._graced = True
            self._announce()

    async def sample(self, slots: asyncio.Semaphore) -> None:
        self._sampled = self._graced = True
        async with slots:
            deadline = asyncio.get_running_loop().time() + LONGEST_SAMPLE
            await self._check()
            if self._route and self._settings.relay_source == "stream":
                await self._sample_stream(self._route, deadline)
        self._announce()

    async def _sample_stream(self, route: Route, deadline: float) -> None:
        try:
            async with asyncio.timeout_at(deadline), asyncio.TaskGroup() as tasks:
                following = tasks.create_task(self._stream.follow(route))
                await self._stream_updated.wait()
                following.cancel()
        except TimeoutError:
            self._stream.error = "the newest event was not reached in time"

    async def _check(self) -> None:
        try:
            self._reply, self._route = await self._probe.check(self._url)
        except RelayError as error:
            self._error, self._route = str(error), None
            self._reachable.clear()
        else:
            self._error = ""
            self._reachable.set()

    async def _keep_checking(self) -> None:
        refresh = self._settings.relay_refresh
        failures, self._down = 0, False
        while True:
            self._check_now.clear()
            requests = self._requests
            await self._check()
            awaited, self._answered = self._answered < requests, requests
            self._announce()
            if awaited:
                self._notify()
            failures = failures + 1 if self._error else 0
            with suppress(TimeoutError):
                async with asyncio.timeout(
                    Tasks.backoff(failures, FIRST_RETRY, refresh) if failures else refresh
                ):
                    await self._check_now.wait()

    async def _keep_streaming(self) -> None:
        clock = asyncio.get_running_loop().time
        failures = 0
        while True:
            while self._route is None:
                await self._reachable.wait()
            began = clock()
            await self._stream.follow(self._route)
            self._check_now.set()
            failures = 1 if clock() - began > _STEADY else failures + 1
            await asyncio.sleep(Tasks.backoff(failures, FIRST_RETRY, _LONGEST_RECONNECT))

    def _stream_changed(self) -> None:
        if self._sampled:
            self._stream_updated.set()
        else:
            self._announce()

    def _announce(self) -> None:
        stream = self._stream
        gist = "unreachable" if self._error else (self._reply, stream.cursor > 0, bool(stream.error))
        awaits_cursor = self._resuming and not self._graced and gist == (200, False, False)
        too_early = awaits_cursor or not (self._error or self._reply)
        if gist != self._announced and not too_early:
            self._announced = gist
            self._notify()
