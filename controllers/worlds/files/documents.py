"""From a file's bytes to its documents, each with its line."""

import json
from collections.abc import Iterator
from typing import Any

import msgspec
import yaml

from controllers.model.errors import InputError
from controllers.model.objects import Origin
from controllers.worlds.files.dialect import Loader


def documents(data: bytes, label: str) -> list[tuple[Origin, Any]]:
    """Each document and List item that is not empty."""
    try:
        return [each for node, body in Loader(data).documents() for each in _items(label, node, body, 1)]
    except yaml.YAMLError as error:
        # Some JSON is not YAML: several values in a row, as jq prints them, and escaped surrogate pairs.
        if data.lstrip()[:1] == b"{" and (values := _json_values(data)):
            return [each for line, body in values for each in _items(label, None, body, line)]
        raise InputError(_describe(label, data, error)) from error


def _items(label: str, node: yaml.Node | None, body: Any, line: int) -> Iterator[tuple[Origin, Any]]:
    line = node.start_mark.line + 1 if node else line
    kind = body.get("kind") if isinstance(body, dict) else None
    if not (
        isinstance(kind, str) and kind.endswith("List") and isinstance(body.get("items", 0), list | None)
    ):
        if body is not None:
            yield Origin(label, line), body
        return
    items = body["items"] or []
    nodes = next((value.value for key, value in node.value if key.value == "items"), None) if node else None
    for item, item_node in zip(items, nodes or [None] * len(items), strict=False):
        if kind != "List" and isinstance(item, dict):
            item = {"apiVersion": body.get("apiVersion"), "kind": kind.removesuffix("List"), **item}
        yield from _items(label, item_node, item, line)


def _json_values(data: bytes) -> list[tuple[int, Any]]:
    values, line, decoder = [], 1, json.JSONDecoder()
    try:
        text, start = data.decode(), 0
        while (begin := json.decoder.WHITESPACE.match(text, start).end()) < len(text):  # type: ignore[attr-defined]
            line += text.count("\n", start, begin)
            value, start = decoder.raw_decode(text, begin)
            msgspec.json.encode(value)
            values.append((line, value))
            line += text.count("\n", begin, start)
    except (ValueError, RecursionError):
        return []
    return values


def _describe(label: str, data: bytes, error: yaml.YAMLError) -> str:
    """The parser's complaint without its excerpt of the file, which may be a Secret."""
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        start = error.context_mark
        context = f" ({error.context} from line {start.line + 1})" if error.context and start else ""
        return f"{label}:{error.problem_mark.line + 1}: bad YAML: {error.problem}{context}"
    if isinstance(error, yaml.reader.ReaderError):
        line = data.count(b"\n", 0, error.position) + 1
        return f"{label}:{line}: not UTF-8 or UTF-16 text: {error.reason}"
    return f"{label}: bad YAML"
