import json

from tests.diagnose.checks.case import Found, broken, crash, patched, reported, sound
from tests.support.clusters import (
    CRASHING,
    CREATING,
    PULLING,
    RUNNING,
    UNREADY,
    app,
    deployment,
    env_from,
    event,
    ingress,
    kustomization,
    mounting,
    obj,
    pod,
    ready,
    service,
    waiting,
    widget,
)

CERTS, KEDA, GATEWAYS = "cert-manager.io/v1", "keda.sh/v1alpha1", "gateway.networking.k8s.io/v1"
TLS, OTHER_SECRET = mounting(secret={"secretName": "tls"}), obj("v1", "Secret", "unrelated")
TEMPLATE = "spec.template.spec"
NO_TLS = Found("reference/absent", "Secret/tls", f"{TEMPLATE}.volumes[0].secret.secretName", "get secrets")
WAITING = reported("Widget/w", "events --for widget.example.test/w --watch")
PULL_SECRET = {"imagePullSecrets": [{"name": "registry"}]}
INGRESS = "ingress.networking.k8s.io/web"
NO_ACCOUNT = 'error looking up service account shop/robot: serviceaccount "robot" not found'
UNMOUNTED = deployment("web", CREATING, spec=TLS)
AWAITING_A_CERTIFICATE = [
    *UNMOUNTED,
    event(UNMOUNTED[2], "FailedMount", 'MountVolume.SetUp failed for volume "v" : secret "tls" not found'),
    obj(
        CERTS,
        "Certificate",
        "c",
        {"secretName": "tls", "issuerRef": {"name": "ca"}},
        ready(False, "DoesNotExist"),
    ),
    obj(CERTS, "Issuer", "ca", {}, ready(False, "ErrGetKeyPair")),
]


def route(backend, status, **more):
    rules = [{"backendRefs": [{"name": backend, "port": 80, **more}]}]
    parents = {"parents": [{"parentRef": {"name": "edge"}, **status}]}
    return [
        obj(GATEWAYS, "HTTPRoute", "r", {"parentRefs": [{"name": "edge"}], "rules": rules}, parents),
        obj(GATEWAYS, "Gateway", "edge", {}, ready(type="Programmed")),
    ]


def configured(*others):
    settings = obj("example.test/v1", "WidgetConfig", "c", {"secretRef": {"name": "login"}})
    return [widget(ready(False, "Error"), widgetConfigRef={"name": "c"}), settings, *others]


def beside_an_unready_sidecar():
    needs = app(envFrom=[{"secretRef": {"name": "login"}}])["containers"]
    spec = {"containers": [{"name": "proxy", "image": "proxy:1"}, *needs]}
    body = pod("p", waiting("CreateContainerConfigError", 'secret "login" not found'), spec)
    body["status"]["containerStatuses"].insert(0, {"name": "proxy", **UNREADY})
    return [body]


def refused(message, **spec):
    top, replicas, _ = deployment("web", CREATING, spec=spec)
    said = f'pods "web-1-" is forbidden: {message}'
    status = {"replicas": 0, **ready(True, "FailedCreate", said, "ReplicaFailure")}
    return [top | {"status": status}, replicas | {"status": status}]


def after_a_revision_with(spec, objects):
    earlier = deployment("web", spec=spec)[1]
    earlier["metadata"] |= {"name": "web-0", "uid": "web-0"}
    return [*objects, earlier]


def set_in_the_template(name, field, value):
    patch = json.dumps({"spec": {"template": {"spec": {field: value}}}}, separators=(",", ":"))
    step = f"patch deployments.apps/web -n shop --type merge -p '{patch}'"
    return Found("reference/absent", name, f"{TEMPLATE}.{field}", step)


def asking_for(port):
    asker, asked = ingress("web", "web"), service("web")
    asker["spec"]["rules"][0]["http"]["paths"][0]["backend"]["service"]["port"] = port
    asked["spec"]["ports"] = [{"name": "admin", "port": 81}, {"name": "http", "port": 80, "targetPort": 8080}]
    return [asker, asked, *deployment("web", RUNNING)]


def port_mended(by, port):
    field = f"spec.rules[0].http.paths[0].backend.service.port.{by}"
    return patched("reference/absent-port", "Service/web", INGRESS, field, port)


