"""Health from a list of conditions, judged by the polarity of their types and the words in their reasons."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from swcctl.diagnose.rules import words
from swcctl.diagnose.rules.status import Condition
from swcctl.model.verdicts import Health, Verdict

_SUMMARIES = ("Ready", "Available", "Healthy", "Succeeded", "Complete", "Completed")
"""Condition types that summarize the whole object, in order of preference."""
_ANSWERS = ("accepted", "admitted", "healthy", "succeeded", "valid", "validated")
"""When a type that ends in one of these is False, the answer is "no" rather than "not yet"."""
_ESSENTIAL = (*_ANSWERS, "installed", "ready", "reconciled", "synced")
"""A type that ends in one of these counts when False, even beside a summary that is True."""
_OFFERS = ("UpdateAvailable", "UpdatesAvailable", "UpgradeAvailable", "VersionAvailable")
_ERROR_WORDS = ("cannot", "error", "errors", "failed", "invalid", "missing", "unable")
_ENDINGS = ("complete", "completed", "done", "finished")
"""A type that ends in one of these says that a run is over. Its reason says how it went."""
_OUTCOME = re.compile("Completed?|Succeeded")
_BROKEN = (Health.FAILED, Health.BLOCKED)
_ADVISORY = ("Info", "Warning")


def current(conditions: Sequence[Condition], phase: str = "") -> list[Condition]:
    """The conditions that hold now.

    Some operators keep a log whose entries all stay True, and only the last counts.
    """
    runs = [type_ for type_, _ in groupby(each.type for each in conditions if each.type != "Warning")]
    if all(each.holds for each in conditions) and (len(runs) > len(set(runs)) or _led_to(phase, conditions)):
        return [conditions[-1]]
    return list({each.type: each for each in conditions}.values())


def _led_to(phase: str, conditions: Sequence[Condition]) -> bool:
    """Whether the conditions are a history of phases that ends with the present one."""
    if not conditions or conditions[-1].type != phase:
        return False
    *earlier, last = conditions
    return any(words.is_work(each.type) for each in earlier) and all(
        each.since < last.since for each in earlier
    )


def summary_of(conditions: Sequence[Condition]) -> Condition | None:
    by_type = {each.type.capitalize(): each for each in conditions}
    return next((by_type[name] for name in _SUMMARIES if name in by_type), None)


def verdicts_of_conditions(conditions: Sequence[Condition], phase: str = "") -> Iterator[Verdict]:
    """A verdict for each condition that bears on health, the summary condition first."""
    summary = summary_of(conditions)
    works = summary.holds if summary else words.health_of_phase(phase) is Health.READY
    if words.is_pause(phase):
        conditions = [each for each in conditions if not _follows_from_a_stop(each)]
        summary = summary_of(conditions)
    if summary and _has_not_ended(summary, conditions):
        yield _decided(summary, Health.PROGRESSING)
    elif summary:
        yield _decided(summary, _of_good_when_true(summary))
    # What has completed is no longer running.
    over = {_OUTCOME.sub("Running", each.type) for each in conditions if each.holds}
    for each in (each for each in conditions if each.holds or each.type not in over):
        if each is not summary and (health := _of_detail(each, summary)):
            is_doubtful = works and health in _BROKEN and _only_casts_doubt(each, summary)
            yield _decided(each, Health.UNKNOWN if is_doubtful else health)


def _follows_from_a_stop(condition: Condition) -> bool:
    """Whether the condition is False only because the object was stopped on purpose."""
    is_off = condition.status == "False" and not words.is_pause(condition.reason)
    return is_off and words.is_mild(condition.reason) and not words.complains(condition.message)


def _has_not_ended(summary: Condition, conditions: Sequence[Condition]) -> bool:
    """Whether the run is still going. Some operators set both Succeeded and Failed to False until it ends."""
    is_open = summary.type == "Succeeded" and not summary.holds and not words.trouble_in(summary.reason)
    return is_open and any((each.type, each.status) == ("Failed", "False") for each in conditions)


def _only_casts_doubt(detail: Condition, summary: Condition | None) -> bool:
    """Whether this condition is too weak to call an object broken whose summary says that it works."""
    if detail.status == "Unknown":
        return True
    if summary and 0 < detail.generation < summary.generation:
        return True
    # An error from before it became ready may be one that nobody cleared. It may have come up degraded.
    is_an_error = detail.holds and words.last_word(detail.type) in ("error", "failed", "failure")
    if is_an_error and summary and "" < detail.since < summary.since:
        return True
    said = [each for each in (detail.type if detail.holds else "", detail.reason) if words.trouble_in(each)]
    if words.last_word(detail.type) in ("warning", "warnings"):
        return True
    if words.complains(detail.message):
        return False
    # `Succeeded=False` may only mean that it has not run yet.
    return all(map(words.is_mild, said)) if said else words.last_word(detail.type) == "succeeded"


def _of_good_when_true(condition: Condition) -> Health:
    if condition.holds:
        return Health.FAILED if _ended_badly(condition) else Health.READY
    if condition.status not in ("False", "Unknown"):
        return words.trouble_in(condition.status) or Health.UNKNOWN
    if condition.severity == "Info":
        return Health.PROGRESSING
    if trouble := words.trouble_in(condition.reason):
        return trouble
    if words.is_pause(condition.reason):
        return Health.SUSPENDED
    if condition.status == "Unknown" or words.is_work(condition.reason):
        return Health.PROGRESSING
    if condition.reason == "Unknown" and not words.complains(condition.message):
        return Health.UNKNOWN
    refused = words.last_word(condition.type) in _ANSWERS or condition.severity == "Error"
    return Health.FAILED if refused or words.complains(condition.message) else Health.PROGRESSING


def _of_detail(condition: Condition, summary: Condition | None) -> Health | None:
    type_, vouched_for = condition.type, summary is not None and summary.holds
    if condition.severity in _ADVISORY and vouched_for:
        return None
    if type_.endswith(_OFFERS) or (condition.status == "False" and words.is_negative_type(type_)):
        return None
    if _ended_badly(condition):
        return Health.FAILED
    # `FailureDomainsReady` is a positive type, and `FailedToBecomeReady` is not.
    is_positive = (
        words.is_success(words.last_word(type_)) and "".join(words.words_of(type_)[:1]) not in _ERROR_WORDS
    )
    if not is_positive and (trouble := words.trouble_in(type_)):
        return trouble if condition.holds and not words.is_reassuring(type_, condition.reason) else None
    if vouched_for and words.last_word(type_) == "disabled":
        return None  # A feature is turned off, and the whole works without it.
    if words.is_pause(type_):
        return Health.SUSPENDED if condition.holds else None
    if words.is_shortfall(type_):
        return _of_good_when_true(condition._replace(status="False")) if condition.holds else None
    if words.is_work(words.last_word(type_)):
        return _of_work(condition, vouched_for=vouched_for)
    if is_positive or words.is_success(type_):
        if condition.holds:
            return None if summary else Health.READY
        return _of_unmet(condition, vouched_for=vouched_for)
    # The type's polarity is unknown, so judge by the reason alone.
    if not (trouble := words.trouble_in(condition.reason)):
        return None
    if condition.holds:
        return Health.UNKNOWN if trouble is Health.FAILED else None
    if not vouched_for and words.last_word(type_).endswith("able"):
        return Health.UNKNOWN  # An object that cannot be upgraded or moved may still work.
    return None if vouched_for or condition.status != "False" else trouble


def _ended_badly(condition: Condition) -> bool:
    is_over = condition.holds and words.last_word(condition.type) in _ENDINGS
    return is_over and words.trouble_in(condition.reason) is Health.FAILED


def _of_work(condition: Condition, *, vouched_for: bool) -> Health | None:
    """The health implied by a condition type such as Progressing or Reconciling."""
    if words.trouble_in(condition.reason) is Health.FAILED and not condition.holds:
        return Health.FAILED
    if words.is_pause(condition.reason):
        return Health.SUSPENDED
    # A Deployment's Progressing stays True when it is done, and many operators copy that.
    done = vouched_for and words.is_success(condition.reason) and not words.is_work(condition.reason)
    return Health.PROGRESSING if condition.holds and not done else None


def _of_unmet(condition: Condition, *, vouched_for: bool) -> Health | None:
    """The health implied by a positive condition that is not True. It may only be a disabled feature."""
    if words.is_unused(condition.reason):
        return None
    if vouched_for and not words.trouble_in(condition.reason):
        essential = condition.type == "Available" or words.last_word(condition.type) in _ESSENTIAL
        if not essential or condition.status != "False":
            return None
    return _of_good_when_true(condition)


def _decided(condition: Condition, health: Health) -> Verdict:
    return replace(condition.verdict(health), rule=f"convention: the {condition.type} condition")
