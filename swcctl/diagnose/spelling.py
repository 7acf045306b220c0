"""The name that was probably meant, found without comparing every name with every other."""

import re
from bisect import bisect
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

_NEIGHBOURS = 8
_SEPARATORS = str.maketrans("", "", "-_.")

_DIGITS = re.compile(r"\d+")
CLOSE_ENOUGH = 0.8


class Names:
    """An index of names.

    A typo spares a name's start or its end, so it sorts nearby forwards or backwards.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._forwards = sorted(set(names))
        self._backwards = sorted(name[::-1] for name in self._forwards)
        self._by_letters = {_letters(name): name for name in self._forwards}

    def closest(self, word: str, *, at_least: float = 0.7) -> str | None:
        """The closest name. One that differs only in case, separators or two swapped letters comes first."""
        letters = _letters(word)
        swapped = (
            letters[:at] + letters[at + 1] + letters[at] + letters[at + 2 :] for at in range(len(letters) - 1)
        )
        for each in (letters, *swapped):
            if self._by_letters.get(each, word) != word:
                return self._by_letters[each]
        near = {
            *_around(self._forwards, word),
            *(each[::-1] for each in _around(self._backwards, word[::-1])),
        }
        return next(iter(get_close_matches(word, sorted(near - {word}), n=1, cutoff=at_least)), None)


def are_numbered(one: str, other: str) -> bool:
    """Whether the names differ only in their numbers, as `db-1` and `db-2` do. Those are not typos."""
    return one != other and re.sub(r"\d+", "0", one) == re.sub(r"\d+", "0", other)


def _letters(name: str) -> str:
    return name.casefold().translate(_SEPARATORS)


def _around(names: list[str], word: str) -> list[str]:
    at = bisect(names, word)
    return names[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS]


def closest(word: str, names: Sequence[str]) -> str | None:
    """The closest name, including a short one that differs only in case or in the order of its letters."""
    # Names that differ by a number are those of siblings.
    names = [each for each in names if _DIGITS.sub("", each) != _DIGITS.sub("", word)]
    shuffled = (each for each in names if each != word and sorted(each.lower()) == sorted(word.lower()))
    found = next(shuffled, None) or Names(names).closest(word, at_least=CLOSE_ENOUGH)
    # A long domain makes any two of its names look alike, as `ebs.csi.aws.com` and `efs.csi.aws.com` do.
    ours, theirs = (re.split("[./]", each) for each in (word, found or ""))
    if found and len(ours) == len(theirs) > 1:
        parts = zip(ours, theirs, strict=True)
        return found if all(one == other or closest(one, [other]) for one, other in parts) else None
    return found
