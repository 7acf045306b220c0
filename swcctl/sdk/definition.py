"""From the class of an operator's own kind to all that its CRD is made from."""

import inspect
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from types import new_class
from typing import Any

import msgspec

from swcctl.diagnose.links.references import is_built_in
from swcctl.diagnose.rules.built_in import built_in_rules, written_rules
from swcctl.model.conditions import Condition
from swcctl.model.errors import did_you_mean
from swcctl.model.keys import is_dns_label
from swcctl.model.kinds import VERSION, Column, Kind
from swcctl.model.objects import Json
from swcctl.runtime.admission import object_schema
from swcctl.runtime.schemas import KEEP_UNKNOWN, place_of, schema_of
from swcctl.sdk import status
from swcctl.sdk.crd_checks import check_schema, default_problems
from swcctl.sdk.fields import Fields
from swcctl.sdk.resource import Resource, top_level_fields, type_of_part

_READY = '.status.conditions[?(@.type=="Ready")]'
_STEP = re.compile(r"\[[^\]]*\]|(?:\\\.|[^.\[])+")
_RESERVED = "is reserved for Kubernetes' own APIs"
_IF_FOREIGN = "if the kind is someone else's, give the class foreign=True"


def described(resource: type[Resource], records: Mapping[str, Any]) -> Kind:
    """`records` are the types of the status fields in which swcctl keeps records for this controller."""
    kind = resource._kind
    if problem := next(_bad_names(kind), ""):
        raise TypeError(f"{place_of(resource)}: {problem}")
    spec, own_status = (_part(resource, part) for part in ("spec", "status"))
    for field in msgspec.structs.fields(own_status):
        is_taken = not {field.name, field.encode_name}.isdisjoint(
            (*status.WRITTEN_FOR_IT, *records, "observedGeneration")
        )
        if field.required or is_taken:
            why = "is written by swcctl" if is_taken else "needs a default"
            raise TypeError(f"{place_of(own_status, field.name)}: the status field {field.name} {why}")
    added: dict[str, Any] = {"observed_generation": int | None, "conditions": tuple[Condition, ...] | None}
    added |= records
    body = {"__annotations__": added, "__module__": __name__, "volatile": (), **dict.fromkeys(added)}
    whole_status = new_class("Status", (own_status,), exec_body=lambda namespace: namespace.update(body))
    shape = _shape(resource, ("spec", spec), whole_status)
    check_schema(shape, resource)
    has_a_spec = "spec" in object_schema(shape)["properties"]
    if has_a_spec and not any(field.required for field in msgspec.structs.fields(spec)):
        # The spec may be left out, unless its own rules ask for more than its defaults.
        lenient = _shape(resource, ("spec", spec, msgspec.field(default_factory=spec)), whole_status)
        shape = shape if default_problems(object_schema(lenient)["properties"]["spec"]) else lenient
    _check_scale(resource, object_schema(shape))
    columns = [_column(resource, object_schema(shape), *each) for each in resource._columns.items()]
    columns += [Column("Ready", f"{_READY}.status"), Column("Reason", f"{_READY}.reason")]
    return replace(kind, shape=shape, columns=tuple(columns))


def _shape(resource: type[Resource], spec: Any, whole_status: type) -> type:
    namespace = {
        "__doc__": inspect.cleandoc(resource.__doc__ or f"A {resource._kind.name}."),
        "__rules__": resource._schema_rules,
        "objection_to_crd": staticmethod(partial(_objection_to_crd, resource)),
    }
    parts = [spec, ("status", whole_status | None, None)]
    if not resource._top_level:
        return msgspec.defstruct(resource._kind.name, parts, namespace=namespace)
    if type_of_part(resource, "spec") is None:
        del parts[0]
    parts[:0] = map(_declared_again, msgspec.structs.fields(top_level_fields(resource)))
    # In the kind's own module, the lines and the docstrings of its fields are found.
    module = resource.__module__
    return msgspec.defstruct(resource._kind.name, parts, namespace=namespace, module=module, kw_only=True)


def _declared_again(field: msgspec.structs.FieldInfo) -> tuple[str, Any, Any]:
    defaults: Json = {"default": field.default, "default_factory": field.default_factory}
    return field.name, field.type, msgspec.field(name=field.encode_name, **defaults)


