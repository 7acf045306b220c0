"""Whether a Service's ports lead to those that its Pods have."""

import re
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from swcctl.diagnose.evidence.addresses import PORTS
from swcctl.diagnose.evidence.backends import (
    SERVICE,
    Front,
    PodPort,
    ServicePort,
    backends,
    by_selector,
    container_ports,
    front_of,
    is_vouched_for,
    listeners,
    ports_of,
    reached,
)
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.history import edits_of
from swcctl.diagnose.evidence.settings import Template, files_of, settings_of, template_of
from swcctl.diagnose.evidence.suspects import remembered
from swcctl.diagnose.findings import Clue
from swcctl.diagnose.links.link import mappings_at, text_at
from swcctl.model.objects import Json, Object
from swcctl.model.pods import POD
from swcctl.model.times import parse_time

_DNS = 53
_TO_BE_NOTICED = timedelta(days=7)
_ON_THE_SIDE = re.compile(r"metric|health|probe|admin|prom|debug|pprof|jmx|monitor|telemetry|status|manage")
_OVER_UDP = re.compile(r"udp|quic|http3|dtls|webrtc|dns")
_OVER_TCP = re.compile(r"tcp|http|grpc|web|tls|sql|redis|mongo|amqp|postgres")


class Mismatch(NamedTuple):
    port: ServicePort
    backend: Template
    meant: PodPort | None
    is_of_protocol: bool = False
    logged_ports: Sequence[Clue] = ()


@remembered
def mismatches(evidence: Evidence, service: Object) -> Sequence[Mismatch]:
    """The Service's ports that lead nowhere.

    A container need not declare its ports, so a number needs more proof.
    """
    front, seen = front_of(evidence, service), []
    misdirected = list(front.ports)
    for backend in backends(evidence, service) if misdirected else ():
        seen.append(backend)
        offered = ports_of(backend)
        if not (misdirected := [port for port in misdirected if not reached(port, offered)]):
            return ()
    if not seen or is_vouched_for(service, evidence):
        return ()
    found = (
        _of_protocol(service, port, front, seen[0]) or _of_target(evidence, service, port, seen[0])
        for port in misdirected
    )
    return [each for each in found if each]


def after_a_refusal(evidence: Evidence, service: Object, port: ServicePort) -> Mismatch | None:
    """The port's mismatch, given that ready Pods refused a caller.

    Any sign that they listen elsewhere is enough.
    """
    backend = next(iter(backends(evidence, service)), None)
    if backend is None or not isinstance(port.target, int):
        return None
    offered, logged_ports = ports_of(backend), listeners(evidence, backend.obj)
    if any(each.port == port.target for each in logged_ports) or any(
        each.number == port.target and not (each.is_declared and logged_ports) for each in offered
    ):
        return None
    known = [PodPort(each.port, is_declared=False) for each in logged_ports]
    known = known or _main([one for each in _own(evidence, backend) for one in container_ports(each)])
    return (
        Mismatch(port, backend, _only(known), logged_ports=[each.clue for each in logged_ports[:1]])
        if known
        else None
    )


def _of_protocol(service: Object, port: ServicePort, front: Front, backend: Template) -> Mismatch | None:
    others = [each for each in ports_of(backend) if port.target in (each.number, each.name)]
    if not others or any(each.target == port.target and reached(each, others) for each in front.ports):
        return None
    # A port for UDP is often declared with no protocol, which the API server then calls TCP.
    is_meant = port.number == _DNS or _OVER_UDP.search(port.hint) or "udp" in service.key.name.split("-")
    is_shown = (
        isinstance(port.target, str)
        or port.protocol == "TCP"
        or (
            not is_meant
            and (
                not all(each.is_declared for each in others)
                or _OVER_TCP.search(f"{port.hint} {others[0].name}")
                or {port.number, port.target} & (set(PORTS.values()) - {443})
            )
        )
    )
    return Mismatch(port, backend, others[0], is_of_protocol=True) if is_shown else None


