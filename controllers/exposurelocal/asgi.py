"""ASGI's types, and the replies that the server gives by itself."""

from collections.abc import Awaitable, Callable, MutableMapping, Sequence
from typing import Any

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]
Headers = list[tuple[bytes, bytes]]

CALLER_KEY = "swcctl.caller"
"""Where a request's scope holds the Service's target. Nothing that a client sends can set it."""
CALLER_HEADER = b"swcctl-caller"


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
