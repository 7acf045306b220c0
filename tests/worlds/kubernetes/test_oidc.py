"""The oidc auth provider. The issuer is a double, which honours each refresh token once."""

import asyncio
import base64
import errno
import json
import os
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

import pytest

from swcctl.model.errors import InputError
from swcctl.worlds.kubernetes import saved_tokens
from swcctl.worlds.kubernetes.credentials import load_credentials
from swcctl.worlds.kubernetes.errors import Unauthenticated
from swcctl.worlds.kubernetes.kubeconfig import choose_context
from tests.support.certificates import Authority
from tests.support.kube import kubeconfig_body
from tests.support.servers import tool


def id_token(expires):
    return f"e30.{base64.urlsafe_b64encode(json.dumps({'exp': expires}).encode()).decode().rstrip('=')}.hush"


EXPIRED = id_token(1)
CONFIG = """\
# Café: this comment stays.
current-context: a
contexts: [{name: a, context: {cluster: a, user: a}}]
clusters: [{name: a, cluster: {server: "ISSUER", certificate-authority: CA_FILE}}]
users:
- name: a
  user:
    auth-provider:
      name: oidc
      config: &shared
        client-id: my app
        client-secret: s/cret
        idp-issuer-url: ISSUER
        idp-certificate-authority: CA_FILE
        id-token: EXPIRED
        refresh-token: hush-0  # so does this one
- {name: b, user: {token: "y"}}
"""


class Issuer(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.authority, self.url = Authority(), f"https://127.0.0.1:{self.server_port}"
        self.posts, self.issued, self.lifetime, self.takes_basic = [], [], 3600, True
        (folder / "issuer.pem").write_text("".join(self.authority.server()))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(folder / "issuer.pem")
        self.socket = context.wrap_socket(self.socket, server_side=True)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(200, token_endpoint=f"{self.server.url}/token")

    def do_POST(self):
        issuer, basic = self.server, self.headers["Authorization"]
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        issuer.posts.append((basic, form))
        if form["refresh_token"] != f"hush-{len(issuer.issued)}" or (basic and not issuer.takes_basic):
            return self.reply(400, error="invalid_grant", error_description=form["refresh_token"])
        issuer.issued.append(token := id_token(int(time.time()) + issuer.lifetime))
        return self.reply(200, access_token="a", id_token=token, refresh_token=f"hush-{len(issuer.issued)}")

    def reply(self, code, **body):
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(json.dumps(body))))
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def issuer(tmp_path):
    with Issuer(tmp_path) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def write(issuer, tmp_path):
    def write(text=CONFIG):
        (tmp_path / "ca.crt").write_text(issuer.authority.certificate)
        for name, value in {"ISSUER": issuer.url, "CA_FILE": tmp_path / "ca.crt", "EXPIRED": EXPIRED}.items():
            text = text.replace(name, str(value))
        (tmp_path / "config").write_bytes(text.encode())
        return tmp_path / "config"

    return write


async def log_in(path):
    return (await load_credentials(path and str(path), None).proof()).authorization.removeprefix("Bearer ")


def saved(path):
    config = choose_context(str(path), None).user["auth-provider"]["config"]
    return config["id-token"], config["refresh-token"]


def kubectl_logs_in(path):
    subprocess.run(
        [tool("kubectl"), f"--kubeconfig={path}", "get", "--raw=/"], check=True, capture_output=True
    )


async def test_only_the_tokens_change_in_the_file_that_holds_the_user(issuer, write, tmp_path, monkeypatch):
    path, first, link = write(), tmp_path / "first", tmp_path / "link"
    before = path.read_text()
    path.chmod(0o640)
    link.symlink_to(path)
    first.write_text("current-context: a")
    monkeypatch.setenv("KUBECONFIG", f"{first}:{link}")
    names = set(tmp_path.iterdir())

    assert [await log_in(None), await log_in(None)] == issuer.issued * 2
    assert path.read_text() == before.replace(EXPIRED, f'"{issuer.issued[0]}"').replace("hush-0", '"hush-1"')
    assert (path.stat().st_mode & 0o777, link.is_symlink(), set(tmp_path.iterdir())) == (0o640, True, names)
    assert first.read_text() == "current-context: a"


@pytest.mark.parametrize(
    "text",
    [
        CONFIG.replace("        id-token: EXPIRED\n", ""),
        CONFIG.replace(" EXPIRED", ""),
        CONFIG.replace("EXPIRED", ">-\n          EXPIRED"),
        CONFIG.replace("hush-0", "&token hush-0") + "- {name: c, user: {refresh-token: *token}}\n",
        CONFIG + "- {name: c, user: {auth-provider: {name: oidc, config: *shared}}}\n",
        "\ufeff" + CONFIG.replace("\n", "\r\n"),
    ],
    ids=["absent", "null", "folded", "anchored", "shared", "windows"],
)
async def test_any_layout_keeps_its_comments(issuer, write, text):
    path = write(text)
    assert (await log_in(path), "hush-1") == saved(path)
    assert "# Café" in path.read_text() and "hush-0" not in path.read_text()


