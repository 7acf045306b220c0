"""Server-side apply without schemas: a list merges if each of its items has a name of its own."""

from typing import Any

from swcctl.model.objects import Json


def applied(live: Any, wanted: Any, last: Any) -> Any:
    """`live` with the fields of `wanted`, and without those that only `last`, the apply before it, had."""
    if isinstance(live, dict) and isinstance(wanted, dict):
        return _fields(live, wanted, last if isinstance(last, dict) else {})
    items, wanted_items = _by_name(live), _by_name(wanted)
    if items is None or wanted_items is None:
        return wanted
    last_items = _by_name(last) or {}
    ours = (applied(items.get(name), item, last_items.get(name)) for name, item in wanted_items.items())
    # Our items come in our order, and the others keep their places among them.
    kept = [name for name in items if name in wanted_items or name not in last_items]
    merged = [next(ours) if name in wanted_items else items[name] for name in kept]
    return [*merged, *ours]


def _fields(live: Json, wanted: Json, last: Json) -> Json:
    merged = dict(live)
    for name in (last.keys() - wanted.keys()) & live.keys():
        if others := _left_to_others(live[name], last[name]):
            merged[name] = others
        else:
            del merged[name]
    return merged | {name: applied(live.get(name), value, last.get(name)) for name, value in wanted.items()}


def _left_to_others(live: Any, last: Any) -> Any:
    return applied(live, type(last)(), last) if isinstance(last, dict | list) else None


def _by_name(items: Any) -> Json | None:
    if not isinstance(items, list):
        return None
    named = {
        item["name"]: item for item in items if isinstance(item, dict) and isinstance(item.get("name"), str)
    }
    return named if len(named) == len(items) else None
