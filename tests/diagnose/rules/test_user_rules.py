"""Rules in the settings file, from the file to the answer."""

import pytest

from swcctl.model.errors import InputError
from swcctl.model.health_rules import HealthSettings
from swcctl.session.settings import Settings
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
        Settings(str(path), {}, [HealthSettings]).read(HealthSettings)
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
