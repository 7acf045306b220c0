"""Containers that run, and whose probes fail."""

from collections.abc import Iterator

from swcctl.diagnose import steps
from swcctl.diagnose.check import CONTAINER, Leads, Weight, When, check
from swcctl.diagnose.checks.containers import of_a_restart
from swcctl.diagnose.checks.patches import change_of_all
from swcctl.diagnose.containers import Stage
from swcctl.diagnose.evidence.changes import as_path, at
from swcctl.diagnose.evidence.crashes import exit_clue
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.failing_probes import Failing, Fault, failing_probe
from swcctl.diagnose.evidence.log_lines import deciding_line
from swcctl.diagnose.evidence.probe_faults import TOO_SLOW, is_excused, probe_fault
from swcctl.diagnose.evidence.probe_ports import logged_listeners
from swcctl.diagnose.evidence.probes import Probe, probes_of
from swcctl.diagnose.evidence.suspects import Container
from swcctl.diagnose.findings import Clue, Finding


@check("probe/wrong-port", on=CONTAINER, when=When.RUNNING)
def it_asks_the_wrong_port(container: Container, evidence: Evidence) -> Leads:
    """A probe asks a port that the container does not offer, going by its log, its `ports`, its other probes
    and its Service. `change` suggests the port that it does."""
    return _of_code("wrong-port", container, evidence)


@check("probe/wrong-protocol", on=CONTAINER, when=When.RUNNING)
def it_speaks_the_wrong_protocol(container: Container, evidence: Evidence) -> Leads:
    """A probe speaks HTTP, HTTPS or gRPC to a port that speaks something else."""
    return _of_code("wrong-protocol", container, evidence)


@check("probe/wrong-path", on=CONTAINER, when=When.RUNNING)
def it_asks_the_wrong_path(container: Container, evidence: Evidence) -> Leads:
    """A probe asks for a path, a gRPC service or a program that the container does not have."""
    return _of_code("wrong-path", container, evidence)


@check("probe/too-early", on=CONTAINER, when=When.RUNNING)
def it_gives_up_too_early(container: Container, evidence: Evidence) -> Leads:
    """A probe has the container killed before it has started to listen. `change` suggests a startup probe."""
    return _of_code("too-early", container, evidence)


@check("probe/failing", on=CONTAINER, when=When.RUNNING, weight=Weight.SYMPTOM)
def it_fails(container: Container, evidence: Evidence) -> Leads:
    """A probe keeps a container unready, or has it killed again and again, for no reason that can be seen. A
    container that is still within its probes' allowance, or its first minute, is no finding."""
    failing, pod = failing_probe(container, evidence), container.pod
    if not failing or is_excused(container, failing, evidence) or probe_fault(container, evidence):
        return
    if container.stage is Stage.READY and container.status.restart_count < 2:
        return
    probe, logged_ports = failing.probe, logged_listeners(container, failing, evidence)
    log = evidence.last_log(container) if failing.kill else evidence.log(container)
    clues = [Clue("log", log.pod, line)] if log and (line := deciding_line(log.lines)) else []
    previous = bool(failing.kill) and container.status.state.terminated is None
    advice = [steps.read_log("Read its log, to see why the probe fails", container, previous=previous)]
    on_its_port = [each for each in logged_ports if each.port == probe.port]
    words = f"gets the status {failing.status_code}" if failing.status_code else "fails"
    if log and failing.finds_nobody and on_its_port and all(each.is_loopback for each in on_its_port):
        words = f"cannot reach port {probe.port}, on which it listens at the loopback address only"
        clues = [Clue("log", log.pod, on_its_port[-1].line)]
    elif not failing.finds_nobody and TOO_SLOW.search(failing.said):
        limit = probe.number("timeoutSeconds")
        words = f"gets no answer within its timeoutSeconds of {limit}"
        longer = evidence.change(
            pod.obj, f"{container.path}.{probe.field}.timeoutSeconds", suggested=5 * limit
        )
        advice.append(steps.mend("If it is only slow, give it longer", longer, evidence))
    elif failing.status_code == 500 and (relay := container.relays.get(probe.field)):
        words += f", which {relay.agent} also gives when it cannot reach port {probe.port}"
    yield of_a_restart(
        container,
        _sentence(container, failing, words)
        if probe.spec
        else f"{container.who} is running, but is not ready",
        advice,
        change=evidence.change(pod.obj, f"{container.path}.{probe.field}") if probe.spec else None,
        evidence=[*_events(container, failing), *clues],
        certainty="likely" if failing.kill and not (failing.kill.event or failing.event) else "certain",
    )


def _of_code(code: str, container: Container, evidence: Evidence) -> Iterator[Finding]:
    failing = failing_probe(container, evidence)
    if failing and (fault := probe_fault(container, evidence)) and fault.code == code:
        copies = _copies(container, fault)
        fields = [fault.field, *(f"{each.field}.{fault.field.partition('.')[2]}" for each in copies)]
        assignments = [(as_path(f"{container.path}.{each}"), fault.suggested) for each in fields]
        change = change_of_all(container.pod.obj, assignments, evidence)._replace(
            is_a_guess=code == "too-early"
        )
        too = f", in its {' and '.join(each.purpose for each in copies)} probe too" if copies else ""
        is_seen = (failing.event is not None or not failing.kill) and not failing.relayed
        yield of_a_restart(
            container,
            _sentence(container, failing, fault.words),
            [steps.mend(fault.step + too, change, evidence)],
            change=change,
            evidence=[*_events(container, failing), *fault.clues],
            certainty="certain" if fault.is_certain and is_seen else "likely",
        )


def _copies(container: Container, fault: Fault) -> list[Probe]:
    """The container's other probes with the same mistake, which would fail next once this one is fixed."""
    own, *within = as_path(fault.field)
    if fault.code == "too-early" or not within or fault.suggested is None:
        return []
    probes = {each.field: each for each in probes_of(container.spec)}
    wrong = probes.pop(str(own))
    return [
        probe
        for probe in probes.values()
        if (probe.port, probe.handler) == (wrong.port, wrong.handler)
        and at(probe.spec, tuple(within)) == at(wrong.spec, tuple(within))
    ]


def _sentence(container: Container, failing: Failing, words: str) -> str:
    effect = "is killed" if failing.kill else "is not ready"
    return f"{container.who} {effect} because its {failing.probe.purpose} probe {words}"


def _events(container: Container, failing: Failing) -> list[Clue]:
    clues = [each.clue for each in (failing.event, failing.kill and failing.kill.event) if each]
    clues += filter(None, [failing.relayed])
    return [*clues, exit_clue(container)] if failing.kill else clues
