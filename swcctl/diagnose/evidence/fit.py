"""Every constraint that keeps a Pod off each Node, and which of them is nearest to letting it fit."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from swcctl.diagnose.evidence import binder, neighbours
from swcctl.diagnose.evidence.demands import (
    Demands,
    NodeSelector,
    PodTerm,
    Port,
    Requirement,
    Spread,
    Taint,
    demands_of,
)
from swcctl.diagnose.evidence.fleet import CORDON, Fleet, Nodes, fleet_of
from swcctl.diagnose.evidence.neighbours import SelectedPods, Skew
from swcctl.diagnose.evidence.pods import by_claim
from swcctl.diagnose.evidence.reader import Reader, side_by_side
from swcctl.diagnose.evidence.suspects import remembered
from swcctl.diagnose.findings import Path
from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.model.pods import POD

TAINT_OF_A_CONDITION = re.compile(r"node\.kubernetes\.io/(\w+-pressure|not-ready|unreachable|network-\w+)")


@dataclass(frozen=True, eq=False)
class Obstacle:
    nodes: Nodes
    """The Nodes that this obstacle rules out."""


@dataclass(frozen=True, eq=False)
class Tainted(Obstacle):
    taint: Taint

    @property
    def is_of_a_condition(self) -> bool:
        return bool(TAINT_OF_A_CONDITION.fullmatch(self.taint.key))


@dataclass(frozen=True, eq=False)
class Cordoned(Obstacle):
    pass


@dataclass(frozen=True, eq=False)
class Unlabelled(Obstacle):
    """The Nodes lack a label of the Pod's `nodeSelector`."""

    wanted: Requirement


@dataclass(frozen=True, eq=False)
class NodeAffinityUnmet(Obstacle):
    selector: NodeSelector


@dataclass(frozen=True, eq=False)
class FarFromVolume(Obstacle):
    claim: Key
    holder: Key
    """The volume, or the class that would make it."""
    selector: NodeSelector


@dataclass(frozen=True, eq=False)
class Full(Obstacle):
    resource: str
    amount: int


@dataclass(frozen=True, eq=False)
class PortTaken(Obstacle):
    path: Path
    port: Port


@dataclass(frozen=True, eq=False)
class NoAffinePods(Obstacle):
    number: int
    term: PodTerm
    peers: SelectedPods


@dataclass(frozen=True, eq=False)
class Repelled(Obstacle):
    number: int
    term: PodTerm
    peers: SelectedPods
    is_theirs: bool
    """Whether the term belongs to the other Pods, and not to the one being scheduled."""


@dataclass(frozen=True, eq=False)
class Skewed(Obstacle):
    number: int
    spread: Spread
    skew: Skew
    counted: Nodes


_WHERE_IT_BELONGS = (Unlabelled, NodeAffinityUnmet, FarFromVolume, NoAffinePods)
_ORDER = (Cordoned, Tainted, *_WHERE_IT_BELONGS, Full, PortTaken, Repelled, Skewed)


class Group(NamedTuple):
    """Nodes that have exactly these obstacles. The first obstacle is the one to report."""

    nodes: Nodes
    obstacles: tuple[Obstacle, ...]


