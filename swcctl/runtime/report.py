"""What one pass over one object did. Logs, metrics, Events and CI output are made of these."""

from dataclasses import dataclass, field
from typing import Any

from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.model.verdicts import Verdict
from swcctl.runtime.children import ChildChange
from swcctl.runtime.controller import Controller
from swcctl.runtime.engine import Trace


@dataclass(slots=True)
class Report:
    controller: Controller[Any]
    before: Object
    after: Object | None
    """The object as the pass left it, or in a dry run would have.

    None if it went, with its last finalizer.
    """
    trace: Trace
    woke: str
    queued: float
    """Seconds between the wake-up and the pass."""
    previous: Verdict | None
    """The verdict of this object's last pass in this process."""
    managed_by: str | None = None
    """The other controller that the object was left to."""
    error: Exception | None = None
    duration: float = 0
    next_in: float | None = None
    retrying: bool = False
    children: list[ChildChange] = field(default_factory=list)
    """The changes that were made, or in a dry run would have been."""

    @property
    def key(self) -> Key:
        return self.before.key

    @property
    def verdict(self) -> Verdict:
        return self.trace.decision.verdict

    @property
    def wrote(self) -> bool:
        return self.after is not self.before or bool(self.children)

    @property
    def is_transition(self) -> bool:
        """Whether the health or the reason differs from the last pass."""
        last, now = self.previous, self.verdict
        return last is None or (last.health, last.reason) != (now.health, now.reason)
