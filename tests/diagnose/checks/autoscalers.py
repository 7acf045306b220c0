from tests.diagnose.checks.case import Found, broken, crash, sound
from tests.support.clusters import CRASHING, RUNNING, app, deployment, obj, ready, service

NO_METRICS, NO_REQUESTS, NAME = "autoscaler/no-metrics", "autoscaler/no-requests", "HorizontalPodAutoscaler/h"
BY_CPU = {"type": "Resource", "resource": {"name": "cpu", "target": {"averageUtilization": 70}}}
BY_QUEUE = {"type": "Pods", "pods": {"metric": {"name": "queue_depth"}}}
REQUESTING = app(resources={"requests": {"cpu": "1"}})
FETCH = "unable to fetch metrics from {} metrics API: {}"
ABSENT = FETCH.format(
    "resource", "the server could not find the requested resource (get pods.metrics.k8s.io)"
)
DOWN = FETCH.format(
    "resource", "the server is currently unable to handle the request (get pods.metrics.k8s.io)"
)
UNSERVED = Found(NO_METRICS, NAME, None, "get apiservices", "nothing serves metrics.k8s.io")
UNREQUESTED = Found(
    NO_REQUESTS,
    NAME,
    "spec.template.spec.containers[0].resources.requests.cpu",
    "set resources deployment/web -c app --requests=cpu=100m",
)
ALONE = (
    "patch horizontalpodautoscaler.autoscaling/h --type json -p "
    """'[{"op":"replace","path":"/spec/metrics/0/type","value":"ContainerResource"},"""
    """{"op":"add","path":"/spec/metrics/0/containerResource","value":{"name":"cpu","container":"app","""
    """"target":{"type":"Utilization","averageUtilization":70}}},"""
    """{"op":"remove","path":"/spec/metrics/0/resource"}]'"""
)


def scaling(message="", spec=REQUESTING, metric=BY_CPU, **injected):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    reason = "FailedGetResourceMetric" if message else "ValidMetricFound"
    status = ready(not message, reason, message, "ScalingActive")
    objects = deployment("web", RUNNING, spec=spec)
    for among, container in injected.items():
        objects[2]["spec"].setdefault(among, []).append(container)
    wanted = {"scaleTargetRef": target, "metrics": [metric]}
    return [obj("autoscaling/v2", "HorizontalPodAutoscaler", "h", wanted, status), *objects]


def api_service(group, is_available):
    spec = {"service": {"name": "metrics", "namespace": "shop"}}
    status = ready(is_available, "Passed" if is_available else "MissingEndpoints", type="Available")
    return [
        obj("apiregistration.k8s.io/v1", "APIService", f"v1beta1.{group}", spec, status, namespace=None),
        service("metrics"),
        *deployment("metrics", RUNNING if is_available else CRASHING),
    ]


def missing(container):
    return f"failed to get cpu utilization: missing request for cpu in container {container} of Pod web-1-0"


CASES = [
    broken("no metrics API", scaling(ABSENT), UNSERVED),
    broken("no metrics API, and no request either", scaling(ABSENT, app()), UNSERVED, warnings=[UNREQUESTED]),
    broken(
        "no custom metrics API",
        scaling(FETCH.format("custom", "no known available metric versions found"), metric=BY_QUEUE),
        UNSERVED._replace(words="nothing serves custom.metrics.k8s.io"),
    ),
    broken(
        "an adapter that lacks the metric",
        [
            *scaling(
                FETCH.format("custom", "the server could not find the metric queue_depth for pods"),
                metric=BY_QUEUE,
            ),
            *api_service("custom.metrics.k8s.io", True),
        ],
        Found(
            NO_METRICS,
            NAME,
            "spec.metrics[0].pods.metric.name",
            "get --raw /apis/custom.metrics.k8s.io/v1beta1",
        ),
    ),
    broken(
        "a metrics server that crashes",
        [*scaling(DOWN), *api_service("metrics.k8s.io", False)],
        crash("metrics-1-0"),
    ),
    broken("a container with no request", scaling(missing("app"), app()), UNREQUESTED),
    broken("the same, as older controllers say it", scaling("missing request for cpu", app()), UNREQUESTED),
    broken(
        "an injected native sidecar with none",
        scaling(missing("mesh"), initContainers={"name": "mesh", "restartPolicy": "Always"}),
        Found(NO_REQUESTS, NAME, "spec.metrics[0].type", ALONE, "the injected container mesh"),
    ),
    broken(
        "an init container needs none",
        scaling(ABSENT, initContainers={"name": "migrate"}),
        UNSERVED,
    ),
    sound(f"{NO_METRICS} {NO_REQUESTS}", "a metric that takes no request", scaling("", app(), BY_QUEUE)),
]
