"""Nodes with too few free resources for a Pod, and the Pods that use them up."""

from collections import Counter

from swcctl.diagnose import steps
from swcctl.diagnose.checks.obstacles import Account, Scene
from swcctl.diagnose.checks.patches import change_of_all
from swcctl.diagnose.evidence import fit
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.fleet import Fleet, Host, Nodes
from swcctl.diagnose.evidence.suspects import remembered
from swcctl.diagnose.findings import Clue
from swcctl.diagnose.spelling import closest
from swcctl.diagnose.wording import MOST_NAMED, listed
from swcctl.model.quantities import format_quantity, rounded_down, thousandths
from swcctl.model.verdicts import Advice

_LEAST = {"cpu": 10, "memory": 16 * 2**20 * 1000}
"""In thousandths. No smaller request is worth suggesting."""


def full(scene: Scene, obstacle: fit.Full) -> Account:
    resource, code = obstacle.resource, "scheduling/insufficient-resources"
    host = _roomiest(scene.evidence, scene.fleet, scene.nodes, resource)
    left, whole = max(host.left[resource], 0), host.allocatable[resource]
    look = scene.on_the_cluster("Or add a Node, or make room on this one", "describe", "node", host.name)

    def amount(number: int) -> str:
        return format_quantity(rounded_down(number, resource), resource)

    if resource == "pods":
        message = (
            f"each Node that it could use has all the Pods that it may: {amount(whole)} on {host.node.key}"
        )
        return Account(
            code,
            message,
            [Advice("Add a Node, or raise the kubelet's maxPods. See what it holds", look.action)],
            same_as=(host.node.key, resource),
        )
    shares = scene.view.demands.shares(resource)
    largest, asked = max(shares, key=lambda each: each.amount), format_quantity(obstacle.amount, resource)
    parts = sum(bool(each.amount) for each in shares) > 1 or largest.amount != obstacle.amount
    asks = f"it requests {asked} of {resource}{' in all' if parts else ''}"
    if not whole:
        return Account(
            code,
            f"{asks}, and no Node that it could use has any",
            [_offering(scene, resource)],
            scene.change(largest.path),
        )
    message = f"{asks}, and the most that is left is {amount(left)} of {amount(whole)}, on {host.node.key}"
    clues = _largest_users(scene.evidence, host, resource)
    most = rounded_down(largest.amount - (obstacle.amount - left), resource)
    before = thousandths(scene.before(largest.path)) or 0
    if most < _LEAST.get(resource, 1) and not 0 < before <= most:
        step = Advice("Add a Node, or make room on this one", look.action)
        return Account(code, message, [step], scene.change(largest.path), clues)
    value = format_quantity(before if 0 < before <= most else most, resource)
    settings = [(largest.path, value)]
    if "/" in resource or resource.startswith("hugepages-"):  # Their limits must equal their requests.
        settings.append(((*largest.path[:-2], "limits", resource), value))
    text = (
        f"Ask for {value}, as it did before"
        if 0 < before <= most
        else f"If it can do with {value}, ask for that"
    )
    return Account(
        code,
        message,
        [scene.patch(text, *settings), look],
        change_of_all(scene.pod, settings, scene.evidence),
        clues,
    )


def _offering(scene: Scene, resource: str) -> Advice:
    if meant := closest(resource, sorted(scene.first.allocatable)):
        return steps.alter(f"Did you mean {meant}?", scene.evidence.source(scene.pod))
    text = "Add a Node that has it, or check that its device plugin runs"
    return scene.on_the_cluster(text, "get", "daemonsets", "--all-namespaces")


@remembered
def _roomiest(evidence: Evidence, fleet: Fleet, nodes: Nodes, resource: str) -> Host:
    return max(fleet.each(nodes), key=lambda host: (host.left[resource], host.allocatable[resource]))


@remembered
def _largest_users(evidence: Evidence, host: Host, resource: str) -> list[Clue]:
    taken = +Counter({each.pod.key: each.requests[resource] for each in host.residents})
    most = (
        f"{key.in_full} ({format_quantity(amount, resource)})"
        for key, amount in taken.most_common(MOST_NAMED)
    )
    return (
        [Clue("spec", host.node.key, f"the {resource} of {host.node.key} goes to {listed(most, len(taken))}")]
        if taken
        else []
    )
