"""Health from the nested parts of a status: its components, members, tasks and the like.

An object may call itself ready while one of them is not.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from swcctl.diagnose.rules import words
from swcctl.diagnose.rules.conditions import current, verdicts_of_conditions
from swcctl.diagnose.rules.status import Status, conditions_in, text, whole_number
from swcctl.model.objects import Json
from swcctl.model.verdicts import Health, Verdict

PHASE_FIELDS = ("phase", "state", "status", "health")
PHASE_ENDINGS = ("Phase", "State", "Status", "Health")
READY_FIELDS = ("ready", "readyToUse", "healthy", "available", "applied", "compliant", "synced", "valid")

_RULE = "convention: the parts of its status"
_NOT_THE_PRESENT = {"conditions", "desired", "events", "history", "previous", "spec", "timestamps"}
_ALARMS = ("degraded", "error", "failed", "faulted", "unhealthy")
_SETTINGS = ("level", "limit", "policy", "severity", "threshold")
"""Suffixes of status fields that only repeat the spec."""
_FRACTION = re.compile(r"([0-9]{1,9})/([0-9]{1,9})")
_DEEPEST = 2
_MOST_PARTS = 200


def verdicts_of_parts(status: Status) -> Iterator[Verdict]:
    """Verdicts on the parts.

    A plain field can only show a fault, while conditions can also show readiness.
    """
    for path, part in islice(_parts("status", status.fields, _DEEPEST), _MOST_PARTS):
        for name, value in part.items():
            if is_present(name) and (health := _of_field(name, value)):
                shown = (
                    "not empty" if isinstance(value, dict | list) else "false" if value is False else value
                )
                why = f": {message}" if (message := text(part.get("message"))) else ""
                reason = _reason(name, value)
                yield Verdict(health, reason, f"{path}.{name} is {shown}{why}", rule=_RULE)
        if part is not status.fields:
            ready, wanted = whole_number(part.get("readyReplicas")), whole_number(part.get("replicas"))
            if ready is not None and wanted and ready < wanted:
                message = f"in {path}, {ready} of {wanted} replicas are ready"
                yield Verdict(Health.PROGRESSING, "NotReady", message, rule=_RULE)
            for each in verdicts_of_conditions(current(conditions_in(part))):
                yield Verdict(each.health, each.reason, f"in {path}, {each.message}", rule=_RULE)


def emptiness(status: Status) -> Verdict | None:
    """The verdict on a status that holds only empty lists of the things that the object acts on."""
    rest = {n: v for n, v in status.fields.items() if n not in ("conditions", "observedGeneration")}
    if rest and all(value == [] and not words.is_complaint(name) for name, value in rest.items()):
        return Verdict(Health.UNKNOWN, "Empty", f"status.{next(iter(rest))} is empty", rule=_RULE)
    return None


def _reason(name: str, value: Any) -> str:
    if text(value) and not _FRACTION.fullmatch(value):
        return words.as_reason(value)
    return words.as_reason(name) if value and not text(value) else "NotReady"


def _parts(path: str, part: Json, depth: int) -> Iterator[tuple[str, Json]]:
    yield path, part
    for name, value in part.items() if depth else ():
        if isinstance(value, dict) and is_present(name):
            yield from _parts(f"{path}.{name}", value, depth - 1)
        elif isinstance(value, list) and is_present(name):
            for index, entry in enumerate(value):
                if isinstance(entry, dict):
                    yield from _parts(f"{path}.{name}[{index}]", entry, depth - 1)


def is_present(name: str) -> bool:
    return _NOT_THE_PRESENT.isdisjoint(words.words_of(name))


def _is_phase(name: str) -> bool:
    return name in PHASE_FIELDS or name.endswith(PHASE_ENDINGS)


def _of_field(name: str, value: Any) -> Health | None:
    if name.lower().endswith(_SETTINGS):
        return None
    if isinstance(value, str) and (fraction := _FRACTION.fullmatch(value)):
        counts = not {"ready", "replicas"}.isdisjoint(words.words_of(name))
        return Health.PROGRESSING if counts and int(fraction[1]) < int(fraction[2]) else None
    if isinstance(value, str) and name == "health":
        health = words.health_of_phase(value)
        return None if health is Health.READY else health
    if isinstance(value, str) and _is_phase(name):
        unfinished = words.is_work(value) or words.is_shortfall(value)
        return words.trouble_in(value) or (Health.PROGRESSING if unfinished else None)
    if isinstance(value, str) and value.lower() in _ALARMS:
        return Health.FAILED
    if value is False and name in READY_FIELDS:
        return Health.PROGRESSING
    if words.words_of(name)[:1] in (("failed",), ("unhealthy",)) and name != "failed":
        # A bare `failed` counts attempts, and a later one may have passed.
        listed = isinstance(value, dict | list) and value
        health = (
            Health.UNKNOWN if words.last_word(name) in ("attempts", "retries", "total") else Health.FAILED
        )
        return health if listed or whole_number(value) else None
    return None
