"""Pods that the scheduler has found no Node for.

The scheduler's message counts only each Node's first objection, so the whole view is worked out again. Where
that cannot be done, or finds a Node that would do, the message is all there is to go by.
"""

import re
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

from swcctl.diagnose import steps
from swcctl.diagnose.check import Leads, Weight, check
from swcctl.diagnose.checks import node_labels, obstacles, other_pods, room
from swcctl.diagnose.checks.obstacles import Account, Scene, named
from swcctl.diagnose.checks.patches import change_at
from swcctl.diagnose.evidence import fit
from swcctl.diagnose.evidence.demands import REQUIRED, Demands, demands_of, spelled
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.fleet import Fleet, Nodes, fleet_of
from swcctl.diagnose.evidence.starting import is_within
from swcctl.diagnose.evidence.suspects import BROKEN, Suspect, remembered
from swcctl.diagnose.findings import Clue, Finding, Follow, Path
from swcctl.diagnose.links.link import mappings_at, text_at
from swcctl.diagnose.rules.pods import scheduler_objections
from swcctl.model.objects import Object
from swcctl.model.pods import POD
from swcctl.model.quantities import format_quantity

_ACCOUNTS: dict[type, Callable[[Scene, Any], Account]] = {
    fit.Cordoned: obstacles.cordoned,
    fit.Tainted: obstacles.tainted,
    fit.Unlabelled: node_labels.unlabelled,
    fit.NodeAffinityUnmet: node_labels.unaffine,
    fit.FarFromVolume: node_labels.far_from_volume,
    fit.Full: room.full,
    fit.PortTaken: other_pods.port_taken,
    fit.NoAffinePods: other_pods.no_affine_pods,
    fit.Repelled: other_pods.repelled,
    fit.Skewed: other_pods.skewed,
}
_TAINTS = "custom-columns=NAME:.metadata.name,TAINTS:.spec.taints[*].key"
_PODS = ("get", "pods", "--all-namespaces", "-o", "wide")
_FILTERS = {
    "cordoned": ("were unschedulable", "See which Nodes are cordoned", "get", "nodes"),
    "taint": ("taint", "Compare its tolerations with the Nodes' taints", "get", "nodes", "-o", _TAINTS),
    "node-selector": (
        r"Pod's node affinity|node selector|plugin\(s\) \[NodeAffinity",
        "Compare that with the Nodes' labels",
        "get",
        "nodes",
        "--show-labels",
    ),
    "host-port": ("free ports", "See which Pods are on each Node", *_PODS),
    "insufficient-resources": (
        "Insufficient|Too many pods",
        "See what each Node has left to give",
        "describe",
        "nodes",
    ),
    "volume-zone": (
        "volume node affinity|Volume's node affinity|volume zone",
        "See where its volumes are",
        "describe",
        "pv",
    ),
    "topology-spread": ("topology spread", "See which Pods are on each Node", *_PODS),
    "pod-affinity": ("pod affinity|anti-affinity", "See which Pods are on each Node", *_PODS),
}
"""The scheduler's filters in order, each with its wording and a step.

The last one in a message is the nearest miss.
"""
_BEFORE_ANY_NODE = re.compile(r"unbound immediate|persistentvolumeclaim |SchedulingGated|scheduling gates")
_MOST_GROUPS = 4
_FOR_A_NEW_NODE = timedelta(minutes=10)


@check("scheduling/insufficient-resources", on=POD)
def no_node_has_room(pod: Suspect, evidence: Evidence) -> Leads:
    """No Node that the Pod may use has room for it. The finding says how much is left and which Pods take the
    rest. `change` names the request."""
    yield from _if_it_is("scheduling/insufficient-resources", pod, evidence)


@check("scheduling/node-selector", on=POD)
def no_node_has_the_labels(pod: Suspect, evidence: Evidence) -> Leads:
    """No Node has the labels of the Pod's `nodeSelector`. A near miss is suggested."""
    yield from _if_it_is("scheduling/node-selector", pod, evidence)


