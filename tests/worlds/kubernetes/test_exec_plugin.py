"""Credential plugins, beside the real kubectl and on a real terminal."""

import base64
import json
import os
import pty
import select
import subprocess
import sys
from contextlib import contextmanager

import pytest

from swcctl.worlds.kubernetes.credentials import load_credentials
from swcctl.worlds.kubernetes.errors import Unauthenticated
from tests.support.certificates import Authority
from tests.support.kube import kubeconfig_body
from tests.support.servers import tool

VERSION = "client.authentication.k8s.io/v1"
LOG_IN = """
import asyncio, sys
from swcctl.worlds.kubernetes.credentials import load_credentials
asyncio.run(load_credentials(sys.argv[1], None).proof())
"""
ON_THIS_TERMINAL = "import os, sys; os.login_tty(os.dup(0)); os.execv(sys.argv[1], sys.argv[1:])"
LEAVE_FULL_SCREEN = "\x1b[?1049l"
SWCCTL = [sys.executable, "-m", "swcctl"]


def answer(token="a", version=VERSION, expires="2999-01-01T00:00:00Z"):
    status = {"token": token, "expirationTimestamp": expires}
    credential = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status})
    return f"cat <<END\n{credential}\nEND"


@pytest.fixture
def configure(tmp_path):
    def configure(script, cluster, user=None, **plugin):
        (tmp_path / "plugin").write_text(f"#!/bin/sh\ncd {tmp_path}\n{script}\n")
        (tmp_path / "plugin").chmod(0o755)
        plugin = {"apiVersion": VERSION, "command": "./plugin", "interactiveMode": "IfAvailable"} | plugin
        (tmp_path / "config").write_text(
            json.dumps(kubeconfig_body(cluster, {"exec": plugin, **(user or {})}))
        )
        return str(tmp_path / "config")

    return configure


@pytest.fixture
def trusted(api_server):
    return {"server": api_server.url, "certificate-authority": str(api_server.ca_file)}


class Terminal:
    def __init__(self, descriptor, process):
        self._descriptor, self.process, self.shown = descriptor, process, b""

    def type(self, keys):
        os.write(self._descriptor, keys.encode())

    def read_until(self, wanted):
        while not (wanted() if callable(wanted) else wanted.encode() in self.shown):
            if select.select([self._descriptor], [], [], 0.05)[0]:
                self.shown += os.read(self._descriptor, 65536)
            else:
                assert self.process.poll() is None or (callable(wanted) and wanted()), self.shown


@contextmanager
def on_a_terminal(*command):
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen([sys.executable, "-c", ON_THIS_TERMINAL, *command], **streams) as process:
        try:
            yield Terminal(ours, process)
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


EXTRAS = {
    "tls-server-name": "api.swcctl.test",
    "disable-compression": True,
    "extensions": [
        {"name": "other", "extension": {"a": 1}},
        {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "us", "list": [1]}},
    ],
}


@pytest.mark.parametrize(
    ("terminal", "cluster", "plugin"),
    [
        (False, {}, {}),
        (True, {}, {}),
        (True, {}, {"interactiveMode": "Never"}),
        (True, {}, {"interactiveMode": "Always"}),
        (True, {}, {"apiVersion": VERSION + "beta1", "interactiveMode": None}),
        (False, {}, {"provideClusterInfo": True}),
        (False, EXTRAS, {"provideClusterInfo": True, "env": [{"name": "A", "value": "b"}], "args": ["c d"]}),
        (
            False,
            {"certificate-authority": "", "insecure-skip-tls-verify": True},
            {"provideClusterInfo": True},
        ),
    ],
)
def test_a_plugin_is_given_what_kubectl_gives_it(configure, trusted, tmp_path, terminal, cluster, plugin):
    note = 'printf "%s\\n" "$KUBERNETES_EXEC_INFO" "$A $# $1 $(test -t 0 && echo terminal)" > given\n'
    config = configure(note + answer(version=plugin.get("apiVersion", VERSION)), trusted | cluster, **plugin)

    def given_by(*command):
        if terminal:
            with on_a_terminal(*command) as screen:
                screen.read_until(lambda: screen.process.poll() is not None)
        else:
            subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
        info, *_, rest = (tmp_path / "given").read_text().splitlines()
        (tmp_path / "given").unlink()
        return json.loads(info), rest

    theirs = given_by(tool("kubectl"), "--kubeconfig", config, "get", "--raw=/version")
    assert given_by(sys.executable, "-c", LOG_IN, config) == theirs


