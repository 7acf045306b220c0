"""Where a field must be changed: in the topmost owner that has it, since an owner undoes a change below."""

import re
from typing import Any

from swcctl.diagnose.evidence import family
from swcctl.diagnose.evidence.reader import Reader
from swcctl.diagnose.findings import Change, Path
from swcctl.model.masking import masked_tree
from swcctl.model.objects import REDACTED, Json, Object

_STEP = re.compile(r"\[(\d+)\]|([^.\[\]]+)")
_TEMPLATES: dict[str, Path] = {"Pod": ("spec", "template"), "Job": ("spec", "jobTemplate"), "ReplicaSet": ()}
"""For each kind, the path of its template in an owner."""


def change_of(reader: Reader, obj: Object, path: Path, suggested: Any) -> Change:
    makers, body = family.makers(reader, obj), obj.body()
    for maker in makers:
        its_body = maker.body()
        if (its_path := _in_owner(obj.key.kind.name, body, path, its_body)) is None:
            break
        obj, body, path = maker, its_body, its_path
    made_by = makers[-1].key if makers and makers[-1] is not obj else None
    return Change(obj.key, path, _shown(body, path, at(body, path)), _shown(body, path, suggested), made_by)


def as_path(*parts: str | int) -> Path:
    """Build a path. The first part is a field such as `spec.containers[0]`.

    Any other is one step, and may hold dots.
    """
    steps = (int(index) if index else name for index, name in _STEP.findall(str(parts[0])))
    return (*steps, *parts[1:])


def at(value: Any, path: Path) -> Any:
    for step in path:
        if isinstance(step, int):
            value = value[step] if isinstance(value, list) and step < len(value) else None
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


def _shown(body: Json, path: Path, value: Any) -> Any:
    """The value, masked for display. A variable's name decides whether its value is masked."""
    if isinstance(value, dict) and "exec" in value:
        value = value | {"exec": REDACTED}  # A password as in `mysqladmin -pWORD` cannot be recognized.
    if path[-2:] == ("exec", "command") and isinstance(value, list) and value[1:]:
        value = [value[0], REDACTED]
    name = at(body, (*path[:-1], "name")) if path[-1:] == ("value",) else path[-1] if path else ""
    return masked_tree(value, name if isinstance(name, str) else "")


def _in_owner(kind: str, body: Json, path: Path, owner: Json) -> Path | None:
    """The same field in the owner's template. A webhook may have added to a list, so items go by name."""
    if kind not in _TEMPLATES or not isinstance(at(owner, (*_TEMPLATES[kind], "spec")), dict):
        return None
    if kind == "ReplicaSet" and at(owner, path[:2]) is None:
        return None
    found = list(_TEMPLATES[kind])
    for depth, step in enumerate(path):
        if isinstance(step, int):
            items, name = at(owner, tuple(found)), at(body, (*path[: depth + 1], "name"))
            names = [at(item, ("name",)) for item in items] if isinstance(items, list) else []
            if name is not None and names[step : step + 1] != [name]:
                step = names.index(name) if name in names else len(names)
            if step >= len(names):
                return None
        found.append(step)
    return tuple(found)
