"""Reading one part of a shared object, so that a wrong type elsewhere in it does not matter."""

from typing import Any, NamedTuple, Self, TypeVar

import msgspec

from swcctl.model.keys import Key
from swcctl.model.objects import Object, Undecodable, field_problem, without_nulls

T = TypeVar("T")


class Part(NamedTuple):
    """A value within an object. Only what is read, and the way to it, can raise Undecodable."""

    key: Key
    path: str
    value: Any
    """None if it is absent."""

    @classmethod
    def of(cls, obj: Object) -> Self:
        return cls(obj.key, "", obj.body())

    def at(self, path: str) -> "Part":
        """The field at a dotted path."""
        part = self
        for name in path.split("."):
            fields = part._converted(part.value, dict[str, Any], {})
            part = Part(self.key, f"{part.path}.{name}".lstrip("."), fields.get(name))
        return part

    def entries(self) -> list[tuple[str, "Part"]]:
        """A list's entries with their names. One written as a bare name is found by it, and fails if read."""
        return [
            (str(name), Part(self.key, f"{self.path}[{index}]", entry))
            for index, entry in enumerate(self._converted(self.value, list[Any], []))
            if (name := entry.get("name") if isinstance(entry, dict) else entry) is not None
        ]

    def entry(self, name: str) -> "Part | None":
        return next((part for its_name, part in self.entries() if its_name == name), None)

    def read(self, shape: type[T], default: T) -> T:
        return self._converted(without_nulls(self.value), shape, default)

    def _converted(self, value: Any, shape: type[T], default: T) -> T:
        try:
            return default if value is None else msgspec.convert(value, shape)
        except msgspec.ValidationError as error:
            joint = ": " if " - at `$" not in str(error) else "" if " - at `$[" in str(error) else "."
            raise Undecodable(self.key, f"{self.path}{joint}{field_problem(error)}") from error
