"""The graph of which objects refer to which. On a cluster, no source is contacted."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import dropwhile
from typing import NamedTuple

from msgspec.structs import replace

from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.examine import Examined, Examiner
from swcctl.diagnose.findings import Finding, Follow, State, state_of
from swcctl.diagnose.links.link import CHILD_FIELD
from swcctl.diagnose.search import Outcome, Search
from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.model.verdicts import Health, Verdict
from swcctl.runtime.engine import Engine
from swcctl.runtime.reads import Read, Subject, Topic
from swcctl.runtime.store import Query


class Node(NamedTuple):
    key: Key
    state: State = State.PRESENT
    verdict: Verdict | None = None
    blames: frozenset[Key] = frozenset()
    """The other objects that account for its fault."""


class Edge(NamedTuple):
    source: Key
    target: Key
    via: str
    blamed: bool = False
    """The source's verdict lays its fault on the target."""
    why: str = ""
    """What is wrong with the target, where its own health may not show it."""


class Branch(NamedTuple):
    """One line of the graph as a tree."""

    node: Node
    edge: Edge | None
    trail: tuple[bool, ...]
    """For each level down to this one, whether it is the last among its siblings."""
    repeat: str = ""
    """`cycle` or `shared`, where the node is not unfolded again."""
    points_back: bool = False
    """Whether the path to this line has already passed through its node."""
    leads_on: bool = False
    """Whether its node's fault lies further down."""


@dataclass
class Graph:
    roots: list[Key] = field(default_factory=list)
    nodes: dict[Key, Node] = field(default_factory=dict)
    edges: list[Edge] = field(default_factory=list)
    reverse: bool = False
    topics: list[Topic] = field(default_factory=list)
    """All that was read for it."""

    def branches(self) -> Iterator[Branch]:
        """The graph's lines, depth first and without recursion, since a chain may be long."""
        below: dict[Key, list[Edge]] = {}
        for edge in self.edges:
            below.setdefault(edge.target if self.reverse else edge.source, []).append(edge)
        unfolded: set[Key] = set()
        path: dict[Key, None] = {}
        stack: list[tuple[Key, Edge | None, tuple[bool, ...]]] = [
            (key, None, ()) for key in reversed(self.roots)
        ]
        while stack:
            key, via, trail = stack.pop()
            while len(path) > len(trail):
                path.popitem()
            repeat = "cycle" if _closes_a_cycle(key, path) else "shared" if key in unfolded else ""
            node = self.nodes[key]
            yield Branch(node, via, trail, repeat, key in path, any(each not in path for each in node.blames))
            if not repeat:
                unfolded.add(key)
                path[key] = None
                for index, edge in enumerate(reversed(below.get(key, ()))):
                    stack.append((edge.source if self.reverse else edge.target, edge, (*trail, index == 0)))

    def cycles(self) -> list[list[Key]]:
        """The cycles, each as its members, in the order in which they are reached."""
        path: list[Key] = []
        found = []
        for branch in self.branches():
            del path[len(branch.trail) :]
            if branch.repeat == "cycle":
                found.append(path[path.index(branch.node.key) :])
            path.append(branch.node.key)
        return found


def _closes_a_cycle(key: Key, path: dict[Key, None]) -> bool:
    """Whether the key closes a cycle within one kind.

    Objects of two kinds often name each other harmlessly.
    """
    return key in path and all(each.kind == key.kind for each in dropwhile(lambda each: each != key, path))