def _bad_names(kind: Kind) -> Iterator[str]:
    if is_built_in(kind) or "." not in kind.group:
        yield "a controller needs a kind of its own, in a group such as example.com"
    if not all(map(is_dns_label, kind.group.split("."))) or len(kind.resource) > 253:
        yield f"the group {kind.group} must be a domain's name, such as example.com"
    # A kind such as GatewayClass has a CRD already, and is meant to get its status from others.
    if _is_reserved(kind) and not built_in_rules(kind):
        yield f"the group {kind.group} {_RESERVED}; use a domain of your own, or {_IF_FOREIGN}"
    if not (kind.name.isascii() and _is_a_name(f"{kind.name.lower()}list")):
        yield f"{kind.name} cannot name a kind; use at most 59 letters and digits"
    for what, name in (("plural", kind.plural), *(("short name", each) for each in kind.short_names)):
        if not _is_a_name(name):
            yield f"{name!r} cannot be a {what}; use a lower-case letter, and then those, digits and -"
    for version in (kind.version, *kind.other_versions):
        if not (re.fullmatch(VERSION, version) and _is_a_name(version)):
            yield f"{version!r} is not a version; write one such as v1 or v1beta2"


def _is_a_name(text: str) -> bool:
    return is_dns_label(text) and text[0].isalpha()


def _is_reserved(kind: Kind) -> bool:
    return f".{kind.group}".endswith((".k8s.io", ".kubernetes.io"))


def _objection_to_crd(resource: type[Resource]) -> str:
    """Why no CRD may be printed for the kind.

    It is asked only then, since the health rules are slow to load.
    """
    kind = resource._kind
    if _is_reserved(kind):
        return f"{place_of(resource)}: the group {kind.group} {_RESERVED}, so {_IF_FOREIGN}"
    groups = (name.partition(".")[2] for rule in written_rules() for name in rule.kinds)
    is_known = built_in_rules(kind) or any(fnmatchcase(kind.group, each) for each in groups)
    if resource._foreign is not None or not is_known:
        return ""
    return (
        f"{place_of(resource)}: {kind.group} is another project's group, and this CRD would replace "
        f"any that it has for {kind.name}; {_IF_FOREIGN}, and if it is yours, foreign=False"
    )


class _Nothing(Fields):
    pass


def _part(resource: type[Resource], part: str) -> type[Fields]:
    try:
        declared = type_of_part(resource, part) or _Nothing
    except NameError as error:
        raise TypeError(f"{place_of(resource, part)}: {error}") from None
    if not (isinstance(declared, type) and issubclass(declared, Fields)):
        raise TypeError(f"{place_of(resource, part)}: the type of {part} must be a subclass of sdk.Fields")
    schema_of(declared, described=False)  # So that a type which can have none is refused at import.
    return declared


def _schema_at(resource: type[Resource], schema: Json, path: str, what: str) -> Json:
    """The schema at a path. Empty where the schema says nothing, as within the metadata."""
    for step in _STEP.findall(path):
        known, element = (
            schema.get("properties", {}),
            schema.get("items" if "[" in step else "additionalProperties"),
        )
        if step in known or element:
            schema = element or known[step]
        elif (
            not schema
            or KEEP_UNKNOWN.items() <= schema.items()
            or ("[" in step and schema.get("type") == "object")
        ):
            schema = {}
        else:
            raise TypeError(f"{place_of(resource)}: {what} names no field {step}{did_you_mean(step, known)}")
    return schema


def _check_scale(resource: type[Resource], schema: Json) -> None:
    paths, where = resource._kind.scale, place_of(resource)
    if len(paths) not in (0, 2, 3):
        raise TypeError(
            f'{where}: scale takes two paths, as in ["spec.replicas", "status.replicas"], or three'
        )
    roles = [
        ("int", "integer", ["spec"]),
        ("int", "integer", ["status"]),
        ("str", "string", ["spec", "status"]),
    ]
    for path, (in_python, in_json, parts) in zip(paths, roles, strict=False):
        its_type = _schema_at(resource, schema, path, "scale").get("type")
        if (
            its_type != in_json
            or path.partition(".")[0] not in parts
            or not re.fullmatch(r"[\w-]+(\.[\w-]+)+", path)
        ):
            raise TypeError(
                f"{where}: in scale, {path} must be a field of the {' or '.join(parts)}, of type {in_python}"
            )


def _column(resource: type[Resource], schema: Json, heading: str, path: str) -> Column:
    if not (isinstance(heading, str) and heading and isinstance(path, str) and _STEP.search(path)):
        raise TypeError(
            f'{place_of(resource)}: a column has a heading and a path, as in {{"Image": "spec.image"}}'
        )
    schema = _schema_at(resource, schema, path, f"the column {heading}")
    its_type = "date" if schema.get("format") == "date-time" else schema.get("type")
    return Column(
        heading,
        f".{path.strip('.')}",
        its_type if its_type in ("date", "integer", "number", "boolean") else "string",
    )
