"""A relay that sends frames of a real relay's size at a given rate, at little cost of its own.

Usage: firehose.py PORT FRAMES_PER_SECOND. A rate of 0 is as fast as the reader takes them.
"""

import asyncio
import sys
import time
from http import HTTPStatus

from websockets.asyncio.server import ServerConnection, serve
from websockets.frames import Frame, Opcode
from websockets.http11 import Request, Response

from swcctl.demo.relay import encode_frame

FIRST_SEQ = 0x10000000
_BATCH = 100


async def stream(connection: ServerConnection) -> None:
    rate, seq, began = int(sys.argv[2]), FIRST_SEQ, time.monotonic()
    operations = [{"action": "create", "path": "app.bsky.feed.like/3kabcdefghijk"}]
    body = {"seq": seq, "time": "2026-01-01T00:00:00Z", "repo": "did:web:a.example", "ops": operations}
    payload = encode_frame({"op": 1, "t": "#commit"}, body | {"blocks": bytes(1450)})
    head, tail = Frame(Opcode.BINARY, payload).serialize(mask=False).split(seq.to_bytes(4))
    while not connection.transport.is_closing():
        connection.transport.write(b"".join(head + n.to_bytes(4) + tail for n in range(seq, seq + _BATCH)))
        seq += _BATCH
        await connection.drain()
        await asyncio.sleep(began + (seq - FIRST_SEQ) / rate - time.monotonic() if rate else 0)


def health(connection: ServerConnection, request: Request) -> Response | None:
    return connection.respond(HTTPStatus.OK, "{}") if request.path.endswith("_health") else None


async def main() -> None:
    async with serve(stream, "127.0.0.1", int(sys.argv[1]), process_request=health, ping_interval=None):
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main())
