import json
import os
import subprocess
import sys

import pytest

from swcctl.model.errors import InputError
from swcctl.worlds.kubernetes.credentials import load_credentials
from swcctl.worlds.kubernetes.kubeconfig import is_configured
from swcctl.worlds.kubernetes.proxies import ambient_proxy
from tests.support.kube import kubeconfig_body

SERVER = {"server": "https://127.0.0.1:1"}


def write(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(body if isinstance(body, str) else json.dumps(body))
    return str(path)


def test_a_cluster_is_configured_by_variable_file_or_pod(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert not is_configured()
    with monkeypatch.context() as patch:
        patch.setenv("KUBECONFIG", str(tmp_path / "missing"))
        assert is_configured()
    with monkeypatch.context() as patch:
        patch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        patch.setenv("KUBERNETES_SERVICE_PORT", "1")
        assert is_configured()
    write(tmp_path / ".kube/config", "")
    assert is_configured()


@pytest.mark.parametrize(
    ("module", "heavy"),
    [("kubeconfig", {"httpx", "kubernetes", "yaml"}), ("world", {"httpx", "kubernetes", "requests"})],
)
def test_heavy_libraries_wait_until_needed(module, heavy):
    code = f"import sys, swcctl.worlds.kubernetes.{module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"aiohttp", *heavy} & set(loaded)


def test_the_first_file_to_say_something_wins(tmp_path, monkeypatch):
    first = kubeconfig_body({"server": "https://127.0.0.1:1/clusters/root/"}, {}, "one", namespace="team")
    second = kubeconfig_body({"server": "https://127.0.0.1:2"}, {}, "two")
    second["clusters"].append({"name": "one", "cluster": {"server": "https://127.0.0.1:3"}})
    files = [
        str(tmp_path / "missing"),
        write(tmp_path / "empty", ""),
        write(tmp_path / "blank", 'current-context: ""\nusers: null'),
        write(tmp_path / "first", first),
        write(tmp_path / "second", second),
    ]
    monkeypatch.setenv("KUBECONFIG", ":".join(files))

    chosen = load_credentials(None, None)
    assert (chosen.context, chosen.namespace) == ("one", "team")
    assert chosen.server == "https://127.0.0.1:1/clusters/root"
    assert load_credentials(None, "two").server == "https://127.0.0.1:2"
    assert load_credentials(files[-1], None).namespace == "default"


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("users:\n- token: hush: [", "config:2 is not valid YAML"),
        ("hush", "is not a kubeconfig"),
        ("contexts: hush", "is not a kubeconfig: contexts"),
        ("", "has no current context"),
        (kubeconfig_body(SERVER, {}) | {"clusters": []}, "needs cluster 'test'"),
        (kubeconfig_body(SERVER, {}) | {"users": []}, "needs user 'test'"),
        (kubeconfig_body({}, {}), "server of context 'test' is not"),
        (kubeconfig_body({"server": "https://127.0.0.1:99999"}, {}), "server of context 'test' is not"),
        (kubeconfig_body(SERVER | {"proxy-url": "socks5://hush@127.0.0.1:1"}, {}), "proxy-url"),
        (kubeconfig_body(SERVER | {"certificate-authority": "ca.crt"}, {}), "does not exist.*ca.crt"),
        (kubeconfig_body(SERVER | {"certificate-authority-data": "hush"}, {}), "not valid PEM"),
        (kubeconfig_body(SERVER, {"token": "hush\nhush"}), "malformed"),
        (kubeconfig_body(SERVER, {"tokenFile": "token"}), "No such file"),
        (kubeconfig_body(SERVER, {"token": "hush", "as": "bob"}), "impersonates"),
    ],
)
def test_a_bad_kubeconfig_is_explained_without_its_content(tmp_path, body, complaint):
    with pytest.raises(InputError, match=complaint) as caught:
        load_credentials(write(tmp_path / "config", body), None)
    assert "hush" not in str(caught.value).replace(str(tmp_path), "")


def test_a_missing_kubeconfig_is_named_even_in_a_pod(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "1")
    with pytest.raises(InputError, match="nowhere does not exist"):
        load_credentials(str(tmp_path / "nowhere"), None)


def test_an_unknown_context_gets_a_suggestion(tmp_path):
    path = write(tmp_path / "config", kubeconfig_body(SERVER, {}, "staging"))
    with pytest.raises(InputError, match="no context 'stagin'; did you mean staging"):
        load_credentials(path, "stagin")


@pytest.mark.parametrize(
    ("server", "proxy"),
    [
        ("https://api.test:6443", "http://proxy.test:3128"),
        ("https://api.inside.test", None),
        ("https://10.96.0.1", None),
        ("https://127.0.0.1:6443", None),
        ("http://api.test", None),
    ],
)
def test_the_proxy_of_the_environment(monkeypatch, server, proxy):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", ".inside.test,10.0.0.0/8")
    assert ambient_proxy(server) == proxy
