"""Describes scheduling obstacles that other Pods cause: host ports, (anti-)affinity and topology spread."""

from collections.abc import Sequence

from swcctl.diagnose import steps
from swcctl.diagnose.checks.obstacles import Account, Scene, named
from swcctl.diagnose.checks.patches import change_at, patch
from swcctl.diagnose.evidence import fit, neighbours
from swcctl.diagnose.evidence.demands import REQUIRED, Requirement, requirements_of, spelled
from swcctl.diagnose.evidence.fleet import Resident
from swcctl.diagnose.evidence.json_patches import APPEND
from swcctl.diagnose.evidence.pods import by_labels
from swcctl.diagnose.findings import Path
from swcctl.diagnose.links.link import value_at
from swcctl.diagnose.links.references import owner_of
from swcctl.diagnose.spelling import closest
from swcctl.diagnose.wording import listed
from swcctl.model.objects import Object
from swcctl.model.pods import POD
from swcctl.model.verdicts import Advice

_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_AFFINITY, _SPREAD = "scheduling/pod-affinity", "scheduling/topology-spread"


def port_taken(scene: Scene, obstacle: fit.PortTaken) -> Account:
    port = obstacle.port
    holders = [each for each in scene.fleet.holders(port) if each.host.bit & scene.nodes]
    message = f"it needs host port {port.host_port}/{port.protocol}, which is held by {_placed(holders)}"
    if scene.view.demands.host_network:
        path: Path = ("spec", "hostNetwork")
        step = steps.alter(
            "Give it another port, or take it off the host's network", scene.evidence.source(scene.pod)
        )
    else:
        path = obstacle.path
        step = scene.patch("If a Service can bring its traffic, drop the host port", (path, None))
    return Account("scheduling/host-port", message, [*_make_way(scene, holders), step], scene.change(path))


def no_affine_pods(scene: Scene, obstacle: fit.NoAffinePods) -> Account:
    term, residents = obstacle.term, obstacle.peers.residents
    path: Path = ("spec", "affinity", "podAffinity", REQUIRED, obstacle.number)
    requirement = (
        f"its affinity needs a Pod with {spelled(term.label_selector)} in the same {term.topology_key}"
    )
    soften = _soften(scene, scene.pod, path)
    if not scene.fleet.domains[term.topology_key]:
        return _no_such_label(scene, _AFFINITY, requirement, path, term.topology_key, soften)
    if residents:
        message = f"{requirement}, and it cannot run beside {_placed(residents)}"
        return Account(_AFFINITY, message, [soften], scene.change(path))
    names = neighbours.namespaces(scene.evidence, scene.pod.key, term)
    message = f"{requirement}, and none runs in namespace {listed(names, len(names)) or 'that it selects'}"
    if not (typo := _typo(scene, obstacle)):
        return Account(_AFFINITY, message, [soften], scene.change(path))
    change = scene.change((*path, "labelSelector", *typo[0]), typo[1])
    return Account(
        _AFFINITY, message, [steps.mend(f"Did you mean {typo[1]}?", change, scene.evidence), soften], change
    )


def _typo(scene: Scene, obstacle: fit.NoAffinePods) -> tuple[Path, str] | None:
    """A likely typo in the selector: the path of a value that no Pod has, and a similar
    value that one has.
    """
    index, selector = scene.evidence.index(POD, scene.pod.key, by_labels), obstacle.term.label_selector
    requirements, plain = requirements_of(selector), len(value_at(selector, "matchLabels") or ())
    for number, each in enumerate(requirements):
        if each.operator == "In" and each.values and (each.key, each.values[0]) not in index:
            values = sorted({pod.meta.labels[each.key] for pod in index.get(each.key, ())})
            if meant := closest(each.values[0], values):
                return ("matchLabels", each.key) if number < plain else (
                    "matchExpressions",
                    number - plain,
                    "values",
                    0,
                ), meant
    return None


def repelled(scene: Scene, obstacle: fit.Repelled) -> Account:
    term, label = obstacle.term, obstacle.term.topology_key
    residents = [
        each for each in obstacle.peers.residents if scene.fleet.around(each.host, label) & scene.nodes
    ]
    path: Path = ("spec", "affinity", "podAntiAffinity", REQUIRED, obstacle.number)
    holder, selector = residents[0].pod if obstacle.is_theirs else scene.pod, spelled(term.label_selector)
    if obstacle.is_theirs:
        message = (
            f"the anti-affinity of {_placed(residents)} keeps Pods with {selector} out of the same {label}"
        )
    else:
        message = (
            f"its anti-affinity forbids a Pod with {selector} in the same {label},"
            f" and each that it could use has one: {_placed(residents)}"
        )
    advice = [*_make_way(scene, residents), *_run_fewer(scene, residents), _soften(scene, holder, path)]
    return Account(_AFFINITY, message, advice, change_at(holder, path, scene.evidence))


