"""The labels that a Pod or its volume asks of a Node, which keep it off those that lack them."""

import re

from swcctl.diagnose import steps
from swcctl.diagnose.checks.obstacles import Account, Scene, named, verb
from swcctl.diagnose.evidence import fit
from swcctl.diagnose.evidence.demands import REQUIRED, NodeSelector, Requirement
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.fleet import NAME_FIELD, Fleet, Nodes
from swcctl.diagnose.evidence.suspects import remembered
from swcctl.diagnose.findings import Path
from swcctl.diagnose.spelling import closest
from swcctl.diagnose.wording import listed
from swcctl.model.verdicts import Advice

_SIMILAR_BY_DESIGN = re.compile(r"kubernetes\.io/(?:arch|zone|region|instance-type)$")
"""Labels whose values differ by a letter, as `arm64` and `amd64` do."""


def unlabelled(scene: Scene, obstacle: fit.Unlabelled) -> Account:
    wanted = obstacle.wanted
    path = ("spec", "nodeSelector", wanted.key)
    message = f"its nodeSelector asks for {wanted}, {_lacking(scene, wanted)}"
    if scene.fleet.called(wanted):
        message = f"its nodeSelector asks for {wanted}, and {scene.first.node.key} does not have that label"
        label = ("label", "node", scene.first.name, str(wanted), "--overwrite")
        step = scene.on_the_cluster("Give it the label", *label)
        return Account("scheduling/node-selector", message, [step], scene.change(path))
    meant = _meant(scene, wanted, scene.before(path))
    if meant is None:
        change, step = (
            scene.change(path),
            scene.patch("If it can run on any Node, drop the label", (path, None)),
        )
    elif meant.key == wanted.key:
        change = scene.change(path, meant.values[0])
        step = steps.mend(f"Did you mean {meant}?", change, scene.evidence)
    else:
        others = {
            name: value for name, value in scene.view.demands.node_selector.items() if name != wanted.key
        }
        change = scene.change(path[:-1], others | {meant.key: meant.values[0]})
        step = scene.patch(f"Did you mean {meant}?", ((*path[:-1], meant.key), meant.values[0]), (path, None))
        nodes = scene.fleet.meeting(meant)
        message += f"; {named(scene.fleet, nodes)} {verb(nodes, 'has', 'have')} {meant}"
    return Account("scheduling/node-selector", message, [step, *_relabel(scene, wanted)], change)


def unaffine(scene: Scene, obstacle: fit.NodeAffinityUnmet) -> Account:
    required: Path = ("spec", "affinity", "nodeAffinity", REQUIRED)
    drop = scene.patch("If it can run on any Node, drop the affinity", (required, None))
    if not (unmet := _unmet(scene, obstacle.selector)):
        message = "its node affinity has only empty terms, which no Node matches"
        return Account("scheduling/node-affinity", message, [drop], scene.change(required))
    within, wanted, is_alone = unmet
    path = (*required, *within)
    message = f"its node affinity asks for {wanted}, {_lacking(scene, wanted)}"
    if meant := _meant(scene, wanted):
        field, value = ("values", list(meant.values)) if meant.key == wanted.key else ("key", meant.key)
        change = scene.change((*path, field), value)
        step = steps.mend(f"Did you mean {meant}?", change, scene.evidence)
    else:
        change = scene.change(path)
        step = drop if is_alone else scene.patch("If it can do without, drop the requirement", (path, None))
    return Account("scheduling/node-affinity", message, [step, *_relabel(scene, wanted)], change)


def far_from_volume(scene: Scene, obstacle: fit.FarFromVolume) -> Account:
    wanted = unmet[1] if (unmet := _unmet(scene, obstacle.selector)) else Requirement(NAME_FIELD)
    holder, there = obstacle.holder, scene.fleet.all & ~obstacle.nodes
    where = f"{holder} makes volumes" if holder.kind.name == "StorageClass" else f"{holder} can be used"
    why = f"and the Pod may not use {named(scene.fleet, there)}" if there else _lacking(scene, wanted)
    others = [each for each in scene.view.obstacles if each.nodes & there]
    text = (
        "Let the Pod run there, or give it a volume elsewhere"
        if there
        else "Add a Node there, or restore the data to a new volume"
    )
    path = next(filter(None, map(_selecting_path, others)), None)
    shown = ("get", "nodes", *(("-L", wanted.key) if wanted.key != NAME_FIELD else ()))
    advice = [scene.on_the_cluster(f"{text}. See where the Nodes are", *shown)]
    if path:
        advice.insert(0, scene.patch("Let it follow its volume", (path, None)))
    message = f"it mounts {obstacle.claim}, but {where} only on a Node with {wanted}, {why}"
    return Account("scheduling/volume-zone", message, advice, scene.change(path) if path else None)


