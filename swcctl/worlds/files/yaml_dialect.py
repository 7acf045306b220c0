"""YAML as kubectl reads it, within limits.

libyaml parses, and makes the nodes of an ordinary file. The few things that it refuses or forgets, and
kubectl does not, send a file to a slower second reading.
"""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, ClassVar

import msgspec
import yaml
from yaml.error import MarkedYAMLError

from swcctl.worlds.files import yaml_scalars

MAX_DEPTH = 200
MAX_NODES = 3_000_000
"""The most nodes in one document. Each takes about 400 bytes until the document is whole."""
MAX_ALIASED_NODES = 1_000_000
"""How many nodes a file's aliases may add to those written out."""

_TEXT, _MERGE, _UNTAGGED = yaml_scalars.STANDARD + "str", yaml_scalars.STANDARD + "merge", "?"
_UNDEFINED = "found undefined alias"
_LOST_TAG = "the tag ! was lost"
_NEEDS_SECOND_READING = ("second occurrence", "found unexpected ':'", "found unknown escape", _LOST_TAG)
_PADDING = "\ufdd0\ufdef"
"""Noncharacters, which Unicode sets aside for a program's own use."""


class PastLimit(MarkedYAMLError):
    """The file may be well formed, and is too much to read."""


class HasAliases(MarkedYAMLError):
    """A piece of a file has aliases, which mean something and are counted only in the whole."""


class Loader(yaml.CSafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        letter: [(_UNTAGGED, yaml_scalars.MAY_NOT_BE_TEXT)] for letter in yaml_scalars.FIRST_LETTERS
    }

    def __init__(
        self, data: bytes, *, last_key_wins: bool = False, aliases: bool = True, depth: int = 0
    ) -> None:
        """Unless `last_key_wins`, a key that is repeated with another value is an error.

        A piece of a file may have no `aliases`, and may stand at some `depth` in it.
        """
        super().__init__(data)
        self._data, self._last_key_wins = data, last_key_wins
        self._aliases, self._depth = aliases, depth
        self._first_depth = depth
        self._nodes = self._aliased = 0
        self._may_alias = b"&" in data
        self._may_lose_tag = b"! " in data

    def documents(self) -> Iterator[tuple[yaml.Node, Any]]:
        """Each document's node, for its lines, and its value. Raises yaml.YAMLError."""
        given = 0
        _refuse_too_many_nodes(self._data)
        try:
            for document in self._documents():
                yield document
                given += 1
        except MarkedYAMLError as error:
            if not self._aliases and error.problem == _UNDEFINED:
                raise HasAliases from error
            if not str(error.problem).startswith(_NEEDS_SECOND_READING):
                raise
        else:
            return
        again = _SecondReading(self._data, self._last_key_wins, self._aliases, self._first_depth)
        yield from islice(again._documents(), given, None)

    def _documents(self) -> Iterator[tuple[yaml.Node, Any]]:
        while self.check_node():
            self._nodes = 0
            node = self.get_node()
            assert node is not None
            if self._may_alias:
                self._measure(node, {}, 0)
            if self._aliased and not self._aliases:
                raise HasAliases
            yield node, self._value(node)

    # The C composer recurses, and calls these two around every node: the only place to stop it in time.
    def descend_resolver(self, parent: yaml.Node | None, index: Any) -> None:
        self._depth += 1
        self._nodes += 1
        if parent is not None and self._nodes > MAX_NODES:
            raise _too_many_nodes(parent)
        if parent is not None and self._depth > MAX_DEPTH:
            raise _too_much(f"nested more than {MAX_DEPTH} levels deep", parent)

    def ascend_resolver(self) -> None:
        self._depth -= 1

    def _value(self, node: yaml.Node) -> Any:
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node)
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item) for item in node.value]
        if node.tag == _TEXT:
            return node.value
        try:
            return yaml_scalars.as_value(self._scalar(node))
        except ValueError as error:
            raise _refusal(str(error), node) from None

    def _key(self, node: yaml.Node) -> str:
        if not isinstance(node, yaml.ScalarNode):
            raise _refusal("a mapping or a list is used as a key", node)
        try:
            return node.value if node.tag == _TEXT else yaml_scalars.as_key(self._scalar(node))
        except ValueError as error:
            raise _refusal(str(error), node) from None

    def _scalar(self, node: yaml.Node) -> yaml_scalars.Scalar:
        if node.tag != _UNTAGGED:
            return yaml_scalars.tagged(node.tag, node.value)
        # `! 1` is text. The C composer drops that tag, and leaves a node that is wider than its value.
        if self._may_lose_tag and node.end_mark.index - node.start_mark.index > len(node.value):
            raise ValueError(_LOST_TAG)
        return yaml_scalars.untagged(node.value)

    def _mapping(self, node: yaml.Node) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        written: dict[str, Any] = {}
        for key, child in node.value:
            if key.value == "<<" and (sources := _merged(key, child)) is not None:
                for source in sources:
                    mapping.update(self._mapping(source))
                continue
            name, value = self._key(key), self._value(child)
            if name in written and not self._last_key_wins and not _same(written[name], value):
                raise _refusal(f"{name} appears twice in one mapping; is a --- missing?", key)
            mapping[name] = written[name] = value
        return mapping

    def _measure(self, node: yaml.Node, sizes: dict[int, tuple[int, int]], depth: int) -> tuple[int, int]:
        """The node's size and height with aliases expanded. Long text counts as many nodes."""
        known = sizes.get(id(node))
        if depth + (known[1] if known else 0) > MAX_DEPTH:
            raise _too_much(f"aliases nest more than {MAX_DEPTH} levels deep, or refer to themselves", node)
        if known:
            self._aliased += known[0]
            if self._aliased > MAX_ALIASED_NODES:
                raise _too_much(f"aliases expand to more than {MAX_ALIASED_NODES:,} nodes", node)
            return known
        size, height = 1, 0
        if isinstance(node, yaml.ScalarNode):
            size += len(node.value) // 64
        else:
            pairs = isinstance(node, yaml.MappingNode)
            for child in (part for pair in node.value for part in pair) if pairs else node.value:
                child_size, child_height = self._measure(child, sizes, depth + 1)
                size, height = size + child_size, max(height, child_height + 1)
        sizes[id(node)] = size, height
        return size, height


