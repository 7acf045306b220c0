"""Label selectors, in kubectl's syntax."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from controllers.model.errors import InputError

_KEY = r"(?P<key>[A-Za-z0-9][A-Za-z0-9._/-]*)"
_VALUE = r"[A-Za-z0-9._-]{0,63}"
_EXISTS = re.compile(rf"(?P<op>!?)\s*{_KEY}")
_EQUALS = re.compile(rf"{_KEY}\s*(?P<op>==|!=|=)\s*(?P<values>{_VALUE})")
_IN_SET = re.compile(rf"{_KEY}\s+(?P<op>in|notin)\s*\((?P<values>[A-Za-z0-9._,\s-]*)\)")
_COMMA_OUTSIDE_PARENTHESES = re.compile(r",(?![^()]*\))")


@dataclass(frozen=True, slots=True)
class _Requirement:
    key: str
    values: frozenset[str] | None
    negated: bool

    def holds(self, labels: Mapping[str, str]) -> bool:
        found = self.key in labels and (self.values is None or labels[self.key] in self.values)
        return found != self.negated


def matches(selector: str, labels: Mapping[str, str]) -> bool:
    """Whether `labels` satisfy `selector`; a blank one matches all. Raises InputError."""
    return all(requirement.holds(labels) for requirement in _parse(selector))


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
