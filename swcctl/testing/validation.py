"""What an API server does with an object of a kind that has a CRD."""

from collections.abc import Iterator
from typing import Any

import msgspec

from swcctl.model.conditions import Condition
from swcctl.model.errors import did_you_mean
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.objects import Json, Shape, field_problem
from swcctl.runtime.admission import normalized, object_problems, object_schema


def refusal(kind: Kind, key: Key, body: Json, given: Json, before: Json | None) -> str:
    """Why a server would refuse to store `body` in place of `before`, as a whole sentence, or nothing.

    `given` is the part of it that the request names.
    """
    if not kind.shape:
        return ""
    problem = _type_problem(kind.shape, body, given)
    if problem and before and _type_problem(kind.shape, before, {}):
        problem = ""  # It was stored under an earlier schema, so only what changes is held to this one.
    if not problem and not issubclass(kind.shape, Shape):
        # A request that does not name the status leaves it as it is.
        kept = {"status": before.get("status")} if before else {}
        problem = next(map(str, object_problems(kind, kept | body, before)), "")
    return problem and f"{key} is invalid: {problem}"


def as_served(kind: Kind, body: Json) -> Json:
    """A stored object as it is read under the kind's present CRD: pruned, defaulted, and of its version."""
    if not kind.shape:
        return body
    shape: type = kind.shape
    served: Json = normalized(body, object_schema(shape))
    return served | {"apiVersion": kind.api_version}


def _type_problem(shape: type, body: Json, given: Json) -> str:
    try:
        return next(_unknown_fields({**given, "metadata": None}, msgspec.convert(body, shape)), "")
    except msgspec.ValidationError as error:
        return field_problem(error)


def _unknown_fields(given: Any, typed: Any, path: str = "") -> Iterator[str]:
    """The paths of given fields that the type lacks, such as a misspelt or snake_case name."""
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
