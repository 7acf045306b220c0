"""Small clusters of our own, each with its root causes and warnings. The answers are model-labelled."""

from tests.support.clusters import (
    CRASHING,
    NOW,
    RUNNING,
    UNREADY,
    deployment,
    env_from,
    event,
    exited,
    ingress,
    mounting,
    node,
    obj,
    pod,
    ready,
    service,
    waiting,
)

CREATING, PULLING = waiting("ContainerCreating"), waiting("ImagePullBackOff")
SECRET = mounting(secret={"secretName": "tls"})
OTHER_SECRET = obj("v1", "Secret", "unrelated")
DELETING = {"deletionTimestamp": NOW}
FLUX, CERTS = "kustomize.toolkit.fluxcd.io/v1", "cert-manager.io/v1"
GATEWAYS = "gateway.networking.k8s.io/v1"
DOWN = node(status={"conditions": [{"type": "Ready", "status": "Unknown", "reason": "NodeStatusUnknown"}]})


def widget(status=None, name="w", **spec):
    return obj("example.test/v1", "Widget", name, spec, status or ready(False, "Waiting"))


def kustomization(status, *ids, name="apps", **spec):
    inventory = {"inventory": {"entries": [{"id": each, "v": "v1"} for each in ids]}}
    return obj(FLUX, "Kustomization", name, spec, status | inventory)


def application(*resources, server="https://kubernetes.default.svc"):
    listed = [
        {"group": "apps", "kind": "Deployment", "namespace": "shop", "name": name} for name in resources
    ]
    status = {"health": {"status": "Degraded"}, "sync": {"status": "Synced"}, "resources": listed}
    return obj("argoproj.io/v1alpha1", "Application", "shop", {"destination": {"server": server}}, status)


def unschedulable(message, spec=None):
    body = pod("p", spec={**(spec or {}), "nodeName": None})
    return body | {"status": {"phase": "Pending", **ready(False, "Unschedulable", message, "PodScheduled")}}


def job(name, passed, owner, made):
    status = ready(type="Complete") if passed else ready(reason="BackoffLimitExceeded", type="Failed")
    body = obj("batch/v1", "Job", name, {}, status, owner=owner, creationTimestamp=made)
    container, phase = (exited(0, "Completed"), "Succeeded") if passed else (exited(1), "Failed")
    return [body, pod(f"{name}-x", container, phase=phase, owner=body)]


def route(backend, status):
    spec = {"parentRefs": [{"name": "edge"}], "rules": [{"backendRefs": [{"name": backend, "port": 80}]}]}
    parents = {"parents": [{"parentRef": {"name": "edge"}, **status}]}
    return [
        obj(GATEWAYS, "HTTPRoute", "r", spec, parents),
        obj(GATEWAYS, "Gateway", "edge", {}, ready(type="Programmed")),
    ]


CLAIM = mounting(persistentVolumeClaim={"claimName": "data"})
PENDING_CLAIM = obj("v1", "PersistentVolumeClaim", "data", {}, {"phase": "Pending"})
STATEFUL = obj("apps/v1", "StatefulSet", "db", {"replicas": 1}, {"replicas": 0, "observedGeneration": 1})
WEBHOOK = (
    'failed calling webhook "a.b": failed to call webhook: Post "https://hook.shop.svc:443/v": no endpoints'
)

EARLIER = "2025-01-01T00:00:00Z"
ARGO, KEDA = "argoproj.io/v1alpha1", "keda.sh/v1alpha1"
NO_NETWORK = node(status=ready(False, "KubeletNotReady", "network not ready: reason:NetworkPluginNotReady"))
ON_HOST = {"hostNetwork": True}
FULL_DISK = node(status=ready(True, "KubeletHasDiskPressure", type="DiskPressure")) | {
    "spec": {"taints": [{"key": "node.kubernetes.io/disk-pressure", "effect": "NoSchedule"}]}
}
TAINTED = "0/3 nodes are available: 1 node(s) had untolerated taint {node.kubernetes.io/disk-pressure: }"
LATE_CLAIM = obj("v1", "PersistentVolumeClaim", "data", {"storageClassName": "late"}, {"phase": "Pending"})
LATE_CLASS = obj("storage.k8s.io/v1", "StorageClass", "late", namespace=None) | {
    "provisioner": "disks.example.test",
    "volumeBindingMode": "WaitForFirstConsumer",
}
TWO_STARTING = deployment("web", CREATING, CREATING)
NAMED_PORT = {"containers": [{"name": "app", "ports": [{"name": "http", "containerPort": 8080}]}]}


