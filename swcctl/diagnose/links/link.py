"""A reference as an object writes it, and the link that it becomes once its target has been read."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import Any, NamedTuple

from swcctl.diagnose.findings import State, state_of
from swcctl.model.keys import Key
from swcctl.model.objects import Json, Object
from swcctl.runtime.reads import Read

CHILD_FIELD = "owns"
"""The field name that is shown for the link to a child."""

# This leaves out URLs, wildcards, and the placeholders of templates.
_NAME = re.compile(r"\w[\w.:@+-]*", re.ASCII)


class Role(Enum):
    """What the target is to the object, which decides when it can be blamed."""

    NEEDED = auto()
    """The object cannot work without it."""
    TO_START = auto()
    """It may account for an object that is not ready, and no longer matters to one that is."""
    IF_MENTIONED = auto()
    """It may be an input or an output, so it is blamed only if the object's status names it."""
    OPTIONAL = auto()
    """It is optional, or the object makes it. It is never blamed."""
    CHILD = auto()
    """The object owns it."""
    APPLIED = auto()
    """The object applied it to the cluster, as Flux and Argo CD do."""
    OWNER = auto()
    """It points back at whatever made or claimed the object. It is never blamed."""


class Reference(NamedTuple):
    field: str
    name: str
    role: Role = Role.NEEDED
    kind: str = ""
    """The target's kind. Empty if only the field's name implies it."""
    group: str | None = None
    """The target's API group, or None if it is not given."""
    namespace: str = ""
    workspace: str = ""
    port: int | str | None = None
    """The port, if the target is a Service."""


class Link(NamedTuple):
    field: str
    role: Role
    key: Key
    target: Object | None
    read: Read
    port: int | str | None = None

    @property
    def is_absent(self) -> bool:
        """Whether the target is known to be absent.

        A refused or failed read, or a gap in a dump, does not show that.
        """
        return state_of(self.read) in (State.ABSENT, State.UNSERVED)


def is_name(value: object) -> bool:
    return isinstance(value, str) and _NAME.fullmatch(value) is not None


def value_at(body: Any, path: str) -> Any:
    """The value at a dotted path, or None."""
    for name in path.split("."):
        body = body.get(name) if isinstance(body, dict) else None
    return body


def text_at(body: Any, path: str) -> str:
    value = value_at(body, path)
    return value.strip() if isinstance(value, str) else ""


def mappings_at(body: Any, pattern: str, path: str = "") -> Iterator[tuple[str, Json]]:
    """Each mapping that a pattern such as `spec.rules[].http` fits, with its path."""
    found = [(path, body)] if isinstance(body, dict) else []
    for name, is_a_list in _steps(pattern):
        holders, found = found, []
        for above, holder in holders:
            if (value := holder.get(name)) is None:
                continue
            here = f"{above}.{name}" if above else name
            if not is_a_list and isinstance(value, dict):
                found.append((here, value))
            elif is_a_list and isinstance(value, list):
                found += [(f"{here}[{at}]", item) for at, item in enumerate(value) if isinstance(item, dict)]
        if not found:
            break
    return iter(found)


@lru_cache(maxsize=1024)
def _steps(pattern: str) -> Sequence[tuple[str, bool]]:
    return [(step.removesuffix("[]"), step.endswith("[]")) for step in pattern.split(".") if pattern]
