"""What a rule sees of a schema: which fields, under which names, and how large a server takes them to be."""

import re

from swcctl.model.objects import Json
from swcctl.runtime.schemas import INT_OR_STRING

LARGEST_REQUEST = 3 << 20
_KEYWORDS = frozenset(
    "as break const continue else false for function if import in let loop namespace null package return "  # noqa: SIM905
    "true var void while".split()
)
_ESCAPES = {"__": "__underscores__", ".": "__dot__", "-": "__dash__", "/": "__slash__"}
_FEWEST_BYTES = {"string": 2, "array": 2, "boolean": 4, "date": 12, "date-time": 21}
_LONGEST = {"date": 12, "date-time": 32}


def names_of(field: str) -> tuple[str, ...]:
    """What a rule may call a field. Some names cannot be written at all."""
    if field in _KEYWORDS:
        return f"__{field}__", field
    if not re.fullmatch(r"(?!\d)[\w./-]+", field, re.ASCII):
        return ()
    return (re.sub(r"__|[./-]", lambda found: _ESCAPES[found[0]], field),)


def element_of(schema: Json) -> Json | None:
    """The schema of a list's items, or of a map's values."""
    return schema.get("items") or schema.get("additionalProperties")


def is_visible(schema: Json) -> bool:
    """Whether a rule can see the field. It cannot see an untyped value, or a list or a map of those."""
    element = element_of(schema)
    return is_visible(element) if element else "type" in schema or INT_OR_STRING in schema


def fields_of(schema: Json) -> dict[str, Json]:
    properties = schema.get("properties", {}).items()
    return {name: inner for field, inner in properties if is_visible(inner) for name in names_of(field)}


def fewest_bytes(schema: Json) -> int:
    """The length of the schema's shortest value as JSON."""
    if schema.get("type") != "object":
        return _FEWEST_BYTES.get(schema.get("format", "")) or _FEWEST_BYTES.get(schema.get("type", ""), 1)
    required = {name: schema["properties"][name] for name in schema.get("required", ())}
    return 2 + sum(
        len(name) + 4 + fewest_bytes(inner) for name, inner in required.items() if is_visible(inner)
    )


def largest_size(schema: Json) -> int:
    """The largest size of a value: the schema's bound, or else what one request could hold."""
    room = LARGEST_REQUEST - 2
    if "items" in schema:
        return int(schema.get("maxItems", room // (fewest_bytes(schema["items"]) + 1)))
    if "additionalProperties" in schema:
        return int(schema.get("maxProperties", room // (fewest_bytes(schema["additionalProperties"]) + 6)))
    if schema.get("type", "string") != "string":
        return 0
    if "maxLength" in schema:
        return int(schema["maxLength"]) * (1 if "format" in schema else 4)  # A character may take four bytes.
    if "enum" in schema:
        return max(len(value.encode()) for value in schema["enum"])
    return _LONGEST.get(schema.get("format", ""), room)
