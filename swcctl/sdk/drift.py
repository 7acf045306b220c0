"""Whether a child or a patch needs to be applied.

What is wanted is never compared with a live object, since the server adds defaults and rewrites values. An
annotation tells whether what is wanted has changed. managedFields tell whether anyone has changed or removed
a field since, because that takes the field away from our field manager.
"""

from base64 import b64encode
from collections.abc import Mapping
from functools import partial
from typing import Any

import msgspec

from swcctl.model.managed_fields import applied_fields
from swcctl.model.objects import SECRET, Json, Object
from swcctl.model.quantities import parse_quantity
from swcctl.model.secrets import REDACTED
from swcctl.runtime.context import Context as Reads

_OF_QUANTITIES = ("requests", "limits", "hard", "overhead", "capacity", "sizeLimit", "averageValue")


def is_outdated(live: Object, body: Json, annotation: str) -> bool:
    """Whether something else is wanted now than was last applied."""
    stored = live.meta.annotations.get(annotation, "")
    if stored.endswith(REDACTED):
        return _has_drifted(live, body, "", in_memory=True)  # A recording keeps no digest.
    return bool(stored != body["metadata"]["annotations"][annotation])


def is_undone(reads: Reads[Any], live: Object, body: Json, manager: str) -> bool:
    """Whether anyone has changed or removed a field since it was applied."""
    environment = reads.environment
    if _has_drifted(live, body, manager, in_memory=environment.from_files or environment.replay):
        return True
    if not (live.key.kind == SECRET and environment.from_files):
        return False
    values = reads.secret_values(live)
    is_recorded = environment.replay and (not values or REDACTED.encode() in values.values())
    return not is_recorded and _has_other_values(values, body)


def _has_drifted(live: Object, body: Json, manager: str, *, in_memory: bool) -> bool:
    """Whether the applied fields have drifted. In memory, `_has_other_values` checks a Secret's values."""
    metadata = {name: value for name, value in body["metadata"].items() if name in ("labels", "annotations")}
    wanted = {name: value for name, value in body.items() if name not in ("apiVersion", "kind")} | {
        "metadata": metadata
    }
    if (owned := applied_fields(live, manager)) is not None:
        return not _are_owned(wanted, owned)
    if not in_memory:
        return True
    if live.key.kind == SECRET:
        # A Secret from a cluster was recorded as its metadata alone.
        held = live.annotated_body()
        held["metadata"]["annotations"] = live.meta.annotations | held["metadata"].get("annotations", {})
        return not is_within({name: wanted[name] for name in wanted.keys() & held.keys() - {"data"}}, held)
    # Nothing in memory adds defaults, but the child may have come from a cluster.
    held, is_recorded = live.body(), any(each.endswith(REDACTED) for each in live.meta.annotations.values())
    return not is_within(_spelled_as(wanted, held, drops_zeros=is_recorded), held)


def _spelled_as(wanted: Any, live: Any, *, drops_zeros: bool, is_quantity: bool = False) -> Any:
    """`wanted`, as a server would have stored it, where `live` shows that it has.

    A server writes 0.5 as 500m, and leaves out most fields that are false, 0 or blank.
    """
    spelled = partial(_spelled_as, drops_zeros=drops_zeros)
    if isinstance(wanted, dict) and isinstance(live, dict):
        return {
            name: spelled(value, live.get(name), is_quantity=is_quantity or name in _OF_QUANTITIES)
            for name, value in wanted.items()
            if value or name in live or not drops_zeros
        }
    if isinstance(wanted, list) and isinstance(live, list):
        if all(map(_is_named, wanted)):
            live = [
                next((each for each in live if _is_named(each) and each["name"] == item["name"]), None)
                for item in wanted
            ]
        return list(map(spelled, wanted, live)) if len(wanted) == len(live) else wanted
    amount = parse_quantity(wanted) if is_quantity else None
    return live if amount is not None and amount == parse_quantity(live) else wanted


def _has_other_values(values: Mapping[str, bytes], body: Json) -> bool:
    held = {name: b64encode(value).decode() for name, value in values.items()}
    return any(held.get(name) != text for name, text in body.get("data", {}).items())


def _are_owned(wanted: Any, owned: Json) -> bool:
    """Whether `owned` covers all of `wanted`.

    It is in FieldsV1, where a value owned as a whole has no members.
    """
    if not owned:
        return True
    if isinstance(wanted, dict):
        return _are_fields_owned(wanted, owned)
    return not isinstance(wanted, list) or all(_is_item_owned(item, owned) for item in wanted)


def _are_fields_owned(fields: Json, owned: Json) -> bool:
    for name, value in fields.items():
        within = owned.get(f"f:{name}")
        if within is None and value not in ({}, []):
            return False
        if within and not _are_owned(value, within):
            return False
    return True


def _is_item_owned(item: Any, owned: Json) -> bool:
    for member, within in owned.items():
        if member == ".":
            continue
        identity = msgspec.json.decode(member[2:])
        if member.startswith("v:") and identity == item:
            return True
        # A key that was left out, such as a port's protocol, has its default here.
        if (
            member.startswith("k:")
            and isinstance(item, dict)
            and identity.items() <= (identity | item).items()
        ):
            rest = {name: value for name, value in item.items() if name not in identity}
            if _are_fields_owned(rest, within):
                return True
    return False


def is_within(wanted: Any, live: Any) -> bool:
    """Whether `live` has all of `wanted`. What a recording has left out fits anything."""
    if isinstance(wanted, dict) and isinstance(live, dict):
        return all(is_within(value, live.get(name)) for name, value in wanted.items())
    if isinstance(wanted, list) and isinstance(live, list):
        if wanted and all(map(_is_named, wanted)):
            return all(any(is_within(item, each) for each in live) for item in wanted)
        return len(wanted) == len(live) and all(map(is_within, wanted, live))
    is_left_out = any(isinstance(each, str) and REDACTED in each for each in (wanted, live))
    return bool(wanted == live or is_left_out or (live is None and wanted in ({}, [])))


def _is_named(item: Any) -> bool:
    return isinstance(item, dict) and "name" in item
