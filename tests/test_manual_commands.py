"""The commands that the README and the manual show are run, as they are printed.

An `sh` block must succeed. In a `console` block, each `$` command must print what follows it, where `...`
stands for any text. A block right after a file's name is saved as that file. Other blocks are not run.
"""

import doctest
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.command import swcctl, with_commands
from tests.support.daemons import free_ports
from tests.support.kcp import Kcp
from tests.support.kube import ApiServer
from tests.support.platform import platform
from tests.support.servers import tool

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"
ON_A_CLUSTER = "<!-- on a cluster -->"
ON_THE_PLATFORM = "<!-- on the platform -->"
APART = ("kcp.md", "sdk-core.md", "from-kopf.md", TUTORIAL.name)

# `make` is only asked what it would do, and `swcctl run` is stopped once it has started.
PRELUDE = """
set -eo pipefail
make() { command make --dry-run -C "$CHECKOUT" "$@" >/dev/null; }
swcctl() {
    if [[ $1 != run ]]; then command swcctl "$@"; return; fi
    local started="serving Exposures"
    if [[ $* == *--load* ]]; then started="is running on"; fi
    env swcctl "${@/#:8081/0}" --listen 0 2>run.log &
    until grep -q "$started" run.log || ! kill -0 $!; do sleep 0.1; done
    kill $!
    wait $! || { cat run.log; false; }
    rm run.log
}
"""
# For a page that starts `swcctl run` in the background, and stops it itself.
LET_IT_RUN = """```sh
unset -f swcctl
trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
```
"""
BLOCK = re.compile(r"^(?:`(?P<file>\S+)`\n\n)?```(?P<language>\w+)\n(?P<body>.*?)^```", re.M | re.S)
EXCHANGE = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
VARYING = re.compile(r"(?<=127\.0\.0\.1:)\d+|\d{4}-\d\d-\d\dT[\d:.]+Z|This is the built-in sample world.*\n")


def follow(text, folder, **env):
    """Do as the text says, and check what it shows. Returns what its `sh` blocks printed."""
    script, shown = "", []
    for block in BLOCK.finditer(text):
        if block["file"]:
            (folder / block["file"]).write_text(block["body"])
        elif block["language"] == "sh":
            script += block["body"]
        elif block["language"] == "console":
            for command, output in EXCHANGE.findall(block["body"]):
                script += f"{{ {command}\n}} >'{folder}/.printed-{len(shown)}' 2>&1 || true\n"
                shown.append((command, output))
    rest = run(script, folder, **env)
    for number, (command, output) in enumerate(shown):
        printed = (folder / f".printed-{number}").read_text()
        wanted, got = VARYING.sub("", output), VARYING.sub("", printed)
        assert doctest.OutputChecker().check_output(wanted, got, doctest.ELLIPSIS), f"$ {command}\n{printed}"
    return rest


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
    [page for page in PAGES if page.name not in APART and re.search("```(sh|console)", page.read_text())],
    ids=lambda page: page.name,
)
def test_page(page, tmp_path):
    alone, _, with_cluster = page.read_text().partition(ON_THE_PLATFORM)[0].partition(ON_A_CLUSTER)
    follow(alone, tmp_path)
    if with_cluster:
        with ApiServer(tmp_path / "cluster", tool) as cluster:
            if "manifests crds" not in with_cluster:
                cluster.kubectl("create", "-f", "-", stdin=swcctl("manifests", "crds").out)
            follow(with_cluster, tmp_path, KUBECONFIG=cluster.kubeconfig, PATH=with_commands(tool("kubectl")))


