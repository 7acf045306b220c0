"""What publishes kinds on kcp: schemas and exports for the provider, and bindings for a consumer."""

import hashlib
from collections.abc import Iterable, Mapping

import msgspec

from swcctl.model.kinds import Kind
from swcctl.model.objects import Json
from swcctl.worlds.kcp.server import APIS, EXPORT, SHARD, SLICE, TENANCY_EXPORT

PROVIDER_ROLE, TENANCY_ROLE = "swcctl", "swcctl-workspaces"
ROLE_LABEL, ROLE_VALUE = "app.kubernetes.io/component", "rbac"
"""Lets kubectl pick a role out from among the exports."""
READ = ("get", "list", "watch")
WRITE = ("update", "patch", "create")
"""The verbs for writing statuses, finalizers and annotations, and Events."""
ACCESS: Json = {"nonResourceURLs": ["/"], "verbs": ["access"]}
"""The rule that grants access to a workspace."""

_EVENTS_CLAIM = {"group": "", "resource": "events", "verbs": ["create"]}
"""Lets a provider write Events beside a consumer's objects. It covers events.k8s.io too."""


def kcp_manifests(crds: Mapping[Kind, Json], export_workspace: str) -> tuple[list[Json], list[Json]]:
    """Schemas and exports to create in `export_workspace`, and bindings to create in each consumer."""
    schemas = {kind: _schema(kind, crd) for kind, crd in crds.items() if kind.export}
    exports = [
        _export(name, {kind: schema for kind, schema in schemas.items() if kind.export == name})
        for name in export_names(schemas)
    ]
    return [*schemas.values(), *exports], [_binding(name, export_workspace) for name in export_names(schemas)]


def provider_rules(owned: Iterable[Kind], read: Iterable[Kind]) -> list[Json]:
    """The least that `run` needs of the exports. An export is granted only as a whole."""
    written = export_names(owned)
    rules = _reader_rules(sorted({*written, *export_names(read)}))
    return [*rules, _rule(f"{EXPORT.plural}/content", written, WRITE)]


def lease_role(lease_name: str) -> str:
    return f"{lease_name}-lease"


def tenancy_rules() -> list[Json]:
    """The least that is needed in `root` to follow every Workspace, and to call shards by their names."""
    return [
        *_reader_rules([TENANCY_EXPORT]),
        {"apiGroups": [SHARD.group], "resources": [SHARD.plural], "verbs": ["list", "watch"]},
    ]


def cluster_role(name: str, rules: list[Json]) -> Json:
    return {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        "metadata": {"name": name, "labels": {ROLE_LABEL: ROLE_VALUE}},
        "rules": rules,
    }


def export_names(kinds: Iterable[Kind]) -> list[str]:
    return sorted({kind.export for kind in kinds if kind.export})


def _reader_rules(exports: list[str]) -> list[Json]:
    return [
        ACCESS,
        _rule(SLICE.plural, exports, READ),
        _rule(f"{EXPORT.plural}/content", exports, READ),
    ]


def _rule(resource: str, names: list[str], verbs: Iterable[str]) -> Json:
    return {"apiGroups": [APIS], "resources": [resource], "resourceNames": names, "verbs": list(verbs)}


def _schema(kind: Kind, crd: Json) -> Json:
    versions = [{**each, "schema": each["schema"]["openAPIV3Schema"]} for each in crd["spec"]["versions"]]
    spec = {**crd["spec"], "versions": versions}
    # A schema cannot be edited, so its name follows its content.
    digest = hashlib.sha256(msgspec.json.encode(spec)).hexdigest()[:8]
    return {
        "apiVersion": "apis.kcp.io/v1alpha1",
        "kind": "APIResourceSchema",
        "metadata": {"name": f"swcctl-{digest}.{kind.resource}"},
        "spec": spec,
    }


def _export(name: str, schemas: Mapping[Kind, Json]) -> Json:
    resources = [
        {
            "group": kind.group,
            "name": kind.plural,
            "schema": schema["metadata"]["name"],
            "storage": {"crd": {}},
        }
        for kind, schema in schemas.items()
    ]
    return {
        "apiVersion": "apis.kcp.io/v1alpha2",
        "kind": "APIExport",
        "metadata": {"name": name},
        "spec": {"resources": resources, "permissionClaims": [_EVENTS_CLAIM]},
    }


def _binding(name: str, export_workspace: str) -> Json:
    return {
        "apiVersion": "apis.kcp.io/v1alpha2",
        "kind": "APIBinding",
        "metadata": {"name": name},
        "spec": {
            "reference": {"export": {"path": export_workspace, "name": name}},
            "permissionClaims": [{**_EVENTS_CLAIM, "state": "Accepted", "selector": {"matchAll": True}}],
        },
    }
