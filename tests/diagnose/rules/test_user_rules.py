"""Rules in the settings file, from the file to the answer."""

import re
import tomllib
from pathlib import Path

import msgspec
import pytest

from swcctl.model.errors import InputError
from swcctl.model.health_rules import Case, HealthSettings
from swcctl.session.settings import Settings
from tests.diagnose.rules.examples import body, check, judge, table
from tests.support.command import swcctl

RULES = """
[[health]]
kind = "Gadget.example.com"
[[health.cases]]
health = "ready"

[[health]]
kind = "Widget.example.com"
cases = [
  { condition = "Jammed", health = "failed" },
  { field = "status.phase", is = "Spinning", health = "ready" },
]
"""
WIDGET = """
apiVersion: example.com/v1
kind: Widget
metadata: {name: left, namespace: shop}
status:
  phase: Spinning
  conditions: [{type: Jammed, status: "True", reason: Sand, message: there is sand in it}]
"""


@pytest.mark.parametrize(
    ("right", "wrong", "line", "words"),
    [
        ('"failed" }', '"broken" }', 10, "choose from failed, blocked, unknown, progressing"),
        ('\nhealth = "ready"', '\nhealth = "fine"', 4, "choose from failed"),
        ("condition =", "conditon =", 10, "did you mean condition?"),
        (', health = "ready" }', " }", 11, "missing required field health"),
        ('field = "status.phase", ', "", 11, '"is" belongs to a field'),
        ("status.phase", "$.status.phase", 11, "is not a path such as"),
        ('"Jammed"', '"Jammed", status = "yes"', 10, '"True", "False" or "Unknown"'),
        ('condition = "Jammed"', 'reason = "Sand"', 10, "belong to a condition"),
        ('condition = "Jammed", ', "", 7, "must come last"),
        ("Widget.example.com", "example.com/Widget", 7, "such as Widget.example.com"),
        ("cases = [", "case = [", 9, "did you mean cases?"),
    ],
)
def test_a_bad_rule_is_refused_with_its_line(tmp_path, right, wrong, line, words):
    path = tmp_path / "swcctl.toml"
    path.write_text(RULES.replace(right, wrong))
    with pytest.raises(InputError) as refusal:
        Settings(str(path), {}).read(HealthSettings)
    assert str(refusal.value).startswith(f"{path}:{line}: health[")
    assert words in str(refusal.value)


@pytest.mark.slow
def test_a_recording_carries_the_rule_that_applied_and_no_other(tmp_path):
    (tmp_path / "swcctl.toml").write_text(RULES)
    (tmp_path / "widget.yaml").write_text(WIDGET)
    explain = ("explain", "widget/left", "-o", "json", "-f")
    first = swcctl(*explain, "widget.yaml", "--config", "swcctl.toml", "--record", "saved.yaml", cwd=tmp_path)
    again = swcctl(*explain, "saved.yaml", cwd=tmp_path)
    for answer in (first.json, again.json):
        assert (answer["health"], answer["reason"]) == ("failed", "Sand")
    assert "Gadget" not in (tmp_path / "saved.yaml").read_text()


MANUAL = (Path(__file__).parents[3] / "docs" / "health.md").read_text()


def rules_in(toml):
    return msgspec.convert(tomllib.loads(toml), HealthSettings).health


def rule(case, kind="Widget.example.com"):
    return rules_in(f'[[health]]\nkind = "{kind}"\ncases = [{{ health = "blocked", {case} }}]')


@table(
    (
        body("Widget.example.com", "Jammed=True/WaitingForOil: dry", phase="Idle"),
        "blocked WaitingForOil: dry",
    ),
    (body("Widget.example.com", "Jammed=True/Sand"), "failed Sand"),
    (body("Widget.example.com", "Jammed=False", phase="Humming"), "ready Humming"),
    (body("Widget.example.com", phase="Cold", detail="4 degrees"), "progressing WarmingUp: 4 degrees"),
    (body("Widget.example.com", "Ready=True"), "ready Ready"),
    (
        body("Widget.example.com", phase="Idle", observedGeneration=1, meta={"generation": 2}),
        "progressing Stale",
    ),
    (body("Widget.example.org", phase="Idle"), "unknown Unrecognized"),
)
def test_the_rule_in_the_manual(manifest, expected):
    check(manifest, expected, rules_in(re.search(r"```toml\n(.*?)```", MANUAL, re.DOTALL)[1]))


def test_the_manual_has_every_key_of_a_case():
    assert set(re.findall(r"^\| `(\w+)`", MANUAL.split("\n## ")[1], re.MULTILINE)) == set(
        Case.__struct_encode_fields__
    )


@pytest.mark.parametrize(
    ("case", "matches"),
    [
        ('condition = "Oiled"', False),
        ('condition = "Oiled", status = false', True),
        ('condition = ["Wet", "Oil*"], status = ["False", "Unknown"]', True),
        ('condition = "Oiled", status = "False", reason = "Wet"', False),
        ('condition = "Oiled", status = "False", field = "spec.size", is = 4', False),
        ('condition = "Oiled", status = "False", field = "spec.size", is = 3', True),
        ('field = "status.on"', False),
        ('field = "status.on", is = false', True),
        ('field = "status.absent", is = false', False),
        ('field = "status.absent.deeper", is = ""', True),
        ('field = "status.nodes[].state", is = "down"', True),
        ('field = "status.nodes.state", is = "down"', False),
        ('field = "status.nodes", is = "*"', False),
        ('annotation = "example.com/off", is = true', True),
        ('annotation = "example.com/on"', False),
    ],
)
def test_what_a_case_matches(case, matches):
    status = {"on": False, "nodes": [{"state": "up"}, {"state": "down"}]}
    meta = {"annotations": {"example.com/off": "true"}}
    widget = body("Widget.example.com", "Oiled=False/Dry", spec={"size": 3}, meta=meta, **status)
    assert (judge(widget, rule(case)).rule == "your rule for Widget.example.com") is matches


def test_your_rule_beats_the_built_in_one_only_where_it_matches():
    rules = rule('field = "status.phase", is = "Released"', "Persistent*")
    assert judge(body("PersistentVolume", phase="Released"), rules).health == "blocked"
    assert (
        judge(body("PersistentVolume", phase="Bound"), rules).rule == "the built-in rule for PersistentVolume"
    )
