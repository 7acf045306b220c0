"""A steering rule: how the controller of a kind is asked to reconcile, and to suspend.

The rules in the settings file and the built-in ones have this one format.
"""

import re
from fnmatch import fnmatchcase
from typing import Any

import msgspec

from swcctl.model.health_rules import Value, Words, qualified_name
from swcctl.model.kinds import Kind

ANNOTATIONS = ("metadata", "annotations")


class Mark(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A field or an annotation, with a value."""

    field: str = ""
    annotation: str = ""
    value: Value | tuple[str, ...] = "*"
    """In text, `*` stands for any text."""

    def __post_init__(self) -> None:
        if bool(self.field) == bool(self.annotation):
            raise ValueError("name either a field or an annotation")
        if self.field:
            _require_a_path(self.field, "spec")
        elif isinstance(self.value, int):
            raise ValueError('the value of an annotation is text, such as "true"')

    @property
    def path(self) -> tuple[str, ...]:
        return tuple(self.field.split(".")) if self.field else (*ANNOTATIONS, self.annotation)

    @property
    def name(self) -> str:
        return self.field or f"the annotation {self.annotation}"

    def fits(self, found: Any) -> bool:
        if isinstance(self.value, int):
            return bool(found == self.value)
        return found is not None and any(fnmatchcase(str(found), each) for each in each_of(self.value))


class Suspension(Mark, frozen=True):
    remove: bool = False
    """Whether it is the field's absence that suspends."""
    resumed: Value | None = None
    """What `resume` sets after someone else's suspension. Without it, the field is removed."""
    also: tuple[Mark, ...] = ()
    """Other ways in which it may have been suspended. `resume` removes them."""
    unless: tuple[Mark, ...] = ()
    confirmed_by: str = ""
    """The type of a condition that turns True, or a condition's reason."""
    effect: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.value, tuple) or self.remove != (self.value == "*"):
            raise ValueError("give either the one value that suspends, or remove = true")

    @property
    def wanted(self) -> Any:
        return None if self.remove else self.value


class Request(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    annotation: str = ""
    value: str = ""
    """The annotation's value. By default each request has a new one."""
    condition: str = ""
    """A condition to set to True, in place of an annotation.

    The request is answered when it stops being True.
    """
    echo: str = ""
    """The field to which the controller copies the annotation."""
    removed: bool = False
    """Whether the controller answers by removing the annotation."""
    changes: Words = ()
    """Fields whose change shows that the request was answered."""
    optional_answer: bool = False
    unless: tuple[Mark, ...] = ()
    effect: str = ""

    def __post_init__(self) -> None:
        if bool(self.annotation) == bool(self.condition):
            raise ValueError("name either an annotation or a condition")
        if sum(map(bool, (self.condition, self.echo, self.removed, self.changes))) > 1:
            raise ValueError("give only one of condition, echo, removed and changes")
        if self.value and not self.removed:
            raise ValueError("a fixed value asks only once, unless the controller removes it: removed = true")
        for path in filter(None, (self.echo, *each_of(self.changes))):
            _require_a_path(path, "status", "metadata.annotations")

    @property
    def is_answered(self) -> bool:
        return bool(self.condition or self.echo or self.removed or self.changes)


class SteeringRule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    kind: Words
    when: tuple[Mark, ...] = ()
    """If there are any, the rule is only for objects that have one of them."""
    reconcile: Request | None = None
    suspend: Suspension | None = None

    def __post_init__(self) -> None:
        if not self.kind or not (self.reconcile or self.suspend):
            raise ValueError("a rule needs a kind, and reconcile or suspend")
        for name in each_of(self.kind):
            if not re.fullmatch(r"[A-Z*][\w*]*\.[a-z0-9*.-]+", name):
                raise ValueError(f"write the kind with its group, such as Widget.example.com, not {name}")

    def is_for(self, kind: Kind) -> bool:
        return any(fnmatchcase(qualified_name(kind), each) for each in each_of(self.kind))


class SteeringSettings(msgspec.Struct, frozen=True):
    steering: tuple[SteeringRule, ...] = ()


def each_of(words: Words) -> tuple[str, ...]:
    return words if isinstance(words, tuple) else (words,)


def _require_a_path(path: str, *starts: str) -> None:
    if not re.fullmatch(rf"({'|'.join(starts)})(\.[\w/-]+)+", path):
        raise ValueError(f"{path} is not a dotted path under {' or '.join(starts)}")
