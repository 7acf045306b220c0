"""The language in which Kubernetes 1.34 takes a new rule, set up in the CEL library."""

from functools import cache
from typing import Any

import msgspec
from cel_expr_python import cel
from google.protobuf import descriptor_pb2, descriptor_pool, struct_pb2, timestamp_pb2

from swcctl.model.objects import Json
from swcctl.runtime.cel.fields import element_of, fields_of

ONLY_DECLARED = "kubernetes/"
"""Starts the id of each overload that can be checked here, but not run."""

_Field = descriptor_pb2.FieldDescriptorProto
_EXTENSIONS: list[Json] = [{"name": "optional"}, {"name": "sets"}, {"name": "two-var-comprehensions"}]
_NUMBERS = ("int", "uint", "double")
_ORDERED = (*_NUMBERS, "bool", "string", "bytes", "duration", "timestamp")
_FORMATS = (
    *(f"dns{name}{end}" for name in ("1123Label", "1123Subdomain", "1035Label") for end in ("", "Prefix")),
    *("qualifiedName", "labelValue", "uri", "uuid", "byte", "date", "datetime"),
)
_COMPARISONS = "_<_ _<=_ _>_ _>=_"
# Each row has the type of the target, the names, the types of the arguments, and the type of the result.
_RESTATED = (
    # The library runs these. Its checker takes no further overload of a function that it declares itself.
    *(("", _COMPARISONS, f"{one} {other}", "bool") for one in _NUMBERS for other in _NUMBERS if one != other),
    *(("", _COMPARISONS, f"{each} {each}", "bool") for each in _ORDERED),
    *(("", "string", each, "string") for each in _ORDERED),
    ("string", "lowerAscii upperAscii trim", "", "string"),
    ("string", "charAt substring", "int", "string"),
    ("string", "substring", "int int", "string"),
    ("string", "indexOf lastIndexOf", "string", "int"),
    ("string", "indexOf lastIndexOf", "string int", "int"),
    ("string", "replace", "string string", "string"),
    ("string", "replace", "string string int", "string"),
    ("string", "split", "string", "list<string>"),
    ("string", "split", "string int", "list<string>"),
    ("string", "format", "list<dyn>", "string"),
    ("list<string>", "join", "", "string"),
    ("list<string>", "join", "string", "string"),
    ("", "strings.quote", "string", "string"),
)
_OF_KUBERNETES = (
    ("", "isURL isIP isCIDR isQuantity isSemver ip.isCanonical", "string", "bool"),
    ("string", "find", "string", "string"),
    ("string", "findAll", "string", "list<string>"),
    ("string", "findAll", "string int", "list<string>"),
    *((f"list<{each}>", "isSorted", "", "bool") for each in _ORDERED),
    *((f"list<{each}>", "min max", "", each) for each in _ORDERED),
    *((f"list<{each}>", "sum", "", each) for each in (*_NUMBERS, "duration")),
    ("list<~T>", "indexOf lastIndexOf", "~T", "int"),
    ("", "url", "string", "URL"),
    ("URL", "getScheme getHost getHostname getPort getEscapedPath", "", "string"),
    ("URL", "getQuery", "", "map<string,list<string>>"),
    ("", "quantity", "string", "Quantity"),
    ("", "sign", "Quantity", "int"),
    ("Quantity", "isGreaterThan isLessThan", "Quantity", "bool"),
    ("Quantity", "compareTo", "Quantity", "int"),
    ("Quantity", "add sub", "Quantity", "Quantity"),
    ("Quantity", "add sub", "int", "Quantity"),
    ("Quantity", "asApproximateFloat", "", "double"),
    ("Quantity", "asInteger", "", "int"),
    ("Quantity", "isInteger", "", "bool"),
    ("", "ip", "string", "IP"),
    ("", "string", "IP", "string"),
    ("IP", "family", "", "int"),
    ("IP", "isUnspecified isLoopback isLinkLocalMulticast isLinkLocalUnicast isGlobalUnicast", "", "bool"),
    ("", "cidr", "string", "CIDR"),
    ("", "string", "CIDR", "string"),
    ("CIDR", "containsIP containsCIDR", "string", "bool"),
    ("CIDR", "containsIP", "IP", "bool"),
    ("CIDR", "containsCIDR", "CIDR", "bool"),
    ("CIDR", "ip", "", "IP"),
    ("CIDR", "masked", "", "CIDR"),
    ("CIDR", "prefixLength", "", "int"),
    ("", " ".join(f"format.{name}" for name in _FORMATS), "", "Format"),
    ("", "format.named", "string", "optional_type<Format>"),
    ("Format", "validate", "string", "optional_type<list<string>>"),
    ("", "semver", "string", "Semver"),
    ("", "semver", "string bool", "Semver"),
    ("", "isSemver", "string bool", "bool"),
    ("Semver", "isGreaterThan isLessThan", "Semver", "bool"),
    ("Semver", "compareTo", "Semver", "int"),
    ("Semver", "major minor patch", "", "int"),
)
_OPAQUE = ("URL", "Quantity", "IP", "CIDR", "Format", "Semver")
_SCALARS = {
    "boolean": (cel.Type.BOOL, _Field.TYPE_BOOL),
    "integer": (cel.Type.INT, _Field.TYPE_INT64),
    "number": (cel.Type.DOUBLE, _Field.TYPE_DOUBLE),
    "string": (cel.Type.STRING, _Field.TYPE_STRING),
    "byte": (cel.Type.BYTES, _Field.TYPE_BYTES),
    "date": (cel.Type.TIMESTAMP, ".google.protobuf.Timestamp"),
    "date-time": (cel.Type.TIMESTAMP, ".google.protobuf.Timestamp"),
    None: (cel.Type.DYN, ".google.protobuf.Value"),
}


