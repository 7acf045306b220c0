"""A scripted HTTP server, for the answers that a real API server cannot be made to give."""

import json
import threading
import time
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest

both_transports = pytest.mark.parametrize("transport", ["direct", "aiohttp"], indirect=True)
HANG = None
"""In place of an answer: keep the request waiting."""


class Seen(NamedTuple):
    at: float
    path: str
    headers: Message


def answer(*lines, code=200, **headers):
    """A body of lines, each bytes or a value to send as JSON."""
    body = b"\n".join(line if isinstance(line, bytes) else json.dumps(line).encode() for line in lines)
    return code, {name.replace("_", "-"): value for name, value in headers.items()}, body + b"\n"


class ScriptedServer:
    """Gives its answers in order, and then hangs."""

    def __init__(self, *answers):
        self.seen = seen = []
        self._closed = closed = threading.Event()
        script = iter(answers)

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                seen.append(Seen(time.monotonic(), self.path, self.headers))
                if (scripted := next(script, HANG)) is HANG:
                    closed.wait()
                    return
                code, headers, body = scripted
                self.send_response(code)
                for name, value in {"Content-Length": len(body), **headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()
