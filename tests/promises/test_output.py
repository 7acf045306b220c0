"""What programs read: JSON, YAML, JUnit and GitHub's annotations."""

import re
from xml.etree import ElementTree

import pytest
import yaml

from tests.promises.kit import OFFLINE, keys, still_holds

EXPLAINED = ["relaystatus/typo", "exposure/blog", "childapplication/shop", "workspace/dev"]


def test_explain(cli):
    names = [*EXPLAINED, "guestidentitygrant/renamed"]
    still_holds("keys/explain", keys(*(cli("explain", name, *OFFLINE, "-o", "json").json for name in names)))


def test_explain_of_an_object_that_another_controller_writes(cli, world):
    about = {"apiVersion": "exposure.socialweb.computer/v1alpha1", "kind": "Exposure"}
    at = "2026-01-05T09:00:00Z"
    said = {"reason": "Broken", "message": "it broke"}
    condition = {"type": "Ready", "status": "False", "lastTransitionTime": at, **said}
    status = {"phase": "Failed", "conditions": [condition]}
    stored = world.apply({**about, "metadata": {"name": "web"}, "status": status}, manager="another")
    event = {"apiVersion": "v1", "kind": "Event", "metadata": {"name": "web.1"}, "type": "Warning", **said}
    involved = {**about, "name": "web", "uid": stored["metadata"]["uid"]}
    world.apply({**event, "involvedObject": involved, "lastTimestamp": at, "count": 2})
    still_holds("keys/explain-managed", keys(cli("explain", "exposure/web", "-o", "json").json))


@pytest.mark.parametrize("command", ["get", "reconcile-once"])
@pytest.mark.parametrize("form", ["json", "yaml"])
def test_lists(cli, command, form):
    listed = yaml.safe_load(cli(command, "-f", "world.yaml", "--relay-source", "health", "-o", form).out)
    assert (listed["apiVersion"], listed["kind"]) == ("v1", "List")
    still_holds(f"keys/{command}", keys(listed))


def test_names(cli):
    still_holds("names", cli("get", *OFFLINE, "-o", "name").out.splitlines())


def test_graph(cli):
    still_holds("keys/graph", keys(cli("graph", *OFFLINE, "-o", "json").json))


def test_graph_of_a_cycle(cli, folder):
    def link(name, to):
        spec = {"nextRef": {"kind": "Link", "name": to}}
        return {"apiVersion": "example.com/v1", "kind": "Link", "metadata": {"name": name}, "spec": spec}

    (folder / "cycle.yaml").write_text(yaml.safe_dump_all([link("a", "b"), link("b", "a")]))
    still_holds("keys/graph-cycle", keys(cli("graph", "link/a", "-f", "cycle.yaml", "-o", "json").json))


def test_doctor(cli, cluster):
    report = cli("doctor", "--kubeconfig", cluster.kubeconfig_for("carol"), "-o", "json").json
    still_holds("keys/doctor", keys(report) | {f"state {check['state']}" for check in report["checks"]})


def test_junit(cli):
    def lines(element, path):
        attributes = {name: "…" if name == "message" else value for name, value in element.items()}
        path += f"/{element.tag}" + (f"[{element.get('name')}]" if element.tag == "testcase" else "")
        yield from (f"{path} {name}={value}" for name, value in attributes.items())
        for child in element:
            yield from lines(child, path)

    cli("reconcile-once", *OFFLINE, "--junit", "report.xml")
    still_holds("junit", lines(ElementTree.parse("report.xml").getroot(), ""))


def test_github(cli, folder, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(folder))
    (folder / "bad.yaml").write_text("kind: [")
    out = cli("reconcile-once", *OFFLINE, "--fail-on", "failed", "-o", "github").out
    out += cli("reconcile-once", "-f", "bad.yaml", "-o", "github").out
    still_holds("github", re.findall(r"^(::\w+ .*?::).", out, re.MULTILINE))
