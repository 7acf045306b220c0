"""Folders that hold Helm charts and kustomize overlays beside plain manifests. -k runs the real kubectl."""

import os
import shlex
from pathlib import Path

import pytest
import yaml

from tests.controllers.exposurelocal.kit import exposure, service
from tests.support.bodies import relay, relay_status
from tests.support.servers import tool

TEMPLATE = """\
apiVersion: socialweb.computer/v1alpha1
kind: RelayStatus
metadata:
  name: {{ .Release.Name }}-relay
"""
PATCH = relay_status("base") | {"spec": {"relayRef": {"name": "patched"}}}
OVERLAY = {"resources": ["../../base"], "patches": [{"path": "patch.yaml"}]}
REPOSITORY = {
    "plain/a.yaml": relay_status("plain"),
    "plain/relay.yaml": relay(),
    "chart/Chart.yaml": {"apiVersion": "v2", "name": "shop"},
    "chart/templates/a.yaml": TEMPLATE,
    "chart/templates/quoted.yaml": relay_status("{{ .Values.name }}", "gone"),
    "base/kustomization.yaml": {"resources": ["a.yaml"]},
    "base/a.yaml": relay_status("base"),
    "overlays/prod/kustomization.yaml": OVERLAY,
    "overlays/prod/patch.yaml": PATCH,
}


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content if isinstance(content, str) else yaml.safe_dump(content))


def names(result):
    return [item["metadata"]["name"] for item in result.json["items"]]


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(REPOSITORY)


@pytest.fixture
def gate(cli):
    return lambda flags: cli("reconcile-once", "--offline", "-o", "json", *flags.split())


@pytest.fixture
def kubectl(monkeypatch):
    monkeypatch.setenv("PATH", str(tool("kubectl").parent), prepend=os.pathsep)


def test_plain_manifests_are_judged_and_the_rest_is_named(gate):
    result = gate("-f .")
    assert (result.code, names(result)) == (0, ["base", "plain"])
    chart, overlay = result.err.splitlines()
    assert "chart/Chart.yaml:1: this is a Helm chart" in chart and "`helm template chart`" in chart
    assert "kustomize overlay" in overlay and "-k overlays/prod" in overlay
    assert gate("-f . --strict").code == 1


@pytest.mark.parametrize("chart", ["chart", "./chart/", "chart/templates", "templates/*.yaml", "{tmp}/chart"])
def test_what_is_excluded_is_not_read(gate, tmp_path, chart):
    result = gate(f"-f . --strict --exclude {chart.format(tmp=tmp_path)} --exclude prod --exclude base")
    assert (result.code, names(result), result.err) == (0, ["plain"], "")


def test_a_named_file_is_not_excluded(gate):
    assert names(gate("-f plain -f base/a.yaml --exclude a.yaml")) == ["base"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("-f chart/templates/a.yaml", "a.yaml:4: this is a Helm template"),
        ("-f chart", "`helm template chart`"),
        ("-f overlays/prod", "`kubectl kustomize overlays/prod`"),
        ("-f overlays/prod/kustomization.yaml", "-k overlays/prod"),
        ("-k plain", "not a folder with a kustomization.yaml"),
        ("-f . --exclude .", "names no file or folder"),
        ("--exclude chart", "--exclude needs"),
    ],
)
def test_an_input_with_nothing_to_read_says_what_it_is(gate, flags, words):
    result = gate(flags)
    assert (result.code, words in result.err) == (2, True), result.err


@pytest.mark.parametrize(
    ("content", "code", "words"),
    [
        (TEMPLATE, 0, "b.yaml:4: this is a Helm template"),
        ("{{- if .Values.on }}\n" + TEMPLATE + "{{- end }}\n", 0, "b.yaml:1: this is a Helm template"),
        (TEMPLATE.replace(".Release.Name", "identity.entity.name"), 2, "bad YAML"),
        (TEMPLATE.replace("name: ", "name: |\n    ") + "spec: [\n", 2, "bad YAML"),
        ("a: b: c\n" + TEMPLATE, 2, "bad YAML"),
    ],
)
def test_outside_a_chart_a_broken_manifest_is_not_taken_for_a_template(gate, content, code, words):
    write({"plain/b.yaml": content})
    result = gate("-f plain")
    assert (result.code, words in result.err) == (code, True), result.err


def test_a_kustomization_that_only_lists_resources_needs_no_rendering(gate):
    write({"kustomization.yaml": {"resources": ["base", "plain/a.yaml"]}})
    result = gate("-f . --strict --exclude chart --exclude overlays")
    assert (result.code, names(result), result.err) == (0, ["base", "plain"], "")


