"""Status fields that a server's schema drops.

Such a status would never equal the stored one. So a condition's message names the dropped fields, which
tells the user, and tells any later pass or process that the stored status is as complete as it can be.
Nothing announces that a schema has been mended, so a dry run asks now and then.
"""

import re
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from swcctl.model.annotations import HANDLED, REQUESTED
from swcctl.model.conditions import MAX_MESSAGE
from swcctl.model.keys import Key
from swcctl.model.objects import Json, Object
from swcctl.model.tasks import doubling

FIRST_RECHECK, LONGEST_RECHECK = 0.5, 10.0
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


def dropped_fields(sent: Json, stored: Json) -> tuple[str, ...]:
    return () if sent == stored else tuple(sorted(set(_missing("status", sent, stored))))


def with_note(status: Json, dropped: tuple[str, ...]) -> Json:
    if not dropped or "conditions" not in status:
        return status
    note = _NOTE.format(", ".join(dropped))
    room = MAX_MESSAGE - len(note)
    # Ready is made anew by each pass. Another condition may be carried over, or be another writer's.
    ready = [each for each in status["conditions"] if each.get("type") == "Ready"]
    conditions = [
        each | {"message": each.get("message", "").removesuffix(note)[:room] + note}
        if each in ready or not ready
        else each
        for each in status["conditions"]
    ]
    return status | {"conditions": conditions}


def as_stored(obj: Object, status: Json) -> Json:
    """What the server would keep of `status`, as far as the stored status tells."""
    dropped = noted_fields(obj)
    return dict(_without("status", with_note(status, dropped), dropped)) if dropped else status


@dataclass
class _Loss:
    keys: deque[Key] = field(default_factory=deque)
    checks: int = 0
    due: float = 0
    is_revised: bool = False


class Losses:
    """Which objects have had which fields pruned. Of those with the same fields, one at a time is checked."""

    def __init__(self) -> None:
        self.dropped: dict[Key, tuple[str, ...]] = {}
        self.to_check: set[Key] = set()
        self._losses: dict[tuple[str, ...], _Loss] = {}
        self._to_wake: list[Key] = []

    def note(self, key: Key, dropped: tuple[str, ...]) -> None:
        if not dropped:
            self.dropped.pop(key, None)
            self.to_check.discard(key)
        elif self.dropped.get(key) != dropped:
            self.dropped[key] = dropped
            if dropped not in self._losses:
                self._losses[dropped] = _Loss()
                self.to_check.add(key)
            self._losses[dropped].keys.append(key)

    def note_revision(self, dropped: tuple[str, ...]) -> None:
        """The schema no longer drops just these, so every object that has lost them is to be checked."""
        if (loss := self._losses.get(dropped)) and not loss.is_revised:
            loss.is_revised = True
            self._to_wake += [key for key in loss.keys if self.dropped.get(key) == dropped]

    def due(self) -> list[Key]:
        """The objects to wake, so that their passes check the schema."""
        keys, self._to_wake, now = self._to_wake, [], time.monotonic()
        for dropped, loss in list(self._losses.items()):
            while loss.keys and self.dropped.get(loss.keys[0]) != dropped:
                loss.keys.popleft()
            if not loss.keys:
                del self._losses[dropped]
            elif loss.due <= now:
                loss.checks, loss.is_revised = loss.checks + 1, False
                loss.due = now + doubling(loss.checks, FIRST_RECHECK, LONGEST_RECHECK)
                keys.append(loss.keys[0])
                loss.keys.rotate(-1)  # That one may be paused.
        keys = [key for key in keys if key in self.dropped]
        self.to_check.update(keys)
        return keys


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
