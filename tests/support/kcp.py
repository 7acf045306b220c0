"""A real kcp on loopback, set up from what `swcctl manifests kcp` prints."""

import json
import secrets
import shutil
import ssl
from contextlib import asynccontextmanager

import httpx
import pytest
import yaml

from swcctl.model.errors import Pending, WorldError
from swcctl.model.selectors import Scope
from swcctl.model.workspaces import WORKSPACE, workspace_key
from swcctl.registry import known_kinds
from swcctl.runtime.cache import Cache
from swcctl.session.connect import connect
from swcctl.session.flags import Flags
from swcctl.worlds.kcp.publishing import PROVIDER_ROLE, TENANCY_ROLE
from swcctl.worlds.kcp.server import BINDING, OWNER_ANNOTATION, SLICE
from swcctl.worlds.kcp.settings import KcpSettings
from swcctl.worlds.world import Selection
from tests.support.bodies import key_of, manifest
from tests.support.command import swcctl
from tests.support.daemons import Daemon, free_ports
from tests.support.kube import kubeconfig_body
from tests.support.kube_admin import RBAC, Admin
from tests.support.servers import refuse_if_quick
from tests.support.waiting import until

EXPORTS = KcpSettings().export_workspace
TEAM, INNER = "root:team", "root:team:inner"
ADMIN = "admin"
PROVIDER = "provider"
"""Has the two printed roles, and nothing in any consumer."""
TENANT = "tenant"
"""Has everything in TEAM and INNER, and nothing elsewhere."""
NEWCOMER = "newcomer"
"""Has nothing until granted."""
OPERATOR = "operator"
"""Likewise, for running a loaded controller."""