CASES = [
    sound(
        "reference/absent",
        "a manifest that binds one of Kubernetes' own roles",
        [
            {
                "apiVersion": "rbac.authorization.k8s.io/v1",
                "kind": "RoleBinding",
                "metadata": {"name": "readers", "namespace": "shop"},
                "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"},
            }
        ],
    ),
    broken(
        "a ConfigMap that the kubelet says is absent",
        deployment(
            "web",
            waiting("CreateContainerConfigError", 'configmap "app" not found'),
            spec=env_from(configMapRef={"name": "app"}),
        ),
        Found(
            "reference/absent",
            "ConfigMap/app",
            f"{TEMPLATE}.containers[0].envFrom[0].configMapRef.name",
            "get configmaps",
        ),
    ),
    broken(
        "an unready sidecar hides no absent Secret",
        beside_an_unready_sidecar(),
        Found(
            "reference/absent", "Secret/login", "spec.containers[1].envFrom[0].secretRef.name", "get secrets"
        ),
    ),
    broken(
        "an absent pull secret",
        [*deployment("web", PULLING, spec=PULL_SECRET), OTHER_SECRET],
        Found(
            "reference/absent",
            "Secret/registry",
            f"{TEMPLATE}.imagePullSecrets[0].name",
            "create secret docker-registry registry --from-file=.dockerconfigjson=config.json",
        ),
    ),
    broken(
        "an absent pull secret does not account for an absent tag",
        [*deployment("web", waiting("ErrImagePull", "app:1: not found"), spec=PULL_SECRET), OTHER_SECRET],
        Found("image/not-found", "Pod/web-1-0", f"{TEMPLATE}.containers[0].image", "edit deployment/web"),
    ),
    broken(
        "an absent service account",
        refused(NO_ACCOUNT, serviceAccountName="robot"),
        Found(
            "reference/absent",
            "ServiceAccount/robot",
            f"{TEMPLATE}.serviceAccountName",
            "create serviceaccount robot",
        ),
    ),
    broken(
        "the same, where the revision before named another",
        after_a_revision_with({"serviceAccountName": "web"}, refused(NO_ACCOUNT, serviceAccountName="robot")),
        set_in_the_template("ServiceAccount/robot", "serviceAccountName", "web"),
    ),
    broken(
        "an absent priority class, in a dump with none",
        refused("no PriorityClass with name high was found", priorityClassName="high"),
        Found(
            "reference/absent",
            "PriorityClass/high",
            f"{TEMPLATE}.priorityClassName",
            "get priorityclasses.scheduling.k8s.io",
        ),
    ),
    broken(
        "a runtime class with two letters swapped",
        [
            *refused('pod rejected: RuntimeClass "kaat" not found', runtimeClassName="kaat"),
            obj("node.k8s.io/v1", "RuntimeClass", "kata", namespace=None),
        ],
        set_in_the_template("RuntimeClass/kaat", "runtimeClassName", "kata"),
    ),
    broken(
        "a slip in a claim, which takes no patch",
        [
            obj("v1", "PersistentVolumeClaim", "c", {"storageClassName": "fats"}, {"phase": "Pending"}),
            obj("storage.k8s.io/v1", "StorageClass", "fast", namespace=None),
        ],
        Found(
            "reference/absent",
            "StorageClass/fats",
            "spec.storageClassName",
            "get persistentvolumeclaim/c -o yaml",
            "Did you mean storageclass/fast?",
        ),
    ),
    broken(
        "a slip in a volume's ConfigMap",
        [
            *deployment("web", RUNNING, spec=mounting(configMap={"name": "setting"})),
            obj("v1", "ConfigMap", "settings"),
        ],
        warnings=[
            patched(
                "reference/absent",
                "ConfigMap/setting",
                "deployment/web",
                f"{TEMPLATE}.volumes[0].configMap.name",
                "settings",
            )
        ],
    ),
    sound(
        "reference/absent",
        "one that was not needed",
        [*deployment("web", RUNNING, spec=PULL_SECRET), OTHER_SECRET],
    ),
    broken(
        "an absent Secret does not account for a crash",
        [*deployment("web", CRASHING, spec=TLS), OTHER_SECRET],
        crash(),
        warnings=[NO_TLS],
    ),
    broken(
        "a running Deployment whose Secret is gone",
        [*deployment("web", RUNNING, spec=TLS), OTHER_SECRET],
        warnings=[NO_TLS],
    ),
    sound("reference/absent", "the same, in a dump with no Secrets", deployment("web", RUNNING, spec=TLS)),
    sound(
        "reference/absent",
        "what is scaled to zero needs nothing",
        [*deployment("web", spec=TLS), OTHER_SECRET],
    ),
    sound(
        "reference/absent",
        "an optional Secret",
        [
            *deployment("web", RUNNING, spec=mounting(secret={"secretName": "x", "optional": True})),
            OTHER_SECRET,
        ],
    ),
    broken(
        "a Secret that a Certificate has yet to write",
        AWAITING_A_CERTIFICATE,
        reported("Issuer/ca", "logs deployment/cert-manager --tail=100 -n cert-manager"),
    ),
    broken(
        "an Ingress whose Service is absent",
        [ingress("web", "gone"), service("web"), *deployment("web", RUNNING)],
        warnings=[
            Found(
                "reference/absent",
                "Service/gone",
                "spec.rules[0].http.paths[0].backend.service.name",
                "get services",
            )
        ],
    ),
    broken(
        "an Ingress that asks for another port",
        [ingress("web", "web", 8080), service("web"), *deployment("web", RUNNING)],
        warnings=[port_mended("number", 80)._replace(words="it has 80 (http)")],
    ),
    broken(
        "an Ingress that asks for a port's target",
        asking_for({"number": 8080}),
        warnings=[port_mended("number", 80)],
    ),
    broken("a port's name with a slip", asking_for({"name": "htpp"}), warnings=[port_mended("name", "http")]),
    broken(
        "a port that is like neither of two",
        asking_for({"number": 443}),
        warnings=[port_mended("number", None)._replace(step=f"edit {INGRESS}")],
    ),
    sound(
        "reference/absent-port",
        "one that asks for its port",
        [ingress("web", "web"), service("web"), *deployment("web", RUNNING)],
    ),
    broken(
        "an autoscaler's target",
        [
            obj(
                "autoscaling/v2",
                "HorizontalPodAutoscaler",
                "h",
                {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "gone"}},
                ready(False, "FailedGetScale", 'deployments/scale.apps "gone" not found', "AbleToScale"),
            )
        ],
        Found("reference/absent", "Deployment/gone", "spec.scaleTargetRef.name", "get deployments.apps"),
    ),
    broken(
        "a route's backend",
        route("gone", ready(False, "BackendNotFound", 'service "gone" not found', "ResolvedRefs")),
        Found("reference/absent", "Service/gone", "spec.rules[0].backendRefs[0].name", "get services"),
    ),
    broken(
        "a reference that is not permitted",
        [
            *route("web", ready(False, "RefNotPermitted", "not permitted", "ResolvedRefs"), namespace="far"),
            obj("v1", "Service", "web", {}, namespace="far"),
        ],
        reported(
            "HTTPRoute/r",
            "get referencegrants.gateway.networking.k8s.io -o yaml -n far",
            "from HTTPRoute in shop to service/web",
        ),
    ),
    broken(
        "an ExternalSecret's store",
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
        reported("SecretStore/vault", "logs deployment/external-secrets --tail=100 -n external-secrets"),
    ),
    broken(
        "a Secret that the object writes",
        [widget(writeConnectionSecretToRef={"name": "out"}), OTHER_SECRET],
        WAITING,
    ),
    broken(
        "a Secret that it reads",
        [widget(passwordSecretRef={"name": "in"}), OTHER_SECRET],
        Found("reference/absent", "Secret/in", "spec.passwordSecretRef.name", "get secrets"),
    ),
    broken("the same, when no Secret was collected", [widget(passwordSecretRef={"name": "in"})], WAITING),
    broken(
        "the Secret of an object that only holds settings",
        configured(OTHER_SECRET),
        Found("reference/absent", "Secret/login", "spec.secretRef.name", "get secrets"),
    ),
    broken(
        "the same, when it is there",
        configured(obj("v1", "Secret", "login")),
        reported("Widget/w", "edit widget.example.test/w"),
    ),
    broken(
        "a trigger's Secret",
        [
            obj(
                KEDA, "ScaledObject", "s", {"triggers": [{"authenticationRef": {"name": "a"}}]}, ready(False)
            ),
            obj(KEDA, "TriggerAuthentication", "a", {"secretTargetRef": [{"name": "queue"}]}),
            obj(KEDA, "ClusterTriggerAuthentication", "other", {}, namespace=None),
            OTHER_SECRET,
        ],
        Found("reference/absent", "Secret/queue", "spec.secretTargetRef[0].name", "get secrets"),
    ),
    broken(
        "a cycle",
        [
            kustomization(ready(False, "DependencyNotReady"), name=name, dependsOn=[{"name": other}])
            for name, other in ("ab", "ba")
        ],
        Found(
            "reference/cycle",
            "Kustomization/a",
            None,
            "edit kustomization.kustomize.toolkit.fluxcd.io/a",
            "kustomization/a → kustomization/b → kustomization/a",
        ),
    ),
    broken(
        "a reference back is no cycle",
        [
            widget(gadgetRef={"name": "g"}),
            obj("example.test/v1", "Gadget", "g", {"widgetRef": {"name": "w"}}, ready(False, "Broken")),
        ],
        reported("Gadget/g", "edit gadget.example.test/g"),
    ),
    sound(
        "reference/cycle",
        "ready objects that name each other",
        [widget(ready(), name, widgetRef={"name": other}) for name, other in ("ab", "ba")],
    ),
]
