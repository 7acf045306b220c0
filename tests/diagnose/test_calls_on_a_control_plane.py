"""Each step mends its fault on a real API server. A double stands in for the kubelet's logs."""

import pytest

from tests.diagnose.test_on_a_control_plane import body, paste, workload
from tests.support.backends import Kubelet
from tests.support.waiting import until

pytestmark = pytest.mark.slow
PORTS = [{"name": "http", "containerPort": 8080}]


@pytest.fixture(scope="module")
def kubelet(control_plane):
    with Kubelet(control_plane) as kubelet:
        control_plane.add_node("one", kubelet=kubelet)
        yield kubelet


@pytest.fixture
def shop(control_plane, kubelet, request):
    """Makes a namespace in which `web` calls `api`."""

    def make(*more, url="http://api", selector=None, port=None, **spec):
        namespace = request.node.callspec.id if hasattr(request.node, "callspec") else "rbac"
        control_plane.add_namespace(namespace)
        api = workload(namespace, container={"ports": PORTS})
        api["metadata"]["name"] = "api"
        api["spec"]["selector"]["matchLabels"]["app"] = "api"
        ports = [{"port": 80, "targetPort": 8080, **(port or {})}]
        control_plane.apply(api)
        control_plane.apply(
            workload(namespace, container={"env": [{"name": "API_URL", "value": url}]}, **spec)
        )
        front = {"selector": selector or {"app": "api"}, "ports": ports}
        control_plane.apply(body("v1", "Service", "api", namespace, spec=front))
        for policy in more:
            control_plane.apply(body("networking.k8s.io/v1", "NetworkPolicy", "p", namespace, spec=policy))
        for pod in control_plane.pods(namespace, count=4):
            control_plane.run_pod(pod)
        until(lambda: control_plane.kubectl("get", "deployment", "-n", namespace).count("2/2") == 2)
        kubelet.logs, kubelet.asked = {"app": b"Starting\n"}, []
        return namespace

    return make


@pytest.fixture
def faults(cli, control_plane):
    def ask(namespace, *more):
        answer = cli(
            "triage", "-n", namespace, "--kubeconfig", control_plane.kubeconfig, "-o", "json", *more
        ).json
        found = answer["causes"] + answer["warnings"]
        return [each for each in found if each["code"].startswith(("call/", "service/"))]

    return ask


FAULTS = {
    "selector": ("service/no-pods", (), {"selector": {"application": "api"}}),
    "target": ("service/wrong-port", (), {"port": {"targetPort": 8000}}),
    "protocol": ("service/wrong-protocol", (), {"port": {"protocol": "UDP"}}),
    "address": ("call/wrong-address", (), {"url": "http://api:8080"}),
    "resolver": ("call/dns", (), {"dnsPolicy": "None", "dnsConfig": {"nameservers": ["192.0.2.53"]}}),
    "policy": ("call/blocked", ({"podSelector": {}},), {}),
}


@pytest.mark.parametrize(("code", "policies", "fields"), FAULTS.values(), ids=FAULTS)
def test_the_first_step_mends_it(control_plane, shop, faults, code, policies, fields):
    namespace = shop(*policies, **fields)
    (found,) = faults(namespace)
    assert found["code"] == code and "web" in [each["name"] for each in found["affected"]]
    paste(control_plane, found["next"][0])
    assert faults(namespace) == []


@pytest.mark.parametrize("host", ["api.far", "api.far.svc"], ids=["short", "full"])
def test_a_service_that_may_not_be_read_is_not_absent(cli, control_plane, shop, host):
    control_plane.add_namespace("far")
    namespace = shop(url=f"http://{host}")

    def codes(kubeconfig):
        answer = cli("triage", "-n", namespace, "--kubeconfig", kubeconfig, "-o", "json").json
        return [each["code"] for each in answer["causes"] + answer["warnings"]]

    assert "call/wrong-address" in codes(control_plane.kubeconfig)
    assert "call/wrong-address" not in codes(control_plane.kubeconfig_in(namespace))


def test_the_steps_grant_what_rbac_refuses(control_plane, kubelet, shop, faults):
    namespace = shop()
    assert (faults(namespace), kubelet.asked) == ([], [])
    request = ("get", "deployments", "-n", namespace, "--as", f"system:serviceaccount:{namespace}:default")
    with pytest.raises(Exception, match="forbidden") as refusal:
        control_plane.kubectl(*request)
    kubelet.logs = {"app": str(refusal.value).encode()}
    found = faults(namespace, "--logs", "all")[0]
    assert "may not list deployments.apps" in found["message"]
    for command in found["next"]:
        paste(control_plane, command)
    assert "api" in control_plane.kubectl(*request)
    assert faults(namespace, "--logs", "all") == []
