"""Removes from JSON every field that does not affect the answer, by trying without it.

So there is no list of the fields that diagnosis reads: a new rule or link keeps its own.
"""

from collections.abc import Awaitable, Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from swcctl.model.keys import Key
from swcctl.model.objects import REDACTED, Json

Path = tuple[Hashable, ...]
WITHHELD = "<withheld>"
"""Replaces a child's text that its controller no longer states.

`<redacted>` could match what it does state.
"""
_ANY_ITEM = None
_IDENTITY = {
    ("apiVersion",),
    ("kind",),
    *(
        ("metadata", name)
        for name in (
            *("name", "namespace", "uid", "resourceVersion", "generation", "ownerReferences"),
            *("creationTimestamp", "deletionTimestamp", "finalizers", "managedFields"),
        )
    ),
}


@dataclass(frozen=True, eq=False)
class Group:
    """Objects that lose the same fields, so that the number of tries does not grow with theirs."""

    bodies: Mapping[Key, Json]
    kept: Collection[Path] = ()
    stated: Collection[str] | None = None
    """For a child, the texts that are known to be harmless. It keeps its fields, and loses other texts."""

    def without(self, cuts: "Sequence[Cut]") -> Iterator[tuple[Key, Json]]:
        stand_ins = {cut.path: cut.stand_in for cut in cuts}
        above = {path[:length] for path in stand_ins for length in range(len(path))}

        def rest(node: Any, path: Path) -> Any:
            if path not in above or not isinstance(node, dict | list):
                return node
            left = [
                (step, stand_ins[at] if at in stand_ins else rest(item, at))
                for step, item in self._members(node)
                if stand_ins.get(at := (*path, step), True) is not None
            ]
            return dict(left) if isinstance(node, dict) else [item for _, item in left]

        return ((key, rest(body, ())) for key, body in self.bodies.items())

    def widest_cuts(self) -> "list[Cut]":
        if self.stated is None:
            return [*self._below(()), *self._below(("metadata",)), *self._below(("metadata", "annotations"))]
        return [Cut(self, path, REDACTED) for body in self.bodies.values() for path in self._texts(body, ())]

    def milder(self, cut: "Cut") -> "list[Cut]":
        """The smaller cuts to try if this cut changes the answer."""
        if self.stated is not None:
            return [cut._replace(stand_in=WITHHELD)] if cut.stand_in == REDACTED else []
        if cut.stand_in:
            return []
        # It may matter only that a text is there.
        is_text = all(isinstance(each, str) for each in self._at(cut.path))
        return [cut._replace(stand_in=REDACTED)] if is_text else self._below(cut.path)

    def _below(self, path: Path) -> "list[Cut]":
        steps = dict.fromkeys(step for node in self._at(path) for step, _ in self._members(node))
        paths = [(*path, step) for step in steps if not self._is_kept((*path, step))]
        return [Cut(self, each) for each in paths if each not in (("metadata",), ("metadata", "annotations"))]

    def _at(self, path: Path) -> list[Any]:
        nodes: list[Any] = list(self.bodies.values())
        for wanted in path:
            nodes = [item for node in nodes for step, item in self._members(node) if step == wanted]
        return nodes

    def _texts(self, node: Any, path: Path) -> Iterator[Path]:
        if self._is_kept(path):
            return
        if isinstance(node, str) and node not in ("", REDACTED) and node not in (self.stated or ()):
            yield path
        for step, item in self._members(node):
            yield from self._texts(item, (*path, step))

    def _is_kept(self, path: Path) -> bool:
        return path in _IDENTITY or path in self.kept

    def _members(self, node: Any) -> Collection[tuple[Any, Any]]:
        if isinstance(node, dict):
            return node.items()
        if not isinstance(node, list):
            return ()
        return list(enumerate(node)) if self.stated is not None else [(_step_to(each), each) for each in node]


def _step_to(item: Any) -> Hashable:
    """The path step for a list item.

    Items share one step, except env variables, which are kept or cut by name.
    """
    is_a_variable = isinstance(item, dict) and "value" in item and isinstance(item.get("name"), str)
    return (item["name"],) if is_a_variable else _ANY_ITEM


class Cut(NamedTuple):
    group: Group
    path: Path
    stand_in: str | None = None
    """The text that replaces the value. None removes the field."""


async def harmless(cuts: Sequence[Cut], is_the_same: Callable[[list[Cut]], Awaitable[bool]]) -> list[Cut]:
    """The cuts that can be made together without changing the answer.

    They are tried all at once, then in halves.
    """
    made, untried = list[Cut](), [cuts]
    while untried:
        batch = untried.pop()
        if not batch or await is_the_same([*made, *batch]):
            made += batch
        elif len(batch) == 1:
            untried.append(batch[0].group.milder(batch[0]))
        else:
            untried += batch[len(batch) // 2 :], batch[: len(batch) // 2]
    return made
