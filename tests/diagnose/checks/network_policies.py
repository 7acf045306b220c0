import json

from tests.diagnose.checks.calls import API, moved, server, web, with_log
from tests.diagnose.checks.case import Found, broken, patched, sound
from tests.diagnose.checks.dns import LOOKUP, cluster_dns
from tests.support.clusters import UNREADY, app, obj

CALLER = web(API_URL="http://api")
ABROAD = [*web(API_URL="http://api.far"), *moved(API, "far")]
NAMED = server("api", spec=app(ports=[{"name": "http", "containerPort": 8080}]))
PORT = {"port": 8080, "protocol": "TCP"}


def pods(name):
    return {"podSelector": {"matchLabels": {"app": name}}}


def namespaces(**labels):
    return {"namespaceSelector": {"matchLabels": labels}}


def policy(selected, name="p", namespace="shop", **spec):
    chosen = pods(selected) if selected else {"podSelector": {}}
    return obj("networking.k8s.io/v1", "NetworkPolicy", name, chosen | spec, namespace=namespace)


def shop(**labels):
    return obj("v1", "Namespace", "shop", status={"phase": "Active"}, namespace=None, labels=labels)


def extended(field, *items, namespace="shop"):
    found = patched(
        "call/blocked", "NetworkPolicy/p", "networkpolicy.networking.k8s.io/p", field, list(items)
    )
    return found if namespace == "shop" else found._replace(step=f"{found.step} -n {namespace}")


def ruled(direction, *rules):
    patch = json.dumps({"spec": {direction: list(rules)}}, separators=(",", ":"))
    step = f"patch networkpolicies.networking.k8s.io/p -n shop --type merge -p '{patch}'"
    return Found("call/blocked", "NetworkPolicy/p", f"spec.{direction}", step)


TO_DNS = {
    "ports": [{"port": 53, "protocol": "UDP"}, {"port": 53, "protocol": "TCP"}],
    "to": [namespaces(**{"kubernetes.io/metadata.name": "kube-system"}) | pods("kube-dns")],
}
FROM_SHOP = namespaces(**{"kubernetes.io/metadata.name": "shop"}) | pods("web")
TO_OPENSHIFT = {
    "ports": [{"port": 5353, "protocol": "UDP"}],
    "to": [namespaces(**{"kubernetes.io/metadata.name": "openshift-dns"})],
}

CASES = [
    broken(
        "it admits only another",
        [*web(UNREADY, API_URL="http://api"), *API, policy("api", ingress=[{"from": [pods("front")]}])],
        extended("spec.ingress[0].from", pods("front"), pods("web"))._replace(
            words="does not admit deployment/web"
        ),
        logs=with_log('Get "http://api/healthz": context deadline exceeded'),
    ),
    broken(
        "it names the Service's port, not the Pod's",
        [*CALLER, *API, policy("api", ingress=[{"ports": [{"port": 80}]}])],
        warnings=[extended("spec.ingress[0].ports", {"port": 80}, PORT)],
    ),
    broken(
        "it admits nobody",
        [*CALLER, *API, policy(None)],
        warnings=[ruled("ingress", {"ports": [PORT], "from": [pods("web")]})],
    ),
    broken(
        "a Pod selector holds only in its own namespace",
        [*ABROAD, policy("api", namespace="far", ingress=[{"from": [pods("web")]}])],
        warnings=[extended("spec.ingress[0].from", pods("web"), FROM_SHOP, namespace="far")],
    ),
    broken(
        "the namespace lacks the label",
        [*ABROAD, shop(), policy("api", namespace="far", ingress=[{"from": [namespaces(team="a")]}])],
        warnings=[extended("spec.ingress[0].from", namespaces(team="a"), FROM_SHOP, namespace="far")],
    ),
    broken(
        "it lets the caller out to DNS alone",
        [*CALLER, *API, *cluster_dns(), policy("web", policyTypes=["Egress"], egress=[TO_DNS])],
        warnings=[ruled("egress", TO_DNS, {"ports": [PORT], "to": [pods("api")]})],
    ),
    broken(
        "it forgets DNS",
        [*web(UNREADY, API_URL="http://api"), *API, *cluster_dns(), policy("web", policyTypes=["Egress"])],
        ruled("egress", TO_DNS)._replace(words="out to the cluster's DNS on port 53/UDP"),
        logs=with_log(LOOKUP),
    ),
    sound(
        "call/blocked",
        "a second policy admits it",
        [*CALLER, *API, policy(None), policy("api", "q", ingress=[{"from": [pods("web")]}])],
    ),
    sound(
        "call/blocked",
        "a port by its name",
        [*CALLER, *NAMED, policy("api", ingress=[{"ports": [{"port": "http"}]}])],
    ),
    sound(
        "call/blocked",
        "a range of ports",
        [*CALLER, *API, policy("api", ingress=[{"ports": [{"port": 8000, "endPort": 9000}]}])],
    ),
    sound("call/blocked", "a policy for other Pods", [*CALLER, *API, policy("db")]),
    sound(
        "call/blocked",
        "a namespace with the label",
        [*ABROAD, shop(team="a"), policy("api", namespace="far", ingress=[{"from": [namespaces(team="a")]}])],
    ),
    sound(
        "call/blocked",
        "a namespace whose labels the dump lacks",
        [*ABROAD, policy("api", namespace="far", ingress=[{"from": [namespaces(team="a")]}])],
    ),
    sound(
        "call/blocked",
        "OpenShift's DNS, which cannot be seen",
        [*CALLER, *API, policy("web", policyTypes=["Egress"], egress=[{"to": [pods("api")]}, TO_OPENSHIFT])],
    ),
    sound(
        "call/blocked",
        "the network plugin's own policy may admit it",
        [
            *CALLER,
            *API,
            policy(None),
            obj("cilium.io/v2", "CiliumNetworkPolicy", "c", {"endpointSelector": {}}),
        ],
    ),
]
