"""The worst that a rule could cost, as an API server reckons it before it accepts a CRD.

The figures are those of cel-go's checker and of Kubernetes' CEL library, oddities included.
"""

from collections.abc import Mapping
from math import ceil
from typing import NamedTuple

from swcctl.model.objects import Json
from swcctl.runtime.cel.fields import element_of, fields_of, largest_size
from swcctl.runtime.cel.trees import Expr, Tree, operands, parts

_UNKNOWN = 2**64 - 1
_READ_ONCE = ("cidr", "isIP", "isCIDR", "ip.isCanonical", "quantity", "isQuantity", "semver", "isSemver")
_KEY: Json = {"type": "string", "maxLength": 0}  # A server takes a map's keys to be empty.


class _Value(NamedTuple):
    cost: int
    size: int = _UNKNOWN
    schema: Json | None = None
    """The schema, if the value is a field."""
    element_size: int = _UNKNOWN
    """The size of an element, for a list or a map that the rule builds."""


def worst_cost(tree: Tree, schema: Json) -> int:
    """The worst-case cost of one evaluation."""
    return _CostEstimator(tree, schema).value(tree.root, {}).cost


def _scan(size: int, times: float = 1) -> int:
    """Text costs a unit for each ten characters."""
    return ceil(size * (0.1 * times))


def _field(cost: int, schema: Json | None) -> _Value:
    return _Value(cost, largest_size(schema), schema) if schema else _Value(cost)


