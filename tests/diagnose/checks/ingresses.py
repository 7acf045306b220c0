from tests.diagnose.checks.case import Found, broken
from tests.diagnose.checks.services import BALANCED
from tests.support.clusters import RUNNING, app, deployment, event, ingress, service


def behind(flag, ingress_class="edge"):
    waiting = ingress("site", "api") | {"status": {"loadBalancer": {}}}
    waiting["spec"]["ingressClassName"] = ingress_class
    controller = deployment("web", RUNNING, spec=app(args=[flag, "--ingress-class=edge"]))
    refused = event(BALANCED, "AllocationFailed", "no available IPs")
    return [waiting, service("api"), *deployment("api", RUNNING), BALANCED, *controller, refused]


ITS_SERVICE = Found("service/no-address", "Service/web", None, "describe service/web")
ITSELF = Found("status/reported", "Ingress/site", None, "events --for ingress.networking.k8s.io/site --watch")

CASES = [
    broken("its controller's Service has no address", behind("--publish-service=shop/web"), ITS_SERVICE),
    broken("in Traefik's words", behind("--ingressendpoint.publishedservice=shop/web"), ITS_SERVICE),
    broken("a controller that publishes another Service", behind("--publish-service=shop/other"), ITSELF),
    broken("a controller of another class", behind("--publish-service=shop/web", "inner"), ITSELF),
]
