"""Detects misspelt or misplaced fields that would leave a path unprotected if they were ignored.

A schema that keeps unknown fields stores them, so this holds on a cluster too.
"""

from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from swcctl.sdk.core import Object, Undecodable

_OF_AUTH = ("auth", "authentication", "authorization", "required", "alloweddids", "allowedsubjects")


@lru_cache(maxsize=256)
def _meant(name: str) -> str:
    as_long = [each for each in ("spec", "path", *_OF_AUTH) if abs(len(each) - len(name)) <= 1]
    return next(iter(get_close_matches(name.lower(), as_long, n=1, cutoff=0.75)), "")


def _fields(obj: Object) -> dict[str, Any]:
    """The object's fields by dotted path: those at the top, in the metadata, and in whatever was meant as the
    spec.
    """
    body = obj.body()
    return body | {
        f"{top}.{name}": value
        for top, part in body.items()
        if isinstance(part, dict) and (top == "metadata" or _meant(top) == "spec")
        for name, value in part.items()
    }


def refuse_stray_auth(obj: Object) -> None:
    """Raises Undecodable if a field other than spec.auth looks meant to ask for authentication."""
    for place in _fields(obj):
        if place != "spec.auth" and _meant(place.rpartition(".")[2]) in _OF_AUTH:
            raise Undecodable(obj.key, f"{place} is not a known field; did you mean spec.auth?")


def intended_path(exposure: Object) -> str:
    """spec.path, or else what looks meant for it. Raises Undecodable if that is not text."""
    fields = _fields(exposure)
    places = ("spec.path", *(place for place in fields if _meant(place.rpartition(".")[2]) == "path"))
    path = next((fields[place] for place in places if fields.get(place) is not None), "")
    if not isinstance(path, str):
        raise Undecodable(exposure.key, "spec.path must be text")
    return path
