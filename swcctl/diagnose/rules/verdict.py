"""The verdict on a kind that swcctl does not reconcile, from the object alone."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec

from swcctl.diagnose.rules.built_in import built_in_rules
from swcctl.diagnose.rules.cases import verdict_of_rule
from swcctl.diagnose.rules.conventions import conventional_verdict
from swcctl.diagnose.rules.status import Status, whole_number
from swcctl.model.annotations import SUSPEND_REASON
from swcctl.model.health_rules import HealthRule, qualified_name
from swcctl.model.objects import Object, Undecodable
from swcctl.model.pods import POD
from swcctl.model.verdicts import Health, Verdict
from swcctl.runtime import reasons

NO_STATUS = "NoStatus"
"""The reason of an object that should have a status and has none yet, such as a plain manifest."""

_BROKEN = (Health.FAILED, Health.BLOCKED)
_OBSERVE_ONLY_ON_SUCCESS = ("postgresql.cnpg.io", "policy")
"""In these groups `observedGeneration` stays behind for as long as the new spec fails."""
_NAMES_OF_PLAIN_DATA = ("Class", "Config", "Configuration", "Profile", "Report", "Rule", "Template")


def verdict_from_status(obj: Object, user_rules: Sequence[HealthRule] = ()) -> Verdict:
    """The object's health. It reads no other object, and accepts a status of any shape."""
    if obj.origin and obj.origin.refusal:
        refused = reasons.of_error(obj, Undecodable(obj.key, obj.origin.refusal), [])
        causes = tuple(replace(cause, field="spec") for cause in refused.causes)
        return replace(refused, causes=causes, rule="its kind's schema")
    try:
        status = Status(obj)
        verdict = _unless_stale(status, _by_first_rule(status, user_rules))
    except (Undecodable, msgspec.DecodeError, UnicodeError, RecursionError) as error:
        verdict = _unreadable(str(error))
    if verdict.health is Health.SUSPENDED and (why := obj.meta.annotations.get(SUSPEND_REASON)):
        verdict = replace(verdict, notes=(*verdict.notes, f"The reason given: {why}"))
    return _being_deleted(obj, verdict) if obj.deleting else verdict


def _by_first_rule(status: Status, user_rules: Sequence[HealthRule]) -> Verdict:
    kind = status.object.key.kind
    if status.written and not status.fields:
        return _unreadable("its status is not a mapping")
    for rule in user_rules:
        if rule.is_for(kind) and (verdict := verdict_of_rule(rule, status)):
            return replace(verdict, rule=f"your rule for {qualified_name(kind)}")
    built_in = built_in_rules(kind)
    for apply in built_in:
        if verdict := apply(status):
            return replace(verdict, rule=f"the built-in rule for {qualified_name(kind)}")
    if verdict := conventional_verdict(status):
        return verdict
    if not built_in and _is_plain_data(status):
        message = "it exists, and has no status to report"
        return Verdict(Health.READY, "Exists", message, rule="convention: a kind that only holds data")
    return Verdict(
        Health.UNKNOWN, NO_STATUS, "no controller has written its status", rule="its lack of a status"
    )


def _is_plain_data(status: Status) -> bool:
    """A guess at whether its kind never has a status: it is named like a setting, or has data and no spec."""
    obj = status.object
    if status.written is not None or obj.meta.finalizers:
        return False
    content = obj.read(dict[str, msgspec.Raw]).keys() - {"apiVersion", "kind", "metadata", "status"}
    return obj.key.kind.name.endswith(_NAMES_OF_PLAIN_DATA) or bool(content and "spec" not in content)


def _unreadable(problem: str) -> Verdict:
    return Verdict(Health.UNKNOWN, "UnreadableStatus", problem, rule="default, as its status cannot be read")


def _unless_stale(status: Status, verdict: Verdict) -> Verdict:
    obj = status.object
    # Nothing brings up to date the status of a suspended object, of a finished Pod, or of plain data.
    if verdict.health is Health.SUSPENDED or obj.key.kind == POD or verdict.reason == "Exists":
        return verdict
    if verdict.health is Health.FAILED and obj.key.kind.group in _OBSERVE_ONLY_ON_SUCCESS:
        return verdict
    seen = [whole_number(status.fields.get("observedGeneration")) or 0]
    described = max(seen + [condition.generation for condition in status.conditions])
    if not 0 < described < obj.meta.generation:
        return verdict
    stale = reasons.stale(obj.with_status({"observedGeneration": described}), verdict) or verdict
    message = f"{stale.message}. It said: {verdict.message}" if verdict.health in _BROKEN else stale.message
    return replace(stale, message=message, rule="convention: observedGeneration")


def _being_deleted(obj: Object, verdict: Verdict) -> Verdict:
    """The verdict on an object being deleted.

    A fault in its status is kept, except a Pod's, since it may block the deletion.
    """
    deleting = replace(reasons.deleting(obj), rule="convention: metadata.deletionTimestamp")
    both = f"{deleting.message}: {verdict.message}"
    if verdict.health in _BROKEN and obj.key.kind != POD:
        return replace(verdict, message=both, causes=deleting.causes)
    return replace(deleting, message=both) if verdict.reason in ("Terminating", "Deleting") else deleting