class View(NamedTuple):
    fleet: Fleet
    demands: Demands
    obstacles: Sequence[Obstacle]

    @property
    def open(self) -> Nodes:
        """The Nodes that would take the Pod."""
        return self.fleet.all & ~ruled_out(self.obstacles)

    def groups(self, nodes: Nodes) -> list[Group]:
        groups = [Group(nodes, ())]
        for obstacle in self.obstacles:
            halves = (
                (
                    Group(each.nodes & obstacle.nodes, (*each.obstacles, obstacle)),
                    Group(each.nodes & ~obstacle.nodes, each.obstacles),
                )
                for each in groups
            )
            groups = [half for both in halves for half in both if half.nodes]
        return groups

    def nearest(self) -> Group:
        """Of the Nodes that the Pod is meant for, those that take the least change."""

        def effort(group: Group) -> tuple[object, ...]:
            # Whoever taints a Node means to keep Pods off it.
            is_set_aside = any(
                isinstance(each, Tainted) and not each.is_of_a_condition for each in group.obstacles
            )
            ranks = sorted(set(map(_rank, group.obstacles)))
            return is_set_aside, len(ranks), ranks, len(group.obstacles), -group.nodes.bit_count()

        nodes, found = min(self.groups(self._meant()), key=effort)
        # The taints of a Node that the Pod was never meant for are beside the point.
        misdirected = [
            each for each in found if isinstance(each, _WHERE_IT_BELONGS) and not self._names(each)
        ]
        return Group(nodes, tuple(dict.fromkeys([*misdirected, *found])))

    def _names(self, obstacle: Obstacle) -> bool:
        return isinstance(obstacle, Unlabelled) and bool(self.fleet.called(obstacle.wanted))

    def _meant(self) -> Nodes:
        """The Nodes that the Pod is meant for. It does not help to learn that it would fit on others."""
        fleet = self.fleet
        closed = ruled_out([each for each in self.obstacles if isinstance(each, Tainted | Cordoned)])
        workers = fleet.all & ~(fleet.control_plane & closed)
        nodes = fleet.all
        for each in self.obstacles:
            left = nodes & ~each.nodes
            if isinstance(each, Full) and "/" in each.resource:
                left = nodes & sum(host.bit for host in fleet.hosts if host.allocatable[each.resource])
            elif isinstance(each, Unlabelled):
                left = left or nodes & fleet.called(each.wanted)
            elif not isinstance(each, _WHERE_IT_BELONGS):
                continue
            if left & workers or (left and not _only_excludes(each)):
                nodes = left
        return nodes & workers or nodes


def view_of(reader: Reader, pod: Object) -> View:
    fleet, demands = fleet_of(reader, pod.key.workspace), demands_of(pod)
    of_labels, of_taints = list(_of_labels(fleet, demands)), list(_of_taints(fleet, demands))
    found = [
        *of_labels,
        *of_taints,
        *_of_volumes(reader, fleet, pod),
        *(Full(fleet.short_of(name, amount), name, amount) for name, amount in demands.requests().items()),
        *(PortTaken(fleet.holding(port), path, port) for path, port in demands.host_ports()),
    ]
    if fleet.sees_pods:
        found += _of_affinities(reader, fleet, pod, demands)
        found += _of_spread(reader, fleet, pod, demands, ruled_out(of_labels), ruled_out(of_taints))
    return View(fleet, demands, sorted((each for each in found if each.nodes), key=_rank))


def _of_labels(fleet: Fleet, demands: Demands) -> Iterator[Obstacle]:
    for name, value in demands.node_selector.items():
        wanted = Requirement(name, "In", (value,))
        yield Unlabelled(fleet.all & ~fleet.meeting(wanted), wanted)
    if selector := demands.affinity.node_affinity.required:
        yield NodeAffinityUnmet(fleet.all & ~fleet.selected_by(selector), selector)


def _of_taints(fleet: Fleet, demands: Demands) -> Iterator[Obstacle]:
    for taint, nodes in fleet.tainted.items():
        if not demands.tolerates(taint):
            yield Cordoned(nodes) if taint == CORDON else Tainted(nodes, taint)


def _of_volumes(reader: Reader, fleet: Fleet, pod: Object) -> Iterator[Obstacle]:
    keys = [Key(binder.CLAIM, name, pod.key.workspace, pod.key.namespace) for name in by_claim(pod)]
    for obj in filter(None, side_by_side(reader.get, keys)):
        claim, key = binder.claim_of(reader, obj), obj.key
        if claim.volume_name:
            if found := reader.get(Key(binder.VOLUME, claim.volume_name, key.workspace)):
                for place in binder.volume_of(reader, found).places:
                    yield FarFromVolume(fleet.all & ~fleet.selected_by(place), key, found.key, place)
        elif binder.provisioner_of(its_class := binder.class_of(reader, claim)):
            if its_class and (allowed := binder.allowed_topologies(its_class)):
                yield FarFromVolume(fleet.all & ~fleet.selected_by(allowed), key, its_class.key, allowed)
        elif (best := binder.matches(reader, claim)[:1]) and best[0].fits and best[0].volume.places:
            volume = best[0].volume
            served = _reach(fleet, volume) if volume.claim_ref else _served(reader, key.workspace, claim.asks)
            yield FarFromVolume(fleet.all & ~served, key, volume.obj.key, volume.places[0])


