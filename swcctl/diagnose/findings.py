"""What a check says. A Finding ends a chain of causes, and a Follow continues it."""

import json
from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, Literal, NamedTuple

from swcctl.model.keys import Key
from swcctl.model.objects import REDACTED, Object
from swcctl.model.verdicts import Advice, Verdict
from swcctl.runtime.reads import Read, Result

NOT_COLLECTED = "not collected"
"""The detail of a read that found nothing in a dump, which may only have left the object out."""

Path = tuple[str | int, ...]
Assignment = tuple[Path, Any]
"""A value of None removes the field."""


def spelled_path(path: Path) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)[1:]


class State(StrEnum):
    PRESENT = "present"
    ABSENT = "absent"
    OMITTED = NOT_COLLECTED
    FORBIDDEN = "forbidden"
    UNSERVED = "kind not served"
    UNREADABLE = "unreadable"
    CYCLE = "cycle"


def state_of(read: Read) -> State:
    if read.result is Result.MISSING and read.served:
        return State.OMITTED if read.detail == NOT_COLLECTED else State.ABSENT
    states = {Result.FOUND: State.PRESENT, Result.MISSING: State.UNSERVED, Result.FORBIDDEN: State.FORBIDDEN}
    return states.get(read.result, State.UNREADABLE)


class Hop(NamedTuple):
    """One object on the way to a root cause."""

    key: Key
    via: str = ""
    """The field of the hop before it that names this one."""
    state: State = State.PRESENT
    verdict: Verdict | None = None


class Clue(NamedTuple):
    """One line of evidence."""

    source: Literal["status", "event", "log", "spec", "history"]
    about: Key
    text: str


class Change(NamedTuple):
    """What a person must change. Get one from `Evidence.change`, which finds the topmost owner."""

    key: Key
    path: Path
    value: Any = None
    """None if the field is not set."""
    suggested: Any = None
    made_by: Key | None = None
    """An owner with no such field of its own, such as an operator's object, which would undo the change."""
    also: Sequence[Assignment] = ()
    """The other fields of that object which must change with it."""
    is_a_guess: bool = False
    """Nothing in the cluster gives the suggested value, so only a person may accept it."""

    @property
    def assignments(self) -> list[Assignment]:
        return [(self.path, self.suggested), *self.also]

    @property
    def field(self) -> str:
        return spelled_path(self.path)

    @property
    def can_be_applied(self) -> bool:
        """A suggestion of which a part is masked would do harm."""
        return self.suggested is not None and REDACTED not in str(self.suggested)

    @property
    def spelled_value(self) -> str:
        return (
            "not set"
            if self.value is None
            else self.value
            if isinstance(self.value, str)
            else json.dumps(self.value)
        )


@dataclass(frozen=True, slots=True)
class Finding:
    key: Key
    """The object at fault: the one that was checked, or another."""
    message: str
    """One plain sentence, with the field and its value."""
    steps: Sequence[Advice] = ()
    _: KW_ONLY
    change: Change | None = None
    evidence: Sequence[Clue] = ()
    """By default, the object's status and its most telling Warning Event."""
    certainty: Literal["certain", "likely"] = "certain"
    since: datetime | None = None
    """By default, when the object's conditions turned or its Warning Events began."""
    via: str = ""
    """If another object is at fault: the field, or the relation, that leads to it."""
    state: State = State.PRESENT
    through: Sequence[Hop] = ()
    """Any objects on the way to it."""
    field: str = ""
    """Where the fault lies in the object at fault, if its health does not show it."""
    reason: str = ""
    """A word for the fault, if that object's own health has none."""
    container: str = ""
    """The container that it accounts for. A check of a container need not say."""
    accounts: bool = True
    """False if the finding does not account for the checked object's health. It is then a warning."""
    is_passing: bool = False
    """Whether the object is only starting, with nothing wrong.

    `explain` shows that, and `triage` does not.
    """
    variant: Hashable = None
    """Pods of one owner with one code are one finding, unless this tells them apart."""
    same_as: Hashable = None
    """Findings with one code and this in common are one, whatever their objects."""
    code: str = ""
    """The code of the check that found it."""


@dataclass(frozen=True, slots=True)
class Follow:
    """Passes the blame to other objects. It has no effect if nothing is wrong with them.

    Where many objects follow the same many, give each the same sequence, from a `remembered` function.
    """

    objects: Sequence[Object]
    via: str
    _: KW_ONLY
    through: Sequence[Hop] = ()
    container: str = ""
    accounts: bool = True
    blame: Finding | None = None
    """A finding to report for the followed object, even if that object shows no fault."""
