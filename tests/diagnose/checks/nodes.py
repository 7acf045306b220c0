from tests.diagnose.checks.case import Found, broken, crash, sound
from tests.diagnose.checks.control_plane import lease
from tests.diagnose.checks.scheduling import HOST, host
from tests.support.clusters import (
    A_MINUTE_AGO,
    CRASHING,
    CREATING,
    DELETING,
    EARLIER,
    NOW,
    RUNNING,
    UNREADY,
    deployment,
    event,
    mounting,
    node,
    pod,
    ready,
    unschedulable,
)

DOWN = node(status={"conditions": [{"type": "Ready", "status": "Unknown", "reason": "NodeStatusUnknown"}]})
NO_NETWORK = node(status=ready(False, "KubeletNotReady", "network not ready: reason:NetworkPluginNotReady"))
NO_RUNTIME = node(status=ready(False, "KubeletNotReady", "container runtime is down"))
FULL_DISK = node(status=ready(True, "KubeletHasDiskPressure", type="DiskPressure")) | {
    "spec": {"taints": [{"key": "node.kubernetes.io/disk-pressure", "effect": "NoSchedule"}]}
}
TAINTED = "0/3 nodes are available: 1 node(s) had untolerated taint {node.kubernetes.io/disk-pressure: }"
ON_HOST = {"hostNetwork": True}
RECOVERED = node(
    status={
        "conditions": [
            *ready()["conditions"],
            *ready(False, "KubeletHasNoDiskPressure", type="DiskPressure")["conditions"],
        ]
    }
)


def of_the_node(code, unit="kubelet"):
    return Found(f"node/{code}", "Node/one", None, f"ssh one journalctl -u {unit} -n 50")


def sandbox(why):
    return [
        pod("p", CREATING),
        node(),
        event(pod("p"), "FailedCreatePodSandBox", f"Failed to create pod sandbox: {why}"),
    ]


