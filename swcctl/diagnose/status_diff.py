"""How a status or a child would change."""

import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from swcctl.model.annotations import APPLIED, OWNER, PATCH
from swcctl.model.concealment import concealed
from swcctl.model.managed_fields import data_keys
from swcctl.model.objects import SECRET, Json, Object
from swcctl.model.secrets import REDACTED
from swcctl.runtime.children import ChildChange

_NOT_STATED = re.compile(
    r"(apiVersion|kind|metadata\.(name|namespace|generation|resourceVersion|ownerReferences|managedFields"
    rf"|annotations\.({APPLIED}|{OWNER}|{PATCH}\w+)))($|[.\[])"
)


class Difference(NamedTuple):
    path: str
    before: Any
    after: Any
    """None, on either side, is absent."""


def differences(before: Json, after: Json, volatile: Collection[str] = ()) -> list[Difference]:
    """The differences field by field, leaving out times of transition and the fields that
    move by themselves.
    """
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
    """A list's items by type, or by kind and name, to compare by that and not by position.

    None if they have neither.
    """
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
    """What the server says would change, or else the stated fields that differ."""
    if change.body is None:
        return []
    if change.key.kind == SECRET:
        return _of_a_secret(change.live, change.body, change.preview)
    live, wanted = change.live.body() if change.live else {}, change.body
    if change.live and change.preview:
        wanted = change.preview.body()
    else:
        live = _stated_part(live, wanted)
    return [
        each._replace(before=REDACTED) if _may_have_held_a_secret(each) else each
        for each in differences(live, wanted, ("status",))
        if not _NOT_STATED.match(each.path) and any(side not in (None, {}, []) for side in each[1:])
    ]


def _of_a_secret(live: Object | None, body: Json, preview: Object | None) -> list[Difference]:
    """A Secret's added and removed keys. No value is shown or compared."""
    before = data_keys(live) if live else set()
    if before is None:
        return []
    after = data_keys(preview) if preview else None
    after = before | set(body.get("data", ())) if after is None else after
    return [
        Difference(f"data.{key}", None, REDACTED)
        if key in after
        else Difference(f"data.{key}", REDACTED, None)
        for key in sorted(before ^ after)
    ]


def _may_have_held_a_secret(change: Difference) -> bool:
    """Whether the old value may be a Secret's: a Secret's value replaces it, or it is text that is being
    removed.
    """
    if change.after is None:
        return isinstance(change.before, str | list)
    return change.before is not None and bool(concealed(change.after) != change.after)


def _stated_part(live: Any, wanted: Any) -> Any:
    """`live`, less the fields that `wanted` does not have, such as the server's defaults."""
    if isinstance(live, dict) and isinstance(wanted, dict):
        return {name: _stated_part(live[name], value) for name, value in wanted.items() if name in live}
    if not (isinstance(live, list) and isinstance(wanted, list)):
        return live
    if wanted and all(isinstance(item, dict) and "name" in item for item in (*live, *wanted)):
        return [_stated_part(each, item) for item in wanted for each in live if each["name"] == item["name"]]
    return [*map(_stated_part, live, wanted), *live[len(wanted) :]]