def rollout(phase, *analyses):
    """Each analysis is a Pod template's hash and a phase. The present hash is `new`."""
    top = obj(ARGO, "Rollout", "api", {}, {"phase": phase, "currentPodHash": "new"})
    return [
        top,
        *(
            obj(
                ARGO,
                "AnalysisRun",
                f"api-{hash}-1",
                {},
                {"phase": result},
                owner=top,
                labels={"rollouts-pod-template-hash": hash},
            )
            for hash, result in analyses
        ),
    ]


def backup(name, phase, made):
    labels = {"velero.io/schedule-name": name.partition("-")[0]}
    return obj("velero.io/v1", "Backup", name, {}, {"phase": phase}, labels=labels, creationTimestamp=made)


def autoscaler(**more):
    spec = {"scaleTargetRef": {"kind": "Deployment", "name": "web"}}
    status = ready(False, "ScalingDisabled", type="ScalingActive")
    return obj("autoscaling/v2", "HorizontalPodAutoscaler", "h", spec, status, **more)


def sending_to(port):
    return service("web") | {
        "spec": {"selector": {"app": "web"}, "ports": [{"port": 80, "targetPort": port}]}
    }


def restarted(times, at, *, container=RUNNING):
    """With a Lease that dates the dump."""
    last = {"terminated": {"reason": "OOMKilled", "exitCode": 137, "finishedAt": at}}
    lease = obj("coordination.k8s.io/v1", "Lease", "one", {"renewTime": NOW})
    return [*deployment("web", container | {"restartCount": times, "lastState": last}), lease]


def configured(*others):
    settings = obj("example.test/v1", "WidgetConfig", "c", {"secretRef": {"name": "login"}})
    return [widget(ready(False, "Error"), widgetConfigRef={"name": "c"}), settings, *others]