class _CostEstimator:
    def __init__(self, tree: Tree, schema: Json) -> None:
        self._tree, self._schema = tree, schema

    def value(self, expr: Expr, scope: Mapping[str, _Value]) -> _Value:
        found = self._unsized(expr, scope)
        return found._replace(size=1) if found.size == _UNKNOWN and self._tree.has_fixed_size(expr) else found

    def _unsized(self, expr: Expr, scope: Mapping[str, _Value]) -> _Value:
        if expr.HasField("constant"):
            given = expr.constant
            is_text = given.HasField("text") or given.HasField("data")
            return _Value(0, len(given.text or given.data) if is_text else 1)
        if expr.HasField("ident"):
            # A server takes any name that no loop binds, a type's too, to be as large as `self`.
            return scope.get(expr.ident.name, _field(0, self._schema))._replace(cost=1)
        if expr.HasField("loop"):
            return self._loop(expr.loop, scope)
        values = [self.value(part, scope) for part in parts(expr)]
        spent = sum(each.cost for each in values)
        if expr.HasField("select"):
            if expr.select.is_test:
                return _Value(spent)
            outer = values[0].schema or {}
            return _field(spent + 1, fields_of(outer).get(expr.select.field))
        if expr.HasField("list"):
            return _Value(spent + 10, len(values), None, max((each.size for each in values), default=0))
        if expr.HasField("map"):
            return _Value(spent + 30, len(values) // 2, None, max((v.size for v in values[1::2]), default=0))
        if expr.call.function == "_?_:_":
            test, one, other = values
            sizes = max(one.size, other.size), max(one.element_size, other.element_size)
            return _Value(test.cost + max(one.cost, other.cost), sizes[0], None, sizes[1])
        options = [_call(expr, overload, values) for overload in self._tree.overloads(expr) or ("",)]
        dearest = max(options, key=lambda each: each.cost)
        return dearest._replace(cost=dearest.cost + spent)

    def _loop(self, loop: Expr, scope: Mapping[str, _Value]) -> _Value:
        over, start = self.value(loop.range, scope), self.value(loop.start, scope)
        # A server takes each item of a list that is no field to be as large as `self`.
        schema = over.schema or {"items": self._schema}
        element, key = _field(0, element_of(schema)), _field(0, _KEY)
        inner = {**scope, loop.accumulator: start}
        if loop.second_variable:
            inner |= {loop.variable: _Value(0) if "items" in schema else key, loop.second_variable: element}
        else:
            inner[loop.variable] = element if "items" in schema else key
        step = self.value(loop.step, inner)
        each = self.value(loop.condition, inner).cost + step.cost
        cost = over.cost + start.cost + over.size * each + self.value(loop.result, inner).cost
        is_gathering = loop.start.HasField("list") or loop.start.HasField("map")
        return _Value(cost, over.size, None, step.element_size) if is_gathering else _Value(cost)


def _call(expr: Expr, overload: str, values: list[_Value]) -> _Value:
    """A call's own cost, beyond that of its operands."""
    function, sizes = expr.call.function, [each.size for each in values]
    element = element_of(values[0].schema or {}) if values else None
    match function:
        case "_&&_" | "_||_":
            return _Value(0)
        case "_==_" | "_!=_":
            return _Value(_scan(min(sizes)) if min(sizes) < _UNKNOWN or _is_sized(expr) else 1)
        case "_<_" | "_<=_" | "_>_" | "_>=_" if overload.endswith(("string)", "bytes)")):
            return _Value(_scan(min(sizes)))
        case "_+_" if overload == "add_list":
            return _Value(1, sum(sizes), None, max(each.element_size for each in values))
        case "_+_" if overload in ("add_string", "add_bytes"):
            return _Value(_scan(sum(sizes)), sum(sizes))
        case "_[_]":
            return _field(1, element) if element else _Value(1, values[0].element_size)
        case "@in" if overload == "in_list":
            return _Value(sizes[1])
        case "dyn":
            return _Value(1, sizes[0], None, values[0].element_size)
        case "bytes" if overload == "string_to_bytes":
            return _Value(_scan(sizes[0]), sizes[0] * 4)
        case "string" if overload.endswith("(bytes)"):
            return _Value(_scan(sizes[0]), sizes[0])
        case "sets.contains" | "sets.intersects" | "sets.equivalent":
            return _Value(1 + sizes[0] * sizes[1] * (2 if function == "sets.equivalent" else 1))
        case "isSorted" | "sum" | "min" | "max" | "indexOf" | "lastIndexOf" if "list<" in overload:
            is_text = any(name in overload for name in ("<string>", "<bytes>")) or _is_text(element)
            return _Value(sizes[0] * (1 + (_scan(_field(0, element).size) if is_text else 0)))
        case "join":
            size = sizes[0] * _field(0, element).size + max(sizes[0] - 1, 0) * sum(sizes[1:])
            return _Value(_scan(size), size)
    return _on_text(expr, overload, sizes)


def _on_text(expr: Expr, overload: str, sizes: list[int]) -> _Value:
    function, is_method = expr.call.function, expr.call.HasField("target")
    match function:
        case "startsWith" | "endsWith":
            return _Value(_scan(sizes[1]))
        case "contains":
            return _Value(_scan(sizes[0]) * _scan(sizes[1]))
        case "matches" | "find" | "findAll" if is_method:
            return _Value(
                _scan(sizes[0] + 1) * ceil(sizes[1] / 4), _UNKNOWN if function == "matches" else sizes[0]
            )
        case "lowerAscii" | "upperAscii" | "substring" | "trim" | "url":
            return _Value(_scan(sizes[0]), sizes[0])
        case "strings.quote":
            return _Value(_scan(sizes[0]), sizes[0] * 2 + 2)
        case "indexOf" | "lastIndexOf" | "format":
            return _Value(_scan(sizes[0]))
        case "split":
            most = operands(expr)[-1].constant
            return _Value(_scan(sizes[0], 2), most.integer % 2**64 if most.HasField("integer") else sizes[0])
        case "replace":
            whole, shortest, new = sizes[0], len(operands(expr)[1].constant.text), sizes[2]
            if not shortest:
                return _Value(_scan(whole, 2), whole + (whole + 1) * new)
            return _Value(_scan(whole, 2), whole if new <= shortest else ceil(whole / shortest) * new)
        case "validate":
            return _Value(_scan(sizes[1]) * 32)
        case "containsIP" | "containsCIDR":
            parsing = _scan(sizes[1]) if overload.endswith("(string)") else 0
            return _Value(parsing + (4 if function == "containsIP" else 7))
    if function in _READ_ONCE or (function == "ip" and not is_method):
        return _Value(_scan(sizes[0], 2 if function == "ip.isCanonical" else 1))
    return _Value(1)


def _is_text(schema: Json | None) -> bool:
    return bool(schema and schema.get("type") == "string" and not schema.get("format", "").startswith("date"))


def _is_sized(comparison: Expr) -> bool:
    """Whether a comparison's cost depends on size. That of addresses, quantities or versions does not."""
    return operands(comparison)[0].call.function not in (
        "ip",
        "cidr",
        "masked",
        "quantity",
        "add",
        "sub",
        "semver",
    )
