"""Keeps the Secret values that a controller has read out of everything that this process prints.

A value is sought in each reading of a text (see `escapes`), under each of its spellings.
"""

import re
import time
from base64 import b64decode, b64encode
from collections import OrderedDict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote

from swcctl.model.built_in import BUILT_IN
from swcctl.model.escapes import readings
from swcctl.model.kinds import Kind
from swcctl.model.masking import Span, credentials_in, masked_tree, with_redacted
from swcctl.model.objects import Object
from swcctl.model.secrets import REDACTED

SHORTEST = 4
"""A shorter value would be found all over ordinary text."""
_SHORTEST_PART = 6
_PIECE = 12
_ALWAYS_REMEMBERED = 4096
_REMEMBERED_FOR = 3600.0
"""Seconds after which an unread value is forgotten. Every pass rereads its values, so it is out of use."""
_IDENTIFIERS = ("apiVersion", "kind", "name", "namespace", "workspace", "health")

_LOGIN = re.compile(r"[^\s:/]*+:(?!//|\d{1,5}$)(\S++)")
_SETTING = re.compile(r'":\s*+"((?:\\.|[^"\\])++)"|^[^=:"\n]++[=:] *+["\']?([^"\'\n]++)', re.MULTILINE)
_TOKEN = re.compile(r"[A-Za-z0-9+/_-]++=*+")
_BEFORE_A_NAME = re.compile(r"(?<![\w:/-])[a-z0-9]++(?=/)")
_URL_SAFE = str.maketrans("+/", "-_")


class _Value(NamedTuple):
    """A Secret value's spellings.

    There is one per value, so it uses tuples, a quarter of the size of sets.
    """

    credentials: tuple[str, ...]
    """The credentials inside the value, such as a URL's password."""
    whole: tuple[str, ...]
    """Its spellings."""
    parts: tuple[str, ...]
    """The spellings of its lines, and of the pieces that remain when a message is cut short."""


class _Stretch(str):
    """A spelling found inside a longer token. The whole token is then concealed."""

    __slots__ = ()


class _Revealed:
    """All values that were read, indexed so that a search does not slow down with their number."""

    def __init__(self) -> None:
        self.values = OrderedDict[str, tuple[float, _Value]]()
        self._spellings: dict[str, str] = {}
        self._lengths: dict[str, tuple[int, ...]] = {}
        """The lengths of the spellings, by their first characters."""
        self._sweep_at = 2 * _ALWAYS_REMEMBERED

    def known(self, text: str) -> _Value:
        held = self.values.get(text)
        return held[1] if held else _analysed(text)

    def add(self, text: str) -> _Value:
        value = self.known(text)
        if text not in self.values:
            _index(value, self._spellings, self._lengths)
        self.values[text] = time.monotonic(), value
        self.values.move_to_end(text)
        if len(self.values) > self._sweep_at:
            self._sweep()
        return value

    def found_in(self, text: str) -> set[str]:
        spellings, lengths = self._spellings, self._lengths
        return {
            spelling
            for at in range(len(text) - SHORTEST + 1)
            if (start := text[at : at + SHORTEST]) in lengths
            for length in lengths[start]
            if (spelling := spellings.get(text[at : at + length]))
        }

    def _sweep(self) -> None:
        long_ago = time.monotonic() - _REMEMBERED_FOR
        self._sweep_at = 2 * len(self.values)
        if next(iter(self.values.values()))[0] >= long_ago:
            return
        while len(self.values) > _ALWAYS_REMEMBERED and next(iter(self.values.values()))[0] < long_ago:
            self.values.popitem(last=False)
        # Built aside, since another thread may be logging.
        spellings, lengths = dict[str, str](), dict[str, tuple[int, ...]]()
        for _, value in self.values.values():
            _index(value, spellings, lengths)
        self._spellings, self._lengths, self._sweep_at = spellings, lengths, 2 * len(self.values)


def _index(value: _Value, spellings: dict[str, str], lengths: dict[str, tuple[int, ...]]) -> None:
    for spelling in (*value.whole, *value.parts):
        spellings[spelling] = spelling
        if len(spelling) not in (known := lengths.get(spelling[:SHORTEST], ())):
            lengths[spelling[:SHORTEST]] = _with_length(known, len(spelling))


@lru_cache(maxsize=256)
def _with_length(known: tuple[int, ...], length: int) -> tuple[int, ...]:
    """Add a length to a tuple. Cached, so that the many spellings with the same lengths share one."""
    return (*known, length)


_revealed = _Revealed()
_kinds = {kind.name.lower() for kind in BUILT_IN}


def spare(kind: Kind) -> None:
    """Never conceal this kind's name.

    Redacting `deploy` within `deployment/web` would give that value away.
    """
    _kinds.add(kind.name.lower())


def reveal(value: bytes, owner: Object) -> set[str]:
    """Note that a controller has read a value on behalf of `owner`. Returns the values to conceal.

    Those are the value and the credentials inside it. One that the owner itself shows, such as a database's
    name, is no secret.
    """
    text = value.decode(errors="surrogateescape")
    if not _is_secret(text, owner):
        return set()
    inside = {each for each in _revealed.add(text).credentials if _is_secret(each, owner)}
    for each in inside:
        _revealed.add(each)
    return {text, *inside}


