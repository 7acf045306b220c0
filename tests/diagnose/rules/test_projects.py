"""Statuses as each project's controller writes them, by the source of the version that its rules name."""

from functools import partial

from tests.diagnose.rules.examples import body, check, conditions, table


def annotated(name, value="true"):
    return {"annotations": {name: value}}


certificate = partial(body, "Certificate.cert-manager.io", "Ready=True/Ready")
request = partial(body, "CertificateRequest.cert-manager.io", "Approved=True")
challenge = partial(body, "Challenge.acme.cert-manager.io", state="pending", processing=True)


@table(
    (certificate("Issuing=False/InvalidCertificate: expired"), "failed InvalidCertificate: expired"),
    (certificate("Issuing=False/Issued"), "ready Ready"),
    (request('Ready=False/Pending: Referenced "Issuer" not found'), "blocked Pending: not found"),
    (request("Ready=False/Pending: Failed to initialise vault client"), "failed Pending: vault"),
    (request("Ready=False/Pending: Waiting on certificate issuance"), "progressing Pending"),
    (challenge(presented=False, reason="no such zone"), "failed PresentError: no such zone"),
    (challenge(presented=True, reason="Error accepting challenge"), "progressing Pending: accepting"),
    (challenge(state=None, presented=False, processing=False), "progressing Queued"),
)
def test_cert_manager(manifest, expected):
    check(manifest, expected)


application = partial(body, "Application.argoproj.io", health={"status": "Healthy"})
workflow = partial(body, "Workflow.argoproj.io", phase="Running")
APPROVAL = {"type": "Suspend", "phase": "Running", "displayName": "approve"}


@table(
    (application(meta=annotated("argocd.argoproj.io/skip-reconcile")), "suspended NotReconciling"),
    (
        application(sourceHydrator={"currentOperation": {"phase": "Failed", "message": "no push"}}),
        "failed HydrationFailed: no push",
    ),
    (
        body("ApplicationSet.argoproj.io", "ResourcesUpToDate=True", "InvalidRolloutConfig=True"),
        "failed InvalidRolloutConfig",
    ),
    (workflow(nodes={"a": APPROVAL}), "suspended Suspended: approve"),
    (workflow(nodes={"a": APPROVAL | {"phase": "Succeeded"}}), "progressing Running"),
    (workflow(nodes={"a": APPROVAL}, phase="Failed"), "failed Failed"),
    (body("WorkflowArtifactGCTask.argoproj.io", spec={"a": 1}), "ready Exists"),
    (body("Sensor.argoproj.io", "Deployed=False/EventBusNotReady"), "blocked EventBusNotReady"),
    (body("Rollout.argoproj.io", phase="Paused", controllerPause=True), "progressing Resuming"),
)
def test_argo(manifest, expected):
    check(manifest, expected)


postgres = partial(body, "Cluster.postgresql.cnpg.io", phase="Cluster in healthy state")
pooler = partial(body, "Pooler.postgresql.cnpg.io")
EDITED = {"meta": {"generation": 2}, "observedGeneration": 1}


@table(
    (
        postgres(phase="Invalid cluster definition", phaseReason="size"),
        "failed InvalidClusterDefinition: size",
    ),
    (postgres("ConsistentSystemID=False/Mismatch"), "failed Mismatch"),
    (
        postgres("ConsistentSystemID=False/NotFound", phase="Setting up primary"),
        "progressing SettingUpPrimary",
    ),
    (
        postgres("SyncReplicationTopologySatisfied=False/InsufficientCrossDomainReplicas"),
        "blocked InsufficientCrossDomainReplicas",
    ),
    (postgres(meta=annotated("cnpg.io/fencedInstances", '["*"]')), "suspended Fenced"),
    (postgres(meta=annotated("cnpg.io/fencedInstances", "[]")), "ready Healthy"),
    (pooler(phase="failed", phaseReason="no image"), "failed Failed: no image"),
    (pooler(phase="inactive", phaseReason="no cluster"), "blocked Inactive: no cluster"),
    (pooler(phase="paused"), "suspended Paused"),
    (pooler(instances=1), "ready Exists"),
    (body("ScheduledBackup.postgresql.cnpg.io", error="bad schedule"), "failed Error: bad schedule"),
    (
        body("Database.postgresql.cnpg.io", applied=False, message="no owner", **EDITED),
        "failed NotApplied: owner",
    ),
    (body("Database.postgresql.cnpg.io", applied=True, **EDITED), "progressing Stale"),
    (body("DatabaseRole.postgresql.cnpg.io", message="waiting for the primary"), "progressing NotApplied"),
    (body("FailoverQuorum.postgresql.cnpg.io", method="ANY"), "ready Exists"),
)
def test_cloudnative_pg(manifest, expected):
    check(manifest, expected)


