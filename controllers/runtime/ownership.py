"""Whose status is it? The answer is in the object's managedFields."""

from typing import Any

import msgspec

from controllers.model.objects import Object, Shape, Undecodable

# Managers that stand for a person, or for fields that predate field management.
_NOT_CONTROLLERS = ("kubectl", "before-first-apply")


class _MetaFields(msgspec.Struct, frozen=True):
    finalizers: dict[str, Any] = msgspec.field(default={}, name="f:finalizers")


class _Fields(msgspec.Struct, frozen=True):
    metadata: _MetaFields = msgspec.field(default=_MetaFields(), name="f:metadata")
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
    holders = [
        entry
        for entry in _entries(obj)
        if f"f:{status_field}" in entry.fields_v1.status and not entry.manager.startswith(_NOT_CONTROLLERS)
    ]
    latest = max(holders, key=lambda entry: (entry.time, entry.manager != ours), default=None)
    return latest.manager if latest and latest.manager != ours else None


def finalizer_owner(obj: Object, finalizer: str) -> str | None:
    """The manager that put the finalizer on."""
    field = f'v:"{finalizer}"'
    return next((each.manager for each in _entries(obj) if field in each.fields_v1.metadata.finalizers), None)


def _entries(obj: Object) -> tuple[_Entry, ...]:
    try:
        return obj.read(_Managed).metadata.managed_fields
    except Undecodable:
        return ()
