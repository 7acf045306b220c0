"""Every object that one object names: in its fields, its owners, its inventory, or its messages."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from swcctl.diagnose.links.link import Reference, Role, is_name, mappings_at, text_at, value_at
from swcctl.diagnose.links.name_fields import NAMING_KINDS, TEMPLATE_KINDS, name_fields, pod_spec_fields
from swcctl.diagnose.links.projects import Meaning, as_its_project_means, meanings_in, project_fields
from swcctl.model.built_in import BUILT_IN
from swcctl.model.kinds import Kind, split_api_version
from swcctl.model.objects import REDACTED, Json, Object, Owner, Shape, Undecodable

OWNER_FIELD = "metadata.ownerReferences"
_ON_KCP = "kcp.io/cluster"
_BUILT_IN = frozenset(BUILT_IN)
_BUILT_IN_WITH_REFS = {"HorizontalPodAutoscaler", "PersistentVolume", "RoleBinding", "ClusterRoleBinding"}

_REF_FIELD = re.compile(r"\w*Refs?|dependsOn|valuesFrom|substituteFrom")
_NAME_FIELD = re.compile(r"\w*(?:secret|configMap|serviceAccount|Class)Name", re.IGNORECASE)
_OTHERS_MANIFESTS = {"values", "valuesObject", "manifest", "manifests", "base", "patches", "input"}
"""Fields that hold another program's input, whose names mean nothing in this namespace."""
_FLUX_OBJECT_ID = re.compile(r"([^_]*)_(.+)_([^_]*)_([^_]+)")
_THIS_CLUSTER = ("https://kubernetes.default.svc", "in-cluster")


class _Ownership(Shape, frozen=True):
    uid: str = ""
    owner_references: tuple[Owner, ...] = ()


class _Owned(Shape, frozen=True):
    metadata: _Ownership


def ownership(obj: Object) -> _Ownership:
    """The uid and owners as written. For a manifest with no uid, the one in `obj.meta` is made up."""
    try:
        return obj.read(_Owned).metadata
    except Undecodable:
        return _Ownership()


def owner_of(obj: Object) -> Owner | None:
    """Its controller, or else its first owner."""
    owners = obj.meta.owner_references
    for owner in owners:
        if owner.controller:
            return owner
    return owners[0] if owners else None


def owner_reference(owner: Owner) -> Reference:
    return Reference(OWNER_FIELD, owner.name, Role.OWNER, owner.kind, split_api_version(owner.api_version)[0])


def is_from_a_template(obj: Object) -> bool:
    """Whether its spec is a copy of a part of its owner's."""
    return (owner := owner_of(obj)) is not None and owner.kind in TEMPLATE_KINDS


def is_built_in(kind: Kind) -> bool:
    return kind in _BUILT_IN


def may_have_links(kind: Kind) -> bool:
    return not is_built_in(kind) or kind.name in _BUILT_IN_WITH_REFS | NAMING_KINDS | {"Service"}


def references(obj: Object, body: Json) -> Iterator[Reference]:
    """The references that an object's desired state and its inventory hold."""
    kind = obj.key.kind
    if is_built_in(kind):
        yield from name_fields(kind, body)
        if kind.name not in _BUILT_IN_WITH_REFS:
            return
    owners = {(owner.kind, owner.name) for owner in obj.meta.owner_references}
    desired = {name: value for name, value in body.items() if name not in ("metadata", "status")}
    for written in (*_in_fields(kind, "", desired), *project_fields(kind, body)):
        found = as_its_project_means(kind, body, written)
        if found.kind == "ClusterRole" and _ON_KCP in obj.meta.annotations:
            continue  # It may be one of kcp's own, which no workspace lists.
        is_owner = any(found.name == name and found.kind in ("", its_kind) for its_kind, name in owners)
        yield (
            found._replace(role=Role.OWNER)
            if is_owner and found.kind not in ("Secret", "ConfigMap")
            else found
        )
    yield from _in_status(kind, body)


