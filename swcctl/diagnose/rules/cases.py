"""Applying a rule's cases to an object."""

from fnmatch import fnmatchcase
from typing import Any

from swcctl.model.conditions import stored_conditions
from swcctl.model.health_rules import HealthRule, one_or_many
from swcctl.model.objects import Object
from swcctl.model.verdicts import Verdict


def verdict_of_rule(rule: HealthRule, obj: Object) -> Verdict | None:
    for case in rule.cases:
        reason, message = case.health.title(), "no other case matches"
        if case.field:
            value: Any = obj.body()
            for name in case.field.split("."):
                value = value.get(name) if isinstance(value, dict) else None
            if not (value if case.value == () else value in one_or_many(case.value)):
                continue
            message = f"{case.field} is {value}"
        if case.condition:
            for each in stored_conditions(obj).values():
                if (
                    each.type in one_or_many(case.condition)
                    and each.status in case.statuses
                    and any(fnmatchcase(each.reason, str(word)) for word in one_or_many(case.reason or "*"))
                ):
                    reason, message = each.reason or each.type, each.message
                    break
            else:
                continue
        return Verdict(case.health, reason, message)
    return None
