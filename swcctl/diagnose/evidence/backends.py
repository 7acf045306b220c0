"""A Service, the Pods behind it, and the ports that they have."""

import re
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from swcctl.diagnose.evidence import pods
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.ports import declared_ports, listening
from swcctl.diagnose.evidence.probes import probes_of
from swcctl.diagnose.evidence.settings import Template, template_of
from swcctl.diagnose.evidence.suspects import has_finished, remembered
from swcctl.diagnose.findings import Clue
from swcctl.diagnose.links.link import mappings_at, text_at, value_at
from swcctl.diagnose.links.references import is_built_in, owner_of
from swcctl.model.built_in import built_in
from swcctl.model.objects import Json, Object
from swcctl.model.verdicts import Health
from swcctl.runtime.reads import Result

SERVICE = built_in("Service")
WORKLOADS = tuple(map(built_in, ("Deployment", "StatefulSet", "DaemonSet")))
_MAKERS = (*WORKLOADS, *map(built_in, ("ReplicaSet", "ReplicationController")))
_MOST_OWNERS = 20


class ServicePort(NamedTuple):
    path: str
    name: str
    number: int
    protocol: str
    target: int | str
    hint: str
    """The port's name and its `appProtocol`."""


class Front(NamedTuple):
    """A Service's spec."""

    selector: Json
    ports: Sequence[ServicePort]
    ip: str
    is_an_alias: bool

    @property
    def passes_any_port(self) -> bool:
        """Whether the Service's name resolves straight to other hosts, so that its ports play no part in a
        call.
        """
        return self.is_an_alias or self.ip == "None" or not self.ports


class PodPort(NamedTuple):
    number: int
    protocol: str = "TCP"
    name: str = ""
    is_declared: bool = True
    """False if only a probe asks for it."""

    def __str__(self) -> str:
        number = str(self.number) if self.protocol == "TCP" else f"{self.number}/{self.protocol}"
        return f"{number} ({self.name})" if self.name else number


class Listener(NamedTuple):
    port: int
    is_local: bool
    clue: Clue


@remembered
def front_of(evidence: Evidence, service: Object) -> Front:
    return read_front(service)


def read_front(service: Object) -> Front:
    body, ports = service.body(), []
    for path, each in mappings_at(body, "spec.ports[]"):
        number, target, name = each.get("port"), each.get("targetPort"), text_at(each, "name")
        if isinstance(number, int):
            target = int(target) if isinstance(target, str) and re.fullmatch(r"\d{1,5}", target) else target
            target = target if target and isinstance(target, int | str) else number
            hint = f"{name} {text_at(each, 'appProtocol')}".lower()
            ports.append(ServicePort(path, name, number, text_at(each, "protocol") or "TCP", target, hint))
    selector, is_an_alias = value_at(body, "spec.selector"), value_at(body, "spec.type") == "ExternalName"
    selector = selector if isinstance(selector, dict) and not is_an_alias else {}
    return Front(selector, ports, text_at(body, "spec.clusterIP"), is_an_alias)


def pods_behind(evidence: Evidence, service: Object) -> Sequence[Object] | None:
    """The Service's unfinished Pods. None if it has no selector, or if Pods cannot be listed."""
    selection = _selection(evidence, service)
    return _unfinished(evidence, selection) if selection else None


def ready_behind(evidence: Evidence, service: Object) -> Sequence[Object]:
    selection = _selection(evidence, service)
    return _ready(evidence, selection) if selection else ()


@remembered
def _selection(evidence: Evidence, service: Object) -> pods.Selection | None:
    selector = front_of(evidence, service).selector
    return pods.Selection.of(service.key, {"matchLabels": selector}) if selector else None


@remembered
def _unfinished(evidence: Evidence, selection: pods.Selection) -> Sequence[Object] | None:
    read = pods.listed(evidence, selection)
    if not read.served or read.result not in (Result.FOUND, Result.MISSING):
        return None
    return [pod for pod in read.objects if not has_finished(pod)]


