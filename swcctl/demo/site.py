"""The sample world's handler. It says what it was asked, and echoes a WebSocket's messages."""

from swcctl.controllers.exposurelocal.handlers import CALLER_KEY, Receive, Scope, Send, reply


async def app(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "websocket":
        await receive()
        await send({"type": "websocket.accept"})
        while (message := await receive())["type"] == "websocket.receive":
            await send({**message, "type": "websocket.send"})
        return
    target = scope[CALLER_KEY]
    text = f"Hello from {target.kind}/{target.name} in {target.workspace}. You asked for {scope['path']!r}.\n"
    await reply(scope, send, 200, text.encode(), [(b"content-type", b"text/plain; charset=utf-8")])
