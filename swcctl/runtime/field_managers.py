"""Other writers of a status: finding them in managedFields, and backing off from one who keeps overwriting.

That writer may be another controller under `--take-over`, or a second replica that runs without a Lease, as
in a rolling update. Replicas share a field manager, so the only sign is a status that is not as we left it.
"""

import logging
import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import msgspec

from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.objects import Object, Shape, Undecodable
from swcctl.model.tasks import doubling

log = logging.getLogger(__name__)


# Managers that stand for a person, or for fields that predate field management.
_NOT_CONTROLLERS = ("kubectl", "before-first-apply")
_UNNAMED = "another controller"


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
    Then the later writer has it. Within the same second, it is whoever worded a message, or else the other.
    """
    field = f"f:{status_field}"
    if field.encode() not in obj.raw:
        return None
    claims = [
        (entry.time, _holds_a_message(entry.fields_v1.status[field]), entry.manager != ours, entry.manager)
        for entry in _entries(obj)
        if field in entry.fields_v1.status and not entry.manager.startswith(_NOT_CONTROLLERS)
    ]
    latest = max(claims)[-1] if claims else ours
    return None if latest == ours else latest


def is_served_elsewhere(kind: Kind, obj: Object, writer: str | None) -> bool:
    """Whether another controller does for `obj` what ours cannot, so that there is nothing to take over.

    A kind's shape tells, if it has `is_served_elsewhere`.
    """
    tell = getattr(kind.shape, "is_served_elsewhere", None)
    return bool(tell and tell(obj, has_other_writer=writer is not None))


def controller_of(kind: Kind, obj: Object, status_field: str, ours: str) -> str | None:
    """The other controller of `obj`: the holder of `status_field`, or else one that the status gives away.

    That one may write no such field, and in a dump without managedFields it has no name.
    """
    writer = other_writer(obj, status_field, ours)
    if writer or not is_served_elsewhere(kind, obj, None):
        return writer
    managers = [entry.manager for entry in _entries(obj) if entry.fields_v1.status]
    others = (name for name in managers if name != ours and not name.startswith(_NOT_CONTROLLERS))
    return next(others, None) if managers else _UNNAMED


def finalizer_owner(obj: Object, finalizer: str) -> str | None:
    """The manager that put the finalizer on."""
    field = f'v:"{finalizer}"'
    return next((each.manager for each in _entries(obj) if field in each.fields_v1.metadata.finalizers), None)


def finalizers_claimed_by(obj: Object, manager: str) -> Collection[str]:
    """The finalizers that the manager owns, in the FieldsV1 format."""
    return next((each.fields_v1.metadata.finalizers for each in _entries(obj) if each.manager == manager), ())


def _holds_a_message(conditions: Any) -> bool:
    items = conditions.values() if isinstance(conditions, dict) else ()
    return any(isinstance(item, dict) and "f:message" in item for item in items)


def _entries(obj: Object) -> tuple[_Entry, ...]:
    try:
        return obj.read(_Managed).metadata.managed_fields
    except Undecodable:
        return ()


FIRST_WAIT, LONGEST_WAIT = 1.0, 300.0
_OVERWRITES_BEFORE_WARNING = 2


@dataclass(slots=True)
class LastWrite:
    """How one object's status was left. Hashes are enough, and small."""

    status: int | None = None
    occasion: int = 0
    """A hash of the spec and verdict that it was written for.

    New ones are written at once, contested or not.
    """
    overwrites: int = 0
    held_until: float = 0
    holding: bool = False

    def update(self, status: int, occasion: int) -> None:
        self.status, self.occasion, self.holding = status, occasion, False


class Contention:
    """Shared by a process's controllers, so that it warns once of each other writer."""

    def __init__(self) -> None:
        self._warned_of: set[str | None] = set()

    def wait(self, key: Key, last: LastWrite, stored: int, occasion: int, writer: str | None) -> float | None:
        """How long to hold back a write that would replace `stored`. None means write now."""
        if last.status in (None, stored):
            return None
        now = time.monotonic()
        if not last.holding:
            last.overwrites = 1 if now - last.held_until > 2 * LONGEST_WAIT else last.overwrites + 1
            last.holding, last.held_until = True, now + doubling(last.overwrites, FIRST_WAIT, LONGEST_WAIT)
            if last.overwrites >= _OVERWRITES_BEFORE_WARNING:
                self._warn(key, writer)
        return last.held_until - now if occasion == last.occasion and now < last.held_until else None

    def _warn(self, key: Key, writer: str | None) -> None:
        if writer not in self._warned_of:
            self._warned_of.add(writer)
            message = "another writer keeps writing this status back; backing off"
            advice = "" if writer else ". If it is another `swcctl run`, give both --leader-elect"
            fields = {"object": key.in_full} | ({"writer": writer} if writer else {})
            log.warning("%s%s", message, advice, extra={"fields": fields})