def test_a_prompt_reaches_the_terminal_even_when_output_is_piped(api_server, configure, trusted):
    config = configure("printf 'Token: ' >&2; read token\n" + answer("$token"), trusted)
    command = [*SWCCTL, "get", "namespace/default", "--kubeconfig", config]
    with on_a_terminal("/bin/sh", "-c", '{ "$@"; echo "exit $?."; } | cat', "-", *command) as screen:
        screen.read_until("Token: ")
        screen.type(api_server.tokens["admin"] + "\n")
        screen.read_until("exit 0.")


def test_a_plugin_prompts_before_the_dashboard_and_never_over_it(
    cluster, proxy, configure, trusted, tmp_path
):
    script = f"""
        if [ ! -e token ]; then printf 'Token: ' >&2; read token; echo "$token" > token; fi
        if [ -e detached ]; then echo SCRIBBLE >&2; echo SCRIBBLE > /dev/tty; touch scribbled; fi
        test -t 0 || touch detached
        {answer("$(cat token)", expires="2001-01-01T00:00:00Z")}"""
    config = configure(script, trusted | {"server": f"https://127.0.0.1:{proxy.port}"})
    with on_a_terminal(*SWCCTL, "tui", "pods", "--readonly", "--kubeconfig", config) as screen:
        screen.read_until("Token: ")
        screen.type(cluster.tokens["admin"] + "\n")
        screen.read_until("HEALTH")
        # Each cut makes the watches start again, and find the token expired.
        screen.read_until(lambda: (tmp_path / "scribbled").exists() or proxy.cut())
        screen.type("q")
        screen.read_until(LEAVE_FULL_SCREEN)
    assert b"SCRIBBLE" not in screen.shown.partition(LEAVE_FULL_SCREEN.encode())[0]


NOWHERE = {"server": "https://127.0.0.1:1"}


def test_a_complaint_that_cannot_be_shown_is_put_in_the_error(configure):
    config = configure("echo log in first >&2; exit 7", NOWHERE)
    with on_a_terminal(sys.executable, "-c", f"import tty; tty.setraw(0){LOG_IN}", config) as screen:
        screen.read_until("failed: process returned 7. log in first")


@pytest.mark.parametrize(
    ("plugin", "complaint"),
    [
        ({"command": "no-such-plugin", "installHint": "Ask for it."}, "no-such-plugin is not installed. Ask"),
        ({"interactiveMode": "Always"}, "needs a terminal"),
        ({"apiVersion": VERSION + "beta1"}, "does not answer in client.authentication.k8s.io/v1beta1"),
    ],
)
async def test_a_plugin_that_cannot_serve_is_explained(configure, monkeypatch, plugin, complaint):
    monkeypatch.setattr(os, "isatty", lambda _: False)
    with pytest.raises(Unauthenticated, match=complaint):
        await load_credentials(configure(answer(), NOWHERE, **plugin), None).proof()


async def test_a_plugin_is_not_run_for_a_user_with_a_certificate(configure):
    pair = [base64.b64encode(text.encode()).decode() for text in Authority().client("dana")]
    user = dict(zip(("client-certificate-data", "client-key-data"), pair, strict=True))
    assert (await load_credentials(configure(answer(), NOWHERE, user), None).proof()).authorization == ""