@remembered
def _ready(evidence: Evidence, selection: pods.Selection) -> Sequence[Object]:
    unfinished = _unfinished(evidence, selection) or ()
    return [pod for pod in unfinished if evidence.health(pod).health is Health.READY]


@remembered
def _one_of_each_owner(evidence: Evidence, selection: pods.Selection) -> Sequence[Template]:
    by_owner = {owner_of(pod) or pod.key: pod for pod in reversed(_ready(evidence, selection))}
    return list(map(template_of, sorted(by_owner.values(), key=lambda pod: pod.key.name)[:_MOST_OWNERS]))


@remembered
def workloads_behind(evidence: Evidence, service: Object) -> Sequence[Object]:
    """The workloads whose Pod template matches the Service's selector."""
    wanted, found = [(name, str(value)) for name, value in front_of(evidence, service).selector.items()], []
    for kind in filter(None, (evidence.catalog.named(each.name, each.group) for each in _MAKERS if wanted)):
        index = evidence.index(kind, service.key, _by_template_labels)
        fewest = min((index.get(pair, ()) for pair in wanted), key=len)
        found += [each for each in fewest if set(wanted) <= set(_by_template_labels(each))]
    return found


@remembered
def backends(evidence: Evidence, service: Object) -> Sequence[Template]:
    """A ready Pod of each owner or, in files that hold no Pods, the workloads."""
    if pods_behind(evidence, service) == []:
        return list(map(template_of, workloads_behind(evidence, service)))
    selection = _selection(evidence, service)
    return _one_of_each_owner(evidence, selection) if selection else ()


@remembered
def is_out(evidence: Evidence, service: Object) -> bool:
    """Whether the Service has no ready Pod."""
    pods = pods_behind(evidence, service)
    if pods is None or ready_behind(evidence, service):
        return False
    # Files may hold a sound workload without its Pods.
    workloads = () if pods else workloads_behind(evidence, service)
    return not any(
        value_at(each.body(), "spec.replicas") != 0
        and evidence.health(each).health in (Health.READY, Health.UNKNOWN)
        for each in workloads
    )


def is_vouched_for(obj: Object, evidence: Evidence) -> bool:
    """Whether the owner is a ready custom resource. Then having no Pods, or zero replicas, is intended."""
    owners = evidence.owners(obj)[:1]
    return any(
        not is_built_in(each.key.kind) and evidence.health(each).health is Health.READY for each in owners
    )


def ports_of(backend: Template) -> list[PodPort]:
    return [port for _, container in backend.containers() for port in container_ports(container)]


def container_ports(container: Json) -> Iterator[PodPort]:
    for _, number, each in declared_ports(container):
        yield PodPort(number, text_at(each, "protocol") or "TCP", text_at(each, "name"))
    yield from (PodPort(probe.port, is_declared=False) for probe in probes_of(container) if probe.port)


def reached(port: ServicePort, offered: Sequence[PodPort]) -> PodPort | None:
    """The Pod port that a Service port leads to. The EndpointSlice controller requires the same protocol."""
    similar = (each for each in offered if each.protocol == port.protocol)
    return next((each for each in similar if port.target in (each.number, each.name)), None)


@remembered
def listeners(evidence: Evidence, pod: Object) -> Sequence[Listener]:
    """The ports on which the Pod's logs say that it listens."""
    found = {}
    for container in evidence.suspect(pod).containers if pod.key.kind.name == "Pod" else ():
        log = evidence.log(container) if container.status.state.running else None
        for each in listening(tuple(log.lines)) if log else ():
            if log and not each.is_on_the_side:
                found[each.port] = Listener(each.port, each.is_loopback, Clue("log", log.pod, each.line))
    return list(found.values())


def by_selector(service: Object) -> set[tuple[str, str]]:
    return {(name, str(value)) for name, value in read_front(service).selector.items()}


def _by_template_labels(workload: Object) -> Iterator[Hashable]:
    """Index workloads by their template's labels. A ReplicaSet counts only if it has no owner."""
    if workload.key.kind in WORKLOADS or not owner_of(workload):
        yield from ((name, str(value)) for name, value in template_of(workload).labels.items())
