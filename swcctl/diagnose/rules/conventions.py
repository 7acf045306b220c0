"""The verdict on a kind that has no rule, from the conventions that most statuses follow.

Every convention that applies gives a verdict, and the gravest wins. So an object is ready only if
something says so and nothing says otherwise.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from swcctl.diagnose.rules import words
from swcctl.diagnose.rules.cases import explained
from swcctl.diagnose.rules.conditions import current, summary_of, verdicts_of_conditions
from swcctl.diagnose.rules.gateway_api import verdict_of_attachments
from swcctl.diagnose.rules.parts import (
    PHASE_ENDINGS,
    PHASE_FIELDS,
    READY_FIELDS,
    emptiness,
    is_present,
    verdicts_of_parts,
)
from swcctl.diagnose.rules.status import Status, mapping, text, whole_number
from swcctl.model.verdicts import Health, Verdict

_PRECEDENCE = (
    Health.FAILED,
    Health.BLOCKED,
    Health.SUSPENDED,
    Health.PROGRESSING,
    Health.UNKNOWN,
    Health.READY,
)
_PAUSES = {
    "suspend": True,
    "suspended": True,
    "pause": True,
    "paused": True,
    "disabled": True,
    "enabled": False,
}
_PAUSING_ANNOTATIONS = ("paused", "pause", "pause-reconciliation", "suspend", "suspended")
_ERROR_FIELDS = ("error", "errors", "errorMessage", "failureMessage", "failureReason", "validationErrors")
_NO_ERROR = re.compile(r"|-|0|false|n/a|<?nil>?|no[ _]?errors?|none|null|ok|success", re.IGNORECASE)
_RUNS_TO_COMPLETION = ("Backup", "Build", "Job", "Migration", "Restore", "Run", "Snapshot", "Workflow")
_MOST_CONDITIONS_SHOWN = 8


def conventional_verdict(status: Status) -> Verdict | None:
    """The gravest verdict that any convention gives. None if the status is blank."""
    if paused := _asked_to_pause(status):
        return paused
    if status.is_blank:
        return None
    phase = next((phase for _, phase in _phases(status)), "")
    verdicts = [
        *verdicts_of_conditions(current(status.conditions, phase), phase),
        *_of_phases(status),
        *_of_errors(status),
        *_of_flags(status),
        *_of_counts(status),
    ]
    if attached := verdict_of_attachments(status):
        verdicts.append(replace(attached, rule="convention: the conditions under each parent"))
    verdict = _gravest(verdicts)
    if not attached and (verdict is None or verdict.health is Health.READY):
        verdict = _beside_its_parts(verdict, status)
    if verdict is None:
        return _undecided(status)
    if verdict.health is Health.UNKNOWN and status.conditions:
        return replace(verdict, message=f"{verdict.message}; its conditions: {_as_they_stand(status)}")
    return verdict


def _gravest(verdicts: Iterable[Verdict]) -> Verdict | None:
    return min(verdicts, key=lambda verdict: _PRECEDENCE.index(verdict.health), default=None)


def _beside_its_parts(ready: Verdict | None, status: Status) -> Verdict | None:
    """Combine the object's verdict with its parts'.

    A broken part only casts doubt on a ready object, since its importance is unknown.
    """
    part = _gravest(verdicts_of_parts(status))
    if ready is None:
        return part
    if part is None or part.health is Health.READY:
        part = emptiness(status)
    if part is None:
        return ready
    health = part.health if part.health is Health.PROGRESSING else Health.UNKNOWN
    return replace(part, health=health, message=f"it says that it is ready, but {part.message}")


def _asked_to_pause(status: Status) -> Verdict | None:
    for name, pausing in _PAUSES.items():
        if status.spec.get(name) is pausing:
            message = f"spec.{name} is {str(pausing).lower()}"
            return Verdict(Health.SUSPENDED, "Suspended", message, rule=f"convention: spec.{name}")
    for name, value in status.object.meta.annotations.items():
        if value.lower() == "true" and name.rpartition("/")[2] in _PAUSING_ANNOTATIONS:
            message = f"the annotation {name} is true"
            return Verdict(Health.SUSPENDED, "Paused", message, rule="convention: an annotation that pauses")
    return None


def _phases(status: Status) -> list[tuple[str, str]]:
    """Each phase with its path.

    A name such as `syncState` counts only where there is no usual phase field.
    """
    found = _phases_under(status, PHASE_FIELDS)
    summary = summary_of(status.conditions)
    if found or (summary and summary.holds):
        return found
    names = [name for name in status.fields if name.endswith(PHASE_ENDINGS) and is_present(name)]
    # A flag's name may hold a word too, as in `compliant: NonCompliant`.
    return _phases_under(status, [*names, *READY_FIELDS])


def _phases_under(status: Status, names: Iterable[str]) -> list[tuple[str, str]]:
    found = []
    for name in names:
        value = status.fields.get(name)
        found.append((f"status.{name}", text(value)))
        found += [(f"status.{name}.{inner}", text(mapping(value).get(inner))) for inner in PHASE_FIELDS]
    return [(path, phase) for path, phase in found if phase]


def _of_phases(status: Status) -> Iterator[Verdict]:
    one_off = status.object.key.kind.name.endswith(_RUNS_TO_COMPLETION)
    if one_off and not summary_of(status.conditions) and (running := status.holding("Running")):
        yield replace(running.verdict(Health.PROGRESSING), rule="convention: the Running condition")
    for path, phase in _phases(status):
        health = words.health_of_phase(phase)
        if one_off and phase.lower() == "running":
            health = Health.PROGRESSING
        if health:
            fact = f"{path} is {phase}"
            message = fact if health is Health.READY else explained(fact, status)
            yield Verdict(health, words.as_reason(phase), message, rule=f"convention: the words of {path}")


def _of_errors(status: Status) -> Iterator[Verdict]:
    summary = summary_of(status.conditions)
    # Beside a summary that is True, the error may be one that nobody cleared.
    health = Health.UNKNOWN if summary and summary.holds else Health.FAILED
    for name in _ERROR_FIELDS:
        value = status.fields.get(name)
        first = value[0] if value and isinstance(value, list) else value
        message = text(first) or text(mapping(first).get("message"))
        if not _NO_ERROR.fullmatch(message):
            yield Verdict(health, "Error", message, rule=f"convention: status.{name}")


def _of_flags(status: Status) -> Iterator[Verdict]:
    for name in READY_FIELDS:
        ready = status.fields.get(name)
        ready = {"true": True, "false": False}.get(text(ready).lower(), ready)
        if isinstance(ready, bool):
            rule = f"convention: status.{name}"
            if ready:
                yield Verdict(Health.READY, "Ready", f"status.{name} is true", rule=rule)
            else:
                health = Health.FAILED if words.complains(status.message) else Health.PROGRESSING
                yield Verdict(health, "NotReady", explained(f"status.{name} is false", status), rule=rule)


def _of_counts(status: Status) -> Iterator[Verdict]:
    """Verdicts from replica counts, read as for the built-in workloads."""

    def first(*names: str) -> int | None:
        counts = (whole_number(status.fields.get(name)) for name in names)
        return next((count for count in counts if count is not None), None)

    ready = first("readyReplicas", "availableReplicas", "numberReady", "readyInstances")
    updated = first("updatedReplicas", "updatedNumberScheduled")
    if ready is None and (updated or first("unavailableReplicas")):
        # A count that is zero is often left out.
        ready = 0
    wanted = first("desiredReplicas", "desiredNumberScheduled")
    if wanted is None:
        wanted = whole_number(status.spec.get("replicas"))
    if wanted is None:
        wanted = first("replicas", "instances")
    if wanted is None or ready is None:
        return
    rule = "convention: the counts of replicas"
    if ready < wanted:
        yield Verdict(Health.PROGRESSING, "NotReady", f"{ready} of {wanted} replicas are ready", rule=rule)
    elif updated is not None and updated < wanted:
        yield Verdict(
            Health.PROGRESSING, "Updating", f"{updated} of {wanted} replicas are updated", rule=rule
        )
    elif updated and (old := (first("replicas") or 0) - updated) > 0:
        yield Verdict(Health.PROGRESSING, "Updating", f"old replicas remain: {old}", rule=rule)
    else:
        yield Verdict(Health.READY, "Ready", f"{ready} of {wanted} replicas are ready", rule=rule)


def _undecided(status: Status) -> Verdict:
    facts = [f"{path} is {phase}" for path, phase in _phases(status)]
    facts += filter(None, (status.message, _as_they_stand(status)))
    said = "; ".join(facts) or f"it has only {', '.join(list(status.fields)[:_MOST_CONDITIONS_SHOWN])}"
    message = f"its status does not say whether it is ready: {said}"
    return Verdict(Health.UNKNOWN, "Unrecognized", message, rule="default, as no rule or convention applies")


def _as_they_stand(status: Status) -> str:
    conditions = current(status.conditions)
    shown = [f"{each}: {each.message}" if each.message else str(each) for each in conditions]
    if left := len(shown[_MOST_CONDITIONS_SHOWN:]):
        shown[_MOST_CONDITIONS_SHOWN:] = [f"and {left} more"]
    return "; ".join(shown)