def for_checking(schema: Json) -> Any:
    """The CEL environment for type-checking, in which `self` has the schema's type as a protobuf message."""
    pool, needed = descriptor_pool.DescriptorPool(), (struct_pb2.DESCRIPTOR, timestamp_pb2.DESCRIPTOR)
    for each in needed:
        pool.AddSerializedFile(each.serialized_pb)
    file = descriptor_pb2.FileDescriptorProto(name="self.proto", dependency=[each.name for each in needed])
    for name in _OPAQUE:
        file.message_type.add(name=name)
    its_type = _type_of(schema, file)
    pool.Add(file)
    return cel.NewEnv(pool, config=_declarations(), variables={"self": its_type, "oldSelf": its_type})


def program(text: str) -> Any:
    """The runnable program of a rule that has been checked. It sees objects as maps."""
    return _for_running().compile(text, disable_check=True)


@cache
def _for_running() -> Any:
    return cel.NewEnv(config=_config(extensions=[*_EXTENSIONS, {"name": "strings", "version": 2}]))


def _config(**settings: object) -> Any:
    return cel.NewEnvConfigFromYaml(msgspec.json.encode(settings).decode())


@cache
def _declarations() -> Any:
    functions: dict[str, list[Json]] = {}
    for prefix, table in (("", _RESTATED), (ONLY_DECLARED, _OF_KUBERNETES)):
        for target, names, arguments, result in table:
            overload = {"args": [_written(each) for each in arguments.split()], "return": _written(result)}
            overload |= {"target": _written(target)} if target else {}
            for name in names.split():
                functions.setdefault(name, []).append(
                    {"id": f"{prefix}{target}.{name}({arguments})", **overload}
                )
    return _config(
        extensions=_EXTENSIONS,
        stdlib={"exclude_functions": [{"name": name} for name in (*_COMPARISONS.split(), "string")]},
        functions=[{"name": name, "overloads": overloads} for name, overloads in functions.items()],
    )


def _written(type_: str) -> object:
    name, _, parameters = type_.removesuffix(">").partition("<")
    inner = [_written(each) for each in parameters.split(",") if each]
    return {"type_name": name.lstrip("~"), "is_type_param": name.startswith("~"), "params": inner}


def _scalar(schema: Json) -> Any:
    return _SCALARS.get(schema.get("format", "")) or _SCALARS.get(schema.get("type"))


def _type_of(schema: Json, file: Any) -> Any:
    if element := element_of(schema):
        inner = _type_of(element, file)
        return cel.Type.List(inner) if "items" in schema else cel.Type.Map(cel.Type.STRING, inner)
    return scalar[0] if (scalar := _scalar(schema)) else cel.Type(_message(schema, file))


def _message(schema: Json, file: Any) -> str:
    message = file.message_type.add(name=f"Object{len(file.message_type) - len(_OPAQUE) or ''}")
    for number, (name, inner) in enumerate(fields_of(schema).items(), 1):
        field = message.field.add(name=name, json_name=name, number=number, label=_Field.LABEL_OPTIONAL)
        if element := element_of(inner):
            field.label = _Field.LABEL_REPEATED
        if "additionalProperties" in inner:
            # protobuf dictates this name, which both spellings of a keyword therefore share.
            entry_name = "".join(word[:1].upper() + word[1:] for word in name.split("_")) + "Entry"
            field.type, field.type_name = _Field.TYPE_MESSAGE, f".{message.name}.{entry_name}"
            if any(each.name == entry_name for each in message.nested_type):
                continue
            entry = message.nested_type.add(name=entry_name, options={"map_entry": True})
            entry.field.add(name="key", number=1, label=_Field.LABEL_OPTIONAL, type=_Field.TYPE_STRING)
            field = entry.field.add(name="value", number=2, label=_Field.LABEL_OPTIONAL)
        held = _held_as(element or inner, file)
        if isinstance(held, str):
            field.type, field.type_name = _Field.TYPE_MESSAGE, held
        else:
            field.type = held
    return str(message.name)


def _held_as(schema: Json, file: Any) -> int | str:
    """The protobuf type for a nested value. protobuf has no list of lists, so inner elements go unchecked."""
    if element_of(schema):
        return ".google.protobuf.ListValue" if "items" in schema else ".google.protobuf.Struct"
    held: int | str = scalar[1] if (scalar := _scalar(schema)) else f".{_message(schema, file)}"
    return held
