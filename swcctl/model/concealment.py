"""Keeps the Secret values that a controller has read out of everything that this process prints."""

from base64 import b64encode
from collections import OrderedDict
from collections.abc import Collection
from typing import Any

from swcctl.model.objects import Object
from swcctl.model.secrets import REDACTED

SHORTEST = 4
"""A shorter value would be found all over ordinary text."""
_MOST_REMEMBERED = 4096
_IDENTIFIERS = ("apiVersion", "kind", "name", "namespace", "workspace", "health")

_revealed = OrderedDict[str, None]()


def reveal(value: bytes, owner: Object) -> set[str]:
    """Note that a controller has read a value on behalf of `owner`. Returns the texts to conceal.

    A value that the owner itself shows, such as a database's name, is no secret.
    """
    found = set() if value in owner.raw else _spellings(value.decode(errors="replace"))
    for text in found:
        _revealed[text] = None
        _revealed.move_to_end(text)
    while len(_revealed) > _MOST_REMEMBERED:
        _revealed.popitem(last=False)
    return found


def _spellings(value: str) -> set[str]:
    """The forms in which a value turns up: bare, quoted by Python, and as a Secret's `data` holds it."""
    bare = value.strip()
    return {bare, repr(bare)[1:-1], b64encode(value.encode()).decode()} if len(bare) >= SHORTEST else set()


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


def without(tree: Any, values: Collection[str]) -> Any:
    """For JSON that is to be stored, so that nothing in it is spared."""
    if isinstance(tree, dict):
        return {conceal(name, values): without(item, values) for name, item in tree.items()}
    if isinstance(tree, list):
        return [without(item, values) for item in tree]
    return conceal(tree, values) if isinstance(tree, str) else tree
