"""Refuses, at the line that declares it, each part of a schema for which a server would refuse the CRD."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec.inspect as types

from swcctl.model.objects import Json
from swcctl.runtime import admission
from swcctl.runtime.patterns import pattern_problem
from swcctl.runtime.schemas import RULES, Declared, declared_fields, place_of

_RULE_BUDGET, _CRD_BUDGET = 10_000_000, 100_000_000
_BOUND_IT = (
    "give the lists, maps and strings that it reads, and those that hold it, sdk.limits(max_length=...)"
)


class _Part(NamedTuple):
    schema: Json
    path: tuple[str, ...] = ()
    """The names of the fields that lead to it."""
    is_field: bool = False
    """Whether it is a named field, and not an element of a list or a map."""
    is_in_a_list: bool = False
    times: int | None = 1
    """How many times one object can have it, if that is bounded."""


def check_schema(shape: type, resource: type) -> None:
    """Raise TypeError for a schema that a server would refuse.

    Inner parts come first, since their faults show in the outer ones too.
    """
    declared, costs = declared_fields(shape), []

    def refusal(part: _Part, problem: str, rule: Json | None = None) -> TypeError:
        return TypeError(f"{_where(part, declared, resource, rule)}: {problem}")

    for part in _parts(_Part(admission.object_schema(shape))):
        if "pattern" in part.schema and (problem := pattern_problem(part.schema["pattern"])):
            raise refusal(part, f"the API server reads a pattern in Go's syntax, RE2, and says: {problem}")
        for rule in part.schema.get(RULES, ()):
            problem, cost = _judged(rule["rule"], part)
            if problem:
                raise refusal(part, f"the rule {rule['rule']!r} would be refused: {problem}", rule)
            costs.append((cost, part, rule))
        if part.is_field and part.path in declared and (problem := _bad_default(part, declared[part.path])):
            raise refusal(part, problem)
    if (total := sum(cost for cost, *_ in costs)) > _CRD_BUDGET:
        _, part, rule = max(costs, key=lambda each: each[0])
        problem = f"all rules together could cost {_over(total, _CRD_BUDGET)}, and this one most; {_BOUND_IT}"
        raise refusal(part, problem, rule)


def _parts(part: _Part) -> Iterator[_Part]:
    schema = part.schema
    for name, inner in schema.get("properties", {}).items():
        yield from _parts(part._replace(schema=inner, path=(*part.path, name), is_field=True))
    for keyword, bound in (("items", "maxItems"), ("additionalProperties", "maxProperties")):
        if keyword in schema:
            times = part.times * schema[bound] if part.times is not None and bound in schema else None
            is_in_a_list = part.is_in_a_list or keyword == "items"
            yield from _parts(_Part(schema[keyword], part.path, False, is_in_a_list, times))
    yield part


def _judged(text: str, part: _Part) -> tuple[str, int]:
    """What is wrong with a rule, and what it could cost for one object."""
    from swcctl.runtime.cel import fields, rules  # Only who has a rule loads a CEL library.

    if unnamed := next((name for name in part.path if not fields.names_of(name)), ""):
        return f"CEL cannot name the field {unnamed}", 0
    try:
        rule = rules.compiled(text, part.schema)
    except rules.BadRule as error:
        return str(error), 0
    if rule.is_transition and part.is_in_a_list:
        return "an item of a list has no oldSelf; put the rule on the whole list, or use a dict", 0
    fitting = fields.LARGEST_REQUEST // (fields.fewest_bytes(part.schema) + 1)
    cost = rule.cost * (fitting if part.times is None else part.times)
    return f"it could cost {_over(cost, _RULE_BUDGET)}; {_BOUND_IT}" if cost > _RULE_BUDGET else "", cost


def _over(cost: int, budget: int) -> str:
    times = "over 100" if cost > 100 * budget else f"{max(cost / budget, 1.1):.1f}"
    return f"{times} times what the API server allows"


def _bad_default(part: _Part, declared: Declared) -> str:
    if "default" in part.schema:
        problem = next(iter(default_problems(part.schema)), None)
        return f"its default would be refused: {problem}" if problem else ""
    if declared.field.required and _may_be_none(types.type_info(declared.field.type)):
        return "it may be None, which is never written, so it needs the default None"
    return ""


def default_problems(schema: Json) -> list[admission.Problem]:
    """Validate a default as a server does: as a new value, and as one that an update leaves unchanged."""
    return admission.problems(schema["default"], schema) or admission.problems(
        schema["default"], schema, schema["default"]
    )


def _may_be_none(info: types.Type) -> bool:
    match info:
        case types.Metadata():
            return _may_be_none(info.type)
        case types.UnionType():
            return any(map(_may_be_none, info.types))
        case types.LiteralType():
            return None in info.values
    return isinstance(info, types.NoneType)


def _where(part: _Part, declared: dict[tuple[str, ...], Declared], resource: type, rule: Json | None) -> str:
    """Where a fault is declared: at the class for a class's rule, and otherwise at the field."""
    inside = (each.owner for path, each in declared.items() if path[:-1] == part.path)
    owners = (base for owner in inside for base in reversed(owner.__mro__))
    if part.path and (
        owner := next((each for each in owners if rule in getattr(each, "__rules__", ())), None)
    ):
        return f"{place_of(owner)}: {owner.__name__}"
    if len(part.path) < 2:
        return f"{place_of(resource, *part.path)}: {resource.__name__}"
    owner, field = declared[part.path]
    return f"{place_of(owner, field.name)}: {'.'.join(part.path)}"
