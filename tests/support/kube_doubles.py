"""A scripted HTTP server, for the answers that a real API server cannot be made to give."""

import json
import threading
import time
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest

from tests.support.servers import tool

both_transports = pytest.mark.parametrize("transport", ["httpx", "aiohttp"], indirect=True)
HANG = None
"""In place of an answer: keep the request waiting."""


class Seen(NamedTuple):
    at: float
    path: str
    headers: Message
    method: str
    body: bytes


def kubectl(kubeconfig, *args):
    return [tool("kubectl"), f"--kubeconfig={kubeconfig}", *args]


def answer(*lines, code=200, **headers):
    """A body of lines, each bytes or a value to send as JSON. A list repeats its header."""
    body = b"\n".join(line if isinstance(line, bytes) else json.dumps(line).encode() for line in lines)
    return code, {name.replace("_", "-"): value for name, value in headers.items()}, body + b"\n"


class ScriptedServer:
    """Gives its answers in order, and then hangs. An answer may be a function of the request."""

    def __init__(self, *answers, tls=None):
        self.seen = seen = []
        self._closed = closed = threading.Event()
        script = iter(answers)

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                sent = self.rfile.read(int(self.headers["Content-Length"] or 0))
                seen.append(request := Seen(time.monotonic(), self.path, self.headers, self.command, sent))
                if (scripted := next(script, HANG)) is HANG:
                    closed.wait()
                    return
                code, headers, body = scripted(request) if callable(scripted) else scripted
                self.send_response(code)
                for name, value in {"Content-Length": len(body), **headers}.items():
                    for each in value if isinstance(value, list) else [value]:
                        self.send_header(name, str(each))
                self.end_headers()
                self.wfile.write(body)

            do_PUT = do_GET

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            # Each handshake has its own thread, or a client that gives one up would hang the server.
            self._server.socket = tls.wrap_socket(self._server.socket, True, do_handshake_on_connect=False)
            self._server.handle_error = lambda *_: None
        self.port = self._server.server_port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()