UNREACHABLE = {"taints": [{"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}]}
NO_AGENT = 'failed to setup network for sandbox "ab": plugin type="mesh-cni" failed (add): no agent'
NO_PLUGIN = Found(
    "node/network-plugin", "Node/one", None, "get pods --all-namespaces --field-selector spec.nodeName=one"
)
PRESSED = Found("node/pressure", "Node/one", None, "ssh one df -h /var/lib/kubelet /var/log", "short of disk")
NO_ROUTE = node(status=ready(True, "NoRouteCreated", type="NetworkUnavailable"))
UNCHECKED = node(
    status=ready(False, "KubeletNotReady", "container runtime status check may not have completed yet")
)
NOT_READY_YET = event(pod("p"), "NetworkNotReady", "network is not ready: reason:NetworkPluginNotReady")


def joined(body, at=A_MINUTE_AGO, turned=None):
    conditions = [each | {"lastTransitionTime": turned or at} for each in body["status"]["conditions"]]
    return body | {
        "metadata": body["metadata"] | {"creationTimestamp": at},
        "status": {"conditions": conditions},
    }


CASES = [
    broken(
        "a broken Pod on the host's network is not for that its plugin",
        [pod("p", CREATING), NO_NETWORK, pod("exporter", CRASHING, ON_HOST)],
        Found(
            "node/network-plugin",
            "Node/one",
            None,
            "get pods --all-namespaces --field-selector spec.nodeName=one",
        ),
    ),
    broken(
        "one that is down accounts for all its Pods",
        [*deployment("web", UNREADY, CRASHING), DOWN],
        of_the_node("kubelet-down"),
    ),
    broken(
        "for one on its own network too", [pod("p", CRASHING, ON_HOST), DOWN], of_the_node("kubelet-down")
    ),
    broken("and for one that cannot end", [pod("p", **DELETING), DOWN], of_the_node("kubelet-down")),
    broken(
        "one that is only cordoned does not",
        [*deployment("web", CRASHING), node() | {"spec": {"unschedulable": True}}],
        crash(),
    ),
    broken("its runtime", [pod("p", CREATING), NO_RUNTIME], of_the_node("runtime-down", "containerd")),
    broken(
        "the network plugin that it waits for",
        [
            pod("p", CREATING),
            NO_NETWORK,
            pod("cni", CRASHING, ON_HOST | mounting(hostPath={"path": "/etc/cni/net.d"})),
            pod("exporter", CRASHING, ON_HOST),
        ],
        crash("cni"),
    ),
    broken("no network plugin at all", [pod("p", CREATING), NO_NETWORK], NO_PLUGIN),
    broken("pressure keeps a Pod off", [unschedulable(TAINTED), FULL_DISK], PRESSED),
    broken(
        "the same, from a scheduler that names no taint",
        [unschedulable("0/1 nodes are available: 1 node(s) had untolerated taint(s)."), FULL_DISK],
        PRESSED,
    ),
    broken(
        "the same, when the other Nodes are too small",
        [unschedulable(f"{TAINTED}, 2 Insufficient cpu."), FULL_DISK],
        Found(
            "scheduling/insufficient-resources",
            "Pod/p",
            "spec.containers[0].resources.requests.cpu",
            "describe nodes",
        ),
    ),
    broken(
        "the Node that a Pod selects is down",
        [
            unschedulable("0/2 nodes are available.", {"nodeSelector": {HOST: "one"}}),
            host(spec=UNREACHABLE) | {"status": DOWN["status"]},
            host("two"),
        ],
        of_the_node("kubelet-down"),
    ),
    broken(
        "a Lease that has lapsed, with nothing to mark the Node",
        [
            node(),
            lease("one", EARLIER, namespace="kube-node-lease"),
            lease("two", namespace="kube-node-lease"),
        ],
        warnings=[of_the_node("kubelet-down")],
    ),
    broken(
        "a runtime that only a Pod misses",
        sandbox("dial unix /run/containerd/containerd.sock: refused"),
        of_the_node("runtime-down", "containerd"),
    ),
    broken(
        "a plugin that fails on a Ready Node",
        [*sandbox(NO_AGENT), pod("exporter", RUNNING, ON_HOST)],
        NO_PLUGIN,
    ),
    broken("the same, with its Pod", [*sandbox(NO_AGENT), pod("mesh-x", CRASHING, ON_HOST)], crash("mesh-x")),
    broken(
        "no address is left, as CRI-O says it",
        sandbox("failed to create pod network sandbox k8s_p(ab): no IP addresses available in range set"),
        NO_PLUGIN._replace(words="no address left"),
    ),
    sound(
        "node/kubelet-down node/runtime-down node/network-plugin node/pressure",
        "one that has got over it all",
        [
            pod("p"),
            RECOVERED,
            event(RECOVERED, "NodeNotReady", "container runtime is down"),
            event(RECOVERED, "EvictionThresholdMet", "Attempting to reclaim ephemeral-storage"),
            event(pod("p"), "NetworkNotReady", "network is not ready: reason:NetworkPluginNotReady"),
        ],
    ),
    *(
        sound(
            "node/network-plugin node/runtime-down",
            f"one that has just joined, {name}",
            [*objects, lease("one")],
        )
        for name, objects in {
            "with no plugin yet": [joined(NO_NETWORK)],
            "with no route yet": [joined(NO_ROUTE)],
            "before its first look at the runtime": [joined(UNCHECKED)],
            "with a Pod that waits": [
                pod("p", CREATING),
                joined(NO_NETWORK),
                NOT_READY_YET,
            ],
            "Ready before its plugin's agent is": [joined(node()), *sandbox(NO_AGENT)[::2]],
            "with a Pod that its taint keeps off": [
                unschedulable("0/1 nodes are available: 1 node(s) had untolerated taint(s)."),
                joined(NO_NETWORK)
                | {"spec": {"taints": [{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}]}},
            ],
        }.items()
    ),
    broken("one that joined long ago", [joined(NO_NETWORK, EARLIER), lease("one")], NO_PLUGIN),
    broken("a new one that has lost its plugin", [joined(NO_NETWORK, turned=NOW), lease("one")], NO_PLUGIN),
    broken(
        "a new one whose plugin crashes",
        [
            joined(NO_NETWORK),
            pod("cni", CRASHING, ON_HOST | mounting(hostPath={"path": "/etc/cni/net.d"})),
            lease("one"),
        ],
        crash("cni"),
    ),
]
