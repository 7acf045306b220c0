"""A real kcp on loopback with several shards, behind its front proxy."""

import json
import secrets
import shutil
import signal
from contextlib import contextmanager

import httpx
import pytest

from tests.support.certificates import Authority
from tests.support.daemons import Daemon, free_ports
from tests.support.kcp import ADMIN, TENANT, Kcp, role_binding, trusting
from tests.support.kube import kubeconfig_body
from tests.support.servers import refuse_if_quick
from tests.support.waiting import until

BETA = "beta"
FAR = "root:far"
"""It is on the shard BETA, and the workspaces of `Kcp` are on the shard `root`."""

_GROUPS = {
    ADMIN: "system:kcp:admin",
    "shard": "system:masters",
    "internal": "system:kcp:logical-cluster-admin",
    "external": "system:kcp:external-logical-cluster-admin",
}


class Shard:
    def __init__(self, kcp, name):
        self.name, self._kcp = name, kcp
        self.port, *self._etcd_ports = free_ports(3)
        self.url = f"https://127.0.0.1:{self.port}"
        self.daemon = None

    def launch(self):
        kcp, folder = self._kcp, self._kcp.folder
        argv = [
            kcp.programs["kcp"],
            "start",
            f"--shard-name={self.name}",
            f"--root-directory={folder / self.name}",
            f"--secure-port={self.port}",
            f"--embedded-etcd-client-port={self._etcd_ports[0]}",
            f"--embedded-etcd-peer-port={self._etcd_ports[1]}",
            f"--shard-external-url={kcp.url}",
            f"--shard-client-cert-file={folder / 'shard.crt'}",
            f"--shard-client-key-file={folder / 'shard.key'}",
            f"--shard-virtual-workspace-ca-file={folder / 'ca.crt'}",
            f"--logical-cluster-admin-kubeconfig={kcp.login('internal', self.url)}",
            f"--external-logical-cluster-admin-kubeconfig={kcp.login('external', kcp.url)}",
            f"--requestheader-client-ca-file={folder / 'proxy-ca.crt'}",
            "--requestheader-username-headers=X-Remote-User",
            "--requestheader-group-headers=X-Remote-Group",
            "--requestheader-extra-headers-prefix=X-Remote-Extra-",
            *kcp.serving_flags,
        ]
        if self.name != "root":
            # The root shard has the cache server, through which shards learn of one another's exports.
            root = kcp.login("shard", kcp.shards["root"].url)
            argv += [f"--root-shard-kubeconfig-file={root}", f"--cache-kubeconfig={root}"]
        self.daemon = Daemon(argv, folder / f"{self.name}.log")

    def start(self):
        self.launch()
        self.wait()

    def wait(self):
        self.daemon.wait_until(lambda: self._kcp.answers(f"{self.url}/readyz"))

    @contextmanager
    def stopped(self):
        """Its port refuses connections."""
        self.daemon.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        """Its port takes connections, and says nothing."""
        self.daemon.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.daemon.process.send_signal(signal.SIGCONT)
            self.wait()


class ShardedKcp(Kcp):
    def __init__(self, folder, programs):
        super().__init__(folder, programs["kcp"])
        self.programs, self.shards = programs, {}
        self._ca_file = folder / "ca.crt"
        self._tokens |= {user: secrets.token_hex(16) for user in _GROUPS}
        self._daemon = None
        self.serving_flags = [
            "--bind-address=127.0.0.1",
            f"--tls-cert-file={folder / 'server.crt'}",
            f"--tls-private-key-file={folder / 'server.key'}",
            f"--client-ca-file={self._ca_file}",
            f"--token-auth-file={folder / 'tokens.csv'}",
        ]

    def start(self):
        self._write_credentials()
        root = self.shards["root"] = Shard(self, "root")
        root.start()
        self._start_front_proxy(root)
        self.add_shard(BETA)

    def add_shard(self, name):
        shard = self.shards[name] = Shard(self, name)
        shard.start()
        return shard

    def furnish(self):
        super().furnish()
        self.make(FAR, shard=BETA)
        self.at(FAR).apply(role_binding("cluster-admin", TENANT))

    def close(self):
        for daemon in filter(None, [self._daemon, *(shard.daemon for shard in self.shards.values())]):
            daemon.stop()
        for admin in self._admins.values():
            admin.http.close()

    def wipe(self):
        until(lambda: self.at(FAR).http.get("/api").is_success)
        super().wipe()

    def login(self, user, server):
        """A kubeconfig for one of kcp's own parts, which look for a context of this name."""
        cluster = {"server": server, "certificate-authority": str(self._ca_file)}
        path = self.folder / f"{user}-{secrets.token_hex(4)}.kubeconfig"
        path.write_text(json.dumps(kubeconfig_body(cluster, {"token": self._tokens[user]}, "shard-base")))
        return path

    def answers(self, url):
        try:
            return httpx.get(url, verify=trusting(self._ca_file), trust_env=False).is_success
        except httpx.TransportError:
            return False

    def _write_credentials(self):
        authority, of_proxy = Authority(), Authority()
        self._ca_file.write_text(authority.certificate)
        (self.folder / "proxy-ca.crt").write_text(of_proxy.certificate)
        pairs = {
            "server": authority.server(),
            "shard": authority.client("shard", "system:masters"),
            "proxy": of_proxy.client("kcp-front-proxy"),
        }
        for name, pair in pairs.items():
            (self.folder / f"{name}.crt").write_text(pair.certificate)
            (self.folder / f"{name}.key").write_text(pair.key)
        rows = (
            [token, user, user, *filter(None, [_GROUPS.get(user)])] for user, token in self._tokens.items()
        )
        (self.folder / "tokens.csv").write_text("".join(",".join(row) + "\n" for row in rows))

    def _start_front_proxy(self, root):
        backend = {
            "backend": root.url,
            "backend_server_ca": str(self._ca_file),
            "proxy_client_cert": str(self.folder / "proxy.crt"),
            "proxy_client_key": str(self.folder / "proxy.key"),
        }
        # As is usual, /services/ leads to the root shard, so an endpoint asked here gives a wrong answer.
        mapping = self.folder / "mapping.yaml"
        mapping.write_text(json.dumps([{"path": path, **backend} for path in ("/clusters/", "/services/")]))
        kubeconfig = self.login("shard", root.url)
        argv = [
            self.programs["kcp-front-proxy"],
            f"--root-directory={self.folder / 'proxy'}",
            f"--secure-port={self.port}",
            f"--mapping-file={mapping}",
            f"--root-kubeconfig={kubeconfig}",
            f"--shards-kubeconfig={kubeconfig}",
            *self.serving_flags,
        ]
        self._daemon = Daemon(argv, self.folder / "proxy.log")
        self._daemon.wait_until(
            lambda: self.answers(f"{self.url}/readyz") and self.at("root").http.get("/api").is_success
        )


def required(*names):
    """The paths of programs that no package provides. Without one, the test is skipped."""
    refuse_if_quick()
    return {name: shutil.which(name) or pytest.skip(f"no {name} is on PATH") for name in names}


@pytest.fixture(scope="session")
def _sharded_kcp(tmp_path_factory):
    programs = required("kcp", "kcp-front-proxy")
    server = ShardedKcp(tmp_path_factory.mktemp("sharded-kcp"), programs)
    try:
        server.start()
        server.furnish()
        yield server
    finally:
        server.close()


@pytest.fixture
def sharded_kcp(_sharded_kcp):
    yield _sharded_kcp
    _sharded_kcp.wipe()
