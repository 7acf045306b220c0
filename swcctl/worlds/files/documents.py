"""From a file's bytes to its YAML or JSON documents, with the line of each document and of any field."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import count, islice
from typing import Any

import msgspec
import yaml

from swcctl.model.errors import InputError
from swcctl.model.objects import Json, Origin
from swcctl.worlds.files import yaml_dialect, yaml_scalars
from swcctl.worlds.files.block_yaml import BlockReader, NotBlockStyle
from swcctl.worlds.files.pieces import JSON_OPENING, CannotCut, Piece, is_list, is_read_in_pieces, pieces
from swcctl.worlds.files.yaml_dialect import HasAliases, Loader, PastLimit, as_utf8, entry

MAX_WHOLE_BYTES = 128 * 2**20
"""The size limit for a file that cannot be cut into pieces."""

_VALUE_START = re.compile(r"[^ \t\r\n]")


def json_values(text: str) -> Iterator[tuple[int, Any]]:
    """Each value with its line, within the limits on YAML. Raises JSONDecodeError."""
    line, end, decoder = 1, 0, json.JSONDecoder(parse_constant=str)
    while found := _VALUE_START.search(text, end):
        begin = found.start()
        line += text.count("\n", end, begin)
        try:
            value, end = decoder.raw_decode(text, begin)
            value = _as_go_reads(value, 1, count(1))
        except json.JSONDecodeError:
            raise
        except RecursionError:
            problem = f"nested more than {yaml_dialect.MAX_DEPTH} levels deep"
            raise json.JSONDecodeError(problem, text, begin) from None
        except _TooManyNodes:
            problem = f"one value has more than {yaml_dialect.MAX_NODES:,} nodes; split it"
            raise json.JSONDecodeError(problem, text, begin) from None
        except (ValueError, OverflowError):
            raise json.JSONDecodeError("a number is too large", text, begin) from None
        yield line, value
        line += text.count("\n", begin, end)


class _TooManyNodes(Exception):
    pass


def _as_go_reads(value: Any, depth: int, nodes: Iterator[int]) -> Any:
    if depth > yaml_dialect.MAX_DEPTH:
        raise RecursionError
    if next(nodes) > yaml_dialect.MAX_NODES:
        raise _TooManyNodes
    if isinstance(value, dict):
        return {
            _as_go_reads(name, depth + 1, nodes): _as_go_reads(item, depth + 1, nodes)
            for name, item in value.items()
        }
    if isinstance(value, list):
        return [_as_go_reads(item, depth + 1, nodes) for item in value]
    return yaml_scalars.well_formed(value) if isinstance(value, str) else yaml_scalars.as_value(value)


_YAML_LINE_BREAKS = tuple(each.encode() for each in "\x85\u2028\u2029")
"""Characters that break a line in YAML, but not in a JSON string."""


def documents(data: bytes, label: str) -> list[tuple[Origin, Any]]:
    """Each document and List item that is not empty."""
    return list(each_document(data, label))


def each_document(data: bytes, label: str) -> Iterator[tuple[Origin, Any]]:
    """`documents`, one at a time. Their values may share parts, which must not be changed."""
    data, given = tidied(data), 0
    if is_read_in_pieces(data):
        reader = BlockReader()
        try:
            for piece in pieces(data):
                for document in _read_piece(piece, reader, label):
                    yield document
                    given += 1
            return
        except CannotCut as error:
            raise InputError(f"{label}:{error.line}: {error}") from None
        except HasAliases:
            pass
        finally:
            reader.forget()
    yield from islice(_read_whole(data, label), given, None)


def values_in(
    data: bytes, label: str, reader: BlockReader
) -> Iterator[tuple[Origin, Any, Json | None] | InputError]:
    """For a dump: each document, or each item with its List's type, and an error for any that is damaged."""
    try:
        try:
            for piece in pieces(data, of_dump=True):
                try:
                    found = _values_of(piece, reader, label, of_dump=True)
                except InputError as error:
                    yield error
                else:
                    yield from ((origin, body, piece.of_list) for origin, body in found)
        except HasAliases:
            yield from ((origin, body, None) for origin, body in _read_whole(data, label, of_dump=True))
    except CannotCut as error:
        yield InputError(f"{label}:{error.line}: {error}")
    except InputError as error:
        yield error


