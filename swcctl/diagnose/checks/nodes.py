"""Faults of Nodes, Pods that fail because of their Node, and Nodes that fail because of a Pod."""

import re
from collections.abc import Sequence
from datetime import timedelta

from swcctl.diagnose import steps
from swcctl.diagnose.check import Leads, Weight, When, check
from swcctl.diagnose.containers import Stage
from swcctl.diagnose.evidence.events import Event, telling_warning
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.fleet import NODE
from swcctl.diagnose.evidence.leases import LEASE, lapse_of
from swcctl.diagnose.evidence.pods import by_node
from swcctl.diagnose.evidence.starting import is_within
from swcctl.diagnose.evidence.suspects import BROKEN, UNHEALTHY, Suspect, has_finished, remembered
from swcctl.diagnose.findings import Clue, Finding, Follow
from swcctl.diagnose.links.link import mappings_at, text_at, value_at
from swcctl.diagnose.links.references import is_from_a_template
from swcctl.model.conditions import Condition, stored_conditions
from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.model.pods import POD
from swcctl.model.times import parse_time
from swcctl.model.verdicts import Advice, Run

_RUNTIME_IS_DOWN = re.compile(
    r"container runtime (is down|not ready|status check)|PLEG is not healthy|RuntimeReady=false"
)
_NO_RUNTIME = re.compile(
    r"dial unix \S*(containerd|crio|docker)\S*\.sock|Cannot connect to the Docker daemon"
)
_NO_NETWORK = re.compile(
    r"failed to (?:setup network for sandbox|create pod network sandbox|set up sandbox container) \S+:? (.*)"
    r"|network is not ready: (.*)",
    re.DOTALL,
)
"""The wordings of containerd, CRI-O, dockershim and the kubelet for a missing Pod network."""
_PLUGIN = re.compile(r'plugin type="([\w-]+)"')
_OF_THE_POD = re.compile(r"network-?attachment-?definition|pods? \S+ not found", re.IGNORECASE)
_NO_ADDRESS = re.compile(
    r"no IP addresses available|failed to assign an IP|range is full|No more free", re.IGNORECASE
)
_PRESSURES = {
    "MemoryPressure": (
        "memory",
        "See which Pods use most",
        ("top", "pods", "--all-namespaces", "--sort-by=memory"),
    ),
    "DiskPressure": ("disk", "See what fills it", ("df", "-h", "/var/lib/kubelet", "/var/log")),
    "PIDPressure": (
        "process ids",
        "See what has most threads",
        ("ps", "-eo", "nlwp,pid,comm", "--sort=-nlwp"),
    ),
}
_STILL_SO = timedelta(minutes=10)
_TO_JOIN = timedelta(minutes=3)
"""How long a new Node may take to pull and start its network plugin."""
_AT_ONCE = timedelta(seconds=30)
_WHILE_JOINING = re.compile(
    r"NetworkPluginNotReady|status check may not have completed|CSINode|has yet to be"
)


@check("status/reported", on=NODE)
def it_is_joining(node: Suspect, evidence: Evidence) -> Leads:
    if _is_joining(evidence, node.obj):
        step = steps.on_the_cluster("Wait for it", node.key, "wait", "--for=condition=Ready", str(node.key))
        yield Finding(node.key, f"it has just joined: {node.verdict.message}", [step], is_passing=True)


@check("status/reported", on=POD, weight=Weight.SYMPTOM)
def it_waits_for_the_network_of_a_new_node(pod: Suspect, evidence: Evidence) -> Leads:
    if _is_too_soon_for_a_network(evidence, pod):
        step = steps.kubectl("Wait for it", pod.key, "wait", "--for=condition=Ready", steps.target(pod.key))
        message = f"it waits for the network of node {pod.pod.spec.node_name}, which has just joined"
        yield Finding(pod.key, message, [step], is_passing=True)


