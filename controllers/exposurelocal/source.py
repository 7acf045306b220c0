"""The handler table: the handlers of the settings, under those registered at run time."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from swcctl.controllers.exposurelocal.handlers import REGISTERED, HandlerObservation
from swcctl.controllers.exposurelocal.monitor import UpstreamMonitor
from swcctl.controllers.exposurelocal.settings import ExposureSettings
from swcctl.model.errors import Pending
from swcctl.model.tasks import supervise
from swcctl.runtime.external import Source
from swcctl.runtime.options import Environment


class HandlerTable(Source[HandlerObservation]):
    """It imports no app, which only the server does. It monitors the upstreams that Exposures use."""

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
        self._monitoring: dict[str, asyncio.Task[None]] = {}
        self._unprobed: set[str] = set()
        """Those whose monitor has raised, so that no reconcile waits on it."""
        self._loop = asyncio.get_running_loop()
        REGISTERED.subscribe(self._changed)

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

    def _start(self, subject: str, monitor: UpstreamMonitor) -> asyncio.Task[None]:
        def stop_waiting(_: Exception) -> None:
            self._unprobed.add(subject)
            self.notify(subject)

        work = monitor.check if self._environment.one_shot else monitor.follow
        return supervise(f"monitor of the upstream {monitor.url}", work, stop_waiting)

    def _changed(self, handler: str) -> None:
        self._loop.call_soon_threadsafe(self.notify, handler)