# The first object is explained. Each case gives its root causes, and then its warnings.
CASES = {
    "a Node that is down accounts for all its Pods": (
        [*deployment("web", UNREADY, CRASHING), DOWN],
        ["Node/one"],
        [],
    ),
    "a Node that is only cordoned does not": (
        [*deployment("web", CRASHING), node() | {"spec": {"unschedulable": True}}],
        ["Pod/web-1-0"],
        [],
    ),
    "a Pod that is starting beside one that crashes": (
        deployment("web", CREATING, CRASHING),
        ["Pod/web-1-1"],
        [],
    ),
    "an absent ConfigMap": (
        deployment("web", waiting("CreateContainerConfigError"), spec=env_from(configMapRef={"name": "app"})),
        ["ConfigMap/app"],
        [],
    ),
    "an absent key": (
        [
            *deployment(
                "web",
                waiting("CreateContainerConfigError", "couldn't find key URL in ConfigMap shop/app"),
                spec=env_from(configMapRef={"name": "app"}),
            ),
            obj("v1", "ConfigMap", "app"),
        ],
        ["ConfigMap/app"],
        [],
    ),
    "an absent pull secret": (
        deployment("web", PULLING, spec={"imagePullSecrets": [{"name": "registry"}]}),
        ["Secret/registry"],
        [],
    ),
    "an absent pull secret that was not needed": (
        deployment("web", RUNNING, spec={"imagePullSecrets": [{"name": "registry"}]}),
        [],
        [],
    ),
    "an absent Secret does not account for a crash": (
        deployment("web", CRASHING, spec=SECRET),
        ["Pod/web-1-0"],
        ["Secret/tls"],
    ),
    "a running Deployment whose Secret is gone": (
        deployment("web", RUNNING, spec=SECRET),
        [],
        ["Secret/tls"],
    ),
    "one that is scaled to zero needs nothing": (deployment("web", spec=SECRET), [], []),
    "an optional Secret": (
        deployment("web", RUNNING, spec=mounting(secret={"secretName": "x", "optional": True})),
        [],
        [],
    ),
    "a Secret that a Certificate has yet to write": (
        [
            *deployment("web", CREATING, spec=SECRET),
            obj(
                CERTS,
                "Certificate",
                "c",
                {"secretName": "tls", "issuerRef": {"name": "ca"}},
                ready(False, "DoesNotExist"),
            ),
            obj(CERTS, "Issuer", "ca", {}, ready(False, "ErrGetKeyPair")),
        ],
        ["Issuer/ca"],
        [],
    ),
    "a dump that lacks the ReplicaSets": (
        [each for each in deployment("web", CRASHING) if each["kind"] != "ReplicaSet"],
        ["Pod/web-1-0"],
        [],
    ),
    "an evicted Pod that has been replaced": (
        [*deployment("web", UNREADY), pod("old", exited(137), phase="Failed", owner=deployment("web")[1])],
        ["Pod/web-1-0"],
        [],
    ),
    "the child of an earlier namesake": (
        [widget(), pod("p", CRASHING, owner=widget() | {"metadata": {"name": "w", "uid": "earlier"}})],
        ["Widget/w"],
        [],
    ),
    "an operator's child": ([widget(), *deployment("web", CRASHING, owner=widget())], ["Pod/web-1-0"], []),
    "the child of an operator that says it is ready": (
        [widget(ready()), *deployment("web", CRASHING, owner=widget())],
        [],
        ["Pod/web-1-0"],
    ),
    "a Job that failed before the last one passed": (
        [
            widget(),
            *job("run-1", False, widget(), "2025-01-01T00:00:00Z"),
            *job("run-2", True, widget(), NOW),
        ],
        ["Widget/w"],
        [],
    ),
    "a Job that failed, beside another that passed": (
        [
            widget(),
            *job("migrate-1", False, widget(), "2025-01-01T00:00:00Z"),
            *job("seed-1", True, widget(), NOW),
        ],
        ["Pod/migrate-1-x"],
        [],
    ),
    "a Pod that waits for its claim": (
        [unschedulable("pod has unbound immediate PersistentVolumeClaims", CLAIM), PENDING_CLAIM],
        ["PersistentVolumeClaim/data"],
        [],
    ),
    "a claim that waits for its Pod": (
        [unschedulable("1 Insufficient cpu", CLAIM), PENDING_CLAIM],
        ["Pod/p"],
        [],
    ),
    "a quota that only an Event names": (
        [
            STATEFUL,
            event(STATEFUL, "FailedCreate", "pods is forbidden: exceeded quota: small, requested: pods=1"),
            obj("v1", "ResourceQuota", "small"),
        ],
        ["ResourceQuota/small"],
        [],
    ),
    "an admission webhook with no ready Pod": (
        [STATEFUL, event(STATEFUL, "FailedCreate", WEBHOOK), service("hook"), *deployment("hook", CRASHING)],
        ["Pod/hook-1-0"],
        [],
    ),
    "an Ingress whose Service is absent": ([ingress("web", "gone")], [], ["Service/gone"]),
    "an Ingress that asks for another port": (
        [ingress("web", "web", 8080), service("web"), *deployment("web", RUNNING)],
        [],
        ["Service/web"],
    ),
    "a Service with no ready Pod": (
        [ingress("web", "web"), service("web"), *deployment("web", UNREADY)],
        [],
        ["Pod/web-1-0"],
    ),
    "a Service with one ready Pod": ([service("web"), *deployment("web", RUNNING, CRASHING)], [], []),
    "a Service in a dump that lacks Pods": ([service("web"), deployment("web", RUNNING)[0]], [], []),
    "a Service whose Deployment is scaled to zero": (
        [service("web"), *deployment("web")],
        [],
        ["Service/web"],
    ),
    "a budget": (
        [
            obj(
                "policy/v1",
                "PodDisruptionBudget",
                "b",
                {"selector": {"matchExpressions": [{"key": "app", "operator": "In", "values": ["web"]}]}},
                {
                    "currentHealthy": 0,
                    "desiredHealthy": 1,
                    "expectedPods": 1,
                    **ready(False, "InsufficientPods", type="DisruptionAllowed"),
                },
            ),
            *deployment("web", CRASHING),
            *deployment("other", CRASHING),
        ],
        ["Pod/web-1-0"],
        [],
    ),
    "an autoscaler's target": (
        [
            obj(
                "autoscaling/v2",
                "HorizontalPodAutoscaler",
                "h",
                {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "gone"}},
                ready(False, "FailedGetScale", type="AbleToScale"),
            )
        ],
        ["Deployment/gone"],
        [],
    ),
    "a route's backend": (
        route("gone", ready(False, "BackendNotFound", 'service "gone" not found', "ResolvedRefs")),
        ["Service/gone"],
        [],
    ),
    "an ExternalSecret's store": (
        [
            obj(
                "external-secrets.io/v1",
                "ExternalSecret",
                "e",
                {"secretStoreRef": {"name": "vault"}, "data": [{"remoteRef": {"key": "k"}}]},
                ready(False, "SecretSyncedError"),
            ),
            obj("external-secrets.io/v1", "SecretStore", "vault", {}, ready(False, "InvalidProviderConfig")),
        ],
        ["SecretStore/vault"],
        [],
    ),
    "a Kustomization that waits for what it applied": (
        [
            kustomization(
                ready(False, "HealthCheckFailed", "timeout waiting for: [Deployment/shop/web]"),
                "shop_web_apps_Deployment",
                "shop_other_apps_Deployment",
                "shop_apps_kustomize.toolkit.fluxcd.io_Kustomization",
            ),
            *deployment("web", CRASHING),
            *deployment("other", CRASHING),
        ],
        ["Pod/web-1-0"],
        [],
    ),
    "one that cannot be built": (
        [
            kustomization(ready(False, "BuildFailed", "bad patch"), "shop_web_apps_Deployment"),
            *deployment("web", CRASHING),
        ],
        ["Kustomization/apps"],
        [],
    ),
    "a HelmRelease, by its labels": (
        [
            obj(
                "helm.toolkit.fluxcd.io/v2",
                "HelmRelease",
                "r",
                {"values": {"secretRef": {"name": "x"}}},
                ready(False, "InstallFailed", "context deadline exceeded"),
            ),
            *deployment(
                "web",
                CRASHING,
                labels={"helm.toolkit.fluxcd.io/name": "r", "helm.toolkit.fluxcd.io/namespace": "shop"},
            ),
        ],
        ["Pod/web-1-0"],
        [],
    ),
    "an Argo CD Application": (
        [application("web", "fine"), *deployment("web", CRASHING), *deployment("fine", RUNNING)],
        ["Pod/web-1-0"],
        [],
    ),
    "one that deploys to another cluster": (
        [application("web", server="https://far.example"), *deployment("web", CRASHING)],
        ["Application/shop"],
        [],
    ),
    "a reference back is no cycle": (
        [
            widget(gadgetRef={"name": "g"}),
            obj("example.test/v1", "Gadget", "g", {"widgetRef": {"name": "w"}}, ready(False, "Broken")),
        ],
        ["Gadget/g"],
        [],
    ),
    "a Secret that the object writes": (
        [widget(writeConnectionSecretToRef={"name": "out"}), OTHER_SECRET],
        ["Widget/w"],
        [],
    ),
    "a Secret that it reads": ([widget(passwordSecretRef={"name": "in"}), OTHER_SECRET], ["Secret/in"], []),
    "the same, in a dump with no Secrets": (
        [widget(passwordSecretRef={"name": "in"})],
        ["Widget/w"],
        ["Secret/in"],
    ),
    "a Pod that cannot end on a Node that is down": ([pod("p", **DELETING), DOWN], ["Node/one"], []),
    "a volume that is still claimed": (
        [
            obj(
                "v1",
                "PersistentVolume",
                "v",
                {"claimRef": {"name": "data", "namespace": "shop"}},
                {"phase": "Bound"},
                namespace=None,
                finalizers=["kubernetes.io/pv-protection"],
                **DELETING,
            ),
            obj("v1", "PersistentVolumeClaim", "data", {}, {"phase": "Bound"}),
        ],
        ["PersistentVolumeClaim/data"],
        [],
    ),
    "the analysis of an earlier rollout": (
        rollout("Degraded", ("old", "Error"), ("new", "Failed")),
        ["AnalysisRun/api-new-1"],
        [],
    ),
    "the network plugin that a Node waits for": (
        [
            pod("p", CREATING),
            NO_NETWORK,
            pod("cni", CRASHING, ON_HOST | mounting(hostPath={"path": "/etc/cni/net.d"})),
            pod("exporter", CRASHING, ON_HOST),
        ],
        ["Pod/cni"],
        [],
    ),
    "a Node that has no network plugin at all": ([pod("p", CREATING), NO_NETWORK], ["Node/one"], []),
    "a Node that is down accounts for a Pod on its network too": (
        [pod("p", CRASHING, ON_HOST), DOWN],
        ["Node/one"],
        [],
    ),
    "a Node whose pressure keeps a Pod off": ([unschedulable(TAINTED), FULL_DISK], ["Node/one"], []),
    "the same, from a scheduler that names no taint": (
        [unschedulable("0/1 nodes are available: 1 node(s) had untolerated taint(s)."), FULL_DISK],
        ["Node/one"],
        [],
    ),
    "the same, when the other Nodes are too small": (
        [unschedulable(f"{TAINTED}, 2 Insufficient cpu."), FULL_DISK],
        ["Pod/p"],
        [],
    ),
    "a claim whose Pod cannot be scheduled": (
        [LATE_CLAIM, LATE_CLASS, unschedulable("1 Insufficient cpu", CLAIM)],
        ["Pod/p"],
        [],
    ),
    "a claim for which no Node has a volume": (
        [LATE_CLAIM, LATE_CLASS, unschedulable("1 node(s) didn't find available persistent volumes", CLAIM)],
        ["PersistentVolumeClaim/data"],
        [],
    ),
    "a quota that the dump left out": (
        [STATEFUL, event(STATEFUL, "FailedCreate", "pods is forbidden: exceeded quota: small")],
        ["ResourceQuota/small"],
        [],
    ),
    "two Pods that cannot start, for two reasons": (
        [
            *TWO_STARTING,
            event(TWO_STARTING[2], "FailedAttachVolume", "Multi-Attach error"),
            event(TWO_STARTING[3], "FailedCreatePodSandBox", "no IP address"),
        ],
        ["Pod/web-1-0", "Pod/web-1-1"],
        [],
    ),
    "the Secret of an object that only holds settings": (configured(OTHER_SECRET), ["Secret/login"], []),
    "the same, when it is there": (configured(obj("v1", "Secret", "login")), ["Widget/w"], []),
    "a trigger's Secret": (
        [
            obj(
                KEDA, "ScaledObject", "s", {"triggers": [{"authenticationRef": {"name": "a"}}]}, ready(False)
            ),
            obj(KEDA, "TriggerAuthentication", "a", {"secretTargetRef": [{"name": "queue"}]}),
            obj(KEDA, "ClusterTriggerAuthentication", "other", {}, namespace=None),
            OTHER_SECRET,
        ],
        ["Secret/queue"],
        [],
    ),
    "a port name that no container has": (
        [sending_to("web"), *deployment("web", RUNNING, spec=NAMED_PORT)],
        [],
        ["Service/web"],
    ),
    "a Service whose autoscaler will not wake its Deployment": (
        [service("web"), *deployment("web"), autoscaler()],
        [],
        ["Service/web"],
    ),
    "a ready Pod that keeps crashing": (restarted(40, "2025-12-31T23:59:00Z"), [], ["Pod/web-1-0"]),
    "a cycle": (
        [
            kustomization(ready(False, "DependencyNotReady"), name=name, dependsOn=[{"name": other}])
            for name, other in ("ab", "ba")
        ],
        ["Kustomization/a"],
        [],
    ),
}

