"""From the class of an operator's own kind to all that its CRD is made from."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from types import new_class
from typing import Any

import msgspec

from swcctl.diagnose.links.references import is_built_in
from swcctl.model.conditions import Condition
from swcctl.model.errors import did_you_mean
from swcctl.model.kinds import Column, Kind
from swcctl.model.objects import Json
from swcctl.runtime.schemas import place_of, schema_of
from swcctl.sdk import status
from swcctl.sdk.fields import Fields
from swcctl.sdk.resource import Resource, type_of_part

_READY = '.status.conditions[?(@.type=="Ready")]'


def described(resource: type[Resource], records: Mapping[str, Any]) -> Kind:
    """`records` are the types of the status fields in which swcctl keeps records for this controller."""
    kind = resource._kind
    if is_built_in(kind) or "." not in kind.group:
        raise TypeError(
            f"{place_of(resource)}: a controller needs a kind of its own, in a group such as example.com"
        )
    spec, own_status = (_part(resource, part) for part in ("spec", "status"))
    for field in msgspec.structs.fields(own_status):
        is_taken = field.name in status.WRITTEN_FOR_IT or field.name in records
        if field.required or is_taken:
            why = "is written by swcctl" if is_taken else "needs a default"
            raise TypeError(f"{place_of(own_status, field.name)}: the status field {field.name} {why}")
    added: dict[str, Any] = {"observed_generation": int | None, "conditions": tuple[Condition, ...] | None}
    added |= records
    body = {"__annotations__": added, "__module__": __name__, "volatile": (), **dict.fromkeys(added)}
    whole_status = new_class("Status", (own_status,), exec_body=lambda namespace: namespace.update(body))
    is_required = any(field.required for field in msgspec.structs.fields(spec))
    parts: list[Any] = [
        ("spec", spec) if is_required else ("spec", spec, msgspec.field(default_factory=spec)),
        ("status", whole_status | None, None),
    ]
    about = inspect.cleandoc(resource.__doc__ or f"A {kind.name}.")
    shape = msgspec.defstruct(kind.name, parts, namespace={"__doc__": about})
    schema = schema_of(shape, described=False)
    columns = [_column(resource, schema, heading, path) for heading, path in resource._columns.items()]
    columns += [Column("Ready", f"{_READY}.status"), Column("Reason", f"{_READY}.reason")]
    return replace(kind, shape=shape, columns=tuple(columns))


class _Nothing(Fields):
    pass


def _part(resource: type[Resource], part: str) -> type[Fields]:
    try:
        declared = type_of_part(resource, part) or _Nothing
    except NameError as error:
        raise TypeError(f"{place_of(resource, part)}: {error}") from None
    if not (isinstance(declared, type) and issubclass(declared, Fields)):
        raise TypeError(f"{place_of(resource, part)}: the type of {part} must be a subclass of sdk.Fields")
    schema_of(declared, described=False)  # So that a type which can have none is refused at import.
    return declared


def _column(resource: type[Resource], schema: Json, heading: str, path: str) -> Column:
    for name in path.strip(".").split("."):
        if (
            (known := schema.get("properties")) is not None
            and name not in known
            and not path.startswith("metadata.")
        ):
            raise TypeError(
                f"{place_of(resource)}: the column {heading} names no field {name}{did_you_mean(name, known)}"
            )
        schema = (known or {}).get(name, {})
    its_type = "date" if schema.get("format") == "date-time" else schema.get("type")
    return Column(
        heading,
        f".{path.strip('.')}",
        its_type if its_type in ("date", "integer", "number", "boolean") else "string",
    )
