"""The source of handler observations: which handlers exist, and whether their upstreams work."""

import asyncio
import logging
import ssl
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from swcctl.controllers.exposurelocal.handlers import FAILING, REGISTERED, UNREACHABLE, HandlerObservation
from swcctl.controllers.exposurelocal.settings import BaseUrl, ExposureSettings
from swcctl.controllers.exposurelocal.upstream import in_brief
from swcctl.sdk.core import Environment, Pending, Source, Tasks

log = logging.getLogger(__name__)

ROUND = 5.0
PROBE_TIMEOUT = 3.0
_FEWEST_TO_RECOVER, _MOST_TO_RECOVER = 2, 64
"""The good rounds in a row that clear a warning. Each recovery doubles them, so that it does not flap."""
_FAILURES = frozenset({500, 502, 503, 504})


class HandlerTable(Source[HandlerObservation]):
    """The handlers in the settings, and those registered at run time, which take precedence.

    It monitors the upstreams that Exposures use. It imports no app: only the server does that.
    """

    def __init__(
        self, settings: ExposureSettings, environment: Environment, notify: Callable[[str], None]
    ) -> None:
        super().__init__(notify)
        self._environment = environment
        self._configured = {
            entry.id: f"app {entry.app}" if entry.app else f"proxy to {entry.url}"
            for entry in settings.handlers
        }
        self.monitors = {
            entry.id: UpstreamMonitor(entry.url, partial(notify, entry.id))
            for entry in settings.handlers
            if entry.url
        }
        self.sees_requests = False
        """Set by the server, whose proxies report to the monitors."""
        self.on_late_failure: Callable[[Exception], None] | None = None
        """Set by a dashboard. The server then starts only on demand, and this is told if it cannot."""
        self._tasks = Tasks()
        self._monitoring: dict[str, asyncio.Task[None]] = {}
        self._unprobed: set[str] = set()
        """The handlers whose monitor has crashed. No reconcile waits for their probe."""
        self._loop = asyncio.get_running_loop()
        REGISTERED.subscribe(self._changed)

    @property
    def is_empty(self) -> bool:
        return not (self._configured or REGISTERED.apps)

    def observe(self, subject: str, hint: Any = None) -> HandlerObservation:
        if subject in REGISTERED.apps:
            return HandlerObservation("an app registered at run time", checked="requests")
        served_by, monitor = self._configured.get(subject, ""), self.monitors.get(subject)
        if monitor is None or self._environment.offline:
            return HandlerObservation(
                served_by, checked="requests" if self.sees_requests and not monitor else ""
            )
        if subject not in self._monitoring:
            self._monitoring[subject] = self._start(subject, monitor)
        if monitor.checked:
            return HandlerObservation(
                served_by, monitor.trouble, "requests" if self.sees_requests else "connection"
            )
        if self.sees_requests or subject in self._unprobed:  # A route never waits for a probe.
            return HandlerObservation(served_by)
        raise Pending

    def release(self, subject: str) -> None:
        if not self._environment.one_shot and (task := self._monitoring.pop(subject, None)):
            task.cancel()

    async def close(self) -> None:
        REGISTERED.unsubscribe(self._changed)
        for task in self._monitoring.values():
            task.cancel()
        await asyncio.gather(*self._monitoring.values(), return_exceptions=True)

    def _start(self, subject: str, monitor: "UpstreamMonitor") -> asyncio.Task[None]:
        def stop_waiting(_: Exception) -> None:
            self._unprobed.add(subject)
            self.notify(subject)

        work = monitor.check if self._environment.one_shot else monitor.follow
        return self._tasks.keep(f"monitor of the upstream {monitor.url}", work, stop_waiting)

    def _changed(self, handler: str) -> None:
        self._loop.call_soon_threadsafe(self.notify, handler)


class UpstreamMonitor:
    """Whether an upstream works, in words that change seldom enough to be stored in a status.

    The proxy counts good and bad answers here. Each round compares them, and tries a connection if there
    was no good one.
    """

    def __init__(self, url: BaseUrl, changed: Callable[[], None]) -> None:
        self.url, self._changed = url, changed
        self.checked = False
        self.trouble = ""
        self._successes = self._failures = self._good_rounds = 0
        self._last_failure = ""
        self._failing = self._latest_failed = False
        self._to_recover = _FEWEST_TO_RECOVER

    def answered(self, status: int) -> None:
        if status in _FAILURES:
            self.failed(f"it answered with status {status}")
        else:
            self._successes += 1
            self._latest_failed = False

    def failed(self, why: str) -> None:
        self._failures += 1
        self._last_failure, self._latest_failed = why, True

    async def follow(self) -> None:
        while True:
            before = self.trouble
            await self.check()
            if self.trouble != before:
                level = logging.WARNING if self.trouble else logging.INFO
                log.log(level, "the upstream %s %s", self.url, self.trouble or "has recovered")
            await asyncio.sleep(ROUND)

    async def check(self) -> None:
        before = self.checked, self.trouble
        refusal = "" if self._successes else await _probe(self.url)
        if refusal:
            self._failing = False  # The failures are explained, and a probe will show their end.
        elif self._successes or self._failures:
            self._failing = self._failures > self._successes
        else:
            self._failing = self._failing and self._latest_failed
        self._successes = self._failures = 0
        self._update_trouble(
            UNREACHABLE if refusal else FAILING if self._failing else "", refusal or self._last_failure
        )
        self.checked = True
        if (self.checked, self.trouble) != before:
            self._changed()

    def _update_trouble(self, how: str, why: str) -> None:
        """A warning keeps its first wording until enough good rounds clear it, or the trouble gets worse."""
        self._good_rounds = 0 if how and self.trouble.startswith(how) else self._good_rounds + 1
        if self.trouble and self._good_rounds >= self._to_recover:
            self.trouble, self._to_recover = "", min(2 * self._to_recover, _MOST_TO_RECOVER)
        elif self._good_rounds > 2 * _MOST_TO_RECOVER:
            self._to_recover = _FEWEST_TO_RECOVER
        if how and (not self.trouble or (how == UNREACHABLE and self.trouble.startswith(FAILING))):
            self.trouble, self._good_rounds = f"{how}: {why}", 0


async def _probe(url: BaseUrl) -> str:
    """Why no connection can be made; blank if one can. No request is sent, since any might have effects."""
    try:
        async with asyncio.timeout(PROBE_TIMEOUT):
            transport, _ = await asyncio.get_running_loop().create_connection(
                asyncio.Protocol, url.host, url.port, ssl=_tls() if url.scheme == "https" else None
            )
    except TimeoutError:
        return f"no connection in {PROBE_TIMEOUT:g} s"
    except (OSError, UnicodeError) as error:
        return in_brief(error)
    transport.abort()
    return ""


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()
