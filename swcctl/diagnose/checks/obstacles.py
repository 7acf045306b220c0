"""Describes a scheduling obstacle with the smallest change that removes it. Covers cordons and taints."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from swcctl.diagnose import steps
from swcctl.diagnose.checks.patches import change_at, patch
from swcctl.diagnose.evidence import fit
from swcctl.diagnose.evidence.changes import at
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.fleet import Fleet, Host, Nodes
from swcctl.diagnose.evidence.json_patches import APPEND
from swcctl.diagnose.findings import Assignment, Change, Clue, Path
from swcctl.diagnose.spelling import CLOSE_ENOUGH, Names
from swcctl.diagnose.wording import listed
from swcctl.model.objects import Object
from swcctl.model.verdicts import Advice

_OF_CONTROLLERS = (
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "node.cluster.x-k8s.io/",
    "ToBeDeleted",
    "karpenter.sh/",
    "aws-node-termination-handler/",
)


class Scene(NamedTuple):
    """A Pod, and the Nodes that come nearest to taking it."""

    pod: Object
    view: fit.View
    nodes: Nodes
    evidence: Evidence

    @property
    def fleet(self) -> Fleet:
        return self.view.fleet

    @property
    def first(self) -> Host:
        return next(self.fleet.each(self.nodes))

    def change(self, path: Path, suggested: Any = None) -> Change:
        return change_at(self.pod, path, self.evidence, suggested)

    def patch(self, text: str, *settings: Assignment) -> Advice:
        return patch(text, self.pod, settings, self.evidence)

    def on_the_cluster(self, text: str, *argv: str) -> Advice:
        return steps.on_the_cluster(text, self.pod.key, *argv)

    def before(self, path: Path) -> Any:
        """The value at this path in the previous revision's template."""
        earlier = self.evidence.revisions(self.pod).earlier
        return at(earlier[0].template, path) if earlier else None


class Account(NamedTuple):
    code: str
    message: str
    steps: Sequence[Advice]
    change: Change | None = None
    clues: Sequence[Clue] = ()
    same_as: Hashable = None


def named(fleet: Fleet, nodes: Nodes) -> str:
    return listed((host.node.key for host in fleet.each(nodes)), nodes.bit_count())


def verb(nodes: Nodes, one: str, several: str) -> str:
    return one if nodes.bit_count() == 1 else several


def cordoned(scene: Scene, _: fit.Cordoned) -> Account:
    nodes, node = scene.nodes, scene.first.node
    return Account(
        "scheduling/cordoned",
        f"{named(scene.fleet, nodes)}, which it could use, {verb(nodes, 'is', 'are')} cordoned",
        [
            scene.on_the_cluster(
                "If the work on the Node is done, let it take Pods", "uncordon", node.key.name
            )
        ],
        scene.evidence.change(node, "spec.unschedulable", suggested=False),
        same_as=node.key,
    )


def tainted(scene: Scene, obstacle: fit.Tainted) -> Account:
    nodes, taint = scene.nodes, obstacle.taint
    message = (
        f"{named(scene.fleet, nodes)}, which it could use, {verb(nodes, 'has', 'have')} the taint {taint}"
    )
    same_as = scene.pod.key.workspace, taint
    if taint.key.startswith(_OF_CONTROLLERS) or "not-ready" in taint.key:
        step = scene.on_the_cluster(
            "A controller sets and lifts it. See why", "describe", "node", scene.first.name
        )
        return Account("scheduling/taint", message, [step], same_as=same_as)
    lift = scene.on_the_cluster("Or lift the taint", "taint", "node", scene.first.name, f"{taint}-")
    wanted = {"key": taint.key, **({"value": taint.value} if taint.value else {"operator": "Exists"})}
    wanted["effect"] = taint.effect
    near = next(
        (
            each
            for each in scene.view.demands.tolerations
            if Names([each.key]).closest(taint.key, at_least=CLOSE_ENOUGH) or each.key == taint.key
        ),
        None,
    )
    step = scene.patch("If it belongs there, tolerate the taint", (("spec", "tolerations", APPEND), wanted))
    change = scene.change(("spec", "tolerations"))
    change = change._replace(suggested=[*(change.value if isinstance(change.value, list) else ()), wanted])
    message += f", and it tolerates only {str(near).rstrip(':')}" if near else ", which it does not tolerate"
    return Account("scheduling/taint", message, [step, lift], change, same_as=None if near else same_as)
