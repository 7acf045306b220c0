"""The OpenAPI schema of a Python type, as a CustomResourceDefinition needs it."""

import ast
import inspect
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec
import msgspec.inspect as types

from swcctl.model.conditions import Condition
from swcctl.model.objects import Json, Shape, without_nulls

KEEP_UNKNOWN = {"x-kubernetes-preserve-unknown-fields": True}
INT_OR_STRING = "x-kubernetes-int-or-string"
RULES = "x-kubernetes-validations"
SIZES = {"string": "Length", "array": "Items", "object": "Properties"}
_PLAIN: dict[type, Json] = {
    types.StrType: {"type": "string"},
    types.IntType: {"type": "integer", "format": "int64"},
    types.FloatType: {"type": "number"},
    types.BoolType: {"type": "boolean"},
    types.BytesType: {"type": "string", "format": "byte"},
    types.DateTimeType: {"type": "string", "format": "date-time"},
    types.DateType: {"type": "string", "format": "date"},
    types.AnyType: KEEP_UNKNOWN,
}
_LIMITS = {"ge": "minimum", "le": "maximum", "pattern": "pattern"}


class _NoSchema(Exception):
    pass


class Declared(NamedTuple):
    owner: type
    field: msgspec.structs.FieldInfo


class _Declaration(NamedTuple):
    place: str
    description: str


def schema_of(struct: type, *, described: bool = True) -> Json:
    """The schema of a struct. Raises TypeError, which names the line of a field that can have no schema.

    Descriptions come from the source, which takes a while to read.
    """
    return _Builder(described).struct(struct)


def declared_fields(struct: type) -> dict[tuple[str, ...], Declared]:
    """Every field within it, by the JSON names that lead there."""
    builder = _Builder(described=False)
    builder.struct(struct)
    return builder.declared


def place_of(cls: type, field: str = "") -> str:
    """The file and line that declare a class, or one of its fields."""
    declared = _declarations(cls)
    return (declared.get(field) or declared.get("") or _Declaration(cls.__module__, "")).place


class _Builder:
    def __init__(self, described: bool) -> None:
        self._described = described
        self._enclosing: list[type] = []
        self._path: list[str] = []
        self.declared: dict[tuple[str, ...], Declared] = {}

    def struct(self, cls: type) -> Json:
        """The schema of a class.

        A Shape requires nothing and keeps any field, since its controller explains a bad value better.
        """
        if cls in self._enclosing:
            raise _NoSchema(f"{cls.__name__} contains itself")
        self._enclosing.append(cls)
        lenient, properties, required = issubclass(cls, Shape), {}, []
        for field in _fields(cls):
            self._path.append(field.encode_name)
            self.declared[tuple(self._path)] = Declared(cls, field)
            schema = properties[field.encode_name] = self._field(cls, field)
            self._path.pop()
            if not lenient and field.required:
                required.append(field.encode_name)
            elif not lenient and (default := _default(cls, field)) is not None:
                schema["default"] = default
        self._enclosing.pop()
        extra = KEEP_UNKNOWN if lenient else {"required": required} if required else {}
        return _with_rules(
            {"type": "object", **extra, "properties": properties}, getattr(cls, "__rules__", ())
        )

    def _field(self, cls: type, field: msgspec.structs.FieldInfo) -> Json:
        try:
            schema = self._of(types.type_info(field.type))
        except (_NoSchema, NameError, TypeError) as error:
            if isinstance(error.__cause__, _NoSchema | NameError | TypeError):
                raise  # A field further in has been named already.
            raise _unfit(cls, field, error) from error
        declared = _declarations(cls).get(field.name) if self._described else None
        return (
            {"description": declared.description, **schema} if declared and declared.description else schema
        )

    def _of(self, info: types.Type) -> Json:
        if isinstance(info, types.Metadata):
            extra = info.extra or {}
            if "pattern" in extra and not isinstance(info.type, types.StrType):
                raise _NoSchema("only a str can have a pattern")
            # What the decoder has is the pattern as Python must be given it.
            inner = (
                msgspec.structs.replace(info.type, pattern=extra["pattern"])
                if "pattern" in extra
                else info.type
            )
            return _with_rules({**(info.extra_json_schema or {}), **self._of(inner)}, extra.get(RULES, ()))
        schema = self._unlimited(info)
        for name, keyword in _LIMITS.items():
            if (limit := getattr(info, name, None)) is not None:
                schema[keyword] = limit
        for end in ("min", "max"):
            if (limit := getattr(info, f"{end}_length", None)) is not None:
                in_base64 = isinstance(info, types.BytesType)
                schema[end + SIZES[schema["type"]]] = (limit + 2) // 3 * 4 if in_base64 else limit
        return schema

    def _unlimited(self, info: types.Type) -> Json:
        match info:
            case types.StructType():
                return self.struct(info.cls)
            case types.CollectionType(item_type=types.StructType(cls=cls)) if cls is Condition:
                by_type = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}
                return {"type": "array", **by_type, "items": self.struct(cls) | {"required": ["type"]}}
            case types.VarTupleType() | types.ListType():
                return {"type": "array", "items": self._of(info.item_type)}
            case types.DictType(key_type=types.StrType() | types.AnyType(), value_type=types.AnyType()):
                return {"type": "object", **KEEP_UNKNOWN}
            case types.DictType(key_type=types.StrType()):
                return {"type": "object", "additionalProperties": self._of(info.value_type)}
            case types.LiteralType():
                return _enumeration([value for value in info.values if value is not None])
            case types.EnumType():
                return _enumeration([member.value for member in info.cls])
            case types.UnionType():
                return self._union([each for each in info.types if not isinstance(each, types.NoneType)])
        if type(info) in _PLAIN:
            return dict(_PLAIN[type(info)])
        name = getattr(info, "cls", type(info)).__name__.removesuffix("Type")
        raise _NoSchema(
            f"JSON has no {name}; use str, a number, bool, datetime, a list, a dict by str, or sdk.Fields"
        )

    def _union(self, options: list[types.Type]) -> Json:
        if len(options) == 1:
            return self._of(options[0])
        bare = {type(each.type if isinstance(each, types.Metadata) else each) for each in options}
        if any(isinstance(each, types.Metadata) and RULES in (each.extra or {}) for each in options):
            raise _NoSchema("a rule must be on the whole union")
        if bare == {types.IntType, types.StrType}:
            limits = (pair for each in options for pair in self._of(each).items())
            return {INT_OR_STRING: True} | {
                name: limit for name, limit in limits if name not in ("type", "format")
            }
        # A structural schema cannot say "an object or text", except by leaving the type open.
        return dict(KEEP_UNKNOWN)


