"""What discovery would say of a kind, where there is no server to ask: from a table, or from its CRD."""

from dataclasses import replace
from functools import lru_cache

from swcctl.model.kinds import Kind, guess_kind, split_api_version
from swcctl.model.objects import Object, Shape, Undecodable

# Each kind's name, and then its short names.
_NAMESPACED = {
    "v1": """ConfigMap,cm Endpoints,ep Event,ev LimitRange,limits PersistentVolumeClaim,pvc Pod,po PodTemplate
        ReplicationController,rc ResourceQuota,quota Secret Service,svc ServiceAccount,sa""",
    "apps/v1": "ControllerRevision DaemonSet,ds Deployment,deploy ReplicaSet,rs StatefulSet,sts",
    "autoscaling/v2": "HorizontalPodAutoscaler,hpa",
    "batch/v1": "CronJob,cj Job",
    "coordination.k8s.io/v1": "Lease",
    "discovery.k8s.io/v1": "EndpointSlice",
    "events.k8s.io/v1": "Event,ev",
    "networking.k8s.io/v1": "Ingress,ing NetworkPolicy,netpol",
    "policy/v1": "PodDisruptionBudget,pdb",
    "rbac.authorization.k8s.io/v1": "Role RoleBinding",
    "resource.k8s.io/v1": "ResourceClaim ResourceClaimTemplate",
    "storage.k8s.io/v1": "CSIStorageCapacity",
}
_CLUSTER_SCOPED = {
    "v1": "ComponentStatus,cs Namespace,ns Node,no PersistentVolume,pv",
    "admissionregistration.k8s.io/v1": """MutatingWebhookConfiguration ValidatingAdmissionPolicy
        ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration""",
    "apiextensions.k8s.io/v1": "CustomResourceDefinition,crd,crds",
    "apiregistration.k8s.io/v1": "APIService",
    "certificates.k8s.io/v1": "CertificateSigningRequest,csr",
    "flowcontrol.apiserver.k8s.io/v1": "FlowSchema PriorityLevelConfiguration",
    "networking.k8s.io/v1": "IngressClass IPAddress,ip ServiceCIDR",
    "node.k8s.io/v1": "RuntimeClass",
    "rbac.authorization.k8s.io/v1": "ClusterRole ClusterRoleBinding",
    "resource.k8s.io/v1": "DeviceClass ResourceSlice",
    "scheduling.k8s.io/v1": "PriorityClass,pc",
    "storage.k8s.io/v1": "CSIDriver CSINode StorageClass,sc VolumeAttachment VolumeAttributesClass,vac",
}
METRICS = "metrics.k8s.io"

BUILT_IN = (
    *(
        replace(guess_kind(api_version, name, namespaced=namespaced), short_names=tuple(short_names))
        for namespaced, table in ((True, _NAMESPACED), (False, _CLUSTER_SCOPED))
        for api_version, kinds in table.items()
        for name, *short_names in (each.split(",") for each in kinds.split())
    ),
    # The server calls these `pods` and `nodes`, which here would make `pods/web` fit two objects.
    Kind(METRICS, "PodMetrics", "podmetrics", "v1beta1", namespaced=True),
    Kind(METRICS, "NodeMetrics", "nodemetrics", "v1beta1"),
)
_BY_NAME = {(kind.group, kind.name): kind for kind in BUILT_IN}
CRD = _BY_NAME["apiextensions.k8s.io", "CustomResourceDefinition"]


@lru_cache(4096)
def kind_for(api_version: str, name: str, has_namespace: bool) -> Kind:
    """The Kind for an apiVersion and a name.

    The plural and scope of a kind that is not built in are guessed.
    """
    group, version = split_api_version(api_version)
    if kind := _BY_NAME.get((group, name)):
        return replace(kind, version=version)
    return guess_kind(api_version, name, namespaced=has_namespace)


@lru_cache
def built_in(name: str) -> Kind:
    """One of Kubernetes' own kinds. Of two with one name, the older."""
    return next(kind for kind in BUILT_IN if kind.name == name)


def with_short_names(kind: Kind) -> Kind:
    """The kind with its built-in short names, which a controller's own declaration of it omits."""
    known = _BY_NAME.get((kind.group, kind.name))
    return replace(kind, short_names=known.short_names) if known else kind


class _Names(Shape, frozen=True):
    kind: str
    plural: str
    short_names: tuple[str, ...] = ()


class _Spec(Shape, frozen=True):
    group: str
    scope: str
    names: _Names


class _Definition(Shape, frozen=True):
    spec: _Spec


def defined_by(crd: Object) -> Kind | None:
    """The kind that a CRD defines, with no version. None if the definition is incomplete, as a patch is."""
    try:
        spec = crd.read(_Definition).spec
    except Undecodable:
        return None
    names = spec.names
    if (spec.group, names.kind) in _BY_NAME:
        return None
    return Kind(spec.group, names.kind, names.plural, "", spec.scope == "Namespaced", names.short_names)
