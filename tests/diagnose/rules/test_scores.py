"""Agreement with the health that Argo CD's contributors gave to their fixtures. `pytest -s` prints it."""

import json

import pytest

from swcctl.diagnose.rules import verdict
from tests.diagnose.rules.examples import judge
from tests.support.corpus import corpus

AGREES = {
    "Healthy": {"ready"},
    "Progressing": {"progressing"},
    "Suspended": {"suspended"},
    "Degraded": {"failed", "blocked"},
}


def agrees(case, health):
    """With no status at all, unknown is as fair an answer as progressing."""
    silent = case["label"] == "Progressing" and not case["object"].get("status")
    return health in AGREES[case["label"]] or (silent and health == "unknown")


@pytest.mark.parametrize(
    ("name", "with_rules", "least"), [("popular", True, 0.9), ("other", True, 0.6), ("popular", False, 0.6)]
)
def test_the_targets(monkeypatch, name, with_rules, least):
    if not with_rules:
        monkeypatch.setattr(verdict, "built_in_rules", lambda kind: ())
    cases = map(json.loads, corpus("health/cases.jsonl").read_text().splitlines())
    judged = [(case, judge(case["object"])) for case in cases if case["set"] == name]

    def share(label, called):
        healths = [found.health for case, found in judged if case["label"] == label]
        return sum(health in AGREES[called] for health in healths) / len(healths)

    agreement = sum(agrees(case, found.health) for case, found in judged) / len(judged)
    false_ready, false_alarms = share("Degraded", "Healthy"), share("Healthy", "Degraded")
    print(f"\n{name}, {with_rules=}: {agreement=:.1%} {false_ready=:.1%} {false_alarms=:.1%}")
    assert agreement >= least
    assert false_ready <= 0.03
    assert false_alarms <= 0.03
    if name == "other":
        assert not [found.rule for _, found in judged if "built-in" in found.rule]