operation = partial(body, "Operation.ops.crossplane.io", "Synced=True")
cron = partial(body, "CronOperation.ops.crossplane.io", "Synced=True")
definition = partial(body, "ManagedResourceDefinition.apiextensions.crossplane.io")
provider = partial(body, "Provider.pkg.crossplane.io", "Installed=True")
UNHEALTHY = "Healthy=False/UnhealthyPackageRevision: Package revision health is"


@table(
    (operation("Succeeded=True/PipelineSuccess"), "ready PipelineSuccess"),
    (operation("Succeeded=False/PipelineError"), "failed PipelineError"),
    (operation("Succeeded=Unknown/PipelineRunning"), "progressing PipelineRunning"),
    (cron("Scheduling=True/ScheduleActive"), "ready ScheduleActive"),
    (cron("Scheduling=False/ScheduleInvalid"), "failed ScheduleInvalid"),
    (cron("Scheduling=False/SchedulePaused"), "suspended SchedulePaused"),
    (
        body("WatchOperation.ops.crossplane.io", "Synced=True", "Watching=True/WatchActive"),
        "ready WatchActive",
    ),
    (definition("Established=False/InactiveManagedResource"), "ready InactiveManagedResource"),
    (definition("Established=False/PendingManagedResource"), "failed PendingManagedResource"),
    (definition("Established=Unknown/PendingManagedResource"), "progressing PendingManagedResource"),
    (provider(f'{UNHEALTHY} "Unknown"'), "progressing UnhealthyPackageRevision"),
    (provider(f'{UNHEALTHY} "False" with message: no image'), "failed UnhealthyPackageRevision: no image"),
    (provider("Healthy=True", meta=annotated("crossplane.io/paused")), "suspended Paused"),
)
def test_crossplane(manifest, expected):
    check(manifest, expected)


machine = partial(body, "Machine.cluster.x-k8s.io", "Ready=True", phase="Running")
cluster = partial(body, "Cluster.cluster.x-k8s.io")
control_plane = partial(body, "KubeadmControlPlane.controlplane.cluster.x-k8s.io", "Available=True")
NO_PROBE = ("Available=False/NotAvailable", "RemoteConnectionProbe=False/ProbeFailed")


