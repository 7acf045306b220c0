"""How a status or a child would change."""

import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from swcctl.model.annotations import APPLIED
from swcctl.model.concealment import concealed
from swcctl.model.objects import SECRET, Json
from swcctl.model.secrets import REDACTED
from swcctl.runtime.children import ChildChange

_ADDED_BY_SWCCTL = re.compile(
    rf"apiVersion|kind|metadata\.(name|namespace|ownerReferences.*|annotations\.{APPLIED})"
)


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


def child_differences(change: ChildChange) -> list[Difference]:
    """The fields that are applied, where the live object has something else. A Secret shows none."""
    if change.body is None or change.key.kind == SECRET:
        return []
    live = dict(_leaves("", change.live.body())) if change.live else {}
    return [
        # Where a Secret's value is to go, its last value probably stands.
        Difference(path, REDACTED if path in live and concealed(value) != value else live.get(path), value)
        for path, value in _leaves("", change.body)
        if not _ADDED_BY_SWCCTL.fullmatch(path) and not _adds_defaults(live.get(path), value)
    ]


def _adds_defaults(live: Any, wanted: Any) -> bool:
    """Whether `live` is `wanted`, with at most some more fields."""
    if isinstance(live, dict) and isinstance(wanted, dict):
        return all(_adds_defaults(live.get(name), value) for name, value in wanted.items())
    if isinstance(live, list) and isinstance(wanted, list):
        return len(live) == len(wanted) and all(map(_adds_defaults, live, wanted))
    return bool(live == wanted or (live is None and wanted in ({}, [])))
