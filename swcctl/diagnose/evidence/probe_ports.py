"""A probe that asks another port than its container listens on."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from swcctl.diagnose.evidence.backends import ServicePort, front_of, read_front
from swcctl.diagnose.evidence.crashes import has_settled, never_passed
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.failing_probes import Failing, Fault, passes
from swcctl.diagnose.evidence.history import earlier_value
from swcctl.diagnose.evidence.ports import (
    Listening,
    declared_ports,
    listening,
    settings_with_port,
)
from swcctl.diagnose.evidence.probes import Probe, port_number, probes_of
from swcctl.diagnose.evidence.starting import has_time
from swcctl.diagnose.evidence.suspects import Container
from swcctl.diagnose.findings import Clue
from swcctl.diagnose.links.link import text_at
from swcctl.model.built_in import built_in
from swcctl.model.objects import Object


def wrong_port(container: Container, failing: Failing, evidence: Evidence) -> Fault | None:
    probe, asked = failing.probe, failing.probe.port
    if probe.handler == "exec" or text_at(probe.spec, f"{probe.handler}.host"):
        return None
    field = f"{probe.field}.{probe.handler}.port"
    declared = [number for _, number, port in declared_ports(container.spec) if port.get("protocol") != "UDP"]
    peers = [each for each in probes_of(container.spec) if each.port not in (None, asked)]
    if asked is None:
        meant = next(iter([*(each.port for each in peers), *declared]), None)
        words = f"asks the port named {probe.written_port}, which the container does not declare"
        return Fault("wrong-port", words, field, meant, _probe_port(meant), (), is_certain=True)
    if failing.status_code == 404:
        similar = [each for each in peers if each.path == probe.path and passes(each, container, evidence)]
        words = f"asks port {asked} for {probe.path}, which is served on {similar[0].port}" if similar else ""
        return (
            Fault("wrong-port", words, field, similar[0].port, _probe_port(similar[0].port))
            if similar
            else None
        )
    if (failing.event and not failing.finds_nobody) or _is_offered_elsewhere(container, failing, evidence):
        return None
    is_meant = asked in declared or any(settings_with_port(container, asked))
    if is_meant and (not failing.event or has_time(evidence, container)) and not failing.kill:
        return None
    logged_ports = logged_listeners(container, failing, evidence)
    if any(each.port == asked for each in logged_ports):
        return None
    passing = [each.port for each in peers if passes(each, container, evidence)]
    main = [each for each in logged_ports if not each.is_on_the_side and not each.is_loopback]
    if is_meant:
        # A program may open the ports that it declares one after another.
        main = [each for each in main if each.port not in declared or each.port in passing]
    served = [number for number, _ in service_ports(container, evidence)]
    votes = [
        *(each.port for each in main),
        *([] if is_meant else [*(each.port for each in peers), *declared, *served]),
    ]
    if not votes or (asked in served and not main):
        return None
    earlier = port_number(earlier_value(evidence, container, field), container.spec)
    meant = earlier if earlier in votes else max([each.port for each in main] or votes, key=votes.count)
    said = next((each for each in main if each.port == meant), None)
    log = evidence.last_log(container) if failing.kill else evidence.log(container)
    if said and log:
        verb, clue = "listens on", Clue("log", log.pod, said.line)
    else:
        verb = "declares" if meant in declared else "is otherwise reached on"
        clue = Clue(
            "spec", container.pod.key, f"its ports are {', '.join(map(str, declared)) or 'not declared'}"
        )
    words = f"asks port {asked}, while the container {verb} {meant}"
    is_certain = not is_meant and bool(failing.event) and (bool(said) or meant in passing)
    return Fault("wrong-port", words, field, meant, _probe_port(meant), [clue], is_certain)


def _probe_port(port: int | None) -> str:
    return f"Probe port {port}" if port else "Give the port by its number"


def _is_offered_elsewhere(container: Container, failing: Failing, evidence: Evidence) -> bool:
    """Whether another container of the Pod has the port, or the probe is seen to reach it at times."""
    asked, others = (
        failing.probe.port,
        (each for each in container.pod.containers if each.name != container.name),
    )
    if any(number == asked for each in others for _, number, _ in declared_ports(each.spec)):
        return True
    peers = (
        each
        for each in probes_of(container.spec)
        if each.port == asked and each.purpose != failing.probe.purpose
    )
    if any(passes(each, container, evidence) for each in peers):
        return True
    return bool(failing.kill) and (has_settled(container, evidence) or passed_once(container, failing.probe))


def passed_once(container: Container, probe: Probe) -> bool:
    """Whether the last run lasted far longer than the probes allow, so that they must have passed."""
    allowed = sum(
        (each.allowance for each in probes_of(container.spec) if each.purpose != "readiness"), timedelta()
    )
    last = container.last_exit
    return bool(last and last.lasted(2 * allowed + timedelta(minutes=2))) and not never_passed(
        probe, container
    )


def logged_listeners(container: Container, failing: Failing, evidence: Evidence) -> Sequence[Listening]:
    log = evidence.last_log(container) if failing.kill else evidence.log(container)
    return listening(tuple(log.lines)) if log else []


def service_ports(container: Container, evidence: Evidence) -> Iterator[tuple[int, ServicePort]]:
    """The ports of the Services that select its Pod, as (target port number, Service port)."""
    pod = container.pod.obj
    for label in pod.meta.labels.items():
        for service in evidence.lookup(built_in("Service"), pod.key, _by_first_label, label):
            front = front_of(evidence, service)
            if front.selector.items() <= pod.meta.labels.items():
                yield from (
                    (number, each)
                    for each in front.ports
                    if (number := port_number(each.target, container.spec))
                )


def _by_first_label(service: Object) -> list[tuple[str, str]]:
    return sorted((name, str(value)) for name, value in read_front(service).selector.items())[:1]