@table(
    (machine("NodeHealthy=True"), "ready Ready"),
    (machine("NodeHealthy=Unknown/NodeConditionsFailed"), "failed NodeConditionsFailed"),
    (machine("NodeHealthy=False/NodeNotFound"), "failed NodeNotFound"),
    (machine("NodeHealthy=False/NodeDeleted", phase="Deleting"), "progressing Deleting"),
    (machine("NodeHealthy=Unknown/ConnectionDown"), "unknown ConnectionDown"),
    (machine("HealthCheckSucceeded=False/UnhealthyNode"), "failed UnhealthyNode"),
    (machine("EtcdPodHealthy=False/Provisioning"), "progressing Provisioning"),
    (machine(phase="Provisioned"), "progressing Provisioned"),
    (control_plane("EtcdClusterHealthy=False/NotHealthy: NOSPACE"), "failed NotHealthy: NOSPACE"),
    (control_plane("EtcdClusterHealthy=False/NotHealthy", "ScalingUp=True"), "progressing ScalingUp"),
    (control_plane("MachinesReady=False/NotReady"), "progressing NotReady"),
    (cluster(*NO_PROBE, "ControlPlaneInitialized=False/NotInitialized"), "progressing NotInitialized"),
    (cluster(*NO_PROBE, "ControlPlaneInitialized=True"), "failed ProbeFailed"),
    (cluster("Available=True", "WorkerMachinesReady=False/NotReady"), "progressing NotReady"),
    (cluster("Available=True", "TopologyReconciled=False/MachinePoolsUpgradeDeferred"), "ready Available"),
    (cluster("Available=Unknown/InternalError"), "failed InternalError"),
    (cluster("Ready=True", "ControlPlaneInitialized=False/Waiting", controlPlaneReady=True), "ready Ready"),
    (cluster("Ready=True", "ControlPlaneInitialized=False/Waiting"), "progressing Waiting"),
    (cluster("Ready=True", meta=annotated("cluster.x-k8s.io/paused", "yes")), "suspended Paused"),
    (
        body("ClusterClass.cluster.x-k8s.io", "VariablesReady=True", "RefVersionsUpToDate=False"),
        "ready VariablesReady",
    ),
    (body("IPAddressClaim.ipam.cluster.x-k8s.io", "Ready=False/PoolExhausted"), "blocked PoolExhausted"),
    (body("IPAddress.ipam.cluster.x-k8s.io", spec={"prefix": 24}), "ready Exists"),
    (
        body("ExtensionConfig.runtime.cluster.x-k8s.io", "Discovered=False/NotDiscovered"),
        "failed NotDiscovered",
    ),
    (body("MachineHealthCheck.cluster.x-k8s.io", "Paused=True", expectedMachines=1), "suspended Paused"),
)
def test_cluster_api(manifest, expected):
    check(manifest, expected)


scaled = partial(body, "ScaledObject.keda.sh")


@table(
    (
        body("Kustomization.kustomize.toolkit.fluxcd.io", "Ready=False/HealthCheckCanceled"),
        "progressing HealthCheckCanceled",
    ),
    (body("HelmChart.source.toolkit.fluxcd.io", "Ready=False/NoSourceArtifact"), "blocked NoSourceArtifact"),
    (
        body(
            "GitRepository.source.toolkit.fluxcd.io",
            "Ready=False/NotFound",
            "IncludeUnavailable=True/NotFound",
        ),
        "blocked NotFound",
    ),
    (scaled("Ready=True", "HPAActive=False/FailedGetExternalMetric"), "blocked FailedGetExternalMetric"),
    (scaled("Ready=True", "HPAActive=True/ScalingDisabled"), "ready Ready"),
    (
        scaled(
            "Ready=False/TriggerError", "Paused=True", meta=annotated("autoscaling.keda.sh/paused-scale-in")
        ),
        "failed TriggerError",
    ),
    (body("CloudEventSource.eventing.keda.sh", "Ready=Unknown", "Active=True"), "ready Active"),
    (body("ExternalSecret.external-secrets.io", "Ready=True/SecretMissing"), "blocked SecretMissing"),
    (body("StrimziPodSet.core.strimzi.io", pods=3, readyPods=2), "progressing NotReady: 2 of 3"),
    (body("StrimziPodSet.core.strimzi.io", pods=3, readyPods=3), "ready Ready"),
    (body("KafkaTopic.kafka.strimzi.io", "Unmanaged=True"), "suspended Unmanaged"),
    (
        body("KafkaRebalance.kafka.strimzi.io", meta=annotated("strimzi.io/rebalance-template")),
        "ready Exists",
    ),
    (
        body(
            "KafkaMirrorMaker2.kafka.strimzi.io",
            "Ready=True",
            connectors=[{"tasks": [{"state": "RUNNING"}, {"state": "FAILED", "trace": "timeout"}]}],
        ),
        "failed TaskFailed: timeout",
    ),
    (body("ClusterDomainClaim.networking.internal.knative.dev", spec={"namespace": "a"}), "ready Exists"),
    (body("CiliumNetworkPolicy.cilium.io", spec={"ingress": []}), "ready Exists"),
    (body("ConfigurationState.metallb.io", result="Invalid", errorSummary="peer"), "failed Invalid: peer"),
)
def test_other_projects(manifest, expected):
    check(manifest, expected)


