"""Undoes the ways in which servers and libraries escape a text that they quote, in any order and nested."""

import html
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote_to_bytes

from swcctl.model.masking import Span

_DEEPEST = 4
_CONTROLS = dict(zip("abefnrtv0", "\a\b\x1b\f\n\r\t\v\0", strict=True))


def _as_text(octets: bytes) -> str:
    try:
        return octets.decode()
    except UnicodeDecodeError:
        return octets.decode("latin-1")


def _after_backslash(escape: str) -> str:
    if len(escape) == 2:
        return _CONTROLS.get(escape[1], escape[1])
    digits = escape.replace(escape[:2], "")
    if escape[1] == "x":
        return _as_text(bytes.fromhex(digits))
    with suppress(UnicodeDecodeError):
        return bytes.fromhex(digits).decode("utf-16-be" if escape[1] == "u" else "utf-32-be")
    return escape


def _one_character(mark: str) -> str:
    """A pattern for one escaped character: a byte, and those that continue it in UTF-8."""
    return rf"{mark}[c-fC-F][0-9a-fA-F](?:{mark}[89abAB][0-9a-fA-F]){{1,3}}|{mark}[0-9a-fA-F]{{2}}"


_BYTES = _one_character(r"\\x")
_SCHEMES: tuple[tuple[re.Pattern[str], Callable[[str], str]], ...] = (
    # JSON, Go's %q, Python's repr, and regular expressions.
    (
        re.compile(
            rf"{_BYTES}|\\u[dD][89abAB][0-9a-fA-F]{{2}}\\u[0-9a-fA-F]{{4}}"
            r"|\\u[0-9a-fA-F]{4}|\\U[0-9a-fA-F]{8}|\\[\s\S]"
        ),
        _after_backslash,
    ),
    (re.compile(_one_character("%")), lambda escape: _as_text(unquote_to_bytes(escape))),
    (re.compile(r"&#?\w{2,8};"), html.unescape),
    # Shells, YAML, SQL and CSV.
    (re.compile(r"""'"'"'|'\\''|''|\"\""""), lambda escape: escape[0]),
)


@dataclass(slots=True)
class Reading:
    """A text with some layers of escaping undone."""

    text: str
    escaped: "Reading | None" = None
    """The reading that this one came from, with one more layer of escaping."""
    escapes: list[tuple[int, int, int, int]] = field(default_factory=list)
    """The start and end of each undone escape in this text, and then in `escaped`."""

    def in_original(self, span: Span) -> Span:
        if self.escaped is None:
            return span
        return self.escaped.in_original((self._source(span[0])[0], self._source(span[1] - 1)[1]))

    def _source(self, at: int) -> Span:
        passed = bisect_right(self.escapes, at, key=lambda escape: escape[0])
        _, end, its_start, its_end = self.escapes[passed - 1] if passed else (0, 0, 0, 0)
        return (its_start, its_end) if at < end else (its_end + at - end, its_end + at - end + 1)


def readings(text: str) -> Iterator[Reading]:
    """The text as it stands, and then all that it may stand for."""
    layer, seen = [Reading(text)], {text}
    for _ in range(_DEEPEST):
        yield from layer
        undone = [
            _undone(each, *scheme) for each in layer for scheme in _SCHEMES if scheme[0].search(each.text)
        ]
        layer = list({each.text: each for each in undone if each.text not in seen}.values())
        if not layer:
            return
        seen.update(each.text for each in layer)
    yield from layer


def _undone(escaped: Reading, pattern: re.Pattern[str], meaning: Callable[[str], str]) -> Reading:
    escapes, shrunk = list[tuple[int, int, int, int]](), 0

    def undo(found: re.Match[str]) -> str:
        nonlocal shrunk
        plain, start = meaning(found[0]), found.start() - shrunk
        escapes.append((start, start + len(plain), *found.span()))
        shrunk += len(found[0]) - len(plain)
        return plain

    return Reading(pattern.sub(undo, escaped.text), escaped, escapes)
