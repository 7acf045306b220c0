from tests.diagnose.checks.case import Found, broken, crash, sound
from tests.support.clusters import (
    A_MINUTE_AGO,
    CRASHING,
    EARLIER,
    RUNNING,
    deployment,
    event,
    exited,
    ingress,
    lease,
    obj,
    pod,
    ready,
    service,
    widget,
)

AT_ZERO = Found(
    "service/scaled-to-zero",
    "Service/web",
    "spec.replicas",
    """patch deployments.apps/web -n shop --type merge -p '{"spec":{"replicas":1}}'""",
)


BACK_TO_THREE = AT_ZERO._replace(step=AT_ZERO.step.replace(":1}", ":3}"), words="back to 3")


def scaled_down(how):
    told = event(deployment("web")[0], "ScalingReplicaSet", f"Scaled down replica set web-1 {how}")
    return [service("web"), *deployment("web"), told | {"type": "Normal"}]


def autoscaler(**more):
    spec = {"scaleTargetRef": {"kind": "Deployment", "name": "web"}}
    status = ready(False, "ScalingDisabled", type="ScalingActive")
    return obj("autoscaling/v2", "HorizontalPodAutoscaler", "h", spec, status, **more)


def selecting(labels):
    step = f"""patch services/front -n shop --type merge -p '{{"spec":{{"selector":{labels}}}}}'"""
    return Found("service/no-pods", "Service/front", "spec.selector", step)


def balanced(made):
    body = service("web", creationTimestamp=made)
    return body | {"spec": body["spec"] | {"type": "LoadBalancer"}, "status": {"loadBalancer": {}}}


BALANCED = balanced(EARLIER)

CASES = [
    broken(
        "no ready Pod",
        [ingress("web", "web"), service("web"), *deployment("web", CRASHING)],
        warnings=[crash()],
    ),
    broken("one ready Pod of two", [service("web"), *deployment("web", RUNNING, CRASHING)]),
    broken(
        "a selector that matches nothing",
        [service("web", {"app": "other"}), *deployment("api", RUNNING)],
        warnings=[Found("service/no-pods", "Service/web", "spec.selector", "get pods --show-labels")],
    ),
    broken(
        "a slip in it",
        [service("web", {"app": "frontned"}), *deployment("frontend", RUNNING)],
        warnings=[
            Found(
                "service/no-pods",
                "Service/web",
                "spec.selector",
                """patch services/web -n shop --type merge -p '{"spec":{"selector":{"app":"frontend"}}}'""",
            )
        ],
    ),
    broken(
        "an app that is gone is no slip for one that has a Service too",
        [service("cards"), service("carts"), *deployment("carts", RUNNING)],
        warnings=[Found("service/no-pods", "Service/cards", "spec.selector", "get pods --show-labels")],
    ),
    sound(
        "service/no-pods",
        "a dump that lacks Pods and StatefulSets",
        [service("db"), deployment("web", RUNNING)[0]],
    ),
    broken(
        "but has the Deployment of its name",
        [service("web", {"app": "other"}), deployment("web", RUNNING)[0]],
        warnings=[Found("service/no-pods", "Service/web", "spec.selector", "get pods --show-labels")],
    ),
    broken(
        "a label that names another app is not one too many",
        [service("front", {"app": "web", "name": "shell"}), *deployment("web", RUNNING)],
        warnings=[Found("service/no-pods", "Service/front", "spec.selector", "get pods --show-labels")],
    ),
    sound("service/no-pods", "a dump that lacks Pods", [service("web"), deployment("web", RUNNING)[0]]),
    sound(
        "service/no-pods",
        "an operator's Service for replicas that it has none of",
        [service("replicas", owner=widget()), widget(ready()), pod("p")],
    ),
    broken("a Deployment at zero", [service("web"), *deployment("web")], warnings=[AT_ZERO]),
    broken(
        "whose autoscaler will not wake it",
        [service("web"), *deployment("web"), autoscaler()],
        warnings=[AT_ZERO],
    ),
    sound(
        "service/scaled-to-zero",
        "one that KEDA has put there",
        [
            service("web"),
            *deployment("web"),
            obj("keda.sh/v1alpha1", "ScaledObject", "s", {"scaleTargetRef": {"name": "web"}}, ready()),
        ],
    ),
    sound(
        "service/scaled-to-zero",
        "one that another controller's autoscaler has",
        [service("web"), *deployment("web"), autoscaler(owner=widget())],
    ),
    sound(
        "service/scaled-to-zero",
        "one that its ready owner has",
        [service("web"), widget(ready()), *deployment("web", owner=widget())],
    ),
    broken(
        "a wrong key",
        [service("front", {"application": "web"}), *deployment("web", RUNNING)],
        warnings=[selecting('{"application":null,"app":"web"}')],
    ),
    broken(
        "a label too many",
        [service("front", {"app": "web", "version": "v1"}), *deployment("web", RUNNING)],
        warnings=[selecting('{"version":null}')],
    ),
    broken(
        "another value than its namesake's",
        [service("front", {"app": "shop"}), *deployment("front", RUNNING)],
        warnings=[selecting('{"app":"front"}')],
    ),
    broken(
        "a role that no Pod has just now",
        [service("db", {"app": "db", "role": "primary"}), pod("p", labels={"app": "db", "role": "replica"})],
        warnings=[Found("service/no-pods", "Service/db", "spec.selector", "get pods --show-labels")],
    ),
    broken(
        "a load balancer that nothing makes",
        [BALANCED, *deployment("web", RUNNING), lease()],
        Found(
            "service/no-address",
            "Service/web",
            "spec.type",
            """patch services/web -n shop --type merge -p '{"spec":{"type":"NodePort"}}'""",
        ),
    ),
    broken(
        "one whose controller fails",
        [BALANCED, *deployment("web", RUNNING), event(BALANCED, "AllocationFailed", "no available IPs")],
        Found("service/no-address", "Service/web", None, "describe service/web", "no available IPs"),
    ),
    sound(
        "service/no-address",
        "one that is a minute old",
        [balanced(A_MINUTE_AGO), *deployment("web", RUNNING), lease()],
    ),
    broken(
        "a Pod that is gone is no slip for its sibling",
        [service("third", {"pod": "db-2"}), pod("p", labels={"pod": "db-1"})],
        warnings=[Found("service/no-pods", "Service/third", "spec.selector", "get pods --show-labels")],
    ),
    broken(
        "a role that no Pod has been given yet",
        [service("db", {"app": "db", "role": "primary"}), pod("p", labels={"app": "db"})],
        warnings=[Found("service/no-pods", "Service/db", "spec.selector", "get pods --show-labels")],
    ),
    sound(
        "service/no-pods",
        "that of a Job which has ended",
        [
            service("run"),
            pod(
                "p",
                exited(0, "Completed"),
                {"restartPolicy": "Never"},
                phase="Succeeded",
                labels={"app": "run"},
            ),
        ],
    ),
    broken("scaled to zero from a number that nothing tells", scaled_down("to 0"), warnings=[AT_ZERO]),
    *(
        broken(f"scaled down {how}", scaled_down(how), warnings=[BACK_TO_THREE])
        for how in ("from 3 to 0", "to 0 from 3")
    ),
]
