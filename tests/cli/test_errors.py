"""A user's mistake gets one line on stderr, and the right exit code."""

import json
import socket

import pytest

from tests.support.bodies import relay, relay_status, save
from tests.support.command import swcctl
from tests.support.kube import kubeconfig_body
from tests.support.relay import refusing_url

COMMANDS = [("get",), ("explain", "relaystatus/foo"), ("reconcile-once",), ("run",)]


def assert_error(result, code, words):
    assert (result.code, result.out, result.err.count("\n")) == (code, "", 1), result.err
    assert words in result.err


@pytest.mark.parametrize("command", COMMANDS)
def test_bad_inputs(cli, tmp_path, command):
    (tmp_path / "bad.yaml").write_text("kind: Relay\n  name: [\n")
    assert_error(cli(*command, "-f", tmp_path / "none.yaml"), 2, "none.yaml: No such file")
    assert_error(cli(*command, "-f", tmp_path / "bad.yaml"), 2, "bad.yaml:2: bad YAML")
    assert_error(cli(*command, "--kubeconfig", tmp_path / "none"), 2, "does not exist")
    assert_error(cli(*command, "--context", "prod"), 2, "does not exist")


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.slow
def test_an_unreachable_cluster_never_falls_back(tmp_path, command):
    with refusing_url() as url:
        (tmp_path / "config").write_text(json.dumps(kubeconfig_body({"server": url}, {})))
        assert_error(swcctl(*command, env={"KUBECONFIG": str(tmp_path / "config")}), 3, "connection refused")


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["explain", "relaystatus/fo"], "did you mean foo?"),
        (["explain", "relaystatsu/foo"], "did you mean relaystatus?"),
        (["explain", "relaystatus/\udcff"], "cannot be printed"),
        (["explain", "relaystatus"], "name one object"),
        (["explain", "relaystatus/"], "write kind/name"),
        (["explain", "relay/main"], "relay/main --workspace root:a; relay/main --workspace root:b"),
        (
            ["explain", "relaystatus/foo", "--workspace", "root:a"],
            "did you mean relaystatus/foo --workspace root?",
        ),
        (["get", "--controller", "relay-status"], "did you mean relaystatus?"),
        (["get", "--workspace", "root/a"], "not a workspace path"),
        (["get", "-l", "a=b=c"], "not a label selector"),
        (["get", "--relay-source", "all"], "choose from stream, health, none"),
        (["get", "--relay-refresh", "soon"], "--relay-refresh: 'soon' is not a duration"),
        (["reconcile-once", "--fail-on", "faild"], "did you mean failed?"),
        (["reconcile-once", "--workspace", "root:a"], "nothing to reconcile"),
        (["reconcile-once", "relay/main", "--workspace", "root:a"], "none of the chosen controllers"),
    ],
)
def test_bad_names_and_flags(cli, tmp_path, args, words):
    file = save(tmp_path / "a.yaml", relay_status(), relay(workspace="root:a"), relay(workspace="root:b"))
    assert_error(cli(*args, "-f", file, "--offline"), 2, words)


def test_only_some_commands_fall_back_on_the_sample(cli, tmp_path):
    (tmp_path / "settings.toml").write_text("")
    assert_error(cli("reconcile-once"), 2, "no cluster is configured")
    assert_error(cli("get", "--config", tmp_path / "settings.toml"), 2, "no cluster is configured")


def test_an_unknown_command_gets_a_suggestion(cli):
    result = cli("explian")
    assert (result.code, "did you mean explain?" in result.err) == (2, True)


def test_the_timeout_covers_a_server_that_never_answers(cli, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        cluster = {"server": f"http://127.0.0.1:{silent.getsockname()[1]}"}
        (tmp_path / "config").write_text(json.dumps(kubeconfig_body(cluster, {})))
        result = cli("reconcile-once", "--kubeconfig", tmp_path / "config", "--timeout", "200ms")
    assert_error(result, 3, "not settled after 200ms")


def test_a_terminal_that_lacks_a_symbol_still_gets_the_answer():
    result = swcctl("explain", "relaystatus/typo", env={"PYTHONIOENCODING": "ascii"})
    assert (result.code, "relay/mian does not exist" in result.out) == (0, True)
