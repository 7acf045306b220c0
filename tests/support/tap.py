"""Plain HTTP in front of a real API server, to see the method of each request. It cannot carry a watch."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.kube import kubeconfig_body


@contextmanager
def tapped(cluster, kubeconfig):
    """Writes a kubeconfig with an admin's rights, and yields the list of (method, path)."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            seen.append((self.command, self.path))
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {
                name: self.headers[name] for name in ("Accept", "Content-Type") if name in self.headers
            }
            answer = cluster.http.request(self.command, self.path, content=body, headers=headers)
            self.send_response(answer.status_code)
            self.send_header("Content-Length", len(answer.content))
            self.end_headers()
            self.wfile.write(answer.content)

        do_GET = do_PUT = do_POST = do_PATCH = do_DELETE = forward

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        kubeconfig.write_text(
            json.dumps(kubeconfig_body({"server": f"http://127.0.0.1:{server.server_port}"}, {}))
        )
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield seen
        finally:
            server.shutdown()
