"""Doubts about manifests that do not stop them from being read."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from swcctl.model.keys import Key
from swcctl.model.objects import Origin

MOST_SHOWN = 20
"""The most warnings shown for each file."""


@dataclass(frozen=True)
class ManifestWarning:
    origin: Origin
    message: str
    hides_object: bool = True
    """Whether the input may hold an object that was not read as what it was meant to be."""
    key: Key | None = None
    """The object, if it is about a field of one."""
    refusal: str = ""
    """What is wrong with that field, if the object fails for it."""

    def __str__(self) -> str:
        place = self.origin if self.origin.line else self.origin.path
        return f"{place}: {self.message}" if place else self.message


def abridged(warnings: Iterable[ManifestWarning]) -> Iterator[ManifestWarning]:
    """Each file's first warnings by line, and then one with no line that counts the rest."""
    in_order = sorted(warnings, key=lambda each: (each.origin.path, each.origin.line))
    for path, group in groupby(in_order, lambda each: each.origin.path):
        of_file = list(group)
        yield from of_file[:MOST_SHOWN]
        if rest := of_file[MOST_SHOWN:]:
            hides = any(each.hides_object for each in rest)
            yield ManifestWarning(Origin(path, 0), f"and {len(rest)} more like those", hides)
