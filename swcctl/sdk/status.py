"""The part of a status that swcctl writes for a controller, and the verdict that it gives when read back."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from swcctl.model.conditions import next_conditions, stored_conditions
from swcctl.model.objects import Json, Object
from swcctl.model.verdicts import Health, Verdict
from swcctl.runtime.context import Context

WRITTEN_FOR_IT = ("observed_generation", "conditions", "external")
_ABNORMAL = {Health.FAILED: "Stalled", Health.BLOCKED: "Blocked", Health.SUSPENDED: "Suspended"}
"""Beside Ready, a condition that is there only while it holds. kstatus and Flux know Stalled."""

Conditions = Mapping[str, tuple[bool, str, str]]


def with_conditions(status: Json, obj: Object, now: datetime, verdict: Verdict, own: Conditions) -> Json:
    words = verdict.reason, verdict.message
    wanted = [("Ready", verdict.health is Health.READY, *words)]
    wanted += [(_ABNORMAL[verdict.health], True, *words)] if verdict.health in _ABNORMAL else []
    wanted += [(type_, *rest) for type_, rest in own.items()]
    return status | {
        "observedGeneration": obj.meta.generation,
        "conditions": next_conditions(obj, now, wanted),
    }


def own_conditions(obj: Object) -> Conditions:
    """The stored ones that the function set."""
    stored = stored_conditions(obj).values()
    ours = ("Ready", *_ABNORMAL.values())
    return {each.type: (each.holds, each.reason, each.message) for each in stored if each.type not in ours}


def stored_verdict(ctx: Context[Any], obj: Object) -> Verdict | None:
    conditions = stored_conditions(obj)
    if (ready := conditions.get("Ready")) is None:
        return None
    abnormal = (
        health for health, type_ in _ABNORMAL.items() if type_ in conditions and conditions[type_].holds
    )
    return Verdict(
        Health.READY if ready.holds else next(abnormal, Health.PROGRESSING), ready.reason, ready.message
    )
