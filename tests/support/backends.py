"""Doubles on loopback for the servers that a real API server calls: a kubelet, and an extension server."""

import json
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


class _Backend:
    """Use it in a `with`. `answer` gives a code and a body, or None to keep the request waiting."""

    def __init__(self, cluster):
        closed, answer = threading.Event(), self.answer

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url = urlsplit(self.path)
                if (answered := answer(url.path, dict(parse_qsl(url.query)))) is None:
                    closed.wait()
                    return
                code, body = answered
                is_text = isinstance(body, bytes)
                body = body if is_text else json.dumps(body).encode()
                self.send_response(code)
                self.send_header("Content-Type", "text/plain" if is_text else "application/json")
                self.send_header("Content-Length", len(body))
                self.end_headers()
                with suppress(OSError):
                    self.wfile.write(body)

            def log_message(self, *_):
                pass

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(cluster.folder / "server.crt", cluster.folder / "server.key")
        self._closed, self._server = closed, ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.socket.listen(128)
        self._server.socket = context.wrap_socket(self._server.socket, True, do_handshake_on_connect=False)
        self._server.handle_error = lambda *_: None
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()


class Kubelet(_Backend):
    """Serves logs and nothing else. Give it to `ControlPlane.add_node`."""

    def __init__(self, cluster):
        self.logs, self.previous_logs = {}, {}
        """Bytes by container name, for every Pod. None never answers."""
        self.asked = []
        """Each request's Pod and query."""
        super().__init__(cluster)

    def answer(self, path, query):
        *_, pod, container = path.split("/")
        self.asked.append((pod, query))
        logs = self.previous_logs if query.get("previous") == "true" else self.logs
        if container not in logs:
            return 400, f'previous terminated container "{container}" in pod "{pod}" not found'.encode()
        if logs[container] is None:
            return None
        lines = logs[container].splitlines(keepends=True)[-int(query.get("tailLines", 0)) :]
        return 200, b"".join(lines)[: int(query.get("limitBytes", 2**30))]


class ExtensionServer(_Backend):
    """Serves one kind, of which there are no objects."""

    def __init__(self, cluster, kind):
        self.kind = kind
        self.hangs_on = None
        """The start of the paths that get no answer."""
        super().__init__(cluster)

    def answer(self, path, query):
        kind = self.kind
        if self.hangs_on is not None and path.startswith(self.hangs_on):
            return None
        if path == f"/apis/{kind.api_version}":
            resource = {"name": kind.plural, "kind": kind.name, "namespaced": kind.namespaced}
            resources = [resource | {"singularName": "", "verbs": ["get", "list"]}]
            return 200, {"kind": "APIResourceList", "groupVersion": kind.api_version, "resources": resources}
        if path.endswith(f"/{kind.plural}"):
            return 200, {
                "apiVersion": kind.api_version,
                "kind": f"{kind.name}List",
                "metadata": {},
                "items": [],
            }
        return 404, b"404 page not found"


def api_service(kind, backend=None):
    """The objects that put `backend` behind a kind's group. With none, the APIService dangles."""
    service = {"name": kind.plural, "namespace": "default"}
    spec = {
        "group": kind.group,
        "version": kind.version,
        "service": service | {"port": backend.port if backend else 443},
        "insecureSkipTLSVerify": True,
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
    }
    head = {"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService"}
    bodies = [head | {"metadata": {"name": f"{kind.version}.{kind.group}"}, "spec": spec}]
    if backend:
        loopback = {"type": "ExternalName", "externalName": "127.0.0.1"}
        bodies.insert(0, {"apiVersion": "v1", "kind": "Service", "metadata": service, "spec": loopback})
    return bodies
