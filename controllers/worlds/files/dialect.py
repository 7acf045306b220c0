"""YAML as kubectl reads it, within limits.

PyYAML differs from kubectl's parser on a few plain scalars: it makes dates of timestamps, numbers of `12:30`,
text of `1e3`, `0o17`, `y` and `n`, and keeps keys that are not text.
"""

import re
from collections.abc import Iterator
from typing import Any, ClassVar

import yaml
from yaml.error import MarkedYAMLError

MAX_DEPTH = 200
MAX_NODES = 3_000_000
"""In one document. Each takes about 400 bytes until the document is whole."""
MAX_ALIASED_NODES = 1_000_000
"""How many nodes a file's aliases may add to those written out."""

_TAG = "tag:yaml.org,2002:"
_TRUE = "y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON"
_FALSE = "n|N|no|No|NO|false|False|FALSE|off|Off|OFF"
_PLAIN_SCALARS = (
    ("null", "~|null|Null|NULL|", ["~", "n", "N", ""]),
    ("bool", f"{_TRUE}|{_FALSE}", "yYtTnNfFoO"),
    (
        "int",
        r"[-+]?(0[xX][0-9a-fA-F_]{1,16}|0[oO]?[0-7_]{1,22}|0[bB][01_]{1,64}|0|[1-9][0-9_]{0,19})",
        "-+0123456789",
    ),
    ("float", r"[-+]?(\.[0-9]+|[0-9][0-9_]*(\.[0-9_]*)?)([eE][-+]?[0-9]+)?", "-+0123456789."),
    ("merge", "<<", "<"),
)


class Loader(yaml.CSafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._depth = self._nodes = 0
        self._may_alias = b"&" in data
        self._aliased = 0

    def documents(self) -> Iterator[tuple[yaml.Node, Any]]:
        """Each document's node, for its lines, and its value. Raises yaml.YAMLError."""
        while self.check_node():
            self._nodes = 0
            node = self.get_node()
            assert node is not None
            if self._may_alias:
                self._measure(node, {}, 0)
            try:
                yield node, self.construct_document(node)
            except ValueError as error:
                raise _refusal(f"a value does not fit its tag: {error}", node) from error

    # The C composer recurses, and calls these two around every node: the only place to stop it in time.
    def descend_resolver(self, parent: yaml.Node | None, index: Any) -> None:
        self._depth += 1
        self._nodes += 1
        if parent is not None and self._nodes > MAX_NODES:
            raise _refusal(f"one document has more than {MAX_NODES:,} nodes; split it with ---", parent)
        if parent is not None and self._depth > MAX_DEPTH:
            raise _refusal(f"nested more than {MAX_DEPTH} levels deep", parent)

    def ascend_resolver(self) -> None:
        self._depth -= 1

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names: set[str] = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.tag != _TAG + "merge":
                if key.value in names and not getattr(node, "flattened", False):
                    raise _refusal(f"{key.value} appears twice in one mapping; is a --- missing?", key)
                names.add(key.value)
        mapping = super().construct_mapping(node, deep)
        return {_as_text(key): value for key, value in mapping.items()}

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        # Merging repeats the keys that are overridden, which must not look like a mistake later.
        super().flatten_mapping(node)
        node.flattened = True  # type: ignore[attr-defined]

    def _measure(self, node: yaml.Node, sizes: dict[int, tuple[int, int]], depth: int) -> tuple[int, int]:
        """The node's size and height with aliases expanded. Long text counts as many nodes."""
        known = sizes.get(id(node))
        if depth + (known[1] if known else 0) > MAX_DEPTH:
            raise _refusal(f"aliases nest more than {MAX_DEPTH} levels deep, or refer to themselves", node)
        if known:
            self._aliased += known[0]
            if self._aliased > MAX_ALIASED_NODES:
                raise _refusal(f"aliases expand to more than {MAX_ALIASED_NODES:,} nodes", node)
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


def _refusal(problem: str, node: yaml.Node) -> MarkedYAMLError:
    return MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def _as_text(key: object) -> str:
    return str(key).lower() if isinstance(key, bool) else str(key)


def _integer(_: Loader, node: yaml.ScalarNode) -> int:
    text = node.value.replace("_", "")
    return int(text, 8 if text.lstrip("+-")[:2] in [f"0{digit}" for digit in range(8)] else 0)


def _number(_: Loader, node: yaml.ScalarNode) -> float | str:
    number = float(node.value.replace("_", ""))
    if abs(number) == float("inf"):
        return str(node.value)
    return int(number) if number.is_integer() and abs(number) < 2**63 else number


def _unsupported(_: Loader, node: yaml.Node) -> None:
    raise _refusal(f"the tag {node.tag} has no meaning in a manifest", node)


for _name, _pattern, _first in _PLAIN_SCALARS:
    Loader.add_implicit_resolver(_TAG + _name, re.compile(rf"(?:{_pattern})\Z"), list(_first))
Loader.add_constructor(_TAG + "bool", lambda _, node: node.value in _TRUE.split("|"))
Loader.add_constructor(_TAG + "int", _integer)
Loader.add_constructor(_TAG + "float", _number)
Loader.add_constructor(_TAG + "timestamp", lambda _, node: node.value)
Loader.add_constructor(_TAG + "set", _unsupported)