@check("node/kubelet-down", on=NODE, when=When.RUNNING | When.AT_REST, weight=Weight.SYMPTOM)
def it_has_stopped_reporting(node: Suspect, evidence: Evidence) -> Leads:
    """The Node's kubelet has stopped reporting. The kubelet, the machine or its network is down. Its Lease
    shows that even where nothing has marked the Node."""
    key, ready = node.key, _readiness(node.obj)
    advice, same_as = _restart(key, "kubelet"), key.workspace
    if ready.status == "Unknown":
        what = "has never reported" if ready.reason == "NodeStatusNeverUpdated" else "has stopped reporting"
        yield Finding(
            key,
            f"its kubelet {what}: the kubelet, the machine or its network is down",
            advice,
            same_as=same_as,
        )
    elif (
        ready.holds
        and (lease := evidence.get(Key(LEASE, key.name, key.workspace, "kube-node-lease")))
        and (lapse := lapse_of(evidence, lease))
    ):
        yield Finding(
            key,
            f"its kubelet has stopped reporting, though the Node is still marked Ready: {lapse.text}",
            advice,
            evidence=[Clue("spec", lease.key, lapse.text)],
            certainty="likely",
            since=lapse.since,
            reason="LeaseLapsed",
            same_as=same_as,
            accounts=False,
        )


@check("node/runtime-down", on=NODE, weight=Weight.SYMPTOM)
def its_runtime_is_down(node: Suspect, evidence: Evidence) -> Leads:
    """The kubelet runs, and reports that the container runtime does not answer."""
    if (ready := _readiness(node.obj)).status == "False" and _RUNTIME_IS_DOWN.search(ready.message):
        unit = _runtime(node.obj)
        message = f"its kubelet runs, but {unit} does not answer: {ready.message}"
        yield Finding(node.key, message, _restart(node.key, unit), same_as=node.key.workspace)


@check("node/runtime-down", on=POD)
def the_runtime_does_not_answer(pod: Suspect, evidence: Evidence) -> Leads:
    # The Node stays Ready for half a minute more, and for longer if the runtime comes and goes.
    if (event := _sandbox_failure(evidence, pod)) and _NO_RUNTIME.search(event.message):
        key = Key(NODE, pod.pod.spec.node_name, pod.key.workspace)
        unit = _runtime(evidence.get(key))
        yield _seen_by_a_pod(
            key, f"its kubelet cannot reach {unit}", _restart(key, unit), event, "RuntimeDown"
        )


@check("node/pressure", on=NODE, weight=Weight.HINT)
def it_is_short_of_something(node: Suspect, evidence: Evidence) -> Leads:
    """The Node is short of memory, disk or process ids, so it evicts Pods and turns new ones away."""
    key, conditions = node.key, stored_conditions(node.obj)
    for name, (what, text, argv) in _PRESSURES.items():
        if name in conditions and conditions[name].holds:
            look = steps.on_the_cluster(text, key, *argv) if argv[0] == "top" else _on_it(text, key, *argv)
            yield Finding(
                key,
                f"it is short of {what}, so its kubelet evicts Pods and turns new ones away: {name} is True",
                [look, _its_pods(key)],
                since=parse_time(conditions[name].last_transition_time),
                same_as=(key.workspace, name),
            )


@check("node/network-plugin", on=NODE, weight=Weight.SYMPTOM)
def it_has_no_network(node: Suspect, evidence: Evidence) -> Leads:
    """The Node's network plugin is not ready, or fails to connect Pods while the Node is Ready. If that
    plugin's Pod is broken, that is the finding instead."""
    if (said := _lack_of_network(node.obj)) and not _RUNTIME_IS_DOWN.search(_readiness(node.obj).message):
        message = f"its network plugin is not ready: {said.message or said.reason}"
        yield Finding(node.key, message, _look_for_the_plugin(node.key), same_as=node.key.workspace)