class _SecondReading(Loader):
    r"""Makes nodes from libyaml's events, so that an anchor may be defined again and the tag `!` is seen.

    libyaml also refuses `[a:]` and `"\'"`. Padding gets those past it, and is taken out of each value.
    """

    def __init__(self, data: bytes, last_key_wins: bool, aliases: bool, depth: int) -> None:
        padding = _PADDING.encode()
        data = re.sub(rb"""(?<=[^\s"']:)(?=[,\[\]{}])""", padding, as_utf8(data))
        data = re.sub(rb"\\[\\']", lambda found: found[0].replace(b"'", b"\\" + padding + b"'"), data)
        super().__init__(data, last_key_wins=last_key_wins, aliases=aliases, depth=depth)
        self._may_lose_tag = False

    def check_node(self) -> bool:
        while not isinstance(event := self._event(), yaml.DocumentStartEvent | yaml.StreamEndEvent):
            pass
        return isinstance(event, yaml.DocumentStartEvent)

    def get_node(self) -> yaml.Node:
        return self._compose(self._event(), None, {})

    def _event(self) -> Any:
        return self.get_event()

    def _compose(self, event: Any, parent: yaml.Node | None, anchors: dict[str, yaml.Node]) -> yaml.Node:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise _refusal(_UNDEFINED, event) if self._aliases else HasAliases()
            return anchors[event.anchor]
        self.descend_resolver(parent, None)
        node = self._node(event)
        if event.anchor:
            anchors[event.anchor] = node
        if isinstance(node, yaml.CollectionNode):
            while not isinstance(child := self._event(), yaml.CollectionEndEvent):
                node.value.append(self._compose(child, node, anchors))
            if isinstance(node, yaml.MappingNode):
                node.value = list(zip(node.value[::2], node.value[1::2], strict=True))
        self.ascend_resolver()
        return node

    def _node(self, event: Any) -> yaml.Node:
        if isinstance(event, yaml.CollectionStartEvent):
            shape = yaml.MappingNode if isinstance(event, yaml.MappingStartEvent) else yaml.SequenceNode
            return shape("", [], event.start_mark, None, event.flow_style)  # type: ignore[arg-type]
        text = event.value.replace("\\" + _PADDING, "").replace(_PADDING, "")
        tag = event.tag
        if tag is None or (tag, text) == ("!", "<<"):
            tag = self.resolve(yaml.ScalarNode, text, event.implicit)
        return yaml.ScalarNode(tag, text, event.start_mark, event.end_mark, event.style)