claim = partial(body, "PersistentVolumeClaim", phase="Bound")
SLOW = {"spec": {"replicas": 2, "minReadySeconds": 60}, "replicas": 2, "readyReplicas": 2}
ALL_READY = {"desiredNumberScheduled": 3, "updatedNumberScheduled": 3, "numberReady": 3}
ROLLED_BACK = {"currentRevision": "a", "updateRevision": "a", "updatedReplicas": 1, "availableReplicas": 2}
NO_HOST = conditions("Accepted=False/NoMatchingListenerHostname")


@table(
    (body("DaemonSet.apps", numberUnavailable=2, **ALL_READY), "progressing NotAvailable: 1 of 3"),
    (body("ReplicaSet.apps", **SLOW), "progressing NotAvailable: 0 of 2"),
    (body("StatefulSet.apps", availableReplicas=1, **SLOW), "progressing NotAvailable: 1 of 2"),
    (body("StatefulSet.apps", **SLOW, **ROLLED_BACK), "progressing Updating: 1 of 2"),
    (body("Job.batch", "SuccessCriteriaMet=True", succeeded=1), "progressing Completing"),
    (body("PodDisruptionBudget.policy", "DisruptionAllowed=False/SyncFailed", **EDITED), "failed SyncFailed"),
    (claim(modifyVolumeStatus={"status": "Pending"}), "blocked ModifyPending"),
    (claim(modifyVolumeStatus={"status": "Infeasible"}), "failed ModifyInfeasible"),
    (
        claim("Resizing=True", allocatedResourceStatuses={"storage": "ControllerResizeInfeasible"}),
        "failed ControllerResizeInfeasible",
    ),
    (body("Node", "Ready=True", "NetworkingReady=False/IPAMDNotReady"), "failed IPAMDNotReady"),
    (body("Node", "Ready=True", "FrequentKubeletRestart=True"), "failed FrequentKubeletRestart"),
    (body("Node", "Ready=True", "KernelReady=True", "XfsShutdown=False"), "ready Ready"),
    (body("PodCertificateRequest.certificates.k8s.io", "Issued=True"), "ready Issued"),
    (
        body(
            "Gateway.gateway.networking.k8s.io",
            "ResolvedRefs=False/ListenersNotResolved",
            listeners=[{"name": "tls", "conditions": conditions("ResolvedRefs=False/RefNotPermitted")}],
        ),
        "blocked RefNotPermitted: listener tls",
    ),
    (body("Gateway.gateway.networking.k8s.io", "Programmed=False/NoResources"), "blocked NoResources"),
    (
        body("XListenerSet.gateway.networking.x-k8s.io", "Accepted=False/ParentNotAccepted"),
        "blocked ParentNotAccepted",
    ),
    (
        body(
            "HTTPRoute.gateway.networking.k8s.io",
            parents=[{"parentRef": {"name": "a"}, "conditions": NO_HOST}],
        ),
        "blocked NoMatchingListenerHostname",
    ),
)
def test_kubernetes(manifest, expected):
    check(manifest, expected)


node_network = partial(body, "NodeNetwork.network.harvesterhci.io", "Ready=False")


@table(
    (node_network(spec={"type": "vlan"}), "ready Exists"),
    (node_network(spec={"type": "vlan", "nic": "eth1"}), "progressing NotReady"),
)
def test_harvester(manifest, expected):
    check(manifest, expected)
