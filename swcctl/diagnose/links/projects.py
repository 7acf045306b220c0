"""What the references of well-known projects mean, where the name of a field does not tell.

Each was read against the version that the project's health rules name.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from swcctl.diagnose.links.link import Reference, Role, is_name, mappings_at, text_at
from swcctl.diagnose.links.name_fields import NameField, named_in
from swcctl.model.kinds import Kind
from swcctl.model.objects import Json


class Meaning(NamedTuple):
    """What a reference field means."""

    kind: str = ""
    """The target's kind, when the reference gives none."""
    group: str | None = None
    """The API group of that kind."""
    role: Role | None = None
    is_of_one_group: bool = False
    """Whether any other kind that it gives is in that group too."""


_ARGO, _GATEWAY_API, _CNPG = "argoproj.io", "gateway.networking.k8s.io", "postgresql.cnpg.io"
_SNAPSHOTS, _SOURCES = "snapshot.storage.k8s.io", "source.toolkit.fluxcd.io"
_STORE = Meaning("SecretStore", "external-secrets.io", is_of_one_group=True)
_BACK = Meaning(role=Role.OWNER)
_ANYWHERE = {
    "issuerRef": Meaning("Issuer", "cert-manager.io", is_of_one_group=True),
    "parentRefs": Meaning("Gateway", _GATEWAY_API),
    "backendRefs": Meaning("Service", ""),
    "backendRef": Meaning("Service", ""),
    "certificateRefs": Meaning("Secret", ""),
    "scaleTargetRef": Meaning("Deployment", "apps"),
    "secretStoreRef": Meaning("SecretStore"),
    "gatewayClassName": Meaning("GatewayClass", _GATEWAY_API, Role.NEEDED),
    **dict.fromkeys(("claimRef", "consumerRef", "ownerRef", "parentRef"), _BACK),
    # The object's controller writes these, or reads them from somewhere else.
    **dict.fromkeys(
        ("writeConnectionSecretToRef", "privateKeySecretRef", "remoteRef"), Meaning(role=Role.OPTIONAL)
    ),
}
_OF_GATEWAYS = {"parentRef": Meaning("Gateway", _GATEWAY_API), "clientCertificateRef": Meaning("Secret", "")}
_BY_GROUP = {
    _ARGO: {
        **dict.fromkeys(("workflowTemplateRef", "templateRef"), Meaning("WorkflowTemplate", _ARGO)),
        "templateName": Meaning("AnalysisTemplate", _ARGO, Role.IF_MENTIONED),
    },
    "crossplane.io": {
        "functionRef": Meaning("Function", "pkg.crossplane.io"),
        "runtimeConfigRef": Meaning("DeploymentRuntimeConfig", "pkg.crossplane.io"),
    },
    "external-secrets.io": {
        **dict.fromkeys(("secretStoreRef", "secretStoreRefs", "storeRef"), _STORE),
        "generatorRef": Meaning("", "generators.external-secrets.io", is_of_one_group=True),
    },
    "toolkit.fluxcd.io": {
        **dict.fromkeys(("sourceRef", "chartRef"), Meaning("GitRepository", _SOURCES, is_of_one_group=True)),
        **dict.fromkeys(("valuesFrom", "substituteFrom"), Meaning("", "", is_of_one_group=True)),
        "providerRef": Meaning("Provider", "notification.toolkit.fluxcd.io"),
        "imageRepositoryRef": Meaning("ImageRepository", "image.toolkit.fluxcd.io"),
    },
    _GATEWAY_API: _OF_GATEWAYS,
    "gateway.networking.x-k8s.io": _OF_GATEWAYS,
    "keda.sh": {"authenticationRef": Meaning("TriggerAuthentication", "keda.sh", is_of_one_group=True)},
    "knative.dev": {"ref": Meaning(role=Role.NEEDED)},
    "traefik.io": {"parentRefs": Meaning("IngressRoute", "traefik.io")},
    _SNAPSHOTS: {"volumeSnapshotRef": _BACK},
    "groupsnapshot.storage.k8s.io": {"volumeGroupSnapshotRef": _BACK},
}
"""The meanings of fields, by the suffix of the referring object's API group."""