async def references_of(engine: Engine, objects: Iterable[Object]) -> Graph:
    """The objects, and all that can be reached from them."""
    waiting = list(objects)
    graph, seen = Graph([obj.key for obj in waiting]), {obj.key for obj in waiting}
    evidence = Evidence(engine, reads_logs=False, in_bulk=len(waiting) > 1)
    search = Search(
        Examiner(evidence, trust_stored=True, asked_about=waiting[0].key if len(waiting) == 1 else None)
    )
    await search.examiner.examine(waiting)
    for obj in waiting:
        outcome, examined = await search.below(obj), search.examiner.examined[obj.key]
        reads = await evidence.settled(partial(reads_of, examined, outcome, search))
        is_ready = examined.verdict.health is Health.READY
        blamed = _blamed(outcome.leads, search)
        blames = _blamed([each for each in outcome.leads if each.accounts or is_ready], search).keys() - {
            obj.key
        }
        verdict = await evidence.settled(partial(evidence.health, obj))
        graph.nodes[obj.key] = Node(obj.key, verdict=verdict, blames=frozenset(blames))
        graph.topics += [read.topic for read in reads]
        for edge, state, target in edges_of(obj.key, blamed, reads):
            graph.edges.append(edge)
            if graph.nodes.setdefault(edge.target, Node(edge.target, state)).state is State.OMITTED:
                graph.nodes[edge.target] = Node(edge.target, state)  # This object may say that it is absent.
            if target and target.key not in seen:
                seen.add(target.key)
                waiting.append(target)
    return graph


def reads_of(examined: Examined, outcome: Outcome, search: Search) -> list[Read]:
    """The object's reads: its controller's, or else its links and each other object that a check blames."""
    if examined.reconciled:
        return examined.reconciled.reads
    evidence = search.examiner.evidence
    absent = {root.key for root in outcome.causes if root.chain[-1].state is State.ABSENT}
    reads = [
        replace(read, detail="") if read.topic in absent else read  # Its Pods may know more than it does.
        for read in evidence.links(evidence.suspect(examined.obj)).reads
    ]
    linked = {
        examined.obj.key,
        *(read.topic for read in reads),
        *(obj.key for read in reads for obj in read.objects),
    }
    for lead in outcome.leads:
        holder = lead.through[-1].key if lead.through else None
        for key in [key for key in _blamed([lead], search) if key not in linked]:
            linked.add(key)
            reads.append(replace(evidence.read(key), via=lead.via, holder=holder))
    return reads


def _blamed(leads: Iterable[Finding | Follow], search: Search) -> dict[Key, str]:
    """The blamed objects, each with what is wrong with it, where its own health may not show that."""
    blamed = {}
    for lead in leads:
        if isinstance(lead, Finding):
            blamed[lead.key] = lead.message
        elif lead.blame:
            blamed[lead.blame.key] = lead.blame.message
        else:
            blamed |= {obj.key: "" for obj in lead.objects if search.has_roots(obj)}
    return blamed


def dependents_of(whole: Graph, keys: Iterable[Key]) -> Graph:
    """The part of `whole` that leads to these."""
    into: dict[Key, list[Edge]] = {}
    for edge in whole.edges:
        into.setdefault(edge.target, []).append(edge)
    waiting = list(keys)
    graph = Graph(list(waiting), {key: whole.nodes[key] for key in waiting}, reverse=True)
    for key in waiting:
        for edge in into.get(key, ()):
            graph.edges.append(edge)
            if edge.source not in graph.nodes:
                graph.nodes[edge.source] = whole.nodes[edge.source]
                waiting.append(edge.source)
    return graph


def edges_of(
    own: Key, blamed: Mapping[Key, str], reads: Iterable[Read]
) -> list[tuple[Edge, State, Object | None]]:
    """Each edge, with how its target was found."""
    found: dict[Key, tuple[Edge, State, Object | None]] = {}
    for read in reads:
        topic = read.topic
        if isinstance(topic, Subject):
            continue
        via = f"{read.via} of {read.holder}" if read.holder else read.via
        targets: dict[Key, Object | None] = {obj.key: obj for obj in read.objects}
        if isinstance(topic, Key):
            targets.setdefault(topic, None)
        elif state_of(read) in (State.FORBIDDEN, State.UNREADABLE) and via != CHILD_FIELD:
            targets[Key(topic.kind, "*", topic.workspace or own.workspace, topic.namespace or "")] = None
        # Peers are read to settle a rivalry, and are no reference unless one has won.
        among_peers = (isinstance(topic, Query) and topic.kind == own.kind) or (
            read.holder is not None and read.holder.kind == own.kind
        )
        for key, target in targets.items():
            if not among_peers or (key in blamed and key != own):
                found.setdefault(
                    key, (Edge(own, key, via, key in blamed, blamed.get(key, "")), state_of(read), target)
                )
    return list(found.values())