def _in_fields(kind: Kind, path: str, mapping: Json) -> Iterator[Reference]:
    if isinstance(mapping.get("containers"), list):
        yield from pod_spec_fields(mapping, path)
        return
    for name, value in mapping.items():
        may_refer = _may_refer(kind.group, name)
        if not (may_refer or isinstance(value, dict | list)) or name in _OTHERS_MANIFESTS:
            continue
        here = f"{path}.{name}" if path else name
        for index, item in enumerate(value) if isinstance(value, list) else [(None, value)]:
            if not (may_refer or isinstance(item, dict)):
                continue
            at = here if index is None else f"{here}[{index}]"
            if may_refer and (found := _reference(kind, at, name, item, mapping)):
                yield found
            if isinstance(item, dict):
                yield from _in_fields(kind, at, item)


@lru_cache(maxsize=4096)
def _may_refer(group: str, field: str) -> bool:
    """Whether the field may hold a reference. This is a quick filter, since an object may have hundreds."""
    return field in meanings_in(group) or bool(_REF_FIELD.fullmatch(field) or _NAME_FIELD.fullmatch(field))


def _reference(own: Kind, path: str, field: str, value: Any, holder: Json) -> Reference | None:
    meaning = meanings_in(own.group).get(field, Meaning())
    if meaning.role:
        role = meaning.role
    elif _REF_FIELD.fullmatch(field) and field != "specRef":  # A Rollout's is "canary" or "stable".
        role = Role.NEEDED
    elif isinstance(value, str) and _NAME_FIELD.fullmatch(field):
        role = Role.OPTIONAL if own.name == "Certificate" else Role.IF_MENTIONED
    else:
        return None
    if isinstance(value, str) and not meaning.role and _is_within_a_named_object(field, holder):
        return None
    if isinstance(value, str):
        prefix, _, name = value.strip().rpartition("/")
        if ":" in prefix:
            return None
        value = {"kind" if prefix[:1].isupper() else "namespace": prefix, "name": name}
        value["clusterScope"] = holder.get("clusterScope")
    if not is_name(name := text_at(value, "name")) or (
        field == "dependsOn" and not path.startswith("spec.dep")
    ):
        return None
    if field == "dependsOn":
        meaning = Meaning(own.name, own.group)
    # A Crossplane Usage gives the kind beside the reference.
    typed = holder if field == "resourceRef" and "kind" not in value and "apiVersion" in holder else value
    kind, group = _kind_of(typed, meaning)
    may_be_absent = value.get("optional") is True or value.get("generate") is True
    if may_be_absent or text_at(value, "policy.resolution") == "Optional":
        role = Role.OPTIONAL
    if role is Role.NEEDED and "emplate" in path.rpartition(".")[0]:
        role = Role.IF_MENTIONED  # It is for the objects that will be made from the template.
    port = value.get("port") if kind == "Service" and isinstance(value.get("port"), int) else None
    return Reference(
        path, name, role, kind, group, text_at(value, "namespace"), text_at(value, "workspace"), port
    )


def _is_within_a_named_object(field: str, holder: Json) -> bool:
    """Whether the field names a key of an object that a sibling field names, as `secretRef` beside
    `secretName`.
    """
    stem = field.removesuffix("Ref").removesuffix("Key")
    return stem != field and bool(text_at(holder, f"{stem}Name"))


def _kind_of(reference: Json, meaning: Meaning) -> tuple[str, str | None]:
    """The kind and API group of a reference's target."""
    kind = text_at(reference, "kind") or meaning.kind
    group = meaning.group if kind == meaning.kind or meaning.is_of_one_group else None
    if api_version := text_at(reference, "apiVersion"):
        group = split_api_version(api_version)[0]
    group = text_at(reference, "group") or text_at(reference, "apiGroup") or group
    if reference.get("clusterScope") is True and group == "argoproj.io":
        kind = f"Cluster{kind}"
    return kind, "" if group == "core" else group