_ITS_CLUSTER = NameField("spec.cluster.name", f"Cluster.{_CNPG}")
_NAME_FIELDS = {
    ("Rollout", _ARGO): tuple(
        NameField(f"spec.strategy.{path}Service", "Service", Role.IF_MENTIONED)
        for path in ("canary.canary", "canary.stable", "blueGreen.active", "blueGreen.preview")
    ),
    ("Cluster", _CNPG): (
        NameField("spec.superuserSecret.name", "Secret", Role.IF_MENTIONED),
        NameField("spec.bootstrap.initdb.secret.name", "Secret", Role.IF_MENTIONED),
        NameField("spec.bootstrap.recovery.backup.name", f"Backup.{_CNPG}", Role.IF_MENTIONED),
    ),
    **{(name, _CNPG): (_ITS_CLUSTER,) for name in ("Pooler", "ScheduledBackup")},
    **{
        (name, _CNPG): (_ITS_CLUSTER._replace(role=Role.IF_MENTIONED),)
        for name in ("Backup", "Database", "DatabaseRole", "Publication", "Subscription")
    },
    ("ExternalSecret", "external-secrets.io"): (
        NameField("spec.target.template.templateFrom[].configMap.name", "ConfigMap"),
        NameField("spec.target.template.templateFrom[].secret.name", "Secret"),
    ),
    ("PushSecret", "external-secrets.io"): (NameField("spec.selector.secret.name", "Secret"),),
    ("GitRepository", _SOURCES): (NameField("spec.include[].repository.name", f"GitRepository.{_SOURCES}"),),
    ("Trigger", "eventing.knative.dev"): (NameField("spec.broker", "Broker.eventing.knative.dev"),),
    ("VolumeSnapshot", _SNAPSHOTS): (
        NameField("spec.source.persistentVolumeClaimName", "PersistentVolumeClaim", Role.TO_START),
        NameField("spec.source.volumeSnapshotContentName", f"VolumeSnapshotContent.{_SNAPSHOTS}"),
    ),
}
_HOMES = {"cert-manager.io": "cert-manager", "keda.sh": "keda"}
"""The namespace in which, by default, a project keeps what its cluster-wide kinds name."""


@cache
def meanings_in(group: str) -> dict[str, Meaning]:
    """The meanings of a group's reference fields, by field."""
    return _ANYWHERE | next((each for end, each in _BY_GROUP.items() if f".{group}".endswith(f".{end}")), {})


def project_fields(own: Kind, body: Json) -> Iterator[Reference]:
    """A project's references in fields that are not named like references."""
    yield from named_in(body, _NAME_FIELDS.get((own.name, own.group), ()))
    if own.group == _ARGO and own.name in ("Sensor", "EventSource"):
        name = text_at(body, "spec.eventBusName") or "default"
        if is_name(name):
            yield Reference("spec.eventBusName", name, Role.NEEDED, "EventBus", _ARGO)
    if own.group == _ARGO and is_name(name := text_at(body, "spec.project")):
        # A project is in Argo CD's own namespace, which may be another, so only its word counts.
        said = (text_at(each, "message") for _, each in mappings_at(body, "status.conditions[]"))
        if any(f"project {name} which does not exist" in each for each in said):
            yield Reference("spec.project", name, Role.NEEDED, "AppProject", _ARGO)


def as_its_project_means(own: Kind, body: Json, found: Reference) -> Reference:
    """Adjust a reference where the rest of the object changes its meaning."""
    if home := _home(own, body, found):
        # A flag may name another namespace, so an absence there is no fault by itself.
        found = found._replace(namespace=home)
        return _at_most(Role.IF_MENTIONED, found)
    if (own.name, own.group) == ("Workflow", _ARGO) and found.kind.endswith("WorkflowTemplate"):
        return _at_most(Role.IF_MENTIONED, found)  # It runs from a copy.
    if own.group == _CNPG and found.field.startswith("spec.bootstrap."):
        return _at_most(Role.IF_MENTIONED, found)
    if found.field.startswith(("spec.forProvider.", "spec.initProvider.")):
        # Crossplane copies a value from another managed resource once, and reads a Secret each time.
        is_read_again = found.field.lower().endswith(("secretref", "keyref"))
        return found if is_read_again else _at_most(Role.TO_START, found)
    return found


def _home(own: Kind, body: Json, found: Reference) -> str:
    is_cluster_wide = own.name.startswith("Cluster") or (
        own.name == "Challenge" and text_at(body, "spec.issuerRef.kind") == "ClusterIssuer"
    )
    is_a_login = not found.namespace and found.kind not in ("ClusterIssuer", "Gateway")
    return _HOMES.get(own.group.removeprefix("acme."), "") if is_cluster_wide and is_a_login else ""


def _at_most(role: Role, found: Reference) -> Reference:
    return found._replace(role=role) if found.role.value < role.value else found
