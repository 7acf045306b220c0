"""kcp's URLs, routed to one real API server as label selectors.

It exercises our code where there is no kcp, as a front proxy with two shards on ports of their own.
It shows nothing about kcp itself. Names are shared by all its workspaces.
"""

import json
import re
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import httpx
import pytest

from swcctl.controllers.socialweb import RELAY
from swcctl.model.keys import PATH_ANNOTATION
from swcctl.worlds.kcp.server import BINDING, CLUSTER_ANNOTATION, LOGICAL_CLUSTER, SHARD, SLICE
from tests.support.bodies import key_of, manifest
from tests.support.kcp import EXPORTS, trusting
from tests.support.kube import kubeconfig_body
from tests.support.kube_admin import crd_for
from tests.support.proxy import Proxy

_ROUTE = re.compile(r"(?:/shards/(?P<shard>\w+)/[\w.]+)?/clusters/(?P<cluster>[^/]+)(?P<rest>/.*)")
_KINDS = (BINDING, LOGICAL_CLUSTER, SHARD, SLICE)


def id_of(path):
    return path.replace(":", "0")


class KcpDouble:
    def __init__(self, cluster):
        self.cluster = cluster
        self.forbidden = []
        """Patterns of the URL paths that get a 403."""
        self.unserved = []
        """Those that get a 404."""
        self.elsewhere = []
        """The workspaces that get the 404 of a shard that does not have them."""
        self.watched = []
        self.is_tunnel = False
        """Its port leads to the shard `a` instead, which believes that it listens on another."""
        self._shards, self._down, self._proxied = {}, {}, []
        self._closed = threading.Event()
        # Watches outlive their test for a while, so they stay out of the pool that other tests share.
        self._http = httpx.Client(
            base_url=cluster.url,
            verify=trusting(cluster.ca_file),
            headers=cluster.http.headers,
            timeout=120,
            trust_env=False,
        )
        double = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                with suppress(OSError, httpx.HTTPError):
                    double._serve(self)

            do_POST = do_PUT = do_PATCH = do_GET

            def log_message(self, *_):
                pass

        self._front, self._back = (ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2))
        self.links = {shard: Proxy(self._back.server_port) for shard in "ab"}
        self.url = f"http://127.0.0.1:{self._front.server_port}"
        self.kubeconfig = cluster.folder / "kcp-double.kubeconfig"
        self.kubeconfig.write_text(json.dumps(kubeconfig_body({"server": f"{self.url}/clusters/root"}, {})))
        for server in (self._front, self._back):
            server.socket.listen(512)
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._closed.set()
        for link in self.links.values():
            link.close()
        for server in (self._front, self._back):
            server.shutdown()
            server.server_close()
        self._http.close()

    def address(self, shard):
        return f"127.0.0.1:{self.cluster.port if self.is_tunnel else self.links[shard].port}"

    def advertise(self, *shards, export="applications"):
        endpoints = [{"url": f"http://{self.address(shard)}/shards/{shard}/{export}"} for shard in shards]
        self.put(manifest(SLICE, export, status={"endpoints": endpoints}, workspace=EXPORTS))

    def register(self, *shards):
        """Give the shards their names."""
        self.put(*(manifest(SHARD, shard, {"baseURL": f"http://{self.address(shard)}"}) for shard in shards))

    @contextmanager
    def down(self, shard, *, silently=False):
        link = self.links[shard]
        self._down[shard] = silently
        link.freeze(new_too=True) if silently else link.refuse()
        for workspace, connection in () if silently else list(self._proxied):
            if self._shards.get(workspace) == shard:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
        try:
            yield
        finally:
            del self._down[shard]
            link.cut()
            link.restore()

    def schedule(self, path, shard):
        """The front proxy then fails for the workspace while the shard is down."""
        self._shards[path] = shard

    def bind(self, path, shard="a", *, with_path=True):
        self.schedule(path, shard)
        bound = {"boundResources": [{"group": RELAY.group, "resource": RELAY.plural}]}
        body = self._placed(manifest(BINDING, id_of(path), status=bound, workspace=path))
        body["metadata"]["annotations"][PATH_ANNOTATION] = path if with_path else ""
        self.cluster.apply(body)

    def put(self, *bodies):
        self.cluster.apply(*map(self._placed, bodies))

    def remove(self, body):
        key = key_of(body)
        self.cluster.delete(key.kind, key.name)

    def _placed(self, body):
        path, metadata = key_of(body).workspace, body["metadata"]
        labels = {
            **metadata.get("labels", {}),
            "cluster": id_of(path),
            "shard": self._shards.get(path, "none"),
        }
        annotations = {**metadata.get("annotations", {}), CLUSTER_ANNOTATION: id_of(path)}
        return {**body, "metadata": {**metadata, "labels": labels, "annotations": annotations}}

    def _serve(self, request):
        url = urlsplit(request.path)
        content = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        route, params = _ROUTE.fullmatch(url.path), dict(parse_qsl(url.query))
        is_proxy = request.server is self._front and not self.is_tunnel
        if url.path in ("/livez", "/version"):
            return _reply(request, 404 if is_proxy and url.path == "/version" else 200, [b"{}"])
        if is_proxy and route and "watch" in params:
            # Before the check below, so that a shard that goes down meanwhile still ends the stream.
            self._proxied.append((unquote(route["cluster"]), request.connection))
        if is_proxy and route and (shard := self._shards.get(unquote(route["cluster"]))) in self._down:
            return self._closed.wait() if self._down[shard] else _reply(request, 502, [])
        is_misled = not route or (is_proxy and route["shard"])
        if is_misled or any(re.search(pattern, url.path) for pattern in self.forbidden):
            return _reply(request, 403, [b"access denied"])
        if any(re.search(pattern, url.path) for pattern in self.unserved):
            return _reply(request, 404, [b"404 page not found"])
        if (path := unquote(route["cluster"])) in self.elsewhere:
            status = {"message": f'workspaces.tenancy.kcp.io "{path}" not found', "details": {"name": path}}
            return _reply(request, 404, [json.dumps(status).encode()])
        cluster = id_of(path)
        selector = f"shard={route['shard']}" if cluster == "*" else f"cluster={cluster}"
        params["labelSelector"] = ",".join(filter(None, [params.get("labelSelector"), selector]))
        headers = {
            name: request.headers[name] for name in ("Accept", "Content-Type") if name in request.headers
        }
        sending = {"params": params, "headers": headers, "content": content}
        with self._http.stream(request.command, route["rest"], **sending) as response:
            if "watch" in params:
                self.watched.append(url.path)
                return _reply(request, response.status_code, response.iter_bytes())
            body = response.read()
        metadata = json.loads(body).get("metadata", {}) if response.is_success else {}
        if metadata.get("labels", {}).get("cluster", cluster) != cluster:
            return _reply(request, 404, [json.dumps({"details": {"name": metadata["name"]}}).encode()])
        return _reply(request, response.status_code, [body])


def _reply(request, code, chunks):
    request.send_response(code)
    request.end_headers()
    for chunk in chunks:
        request.wfile.write(chunk)


@pytest.fixture(scope="module")
def _with_kcp_kinds(api_server):
    api_server.install_crds(map(crd_for, _KINDS))
    yield
    for kind in _KINDS:
        api_server.remove_crd(kind)


@pytest.fixture
def kcp_double(cluster, _with_kcp_kinds):
    double = KcpDouble(cluster)
    yield double
    double.close()
