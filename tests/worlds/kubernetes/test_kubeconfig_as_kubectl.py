"""A kubeconfig, and the proxy variables, mean to swcctl what they mean to the real kubectl."""

import json
import os
import socket
import subprocess
import threading
from contextlib import suppress

import pytest

from swcctl.model.errors import InputError
from swcctl.worlds.kubernetes.credentials import load_credentials
from swcctl.worlds.kubernetes.kubeconfig import choose_context, parse
from swcctl.worlds.kubernetes.proxies import ambient_proxy, is_exempt
from tests.support.kube import kubeconfig_body
from tests.support.servers import tool
from tests.support.yaml_samples import Samples

BASE = """\
current-context: a
contexts: [{name: a, context: {cluster: a, user: a}}]
clusters: [{name: a, cluster: {server: "https://127.0.0.1:1"}}]
users:
- name: a
  user:
"""


def kubectl_views(path):
    command = [tool("kubectl"), f"--kubeconfig={path}", "config", "view", "--raw", "-ojson"]
    done = subprocess.run(command, capture_output=True)
    # Go prints a large float with no point.
    whole = lambda text: int(text) if -(2**63) <= int(text) < 2**63 else float(text)  # noqa: E731
    return None if done.returncode else json.loads(done.stdout, parse_int=whole)


@pytest.mark.parametrize("seed", range(3))
def test_generated_yaml(tmp_path, seed):
    """An extension may hold anything, and kubectl prints it back."""
    samples, path = Samples(seed), tmp_path / "config"
    entries = [f"- name: e{n:03}\n  extension:\n    v:{samples.yaml(6)}\n" for n in range(300)]
    path.write_text(BASE + "extensions:\n" + "".join(entries))
    ours, theirs = parse(path.read_bytes())[1]["extensions"], kubectl_views(path)["extensions"]
    for text, our, their in zip(entries, ours, theirs, strict=True):
        assert json.dumps(our, sort_keys=True) == json.dumps(their, sort_keys=True), text


@pytest.mark.parametrize(
    "user",
    [
        "token: 2026-01-02",
        "token: 12:30",
        "token: =",
        "token: <<",
        "token: !!binary aGk=",
        "token: !vault abc",
        "token: old\n    token: new",
        "token: old\n    <<: {token: new}",
        "username: &a one\n    password: &a two\n    token: *a",
        "token: |\n      abc",
        "token: abc\n---\nusers: []",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_users_fields(tmp_path, user, encoding):
    (path := tmp_path / "config").write_text(f"{BASE}    {user}", encoding)
    assert choose_context(str(path), None).user == kubectl_views(path)["users"][0]["user"]


@pytest.mark.parametrize("user", ["token: y", "token: 1e3", "token: 0o17", "exec: {command: [a]}"])
def test_a_field_of_the_wrong_type_is_named(tmp_path, user):
    (path := tmp_path / "config").write_text(f"{BASE}    {user}")
    assert kubectl_views(path) is None
    with pytest.raises(InputError, match=r"(token|exec\.command): expected str"):
        load_credentials(str(path), None)


def test_bad_json_is_called_bad_json(tmp_path):
    (path := tmp_path / "config").write_text('{\n"users": [}')
    with pytest.raises(InputError, match="config:2 is not valid JSON"):
        load_credentials(str(path), None)


EXEMPTIONS = [
    ("api.corp.test", "corp.test", True),
    ("corp.test", "corp.test", True),
    ("notcorp.test", "corp.test", False),
    ("corp.test", ".corp.test", False),
    ("api.corp.test", "*.corp.test", True),
    ("corp.test", "*.corp.test", False),
    ("api.corp.test", "*corp.test", False),
    ("api.corp.test", " other.test , CORP.Test ", True),
    ("api.corp.test", "other.test corp.test", False),
    ("api.corp.test", "other.test,*", True),
    ("api.corp.test", ",,:443", False),
    ("api.corp.test", "corp.test:443", True),
    ("api.corp.test", "corp.test:6443", False),
    ("api.corp.test", "https://api.corp.test", False),
    ("api.xn--bcher-kva.test", ".bücher.test", True),
    ("192.0.2.10", "192.0.2.1", False),
    ("192.0.2.10", "2.10", False),
    ("192.0.2.10", "192.0.2.10:443", True),
    ("192.0.2.10", "192.0.2.10:80", False),
    ("192.0.2.10", "192.0.2.1/24", True),
    ("192.0.2.10", "192.0.2.0/255.255.255.0", False),
    ("192.0.2.10", "::/0", False),
    ("[::ffff:192.0.2.10]", "192.0.2.0/24", True),
    ("[2001:db8::1]", "2001:db8::/32", True),
    ("[2001:db8::1]", "2001:DB8:0::1", True),
    ("[2001:db8::1]", "[2001:db8::1]:443", True),
    ("[2001:db8::1]", "[2001:db8::1]", False),
]


@pytest.fixture
def variables(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    return lambda **values: [monkeypatch.setenv(name, value) for name, value in values.items()]


@pytest.mark.parametrize(("host", "no_proxy", "exempt"), EXEMPTIONS)
def test_no_proxy(variables, host, no_proxy, exempt):
    variables(HTTPS_PROXY="http://proxy.test", NO_PROXY=no_proxy)
    assert ambient_proxy(f"https://{host}") == (None if exempt else "http://proxy.test")


def test_upper_case_variables_win(variables):
    variables(HTTPS_PROXY="upper.test", https_proxy="lower.test", NO_PROXY="a.test", no_proxy="b.test")
    assert [ambient_proxy(f"https://{name}.test") for name in "ab"] == [None, "http://upper.test"]


@pytest.mark.parametrize(
    "no_proxy",
    [
        "",
        "a,*",
        "LocalHost",
        "host",
        ".localhost",
        "*.localhost",
        "localhost:PORT",
        "localhost:1",
        "127.0.0.0/8",
    ],
)
def test_no_proxy_beside_kubectl(variables, tmp_path, no_proxy):
    """Go spares `localhost` only in lower case, so NO_PROXY decides about LOCALHOST, which is loopback."""
    openings = []

    def note_and_refuse():
        with suppress(OSError):
            while True:
                with listener.accept()[0] as connection:
                    openings.append(connection.recv(65536))
                    connection.sendall(b"HTTP/1.1 403 Forbidden\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        no_proxy = no_proxy.replace("PORT", str(port))
        variables(HTTPS_PROXY=f"http://127.0.0.1:{port}", NO_PROXY=no_proxy)
        body = kubeconfig_body({"server": f"https://LOCALHOST:{port}"}, {"token": "a"})
        (tmp_path / "config").write_text(json.dumps(body))
        threading.Thread(target=note_and_refuse, daemon=True).start()
        command = [tool("kubectl"), f"--kubeconfig={tmp_path / 'config'}", "get", "--raw=/"]
        subprocess.run(command, capture_output=True)
        listener.shutdown(socket.SHUT_RDWR)
    assert is_exempt("LOCALHOST", port, no_proxy) != openings[0].startswith(b"CONNECT")
