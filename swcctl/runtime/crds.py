"""CustomResourceDefinitions, generated from the shapes that the controllers read objects with."""

import re
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from swcctl.model.errors import InputError
from swcctl.model.kinds import VERSION, Column, Kind
from swcctl.model.objects import Json
from swcctl.runtime.controller import Controller
from swcctl.runtime.schemas import KEEP_UNKNOWN, schema_of

_AGE = Column("Age", ".metadata.creationTimestamp", "date")
_SCALE_PATHS = ("specReplicasPath", "statusReplicasPath", "labelSelectorPath")


def definitions(controllers: Sequence[Controller[Any]]) -> dict[Kind, Json]:
    """A CRD for each kind that is the controllers' own, and the stand-ins that some of them ask for.

    Raises InputError for one that would replace another project's.
    """
    reconciled = [controller.kind for controller in controllers if not controller.foreign]
    read = (watch.kind for each in controllers if each.defines_what_it_reads for watch in each.watches)
    kinds = dict.fromkeys([*reconciled, *read])
    return {kind: _definition(kind) for kind in kinds if kind.group}


def _definition(kind: Kind) -> Json:
    if objection := getattr(kind.shape, "objection_to_crd", str)():
        raise InputError(objection)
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
    scale = {name: f".{path}" for name, path in zip(_SCALE_PATHS, kind.scale, strict=False)}
    version = {
        "name": kind.version,
        "served": True,
        "storage": True,
        "subresources": {"status": {}} | ({"scale": scale} if scale else {}),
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
            "versions": [version, *(_also_served(kind, name, version) for name in kind.other_versions)],
        },
    }


def _also_served(kind: Kind, name: str, stored: Json) -> Json:
    """The CRD entry for another version. One older than the stored version is marked deprecated."""
    is_behind = _maturity(name) < _maturity(kind.version)
    return deepcopy(stored) | {"name": name, "storage": False} | ({"deprecated": True} if is_behind else {})


def _maturity(version: str) -> tuple[int, ...]:
    """A sort key that orders versions as Kubernetes does: by stability first."""
    found = re.fullmatch(VERSION, version)
    assert found
    return ("alpha", "beta", None).index(found[2]), int(found[1]), int(found[3] or 0)
