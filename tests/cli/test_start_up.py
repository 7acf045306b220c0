"""What a small question must not pay for."""

import json
import os
import subprocess
import sys

import pytest

from swcctl.model.built_in import BUILT_IN
from swcctl.registry import all_controllers, known_kinds, may_describe
from tests.support.bodies import relay_status
from tests.support.kube import ADMIN
from tests.support.proxy import Proxy

_TELLING = """
import json, pkgutil, sys
try:
    pkgutil.resolve_name(sys.argv.pop(1))()
finally:
    print(json.dumps([name for name, module in sys.modules.items() if module]), file=sys.stderr)
"""
_OPERATOR = """
from swcctl import sdk

class Spec(sdk.Fields):
    size: int = 1

class Tile(sdk.Resource, api="start.swcctl.test/v1alpha1"):
    spec: Spec

@sdk.controller(Tile)
def tile(ctx, tile):
    return sdk.ready()
"""
_SLOW_TO_IMPORT = """
import sys, time
from swcctl.cli.main import main
from swcctl.worlds.kubernetes.client import Timeouts

class SlowDisk:
    def find_spec(name, *_):
        if name == "swcctl.diagnose.examine":
            time.sleep(Timeouts().connect + 0.5)

sys.meta_path.insert(0, SlowDisk)
main()
"""
_NEVER = ["swcctl.controllers", "swcctl.sdk", "swcctl.tui", "swcctl.service", "swcctl.drive", "swcctl.demo"]
_NEVER += ["swcctl.worlds.files.world", "swcctl.worlds.kcp.world", "swcctl.runtime.manager"]
_NEVER += ["aiohttp", "click", "kubernetes", "prometheus_client", "pydantic", "pygments", "textual", "uvloop"]


@pytest.fixture
def ask(cluster):
    """What a command prints about a Deployment that has no Pods, and the modules that it has imported."""
    template = {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
    spec = {"selector": {"matchLabels": {"app": "web"}}, "template": template}
    metadata = {"name": "web", "namespace": "default"}
    cluster.apply({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec})

    def run(*args, entry="swcctl.cli.main:main", **variables):
        env = os.environ | {"KUBECONFIG": str(cluster.kubeconfig), "SWCCTL_COMPLETION_TIMEOUT": "60"}
        argv = [sys.executable, "-c", _TELLING, entry, *map(str, args)]
        done = subprocess.run(argv, capture_output=True, text=True, env=env | variables, timeout=120)
        *errors, modules = done.stderr.splitlines()
        return done.stdout + "\n".join(errors), set(json.loads(modules))

    return run


def test_explain_of_a_deployment_imports_only_what_it_needs(ask):
    said, modules = ask("explain", "deployment/web")
    assert said.startswith("deployment/web in namespace default")
    assert modules.intersection(_NEVER) == set()


def test_completing_a_name_imports_no_diagnosis(ask):
    said, modules = ask("__complete", "objects", "explain", "deployment/w")
    assert said == "deployment/web\n"
    assert modules.intersection([*_NEVER, "swcctl.diagnose", "rich"]) == set()


def test_nor_does_it_for_kubectl(ask):
    said, modules = ask("explain", "deployment/w", entry="swcctl.cli.completion:complete_for_kubectl")
    assert said == "deployment/web\n:4\n"
    assert modules.intersection([*_NEVER, "swcctl.diagnose", "rich"]) == set()


def test_an_operator_runs_without_the_built_in_controllers(ask, cli, cluster, tmp_path):
    (operator := tmp_path / "tiles.py").write_text(_OPERATOR)
    cluster.kubectl("apply", "-f", "-", stdin=cli("manifests", "crds", "--load", operator).out)
    cluster.kubectl("wait", "--for=condition=Established", "crd/tiles.start.swcctl.test")
    metadata = {"name": "one", "namespace": "default"}
    tile = {"apiVersion": "start.swcctl.test/v1alpha1", "kind": "Tile", "metadata": metadata, "spec": {}}
    cluster.apply(tile)
    said, modules = ask("reconcile-once", "--load", operator)
    assert "1 ready" in said
    assert "swcctl.controllers" not in modules


def test_nor_does_its_service_import_them(cluster, start, tmp_path):
    (operator := tmp_path / "tiles.py").write_text(_OPERATOR.replace("start.swcctl", "unserved.swcctl"))
    variables = {"PYTHONPROFILEIMPORTTIME": "1", "SWCCTL_LISTEN": ""}
    run = start(
        "run", "--load", operator, "--leader-elect", "--kubeconfig", cluster.kubeconfig, env=variables
    )
    run.logs("became the leader")
    run.logs("on a fresh cluster")
    assert " swcctl.sdk\n" in run.log
    assert " swcctl.controllers." not in run.log


@pytest.mark.slow
def test_a_slow_import_is_not_taken_for_a_silent_server(cluster):
    with Proxy(cluster.port) as link:
        link.handshake = 0.5
        words = ["explain", "namespace/default", "--kubeconfig", cluster.kubeconfig_for(ADMIN, link.url)]
        done = subprocess.run([sys.executable, "-c", _SLOW_TO_IMPORT, *words], capture_output=True, text=True)
    assert (done.stderr, done.returncode) == ("", 0)
    assert done.stdout.startswith("namespace/default")


def test_a_file_that_an_operator_keeps_open_is_written_at_exit(tmp_path):
    audit, operator, tile = tmp_path / "audit.txt", tmp_path / "tiles.py", tmp_path / "tile.yaml"
    auditing = _OPERATOR.replace("    return", "    audit.write(tile.name)\n    return")
    operator.write_text(f"audit = open({str(audit)!r}, 'w')\n{auditing}")
    tile.write_text("{apiVersion: start.swcctl.test/v1alpha1, kind: Tile, metadata: {name: one}, spec: {}}")
    argv = [sys.executable, "-m", "swcctl", "reconcile-once", "--load", operator, "-f", tile]
    subprocess.run(argv, capture_output=True, check=True)
    assert audit.read_text().startswith("one")


def test_they_are_loaded_for_one_of_their_kinds(ask, cluster):
    cluster.apply(relay_status())
    assert "relay/main does not exist" in ask("explain", "relaystatus/foo")[0]


def test_a_mistake_in_their_settings_is_reported_whatever_the_kind(ask):
    assert "SWCCTL_RELAY_SOURCE: " in ask("explain", "deployment/web", SWCCTL_RELAY_SOURCE="loud")[0]


def test_the_registry_knows_the_group_of_every_kind_that_they_describe():
    others = [kind for kind in known_kinds() if not may_describe(kind)]
    assert all(kind in BUILT_IN and not (kind.shape or kind.short_names) for kind in others)
    assert all(may_describe(each.kind) for each in all_controllers())