def _refuse_too_many_nodes(data: bytes) -> None:
    """Count the nodes and refuse too many. That is far quicker than building them, and takes no memory."""
    if len(data) <= MAX_NODES or sum(map(data.count, b",:-[{")) <= MAX_NODES // 2:
        return
    # What libyaml refuses is for the reading itself to report, or to get past.
    nodes, depth, first = 0, 0, None
    with suppress(yaml.YAMLError):
        for event in iter(yaml.CSafeLoader(data).get_event, None):
            if (step := _STEPS.get(type(event))) is None:
                nodes, first = 0, event
            elif (nodes := nodes + (step >= 0)) > MAX_NODES or (depth := depth + step) > MAX_DEPTH:
                break
    if nodes > MAX_NODES:
        raise _too_many_nodes(first)


_STEPS: dict[type, int] = {
    yaml.ScalarEvent: 0,
    yaml.AliasEvent: 0,
    yaml.MappingStartEvent: 1,
    yaml.SequenceStartEvent: 1,
    yaml.MappingEndEvent: -1,
    yaml.SequenceEndEvent: -1,
}
"""How each event that is within a document changes the depth."""


def _too_many_nodes(place: Any) -> PastLimit:
    return _too_much(f"one document has more than {MAX_NODES:,} nodes; split it with ---", place)


def as_utf8(data: bytes) -> bytes:
    """The data as UTF-8 with no byte-order mark. What cannot be decoded is left for the parser to report."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        with suppress(UnicodeError):
            return data.decode("utf-16").encode()
    return data.removeprefix(codecs.BOM_UTF8)


def entry(node: yaml.Node, name: str) -> tuple[yaml.Node, yaml.Node] | None:
    """The key and value that give a mapping's field its value, which may come from a merge."""
    for key, value in reversed(node.value) if isinstance(node, yaml.MappingNode) else ():
        if key.value == name:
            return key, value
        for source in reversed(_merged(key, value) or ()):
            if found := entry(source, name):
                return found
    return None


def _merged(key: yaml.Node, value: yaml.Node) -> list[yaml.Node] | None:
    """For a merge key, its mappings, the weakest first. They override the keys above them too."""
    if key.value != "<<" or key.tag not in (_UNTAGGED, _MERGE):
        return None
    sources = value.value[::-1] if isinstance(value, yaml.SequenceNode) else [value]
    if not all(isinstance(source, yaml.MappingNode) for source in sources):
        raise _refusal("<< takes a mapping or a list of mappings", key)
    return sources


def _same(one: Any, other: Any) -> bool:
    """Compare as JSON, since to `==` 1 and true are equal."""
    return msgspec.json.encode(one, order="sorted") == msgspec.json.encode(other, order="sorted")


def _refusal(problem: str, node: Any) -> MarkedYAMLError:
    return MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def _too_much(problem: str, node: yaml.Node) -> PastLimit:
    return PastLimit(problem=problem, problem_mark=node.start_mark)
