"""Names for manifests that have `generateName` and no name."""

import os
from collections import Counter
from hashlib import sha256

_LETTERS = "bcdfghjklmnpqrstvwxz2456789"
_SUFFIX = 5
_LONGEST_PREFIX = 63 - _SUFFIX
_STRIDE = 7_654_337
"""A step with no factor in common with the number of suffixes, so that none is given twice."""


class NameGenerator:
    """Generates names as an API server does.

    Each reading of a file gives the same, so that an edit is an update.
    """

    def __init__(self) -> None:
        self._given = Counter[tuple[str, str]]()

    def name(self, path: str, kind: str, generate_name: str) -> str:
        prefix = generate_name[:_LONGEST_PREFIX]
        start = int.from_bytes(sha256(os.fsencode(os.path.normpath(path))).digest())
        number, base = start + self._given[kind, prefix] * _STRIDE, len(_LETTERS)
        self._given[kind, prefix] += 1
        return prefix + "".join(_LETTERS[number // base**place % base] for place in range(_SUFFIX))