async def test_a_layout_that_cannot_be_edited_keeps_its_values(issuer, write):
    path = write("note: &old EXPIRED\n" + CONFIG.replace("EXPIRED", "*old"))
    assert (await log_in(path), "hush-1") == saved(path)
    assert json.loads(path.read_text())["note"] == EXPIRED


@pytest.mark.parametrize("takes_basic", [True, False])
async def test_the_issuer_is_asked_as_kubectl_asks_and_each_goes_on_from_the_other(
    issuer, write, takes_basic
):
    issuer.takes_basic, issuer.lifetime = takes_basic, 0
    path = write()
    running = load_credentials(str(path), None)
    kubectl_logs_in(path)
    theirs, issuer.posts = issuer.posts, []
    await running.proof()
    assert issuer.posts == [(basic, form | {"refresh_token": "hush-1"}) for basic, form in theirs]
    kubectl_logs_in(path)
    assert saved(path)[1] == "hush-3"


async def test_logins_at_once_spend_one_refresh_token(issuer, write):
    path = write()
    assert await asyncio.gather(*(log_in(path) for _ in range(4))) == issuer.issued * 4
    assert len(issuer.posts) == 1


async def test_the_issuer_must_prove_who_it_is(issuer, write):
    def trusting(authority):
        data = base64.b64encode(authority.certificate.encode()).decode() if authority else ""
        return write(
            CONFIG.replace("idp-certificate-authority: CA_FILE", f"idp-certificate-authority-data: {data}")
        )

    for authority in (None, Authority()):
        with pytest.raises(Unauthenticated, match="certificate verify failed"):
            await log_in(trusting(authority))
    assert issuer.posts == []
    assert [await log_in(trusting(issuer.authority))] == issuer.issued


@pytest.mark.parametrize(
    ("token", "complaint"),
    [("hush-9", r"\(invalid_grant, HTTP 400\); log in again"), ("", "no refresh-token")],
)
async def test_a_failure_changes_nothing_and_shows_no_token(write, token, complaint):
    path = write(CONFIG.replace("hush-0", token))
    before = path.read_bytes()
    with pytest.raises(Unauthenticated, match=complaint) as caught:
        await log_in(path)
    assert "hush" not in str(caught.value) and path.read_bytes() == before


async def test_no_token_is_spent_if_the_next_could_not_be_saved(issuer, write, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # Modes do not bind root.
    with pytest.raises(Unauthenticated, match="could not be saved"):
        await log_in(write())
    assert issuer.posts == []


async def test_a_full_disk_leaves_the_file_whole_and_the_login_going(issuer, write, monkeypatch, caplog):
    def full(_):
        raise OSError(28, "No space left on device")

    issuer.lifetime, path = 0, write()
    credentials, names = load_credentials(str(path), None), set(path.parent.iterdir())
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        await credentials.proof()
    assert "not saved" in caplog.text
    assert (saved(path), set(path.parent.iterdir())) == ((EXPIRED, "hush-0"), names)
    await credentials.proof()
    assert saved(path)[1] == "hush-2"


async def test_a_lock_left_behind_does_not_cost_the_tokens(write, tmp_path, monkeypatch):
    monkeypatch.setattr(saved_tokens, "LOCK_SECONDS", 0.1)
    (tmp_path / "config.lock").touch()
    assert (await log_in(path := write()), "hush-1") == saved(path)
    assert (tmp_path / "config.lock").exists()


async def test_other_providers(write):
    def naming(name):
        config = {"access-token": "abc", "expiry": "2999-01-01T00:00:00Z"}
        user = {"auth-provider": {"name": name, "config": config}}
        return write(json.dumps(kubeconfig_body({"server": "ISSUER"}, user)))

    assert await log_in(naming("gcp")) == "abc"
    with pytest.raises(InputError, match="'azure' is not supported"):
        await log_in(naming("azure"))


async def test_a_file_that_cannot_be_replaced_is_written_in_place(write, monkeypatch):
    def mounted(*_):
        raise OSError(errno.EBUSY, "Device or resource busy")

    path = write()
    names = set(path.parent.iterdir())
    monkeypatch.setattr(Path, "replace", mounted)
    token = await log_in(path)
    assert (saved(path), set(path.parent.iterdir())) == ((token, "hush-1"), names)
