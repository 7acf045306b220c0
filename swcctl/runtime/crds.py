"""CustomResourceDefinitions, generated from the shapes that the controllers read objects with."""

from collections.abc import Sequence
from typing import Any

import msgspec.inspect as shapes

from swcctl.model.conditions import Condition
from swcctl.model.kinds import Column, Kind
from swcctl.model.objects import Json
from swcctl.runtime.controller import Controller

_KEEP_UNKNOWN = {"x-kubernetes-preserve-unknown-fields": True}
_SCALARS: dict[type, Json] = {
    shapes.StrType: {"type": "string"},
    shapes.IntType: {"type": "integer", "format": "int64"},
    shapes.BoolType: {"type": "boolean"},
}
_AGE = Column("Age", ".metadata.creationTimestamp", "date")


def definitions(controllers: Sequence[Controller[Any]]) -> dict[Kind, Json]:
    """A CRD for each custom kind that the controllers reconcile or read."""
    reconciled = [controller.kind for controller in controllers]
    kinds = dict.fromkeys([*reconciled, *(watch.kind for each in controllers for watch in each.watches)])
    return {kind: _definition(kind) for kind in kinds if kind.group}


def _definition(kind: Kind) -> Json:
    if shape := kind.shape:
        schema = {"description": shape.__doc__, **_schema(shapes.type_info(shape))}
    else:
        description = f"A stand-in for {kind.name}, which swcctl only reads."
        schema = {"description": description, "type": "object", **_KEEP_UNKNOWN}
    columns = (*(kind.columns or [Column("Phase", ".status.phase")]), _AGE)
    names = {
        "kind": kind.name,
        "listKind": f"{kind.name}List",
        "plural": kind.plural,
        "singular": kind.name.lower(),
    }
    version = {
        "name": kind.version,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [{"name": c.name, "type": c.type, "jsonPath": c.path} for c in columns],
        "schema": {"openAPIV3Schema": schema},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": kind.resource},
        "spec": {
            "group": kind.group,
            "scope": "Namespaced" if kind.namespaced else "Cluster",
            "names": names | ({"shortNames": list(kind.short_names)} if kind.short_names else {}),
            "versions": [version],
        },
    }


def _schema(shape: shapes.Type) -> Json:
    """Nothing is required or enumerated: a controller's verdict explains a bad value better."""
    match shape:
        case shapes.Metadata():
            return {**(shape.extra_json_schema or {}), **_schema(shape.type)}
        case shapes.StructType():
            properties = {field.encode_name: _schema(field.type) for field in shape.fields}
            return {"type": "object", **_KEEP_UNKNOWN, "properties": properties}
        case shapes.VarTupleType(item_type=shapes.StructType(cls=cls)) if cls is Condition:
            items = _schema(shape.item_type) | {"required": ["type"]}
            by_type = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}
            return {"type": "array", **by_type, "items": items}
        case shapes.VarTupleType() | shapes.ListType():
            return {"type": "array", "items": _schema(shape.item_type)}
        case shapes.DictType():
            return {"type": "object", "additionalProperties": _schema(shape.value_type)}
        case shapes.UnionType():
            options = [option for option in shape.types if not isinstance(option, shapes.NoneType)]
            # A structural schema cannot say "an object or text", except by leaving the type open.
            return _schema(options[0]) if len(options) == 1 else dict(_KEEP_UNKNOWN)
    return dict(_SCALARS[type(shape)])
