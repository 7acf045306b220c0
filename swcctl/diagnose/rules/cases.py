"""Applying a rule's cases to an object."""

from fnmatch import fnmatchcase
from typing import Any

from swcctl.diagnose.rules.status import Condition, Status, text
from swcctl.diagnose.rules.words import as_reason
from swcctl.model.health_rules import Case, HealthRule, Value, Words
from swcctl.model.verdicts import Health, Verdict


def verdict_of_rule(rule: HealthRule, status: Status) -> Verdict | None:
    """The verdict of the first case that matches."""
    for case in rule.cases:
        if found := _match(case, status):
            message = _message_from(case, status) or case.message or found.message
            return Verdict(case.health, case.shown_reason or found.reason, message)
    return None


def _message_from(case: Case, status: Status) -> str:
    said = status.values_at(case.message_from) if case.message_from else []
    entries = case.field.rpartition("[]")[0]
    if entries and entries == case.message_from.rpartition("[]")[0]:
        # Both paths go through one list, so the message is that of the entry that matched.
        pairs = zip(status.values_at(case.field), said, strict=True)
        said = [message for value, message in pairs if _value_matches(value, case.value)]
    return next(filter(None, map(text, said)), "")


def _match(case: Case, status: Status) -> Verdict | None:
    if case.always_matches:
        return Verdict(
            case.health, case.health.title(), status.message or "no other case of its rule matches"
        )
    found = None
    if case.field or case.annotation:
        annotation = status.object.meta.annotations.get(case.annotation)
        values = status.values_at(case.field) if case.field else [annotation]
        if not (matching := [value for value in values if _value_matches(value, case.value)]):
            return None
        found = _of_value(case, matching[0], status)
    if case.condition:
        condition = next((each for each in status.conditions if _condition_matches(each, case)), None)
        found = _in_full(condition, status).verdict(case.health) if condition else None
    return found


def _in_full(condition: Condition, status: Status) -> Condition:
    """The condition with its full message.

    A summary condition may copy another's reason without the message.
    """
    if condition.holds or not condition.reason:
        return condition
    same = (
        each
        for each in status.conditions
        if (each.status, each.reason) == (condition.status, condition.reason)
    )
    return condition._replace(message=max((each.message for each in same), key=len))


def _condition_matches(condition: Condition, case: Case) -> bool:
    return (
        condition.status in case.statuses
        and _fits(condition.type, case.condition)
        and (not case.reason or _fits(condition.reason, case.reason))
        and not _fits(condition.reason, case.except_reason)
    )


def _fits(word: str, patterns: Words) -> bool:
    return any(fnmatchcase(word, each) for each in ((patterns,) if isinstance(patterns, str) else patterns))


def _value_matches(value: Any, wanted: Value | tuple[Value, ...]) -> bool:
    if wanted == ():
        return bool(value)
    if isinstance(value, dict | list):
        return False
    choices = wanted if isinstance(wanted, tuple) else (wanted,)
    return _fits(_spelled(value), tuple(map(_spelled, choices)))


def _spelled(value: Any) -> str:
    """The value as text, so that `true` in a rule matches an annotation's "true", and 3 matches "3"."""
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _of_value(case: Case, value: Any, status: Status) -> Verdict:
    path = case.field or f"the annotation {case.annotation}"
    name = as_reason((case.field or case.annotation).replace("/", ".").rpartition(".")[2])
    if isinstance(value, dict | list):
        return Verdict(case.health, name, f"{path} is set")
    if case.value == () and text(value) and case.field:
        return Verdict(case.health, name, text(value))
    fact = f"{path} is {_spelled(value) or 'not set'}"
    if not case.field.startswith("status"):
        return Verdict(case.health, name, fact)
    reason = as_reason(value) if text(value) else name if value else f"Not{name}"
    return Verdict(case.health, reason, fact if case.health is Health.READY else explained(fact, status))


def explained(fact: str, status: Status) -> str:
    """The status's own message if it has one, or else `fact`."""
    ready = status.condition("Ready")
    return status.message or (ready.message if ready and not ready.holds else "") or fact
