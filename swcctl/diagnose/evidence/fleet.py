"""The Nodes as the scheduler sees them, each with the Pods that it holds.

A set of Nodes is an integer with a bit for each. Each constraint is turned into one once, however many Pods
have it, and what remains for a Pod is a few operations on integers.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from swcctl.diagnose.evidence.demands import (
    ANY_ADDRESS,
    Demands,
    NodeSelector,
    NodeTerm,
    Port,
    Requirement,
    Taint,
    demands_of,
)
from swcctl.diagnose.evidence.reader import Reader
from swcctl.diagnose.evidence.suspects import has_finished, remembered
from swcctl.model.built_in import built_in
from swcctl.model.keys import Key
from swcctl.model.objects import Object, Shape, Undecodable
from swcctl.model.pods import POD
from swcctl.model.quantities import thousandths

NODE = built_in("Node")
CORDON = Taint("node.kubernetes.io/unschedulable", "", "NoSchedule")
NAME_FIELD = "metadata.name"

Nodes = int


class _Spec(Shape, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class _Status(Shape, frozen=True):
    allocatable: dict[str, Any] = {}


class _Node(Shape, frozen=True):
    spec: _Spec = _Spec()
    status: _Status = _Status()


class Resident(NamedTuple):
    pod: Object
    demands: Demands
    requests: Counter[str]
    host: "Host"


class Host:
    def __init__(self, node: Object, number: int) -> None:
        try:
            read = node.read(_Node)
        except Undecodable:
            read = _Node()
        self.node, self.name, self.labels, self.bit = node, node.key.name, node.meta.labels, 1 << number
        # The scheduler heeds the cordon before the node controller has turned it into a taint.
        self.taints = [each for each in read.spec.taints if each.effect in ("NoSchedule", "NoExecute")]
        self.taints += [CORDON] if read.spec.unschedulable else []
        self.allocatable = Counter(
            {name: thousandths(each) or 0 for name, each in read.status.allocatable.items()}
        )
        self.left = self.allocatable.copy()
        self.residents: list[Resident] = []

    @property
    def runs_the_control_plane(self) -> bool:
        roles = ("control-plane", "master")
        return self.labels.get("kubernetes.io/role") in roles or any(
            f"node-role.kubernetes.io/{role}" in self.labels for role in roles
        )


class Fleet:
    def __init__(self, nodes: Sequence[Object], pods: Sequence[Object]) -> None:
        self.hosts = [Host(node, number) for number, node in enumerate(nodes)]
        self.all: Nodes = (1 << len(nodes)) - 1
        self.sees_pods = bool(pods)
        self.residents: dict[Key, Resident] = {}
        self.tainted = defaultdict[Taint, Nodes](int)
        self.domains = defaultdict[str, dict[str, Nodes]](lambda: defaultdict(int))
        """The Nodes with each value of each label."""
        self._ports = defaultdict[tuple[int, str], list[tuple[str, Resident]]](list)
        for host in self.hosts:
            for taint in host.taints:
                self.tainted[taint] |= host.bit
            for name, value in host.labels.items():
                self.domains[name][value] |= host.bit
        by_name = {host.name: host for host in self.hosts}
        sums: dict[bytes, Counter[str]] = {}  # Most Pods ask for the same as some other.
        for pod, demands in zip(pods, map(demands_of, pods), strict=True):
            if demands.node_name in by_name and not has_finished(pod):
                if (asked := msgspec.json.encode(replace(demands, node_name=""))) not in sums:
                    sums[asked] = demands.requests()
                self._add(Resident(pod, demands, sums[asked], by_name[demands.node_name]))
        self.meeting, self.short_of = cache(self._meeting), cache(self._short_of)
        self.holding = cache(self._holding)

    def _add(self, resident: Resident) -> None:
        self.residents[resident.pod.key] = resident
        resident.host.residents.append(resident)
        resident.host.left.subtract(resident.requests)
        for _, port in resident.demands.host_ports():
            self._ports[port.host_port, port.protocol].append((port.host_ip or ANY_ADDRESS, resident))

    def each(self, nodes: Nodes) -> Iterator[Host]:
        while nodes:
            lowest = nodes & -nodes
            yield self.hosts[lowest.bit_length() - 1]
            nodes ^= lowest

    @cached_property
    def control_plane(self) -> Nodes:
        return together(host for host in self.hosts if host.runs_the_control_plane)

    def selected_by(self, selector: NodeSelector) -> Nodes:
        nodes = 0
        for term in selector.node_selector_terms:
            nodes |= self._matching(term)
        return nodes

    def _matching(self, term: NodeTerm) -> Nodes:
        """The Nodes that match the term. An empty term matches no Node."""
        requirements = (*term.match_expressions, *term.match_fields)
        nodes = self.all if requirements else 0
        for each in requirements:
            nodes &= self.meeting(each)
        return nodes

    def _meeting(self, requirement: Requirement) -> Nodes:
        is_a_field = requirement.key == NAME_FIELD
        return together(
            host
            for host in self.hosts
            if requirement.is_met({NAME_FIELD: host.name} if is_a_field else host.labels)
        )

    def _short_of(self, resource: str, amount: int) -> Nodes:
        """The Nodes with less than this amount free.

        A Node that states no allocatable amounts is left out.
        """
        return together(host for host in self.hosts if host.allocatable and host.left[resource] < amount)

    def _holding(self, port: Port) -> Nodes:
        return together(each.host for each in self.holders(port))

    def holders(self, port: Port) -> list[Resident]:
        address = port.host_ip or ANY_ADDRESS
        held = self._ports.get((port.host_port, port.protocol), ())
        return [each for its, each in held if its == address or ANY_ADDRESS in (its, address)]

    def called(self, wanted: Requirement) -> Nodes:
        """The Node that a host name is meant to select, which may have lost its label."""
        is_a_name = wanted.key == "kubernetes.io/hostname" and not self.meeting(wanted)
        return self.meeting(Requirement(NAME_FIELD, "In", wanted.values)) if is_a_name else 0

    def around(self, host: Host, label: str) -> Nodes:
        """The Nodes in the host's topology domain for this label. Empty if the host lacks the label."""
        return self.domains[label][host.labels[label]] if label in host.labels else 0


def together(hosts: Iterable[Host]) -> Nodes:
    return sum({host.bit for host in hosts})


@remembered
def fleet_of(reader: Reader, workspace: str) -> Fleet:
    place = Key(NODE, "", workspace)
    nodes = reader.list(NODE, place)
    return Fleet(nodes, reader.list(POD, place, everywhere=True) if nodes else ())