@check("node/network-plugin", on=POD, weight=Weight.SYMPTOM)
def the_plugin_gives_it_no_network(pod: Suspect, evidence: Evidence) -> Leads:
    if not (failure := _network_failure(evidence, pod)) or _is_too_soon_for_a_network(evidence, pod):
        return
    (event, said), key = failure, Key(NODE, pod.pod.spec.node_name, pod.key.workspace)
    if _NO_ADDRESS.search(said):
        step = Advice("Free some, or widen the Node's range. See what runs on it", _its_pods(key).action)
        yield _seen_by_a_pod(
            key, f"its network plugin has no address left for a Pod: {said}", [step], event, "NoPodAddress"
        )
    else:
        yield _seen_by_a_pod(
            key,
            f"its network plugin cannot connect Pods: {said}",
            _look_for_the_plugin(key),
            event,
            "NoPodNetwork",
        )


@check(on=NODE)
def its_network_plugin_is_broken(node: Suspect, evidence: Evidence) -> Leads:
    if _lack_of_network(node.obj):
        yield Follow(_broken_plugins(evidence, node.key, frozenset({"cni", "network"})), "network plugin")


@check(on=POD)
def the_plugin_on_its_node_is_broken(pod: Suspect, evidence: Evidence) -> Leads:
    if failure := _network_failure(evidence, pod):
        node, named = Key(NODE, pod.pod.spec.node_name, pod.key.workspace), _PLUGIN.search(failure[1])
        words = frozenset(re.findall(r"\w+", named[1] if named else "")) - {"cni", "k8s"}
        yield Follow(_broken_plugins(evidence, node, words), "network plugin")


@check(on=POD, when=When.ALWAYS, weight=Weight.OUTSIDE)
def its_node_is_down(pod: Suspect, evidence: Evidence) -> Leads:
    # A Node that is down explains any Pod on it. A Node under pressure explains only the Pods it evicts.
    if pod.is_ready and is_from_a_template(pod.obj) and not pod.is_asked_about:
        return
    name = pod.pod.spec.node_name
    if not (name and (node := evidence.get(Key(NODE, name, pod.key.workspace)))):
        return
    if evidence.health(node).health not in UNHEALTHY or _is_joining(evidence, node):
        return
    if (
        _lack_of_network(node)
        and not _RUNTIME_IS_DOWN.search(_readiness(node).message)
        and value_at(pod.body, "spec.hostNetwork") is True
    ):
        return  # This Pod needs no network plugin, and may be the one that provides it.
    is_down = _readiness(node).status not in ("", "True") and not has_finished(pod.obj)
    if (
        is_down
        or pod.pod.status.reason == "Evicted"
        or (_lack_of_network(node) and _network_failure(evidence, pod))
    ):
        yield Follow([node], "spec.nodeName")


@remembered
def _is_joining(evidence: Evidence, node: Object) -> bool:
    """Whether the Node is new, and has been unready from the start for a reason that is
    normal while joining.
    """
    ready, made = _readiness(node), parse_time(node.meta.creation_timestamp)
    lacks = _lack_of_network(node) or (
        ready.status == "False" and _WHILE_JOINING.search(ready.message) and ready
    )
    if not (lacks and made and _is_new(evidence, node)) or "runtime is down" in ready.message:
        return False
    conditions = stored_conditions(node)
    is_pressed = any(conditions[name].holds for name in _PRESSURES if name in conditions)
    return not is_pressed and (parse_time(lacks.last_transition_time) or made) - made <= _AT_ONCE


def _is_new(evidence: Evidence, node: Object) -> bool:
    return is_within(evidence, node, node.meta.creation_timestamp, _TO_JOIN)


def _is_too_soon_for_a_network(evidence: Evidence, pod: Suspect) -> bool:
    """Whether the Pod's network failed on a new Node.

    A plugin may mark its Node Ready before its agent runs.
    """
    key = Key(NODE, pod.pod.spec.node_name, pod.key.workspace)
    return bool(_network_failure(evidence, pod) and (node := evidence.get(key)) and _is_new(evidence, node))