def test_the_tutorial(tmp_path):
    alone, _, with_cluster = TUTORIAL.read_text().partition(ON_A_CLUSTER)
    follow(alone, tmp_path)
    with ApiServer(tmp_path / "cluster", tool) as cluster:
        env = {"KUBECONFIG": cluster.kubeconfig, "PATH": with_commands(tool("kubectl"))}
        follow(LET_IT_RUN + with_cluster, tmp_path, **env)

        # No kubelet starts the deployed operator, so it is run here under its account.
        cluster.tokens["mirror"] = cluster.kubectl(
            "create", "token", "mirror-operator", "-n", "mirror-operator"
        ).strip()
        cluster.kubectl("delete", "configmap/proxy", "-n", "blog")
        flags = ("--load", "mirror_operator", "--kubeconfig", cluster.kubeconfig_for("mirror"))
        assert swcctl("reconcile-once", *flags, cwd=tmp_path / "mirror").code == 0
        assert "proxy.internal" in cluster.kubectl("get", "configmap/proxy", "-n", "blog", "-o=yaml")


def test_taking_over_from_kopf(tmp_path):
    """The objects are written here as kopf leaves them."""
    operator = tmp_path / "greeting.py"
    operator.write_text(BLOCK.search((ROOT / "docs" / "sdk.md").read_text())["body"])
    with ApiServer(tmp_path / "cluster", tool) as cluster:

        def create(kind, metadata, **fields):
            body = json.dumps(kind | {"metadata": {"name": "hi", **metadata}, **fields})
            made = cluster.kubectl("create", "--field-manager=kopf", "-o=json", "-f", "-", stdin=body)
            return json.loads(made)["metadata"]["uid"]

        cluster.kubectl("create", "-f", "-", stdin=swcctl("manifests", "crds", "--load", operator).out)
        cluster.kubectl("wait", "crd/greetings.example.com", "--for=condition=Established")
        greeting = {"apiVersion": "example.com/v1", "kind": "Greeting"}
        uid = create(greeting, {"finalizers": ["kopf.zalando.org/KopfFinalizerMarker", "example.com/other"]})
        owners = {"ownerReferences": [greeting | {"name": "hi", "uid": uid, "controller": True}]}
        child_uid = create({"apiVersion": "v1", "kind": "ConfigMap"}, owners, data={"text": "", "old": "1"})

        assert swcctl("reconcile-once", "--load", operator, "--kubeconfig", cluster.kubeconfig).code == 0
        page = (ROOT / "docs" / "from-kopf.md").read_text()
        follow(page, tmp_path, KUBECONFIG=cluster.kubeconfig, PATH=with_commands(tool("kubectl")))

        parent, child = json.loads(cluster.kubectl("get", "greeting/hi", "configmap/hi", "-o=json"))["items"]
        assert parent["metadata"]["finalizers"] == ["example.com/other"]
        assert (child["metadata"]["uid"], child["data"]) == (child_uid, {"text": "Hello, world", "old": "1"})


@pytest.mark.timeout(400)
def test_from_an_empty_kcp(tmp_path):
    kcp = Kcp(tmp_path, shutil.which("kcp") or pytest.skip("no kcp is on PATH"))
    kcp.start()
    try:
        page = (ROOT / "docs" / "kcp.md").read_text()
        page = page.replace(":6443", f":{kcp.port}").replace(".kcp/", "data/")
        assert "NetworkMissing" in follow(page, tmp_path, PATH=with_commands(tool("kubectl")))
    finally:
        kcp.close()


@pytest.mark.timeout(1200)
def test_all_five_controllers_on_the_real_platform(tmp_path):
    with platform(tmp_path) as variables:
        page = (ROOT / "docs" / "controllers.md").read_text().split(ON_THE_PLATFORM)[1]
        for usual, port in zip(("18080", "18081"), free_ports(2), strict=True):
            page = page.replace(usual, str(port))
        follow(LET_IT_RUN + page, tmp_path, **variables)


def test_the_walk_through_makes_a_working_controller(tmp_path):
    follow((ROOT / "docs" / "sdk-core.md").read_text(), tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_source_files_that_a_page_names_exist(page):
    named = re.findall(r"`((?:swcctl|controllers|tests|benchmarks)/[\w/]+(?:\.py|/))`", page.read_text())
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_output_that_differs_from_the_page_is_noticed(tmp_path):
    page = "```console\n$ echo one; echo two\none\n{}\n```"
    follow(page.format("t..."), tmp_path)
    with pytest.raises(AssertionError, match="echo two"):
        follow(page.format("three"), tmp_path)
