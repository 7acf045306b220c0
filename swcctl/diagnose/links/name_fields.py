"""The fields by which Kubernetes' own kinds name other objects."""

from collections.abc import Iterator
from typing import NamedTuple

from swcctl.diagnose.links.link import Reference, Role, is_name, mappings_at, text_at, value_at
from swcctl.model.kinds import Kind
from swcctl.model.objects import Json


class NameField(NamedTuple):
    path: str
    resource: str
    """`Kind` or `Kind.group`."""
    role: Role = Role.NEEDED


_STORAGE_CLASS = "StorageClass.storage.k8s.io"
_OF_A_CONTAINER = (
    NameField("env[].valueFrom.configMapKeyRef.name", "ConfigMap"),
    NameField("env[].valueFrom.secretKeyRef.name", "Secret"),
    NameField("envFrom[].configMapRef.name", "ConfigMap"),
    NameField("envFrom[].secretRef.name", "Secret"),
)
_OF_A_POD = (
    NameField("volumes[].configMap.name", "ConfigMap"),
    NameField("volumes[].secret.secretName", "Secret"),
    NameField("volumes[].persistentVolumeClaim.claimName", "PersistentVolumeClaim"),
    NameField("volumes[].projected.sources[].configMap.name", "ConfigMap"),
    NameField("volumes[].projected.sources[].secret.name", "Secret"),
    NameField("volumes[].csi.nodePublishSecretRef.name", "Secret"),
    *(
        field._replace(path=f"{containers}[].{field.path}")
        for containers in ("initContainers", "containers")
        for field in _OF_A_CONTAINER
    ),
    NameField("imagePullSecrets[].name", "Secret", Role.TO_START),
    NameField("serviceAccountName", "ServiceAccount"),
    NameField("priorityClassName", "PriorityClass.scheduling.k8s.io", Role.IF_MENTIONED),
    NameField("runtimeClassName", "RuntimeClass.node.k8s.io", Role.IF_MENTIONED),
    NameField("resourceClaims[].resourceClaimName", "ResourceClaim.resource.k8s.io", Role.TO_START),
    NameField(
        "resourceClaims[].resourceClaimTemplateName", "ResourceClaimTemplate.resource.k8s.io", Role.TO_START
    ),
    NameField("nodeName", "Node", Role.OPTIONAL),
)
_POD_SPEC_FIELDS = {field.path.partition("[")[0] for field in _OF_A_POD}
_OF_WEBHOOKS = (NameField("webhooks[].clientConfig.service.name", "Service"),)
_FIELDS = {
    "PersistentVolumeClaim": (
        NameField("spec.volumeName", "PersistentVolume", Role.TO_START),
        NameField("spec.storageClassName", _STORAGE_CLASS, Role.TO_START),
    ),
    "PersistentVolume": (NameField("spec.storageClassName", _STORAGE_CLASS, Role.OPTIONAL),),
    "StatefulSet": (NameField("spec.serviceName", "Service", Role.OPTIONAL),),
    "Ingress": (
        NameField("spec.ingressClassName", "IngressClass.networking.k8s.io", Role.TO_START),
        NameField("spec.defaultBackend.service.name", "Service"),
        NameField("spec.rules[].http.paths[].backend.service.name", "Service"),
        NameField("spec.tls[].secretName", "Secret"),
    ),
    "APIService": (NameField("spec.service.name", "Service"),),
    "CustomResourceDefinition": (NameField("spec.conversion.webhook.clientConfig.service.name", "Service"),),
    "MutatingWebhookConfiguration": _OF_WEBHOOKS,
    "ValidatingWebhookConfiguration": _OF_WEBHOOKS,
    "ResourceClaim": tuple(
        NameField(f"spec.devices.requests[].{within}deviceClassName", "DeviceClass.resource.k8s.io")
        for within in ("", "exactly.")
    ),
    "ValidatingAdmissionPolicyBinding": (
        NameField("spec.policyName", "ValidatingAdmissionPolicy.admissionregistration.k8s.io"),
    ),
    "VolumeAttachment": (NameField("spec.nodeName", "Node", Role.TO_START),),
}
_POD_SPECS = {
    "Pod": "spec",
    "CronJob": "spec.jobTemplate.spec.template.spec",
    **dict.fromkeys(
        ("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Job"),
        "spec.template.spec",
    ),
}
TEMPLATE_KINDS = _POD_SPECS.keys() - {"Pod"}
NAMING_KINDS = _FIELDS.keys() | _POD_SPECS.keys()
_ALWAYS_THERE = {("ConfigMap", "kube-root-ca.crt"), ("ServiceAccount", "default")}
"""Kubernetes keeps these in every namespace, so one that is absent was only left out of a dump."""


def name_fields(kind: Kind, body: Json) -> Iterator[Reference]:
    yield from named_in(body, _FIELDS.get(kind.name, ()))
    if kind.name == "PersistentVolumeClaim":
        yield from _awaited_by_a_claim(body)
    if path := _POD_SPECS.get(kind.name):
        yield from pod_spec_fields(value_at(body, path), path)


def _awaited_by_a_claim(body: Json) -> Iterator[Reference]:
    is_bound = bool(text_at(body, "spec.volumeName")) or text_at(body, "status.phase") == "Bound"
    if not is_bound or text_at(body, "status.modifyVolumeStatus.status") == "Pending":
        attributes = "VolumeAttributesClass.storage.k8s.io"
        yield from named_in(body, (NameField("spec.volumeAttributesClassName", attributes, Role.TO_START),))
    # The server keeps the two fields equal, except for what only the newer one can express.
    path = "spec.dataSourceRef" if value_at(body, "spec.dataSourceRef") else "spec.dataSource"
    name, kind, group, namespace = (
        text_at(body, f"{path}.{each}") for each in ("name", "kind", "apiGroup", "namespace")
    )
    if is_name(name) and kind:
        yield Reference(path, name, Role.OPTIONAL if is_bound else Role.TO_START, kind, group, namespace)


def pod_spec_fields(spec: Json, path: str) -> Iterator[Reference]:
    return named_in(spec, _OF_A_POD, path)


def is_of_a_pod(field: str) -> bool:
    """Whether a field belongs to a Pod template, and so is needed by the Pods rather than by its object."""
    _, _, within = field.partition(".template.spec.")
    return within.partition(".")[0].partition("[")[0] in _POD_SPEC_FIELDS


def named_in(body: Json, fields: tuple[NameField, ...], start: str = "") -> Iterator[Reference]:
    for pattern, resource, role in fields:
        pattern, _, last = pattern.rpartition(".")
        kind, _, group = resource.partition(".")
        for path, holder in mappings_at(body, pattern, start):
            name = text_at(holder, last)
            # A load balancer's controller may take a backend's port as the name of an action.
            port = value_at(holder, "port.number") or value_at(holder, "port.name")
            if is_name(name) and (kind, name) not in _ALWAYS_THERE and port != "use-annotation":
                yield Reference(
                    path if last == "name" else f"{path}.{last}",
                    name,
                    Role.OPTIONAL if holder.get("optional") is True else role,
                    kind,
                    group,
                    text_at(holder, "namespace"),
                    port=port if isinstance(port, int | str) else None,
                )
