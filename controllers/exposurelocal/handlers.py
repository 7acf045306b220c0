"""Handlers, which are ASGI apps: their types, their ids, and those that are registered at run time."""

import threading
from collections.abc import Awaitable, Callable, MutableMapping, Sequence
from typing import Any, ClassVar, Literal

from swcctl.model.keys import is_workspace_path
from swcctl.sdk.core import Observation

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]
Headers = list[tuple[bytes, bytes]]

CALLER_KEY = "swcctl.caller"
"""Where a request's scope holds the Service's target. Nothing that a client sends can set it."""
CALLER_HEADER = b"swcctl-caller"

DEFAULT_HANDLER = "http"
UNREACHABLE, FAILING = "cannot be reached", "is failing"
"""How `HandlerObservation.trouble` begins."""


async def reply(
    scope: Scope, send: Send, status: int, body: bytes, headers: Sequence[tuple[bytes, bytes]]
) -> None:
    """A whole response to a request, or to a WebSocket handshake."""
    kind = "http.response" if scope["type"] == "http" else "websocket.http.response"
    length = (b"content-length", b"%d" % len(body))
    await send({"type": f"{kind}.start", "status": status, "headers": [*headers, length]})
    await send({"type": f"{kind}.body", "body": body})


async def refuse(scope: Scope, send: Send, status: int, why: str) -> None:
    await reply(scope, send, status, f"{why}\n".encode(), [(b"content-type", b"text/plain; charset=utf-8")])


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
    """What is wrong with the handler's upstream, such as `cannot be reached: Connection refused`."""
    checked: Literal["", "connection", "requests"] = ""
    """How much is known of its upstream. Only the process that serves it sees requests."""

    def outcome(self) -> tuple[str, str]:
        detail = f"{self.served_by}, which {self.trouble}" if self.trouble else self.served_by
        return ("found" if self.served_by else "missing"), detail


class Registry:
    """Apps by handler id, safe to use from any thread. Listeners are called in the changing thread."""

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