@remembered
def _sandbox_failure(evidence: Evidence, pod: Suspect) -> Event | None:
    """The Event that explains why the Pod has no sandbox yet."""
    if not pod.pod.spec.node_name or any(each.stage is not Stage.WAITING for each in pod.standings):
        return None
    events = evidence.events(pod.obj)
    event = telling_warning(events)
    if not event or event.reason not in ("FailedCreatePodSandBox", "NetworkNotReady"):
        return None
    now = evidence.now()
    is_over = any(each.at > event.at and each.reason in ("Pulling", "Pulled", "Created") for each in events)
    return None if is_over or (now and now - event.at > _STILL_SO) else event


def _network_failure(evidence: Evidence, pod: Suspect) -> tuple[Event, str] | None:
    event = _sandbox_failure(evidence, pod)
    said = _NO_NETWORK.search(event.message) if event and not _OF_THE_POD.search(event.message) else None
    return (event, said[1] or said[2] or "") if event and said else None


@remembered
def _broken_plugins(evidence: Evidence, node: Key, words: frozenset[str]) -> Sequence[Object]:
    """The network plugin's broken Pods on the Node.

    If no Pod installs a plugin, the candidates are the hostNetwork Pods with one of `words` in their name.
    """
    pods = evidence.lookup(POD, node, by_node, node.name, everywhere=True)
    on_host = [
        pod for pod in pods if value_at(pod.body(), "spec.hostNetwork") is True and not has_finished(pod)
    ]
    plugins = list(filter(_installs_cni, on_host)) or [
        pod for pod in on_host if not words.isdisjoint(pod.key.name.split("-"))
    ]
    return [pod for pod in plugins if evidence.health(pod).health in BROKEN]


def _seen_by_a_pod(node: Key, message: str, advice: list[Advice], event: Event, reason: str) -> Finding:
    return Finding(
        node,
        message,
        advice,
        evidence=[event.clue],
        since=event.first_at,
        via="spec.nodeName",
        reason=reason,
        same_as=(node.workspace, reason),
    )


def _on_it(text: str, node: Key, *argv: str) -> Advice:
    """Advice to run a command on the Node. ssh would read a name that starts with a dash as an option."""
    return Advice(text, None if node.name.startswith("-") else Run(("ssh", node.name, *argv)))


def _restart(node: Key, unit: str) -> list[Advice]:
    return [
        _on_it(f"Read why its {unit} stopped", node, "journalctl", "-u", unit, "-n", "50"),
        _on_it("Start it again", node, "sudo", "systemctl", "restart", unit),
        _its_pods(node),
    ]


def _its_pods(node: Key) -> Advice:
    on_it = ("get", "pods", "--all-namespaces", "--field-selector", f"spec.nodeName={node.name}")
    return steps.kubectl("See what runs on it", node, *on_it)


def _look_for_the_plugin(node: Key) -> list[Advice]:
    return [
        Advice(
            "Check that a network plugin's Pod runs on it, and install one if none does",
            _its_pods(node).action,
        ),
        _on_it("See which plugins are configured", node, "ls", "/etc/cni/net.d"),
    ]


def _runtime(node: Object | None) -> str:
    name = text_at(node.body(), "status.nodeInfo.containerRuntimeVersion").partition(":")[0] if node else ""
    return {"cri-o": "crio", "docker": "docker"}.get(name, "containerd")


def _readiness(node: Object) -> Condition:
    return stored_conditions(node).get("Ready") or Condition()


def _lack_of_network(node: Object) -> Condition | None:
    ready, unavailable = _readiness(node), stored_conditions(node).get("NetworkUnavailable")
    if ready.status == "False" and "NetworkPluginNotReady" in ready.message:
        return ready
    return unavailable if unavailable and unavailable.holds and ready.status != "Unknown" else None


def _installs_cni(pod: Object) -> bool:
    return any(
        "cni" in text_at(each, "path") for _, each in mappings_at(pod.body(), "spec.volumes[].hostPath")
    )
