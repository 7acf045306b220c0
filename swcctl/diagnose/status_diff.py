"""How a status would change."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from swcctl.model.objects import Json


class Difference(NamedTuple):
    path: str
    before: Any
    after: Any
    """None, on either side, is absent."""


def differences(before: Json, after: Json, volatile: Collection[str] = ()) -> list[Difference]:
    """Field by field, leaving out times of transition and the fields that move by themselves."""
    old, new = (
        dict(_leaves("", {name: value for name, value in status.items() if name not in volatile}))
        for status in (before, after)
    )
    changed = (path for path in {**new, **old} if old.get(path) != new.get(path))
    return [Difference(path, old.get(path), new.get(path)) for path in changed]


def _leaves(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and (value or not path):
        for name, item in value.items():
            if name != "lastTransitionTime":
                yield from _leaves(f"{path}.{name}" if path else name, item)
    elif isinstance(value, list) and (named := _by_name(value)):
        for name, item in named.items():
            yield from _leaves(f"{path}[{name}]", item)
    else:
        yield path, value


def _by_name(items: list[Any]) -> dict[str, Json] | None:
    """Items that have a type, or a kind and name, are compared by that and not by position."""
    named = {}
    for item in items:
        fields = [name for name in ("type", "kind", "name") if isinstance(item, dict) and name in item]
        if not fields:
            return None
        named["/".join(str(item[name]) for name in fields)] = {
            k: v for k, v in item.items() if k not in fields
        }
    return named if len(named) == len(items) else None
