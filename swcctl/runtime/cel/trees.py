"""The syntax tree of a checked rule, which the library gives only as a serialized `cel.expr.CheckedExpr`."""

from collections.abc import Iterator
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
_MESSAGES = {
    # As much of the protocol as is read here. Each field is number:name:type, and * marks a list.
    "Any": "2:value:Checked",
    "Checked": "2:references:*ReferenceEntry 3:types:*TypeEntry 4:expr:Expr",
    "ReferenceEntry": "1:id:int64 2:value:Reference",
    "Reference": "3:overloads:*string",
    "TypeEntry": "1:id:int64 2:value:Type",
    "Type": "3:primitive:int64 5:well_known:int64 14:abstract:Abstract",
    "Abstract": "2:parameters:*Type",
    "Expr": "2:id:int64 3:constant:Constant 4:ident:Ident 5:select:Select 6:call:Call 7:list:List 8:map:Map "
    "9:loop:Loop",
    "Constant": "6:text:string 7:data:bytes 3:integer:int64",
    "Ident": "1:name:string",
    "Select": "1:operand:Expr 2:field:string 3:is_test:bool",
    "Call": "1:target:Expr 2:function:string 3:arguments:*Expr",
    "List": "1:items:*Expr 2:optional:*int64",
    "Map": "2:entries:*Entry",
    "Entry": "3:key:Expr 4:value:Expr 5:is_optional:bool",
    "Loop": "1:variable:string 8:second_variable:string 2:range:Expr 3:accumulator:string 4:start:Expr "
    "5:condition:Expr 6:step:Expr 7:result:Expr",
}
_STRING, _BYTES = 5, 6

Expr = Any


def _envelope() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="checked.proto")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, field, written in (each.split(":") for each in fields.split()):
            label = _Field.LABEL_REPEATED if written.startswith("*") else _Field.LABEL_OPTIONAL
            added, held = message.field.add(name=field, number=int(number), label=label), written.lstrip("*")
            if held in _MESSAGES:
                added.type, added.type_name = _Field.TYPE_MESSAGE, f".{held}"
            else:
                added.type = _Field.Type.Value(f"TYPE_{held.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Any"))


_Envelope = _envelope()


class Tree:
    def __init__(self, serialized: bytes) -> None:
        checked = _Envelope.FromString(serialized).value
        self.root: Expr = checked.expr
        self._overloads = {each.id: tuple(each.value.overloads) for each in checked.references}
        self._types = {each.id: each.value for each in checked.types}

    def overloads(self, call: Expr) -> tuple[str, ...]:
        """The ids of the overloads that the call may mean, such as `add_string`."""
        return self._overloads.get(call.id, ())

    def type_of(self, expr: Expr) -> bytes:
        """The expression's type, serialized. It is good only for comparing."""
        return bytes(self._types[expr.id].SerializeToString()) if expr.id in self._types else b""

    def has_fixed_size(self, expr: Expr) -> bool:
        if (its_type := self._types.get(expr.id)) is None:
            return False
        its_type = next(iter(its_type.abstract.parameters), its_type)
        return bool(its_type.well_known) or its_type.primitive not in (0, _STRING, _BYTES)


def operands(call: Expr) -> list[Expr]:
    """A call's target, if it is a method, and its arguments."""
    return [*([call.call.target] if call.call.HasField("target") else []), *call.call.arguments]


def parts(expr: Expr) -> list[Expr]:
    if expr.HasField("select"):
        return [expr.select.operand]
    if expr.HasField("loop"):
        return [expr.loop.range, expr.loop.start, expr.loop.condition, expr.loop.step, expr.loop.result]
    entries = [part for entry in expr.map.entries for part in (entry.key, entry.value)]
    return [*operands(expr), *expr.list.items, *entries]


def walk(expr: Expr) -> Iterator[Expr]:
    yield expr
    for part in parts(expr):
        yield from walk(part)