def skewed(scene: Scene, obstacle: fit.Skewed) -> Account:
    spread, counts, fleet = obstacle.spread, obstacle.skew.counts, scene.fleet
    label, path = spread.topology_key, ("spec", "topologySpreadConstraints", obstacle.number)
    soften = scene.patch(
        "If an even spread is only a wish, say so",
        ((*path, "whenUnsatisfiable"), "ScheduleAnyway"),
        ((*path, "minDomains"), None),
    )
    requirement = f"it must spread Pods with {spelled(spread.label_selector)} over {label}"
    if not scene.nodes & fleet.meeting(Requirement(label, "Exists")):
        return _no_such_label(scene, _SPREAD, requirement, path, label, soften)
    ordered = sorted(counts, key=lambda value: (counts[value], value))
    ordered = list(dict.fromkeys([*ordered[:1], *reversed(ordered)]))
    tally = listed((f"{counts[value]} in {value}" for value in ordered), len(counts))
    message = f"{requirement} with a maxSkew of {spread.max_skew}, and there are {tally}"
    if len(counts) < spread.min_domains:
        change = scene.change((*path, "minDomains"), len(counts))
        step = steps.mend("Ask for no more domains than there are", change, scene.evidence)
        return Account(
            _SPREAD, f"{message}: fewer than its minDomains of {spread.min_domains}", [step, soften], change
        )
    emptiest = fleet.domains[label][ordered[0]] & obstacle.counted if ordered else 0
    message += f"; it cannot use {named(fleet, emptiest)}" if emptiest else ""
    closed = fit.ruled_out(
        [each for each in scene.view.obstacles if isinstance(each, fit.Tainted | fit.Cordoned)]
    )
    if scene.nodes & ~neighbours.skew(scene.evidence, scene.pod, spread, obstacle.counted & ~closed).crowded:
        change = scene.change((*path, "nodeTaintsPolicy"), "Honor")
        step = steps.mend("Leave tainted Nodes out of the count", change, scene.evidence)
        return Account(_SPREAD, message, [step, soften], change)
    return Account(_SPREAD, message, [soften], scene.change((*path, "whenUnsatisfiable"), "ScheduleAnyway"))


def _no_such_label(
    scene: Scene, code: str, requirement: str, path: Path, label: str, soften: Advice
) -> Account:
    meant = closest(label, sorted(scene.first.labels))
    change = scene.change((*path, "topologyKey"), meant)
    advice = [steps.mend(f"Did you mean {meant}?", change, scene.evidence)] if meant else []
    return Account(
        code, f"{requirement}, and no Node that it could use has that label", [*advice, soften], change
    )


def _soften(scene: Scene, pod: Object, path: Path) -> Advice:
    change = change_at(pod, path, scene.evidence)
    preferred = ((*path[:-2], _PREFERRED, APPEND), {"weight": 100, "podAffinityTerm": change.value})
    return patch(
        "If that is only a wish, make it a preference", pod, [preferred, (path, None)], scene.evidence
    )


def _make_way(scene: Scene, residents: Sequence[Resident]) -> list[Advice]:
    """Advice for a rolling update that is stuck because the new Pod needs the place of an old one."""
    evidence, first = scene.evidence, residents[0].pod
    workload = evidence.source(scene.pod)
    if (
        workload.key.kind.name != "Deployment"
        or owner_of(first) == owner_of(scene.pod)
        or evidence.source(first) is not workload
    ):
        return []
    rolling = (("spec", "strategy", "rollingUpdate"), {"maxSurge": 0, "maxUnavailable": 1})
    return [
        patch(
            "Its own old Pods are in the way. Let each go before its successor comes",
            workload,
            [rolling],
            evidence,
        )
    ]


def _run_fewer(scene: Scene, residents: Sequence[Resident]) -> list[Advice]:
    """Advice to scale down. Relaxing the term would not help, since the running replicas keep the old one."""
    workload, owner = scene.evidence.source(scene.pod), owner_of(scene.pod)
    change = scene.evidence.change(workload, "spec.replicas", suggested=len(residents))
    is_over = isinstance(change.value, int) and change.value > len(residents)
    if not (is_over and all(owner_of(each.pod) == owner for each in residents)):
        return []
    return [steps.mend(f"Add Nodes, or run only the {len(residents)} that fit", change, scene.evidence)]


def _placed(residents: Sequence[Resident]) -> str:
    return listed((f"{each.pod.key} on {each.host.name}" for each in residents), len(residents))