@check("scheduling/node-affinity", on=POD)
def no_node_meets_the_affinity(pod: Suspect, evidence: Evidence) -> Leads:
    """No Node meets the Pod's node affinity. `change` names a requirement of the nearest term."""
    yield from _if_it_is("scheduling/node-affinity", pod, evidence)


@check("scheduling/taint", on=POD)
def the_nodes_are_tainted(pod: Suspect, evidence: Evidence) -> Leads:
    """Each Node that the Pod is meant for has a taint that it does not tolerate."""
    yield from _if_it_is("scheduling/taint", pod, evidence)


@check("scheduling/cordoned", on=POD)
def the_nodes_are_cordoned(pod: Suspect, evidence: Evidence) -> Leads:
    """The Nodes that would take the Pod are cordoned."""
    yield from _if_it_is("scheduling/cordoned", pod, evidence)


@check("scheduling/pod-affinity", on=POD)
def other_pods_are_in_the_way(pod: Suspect, evidence: Evidence) -> Leads:
    """The Pod's affinity needs Pods that are lacking, or an anti-affinity keeps it from Pods that are there.
    `change` names the term, which may be that of the other Pods."""
    yield from _if_it_is("scheduling/pod-affinity", pod, evidence)


@check("scheduling/topology-spread", on=POD)
def the_spread_would_be_uneven(pod: Suspect, evidence: Evidence) -> Leads:
    """On each Node that the Pod may use, it would break a topology spread constraint."""
    yield from _if_it_is("scheduling/topology-spread", pod, evidence)


@check("scheduling/host-port", on=POD)
def its_host_port_is_taken(pod: Suspect, evidence: Evidence) -> Leads:
    """On each Node that the Pod may use, another Pod has its host port."""
    yield from _if_it_is("scheduling/host-port", pod, evidence)


@check("scheduling/volume-zone", on=POD)
def its_volume_is_elsewhere(pod: Suspect, evidence: Evidence) -> Leads:
    """One of the Pod's volumes is in a zone, or on a Node, where the Pod cannot run."""
    yield from _if_it_is("scheduling/volume-zone", pod, evidence)


@check("scheduling/insufficient-resources", on=POD)
def its_kubelet_had_no_room(pod: Suspect, evidence: Evidence) -> Leads:
    """A kubelet also turns away a Pod that it has no room for, as when `nodeName` bypasses the scheduler."""
    status, node = pod.pod.status, pod.pod.spec.node_name
    if status.phase == "Failed" and status.reason.startswith("OutOf"):
        resource = status.reason.removeprefix("OutOf")
        path, _ = _asked("", f"Insufficient {resource}", demands_of(pod.obj))
        advice = [
            steps.on_the_cluster("See what takes the room", pod.key, "describe", "node", node),
            steps.alter("Ask for less, or let the scheduler choose the Node", evidence.source(pod.obj)),
        ]
        change = change_at(pod.obj, path, evidence) if path and resource != "pods" else None
        message = f"the kubelet of node {node} had too little {resource} for it: {status.message}"
        yield Finding(pod.key, message, advice, change=change)


@check(on=POD)
def unhealthy_nodes_keep_it_off(pod: Suspect, evidence: Evidence) -> Leads:
    if isinstance(found := _answer(evidence, pod), Follow):
        yield found


@check("status/reported", on=POD, weight=Weight.HINT)
def the_scheduler_objects(pod: Suspect, evidence: Evidence) -> Leads:
    key = pod.key
    if not (objections := scheduler_objections(pod.obj)):
        return
    if gates := [text_at(each, "name") for _, each in mappings_at(pod.body, "spec.schedulingGates[]")]:
        step = steps.kubectl("See what the gate's controller says", key, "events", "--for", steps.target(key))
        yield Finding(
            key, f"it waits for a controller to lift its scheduling gate {', '.join(gates)}", [step]
        )
    elif coming := _room_is_coming(pod, evidence):
        step = steps.kubectl("Wait for it", key, "wait", "--for=condition=PodScheduled", steps.target(key))
        yield Finding(key, f"it waits for room: {coming}", [step], is_passing=True)
    else:
        step = steps.on_the_cluster("See which Nodes there are", key, "get", "nodes", "-o", "wide")
        yield Finding(key, pod.verdict.message, [step], variant=objections)


