"""The line of a field. To keep each field's would cost too much, so the file is parsed again."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import yaml

from controllers.model.objects import Origin
from controllers.worlds.files.dialect import Loader, entry
from controllers.worlds.files.documents import tidied

FieldPath = Sequence[str | int]


def place_fields(fields: Sequence[tuple[Origin, FieldPath]], data: bytes) -> list[Origin]:
    """For manifests in `data`. Where a field cannot be found again, the manifest's own line serves."""
    places = [origin for origin, _ in fields]
    with suppress(yaml.YAMLError):
        for document, _ in Loader(tidied(data)).documents() if fields else ():
            by_line = {node.start_mark.line + 1: node for node in _manifests(document)}
            for index, (origin, path) in enumerate(fields):
                if node := by_line.get(origin.line):
                    places[index] = Origin(origin.path, _line_of(node, path))
    return places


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
    """The node that names it, and its value."""
    if isinstance(step, str):
        return entry(node, step)
    if isinstance(node, yaml.SequenceNode) and step < len(node.value):
        return node.value[step], node.value[step]
    return None
