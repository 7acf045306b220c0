"""What a Pod asks of a Node: room, ports, labels, and affinity to other Pods."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from swcctl.diagnose.findings import Path
from swcctl.model.objects import Json, Object, Shape, Undecodable
from swcctl.model.quantities import thousandths

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
ANY_ADDRESS = "0.0.0.0"


class Requirement(Shape, frozen=True):
    """A selector requirement on a Node's labels or fields."""

    key: str = ""
    operator: str = "In"
    values: tuple[str, ...] = ()

    def is_met(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        if self.operator in ("In", "NotIn"):
            return (value in self.values) == (self.operator == "In")
        if self.operator in ("Exists", "DoesNotExist"):
            return (value is not None) == (self.operator == "Exists")
        try:
            (bound,), number = map(int, self.values), int(value or "")
        except ValueError:
            return False
        return number > bound if self.operator == "Gt" else self.operator == "Lt" and number < bound

    @property
    def is_negative(self) -> bool:
        return self.operator in ("NotIn", "DoesNotExist")

    def __str__(self) -> str:
        """As `kubectl get -l` takes it."""
        key, values = self.key, ",".join(self.values)
        sign = {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}.get(self.operator)
        if not sign:
            return f"!{key}" if self.is_negative else key
        return f"{key} {self.operator.lower()} ({values})" if self.values[1:] else f"{key}{sign}{values}"


class NodeTerm(Shape, frozen=True):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


class NodeSelector(Shape, frozen=True):
    node_selector_terms: tuple[NodeTerm, ...] = ()


class PodTerm(Shape, frozen=True):
    label_selector: Json | None = None
    """None selects no Pod."""
    topology_key: str = ""
    namespaces: tuple[str, ...] = ()
    namespace_selector: Json | None = None


class Spread(Shape, frozen=True):
    label_selector: Json | None = None
    topology_key: str = ""
    max_skew: int = 1
    min_domains: int = 1
    when_unsatisfiable: str = ""
    match_label_keys: tuple[str, ...] = ()
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"


class Taint(Shape, frozen=True):
    key: str = ""
    value: str = ""
    effect: str = ""

    def __str__(self) -> str:
        return f"{self.key}{'=' if self.value else ''}{self.value}:{self.effect}"


class Toleration(Taint, frozen=True):
    operator: str = "Equal"

    def tolerates(self, taint: Taint) -> bool:
        if self.effect not in ("", taint.effect) or self.key not in ("", taint.key):
            return False
        operator = "In" if self.operator in ("", "Equal") else self.operator
        return Requirement("", operator, (self.value,)).is_met({"": taint.value})


class Port(Shape, frozen=True):
    host_port: int = 0
    protocol: str = "TCP"
    host_ip: str = msgspec.field(default=ANY_ADDRESS, name="hostIP")


class _Resources(Shape, frozen=True):
    requests: dict[str, Any] = {}


class _Container(Shape, frozen=True):
    resources: _Resources = _Resources()
    ports: tuple[Port, ...] = ()
    restart_policy: str = ""


class _NodeAffinity(Shape, frozen=True):
    required: NodeSelector | None = msgspec.field(default=None, name=REQUIRED)


class _PodAffinity(Shape, frozen=True):
    required: tuple[PodTerm, ...] = msgspec.field(default=(), name=REQUIRED)


class _Affinity(Shape, frozen=True):
    node_affinity: _NodeAffinity = _NodeAffinity()
    pod_affinity: _PodAffinity = _PodAffinity()
    pod_anti_affinity: _PodAffinity = _PodAffinity()


class Share(NamedTuple):
    """One of the requests that add up to a Pod's."""

    path: Path
    amount: int


class Demands(Shape, frozen=True):
    """A Pod's spec, less what the scheduler's filters do not read."""

    node_name: str = ""
    node_selector: dict[str, str] = {}
    affinity: _Affinity = _Affinity()
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[Spread, ...] = ()
    containers: tuple[_Container, ...] = ()
    init_containers: tuple[_Container, ...] = ()
    resources: _Resources = _Resources()
    overhead: dict[str, Any] = {}
    host_network: bool = False

    def requests(self) -> Counter[str]:
        """The Pod's total requests, in thousandths, including one of the Node's `pods`."""
        asking = (self.resources, *(each.resources for each in (*self.containers, *self.init_containers)))
        names = {name for each in asking for name in each.requests} | self.overhead.keys()
        amounts = {
            name: sum(each.amount for each in self.shares(name)) + (thousandths(self.overhead.get(name)) or 0)
            for name in sorted(names)
        }
        return +Counter(amounts | {"pods": 1000})

    def shares(self, resource: str) -> list[Share]:
        """The requests that make up the Pod's peak demand.

        An init container runs alongside earlier sidecars.
        """

        def share(resources: _Resources, *path: str | int) -> Share:
            amount = thousandths(resources.requests.get(resource)) or 0
            return Share(("spec", *path, "resources", "requests", resource), amount)

        if resource in self.resources.requests:
            return [share(self.resources)]
        sidecars, moments = list[Share](), []
        for number, each in enumerate(self.init_containers):
            moments.append([*sidecars, share(each.resources, "initContainers", number)])
            sidecars = moments[-1] if each.restart_policy == "Always" else sidecars
        running = [share(each.resources, "containers", number) for number, each in enumerate(self.containers)]
        return max([[*running, *sidecars], *moments], key=lambda shares: sum(each.amount for each in shares))

    def host_ports(self) -> Iterator[tuple[Path, Port]]:
        for field, containers in (("containers", self.containers), ("initContainers", self.init_containers)):
            for number, each in enumerate(containers):
                lasts = field == "containers" or each.restart_policy == "Always"
                for place, port in enumerate(each.ports if lasts else ()):
                    if port.host_port > 0:
                        yield ("spec", field, number, "ports", place, "hostPort"), port

    def tolerates(self, taint: Taint) -> bool:
        return any(each.tolerates(taint) for each in self.tolerations)


class _Pod(Shape, frozen=True):
    spec: Demands = Demands()


def demands_of(pod: Object) -> Demands:
    """The Pod's scheduling constraints. Empty if a field has the wrong type."""
    try:
        return pod.read(_Pod).spec
    except Undecodable:
        return Demands()


class _Selector(Shape, frozen=True):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()


def requirements_of(selector: Json | None) -> Sequence[Requirement]:
    """The requirements of a LabelSelector."""
    try:
        read = msgspec.convert(selector or {}, _Selector)
    except msgspec.ValidationError:
        return ()
    labels = (Requirement(name, "In", (value,)) for name, value in read.match_labels.items())
    return (*labels, *read.match_expressions)


def spelled(selector: Json | None) -> str:
    return ",".join(map(str, requirements_of(selector))) or "any labels"
