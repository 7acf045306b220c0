"""Two `[[openbao]]` tables, which may lead to one real server."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from swcctl.controllers.guestidentitygrant import CONTROLLER
from swcctl.controllers.guestidentitygrant.mirror import ServerIdentities
from swcctl.controllers.guestidentitygrant.settings import GrantSettings, Server
from swcctl.controllers.guestidentitygrant.troubleshooting import check_servers
from swcctl.controllers.guestidentitygrant.types import GRANT
from swcctl.runtime.cache import Cache
from swcctl.runtime.effects import View
from swcctl.runtime.options import ManagerOptions
from swcctl.runtime.reconcile_once import reconcile_once
from tests.controllers.guestidentitygrant.grants import LEAST_POLICY, grant, role_name
from tests.support.openbao import bao_or_vault
from tests.support.rig import Memory, one_shot, running
from tests.support.vault import Vault
from tests.support.waiting import eventually

WEB, DB = grant(), grant("db", "db")
THEIRS = grant("theirs", "theirs", metadata={"workspace": "root:b"})


@pytest.fixture
def beside(settings, token_file):
    """The usual table, and one for workspace root:b."""

    def both(address, **table):
        other = Server(address, "root:b", **{"token_file": token_file, "timeout": 40, **table})
        return {CONTROLLER: GrantSettings((*settings().openbao, other))}

    return both


async def once(settings, *bodies):
    async with one_shot(Memory(*bodies), settings, prune=True) as engine:
        return await reconcile_once(engine, ManagerOptions(), [GRANT])


@pytest.mark.parametrize(("host", "namespace"), [("localhost", ""), ("127.0.0.1", "ignored")])
async def test_one_server_in_two_tables_is_refused(vault, applying, beside, host, namespace):
    if namespace and vault.is_openbao:
        namespace = "root"  # OpenBao ignores no namespace, but this is a second name for the outermost.
    async with applying(Memory(WEB, grant("theirs", "theirs"))):
        vault.requests()
    shared = beside(f"http://{host}:{vault.port}", namespace=namespace)

    outcome = await once(shared, WEB, DB, THEIRS)
    assert [report.verdict.reason for report in outcome.in_order()] == ["SyncFailed"] * 3
    assert "have the same server and namespace" in str(outcome.refusals[0])
    async with running(Memory(WEB, THEIRS), shared, prune=True) as run:
        assert "root:b" in (await run.reaches(WEB, "SyncFailed")).verdict.message
    assert vault.writes() == []
    checks = await check_servers(shared[CONTROLLER], View(Cache(Memory())))
    assert ["have the same server and namespace" in each.detail for each in checks] == [True, True]


async def test_revoking_waits_until_the_other_server_is_known_to_be_another(
    vault, applying, beside, tmp_path
):
    async with applying(Memory(WEB, DB)):
        pass
    with Vault(tmp_path / "other", bao_or_vault) as other:
        (tmp_path / "other-token").write_text(other.token(LEAST_POLICY))
        apart = beside(other.url, token_file=tmp_path / "other-token", resync=0.1)
        other.seal()
        assert f"{other.url} is sealed" in str((await once(apart, WEB, THEIRS)).refusals[0])

        world = Memory(WEB, THEIRS)
        async with running(world, apart, prune=True) as run:
            assert vault.roles() == {role_name(WEB), role_name(DB)}
            other.unseal()
            await eventually(
                lambda: (vault.roles(), other.roles()) == ({role_name(WEB)}, {role_name(THEIRS)})
            )

            other.seal()
            await run.reaches(THEIRS, "SyncFailed")
            world.remove(WEB)
            await eventually(lambda: vault.roles() == set())


async def test_namespaces_that_a_server_honours_are_apart(token_file):
    class Namespaced(BaseHTTPRequestHandler):
        """A double. `test_mutual_tls.py` has real namespaces."""

        def do_GET(self):
            namespace = self.headers["X-Vault-Namespace"]
            issuer = {"issuer": f"https://bao.test/v1/{namespace}/identity/oidc"}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(issuer if namespace else {"cluster_id": "one"}).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Namespaced) as double:
        threading.Thread(target=double.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{double.server_port}"
        servers = [Server(address, f"root:{each}", token_file, namespace=each, timeout=40) for each in "ab"]
        identities = ServerIdentities(servers, lambda: None, one_shot=True)
        await identities.asked()
        double.shutdown()
    assert [identities.why_incomplete(server) for server in servers] == ["", ""]
