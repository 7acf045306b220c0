"""Status fields that a server's schema drops.

Such a status would never equal the stored one. So the conditions' messages name the dropped fields, which
tells the user, and tells any later pass or process that the stored status is as complete as it can be.
"""

import re
from collections.abc import Iterator
from typing import Any

from swcctl.model.annotations import HANDLED, REQUESTED
from swcctl.model.conditions import MAX_MESSAGE
from swcctl.model.objects import Json, Object

RECHECK_AFTER = 10.0
"""Seconds. While a schema is being revised, a write may be pruned by both the old one and the new."""
_NOTE = " (the server's schema drops {})"
_NOTED = re.compile(rb" \(the server's schema drops (status\.[\w., ]+)\)\"")


def noted_fields(obj: Object) -> tuple[str, ...]:
    """The fields that the stored status says are dropped, such as `status.address`.

    None while `swcctl reconcile` asks for a pass, so that it finds out whether the schema has been mended.
    """
    found, annotations = _NOTED.search(obj.raw), obj.meta.annotations
    if not found or annotations.get(REQUESTED) not in (None, annotations.get(HANDLED)):
        return ()
    return tuple(found[1].decode().split(", "))


def is_new_loss(before: Object, after: Object) -> bool:
    """Whether a write found fields to be dropped that the status before it did not say were."""
    return noted_fields(after) not in ((), noted_fields(before)) and bool(before.status())


def dropped_fields(sent: Json, stored: Json) -> tuple[str, ...]:
    return () if sent == stored else tuple(sorted(set(_missing("status", sent, stored))))


def with_note(status: Json, dropped: tuple[str, ...]) -> Json:
    if not dropped or "conditions" not in status:
        return status
    note = _NOTE.format(", ".join(dropped))
    room = MAX_MESSAGE - len(note)
    conditions = [each | {"message": each.get("message", "")[:room] + note} for each in status["conditions"]]
    return status | {"conditions": conditions}


def as_stored(obj: Object, status: Json) -> Json:
    """What the server would keep of `status`, as far as the stored status tells."""
    dropped = noted_fields(obj)
    return dict(_without("status", with_note(status, dropped), dropped)) if dropped else status


def _missing(path: str, sent: Any, stored: Any) -> Iterator[str]:
    if isinstance(sent, dict) and isinstance(stored, dict):
        for name, value in sent.items():
            yield from (
                _missing(f"{path}.{name}", value, stored[name]) if name in stored else [f"{path}.{name}"]
            )
    elif isinstance(sent, list) and isinstance(stored, list):
        for pair in zip(sent, stored, strict=False):
            yield from _missing(path, *pair)


def _without(path: str, value: Any, dropped: tuple[str, ...]) -> Any:
    if isinstance(value, dict):
        kept = (name for name in value if f"{path}.{name}" not in dropped)
        return {name: _without(f"{path}.{name}", value[name], dropped) for name in kept}
    return [_without(path, item, dropped) for item in value] if isinstance(value, list) else value
