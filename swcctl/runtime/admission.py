"""What an API server does with a custom object: it prunes it, fills in defaults, and validates it."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from swcctl.model.errors import did_you_mean
from swcctl.model.kinds import Kind
from swcctl.model.objects import Json
from swcctl.runtime.patterns import matches
from swcctl.runtime.schemas import INT_OR_STRING, KEEP_UNKNOWN, RULES, SIZES, schema_of

Path = Sequence[str | int]

_TEXT = {"type": "string"}
_HEAD = {
    "apiVersion": _TEXT,
    "kind": _TEXT,
    "metadata": {"type": "object", **KEEP_UNKNOWN, "properties": {"name": _TEXT, "generateName": _TEXT}},
}
_TYPES: dict[str, tuple[str, tuple[type, ...]]] = {
    "string": ("text", (str,)),
    "integer": ("a whole number", (int,)),
    "number": ("a number", (int, float)),
    "boolean": ("true or false", (bool,)),
    "object": ("a mapping", (dict,)),
    "array": ("a list", (list,)),
    INT_OR_STRING: ("a whole number or text", (int, str)),
}
_DAY = r"\d{4}-\d\d-\d\d"
_FORMATS = {
    "date": ("a date, such as 2026-01-31", _DAY),
    "date-time": (
        "a time with its zone, such as 2026-01-31T12:00:00Z",
        rf"(?i){_DAY}T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)",
    ),
    "byte": ("base64, and not empty", r"([A-Za-z\d+/]{4})*[A-Za-z\d+/]{2}([A-Za-z\d+/]{2}|[A-Za-z\d+/]=|==)"),
}
_MOST_REPLICAS = 2**31 - 1


class Problem(NamedTuple):
    path: Path
    words: str

    def __str__(self) -> str:
        return f"{spelled(self.path)}: {self.words}" if self.path else self.words


class _Node(NamedTuple):
    path: Path
    schema: Json
    value: Any
    old: Any
    is_unchanged: bool
    """Whether the value is unchanged. A server lets an update keep what is invalid already."""


def spelled(path: Path) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)[1:]


@cache
def object_schema(shape: type) -> Json:
    """A shape's schema, with the fields that every object has, and that a CRD leaves unsaid."""
    schema = schema_of(shape, described=False)
    return schema | {"properties": _HEAD | schema["properties"]}


def object_problems(kind: Kind, body: Json, before: Json | None = None) -> list[Problem]:
    """Why a server would not store `body`, as a new object or in place of `before`. Both are pruned first."""
    assert kind.shape
    shape: type = kind.shape
    schema = object_schema(shape)
    body = normalized(body, schema)
    if found := problems(body, schema, normalized(before, schema)):
        return found
    for part, *steps in (path.split(".") for path in kind.scale[:2]):
        replicas = body.get(part, {})
        for step in steps:
            replicas = replicas.get(step, {})
        if isinstance(replicas, int) and not 0 <= replicas <= _MOST_REPLICAS:
            found.append(
                Problem((part, *steps), f"must be from 0 to {_MOST_REPLICAS}, as it counts replicas")
            )
    return found


def normalized(value: Any, schema: Json) -> Any:
    """The value without unknown fields and nulls, and with defaults."""
    if isinstance(value, list) and "items" in schema:
        return [normalized(item, schema["items"]) for item in value]
    if not isinstance(value, dict) or schema.get("type") != "object":
        return value
    fields = schema.get("properties", {})
    given = {name: field["default"] for name, field in fields.items() if "default" in field}
    given |= {name: item for name, item in value.items() if item is not None}
    return {name: normalized(item, inner) for name, item in given.items() if (inner := _inner(schema, name))}


def problems(value: Any, schema: Json, old: Any = None) -> list[Problem]:
    """Validate a value. CEL rules are tried only if it is otherwise valid."""
    nodes = list(_nodes(_Node((), schema, value, old, value == old)))
    found = [Problem(node.path, words) for node in nodes if not node.is_unchanged for words in _faults(node)]
    if found or not (ruled := [node for node in nodes if RULES in node.schema]):
        return found
    from swcctl.runtime.cel.rules import breaches  # Only who has a rule loads a CEL library.

    return [
        Problem(node.path, words)
        for node in ruled
        for words in breaches(node.schema, node.value, node.old, is_unchanged=node.is_unchanged)
    ]


def _inner(schema: Json, name: str) -> Json | None:
    others = KEEP_UNKNOWN if KEEP_UNKNOWN.items() <= schema.items() else schema.get("additionalProperties")
    inner: Json | None = schema.get("properties", {}).get(name, others)
    return inner


def _nodes(node: _Node) -> Iterator[_Node]:
    yield node
    path, schema, value, old, is_unchanged = node
    if isinstance(value, list) and "items" in schema:
        for index, item in enumerate(value):
            yield from _nodes(_Node((*path, index), schema["items"], item, None, is_unchanged))
    elif isinstance(value, dict) and schema.get("type") == "object":
        for name, item in value.items():
            if inner := _inner(schema, name):
                was = old.get(name) if isinstance(old, dict) else None
                yield from _nodes(_Node((*path, name), inner, item, was, is_unchanged or item == was))


def _faults(node: _Node) -> Iterator[str]:
    schema, value = node.schema, node.value
    if not (its_type := INT_OR_STRING if INT_OR_STRING in schema else schema.get("type")):
        return
    words, types = _TYPES[its_type]
    if type(value) not in types and not (int in types and isinstance(value, float) and value.is_integer()):
        yield f"must be {words}"
    elif "enum" in schema and value not in schema["enum"]:
        yield f"must be one of {', '.join(map(str, schema['enum']))}"
    elif isinstance(value, int | float):
        yield from _out_of_range(value, schema)
    else:
        yield from _of_wrong_size(value, schema)
        yield from _misspelt(value, schema) if isinstance(value, str) else ()
        yield from _with_wrong_fields(value, schema) if isinstance(value, dict) else ()


def _out_of_range(number: float, schema: Json) -> Iterator[str]:
    if number < schema.get("minimum", number):
        yield f"must be at least {schema['minimum']}"
    elif number > schema.get("maximum", number):
        yield f"must be at most {schema['maximum']}"
    elif schema.get("type") != "number" and not -(2**63) <= number < 2**63:
        yield "must fit in 64 bits"


def _of_wrong_size(value: str | list[Any] | Json, schema: Json) -> Iterator[str]:
    size, keyword = len(value), SIZES[schema.get("type", "string")]
    if size < (least := schema.get(f"min{keyword}", size)):
        yield f"must have a length of at least {least}"
    if size > (most := schema.get(f"max{keyword}", size)):
        yield f"must have a length of at most {most}"


def _misspelt(text: str, schema: Json) -> Iterator[str]:
    if "pattern" in schema and not matches(schema["pattern"], text):
        yield f"must match {schema['pattern']}"
    if (its_format := schema.get("format")) in _FORMATS:
        words, pattern = _FORMATS[its_format]
        if not (
            re.fullmatch(pattern, text, re.ASCII) and (its_format == "byte" or _is_in_the_calendar(text))
        ):
            yield f"must be {words}"


def _is_in_the_calendar(text: str) -> bool:
    try:
        datetime.fromisoformat(text.upper())
    except ValueError:
        return False
    return True


def _with_wrong_fields(value: Json, schema: Json) -> Iterator[str]:
    for name in value:
        if not _inner(schema, name):
            yield f"has no field {name}{did_you_mean(name, schema['properties'])}"
    for name in schema.get("required", ()):
        if name not in value:
            yield f"lacks the required field {name}"