def _of_target(evidence: Evidence, service: Object, port: ServicePort, backend: Template) -> Mismatch | None:
    offered, front = ports_of(backend), front_of(evidence, service)
    taken = {each.number for other in front.ports if (each := reached(other, offered))}
    own = (one for each in _own(evidence, backend) for one in container_ports(each))
    spare = [each for each in own if each.number not in taken and each.protocol == port.protocol]
    if isinstance(port.target, str):
        main, is_main = _main(spare), not _ON_THE_SIDE.search(f"{port.hint} {port.target}")
        similar = [each for each in spare if each.is_declared and (each in main) == is_main]
        return Mismatch(port, backend, _only([each for each in similar if each.name] or similar))
    # A port for metrics is often served and not declared, and nobody's call hangs on it.
    is_on_the_side = _ON_THE_SIDE.search(port.hint) or service.key.name.endswith("metrics")
    if is_on_the_side or front.ip == "None" or any(each.number == port.target for each in offered):
        return None
    likely = [each for each in spare if each.number == port.number or (each.name and each.name == port.name)]
    all_tell = all(any(container_ports(each)) for _, each in mappings_at(backend.spec, "containers[]"))
    if not likely and all_tell and not taken:
        others = _taken_by_others(evidence, service, port, backend)
        likely = [each for each in _main(spare) if each.is_declared and each.number not in others]
    if not likely or _is_set_to_listen_on(evidence, backend, port.target):
        return None
    if all(_may_be_a_copy(evidence, backend, each, port) for each in likely):
        return None
    logged_ports = listeners(evidence, backend.obj)
    if any(each.port == port.target for each in logged_ports):
        return None
    clues = [each.clue for each in logged_ports if any(each.port == other.number for other in likely)]
    is_shown = clues or any(_is_in_use(evidence, backend, each) for each in likely)
    if not is_shown and _has_long_been_so(evidence, service, backend.obj):
        return None
    return Mismatch(port, backend, _only(likely), logged_ports=clues[:1])


def _is_in_use(evidence: Evidence, backend: Template, port: PodPort) -> bool:
    """Whether a probe or a setting names the port. `containerPort` opens nothing, so it is often stale."""
    is_probed = PodPort(port.number, is_declared=False) in ports_of(backend)
    return is_probed or _is_set_to_listen_on(evidence, backend, port.number)


def _has_long_been_so(evidence: Evidence, service: Object, pod: Object) -> bool:
    """Whether neither has changed for so long that a Service which led nowhere would have been noticed."""
    made = [parse_time(each.meta.creation_timestamp) for each in (service, pod)]
    if pod.key.kind != POD or not all(made) or not (now := evidence.now()):
        return False
    edited = [each.at for each in edits_of(service) if each.holds(("spec", "ports"))]
    return now - max(*filter(None, made), *edited) > _TO_BE_NOTICED


def _own(evidence: Evidence, backend: Template) -> list[Json]:
    """The backend's containers, less those that a webhook has added, as a mesh does its proxy."""
    written = {text_at(each, "name") for _, each in template_of(evidence.source(backend.obj)).containers()}
    return [each for _, each in backend.containers() if not written or text_at(each, "name") in written]


def _may_be_a_copy(evidence: Evidence, backend: Template, declared: PodPort, port: ServicePort) -> bool:
    """Whether the declared port may only have been copied from the Service, and so proves nothing."""
    if declared.number != port.number or declared.name or backend.obj.key.kind.name != "Pod":
        return False
    commanded = [each for each in evidence.suspect(backend.obj).containers if each.spec.get("command")]
    return not _is_in_use(evidence, backend, declared) and any(
        declared in container_ports(each.spec) and evidence.log(each) is None for each in commanded
    )


def _taken_by_others(evidence: Evidence, service: Object, port: ServicePort, backend: Template) -> set[int]:
    """The Pod's ports that other Services target. A Service with the same port as this one does not count."""
    offered, taken = ports_of(backend), set()
    for pair in backend.labels.items():
        for other in evidence.lookup(SERVICE, service.key, by_selector, (pair[0], str(pair[1]))):
            front = front_of(evidence, other)
            ports = (
                front.ports if backend.is_selected_by(other, front.selector) and front.ip != "None" else ()
            )
            taken |= {
                to.number for each in ports if each.number != port.number and (to := reached(each, offered))
            }
    return taken


def _is_set_to_listen_on(evidence: Evidence, backend: Template, number: int) -> bool:
    """Whether a setting gives the container this port to listen on, as
    `--metrics-bind-address=:8443` does.
    """
    own = re.compile(rf"(?:(?<![\w.:-])|(?<![\w.-]):|0\.0\.0\.0:|\]:){number}(?![\w.])")
    return any(
        own.search(setting.text)
        for path, container in backend.containers()
        for setting in (
            *settings_of(evidence, backend, path, container),
            *files_of(evidence, backend, container),
        )
    )


def _main(ports: Sequence[PodPort]) -> list[PodPort]:
    aside = {each.number for each in ports if _ON_THE_SIDE.search(each.name)}
    return [each for each in ports if each.number not in aside]


def _only(ports: Sequence[PodPort]) -> PodPort | None:
    return ports[0] if len({each.number for each in ports}) == 1 else None
