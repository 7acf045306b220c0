"""Whether a server would accept a rule, and whether a value satisfies it."""

import re
from base64 import b64decode
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from typing import Any, NamedTuple

import msgspec
from cel_expr_python import cel
from google.protobuf.timestamp_pb2 import Timestamp

from swcctl.model.errors import did_you_mean
from swcctl.model.objects import Json
from swcctl.runtime.cel import environment
from swcctl.runtime.cel.costs import worst_cost
from swcctl.runtime.cel.fields import element_of, fields_of, is_visible, names_of
from swcctl.runtime.cel.trees import Expr, Tree, operands, parts, walk
from swcctl.runtime.patterns import pattern_problem
from swcctl.runtime.schemas import RULES

_CONVERSIONS = ("bool", "double", "duration", "int", "timestamp", "uint")


class BadRule(Exception):
    """A rule that an API server would refuse."""


class Rule(NamedTuple):
    cost: int
    is_transition: bool
    """It names `oldSelf`, so it applies only where an update has a value both before and after."""
    program: Any
    """None if it calls a function that only Kubernetes has."""


def compiled(text: str, schema: Json) -> Rule:
    """Check and compile a rule. Raises BadRule."""
    return _compiled(text, msgspec.json.encode(schema))


def breaches(schema: Json, value: Any, old: Any, *, is_unchanged: bool) -> Iterator[str]:
    """The message of each rule of `schema` itself that the value breaks."""
    try:
        data = {"self": _for_cel(value, schema), "oldSelf": _for_cel(old, schema)}
    except ValueError:
        return  # It was stored under another schema, and no rule can read it.
    for written in schema[RULES]:
        rule = compiled(written["rule"], schema)
        if rule.program is None or (rule.is_transition and old is None):
            continue
        result, name = rule.program.eval(data=data), written.get("message") or written["rule"]
        if result.type() == cel.Type.ERROR:
            yield f"{_failure(result)}, in the rule: {name}"
        elif not result.value() and (rule.is_transition or not is_unchanged):
            yield name if "message" in written else f"failed rule: {name}"


@cache
def _compiled(text: str, encoded_schema: bytes) -> Rule:
    schema = msgspec.json.decode(encoded_schema)
    if not is_visible(schema):
        raise BadRule("a rule cannot see a value that may be of any type")
    try:
        checked = environment.for_checking(schema).compile(text)
    except RuntimeError as error:
        raise BadRule(_complaint(str(error), schema)) from None
    if checked.return_type() != cel.Type.BOOL:
        raise BadRule("it must give true or false")
    tree = Tree(checked.serialize())
    if problem := next(_bad_literals(tree, tree.root), ""):
        raise BadRule(problem)
    exprs = list(walk(tree.root))
    meanings = filter(None, map(tree.overloads, exprs))
    is_foreign = any(all(id_.startswith(environment.ONLY_DECLARED) for id_ in each) for each in meanings)
    return Rule(
        worst_cost(tree, schema),
        any(each.ident.name == "oldSelf" for each in exprs),
        None if is_foreign else environment.program(text),
    )


def _complaint(error: str, schema: Json) -> str:
    """The type checker's first error, reworded."""
    if unknown := re.search(r"undefined field '(\w+)'", error):
        return f"it can see no field {unknown[1]}{did_you_mean(unknown[1], _every_field(schema))}"
    words = re.sub(
        r"^.*?<input>:-?\d+:-?\d+: | \(in container ''\)| \[[A-Z_]+\]$", "", error.partition("\n")[0]
    )
    return words[:1].lower() + words[1:]


def _every_field(schema: Json) -> Iterator[str]:
    for name, inner in fields_of(schema).items():
        yield name
        yield from _every_field(inner)
    if element := element_of(schema):
        yield from _every_field(element)


def _failure(result: Any) -> str:
    words = re.sub(r"^[A-Z_]+: ", "", str(result.value()))
    return re.sub(r'Key not found in map : "(.*)"', r"no such key: \1", words)


def _bad_literals(tree: Tree, expr: Expr) -> Iterator[str]:
    """Errors in literal arguments, which Kubernetes checks before it runs a rule."""
    function, given = expr.call.function, operands(expr)
    if function in ("matches", "find", "findAll") and (problem := pattern_problem(given[1].constant.text)):
        yield f"its pattern is not in Go's syntax: {problem}"
    if function in _CONVERSIONS and given[0].constant.HasField("text"):
        text = given[0].constant.text
        if environment.program(f"{function}(self)").eval(data={"self": text}).type() == cel.Type.ERROR:
            yield f"{text!r} is not a valid {function}"
    items = [item for index, item in enumerate(expr.list.items) if index not in expr.list.optional]
    entries = [entry for entry in expr.map.entries if not entry.is_optional]
    for group in (items, [each.key for each in entries], [each.value for each in entries]):
        if len({tree.type_of(each) for each in group}) > 1:
            yield "what a list or a map holds must all be of one type"
    for part in parts(expr) if function != "format" else ():
        yield from _bad_literals(tree, part)


def _for_cel(value: Any, schema: Json) -> Any:
    if isinstance(value, list):
        return [_for_cel(item, schema.get("items", {})) for item in value]
    if isinstance(value, dict):
        fields, others = schema.get("properties", {}), schema.get("additionalProperties", {})
        return {
            name: _for_cel(item, fields.get(field, others))
            for field, item in value.items()
            for name in (field in fields and names_of(field)) or (field,)
        }
    if isinstance(value, str) and schema.get("format") in ("date", "date-time"):
        time, stamp = datetime.fromisoformat(value.upper()), Timestamp()
        stamp.FromDatetime(time if time.tzinfo else time.replace(tzinfo=UTC))
        return stamp
    if isinstance(value, str) and schema.get("format") == "byte":
        return b64decode(value)
    if type(value) in (int, float):
        is_whole = value == int(value) and abs(value) < 2**63 and schema.get("type") != "number"
        return int(value) if is_whole else float(value)
    return value
