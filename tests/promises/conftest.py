import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from tests.promises.kit import GIVEN
from tests.support.servers import tool
from tests.support.vault import Vault

POLICY = """
path "identity/oidc/key/promised" { capabilities = ["create", "read", "update"] }
path "identity/oidc/role/" { capabilities = ["list"] }
path "identity/oidc/role/guest-*" { capabilities = ["create", "read", "update", "delete"] }
path "sys/policies/acl/" { capabilities = ["list"] }
path "sys/policies/acl/guest-*" { capabilities = ["read", "update", "delete"] }
path "sys/capabilities-self" { capabilities = ["update"] }
"""
"""What the release told users to grant its token."""


class AlwaysWell(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"well")

    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def upstream():
    """The URL of a stand-in for a relay's health check, and for a server to proxy to."""
    with ThreadingHTTPServer(("127.0.0.1", 0), AlwaysWell) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, upstream):
    """Each test runs in a copy of given/."""
    for file in GIVEN.glob("*.*"):
        (tmp_path / file.name).write_text(file.read_text().replace("http://relay.invalid", upstream))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def _openbao(tmp_path_factory):
    with Vault(tmp_path_factory.mktemp("openbao"), tool, tls=True) as server:
        yield server


@pytest.fixture
def openbao(_openbao, folder):
    """A real server, empty, which swcctl.toml now names."""
    settings = folder / "swcctl.toml"
    settings.write_text(settings.read_text().replace("https://openbao.invalid", _openbao.url))
    (folder / "token").write_text(_openbao.token(POLICY))
    shutil.copy(_openbao.ca_file, folder / "ca.pem")
    yield _openbao
    _openbao.wipe()


@pytest.fixture
def world(cluster, folder, monkeypatch):
    """A real API server that holds world.yaml, and that KUBECONFIG names."""
    forget_leases_and_events(cluster)
    cluster.apply(*yaml.safe_load_all((folder / "world.yaml").read_text()))
    monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig))
    yield cluster
    forget_leases_and_events(cluster)


def forget_leases_and_events(cluster):
    for namespace in ("default", "kube-public"):
        cluster.http.delete(f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases")
    cluster.http.delete("/api/v1/namespaces/default/events")