def _read_piece(piece: Piece, reader: BlockReader, label: str) -> Iterator[tuple[Origin, Any]]:
    of_list = piece.of_list
    for origin, body in _values_of(piece, reader, label):
        yield from _items(label, None, of_list | {"items": [body]} if of_list else body, origin.line)


def _values_of(
    piece: Piece, reader: BlockReader, label: str, *, of_dump: bool = False
) -> list[tuple[Origin, Any]]:
    line, text, _ = piece
    with suppress(NotBlockStyle, ValueError, RecursionError):
        return [(Origin(label, line), _quick_json(text) if JSON_OPENING.match(text) else reader.read(text))]
    read = partial(_read_whole, label=label, aliases=False, of_dump=of_dump)
    if len(text) < line:
        with suppress(InputError):
            return [(Origin(label, line + origin.line - 1), body) for origin, body in read(text)]
    # Pad with newlines, so that errors give the right line.
    return read(b"\n" * (line - 1) + text)


_JSON = msgspec.json.Decoder(float_hook=lambda text: yaml_scalars.as_value(float(text)))
_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)


def _quick_json(text: bytes) -> Any:
    """Parse JSON quickly.

    Raises ValueError if it needs the careful parser: deep nesting, or a number past 64 bits.
    """
    if len(text) > yaml_dialect.MAX_NODES:
        raise ValueError
    value = _JSON.decode(text)
    # Indented by its depth, with every number after a space and every digit a zero.
    outline = msgspec.json.format(text, indent=1).translate(_AS_ZEROS, b"-")
    if b"\n" + b" " * yaml_dialect.MAX_DEPTH in outline or b" " + b"0" * 19 in outline:
        raise ValueError
    return value


def _read_whole(
    data: bytes, label: str, *, aliases: bool = True, of_dump: bool = False
) -> list[tuple[Origin, Any]]:
    """Parse a file in one go.

    In a dump Lists are left whole, and a key may be repeated, as it is once two have been redacted.
    """
    items = _as_it_is if of_dump else _items
    if len(data) > MAX_WHOLE_BYTES:
        raise InputError(
            f"{label} has more than {MAX_WHOLE_BYTES // 2**20} MiB that is not laid out as kubectl prints "
            "a List, or that has aliases; split it"
        )
    like_json = bool(JSON_OPENING.match(data))
    if like_json and any(each in data for each in _YAML_LINE_BREAKS):
        with suppress(ValueError):
            return _from_json(data, label, items)
    try:
        # JSON too is read as YAML where it can be, since that gives each item of a List its line.
        read = Loader(data, aliases=aliases, last_key_wins=of_dump).documents()
        return [each for node, body in read for each in items(label, node, body, 1)]
    except HasAliases:
        raise
    except yaml.YAMLError as error:
        problem = _describe(label, data, error)
        named_json = label.lower().endswith(".json") and data.lstrip().startswith((b"{", b"["))
        if isinstance(error, PastLimit) or not (like_json or named_json):
            raise InputError(problem) from error
    try:
        return _from_json(data, label, items)
    except json.JSONDecodeError as error:
        if not error.doc.startswith("---", error.pos):
            # The end of a file that was cut short is on its last line, not after it.
            line = min(error.lineno, error.doc.rstrip().count("\n") + 1)
            complaint = error.msg[0].lower() + error.msg[1:].removesuffix(" at").removesuffix(" starting")
            problem = f"{label}:{line}: bad JSON: {complaint}"
    except UnicodeError:
        pass
    raise InputError(problem)


def tidied(data: bytes) -> bytes:
    """The data as kubectl's parser gets it: no byte-order mark on any document, and a final newline."""
    data = as_utf8(data)
    if BOM_UTF8[:1] in data:  # One byte is found many times sooner than three.
        data = re.sub(rb"(?m)^(---.*\n)" + BOM_UTF8, rb"\1", data)
    return data if data.endswith(b"\n") else data + b"\n"


