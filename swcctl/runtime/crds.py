"""CustomResourceDefinitions, generated from the shapes that the controllers read objects with."""

from collections.abc import Sequence
from typing import Any

from swcctl.model.kinds import Column, Kind
from swcctl.model.objects import Json
from swcctl.runtime.controller import Controller
from swcctl.runtime.schemas import KEEP_UNKNOWN, schema_of

_AGE = Column("Age", ".metadata.creationTimestamp", "date")


def definitions(controllers: Sequence[Controller[Any]]) -> dict[Kind, Json]:
    """A CRD for each kind that is the controllers' own, and the stand-ins that some of them ask for."""
    reconciled = [controller.kind for controller in controllers if not controller.foreign]
    read = (watch.kind for each in controllers if each.defines_what_it_reads for watch in each.watches)
    kinds = dict.fromkeys([*reconciled, *read])
    return {kind: _definition(kind) for kind in kinds if kind.group}


def _definition(kind: Kind) -> Json:
    if shape := kind.shape:
        schema = {"description": shape.__doc__, **schema_of(shape)}
    else:
        description = f"A stand-in for {kind.name}, which swcctl only reads."
        schema = {"description": description, "type": "object", **KEEP_UNKNOWN}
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
