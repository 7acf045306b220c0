"""The handler table: the handlers of the settings, under those registered at run time."""

import asyncio
from collections.abc import Callable
from typing import Any

from controllers.exposurelocal.handlers import REGISTERED, HandlerObservation
from controllers.exposurelocal.settings import ExposureSettings
from controllers.runtime.outside import Source


class HandlerTable(Source[HandlerObservation]):
    """It imports no app and contacts no upstream. Only the server does."""

    def __init__(self, settings: ExposureSettings, notify: Callable[[str], None]) -> None:
        super().__init__(notify)
        self._configured = {
            entry.id: f"app {entry.app}" if entry.app else f"proxy to {entry.url}"
            for entry in settings.handlers
        }
        self._loop = asyncio.get_running_loop()
        REGISTERED.subscribe(self._changed)

    def observe(self, subject: str, hint: Any = None) -> HandlerObservation:
        if subject in REGISTERED.apps:
            return HandlerObservation("an app registered at run time")
        return HandlerObservation(self._configured.get(subject, ""))

    async def close(self) -> None:
        REGISTERED.unsubscribe(self._changed)

    def _changed(self, handler: str) -> None:
        self._loop.call_soon_threadsafe(self.notify, handler)