def _if_it_is(code: str, pod: Suspect, evidence: Evidence) -> Leads:
    if isinstance(found := _answer(evidence, pod), Finding) and found.code == code:
        yield found


@remembered
def _answer(evidence: Evidence, pod: Suspect) -> Finding | Follow | None:
    objections = scheduler_objections(pod.obj)
    if not objections or any(map(_BEFORE_ANY_NODE.search, objections)) or _room_is_coming(pod, evidence):
        return None
    fleet = fleet_of(evidence, pod.key.workspace)
    counted = re.match(r"0/(\d{1,9}) nodes", pod.verdict.message)
    is_whole = not (evidence.engine.environment.from_files and counted and int(counted[1]) > len(fleet.hosts))
    view = fit.view_of(evidence, pod.obj) if fleet.hosts and is_whole else None
    if view is None or view.open:
        return _by_its_message(pod, objections, fleet, evidence)
    nodes, (first, *others) = view.nearest()
    is_of_a_condition = isinstance(first, fit.Tainted) and first.is_of_a_condition
    if is_of_a_condition and (unhealthy := _unhealthy(evidence, fleet, nodes)):
        return Follow(unhealthy, "spec.tolerations")
    account = _ACCOUNTS[type(first)](Scene(pod.obj, view, nodes, evidence), first)
    also = dict.fromkeys(_in_short(each) for each in others if _in_short(each) != _in_short(first))
    message = account.message + (f"; also in its way: {', '.join(also)}" if also else "")
    no_more = [each.clue for each in evidence.events(pod.obj) if each.reason == "NotTriggerScaleUp"][-1:]
    return Finding(
        pod.key,
        message + ("; the autoscaler adds no Node for it" if no_more else ""),
        account.steps,
        change=account.change,
        evidence=[
            Clue("status", pod.key, pod.verdict.message),
            *account.clues,
            *no_more,
            *_for_each_node(view),
        ],
        variant=account.change and account.change.field,
        same_as=account.same_as,
        code=account.code,
    )


def _room_is_coming(pod: Suspect, evidence: Evidence) -> str:
    """Why the Pod should soon have room: an autoscaler's Event or a nominated Node. Empty if neither."""
    if not is_within(evidence, pod.obj, pod.obj.meta.creation_timestamp, _FOR_A_NEW_NODE):
        return ""
    if name := text_at(pod.body, "status.nominatedNodeName"):
        return f"it is to have node {name}"
    said = [each for each in evidence.events(pod.obj) if each.reason != "FailedScheduling"][-1:]
    return next((each.message for each in said if each.reason in ("TriggeredScaleUp", "Nominated")), "")


@remembered
def _unhealthy(evidence: Evidence, fleet: Fleet, nodes: Nodes) -> Sequence[Object]:
    return [host.node for host in fleet.each(nodes) if evidence.health(host.node).health in BROKEN]


def _for_each_node(view: fit.View) -> list[Clue]:
    """Evidence for each group of Nodes. Empty if all have the same obstacles, which the finding names."""
    groups = sorted(
        view.groups(view.fleet.all), key=lambda each: (len(each.obstacles), -each.nodes.bit_count())
    )
    return [
        Clue(
            "spec",
            next(view.fleet.each(nodes)).node.key,
            f"{named(view.fleet, nodes)}: {', '.join(dict.fromkeys(map(_in_short, found)))}",
        )
        for nodes, found in (groups[:_MOST_GROUPS] if groups[1:] else ())
    ]


