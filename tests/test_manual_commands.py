"""The commands that the README and the manual show are run, as they are printed."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.command import swcctl, with_commands
from tests.support.kcp import Kcp
from tests.support.kube import ApiServer
from tests.support.servers import tool

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
ON_A_CLUSTER = "<!-- on a cluster -->"
APART = ("kcp.md", "adding-a-controller.md")

# `make` is only asked what it would do, and `swcctl run` is stopped once it has started.
PRELUDE = """
set -eo pipefail
make() { command make --dry-run -C "$CHECKOUT" "$@" >/dev/null; }
swcctl() {
    if [[ $1 != run ]]; then command swcctl "$@"; return; fi
    env swcctl "${@/#:8081/0}" --listen 0 2>run.log &
    until grep -q "serving Exposures" run.log || ! kill -0 $!; do sleep 0.1; done
    kill $!
    wait $! || { cat run.log; false; }
    rm run.log
}
"""


def blocks(text, language="sh"):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL))


def run(script, folder, **env):
    shutil.copytree(ROOT / "examples", folder / "examples", dirs_exist_ok=True)
    env = {
        **os.environ,
        "PATH": with_commands(),
        "CHECKOUT": str(ROOT),
        **{k: str(v) for k, v in env.items()},
    }
    done = subprocess.run(
        ["bash", "-c", PRELUDE + script], cwd=folder, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-1500:] + done.stderr[-1500:]
    return done.stdout


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.name not in APART and blocks(page.read_text())],
    ids=lambda page: page.name,
)
def test_page(page, tmp_path):
    alone, _, with_cluster = page.read_text().partition(ON_A_CLUSTER)
    run(blocks(alone), tmp_path)
    if with_cluster:
        with ApiServer(tmp_path / "cluster", tool) as cluster:
            if "manifests crds" not in with_cluster:
                cluster.kubectl("create", "-f", "-", stdin=swcctl("manifests", "crds").out)
            run(
                blocks(with_cluster),
                tmp_path,
                KUBECONFIG=cluster.kubeconfig,
                PATH=with_commands(tool("kubectl")),
            )


@pytest.mark.timeout(400)
def test_from_an_empty_kcp(tmp_path):
    kcp = Kcp(tmp_path, shutil.which("kcp") or pytest.skip("no kcp is on PATH"))
    kcp.start()
    try:
        script = blocks((ROOT / "docs" / "kcp.md").read_text())
        script = script.replace(":6443", f":{kcp.port}").replace(".kcp/", "data/")
        assert "NetworkMissing" in run(script, tmp_path, PATH=with_commands(tool("kubectl")))
    finally:
        kcp.close()


def test_the_readmes_explanation_is_what_is_printed():
    command, *shown = blocks((ROOT / "README.md").read_text(), "console").splitlines()
    assert swcctl(*command.split()[2:]).out.splitlines() == shown


def test_the_walk_through_makes_a_working_controller(tmp_path):
    page = (ROOT / "docs" / "adding-a-controller.md").read_text()
    shutil.copytree(ROOT / "controllers", tmp_path / "controllers")
    (tmp_path / "controllers" / "beacon").mkdir()
    for name, code in re.findall(r"^`(\S+)`\n\n```\w+\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        (tmp_path / name).write_text(code)
    registry = tmp_path / "controllers" / "registry.py"
    registry.write_text(registry.read_text().replace("NAMES = (", 'NAMES = ("beacon", '))
    printed = run(blocks(page), tmp_path, PYTHONPATH=tmp_path)
    assert "Did you mean relay/main?" in printed and "beacons/status" in printed
