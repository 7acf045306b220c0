"""What the reference fields of well-known projects name, and when their targets can be blamed."""

import pytest

from swcctl.diagnose.links.references import references
from tests.diagnose.rules.examples import body, object_of

X = {"name": "x"}
SNAPSHOT = {"dataSource": X | {"kind": "VolumeSnapshot", "apiGroup": "snapshot.storage.k8s.io"}}
SOLVER = {"solver": {"dns01": {"cloudflare": {"apiTokenSecretRef": X}}}}
ROUTE, FLUX = "HTTPRoute.gateway.networking.k8s.io", "Kustomization.kustomize.toolkit.fluxcd.io"
NO_PROJECT = "InvalidSpecError=True: Application referencing project x which does not exist"


def of(kind, *conditions, **spec):
    return body(kind, *conditions, spec=spec)


@pytest.mark.parametrize(
    ("manifest", "expected"),
    [
        (of("PersistentVolumeClaim", **SNAPSHOT), "TO_START VolumeSnapshot snapshot.storage.k8s.io"),
        (
            body("PersistentVolumeClaim", spec=SNAPSHOT, phase="Bound"),
            "OPTIONAL VolumeSnapshot snapshot.storage.k8s.io",
        ),
        (
            of("PersistentVolumeClaim", volumeAttributesClassName="x"),
            "TO_START VolumeAttributesClass storage.k8s.io",
        ),
        (of("PersistentVolumeClaim", volumeAttributesClassName="x", volumeName="v"), ""),
        (
            of(
                "ResourceClaim.resource.k8s.io", devices={"requests": [{"exactly": {"deviceClassName": "x"}}]}
            ),
            "NEEDED DeviceClass resource.k8s.io",
        ),
        (
            of("Pod", resourceClaims=[{"resourceClaimTemplateName": "x"}]),
            "TO_START ResourceClaimTemplate resource.k8s.io",
        ),
        (
            of("ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io", policyName="x"),
            "NEEDED ValidatingAdmissionPolicy admissionregistration.k8s.io",
        ),
        (of("VolumeSnapshotContent.snapshot.storage.k8s.io", volumeSnapshotRef=X), "OWNER"),
        (
            of("VolumeSnapshot.snapshot.storage.k8s.io", source={"persistentVolumeClaimName": "x"}),
            "TO_START PersistentVolumeClaim",
        ),
        (of(ROUTE, parentRefs=[X | {"kind": "Service", "group": "core"}]), "NEEDED Service"),
        (
            of("ListenerSet.gateway.networking.k8s.io", parentRef=X),
            "NEEDED Gateway gateway.networking.k8s.io",
        ),
        (
            of("Gateway.gateway.networking.k8s.io", tls={"backend": {"clientCertificateRef": X}}),
            "NEEDED Secret",
        ),
        (of("Challenge.acme.cert-manager.io", **SOLVER), "NEEDED"),
        (
            of("Challenge.acme.cert-manager.io", issuerRef={"kind": "ClusterIssuer"}, **SOLVER),
            "IF_MENTIONED cert-manager",
        ),
        (of("ClusterIssuer.cert-manager.io", ca={"secretName": "x"}), "IF_MENTIONED cert-manager"),
        (of("Workflow.argoproj.io", workflowTemplateRef=X), "IF_MENTIONED WorkflowTemplate argoproj.io"),
        (
            of("CronWorkflow.argoproj.io", workflowSpec={"workflowTemplateRef": X | {"clusterScope": True}}),
            "NEEDED ClusterWorkflowTemplate argoproj.io",
        ),
        (
            of("Rollout.argoproj.io", analysis={"templates": [{"templateName": "x", "clusterScope": True}]}),
            "IF_MENTIONED ClusterAnalysisTemplate argoproj.io",
        ),
        (of("Rollout.argoproj.io", strategy={"canary": {"stableService": "x"}}), "IF_MENTIONED Service"),
        (of("Rollout.argoproj.io", experiment={"specRef": "x"}), ""),
        (of("Sensor.argoproj.io", eventBusName="x"), "NEEDED EventBus argoproj.io"),
        (of("Application.argoproj.io", NO_PROJECT, project="x"), "NEEDED AppProject argoproj.io"),
        (of("Application.argoproj.io", project="x"), ""),
        (of("Pooler.postgresql.cnpg.io", cluster=X), "NEEDED Cluster postgresql.cnpg.io"),
        (
            of("Cluster.postgresql.cnpg.io", bootstrap={"initdb": {"sql": {"secretRefs": [X]}}}),
            "IF_MENTIONED",
        ),
        (of(FLUX, sourceRef=X | {"kind": "Bucket"}), "NEEDED Bucket source.toolkit.fluxcd.io"),
        (
            of(FLUX, healthChecks=[X | {"apiVersion": "apps/v1", "kind": "Deployment"}]),
            "APPLIED Deployment apps",
        ),
        (of(FLUX, healthChecks=[X | {"kind": "Deployment"}], kubeConfig={"a": 1}), ""),
        (
            of("Alert.notification.toolkit.fluxcd.io", providerRef=X),
            "NEEDED Provider notification.toolkit.fluxcd.io",
        ),
        (
            of("GitRepository.source.toolkit.fluxcd.io", include=[{"repository": X}]),
            "NEEDED GitRepository source.toolkit.fluxcd.io",
        ),
        (of("Subnet.ec2.aws.upbound.io", forProvider={"vpcIdRef": X}), "TO_START"),
        (of("Instance.rds.aws.upbound.io", forProvider={"passwordSecretRef": X}), "NEEDED"),
        (
            of(
                "Subnet.ec2.aws.upbound.io",
                forProvider={"vpcIdRef": X | {"policy": {"resolution": "Optional"}}},
            ),
            "OPTIONAL",
        ),
        (
            of(
                "Usage.protection.crossplane.io",
                by={"apiVersion": "a.test/v1", "kind": "B", "resourceRef": X},
            ),
            "NEEDED B a.test",
        ),
        (of("PushSecret.external-secrets.io", secretStoreRefs=[X]), "NEEDED SecretStore external-secrets.io"),
        (of("PushSecret.external-secrets.io", selector={"secret": X}), "NEEDED Secret"),
        (
            of("ExternalSecret.external-secrets.io", sourceRef={"generatorRef": X | {"kind": "Password"}}),
            "NEEDED Password generators.external-secrets.io",
        ),
        (of("IngressRoute.traefik.io", parentRefs=[X]), "NEEDED IngressRoute traefik.io"),
        (of("MariaDB.k8s.mariadb.com", rootPasswordSecretKeyRef=X | {"generate": True}), "OPTIONAL"),
        (of("ScaledObject.keda.sh", authenticationRef=X), "NEEDED TriggerAuthentication keda.sh"),
        (of("Trigger.eventing.knative.dev", broker="x"), "NEEDED Broker eventing.knative.dev"),
        (
            of("PingSource.sources.knative.dev", sink={"ref": X | {"apiVersion": "v1", "kind": "Service"}}),
            "NEEDED Service",
        ),
    ],
    ids=lambda each: each if isinstance(each, str) else each["kind"],
)
def test_the_role_kind_group_and_namespace_of_a_reference(manifest, expected):
    found = [each for each in references(object_of(manifest), manifest) if each.name == "x"]
    parts = [part for each in found for part in (each.role.name, each.kind, each.group, each.namespace)]
    assert " ".join(filter(None, parts)) == expected


@pytest.mark.parametrize("field", ["secretRef", "secretKeyRef"])
def test_a_text_beside_the_name_of_a_secret_is_a_key_of_it(field):
    def named(**spec):
        manifest = of("Login.example.com", **spec)
        return [each.name for each in references(object_of(manifest), manifest)]

    assert named(**{field: "password"}) == ["password"]
    assert named(**{field: "password"}, secretName="x") == ["x"]
