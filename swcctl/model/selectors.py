"""Label selectors in kubectl's syntax, and the scope that says which objects a command works on."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache

import msgspec

from swcctl.model.errors import InputError
from swcctl.model.keys import is_workspace_path
from swcctl.model.objects import Object

_KEY = r"(?P<key>[A-Za-z0-9][A-Za-z0-9._/-]*)"
_VALUE = r"[A-Za-z0-9._-]{0,63}"
_EXISTS = re.compile(rf"(?P<op>!?)\s*{_KEY}")
_EQUALS = re.compile(rf"{_KEY}\s*(?P<op>==|!=|=)\s*(?P<values>{_VALUE})")
_IN_SET = re.compile(rf"{_KEY}\s+(?P<op>in|notin)\s*\((?P<values>[A-Za-z0-9._,\s-]*)\)")
_COMMA_OUTSIDE_PARENTHESES = re.compile(r",(?![^()]*\))")


class _Requirement(msgspec.Struct, frozen=True):
    key: str
    values: frozenset[str] | None
    negated: bool

    def holds(self, labels: Mapping[str, str]) -> bool:
        found = self.key in labels and (self.values is None or labels[self.key] in self.values)
        return found != self.negated


def matches(selector: str, labels: Mapping[str, str]) -> bool:
    """Whether `labels` satisfy `selector`; a blank one matches all. Raises InputError."""
    return all(requirement.holds(labels) for requirement in _parse(selector))


def is_valid(selector: str) -> bool:
    try:
        _parse(selector)
    except InputError:
        return False
    return True


@cache
def _parse(selector: str) -> tuple[_Requirement, ...]:
    if not selector.strip():
        return ()
    return tuple(_requirement(term.strip()) for term in _COMMA_OUTSIDE_PARENTHESES.split(selector))


def _requirement(term: str) -> _Requirement:
    if found := _EXISTS.fullmatch(term):
        return _Requirement(found["key"], None, found["op"] == "!")
    if found := _EQUALS.fullmatch(term) or _IN_SET.fullmatch(term):
        values = frozenset(value.strip() for value in found["values"].split(","))
        return _Requirement(found["key"], values, found["op"] in ("!=", "notin"))
    raise InputError(f"{term!r} is not a label selector; write key=value, key!=value, key in (a,b) or !key")


DESCENDANTS = ":*"


@dataclass(frozen=True)
class Scope:
    """Which objects a command reconciles and shows. It never limits what those objects may read."""

    workspaces: tuple[str, ...] = ()
    """Workspace paths, each perhaps ending in `:*`. Empty means every workspace."""
    namespace: str | None = None
    labels: str = ""
    shards: tuple[str, ...] = ()
    """The names of kcp shards. Empty means every shard."""
    shard_of: Callable[[str], str | None] = field(default=lambda _: None, compare=False)
    """Gives a workspace's shard, which only the world knows."""

    def __post_init__(self) -> None:
        for pattern in self.workspaces:
            if not is_workspace_path(pattern.removesuffix(DESCENDANTS)):
                raise InputError(f"{pattern!r} is not a workspace path; write one like root:team or root:*")
        if self.namespace and not self.namespace.isprintable():
            raise InputError(f"{self.namespace!a} is not a namespace's name")
        matches(self.labels, {})

    def has_shard(self, name: str | None) -> bool:
        return not self.shards or name in self.shards

    def has_workspace(self, path: str) -> bool:
        if self.shards and self.shard_of(path) not in self.shards:
            return False
        return not self.workspaces or any(
            path == pattern.removesuffix(DESCENDANTS)
            or (pattern.endswith(DESCENDANTS) and path.startswith(pattern[:-1]))
            for pattern in self.workspaces
        )

    def has(self, obj: Object) -> bool:
        key = obj.key
        return (
            self.has_workspace(key.workspace)
            and (self.namespace is None or key.namespace in ("", self.namespace))
            and matches(self.labels, obj.meta.labels)
        )
