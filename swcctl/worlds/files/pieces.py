"""Cutting a large file into its documents, and a List into its items, without parsing them.

A dump of a cluster is one List. Parsed whole, it would take some forty times its size in memory.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
import yaml

from swcctl.model.objects import Json
from swcctl.worlds.files import yaml_dialect
from swcctl.worlds.files.yaml_dialect import Loader

LARGE = 2**18
"""Bytes. A smaller file is read whole."""
JSON_OPENING = re.compile(rb'\s*\{\s*"')

# Where one List from kubectl ends and the next begins, as `cat` and `>>` leave them.
_SEAM = rb"kind: \w*List\nmetadata:.*(?:\n  .*)*(?=\n+apiVersion: \S+\nitems:)"
_HAS_SEAM = re.compile(rb"\n" + _SEAM)
_DOCUMENT_END = re.compile(rb"\n(?:(---)(?:[ \t]+#.*|[ \t]*)(?=\n)|" + _SEAM + rb")")
_JSON_END = re.compile(rb"\n(?<=\}\n)\n*+(?=\{)")
_DIRECTIVE = re.compile(rb"%(?<![^\n]%)")
_JSON_ARRAY = re.compile(rb"\s*\[\s*\{")
_BLANK_LINES = re.compile(rb"\n*+(?:---\n)?")
_ITEMS = re.compile(rb"(?m)^items:\n( *)- ")
_LONGEST_HEAD = 4096
_FEWEST_BYTES = 6
"""The fewest bytes per line or comma in a real List. Objects have several times as many."""


class Piece(NamedTuple):
    """A part of a file that can be parsed as a document."""

    line: int
    text: bytes
    of_list: Json | None = None
    """For an item, the `apiVersion` and `kind` of its List. An array has neither."""


class CannotCut(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


class _JsonList(msgspec.Struct, rename="camel"):
    api_version: Any = None
    kind: Any = None
    items: list[msgspec.Raw] | None = None


_Cut = tuple[int, bytes, Json | None]
"""A piece with its offset."""


def is_read_in_pieces(data: bytes) -> bool:
    # A directive holds for a whole document.
    return not _DIRECTIVE.search(data) and (len(data) >= LARGE or bool(_HAS_SEAM.search(data)))


def pieces(data: bytes, *, of_dump: bool = False) -> Iterator[Piece]:
    """Cut a file into pieces. In a dump, arrays and Lists with no kind are cut too. Raises CannotCut."""
    data = data.replace(b"\r\n", b"\n") if b"\r" in data else data
    line, counted = 1, 0
    for offset, text, of_list in _cuts(data, of_dump):
        line, counted = line + data.count(b"\n", counted, offset), offset
        yield Piece(line, text, of_list)


def _cuts(data: bytes, of_dump: bool) -> Iterator[_Cut]:
    # Most large files are one List, and then need not be searched for the ends of documents.
    with suppress(msgspec.DecodeError):
        if JSON_OPENING.match(data) and (items := _of_json_list(data, 0, len(data), of_dump)):
            yield from items
            return
    for start, end in _documents(data):
        cut = _of_json if JSON_OPENING.match(data, start, end) else _of_yaml
        if of_dump:
            start = opening.end() if (opening := _BLANK_LINES.match(data, start, end)) else start
            if _JSON_ARRAY.match(data, start, end):
                cut = _of_json_array
        yield from cut(data, start, end, of_dump)


def is_list(kind: Any) -> bool:
    return isinstance(kind, str) and kind.endswith("List")


def _documents(data: bytes) -> Iterator[tuple[int, int]]:
    start = 0
    for found in _DOCUMENT_END.finditer(data):
        yield start, (found.start() if found[1] else found.end()) + 1
        start = found.end() + 1
    yield start, len(data)


def _of_yaml(data: bytes, start: int, end: int, of_dump: bool) -> Iterator[_Cut]:
    if of_dump and data.startswith(b"- ", start):
        yield from _yaml_items(data, start, end, b"", {})
        return
    first = _ITEMS.search(data, start, min(start + _LONGEST_HEAD, end))
    if not first:
        yield start, data[start:end], None
        return
    indent, begin = first[1], first.start(1)
    after = re.compile(rb"\n(?! |\n|#|%b- )" % indent).search(data, begin, end)
    stop = after.end() if after else end
    frame = data[start : first.start()] + b"items: []\n" + data[stop:end]
    match _read_frame(frame):
        case [dict(head)] if head.get("items") == [] and is_list(head.get("kind")):
            of_list = {"apiVersion": head.get("apiVersion"), "kind": head["kind"]}
        case [dict(head)] if of_dump and head.get("items") == [] and not head.get("kind"):
            of_list = {}
            if "apiVersion" in head and "metadata" not in head:
                yield from list(_yaml_items(data, begin, stop, indent, of_list))[:-1]
                raise CannotCut(data.count(b"\n", 0, end), "the file was cut short")
        case [dict(head)] if "kind" not in head and end - start >= LARGE:
            # kubectl prints the kind last, so this was cut short, and is not worth parsing.
            yield start, frame, None
            return
        case _:
            yield start, data[start:end], None
            return
    yield from _yaml_items(data, begin, stop, indent, of_list)


def _yaml_items(data: bytes, begin: int, stop: int, indent: bytes, of_list: Json) -> Iterator[_Cut]:
    if _is_too_dense(data, begin, stop, b"\n"):
        yield begin, data[begin:stop], None
        return
    cuts = [found.end() for found in re.compile(rb"\n(?=%b- )" % indent).finditer(data, begin, stop)]
    for one, other in zip([begin, *cuts], [*cuts, stop], strict=True):
        yield one, indent + b" " + data[one + len(indent) + 1 : other], of_list


def _read_frame(frame: bytes) -> list[Any]:
    with suppress(yaml.YAMLError):
        if len(frame) < max(LARGE, _LONGEST_HEAD):
            return [value for _, value in Loader(frame, aliases=False).documents()]
    return []


def _of_json(data: bytes, start: int, end: int, of_dump: bool) -> Iterator[_Cut]:
    cuts = [found.end() for found in _JSON_END.finditer(data, start, end)]
    for one, other in zip([start, *cuts], [*cuts, end], strict=True):
        items = None
        try:
            items = _of_json_list(data, one, other, of_dump)
        except msgspec.DecodeError as error:
            # It may yet be YAML, but finding that out takes a second for each few megabytes.
            if other - one > 2**23:
                raise _bad_json(data, one, other, error) from None
        yield from items or [(one, data[one:other], None)]


def _of_json_list(data: bytes, start: int, end: int, of_dump: bool) -> Iterator[_Cut] | None:
    """The items of a JSON List, or None for any other value. Raises msgspec.DecodeError."""
    whole = _JsonList()
    with suppress(msgspec.ValidationError, UnicodeError, RecursionError):
        if not _is_too_dense(data, start, end, b","):
            whole = msgspec.json.decode(memoryview(data)[start:end], type=_JsonList)
    if not (whole.items and (is_list(whole.kind) or (of_dump and not whole.kind))):
        return None
    return _json_items(data, start, whole.items, {"apiVersion": whole.api_version, "kind": whole.kind})


def _of_json_array(data: bytes, start: int, end: int, of_dump: bool) -> Iterator[_Cut]:
    items = None
    with suppress(ValueError, RecursionError):
        if not _is_too_dense(data, start, end, b","):
            items = msgspec.json.decode(memoryview(data)[start:end], type=list[msgspec.Raw])
    yield from _json_items(data, start, items, {}) if items else [(start, data[start:end], None)]


def _json_items(data: bytes, at: int, items: list[msgspec.Raw], of_list: Json) -> Iterator[_Cut]:
    for item in map(bytes, items):
        # Nothing but a comma and white space lies between items, so a short look finds the next.
        at = data.index(item[:64], at)
        yield at, item, of_list
        at += len(item)


def _is_too_dense(data: bytes, start: int, end: int, separator: bytes) -> bool:
    """Whether the items are too short to be objects.

    Cutting millions of those apart would fill the memory.
    """
    size = end - start
    return size > yaml_dialect.MAX_NODES and data.count(separator, start, end) > size // _FEWEST_BYTES


def _bad_json(data: bytes, start: int, end: int, error: msgspec.DecodeError) -> CannotCut:
    found = re.search(r": (.*) \(byte (\d+)\)", str(error))
    offset, problem = end - 1, "the file was cut short"
    if found and start + int(found[2]) < offset:
        offset, problem = start + int(found[2]), found[1]
    return CannotCut(data.count(b"\n", 0, offset) + 1, f"bad JSON: {problem}")
