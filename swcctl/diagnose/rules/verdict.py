"""The verdict on a kind that swcctl does not reconcile, from the object alone."""

from collections.abc import Sequence
from dataclasses import replace

from swcctl.diagnose.rules.cases import verdict_of_rule
from swcctl.diagnose.rules.conventions import conventional_verdict
from swcctl.model.health_rules import HealthRule, qualified_name
from swcctl.model.objects import Object
from swcctl.model.verdicts import Verdict

NO_STATUS = "NoStatus"
"""The reason of an object that should have a status and has none yet, such as a plain manifest."""


def verdict_from_status(obj: Object, user_rules: Sequence[HealthRule] = ()) -> Verdict:
    """Reads only `obj`, and gives a verdict whatever its shape."""
    for rule in user_rules:
        if rule.is_for(obj.key.kind) and not obj.deleting and (verdict := verdict_of_rule(rule, obj)):
            return replace(verdict, rule=f"your rule for {qualified_name(obj.key.kind)}")
    return replace(conventional_verdict(obj), rule="convention")
