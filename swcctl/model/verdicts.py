"""swcctl's verdict on an object: its health, what is at fault, and what to do. It is shown, never stored."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, NamedTuple, Self

import msgspec

from swcctl.model.keys import Key
from swcctl.model.objects import Json


class Health(StrEnum):
    """An object's health, worst first."""

    FAILED = "failed"
    BLOCKED = "blocked"
    UNKNOWN = "unknown"
    PROGRESSING = "progressing"
    SUSPENDED = "suspended"
    READY = "ready"


SEVERITY = {health: rank for rank, health in enumerate(Health)}


class Edit(msgspec.Struct, frozen=True):
    """A merge patch that would clear the fault."""

    key: Key
    patch: Json


class Inspect(msgspec.Struct, frozen=True):
    """An object that is worth a look."""

    key: Key


class Run(msgspec.Struct, frozen=True):
    """A command that shows or mends the fault. It never deletes."""

    argv: tuple[str, ...]


class Kubectl(msgspec.Struct, frozen=True):
    """A kubectl command, to be run in the workspace and namespace of `beside`."""

    beside: Key
    argv: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Advice:
    """A next step. Its action is data, so that it can be spelled for the world in use, and tested."""

    text: str
    action: Edit | Inspect | Run | Kubectl | None = None

    @classmethod
    def edit(cls, text: str, key: Key, patch: Json) -> Self:
        """Suggests a merge patch."""
        return cls(text, Edit(key, patch))

    @classmethod
    def inspect(cls, text: str, key: Key) -> Self:
        """Suggests a look at an object."""
        return cls(text, Inspect(key))

    @classmethod
    def run(cls, text: str, *command: str) -> Self:
        """Suggests a command. A `swcctl` command is given the flags of the world in use."""
        return cls(text, Run(command))

    @property
    def command(self) -> tuple[str, ...]:
        """What `run` was given, and otherwise nothing."""
        return self.action.argv if isinstance(self.action, Run) else ()


@dataclass(frozen=True, slots=True)
class Cause:
    """An object that a verdict blames: one that was read, present or not, or the judged object itself."""

    key: Key
    message: str
    """What is wrong. Empty if that object's own status says it best."""
    advice: tuple[Advice, ...] = ()
    field: str = ""
    """The field of that object which is at fault, such as `spec.mode`, if one is."""
    reason: str = ""
    """A word for the fault, where that object's own health has none."""


@dataclass(frozen=True, slots=True)
class Verdict:
    health: Health
    reason: str
    message: str
    causes: tuple[Cause, ...] = ()
    notes: tuple[str, ...] = ()
    """What a reader should know to weigh the verdict, such as a check that was skipped."""
    lacks: str = ""
    """What this process lacked and a running controller may have, such as its handlers."""
    warnings: tuple[Cause, ...] = ()
    """What is known to be broken although the health does not show it."""
    rule: str = ""
    """Which rule decided, in words that complete "Decided by". It is empty in a controller's verdict."""

    @property
    def summary(self) -> str:
        """The message for a table's one line, in which a warning comes first."""
        return f"warning: {self.warnings[0].message}" if self.warnings else self.message


class Check(NamedTuple):
    """One line of `swcctl doctor`."""

    name: str
    state: Literal["ok", "warning", "failed"]
    detail: str
    remedy: str = ""
    """The command that mends it."""
