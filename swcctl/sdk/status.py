"""The part of a status that swcctl writes for a controller, and the verdict that it gives when read back."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import msgspec

from swcctl.model.conditions import next_conditions, stored_conditions
from swcctl.model.managed_fields import condition_writers
from swcctl.model.objects import Json, Object, without_nulls
from swcctl.model.verdicts import Health, Verdict
from swcctl.runtime.context import Context
from swcctl.sdk.fields import as_json

WRITTEN_FOR_IT = ("observed_generation", "conditions", "external")
_ABNORMAL = {Health.FAILED: "Stalled", Health.BLOCKED: "Blocked", Health.SUSPENDED: "Suspended"}
"""The condition that is added beside Ready for each abnormal health. kstatus and Flux know Stalled."""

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
    """The stored conditions that the function set."""
    stored = stored_conditions(obj).values()
    others = ("Ready", *_ABNORMAL.values(), *condition_writers(obj))
    return {each.type: (each.holds, each.reason, each.message) for each in stored if each.type not in others}


def what_fits(value: Any, wanted: Any, path: str, lost: list[str]) -> Any:
    """As much of a value that an earlier release stored as the type `wanted` takes, or None.

    A number, a truth value and its text stand for one another. The path of anything else is added to `lost`.
    """
    as_text = [msgspec.json.encode(value).decode()] if isinstance(value, int | float) else []
    for candidate in (value, *as_text):
        with suppress(msgspec.ValidationError):
            return as_json(msgspec.convert(candidate, wanted, strict=False))
    inner: list[str] = []
    if (parts := _parts_that_fit(value, wanted, path, inner)) is not None:
        with suppress(msgspec.ValidationError):
            msgspec.convert(parts, wanted)
            lost += inner
            return parts
    lost.append(path)
    return None


def _parts_that_fit(value: Any, wanted: Any, path: str, lost: list[str]) -> Any:
    origin, arguments = get_origin(wanted), get_args(wanted)
    if origin in (Annotated, Union, UnionType):
        return _parts_that_fit(value, next(each for each in arguments if each is not NoneType), path, lost)
    if isinstance(value, list) and origin in (list, tuple):
        return without_nulls([what_fits(item, arguments[0], f"{path}[]", lost) for item in value])
    if isinstance(value, dict) and origin is dict:
        types = dict.fromkeys(value, arguments[1])
    elif isinstance(value, dict) and isinstance(wanted, msgspec.StructMeta):
        types = {each.encode_name: each.type for each in msgspec.structs.fields(wanted)}  # type: ignore[arg-type]
    else:
        return None
    known = (name for name in value if name in types)
    return without_nulls(
        {name: what_fits(value[name], types[name], f"{path}.{name}", lost) for name in known}
    )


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
