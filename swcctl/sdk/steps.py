"""Whether a pass that has changed its object's status calls for another.

A phase machine does, and a status that counts passes or tells the time does not. The two look alike in one
pass. But a function writes nothing, so its next passes can be imagined: what comes to rest in them is a
step, and what never does is not.
"""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

FEW_PASSES, MOST_PASSES = 32, 256
"""How many passes to look ahead: normally, and while the function reports progress."""


class Imagined(NamedTuple):
    facts: Mapping[str, Any]
    """All that a pass would change, by name. Messages are left out."""
    is_progressing: bool = False


def leads_somewhere(passes: Iterator[Imagined]) -> bool:
    """Whether the imagined passes come to rest. `passes` begins with the real one."""
    seen: list[Mapping[str, Any]] = []
    furthest = FEW_PASSES
    for each in passes:
        if seen and each.facts == seen[-1]:
            break
        seen.append(each.facts)
        furthest = MOST_PASSES if each.is_progressing else furthest
        if len(seen) > furthest:
            changes, last_quarter = [_changes(*pair) for pair in pairwise(seen)], -(len(seen) // 4)
            return bool(set().union(*changes).difference(*changes[last_quarter:]))
    return len(seen) > 1


def _changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> set[str]:
    return {name for name in before.keys() | after.keys() if before.get(name) != after.get(name)}


def with_numbers_of(stored: Any, fields: Any) -> Any:
    """`fields` with the stored numbers.

    A pass that asks for a delay means its counters to move only at that pace.
    """
    if isinstance(fields, dict):
        before = stored if isinstance(stored, dict) else {}
        return {name: with_numbers_of(before.get(name), item) for name, item in fields.items()}
    return stored if type(fields) in (int, float) else fields


def facts_of(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from facts_of(f"{path}.{name}", item)
    else:
        yield path, value
