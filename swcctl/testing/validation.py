"""What an API server does with an object of a kind that has a CRD."""

from collections.abc import Iterator
from typing import Any

import msgspec

from swcctl.model.conditions import Condition
from swcctl.model.errors import did_you_mean
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.objects import Json, field_problem
from swcctl.runtime.schemas import KEEP_UNKNOWN, schema_of

_OF_EVERY_KIND = ("apiVersion", "kind", "metadata")


def refusal(kind: Kind, key: Key, body: Json, given: Json, before: Json | None) -> str:
    """Why a server would refuse to store `body` in place of `before`, as a whole sentence, or nothing.

    `given` is the part of it that the request names.
    """
    if not kind.shape:
        return ""
    try:
        typed = msgspec.convert(body, kind.shape)
        problem = next(_unknown_fields({**given, "metadata": None}, typed), "")
    except msgspec.ValidationError as error:
        problem = field_problem(error)
    return problem and f"{key} is invalid: {problem}"


def as_served(kind: Kind, body: Json) -> Json:
    """A stored object as it is read under the kind's present CRD: pruned, defaulted, and of its version."""
    if not kind.shape:
        return body
    head = {name: body[name] for name in _OF_EVERY_KIND if name in body} | {"apiVersion": kind.api_version}
    served: Json = _normalized(body, schema_of(kind.shape, described=False))
    return served | head


def _normalized(value: Any, schema: Json) -> Any:
    if isinstance(value, list) and "items" in schema:
        return [_normalized(item, schema["items"]) for item in value]
    if not isinstance(value, dict):
        return value
    fields, others = schema.get("properties", {}), schema.get("additionalProperties")
    others = KEEP_UNKNOWN if KEEP_UNKNOWN.items() <= schema.items() else others
    defaults = {name: field["default"] for name, field in fields.items() if "default" in field}
    return {
        name: _normalized(item, its_schema)
        for name, item in (defaults | value).items()
        if (its_schema := fields.get(name, others))
    }


def _unknown_fields(given: Any, typed: Any, path: str = "") -> Iterator[str]:
    """What was given and is no part of the type, such as a misspelt or snake_case name."""
    if isinstance(typed, Condition):
        return  # The schema keeps whatever else a condition has.
    if isinstance(typed, msgspec.Struct):
        values = dict(zip(typed.__struct_encode_fields__, msgspec.structs.astuple(typed), strict=True))
        for name, value in given.items():
            if name in values:
                yield from _unknown_fields(value, values[name], f"{path}{name}.")
            elif value is not None:
                yield f"there is no field {path}{name}{did_you_mean(name, values)}"
    elif isinstance(given, dict) and isinstance(typed, dict):
        for name, value in given.items():
            yield from _unknown_fields(value, typed.get(name), f"{path}{name}.")
    elif isinstance(given, list) and isinstance(typed, list | tuple):
        for index, (item, its_typed) in enumerate(zip(given, typed, strict=True)):
            yield from _unknown_fields(item, its_typed, f"{path.removesuffix('.')}[{index}].")