@remembered
def _served(reader: Reader, workspace: str, asks: binder.Terms) -> Nodes:
    """The Nodes that can reach a free volume that fits."""
    fleet, nodes = fleet_of(reader, workspace), 0
    for each in binder.offered(reader, workspace, asks):
        nodes |= _reach(fleet, each.volume) if each.fits else 0
    return nodes


def _reach(fleet: Fleet, volume: binder.Volume) -> Nodes:
    nodes = fleet.all
    for place in volume.places:
        nodes &= fleet.selected_by(place)
    return nodes


def _of_affinities(reader: Reader, fleet: Fleet, pod: Object, demands: Demands) -> Iterator[Obstacle]:
    key, terms = pod.key, demands.affinity.pod_affinity.required
    places = (Key(POD, "", key.workspace, name) for term in terms for name in term.namespaces)
    if all(reader.knows(POD, place) for place in places):
        peers_by_term = [neighbours.selected(reader, key, terms, term.topology_key) for term in terms]
        # The first Pod of a group with affinity to itself may go anywhere.
        is_first = not any(each.nodes for each in peers_by_term) and all(
            neighbours.selects(reader, key, term, pod) for term in terms
        )
        for number, (term, peers) in enumerate(zip(terms, peers_by_term, strict=True)):
            near = fleet.meeting(Requirement(term.topology_key, "Exists")) if is_first else peers.nodes
            yield NoAffinePods(fleet.all & ~near, number, term, peers)
    for number, term in enumerate(demands.affinity.pod_anti_affinity.required):
        peers = neighbours.selected(reader, key, [term], term.topology_key)
        yield Repelled(peers.nodes, number, term, peers, is_theirs=False)
    for each in neighbours.repellers(reader, pod):
        yield Repelled(each.peers.nodes, each.number, each.term, each.peers, is_theirs=True)


def _of_spread(
    reader: Reader, fleet: Fleet, pod: Object, demands: Demands, unselected: Nodes, tainted: Nodes
) -> Iterator[Obstacle]:
    spreads = {
        number: each
        for number, each in enumerate(demands.topology_spread_constraints)
        if each.when_unsatisfiable == "DoNotSchedule"
    }
    unlabelled = {
        number: fleet.meeting(Requirement(each.topology_key, "DoesNotExist"))
        for number, each in spreads.items()
    }
    labelled = fleet.all
    for nodes in unlabelled.values():
        labelled &= ~nodes
    for number, spread in spreads.items():
        counted = labelled & ~(unselected if spread.node_affinity_policy == "Honor" else 0)
        counted &= ~(tainted if spread.node_taints_policy == "Honor" else 0)
        skew = neighbours.skew(reader, pod, spread, counted)
        yield Skewed(skew.crowded | unlabelled[number], number, spread, skew, counted)


def ruled_out(obstacles: Sequence[Obstacle]) -> Nodes:
    nodes = 0
    for each in obstacles:
        nodes |= each.nodes
    return nodes


def _rank(obstacle: Obstacle) -> int:
    is_unhealthy = isinstance(obstacle, Tainted) and obstacle.is_of_a_condition
    return -1 if is_unhealthy else _ORDER.index(type(obstacle))


def _only_excludes(obstacle: Obstacle) -> bool:
    """Whether the affinity has a negative requirement.

    Control plane Nodes meet `NotIn` without being wanted.
    """
    terms = obstacle.selector.node_selector_terms if isinstance(obstacle, NodeAffinityUnmet) else ()
    return any(each.is_negative for term in terms for each in (*term.match_expressions, *term.match_fields))
