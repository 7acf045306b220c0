"""Each exit code, provoked in each way that a script can expect."""

import socket

import pytest

from tests.promises.kit import still_holds

pytestmark = pytest.mark.slow


def exits(cli, lines, *more):
    return [f"{line}: {cli(*line.split(), *more).code}" for line in lines]


def test_on_files(cli, folder):
    (folder / "bad.yaml").write_text("kind: [")
    (folder / "bad.toml").write_text("no_such_setting = 1")
    lines = [
        "explain relaystatus/typo",
        "explain exposure web",
        "explain exposure/absent",
        "explain",
        "get",
        "get --no-such-flag",
        "get -o no-such-form",
        "get -f bad.yaml",
        "get -f absent.yaml",
        "get --config bad.toml",
        "graph",
        "doctor",
        "reconcile-once",
        "reconcile-once exposure/web",
        "reconcile-once relaystatus/main",
        "reconcile-once relaystatus/main --fail-on unknown",
        "reconcile-once relaystatus/typo",
        "reconcile-once relaystatus/typo --fail-on failed",
        "reconcile-once guestidentitygrant/renamed",
        "reconcile-once --fail-on never",
        "reconcile-once -l team=nobody",
        "wait childapplication/shop",
        "wait guestidentitygrant/renamed",
        "wait relaystatus/typo --timeout 0",
        "run -f bad.yaml",
        "suspend exposure/web",
        "no-such-command",
    ]
    still_holds("exit-codes/files", exits(cli, lines, "-f", "world.yaml", "--offline"))


def test_with_nothing_configured(cli):
    lines = ["get", "explain relaystatus/foo", "reconcile-once", "get --kubeconfig absent"]
    still_holds("exit-codes/nothing-configured", exits(cli, lines, "--offline"))


def test_on_a_cluster(cli, world):
    lines = [
        "reconcile-once --controller childapplication",
        "reconcile-once relaystatus/typo",
        "wait childapplication/shop",
        "wait exposure/web --timeout 100ms",
        "reconcile childapplication/shop --timeout 100ms",
        "suspend exposure/web",
        "resume exposure/web",
        "resume exposure/absent",
    ]
    still_holds("exit-codes/cluster", exits(cli, lines, "--offline"))


def test_on_a_cluster_that_refuses(cli, cluster):
    lines = ["get exposures", "explain exposure/web", "reconcile-once", "doctor"]
    still_holds("exit-codes/refused", exits(cli, lines, "--kubeconfig", cluster.kubeconfig_for("carol")))


def test_on_a_cluster_that_is_down(cli, cluster):
    lines = ["get", "explain exposure/web", "graph", "reconcile-once", "wait exposure/web", "doctor"]
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        kubeconfig = cluster.kubeconfig_for("admin", f"https://127.0.0.1:{held.getsockname()[1]}")
        still_holds("exit-codes/unreachable", exits(cli, lines, "--kubeconfig", kubeconfig))
