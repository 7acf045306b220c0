"""Handlers' names, and the ones that this process's own code has registered."""

import threading
from collections.abc import Callable
from typing import ClassVar, Literal

from swcctl.controllers.exposurelocal.asgi import App
from swcctl.model.keys import is_workspace_path
from swcctl.runtime.reads import Observation, Result

DEFAULT_HANDLER = "http"
UNREACHABLE, FAILING = "cannot be reached", "is failing"
"""How the words for an upstream's trouble begin."""


def handler_id(workspace: str, kind: str, name: str, handler: str) -> str:
    return f"{workspace}/{kind}/{name}/{handler or DEFAULT_HANDLER}"


def checked_id(workspace: str, kind: str, name: str, handler: str) -> str:
    """An id to register under. No part has a slash, so no two targets share one. Raises ValueError."""
    if not is_workspace_path(workspace):
        raise ValueError(f"workspace {workspace!r} is not a path such as root:team")
    for field, value in (("kind", kind), ("name", name), ("handler", handler or DEFAULT_HANDLER)):
        if not value or value != value.strip() or "/" in value:
            raise ValueError(
                f"{field} is {value!r}; it must be a name, with no slash and no blanks around it"
            )
    return handler_id(workspace, kind, name, handler)


class HandlerObservation(Observation, frozen=True, forbid_unknown_fields=True):
    source: ClassVar[str] = "handler"
    noun: ClassVar[str] = "Handler"

    served_by: str = ""
    """What answers, in a few words. Blank if there is no such handler."""
    trouble: str = ""
    """What is wrong with its upstream, such as `cannot be reached: Connection refused`."""
    checked: Literal["", "connection", "requests"] = ""
    """How much is known of its upstream. Only the process that serves it sees requests."""

    def outcome(self) -> tuple[Result, str]:
        detail = f"{self.served_by}, which {self.trouble}" if self.trouble else self.served_by
        return (Result.FOUND if self.served_by else Result.MISSING), detail


class Registry:
    """Safe from any thread. Listeners are called with an id, in the thread that changed it."""

    def __init__(self) -> None:
        self.apps: dict[str, App] = {}
        """Read without the lock: one dictionary operation is atomic."""
        self._listeners: list[Callable[[str], None]] = []
        # Reentrant, since a signal handler may call in while its thread holds it.
        self._lock = threading.RLock()

    def put(self, handler: str, app: App) -> None:
        with self._lock:
            self.apps[handler] = app
            self._tell(handler)

    def remove(self, handler: str) -> bool:
        with self._lock:
            removed = self.apps.pop(handler, None) is not None
            if removed:
                self._tell(handler)
            return removed

    def subscribe(self, listener: Callable[[str], None]) -> None:
        with self._lock:
            self._listeners.append(listener)

    def unsubscribe(self, listener: Callable[[str], None]) -> None:
        """The listener is never called after this returns."""
        with self._lock:
            self._listeners = [each for each in self._listeners if each != listener]

    def _tell(self, handler: str) -> None:
        for listener in self._listeners:
            listener(handler)


REGISTERED = Registry()