def _in_status(kind: Kind, body: Json) -> Iterator[Reference]:
    if kind.group.endswith(".fluxcd.io"):
        namespace, _, chart = text_at(body, "status.helmChart").partition("/")
        if is_name(chart):
            yield Reference("status.helmChart", chart, Role.TO_START, "HelmChart", None, namespace)
    if not applies_here(body):
        return
    for _, entry in mappings_at(body, "status.inventory.entries[]"):
        if found := _FLUX_OBJECT_ID.fullmatch(text_at(entry, "id")):
            namespace, name, group, its_kind = found.groups()
            yield Reference(
                "status.inventory", name.replace("__", ":"), Role.APPLIED, its_kind, group, namespace
            )
    for path, entry in mappings_at(body, "spec.healthChecks[]") if kind.group.endswith(".fluxcd.io") else ():
        # It waits for these as for what it has applied, though another may have made them.
        its_kind, group = _kind_of(entry, Meaning())
        if is_name(name := text_at(entry, "name")) and its_kind:
            yield Reference(path, name, Role.APPLIED, its_kind, group, text_at(entry, "namespace"))
    for _, entry in mappings_at(body, "status.resources[]") if kind.group == "argoproj.io" else ():
        name, its_kind, group, namespace = (
            text_at(entry, each) for each in ("name", "kind", "group", "namespace")
        )
        if is_name(name) and its_kind and not entry.get("hook") and not entry.get("requiresPruning"):
            yield Reference("status.resources", name, Role.APPLIED, its_kind, group, namespace)


def applies_here(body: Json) -> bool:
    """False for a Flux or Argo CD object that deploys to another cluster."""
    destination = text_at(body, "spec.destination.server") or text_at(body, "spec.destination.name")
    return not value_at(body, "spec.kubeConfig") and destination.rstrip("/") in ("", *_THIS_CLUSTER)


_API_SERVICE = ("APIService", "apiregistration.k8s.io")


def mentioned(words: str) -> Iterator[Reference]:
    """What an error from the API server names, though no field of the object does."""
    for name, namespace in re.findall(
        r"failed calling webhook .{0,400}?https://([\w-]+)\.([\w-]+)\.svc", words
    ):
        yield Reference("admission webhook", name, Role.NEEDED, "Service", "", namespace)
    for group, version in re.findall(
        r"\b([\w.-]{1,253})/(v\w+): (?:stale GroupVersion|the server is)", words
    ):
        yield Reference("API discovery", f"{version}.{group}", Role.NEEDED, *_API_SERVICE)
    if "(get pods.metrics.k8s.io)" in words:
        yield Reference("metrics", "v1beta1.metrics.k8s.io", Role.NEEDED, *_API_SERVICE)


def deployed_by(obj: Object) -> str:
    """Who put the object here, by the labels and annotations that Flux, Argo CD and Helm leave."""
    marks = {
        name: value for name, value in (obj.meta.labels | obj.meta.annotations).items() if value != REDACTED
    }
    for tool, name, namespace in (
        ("Flux HelmRelease", "helm.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/namespace"),
        ("Flux Kustomization", "kustomize.toolkit.fluxcd.io/name", "kustomize.toolkit.fluxcd.io/namespace"),
        ("Argo CD Application", "argocd.argoproj.io/tracking-id", ""),
        ("Argo CD Application", "argocd.argoproj.io/instance", ""),
        ("Helm release", "meta.helm.sh/release-name", "meta.helm.sh/release-namespace"),
    ):
        if found := marks.get(name, "").partition(":")[0]:
            return f"{tool} {found}" + (f" in namespace {marks[namespace]}" if namespace in marks else "")
    release = marks.get("app.kubernetes.io/instance")
    return (
        f"Helm release {release}" if release and marks.get("app.kubernetes.io/managed-by") == "Helm" else ""
    )
