"""Backing off from someone who keeps overwriting our statuses.

That may be another controller under `--take-over`, or a second replica that runs without a Lease, as in every
rolling update. Replicas share a field manager, so the only sign is a status that is not as we left it.
"""

import logging
import time
from dataclasses import dataclass

from controllers.model.backoff import doubling
from controllers.model.keys import Key

log = logging.getLogger(__name__)

FIRST_WAIT, LONGEST_WAIT = 1.0, 300.0
_OVERWRITES_BEFORE_WARNING = 2


@dataclass(slots=True)
class LastWrite:
    """How one object's status was left. Hashes are enough, and small."""

    status: int | None = None
    occasion: int = 0
    """What it was written for. A new spec or verdict is written at once, contested or not."""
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
