"""The project that `swcctl new` starts is used as its README says."""

import json
import os
import re
import subprocess
import tomllib
from pathlib import Path

import httpx
import pytest
import yaml

from swcctl.runtime.leader_election import LEASE
from swcctl.sdk import Deployment
from tests.support.bodies import condition
from tests.support.command import with_commands
from tests.support.kube import ApiServer, kubeconfig_body
from tests.support.kube_admin import kind_of_crd
from tests.support.servers import tool
from tests.support.waiting import until

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", with_commands())
    monkeypatch.setenv("PYTHONPATH", str(ROOT))


@pytest.fixture
def project(cli, monkeypatch):
    assert cli("new", "web-cache", "--api", "shop.example.com/v1alpha1").code == 0
    monkeypatch.chdir("web-cache")


def shell(script, **env):
    done = subprocess.run(["sh", "-ec", script], env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def commands_under(heading):
    section = Path("README.md").read_text().partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return re.findall(r"```sh\n(.*?)```", section, re.DOTALL)[-1]


def manifests():
    return {path.name: path.read_text() for path in Path("deploy").iterdir()}


@pytest.mark.slow
def test_its_tests_pass_and_it_can_be_tried_without_a_cluster(project):
    printed = shell(commands_under("Try it without a cluster"))
    assert "4 passed" in printed
    assert "+ create deployment/sample" in printed
    assert "warning: " not in printed


@pytest.mark.slow
def test_it_passes_ruff_and_strict_mypy(project):
    assert "no issues found in 2 source files" in shell("ruff check && ruff format --check && mypy")


@pytest.mark.slow
def test_regenerating_the_manifests_changes_them_only_when_the_code_has_changed(project):
    before, module = manifests(), Path("web_cache_operator.py")
    shell(commands_under("Regenerate the manifests"))
    assert manifests() == before
    module.write_text(
        module.read_text().replace("owns=", "reads=[sdk.Secret], owns=").replace("= 1\n", "= 7\n")
    )
    shell(commands_under("Regenerate the manifests"))
    assert ("secrets" in manifests()["rbac.yaml"], "default: 7" in manifests()["crd.yaml"]) == (True, True)


def test_it_deploys_and_runs_under_its_own_rbac(project, start, tmp_path):
    operator = yaml.safe_load(manifests()["operator.yaml"])
    namespace, pod = operator["metadata"]["namespace"], operator["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    kind = kind_of_crd(yaml.safe_load(manifests()["crd.yaml"]))
    (tmp_path / "server").mkdir()
    with ApiServer(tmp_path / "server", tool) as cluster:
        as_admin = {"KUBECONFIG": str(cluster.kubeconfig), "PATH": with_commands(tool("kubectl"))}
        shell(commands_under("Deploy it"), **as_admin)
        shell(commands_under("Run it against a cluster").partition("swcctl run")[0], **as_admin)

        def admit(spec):
            body = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "operator"}, "spec": spec}
            return cluster.http.post(f"/api/v1/namespaces/{namespace}/pods?dryRun=All", json=body)

        assert "restricted" in admit(pod | {"securityContext": {}}).json()["message"]
        assert admit(pod).status_code == 201

        token = cluster.kubectl("create", "token", pod["serviceAccountName"], "-n", namespace).strip()
        server = {"server": cluster.url, "certificate-authority": str(cluster.ca_file)}
        kubeconfig = tmp_path / "operator.kubeconfig"
        kubeconfig.write_text(json.dumps(kubeconfig_body(server, {"token": token}, namespace=namespace)))
        running = start(*container["args"], "--kubeconfig", kubeconfig, "--metrics-listen=0")
        running.logs("became the leader")
        child = until(lambda: cluster.get(Deployment._kind, "sample"))
        counts = dict.fromkeys(("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), 2)
        rolled_out = {"status": counts | {"observedGeneration": child["metadata"]["generation"]}}
        cluster.kubectl("patch", "deployment/sample", "--subresource=status", "-p", json.dumps(rolled_out))
        until(lambda: condition(cluster.get(kind, "sample").get("status")).get("status") == "True")
        assert cluster.kubectl("get", kind.resource).split()[6:10] == ["sample", "nginx:stable", "2", "True"]
        assert cluster.get(LEASE, "web-cache-operator", namespace)["spec"]["holderIdentity"]
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            url = running.address("serving metrics") + container[probe]["httpGet"]["path"]
            assert httpx.get(url, trust_env=False).status_code == 200
        assert running.stop() == 0
        assert [line for line in running.records() if line["level"] != "info"] == []


@pytest.mark.parametrize(
    ("name", "kind", "module"),
    [
        ("queue", "Queue", "queue_operator"),
        ("web-cache-operator", "WebCache", "web_cache_operator"),
        ("deployment", "Deployment", "deployment_operator"),
        ("s3", "S3", "s3_operator"),
    ],
)
def test_the_name_gives_the_kind_the_module_and_the_entry_point(cli, name, kind, module):
    Path(name).mkdir()
    assert cli("new", name).code == 0
    entries = tomllib.loads(Path(name, "pyproject.toml").read_text())["project"]["entry-points"]
    assert entries == {"swcctl.controllers": {kind.lower(): f"{module}:reconcile"}}
    listed = cli("get", "--load", f"{name}/{module}.py", "-f", f"{name}/sample.yaml", "-o", "json")
    assert [(each["kind"], each["status"]["available"]) for each in listed.json["items"]] == [(kind, 0)]


@pytest.mark.parametrize(
    "words",
    [
        *(
            [name]
            for name in ("", ".", "../up", "a/b", "Web", "3d", "a_b", "x" * 41, "none", "no", "relaystatus")
        ),
        *(
            ["web", "--api", api]
            for api in ("v1", "shop/v1", "a.b/1", "a.b/v1/x", "A.b/v1", "apps.k8s.io/v1")
        ),
    ],
)
def test_a_bad_name_writes_nothing(cli, words):
    result = cli("new", *words)
    assert (result.code, result.err.count("\n"), list(Path().iterdir())) == (2, 1, [])


@pytest.mark.parametrize("mine", ["web", "web/.hidden"])
def test_what_is_there_already_is_left_alone(cli, mine):
    Path(mine).parent.mkdir(exist_ok=True)
    Path(mine).write_text("mine")
    result = cli("new", "web")
    assert (result.code, "not an empty folder" in result.err) == (2, True)
    assert [path.read_text() for path in Path().rglob("*") if path.is_file()] == ["mine"]