# Each of these gets one line from `triage`.
SOUND = {
    "analyses that a Rollout got over": rollout("Healthy", ("old", "Failed"), ("new", "Error")),
    "a backup that failed before the last one passed": [
        backup("daily-1", "PartiallyFailed", EARLIER),
        backup("daily-2", "Completed", NOW),
    ],
    "a claim that no Pod uses yet": [LATE_CLAIM, LATE_CLASS],
    "the same, told by its Event": [
        LATE_CLAIM,
        event(LATE_CLAIM, "WaitForFirstConsumer", "waiting for first consumer") | {"type": "Normal"},
    ],
    "a Deployment that KEDA has put at zero": [
        service("web"),
        *deployment("web"),
        obj(KEDA, "ScaledObject", "s", {"scaleTargetRef": {"name": "web"}}, ready()),
    ],
    "one that another controller's autoscaler has": [
        service("web"),
        *deployment("web"),
        autoscaler(owner=widget()),
    ],
    "one that its ready owner has": [widget(ready()), service("web"), *deployment("web", owner=widget())],
    "an operator's Service for replicas that it has none of": [
        widget(ready()),
        service("replicas", owner=widget()),
    ],
    "an idle Knative Service": [
        obj(
            "networking.internal.knative.dev/v1alpha1",
            "ServerlessService",
            "s",
            {"mode": "Proxy"},
            ready("Unknown", "NoHealthyBackends"),
        )
    ],
    "a port name that a container has": [sending_to("http"), *deployment("web", RUNNING, spec=NAMED_PORT)],
    "crashes of long ago": restarted(40, EARLIER),
    "one crash a minute ago": restarted(1, "2025-12-31T23:59:00Z"),
    "a suspended CronJob": [obj("batch/v1", "CronJob", "c", {"suspend": True}, {})],
}
