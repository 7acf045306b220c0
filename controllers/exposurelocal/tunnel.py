"""The WebSocket half of the reverse proxy. Messages cross one at a time, at the pace of their reader."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import cast

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.frames import CloseCode
from websockets.http11 import Response

from swcctl.controllers.exposurelocal.handlers import Headers, Receive, Scope, Send, reply
from swcctl.controllers.exposurelocal.settings import BaseUrl
from swcctl.controllers.exposurelocal.upstream import (
    CONNECT_TIMEOUT,
    Unreachable,
    for_client,
    in_brief,
    request_target,
    until_first_ends,
)

LONGEST_MESSAGE = 16 * 2**20
_CLOSE_TIMEOUT = 1
# The library's log lines would read as swcctl's own, and hold the clients' headers.
_SILENT = logging.Logger(__name__, level=logging.CRITICAL)


class _ConnectOnce(connect):
    def process_redirect(self, exc: Exception) -> Exception:
        """A redirect is for the client to follow."""
        return exc


async def tunnel(
    upstream: BaseUrl,
    host: str,
    headers: Headers,
    scope: Scope,
    receive: Receive,
    send: Send,
    answered: Callable[[int], None],
) -> None:
    """Proxy one WebSocket. `answered` is called with the status of the upstream's handshake."""
    await receive()  # websocket.connect
    try:
        connection = await _ConnectOnce(
            f"{upstream.scheme.replace('http', 'ws')}://{host}{request_target(scope)}",
            host=upstream.host,
            port=upstream.port,
            additional_headers=[(n.decode(), v.decode("latin-1")) for n, v in _beyond_handshake(headers)],
            subprotocols=scope["subprotocols"] or None,
            user_agent_header=None,
            compression=None,
            proxy=None,
            open_timeout=CONNECT_TIMEOUT,
            # While a slow client holds up reading, a pong cannot be seen.
            ping_timeout=None,
            close_timeout=_CLOSE_TIMEOUT,
            max_size=LONGEST_MESSAGE,
            max_queue=1,
            logger=_SILENT,
        )
    except InvalidStatus as refusal:
        response = refusal.response
        answered(response.status_code)
        return await reply(scope, send, response.status_code, bytes(response.body), _passed_back(response))
    except (WebSocketException, OSError) as error:
        raise Unreachable(in_brief(error)) from error
    async with connection:
        assert connection.response
        answered(connection.response.status_code)
        accept = {"subprotocol": connection.subprotocol, "headers": _passed_back(connection.response)}
        await send({"type": "websocket.accept", **accept})
        await until_first_ends(_to_upstream(receive, connection), _to_client(connection, send))
    return None


async def _to_upstream(receive: Receive, connection: ClientConnection) -> None:
    while (message := await receive())["type"] == "websocket.receive":
        # The other direction may have messages left to deliver, and it will pass the close on.
        with suppress(ConnectionClosed):
            await connection.send(message["bytes"] if message.get("text") is None else message["text"])
    if message["code"] != CloseCode.ABNORMAL_CLOSURE:
        code = cast(int, _sendable(message["code"]))  # Its protocol takes None, though its type does not.
        return await connection.close(code, message.get("reason") or "")
    connection.transport.close()
    try:
        return await asyncio.wait_for(connection.wait_closed(), _CLOSE_TIMEOUT)
    except TimeoutError:
        return connection.transport.abort()


async def _to_client(connection: ClientConnection, send: Send) -> None:
    with suppress(ConnectionClosed):
        async for data in connection:
            with suppress(OSError):  # The client has gone, and the other direction will pass that on.
                await send({"type": "websocket.send", "text" if isinstance(data, str) else "bytes": data})
    code = connection.close_code or CloseCode.ABNORMAL_CLOSURE
    if code != CloseCode.ABNORMAL_CLOSURE:  # Else returning drops the client, as the upstream dropped us.
        with suppress(OSError):
            await send(
                {"type": "websocket.close", "code": _sendable(code), "reason": connection.close_reason}
            )


def _sendable(code: int) -> int | None:
    """The close code to send. 1005 only reports a close with no code, and may not be sent."""
    return None if code == CloseCode.NO_STATUS_RCVD else code


def _passed_back(response: Response) -> Headers:
    raw = response.headers.raw_items()
    return _beyond_handshake(for_client((name.encode(), value.encode("latin-1")) for name, value in raw))


def _beyond_handshake(headers: Headers) -> Headers:
    """The headers without those of the handshake, since each side has its own."""
    return [each for each in headers if not each[0].startswith((b"sec-websocket-", b"content-length"))]
