"""The operations of a JSON Patch that give some fields their values, and those that undo them."""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any, NamedTuple

from swcctl.diagnose.evidence.changes import at
from swcctl.diagnose.findings import Assignment, Path
from swcctl.model.objects import Json

APPEND = "-"
"""As the last step of a path, this means the end of the list."""


class Write(NamedTuple):
    """One change of a value, at a path whose parent exists. A value of None means absent."""

    path: Path
    before: Any
    after: Any

    @property
    def operation(self) -> Json:
        path = pointer(self.path)
        if self.after is None:
            return {"op": "remove", "path": path}
        return {"op": "add" if self.before is None else "replace", "path": path, "value": self.after}

    @property
    def undone(self) -> "Write":
        return Write(self.path, self.after, self.before)


def pointer(path: Path) -> str:
    return "".join(f"/{str(step).replace('~', '~0').replace('/', '~1')}" for step in path)


def assign(body: Json, assignments: Iterable[Assignment]) -> list[Write]:
    """Apply the assignments to `body`, and return the writes.

    A write starts at the first absent step, so that its undo leaves nothing behind.
    """
    writes = []
    for path, value in assignments:
        if value is None and at(body, path) is None:
            continue
        while not isinstance(parent := at(body, path[:-1]), dict | list):
            path, value = path[:-1], [value] if _is_an_item(path) else {path[-1]: value}
        writes.append(Write(path, at(body, path), value))
        holder: Any = parent
        if value is None:
            del holder[path[-1]]
        elif isinstance(parent, list) and at(body, path) is None:
            parent.append(deepcopy(value))
        else:
            holder[path[-1]] = deepcopy(value)
    return writes


def _is_an_item(path: Path) -> bool:
    return path[-1] == APPEND or isinstance(path[-1], int)
