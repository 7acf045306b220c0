"""What an object's managedFields say of swcctl's own writes, under whatever name its controller had."""

from functools import reduce
from typing import Any

import msgspec

from swcctl.model.annotations import APPLIED
from swcctl.model.objects import Json, Object, Shape, Undecodable, merge_patch

OUR_MANAGERS = "swcctl/"
"""The prefix of swcctl's field managers. The controller's name follows it."""


class _Entry(Shape, frozen=True):
    manager: str = ""
    operation: str = ""
    fields_v1: msgspec.Raw = msgspec.Raw(b"{}")

    @property
    def fields(self) -> Json:
        decoded = msgspec.json.decode(self.fields_v1)
        return decoded if isinstance(decoded, dict) else {}


class _Metadata(Shape, frozen=True):
    managed_fields: tuple[_Entry, ...] = ()


class _Managed(Shape, frozen=True):
    metadata: _Metadata


def applied_fields(obj: Object, manager: str) -> Json | None:
    """The fields that the manager has applied, in the FieldsV1 format. None if it has applied nothing."""
    applies = (each for each in _entries(obj) if each.manager == manager and each.operation == "Apply")
    return next((each.fields for each in applies), None)


def data_keys(obj: Object) -> set[str] | None:
    """A Secret's keys, read from its managedFields. None if nothing tracks who wrote them."""
    entries = _entries(obj)
    members = {member for each in entries for member in _within(each.fields, "f:data")}
    return {member.removeprefix("f:") for member in members - {"."}} if entries else None


def former_managers(child: Object, manager: str) -> list[str]:
    """The other names under which swcctl has applied a child, oldest first. It has only one controller."""
    if "/" in manager.removeprefix(OUR_MANAGERS):
        return []  # A patch, which takes over nothing.
    return [
        each.manager
        for each in _entries(child)
        if each.manager != manager
        and each.manager.startswith(OUR_MANAGERS)
        and each.operation == "Apply"
        and _states_an_owner(each.fields)
    ]


def _states_an_owner(fields: Json) -> bool:
    metadata = _within(fields, "f:metadata")
    return "f:ownerReferences" in metadata or f"f:{APPLIED}" in _within(metadata, "f:annotations")


def handed_over(child: Object, former: list[str], manager: str) -> list[Json]:
    """managedFields in which `manager` has applied all that the former ones did, and so can remove it."""
    entries: list[Json] = child.body()["metadata"]["managedFields"]
    ours = [
        each for each in entries if each["manager"] in (*former, manager) and each["operation"] == "Apply"
    ]
    return [*(each for each in entries if each not in ours), reduce(merge_patch, ours) | {"manager": manager}]


def condition_writers(obj: Object) -> dict[str, str]:
    """The manager of each condition of which swcctl has written no part, by the condition's type."""
    entries = _entries(obj)
    if all(
        each.manager.startswith(OUR_MANAGERS) or b'"f:conditions"' not in bytes(each.fields_v1)
        for each in entries
    ):
        return {}
    writers: dict[str, str] = {}
    for entry in sorted(entries, key=lambda each: each.manager.startswith(OUR_MANAGERS)):
        for member in _within(entry.fields, "f:status", "f:conditions"):
            if member.startswith('k:{"type":'):
                writers[msgspec.json.decode(member[2:])["type"]] = entry.manager
    return {type_: manager for type_, manager in writers.items() if not manager.startswith(OUR_MANAGERS)}


def _within(fields: Any, *path: str) -> Json:
    for name in path:
        fields = fields.get(name) if isinstance(fields, dict) else None
    return fields if isinstance(fields, dict) else {}


def _entries(obj: Object) -> tuple[_Entry, ...]:
    try:
        return obj.read(_Managed).metadata.managed_fields
    except Undecodable:
        return ()
