"""The checks of `swcctl doctor`, and through them how the client reports each kind of failure."""

import shlex
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from swcctl.controllers.guestidentitygrant.troubleshooting import least_policy
from tests.controllers.guestidentitygrant.grants import LEAST_POLICY
from tests.support.openbao import bao_or_vault
from tests.support.vault import POLICIES, Vault


@pytest.fixture
def check(settings, doctor):
    return lambda **table: doctor(*settings(**table).openbao)


@contextmanager
def answering(code, body=b"", **headers):
    """A double for what is not an OpenBao. Yields its URL, and the headers of each request."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(self.headers)
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(code)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


async def test_the_manuals_policy_is_enough(vault, check, settings):
    assert (await check()).state == "ok"
    assert least_policy(settings().openbao[0]) == LEAST_POLICY
    assert vault.writes() == [("update", "sys/capabilities-self")]


async def test_a_missing_capability_is_named_and_the_remedy_gives_it(vault, check):
    vault.write(f"{POLICIES}/swcctl", policy=LEAST_POLICY.replace(', "delete"', "", 1))
    found = await check()
    assert "lacks delete on identity/oidc/role/guest-*. " in found.detail
    *_, path, setting = shlex.split(found.remedy)
    vault.write(path, policy=setting.removeprefix("policy="))
    assert (await check()).state == "ok"


async def test_a_live_token_with_no_rights_at_all_is_not_taken_for_expired(vault, check):
    vault.delete(f"{POLICIES}/swcctl")
    assert (await check()).remedy.startswith("bao write ")


async def test_sealed(vault, check):
    vault.seal()
    found = await check()
    assert (found.state, found.remedy) == ("failed", f"bao operator unseal -address={vault.url}")


async def test_a_revoked_token_and_a_missing_file(vault, check, token_file):
    vault.write("auth/token/revoke", token=token_file.read_text().strip())
    assert (await check()).remedy.startswith("bao token create")
    token_file.unlink()
    assert (await check()).detail.startswith(
        f"cannot read the token file {token_file}: No such file or directory. "
    )


async def test_unreachable(check):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        found = await check(address=address)
    assert found.detail.startswith(f"no reply from {address}: Connection refused. ")
    assert found.remedy == f"bao status -address={address}"


async def test_tls_is_verified(check, token_file, tmp_path):
    with Vault(tmp_path / "tls", bao_or_vault, tls=True) as vault:
        token_file.write_text(vault.token(LEAST_POLICY))
        assert "certificate verify failed" in (await check(address=vault.url)).detail
        assert "absent.pem" in (await check(address=vault.url, ca_file=tmp_path / "absent.pem")).detail
        assert (await check(address=vault.url, ca_file=vault.ca_file)).state == "ok"


async def test_a_redirect_is_not_followed(vault, check):
    with answering(307, Location=f"{vault.url}/v1/sys/capabilities-self") as (address, _):
        assert "redirects" in (await check(address=address)).detail
    assert vault.requests() == []


@pytest.mark.parametrize(("code", "body"), [(200, b"<html>"), (200, b"[]"), (404, b"not found"), (502, b"")])
async def test_something_else_at_the_address(check, code, body):
    with answering(code, body) as (address, _):
        assert "not as OpenBao does" in (await check(address=address)).detail


async def test_an_echoed_token_is_not_repeated(check, token_file):
    token_file.write_text("hunter2")
    with answering(400, b'{"errors": ["bad header hunter2"]}') as (address, _):
        assert "bad header <token>. " in (await check(address=address)).detail


async def test_the_namespace_comes_from_the_table_or_else_the_variables(check, monkeypatch):
    monkeypatch.setenv("VAULT_NAMESPACE", "ambient")
    with answering(502) as (address, requests):
        await check(address=address, namespace="team")
        await check(address=address)
        monkeypatch.setenv("BAO_NAMESPACE", "")
        await check(address=address)
    assert [each["X-Vault-Namespace"] for each in requests] == ["team", "ambient", None]
