"""A health rule: ordered cases, each of which matches a condition or a field and gives a health.

The rules in the settings file and the built-in ones have this one format.
"""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

import msgspec

from swcctl.model.kinds import Kind
from swcctl.model.verdicts import Health

Words = str | tuple[str, ...]
"""One word, or several of which any may match. In a word, `*` stands for any text."""
Value = str | bool | int

_KIND = re.compile(r"[A-Z*][A-Za-z0-9*]*(\.[a-z0-9*-]+)*")
_PATH = re.compile(r"(spec|status)(\.[\w/-]+(\[\])?)*")


class Case(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """One case of a rule. It may name a condition, and a field or an annotation, and all must match."""

    health: Health
    condition: Words = ()
    status: str | bool | tuple[str, ...] = "True"
    reason: Words = ()
    except_reason: Words = ()
    field: str = ""
    """A dotted path, such as `status.phase`. `status.nodes[].state` is that field of any entry."""
    annotation: str = ""
    value: Value | tuple[Value, ...] = msgspec.field(default=(), name="is")
    """The value to match.

    By default any value matches except an empty one, false and zero. An absent field is "" here.
    """
    shown_reason: str = msgspec.field(default="", name="as")
    message: str = ""
    message_from: str = ""
    """The path of a field that says why. Where that is set, it beats `message`."""

    def __post_init__(self) -> None:
        if not self.condition and (self.reason or self.except_reason or self.status != "True"):
            raise ValueError("status and reason belong to a condition, and this case names none")
        if self.field and self.annotation:
            raise ValueError("a case names a field or an annotation, not both")
        if not (self.field or self.annotation) and self.value != ():
            raise ValueError('"is" belongs to a field or an annotation, and this case names none')
        if not self.statuses or not set(self.statuses) <= {"True", "False", "Unknown"}:
            raise ValueError('the status of a condition is "True", "False" or "Unknown"')
        for path in (self.field, self.message_from):
            if path and not _PATH.fullmatch(path):
                raise ValueError(f"{path} is not a path such as spec.mode or status.nodes[].state")

    @property
    def always_matches(self) -> bool:
        return not (self.condition or self.field or self.annotation)

    @property
    def statuses(self) -> tuple[str, ...]:
        return self.status if isinstance(self.status, tuple) else (str(self.status),)


class HealthRule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    kind: Words
    """The kinds, as `Kind.group`, or `Kind` alone for the core group."""
    cases: tuple[Case, ...]

    def __post_init__(self) -> None:
        if not self.kind or not self.cases:
            raise ValueError("a rule needs a kind and at least one case")
        for name in self.kinds:
            if not _KIND.fullmatch(name):
                raise ValueError(f"write the kind with its group, such as Widget.example.com, not {name}")
        if any(case.always_matches for case in self.cases[:-1]):
            raise ValueError(
                "a case that names no condition, field or annotation always matches, so it must come last"
            )

    @property
    def kinds(self) -> tuple[str, ...]:
        return self.kind if isinstance(self.kind, tuple) else (self.kind,)

    def is_for(self, kind: Kind) -> bool:
        name = qualified_name(kind)
        # The ending is compared first, since fnmatch compiles each pattern that it is given.
        return any(name.endswith(each.rpartition("*")[2]) and fnmatchcase(name, each) for each in self.kinds)


class HealthSettings(msgspec.Struct, frozen=True):
    health: tuple[HealthRule, ...] = ()

    def for_kinds(self, kinds: Iterable[Kind]) -> "HealthSettings":
        wanted = set(kinds)
        return HealthSettings(tuple(rule for rule in self.health if any(map(rule.is_for, wanted))))


def qualified_name(kind: Kind) -> str:
    return f"{kind.name}.{kind.group}" if kind.group else kind.name
