"""`explain`, `triage` and dry runs show what an operator would do, and do none of it."""

import json
from copy import deepcopy
from pathlib import Path

import pytest
import yaml

from tests.sdk import teams

EXAMPLES = Path(__file__).parents[2] / "examples" / "operators"


def manifest(kind, name, namespace="default", *, api="v1", annotations=None, **fields):
    metadata = {"name": name, "namespace": namespace, "annotations": annotations}
    return {"apiVersion": api, "kind": kind, "metadata": {k: v for k, v in metadata.items() if v}, **fields}


def team(**spec):
    return manifest("Team", "t", api="teams.swcctl.test/v1", spec=spec)


@pytest.fixture
def ask(cli, tmp_path):
    def run(operator, objects, *words):
        (tmp_path / "a.yaml").write_text(yaml.safe_dump_all(objects))
        return cli(*words, "--load", operator, "-f", tmp_path / "a.yaml")

    return run


@pytest.mark.parametrize("words", [["explain", "team/t"], ["reconcile-once", "--dry-run", "-o", "diff"]])
@pytest.mark.parametrize(
    ("spec", "shown"),
    [
        ({"labels": {"a": "b"}}, ["~ patch configmap/shared", '+ metadata.labels.a: "b"']),
        ({"homes": ["far"]}, ["+ create configmap/t in namespace far"]),
        ({"welcome": "dry"}, ["! run Welcome dry"]),
        ({"bucket": True}, ["! apply Bucket"]),
        ({"vault": True}, ["+ create secret/t"]),
        ({"homes": ["crash", "far"]}, ["no such home", "+ create configmap/t"]),
    ],
    ids=str,
)
def test_each_patch_child_and_call(ask, spec, shown, words):
    out = ask(teams.__file__, [team(**spec), manifest("ConfigMap", "shared")], *words).out
    assert [each for each in shown if each not in out] == []
    assert teams.VAULT["token"] not in out and "swcctl.socialweb.computer/patch" not in out
    assert ("default", "dry") not in teams.RUNS


def test_an_operators_own_cause_and_advice(ask):
    (cause,) = json.loads(ask(teams.__file__, [team(size=10)], "triage", "-o", "json").out)["causes"]
    assert (cause["code"], cause["field"], cause["next"]) == (
        "spec/rejected",
        "spec.size",
        ["Split the team"],
    )
    assert "Split the team" in ask(teams.__file__, [team(size=10)], "explain", "team/t").out


def test_a_recording_holds_only_the_shape_of_what_was_observed(ask, cli, tmp_path):
    path = tmp_path / "recorded.yaml"
    live = ask(teams.__file__, [team(vault=True)], "explain", "team/t", "--record", path).out
    assert [value for value in teams.VAULT.values() if f": {value}\n" in path.read_text()] == []
    assert "team_size" in live and cli("explain", "team/t", "--load", teams.__file__, "-f", path).out == live


class TestSomeoneElsesKind:
    OBJECTS = (
        manifest(
            "Secret", "keys", annotations={"example.com/replicate-to": "a,b"}, stringData={"k": "hunter2"}
        ),
        manifest("Secret", "keys", "a"),
        manifest("Secret", "other"),
        *(manifest("Namespace", name, "") for name in "ab"),
    )

    def test_it_keeps_its_own_health_and_the_result_is_a_warning(self, ask):
        words = "explain", "secret/keys", "-n", "default", "-o", "json"
        answer = json.loads(ask(EXAMPLES / "replicator.py", self.OBJECTS, *words).out)
        assert (answer["health"], answer["controller"]["reason"]) == ("ready", "NameTaken")
        assert [(each["namespace"], each["action"]) for each in answer["children"]] == [("b", "create")]
        assert [each["namespace"] for each in answer["warnings"]] == ["a"]

    def test_triage_names_the_controller(self, ask):
        out = ask(EXAMPLES / "replicator.py", self.OBJECTS, "triage").out
        assert "replicator: secret/keys in namespace a already exists" in out and "hunter2" not in out

    def test_only_the_selected_are_reported_and_a_gate_does_not_pass_on_none(self, ask):
        assert "1 object:" in ask(EXAMPLES / "replicator.py", self.OBJECTS, "reconcile-once").out
        assert ask(EXAMPLES / "replicator.py", self.OBJECTS[1:], "reconcile-once").code == 2

    def test_a_recording_replays_its_result(self, ask, cli, tmp_path):
        words, load = ("explain", "secret/keys", "-n", "default", "-o", "json"), EXAMPLES / "replicator.py"
        source = deepcopy(self.OBJECTS[0])
        source["metadata"]["annotations"]["note"] = "ask-kim-for-swordfish"
        live = json.loads(ask(load, [source, *self.OBJECTS[1:]], *words, "--record", tmp_path / "r.yaml").out)
        assert "swordfish" not in (tmp_path / "r.yaml").read_text()
        replayed = json.loads(cli(*words, "--load", load, "-f", tmp_path / "r.yaml").out)
        assert (replayed["controller"], replayed["children"]) == (live["controller"], live["children"])


LISTING = """
from swcctl import sdk

class Census(sdk.Resource, api="example.com/v1"): ...

@sdk.controller(Census, reads=[sdk.ConfigMap])
def reconcile(ctx, census):
    return sdk.ready(str(len(ctx.list(sdk.ConfigMap))))
"""


def test_a_graph_names_no_field_for_what_was_only_listed(ask, tmp_path):
    (tmp_path / "census.py").write_text(LISTING)
    objects = [manifest("Census", "c", api="example.com/v1"), manifest("ConfigMap", "one")]
    out = ask(tmp_path / "census.py", objects, "graph", "census/c").out
    assert "configmap/one" in out and "()" not in out
