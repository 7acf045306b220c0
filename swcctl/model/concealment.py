"""Keeps the Secret values that a controller has read out of everything that this process prints."""

from base64 import b64encode
from collections import OrderedDict
from collections.abc import Collection, Iterable
from typing import Any

from swcctl.model.secrets import REDACTED

SHORTEST = 4
"""A shorter value would be found all over ordinary text."""
_MOST_REMEMBERED = 4096
_IDENTIFIERS = ("apiVersion", "kind", "name", "namespace", "workspace", "health")

_revealed = OrderedDict[str, None]()


def spellings(value: str) -> set[str]:
    """The forms in which a value turns up: bare, quoted by Python, and as a Secret's `data` holds it."""
    bare = value.strip()
    return {bare, repr(bare)[1:-1], b64encode(value.encode()).decode()} if len(bare) >= SHORTEST else set()


def remember(values: Iterable[str]) -> None:
    for value in values:
        _revealed[value] = None
        _revealed.move_to_end(value)
    while len(_revealed) > _MOST_REMEMBERED:
        _revealed.popitem(last=False)


def conceal(text: str, values: Collection[str] = _revealed) -> str:
    for value in (
        sorted((each for each in list(values) if each in text), key=len, reverse=True) if values else ()
    ):
        text = text.replace(value, REDACTED)
    return text


def concealed(tree: Any) -> Any:
    """The same for JSON, whose keys and identifiers must stay as they are."""
    if not _revealed:
        return tree
    if isinstance(tree, dict):
        return {name: item if name in _IDENTIFIERS else concealed(item) for name, item in tree.items()}
    if isinstance(tree, list | tuple):
        return [concealed(item) for item in tree]
    return conceal(tree) if isinstance(tree, str) else tree