def _fields(cls: type) -> tuple[msgspec.structs.FieldInfo, ...]:
    try:
        return msgspec.structs.fields(cls)
    except NameError as error:
        raise TypeError(f"{place_of(cls)}: {cls.__name__} cannot be part of a CRD: {error}") from error


def _unfit(cls: type, field: msgspec.structs.FieldInfo, why: object) -> TypeError:
    return TypeError(
        f"{place_of(cls, field.name)}: {cls.__name__}.{field.name} cannot be part of a CRD: {why}"
    )


def _default(cls: type, field: msgspec.structs.FieldInfo) -> Any:
    try:
        value = field.default_factory() if callable(field.default_factory) else field.default
        return without_nulls(msgspec.json.decode(msgspec.json.encode(value)))
    except TypeError as error:
        raise _unfit(cls, field, f"its default is not JSON: {error}") from error


def _with_rules(schema: Json, rules: Sequence[Json]) -> Json:
    return schema | {RULES: [*schema.get(RULES, ()), *map(dict, rules)]} if rules else schema


def _enumeration(values: list[Any]) -> Json:
    kinds = {type(value) for value in values}
    if kinds not in ({str}, {int}):
        raise _NoSchema("its values must all be str, or all be int")
    return {"type": "string" if str in kinds else "integer", "enum": values}


@cache
def _declarations(cls: type) -> dict[str, _Declaration]:
    """Each field, with the docstring under it. The class itself is under the blank name."""
    found: dict[str, _Declaration] = {}
    for owner in reversed(cls.__mro__):
        if node := _class_statement(owner):
            path = sys.modules[owner.__module__].__file__
            found[""] = _Declaration(f"{path}:{node.lineno}", "")
            for statement, after in pairwise([*node.body, ast.Pass()]):
                match statement, after:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[name] = _Declaration(f"{path}:{statement.lineno}", " ".join(text.split()))
                    case ast.AnnAssign(ast.Name(name)), _:
                        found[name] = _Declaration(f"{path}:{statement.lineno}", "")
    return found


def _class_statement(cls: type) -> ast.ClassDef | None:
    return (
        None
        if cls.__module__.startswith(("builtins", "msgspec"))
        else _classes_in(cls.__module__).get(cls.__name__)
    )


@cache
def _classes_in(module: str) -> dict[str, ast.ClassDef]:
    with suppress(KeyError, OSError, TypeError):
        tree = ast.parse(inspect.getsource(sys.modules[module]))
        return {node.name: node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)}
    return {}