def _selecting_path(obstacle: fit.Obstacle) -> Path | None:
    if isinstance(obstacle, fit.Unlabelled):
        return "spec", "nodeSelector", obstacle.wanted.key
    return (
        ("spec", "affinity", "nodeAffinity", REQUIRED)
        if isinstance(obstacle, fit.NodeAffinityUnmet)
        else None
    )


def _unmet(scene: Scene, selector: NodeSelector) -> tuple[Path, Requirement, bool] | None:
    """The first unmet requirement of the closest term, with its path and whether it is the
    term's only one.
    """
    found = []
    for number, term in enumerate(selector.node_selector_terms):
        nodes, unmet = scene.nodes, []
        fields = {"matchExpressions": term.match_expressions, "matchFields": term.match_fields}
        for field, requirements in fields.items():
            for place, each in enumerate(requirements):
                if left := nodes & scene.fleet.meeting(each):
                    nodes = left
                else:
                    unmet.append(
                        (
                            ("nodeSelectorTerms", number, field, place),
                            each,
                            sum(map(len, fields.values())) == 1,
                        )
                    )
        found += [unmet] if unmet else []
    return min(found, key=len)[0] if found else None


def _lacking(scene: Scene, wanted: Requirement) -> str:
    values = _values(scene.fleet, wanted.key, scene.fleet.all)
    if meeting := scene.fleet.meeting(wanted):
        return f"which holds only for {named(scene.fleet, meeting)}, where it cannot run"
    if not values:
        return f"and no Node has the label {wanted.key}"
    return f"which no Node has: they have {wanted.key}={listed(values, len(values))}"


def _values(fleet: Fleet, label: str, among: Nodes) -> list[str]:
    if label == NAME_FIELD:
        return [host.name for host in fleet.each(among)]
    return sorted(value for value, nodes in fleet.domains[label].items() if nodes & among)


def _meant(scene: Scene, wanted: Requirement, before: object = None) -> Requirement | None:
    """The requirement that was probably intended: an earlier or similar one that these Nodes meet."""
    if isinstance(before, str) and scene.nodes & scene.fleet.meeting(
        earlier := Requirement(wanted.key, "In", (before,))
    ):
        return earlier
    return None if wanted.is_negative else _near_miss(scene.evidence, scene.fleet, wanted, scene.nodes)


@remembered
def _near_miss(evidence: Evidence, fleet: Fleet, wanted: Requirement, nodes: Nodes) -> Requirement | None:
    values = _values(fleet, wanted.key, nodes)
    guesses = [
        Requirement(wanted.key, "In", (each,))
        for value in wanted.values
        if wanted.operator == "In" and (each := closest(value, values))
        if not _SIMILAR_BY_DESIGN.search(wanted.key) or sorted(each.lower()) == sorted(value.lower())
    ]
    if key := closest(wanted.key, [name for name, domains in fleet.domains.items() if domains]):
        guesses.append(Requirement(key, wanted.operator, wanted.values))
    return next((each for each in guesses if nodes & fleet.meeting(each)), None)


def _relabel(scene: Scene, wanted: Requirement) -> list[Advice]:
    """Advice to label a Node, except with Kubernetes' own labels, which state facts about the Node."""
    states_a_fact = "kubernetes.io/" in wanted.key and not wanted.key.startswith("node-role.")
    if states_a_fact or wanted.key == NAME_FIELD or wanted.operator in ("Gt", "Lt"):
        return []
    label = f"{wanted.key}-" if wanted.is_negative else f"{wanted.key}={''.join(wanted.values[:1])}"
    return [
        scene.on_the_cluster(
            "Or, if a Node is what it asks for, say so",
            "label",
            "node",
            scene.first.name,
            label,
            "--overwrite",
        )
    ]