def _is_secret(text: str, owner: Object) -> bool:
    if len(text.strip()) < SHORTEST or text == REDACTED:
        return False
    if _octets(text) not in owner.raw:
        return True
    # A status or an annotation may hold it because it has leaked before.
    body = owner.body()
    stated = {name: item for name, item in body.items() if name not in ("metadata", "status")}
    shown = [owner.key.name, owner.key.namespace, masked_tree([owner.meta.labels, stated])]
    return text not in repr(shown)


def _octets(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _analysed(text: str) -> _Value:
    bare = text.strip()
    if len(bare) < SHORTEST:
        return _Value((), (), ())
    parts = set[str]()
    if "\n" in bare or bare.startswith("{"):
        settings = (found[1] or found[2] for found in _SETTING.finditer(bare))
        lines = {each.strip() for each in (*bare.splitlines(), *settings)}
        parts.update(*(_spellings(line) for line in lines if len(line) >= _SHORTEST_PART))
    for token in _TOKEN.findall(bare):
        if len(token) >= 2 * _PIECE and any(map(str.isdigit, token)):
            starts = (*range(0, len(token) - _PIECE, _PIECE), len(token) - _PIECE)
            parts.update(_Stretch(token[at : at + _PIECE]) for at in starts)
    whole = _spellings(bare) | {b64encode(_octets(text)).decode()}
    return _Value(tuple(_credentials(bare) - {bare}), tuple(whole), tuple(parts))


def _credentials(text: str) -> set[str]:
    found = {text[start:end].strip() for start, end in credentials_in(text)}
    for each in list(found):
        # A pull secret's `auth`, or a Basic header.
        with suppress(ValueError):
            if _LOGIN.fullmatch(login := b64decode(each, validate=True).decode()):
                found.add(login)
    for each in (text, *found):
        if login_ := _LOGIN.fullmatch(each):
            found.add(login_[1])
            # Some services take a token in place of the user's name.
            found.update(name for name in each.split(":")[:1] if len(name) >= 2 * _PIECE)
    return {reading.text for each in found for reading in readings(each)}


def _spellings(text: str) -> set[str]:
    # A client leaves alone what looks percent-encoded already, so a reading undoes that too.
    plain = {text, unquote(text), text.lower(), text.replace(" ", "+"), " ".join(text.split())}
    octets = _octets(text)
    encoded = {b64encode(octets).decode(), octets.hex()}
    stretches = {
        _Stretch(each) for middle in _in_base64(octets) for each in (middle, middle.translate(_URL_SAFE))
    }
    return {each for each in (*stretches, *plain, *encoded) if len(each) >= SHORTEST}


def _in_base64(octets: bytes) -> Iterator[str]:
    """The value's base64 at each of three offsets, without the characters that depend on its neighbours."""
    for offset in range(3):
        yield b64encode(bytes(offset) + octets).decode()[(0, 2, 3)[offset] : (offset + len(octets)) * 4 // 3]


def conceal(text: str, values: Collection[str] | None = None) -> str:
    """Redact `values` from the text. By default they are all the values that have been revealed."""
    if values is None:
        return _without(text, None) if _revealed.values else text
    known = [_revealed.known(each) for each in values]
    return (
        _without(text, [each for value in known for each in (*value.whole, *value.parts)]) if known else text
    )


def _without(text: str, spellings: Collection[str] | None) -> str:
    spans = [
        reading.in_original(span)
        for reading in readings(text)
        for span in _spans(reading.text, _revealed.found_in(reading.text) if spellings is None else spellings)
    ]
    if spans:
        kinds = [found.span() for found in _BEFORE_A_NAME.finditer(text) if found[0] in _kinds]
        spared = {at: end for start, end in kinds for at in range(start, end)}
        spans = [(start, end) for start, end in spans if end > spared.get(start, 0)]
    if not spans:
        return text
    # A text may be concealed twice, and a value may be a part of the word that stands for it.
    marks = [(at, at + len(REDACTED)) for at in _places(text, REDACTED)]
    return with_redacted(text, spans + marks)


def _spans(text: str, spellings: Iterable[str]) -> Iterator[Span]:
    stretches = bytearray()
    for spelling in [each for each in spellings if each in text]:
        for at in _places(text, spelling):
            yield at, at + len(spelling)
            if isinstance(spelling, _Stretch):
                stretches = stretches or bytearray(len(text))
                stretches[at] = True
    if stretches:
        yield from (token.span() for token in _TOKEN.finditer(text) if stretches.count(True, *token.span()))


def _places(text: str, part: str) -> Iterator[int]:
    at = text.find(part)
    while at >= 0:
        yield at
        at = text.find(part, at + len(part))


def concealed(tree: Any) -> Any:
    """Like `conceal`, for JSON. Keys and identifiers are left as they are."""
    if not _revealed.values:
        return tree
    if isinstance(tree, dict):
        return {
            name: item if name in _IDENTIFIERS and isinstance(item, str) else concealed(item)
            for name, item in tree.items()
        }
    if isinstance(tree, list | tuple):
        return [concealed(item) for item in tree]
    return conceal(tree) if isinstance(tree, str) else tree


def without(tree: Any, values: Collection[str]) -> Any:
    """Redact whole values from JSON that is to be stored, including its keys.

    Parts of values do not count: a changed object gets refused, and one line of a file may be harmless.
    """
    spellings = [each for value in values for each in _revealed.known(value).whole]

    def cleared(node: Any) -> Any:
        if isinstance(node, dict):
            return {cleared(name): cleared(item) for name, item in node.items()}
        if isinstance(node, list):
            return list(map(cleared, node))
        return _without(node, spellings) if isinstance(node, str) else node

    return cleared(tree) if spellings else tree
