from tests.diagnose.checks.calls import API, env, fronting, moved, web, with_log
from tests.diagnose.checks.case import Found, broken, sound
from tests.support.clusters import CRASHING, RUNNING, UNREADY, deployment, obj

LOOKUP = "ERROR dial tcp: lookup api on 10.96.0.10:53: i/o timeout"


def cluster_dns(container=RUNNING):
    front = fronting("kube-dns", 53, 53, "10.96.0.10", protocol="UDP")
    return moved([front, *deployment("kube-dns", container)], "kube-system")


def calling(container=RUNNING, url="http://api", **spec):
    return [*deployment("web", container, spec=env(API_URL=url) | spec), *API, *cluster_dns()]


def policy(name, patch, words=""):
    whole = '{"spec":{"template":{"spec":' + patch + "}}}"
    step = f"patch deployments.apps/web -n shop --type merge -p '{whole}'"
    return Found("call/dns", name, "spec.template.spec.dnsPolicy", step, words)


CASES = [
    sound(
        "call/dns",
        "its Node's network, and a default for the API server",
        [
            *calling(url="https://kubernetes.default", hostNetwork=True),
            obj("v1", "Service", "kubernetes", {"ports": [{"port": 443}]}, namespace="default"),
        ],
    ),
    broken(
        "a nameserver of its own",
        calling(CRASHING, dnsPolicy="None", dnsConfig={"nameservers": ["192.0.2.53"]}),
        policy(
            "Pod/web-1-0", '{"dnsPolicy":"ClusterFirst","dnsConfig":null}', "not the cluster's 10.96.0.10"
        ),
        logs=with_log("Caused by: java.net.UnknownHostException: api"),
    ),
    broken(
        "its Node's resolver",
        calling(dnsPolicy="Default"),
        warnings=[policy("Deployment/web", '{"dnsPolicy":"ClusterFirst"}')],
    ),
    broken(
        "which is what its Node's network comes with",
        calling(UNREADY, hostNetwork=True),
        policy("Pod/web-1-0", '{"dnsPolicy":"ClusterFirstWithHostNet"}'),
        logs=with_log("curl: (6) Could not resolve host: api"),
    ),
    broken(
        "the cluster's DNS is down",
        [*web(UNREADY, API_URL="http://api"), *API, *cluster_dns(CRASHING)],
        Found(
            "container/crash", "Pod/kube-dns-1-0", None, "logs kube-dns-1-0 -c app --previous -n kube-system"
        ),
        logs=with_log(LOOKUP),
    ),
    broken(
        "or does not answer",
        calling(UNREADY),
        Found("call/dns", "Pod/web-1-0", None, "logs service/kube-dns -n kube-system"),
        logs=with_log(LOOKUP),
    ),
    sound(
        "call/dns",
        "its Node's resolver for a host outside",
        calling(url="https://example.com", dnsPolicy="Default"),
    ),
    sound(
        "call/dns",
        "its Node's network with the cluster's DNS",
        calling(hostNetwork=True, dnsPolicy="ClusterFirstWithHostNet"),
    ),
    sound(
        "call/dns",
        "the cluster's DNS, spelt out",
        calling(
            dnsPolicy="None",
            dnsConfig={"nameservers": ["10.96.0.10"], "searches": ["shop.svc.cluster.local"]},
        ),
    ),
]