class Kcp:
    """`root`, TEAM and INNER bind every export."""

    def __init__(self, folder, program):
        self.folder, self._program = folder, program
        self.port, *self._etcd_ports = free_ports(3)
        self.url = f"https://127.0.0.1:{self.port}"
        self._tokens = {user: secrets.token_hex(16) for user in (ADMIN, PROVIDER, TENANT, NEWCOMER, OPERATOR)}
        self._ca_file = folder / "data" / "apiserver.crt"
        self._admins, self._put = {}, set()

    def start(self):
        tokens = self.folder / "tokens.csv"
        tokens.write_text(
            "".join(
                f"{token},{user},{user}{',system:masters' if user == ADMIN else ''}\n"
                for user, token in self._tokens.items()
            )
        )
        argv = [
            self._program,
            "start",
            f"--root-directory={self.folder / 'data'}",
            "--bind-address=127.0.0.1",
            f"--secure-port={self.port}",
            # The embedded etcd has no flag for its address, and listens on localhost.
            f"--embedded-etcd-client-port={self._etcd_ports[0]}",
            f"--embedded-etcd-peer-port={self._etcd_ports[1]}",
            f"--token-auth-file={tokens}",
        ]
        self._daemon = Daemon(argv, self.folder / "kcp.log")
        self._daemon.wait_until(self._is_ready)

    def furnish(self):
        self._bindings = printed("--for", "consumer")
        self.make(EXPORTS, bound=False, shard="root")
        self.at(EXPORTS).apply(*printed(), role_binding(PROVIDER_ROLE, PROVIDER))
        self.at("root").apply(*printed("--for", "root"), role_binding(TENANCY_ROLE, PROVIDER))
        self.bind("root")
        for path in (TEAM, INNER):
            self.make(path, shard="root")
            self.at(path).apply(role_binding("cluster-admin", TENANT))
        until(lambda: all(each.get("status", {}).get("endpoints") for each in self.at(EXPORTS).list(SLICE)))

    def close(self):
        self._daemon.stop()
        for admin in self._admins.values():
            admin.http.close()

    def at(self, path):
        if path not in self._admins:
            self._admins[path] = Admin(
                httpx.Client(
                    base_url=f"{self.url}/clusters/{path}",
                    verify=trusting(self._ca_file),
                    headers={"Authorization": f"Bearer {self._tokens[ADMIN]}"},
                    timeout=60,
                    trust_env=False,
                )
            )
        return self._admins[path]

    def make(self, path, *, bound=True, shard=None):
        key = workspace_key(path)
        parent = self.at(key.workspace)
        if not parent.get(WORKSPACE, key.name):
            owner = {OWNER_ANNOTATION: json.dumps({"username": ADMIN})}
            spec = shard and {"location": {"selector": {"matchLabels": {"name": shard}}}}
            parent.apply(manifest(WORKSPACE, key.name, spec, annotations=owner))
        until(lambda: parent.get(WORKSPACE, key.name).get("status", {}).get("phase") == "Ready")
        if bound:
            self.bind(path)

    def unmake(self, path):
        key = workspace_key(path)
        self.at(key.workspace).delete(WORKSPACE, key.name)

    def bind(self, path):
        self.at(path).apply(*self._bindings)
        until(lambda: all(map(_is_ready, self.at(path).list(BINDING))))

    def put(self, *bodies):
        """Each in the workspace that its annotation names, until `wipe`."""
        for body in bodies:
            key = key_of(body)
            self.at(key.workspace).apply(body)
            self._put.add(key)

    def stored(self, body):
        key = key_of(body)
        return self.at(key.workspace).get(key.kind, key.name)

    def remove(self, body):
        key = key_of(body)
        self.at(key.workspace).delete(key.kind, key.name)

    def wipe(self):
        while self._put:
            key = self._put.pop()
            admin = self.at(key.workspace)
            # A workspace that is going takes its objects along, and may already refuse requests.
            if admin.http.get("/api").is_success:
                admin.delete(key.kind, key.name)
                admin.patch(key.kind, key.name, {"metadata": {"finalizers": None}})

    def kubeconfig(self, user, workspace="root", port=None):
        """A blank workspace leaves /clusters/ out of the URL."""
        server = f"https://127.0.0.1:{port or self.port}" + (f"/clusters/{workspace}" if workspace else "")
        cluster = {"server": server, "certificate-authority": str(self._ca_file)}
        path = self.folder / f"{user}-{secrets.token_hex(4)}.kubeconfig"
        path.write_text(json.dumps(kubeconfig_body(cluster, {"token": self._tokens[user]})))
        return path

    def _is_ready(self):
        try:
            written = (self.folder / "data" / "admin.kubeconfig").exists()
            return written and self.at("root").http.get(f"{self.url}/readyz").is_success
        except httpx.TransportError:
            return False


def trusting(ca_file):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(ca_file)
    return context


def printed(*flags):
    return list(yaml.safe_load_all(swcctl("manifests", "kcp", *flags).out))


def role_binding(role, user):
    return {
        "apiVersion": f"{RBAC}/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": f"{role}-{user}"},
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
        "subjects": [{"apiGroup": RBAC, "kind": "User", "name": user}],
    }


def _is_ready(binding):
    conditions = binding.get("status", {}).get("conditions", ())
    return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)


def world_at(kubeconfig, exports=EXPORTS, **scope):
    """For `async with`: the world that a command would get."""
    return connect(Flags(kubeconfig=str(kubeconfig)), KcpSettings(exports), Scope(**scope), known_kinds)


@asynccontextmanager
async def cache_of(world, *kinds):
    cache = Cache(world)
    cache.watch(map(Selection, kinds))
    try:
        yield cache
    finally:
        await cache.close()


def answer(cache, key):
    """What a read gives: "found", "absent", or the class of what it raises."""
    try:
        return "found" if cache.get(key) else "absent"
    except (Pending, WorldError) as error:
        return type(error)


@pytest.fixture(scope="session")
def _kcp(tmp_path_factory):
    refuse_if_quick()
    if not (program := shutil.which("kcp")):
        pytest.skip("no kcp is on PATH, and no package provides one: see docs/controllers.md")
    server = Kcp(tmp_path_factory.mktemp("kcp"), program)
    server.start()
    try:
        server.furnish()
        yield server
    finally:
        server.close()


@pytest.fixture
def kcp(_kcp):
    yield _kcp
    _kcp.wipe()