def _in_short(obstacle: fit.Obstacle) -> str:
    match obstacle:
        case fit.Tainted(taint=taint):
            return f"the taint {taint}"
        case fit.Unlabelled(wanted=wanted):
            return f"no label {wanted}"
        case fit.FarFromVolume(holder=holder):
            return f"no access to {holder}"
        case fit.Full(resource=resource):
            return "too many Pods" if resource == "pods" else f"too little {resource}"
        case fit.PortTaken(port=port):
            return f"a Pod with host port {port.host_port}"
        case fit.NoAffinePods(term=term):
            return f"no Pod with {spelled(term.label_selector)}"
        case fit.Repelled(term=term):
            return f"an anti-affinity to {spelled(term.label_selector)}"
        case fit.Skewed(spread=spread):
            return f"the spread over {spread.topology_key}"
    return "a cordon" if isinstance(obstacle, fit.Cordoned) else "the node affinity"


def _by_its_message(
    pod: Suspect, objections: frozenset[str], fleet: Fleet, evidence: Evidence
) -> Finding | Follow | None:
    def position(objection: str) -> int:
        fitting = (number for number, each in enumerate(_FILTERS.values()) if re.search(each[0], objection))
        return next(fitting, len(_FILTERS))

    said = max(sorted(objections), key=position)
    if position(said) == len(_FILTERS):
        return None
    name, (_, text, *argv) = list(_FILTERS.items())[position(said)]
    if name == "taint" and (
        unhealthy := _unhealthy(evidence, fleet, _tainted_as_unhealthy(fleet, " ".join(objections)))
    ):
        return Follow(unhealthy, "spec.tolerations")
    demands = demands_of(pod.obj)
    if name == "node-selector" and demands.affinity.node_affinity.required:
        name = "node-affinity"
    path, asks = _asked(name, said, demands)
    return Finding(
        pod.key,
        f"{asks}, and {pod.verdict.message}" if asks else pod.verdict.message,
        [
            steps.on_the_cluster(text, pod.key, *argv),
            steps.alter("Or change what the Pod asks for", evidence.source(pod.obj)),
        ],
        change=change_at(pod.obj, path, evidence) if path else None,
        variant=objections,
        code=f"scheduling/{name}",
    )


def _tainted_as_unhealthy(fleet: Fleet, said: str) -> Nodes:
    # A newer scheduler does not say which taints it met.
    met = (taint for taint in fleet.tainted if taint.key in said or "taint(s)" in said)
    return fit.ruled_out(
        [fit.Obstacle(fleet.tainted[each]) for each in met if fit.TAINT_OF_A_CONDITION.fullmatch(each.key)]
    )


def _asked(name: str, said: str, demands: Demands) -> tuple[Path, str]:
    """The Pod's field that a scheduler objection refers to, and a description of its value."""
    if lacking := re.search(r"Insufficient (\S+)", said):
        shares, amount = demands.shares(lacking[1]), demands.requests()[lacking[1]]
        path = max(shares, key=lambda each: each.amount).path if shares else ()
        return path, f"it requests {format_quantity(amount, lacking[1])} of {lacking[1]}" if amount else ""
    if name == "node-selector" and demands.node_selector:
        return (
            "spec",
            "nodeSelector",
        ), f"its nodeSelector asks for {spelled({'matchLabels': demands.node_selector})}"
    if name == "node-affinity":
        return ("spec", "affinity", "nodeAffinity"), ""
    if name == "host-port":
        return next(
            ((path, f"it needs host port {port.host_port}") for path, port in demands.host_ports()), ((), "")
        )
    if name == "pod-affinity" and "existing pods" not in said:
        return (
            "spec",
            "affinity",
            "podAffinity" if "pod affinity rules" in said else "podAntiAffinity",
            REQUIRED,
        ), ""
    return ("spec", "topologySpreadConstraints") if name == "topology-spread" else (), ""
