"""A loaded controller on a real kcp, whose kind is a plain CRD in two workspaces."""

from base64 import b64decode
from pathlib import Path

import pytest
import yaml

from swcctl.model.kinds import Kind
from swcctl.model.objects import SECRET
from swcctl.runtime.leader_election import LEASE
from swcctl.worlds.events import EVENT
from tests.support.bodies import condition
from tests.support.command import swcctl
from tests.support.kcp import ADMIN, INNER, OPERATOR, TEAM, TENANT, role_binding
from tests.support.waiting import until
from tests.worlds.test_children import CONFIG_MAP, VALUE

GREETING = Kind("example.com", "Greeting", "greetings", "v1", namespaced=True)
LOAD = ("--load", str(Path(__file__).with_name("greeting.py")))
LOGIN = {
    "apiVersion": "v1",
    "kind": "Secret",
    "metadata": {"name": "login"},
    "stringData": {"password": VALUE},
}


def greeting(text):
    head = {"apiVersion": GREETING.api_version, "kind": GREETING.name, "metadata": {"name": "hello"}}
    return head | {"spec": {"text": text}}


def printed(*words):
    return list(yaml.safe_load_all(swcctl("manifests", *words, *LOAD).out))


def text_in(workspace):
    return (workspace.get(CONFIG_MAP, "hello") or {}).get("data", {}).get("text")


def is_ready(workspace):
    return condition(workspace.get(GREETING, "hello").get("status")).get("status") == "True"


@pytest.fixture
def workspaces(kcp):
    both, crds = [kcp.at(TEAM), kcp.at(INNER)], printed("crds")
    for each, text in zip(both, ["outer", "inner"], strict=True):
        each.install_crds(crds)
        each.apply(LOGIN, greeting(text))
    yield both
    for each in both:
        for kind, name in [(GREETING, "hello"), (CONFIG_MAP, "hello"), (SECRET, "hello"), (SECRET, "login")]:
            each.delete(kind, name)
        each.delete(LEASE, "greeter")


def test_run_keeps_the_children_of_each_workspace_under_the_printed_role(kcp, workspaces, start):
    team, inner = workspaces
    flags = ["--workspace", TEAM, "--workspace", INNER, "--lease-name", "greeter"]
    subjects = {"subjects": [{"kind": "User", "name": OPERATOR}]}
    roles = [each | subjects if "subjects" in each else each for each in printed("rbac", *flags)]
    for each in workspaces:
        each.apply(*roles, role_binding("system:kcp:workspace:access", OPERATOR))
    flags += [*LOAD, "--leader-elect", "--kubeconfig", kcp.kubeconfig(OPERATOR, TEAM)]
    run = start("run", *flags, env={"SWCCTL_LEASE_WORKSPACE": TEAM})
    until(lambda: all(map(is_ready, workspaces)))
    assert list(map(text_in, workspaces)) == ["outer", "inner"]
    assert b64decode(inner.get(SECRET, "hello")["data"]["copy"]).decode() == VALUE
    assert team.get(LEASE, "greeter")["spec"]["holderIdentity"]
    until(lambda: any(each["regarding"]["kind"] == GREETING.name for each in inner.list(EVENT)))

    team.patch(CONFIG_MAP, "hello", {"data": {"text": "drifted", "theirs": "kept"}})
    inner.delete(CONFIG_MAP, "hello")
    until(lambda: list(map(text_in, workspaces)) == ["outer", "inner"])
    assert team.get(CONFIG_MAP, "hello")["data"]["theirs"] == "kept"

    team.apply(greeting(""))
    inner.delete(GREETING, "hello")
    until(lambda: list(map(text_in, workspaces)) == [None, None])
    assert run.stop() == 0
    assert VALUE not in run.log


@pytest.mark.parametrize("who", [(ADMIN, "root"), (TENANT, TEAM)])
def test_the_commands_that_exit_find_the_kind_wherever_it_is(kcp, workspaces, cli, who):
    flags = [*LOAD, "--kubeconfig", kcp.kubeconfig(*who)]
    explained = cli("explain", "greeting/hello", "--workspace", INNER, *flags)
    assert "+ create configmap/hello" in explained.out, explained
    assert list(map(text_in, workspaces)) == [None, None]

    doctor = cli("doctor", "-o", "json", *flags)
    states = {check["name"]: check["state"] for check in doctor.json["checks"]}
    assert (doctor.code, states["greeting: kinds"], states["greeting: permissions"]) == (0, "ok", "ok"), (
        doctor
    )

    once = cli("reconcile-once", *flags)
    assert once.code == 0, once
    assert list(map(text_in, workspaces)) == ["outer", "inner"]
    assert all(map(is_ready, workspaces))
    assert VALUE not in f"{explained}{doctor}{once}"