_Unpack = Callable[[str, yaml.Node | None, Any, int], Iterator[tuple[Origin, Any]]]


def _from_json(data: bytes, label: str, items: _Unpack) -> list[tuple[Origin, Any]]:
    return [each for line, body in json_values(data.decode()) for each in items(label, None, body, line)]


def _as_it_is(label: str, node: yaml.Node | None, body: Any, line: int) -> Iterator[tuple[Origin, Any]]:
    yield Origin(label, node.start_mark.line + 1 if node else line), body


def _items(label: str, node: yaml.Node | None, body: Any, line: int) -> Iterator[tuple[Origin, Any]]:
    line = node.start_mark.line + 1 if node else line
    kind = body.get("kind") if isinstance(body, dict) else None
    if not (is_list(kind) and isinstance(body.get("items", 0), list | None)):
        if body is not None:
            yield Origin(label, line), body
        return
    items = body["items"] or []
    nodes = found[1].value if node and (found := entry(node, "items")) else None
    for item, item_node in zip(items, nodes or [None] * len(items), strict=False):
        if kind != "List" and isinstance(item, dict):
            item = {"apiVersion": body.get("apiVersion"), "kind": body["kind"].removesuffix("List"), **item}
        yield from _items(label, item_node, item, line)


def _describe(label: str, data: bytes, error: yaml.YAMLError) -> str:
    """The parser's complaint without its excerpt of the file, which may be a Secret."""
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        start = error.context_mark
        context = f" ({error.context} from line {start.line + 1})" if error.context and start else ""
        language = "JSON" if isinstance(error, PastLimit) and JSON_OPENING.match(data) else "YAML"
        return f"{label}:{error.problem_mark.line + 1}: bad {language}: {error.problem}{context}"
    if isinstance(error, yaml.reader.ReaderError):
        line = data.count(b"\n", 0, error.position) + 1
        return f"{label}:{line}: not UTF-8 or UTF-16 text: {error.reason}"
    return f"{label}: bad YAML"


FieldPath = Sequence[str | int]


def place_fields(fields: Sequence[tuple[Origin, FieldPath]], data: bytes) -> list[Origin]:
    """The line of each field in `data`, or of its manifest if the field cannot be found again."""
    places = [origin for origin, _ in fields]
    for first, text, _ in _pieces_with({origin.line for origin in places}, tidied(data)) if fields else ():
        with suppress(yaml.YAMLError):
            for document, _value in Loader(text).documents():
                by_line = {node.start_mark.line + first: node for node in _manifests(document)}
                for index, (origin, path) in enumerate(fields):
                    if node := by_line.get(origin.line):
                        places[index] = Origin(origin.path, _line_of(node, path) + first - 1)
    return places


def _pieces_with(lines: set[int], data: bytes) -> Iterator[Piece]:
    """The pieces that have the start of a manifest on one of these lines."""
    if not is_read_in_pieces(data):
        yield Piece(1, data)
        return
    with suppress(CannotCut):
        for piece in pieces(data):
            last = piece.line + piece.text.count(b"\n", 0, -1)
            # JSON on one line is one line, however it is cut.
            if last > piece.line and any(piece.line <= line <= last for line in lines):
                yield piece


def _manifests(node: yaml.Node) -> Iterator[yaml.Node]:
    yield node
    items = _child(node, "items")
    if items and isinstance(items[1], yaml.SequenceNode):
        yield from items[1].value


def _line_of(node: yaml.Node, path: FieldPath) -> int:
    named = node
    for step in path:
        if (child := _child(node, step)) is None:
            break
        named, node = child
    return named.start_mark.line + 1


def _child(node: yaml.Node, step: str | int) -> tuple[yaml.Node, yaml.Node] | None:
    """The key node and the value node for one step of a path."""
    if isinstance(step, str):
        return entry(node, step)
    if isinstance(node, yaml.SequenceNode) and step < len(node.value):
        return node.value[step], node.value[step]
    return None
