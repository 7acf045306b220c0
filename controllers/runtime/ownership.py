"""Whose status is it? The answer is in the object's managedFields."""

from typing import Any

import msgspec

from controllers.model.objects import Object, Shape, Undecodable

# Managers that stand for a person, or for fields that predate field management.
_NOT_CONTROLLERS = ("kubectl", "before-first-apply")


class _Fields(msgspec.Struct, frozen=True):
    status: dict[str, Any] = msgspec.field(default={}, name="f:status")


class _Entry(Shape, frozen=True):
    manager: str = ""
    time: str = ""
    fields_v1: _Fields = _Fields()


class _Meta(Shape, frozen=True):
    managed_fields: tuple[_Entry, ...] = ()


class _Managed(Shape, frozen=True):
    metadata: _Meta


def other_writer(obj: Object, status_field: str, ours: str) -> str | None:
    """The manager, other than `ours`, that holds `status_field`.

    An update takes only the fields that it changes, so after a take-over both managers hold a part.
    Then the later writer has it, and within the same second, the other one.
    """
    try:
        entries = obj.read(_Managed).metadata.managed_fields
    except Undecodable:
        return None
    holders = [
        entry
        for entry in entries
        if f"f:{status_field}" in entry.fields_v1.status and not entry.manager.startswith(_NOT_CONTROLLERS)
    ]
    latest = max(holders, key=lambda entry: (entry.time, entry.manager != ours), default=None)
    return latest.manager if latest and latest.manager != ours else None