def test_only_overlays_may_define_one_object_twice(gate):
    for name in ("dev", "prod"):
        write({f"overlays/{name}/kustomization.yaml": {"resources": ["own.yaml"], "labels": [{}]}})
        write({f"overlays/{name}/own.yaml": relay_status("own")})
    result = gate("-f . --exclude patch.yaml")
    assert (result.code, "in another kustomize overlay" in result.err) == (0, True)
    write({"overlays/prod/twin.yaml": relay_status("plain")})
    assert gate("-f . --exclude patch.yaml").code == 2


def test_overlays_of_one_base_are_not_judged_together(gate):
    write({"base/a.yaml": service()})
    for name in ("dev", "prod"):
        write({f"overlays/{name}/kustomization.yaml": {"resources": ["../../base", "own.yaml"]}})
        write({f"overlays/{name}/own.yaml": exposure(name)})
    flags = "-f . --exclude patch.yaml --exclude chart --exclude plain"
    result = gate(flags)
    assert (result.code, names(result)) == (0, ["dev"])
    assert "overlays/dev" in result.err and "-k overlays/prod" in result.err
    assert names(gate(f"{flags} -f overlays/prod/own.yaml")) == ["dev", "prod"]
    write({"kustomization.yaml": {"resources": ["overlays/dev", "overlays/prod"]}})
    assert "RouteConflict" in gate(flags).out


def test_a_charts_template_may_have_the_name_of_a_kustomization(gate):
    flux = TEMPLATE.replace("socialweb.computer/v1alpha1", "kustomize.toolkit.fluxcd.io/v1")
    write({"chart/templates/kustomization.yaml": flux, "plain/kustomization.yaml": flux})
    result = gate("-f chart -f plain")
    assert (result.code, "Helm chart" in result.err, "Helm template" in result.err) == (0, True, True)


def test_an_emptied_resource_of_a_kustomization_prunes_nothing(gate, kubectl):
    write({"base/kustomization.yaml": {"resources": ["a.yaml", "g.yaml"]}, "base/g.yaml": ""})
    result = gate("-k base --prune")
    assert (result.code, "g.yaml: there is no object" in result.err) == (2, True), result.err


def test_an_overlay_is_judged_as_rendered_and_the_advice_runs(cli, kubectl):
    flags = ["-k", "overlays/prod", "-f", "plain", "--exclude", "a.yaml", "--offline"]
    result = cli("reconcile-once", *flags)
    assert (result.code, "relay/patched" in result.out) == (1, True)
    write({"base/a.yaml": yaml.safe_dump_all([relay_status("base"), relay("patched", url="")])})
    command = cli("explain", "relaystatus/base", *flags[:-1]).out.partition(" swcctl ")[2].splitlines()[0]
    assert "name: patched" in cli(*shlex.split(command)).out
    assert "--exclude a.yaml" in command


@pytest.mark.parametrize("command", ["get", "graph", "explain relaystatus/base"])
def test_other_commands_take_k(cli, kubectl, command):
    result = cli(*command.split(), "-k", "overlays/prod", "--offline")
    assert (result.code, "patched" in result.out) == (0, True)


@pytest.mark.parametrize("command", ["reconcile", "suspend", "resume"])
def test_commands_that_drive_a_cluster_refuse_k(cli, command):
    result = cli(command, "relaystatus/base", "-k", "overlays/prod")
    assert (result.code, result.out) == (2, "")


def test_run_follows_an_edit_to_the_base(start, kubectl):
    service = start("run", "-k", "overlays/prod", "--offline")
    service.logs("relay/patched")
    write(
        {"base/b.yaml": relay_status("added"), "base/kustomization.yaml": {"resources": ["a.yaml", "b.yaml"]}}
    )
    service.logs("relaystatus/added")
    write({"base/b.yaml": relay_status("renamed")})
    service.logs("relaystatus/renamed")


def test_a_failure_to_render_is_told_without_secrets(gate, kubectl):
    write({"base/kustomization.yaml": {"resources": ["absent.yaml"]}})
    result = gate("-k base")
    assert (result.code, "`kubectl kustomize base` failed" in result.err) == (2, True)
    assert "absent.yaml" in result.err
    write({"base/kustomization.yaml": {"secretGenerator": [{"name": "a", "literals": ["hunter2"]}]}})
    result = gate("-k base")
    assert (result.code, "hunter2" in result.err) == (2, False)


def test_without_kubectl_kustomize_is_used(gate, tmp_path, monkeypatch):
    """The stand-in for kustomize is the one inside kubectl."""
    script = f'#!/bin/sh\n[ "$1" = build ] && exec {tool("kubectl")} kustomize "$2"\n'
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert "needs kubectl or kustomize" in gate("-k base").err
    write({"bin/kustomize": script})
    Path("bin/kustomize").chmod(0o755)
    assert names(gate("-k base")) == ["base"]
