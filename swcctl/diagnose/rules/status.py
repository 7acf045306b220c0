"""An object's spec and status, read so that a field of an unexpected type does no harm."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from swcctl.model.objects import Json, Object, Shape
from swcctl.model.verdicts import Health, Verdict

_MESSAGE_FIELDS = ("message", "errorMessage", "failureMessage", "error", "phaseReason", "reason")


class Condition(NamedTuple):
    """A condition as any vendor writes it. A field of the wrong type is empty."""

    type: str
    status: str
    reason: str = ""
    message: str = ""
    severity: str = ""
    generation: int = 0
    since: str = ""

    @property
    def holds(self) -> bool:
        return self.status == "True"

    def __str__(self) -> str:
        return f"{self.type} is {self.status or 'not set'}" + (f" ({self.reason})" if self.reason else "")

    def verdict(self, health: Health) -> Verdict:
        plain = self.type if self.holds else f"Not{self.type}"
        if self.reason and " " not in self.reason:
            return Verdict(health, self.reason, self.message or str(self))
        # Some operators write a sentence where the reason belongs.
        return Verdict(health, plain, self.message or self.reason or str(self))


class _WithStatus(Shape, frozen=True):
    status: Any = None


class _WithSpec(Shape, frozen=True):
    spec: Any = None


class Status:
    """What the rules read of one object."""

    def __init__(self, obj: Object) -> None:
        self.object = obj
        self.written = obj.read(_WithStatus).status
        """The status as it stands, or None."""
        self.fields = mapping(self.written)
        self.conditions = conditions_in(self.fields) or _wrapped_conditions(self.fields)

    @cached_property
    def spec(self) -> Json:
        return mapping(self.object.read(_WithSpec).spec)

    @property
    def is_blank(self) -> bool:
        """Whether it holds no more than the defaults of a schema."""
        return all(
            value in (None, "", [], {}) or (type(value) is int and value <= 0)
            for value in self.fields.values()
        )

    @property
    def message(self) -> str:
        """The status's own sentence, if it has one."""
        return next(filter(None, (text(self.fields.get(name)) for name in _MESSAGE_FIELDS)), "")

    def condition(self, type_: str) -> Condition | None:
        return next((each for each in reversed(self.conditions) if each.type == type_), None)

    def holding(self, *types: str) -> Condition | None:
        """The first of these conditions that is True."""
        return next((each for each in map(self.condition, types) if each and each.holds), None)

    def values_at(self, path: str) -> list[Any]:
        """One value, which is None if absent, or one for each entry of a list that the path marks `[]`."""
        values: list[Any] = [{"spec": self.spec, "status": self.fields}]
        for step in path.split("."):
            values = [mapping(value).get(step.removesuffix("[]")) for value in values]
            if step.endswith("[]"):
                values = [entry for value in values if isinstance(value, list) for entry in value]
        return values


def mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def mappings(value: Any) -> list[Json]:
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def text(value: Any) -> str:
    return value.strip() if isinstance(value, str) else ""


def whole_number(value: Any) -> int | None:
    """The value as an integer. Some vendors write a count or a generation as a string."""
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 19:
        return int(value)
    return value if type(value) is int else None


def conditions_in(holder: Json) -> list[Condition]:
    return list(_conditions(holder.get("conditions")))


def _conditions(written: Any) -> Iterator[Condition]:
    if isinstance(written, dict):
        written = [{"type": type_, **mapping(entry)} for type_, entry in written.items()]
    for entry in mappings(written):
        status = entry.get("status")
        if type_ := text(entry.get("type")):
            yield Condition(
                type_,
                str(status).capitalize() if isinstance(status, str | bool) else "",
                text(entry.get("reason")),
                text(entry.get("message")),
                text(entry.get("severity")),
                whole_number(entry.get("observedGeneration")) or 0,
                text(entry.get("lastTransitionTime")),
            )


def _wrapped_conditions(fields: Json) -> list[Condition]:
    """Conditions nested one level down, as in `conditionedStatus`, where a Go struct lacks `inline`."""
    wrappers = [value for name, value in fields.items() if name.lower().endswith("status")]
    found = [conditions for each in wrappers if (conditions := conditions_in(mapping(each)))]
    return found[0] if len(found) == 1 else []
