"""Tab, pressed in each real shell on a terminal."""

import json
import os
import pty
import select
import socket
import subprocess
import time
from pathlib import Path

import pytest

from tests.support import apps
from tests.support.bodies import relay, relay_status, save
from tests.support.command import swcctl, with_commands
from tests.support.kube import kubeconfig_body
from tests.support.servers import installed, tool
from tests.support.waiting import PATIENCE

pytestmark = pytest.mark.slow

SCRIPTS = Path(__file__).parents[3] / "completions"
# Each starts a shell, and binds Ctrl-O to saving the line as it stands.
SHELLS = {
    "bash": (
        ["--norc"],
        f"""source {SCRIPTS}/swcctl.bash; bind -x '"\\C-o": echo "$READLINE_LINE" >new; mv new line'""",
    ),
    "zsh": (
        ["-f"],
        f"""fpath=({SCRIPTS} $fpath); autoload -U compinit; compinit -u -D; bindkey -e; """
        """keep() { print -r -- $BUFFER >new; mv new line }; zle -N keep; bindkey '^O' keep""",
    ),
    "fish": (
        ["--no-config"],
        f"""source {SCRIPTS}/swcctl.fish; bind \\co 'commandline >new; mv new line'; bind \\t complete""",
    ),
}
COMPLETED = {
    "expl": "explain",
    "get --all-n": "get --all-namespaces",
    "reconcile-once -o git": "reconcile-once -o github",
    "run --controller child": "run --controller childapplication",
    "manifests rb": "manifests rbac",
    "get --context te": "get --context test",
    "get -f obj": "get -f objects.yaml",
    "get relayst": "get relaystatuses",
    "explain relayst": "explain relaystatus/",
    "explain relaystatus/on": "explain relaystatus/on-the-cluster",
    "explain -f objects.yaml relay in": "explain -f objects.yaml relay in-the-file",
    "get -f objects.yaml --workspace root:te": "get -f objects.yaml --workspace root:team",
    "get -n kube-sy": "get -n kube-system",
    "get -f 'two words.yaml' relay q": "get -f 'two words.yaml' relay quoted",
    r"get -f two\ words.yaml relay q": r"get -f two\ words.yaml relay quoted",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab(shell, cluster, tmp_path):
    cluster.apply(relay_status("on-the-cluster"))
    save(
        tmp_path / "objects.yaml",
        relay("in-the-file"),
        relay("in-$(touch pwned)"),
        apps.child(workspace="root:team"),
    )
    save(tmp_path / "two words.yaml", relay("quoted"))
    env = {**os.environ, "PATH": with_commands(), "KUBECONFIG": str(cluster.kubeconfig), "TERM": "xterm"}
    env |= {"HOME": str(tmp_path), "SWCCTL_COMPLETION_TIMEOUT": str(PATIENCE)}
    flags, setup = SHELLS[shell]
    ours, theirs = pty.openpty()
    argv = ["setsid", "--ctty", installed(shell), *flags]
    process = subprocess.Popen(argv, stdin=theirs, stdout=theirs, stderr=theirs, cwd=tmp_path, env=env)

    def after(keys):
        line, deadline, drawn = tmp_path / "line", time.monotonic() + PATIENCE, b""
        line.unlink(missing_ok=True)
        os.write(ours, keys.encode())
        while not line.exists():
            assert time.monotonic() < deadline, drawn
            if select.select([ours], [], [], 0.05)[0]:
                drawn += os.read(ours, 4096)
        return line.read_text().strip()

    try:
        after(f"{setup}; stty discard undef; touch line\n")
        completed = {typed: after(f"\x15swcctl {typed}\t\x0f").removeprefix("swcctl ") for typed in COMPLETED}
        assert completed == COMPLETED
        assert not (tmp_path / "pwned").exists()
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


def test_kubectl_completes_the_plugin(cluster):
    cluster.apply(relay_status("on-the-cluster"))
    env = {**os.environ, "PATH": with_commands(), "KUBECONFIG": str(cluster.kubeconfig)}
    env |= {"SWCCTL_COMPLETION_TIMEOUT": str(PATIENCE)}
    answers = {
        "expl": "explain :4",
        "get --all-n": "--all-namespaces :4",
        "reconcile-once --output=git": "github :4",
        "get -n kube-sy": "kube-system :4",
        "get -f obj": ":0",
        "explain relayst": "relaystatus/ :6",
        "explain -A relaystatus/on": "relaystatus/on-the-cluster :4",
    }

    def asked(typed):
        argv = [tool("kubectl"), "__complete", "swc", *typed.split()]
        return " ".join(subprocess.check_output(argv, env=env, text=True).split())

    assert {typed: asked(typed) for typed in answers} == answers


def test_it_is_quiet_and_gives_up_when_no_cluster_answers(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        server = {"server": f"http://127.0.0.1:{silent.getsockname()[1]}"}
        (tmp_path / "config").write_text(json.dumps(kubeconfig_body(server, {})))
        for kubeconfig in ("config", "absent"):
            env = {"KUBECONFIG": str(tmp_path / kubeconfig)}
            asked = swcctl("__complete", "objects", "explain", "relaystatus/", env=env)
            assert (asked.code, asked.out, asked.err) == (0, "", "")
            assert "relaystatuses" in swcctl("__complete", "objects", "get", "rel", env=env).out
            argv = [tool("kubectl"), "__complete", "swc", "explain", "relaystatus/"]
            said = subprocess.check_output(argv, env={**os.environ, "PATH": with_commands(), **env})
            assert said.split() == [b":4"]
