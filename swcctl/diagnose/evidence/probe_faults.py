"""What is wrong with a probe that fails, set against what its container offers."""

import re
from datetime import timedelta

from swcctl.diagnose.containers import Stage
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.failing_probes import Failing, Fault, failing_probe
from swcctl.diagnose.evidence.history import earlier_value
from swcctl.diagnose.evidence.log_lines import deciding_line
from swcctl.diagnose.evidence.ports import (
    listening,
)
from swcctl.diagnose.evidence.probe_ports import passed_once, wrong_port
from swcctl.diagnose.evidence.probe_protocols import wrong_protocol
from swcctl.diagnose.evidence.probes import probes_of
from swcctl.diagnose.evidence.starting import has_time, is_within
from swcctl.diagnose.evidence.suspects import Container, once_per_container
from swcctl.diagnose.links.link import text_at

_NO_PROGRAM = re.compile(
    r"executable file .{0,200}not found|exec: .{0,200}no such file"
    r"|sh: (?:(?:line )?\d+: )?\S+: (?:command )?not found"
)
TOO_SLOW = re.compile(r"Client\.Timeout|deadline exceeded|did not complete within|timed out")
_PATIENT = timedelta(minutes=5)
"""A container that does not start within this is stuck, not slow."""
_STARTUP = {"periodSeconds": 10, "failureThreshold": 30}


@once_per_container
def probe_fault(container: Container, evidence: Evidence) -> Fault | None:
    """The fault of the container's failing probe. Only the first that fits is reported."""
    failing = failing_probe(container, evidence)
    if not failing or not failing.probe.handler or failing.is_of_the_mesh or failing.status_code >= 500:
        return None
    may_yet_pass, running = is_excused(container, failing, evidence), container.status.state.running
    if (
        may_yet_pass
        and running
        and is_within(evidence, container.pod.obj, running.started_at, failing.probe.allowance)
    ):
        return None
    faults = (
        each(container, failing, evidence) for each in (wrong_protocol, wrong_port, _wrong_path, _too_early)
    )
    fault = next(filter(None, faults), None)
    return fault if fault and (fault.is_certain or not may_yet_pass) else None


def is_excused(container: Container, failing: Failing, evidence: Evidence) -> bool:
    """Whether the container may yet start, or is a proxy in front of a container that is down."""
    down = (Stage.CRASHING, Stage.PULLING, Stage.NOT_CREATED)
    others = (each for each in container.pod.standings if each.status.name != container.name)
    return not failing.kill and (has_time(evidence, container) or any(each.stage in down for each in others))


def _wrong_path(container: Container, failing: Failing, evidence: Evidence) -> Fault | None:
    probe = failing.probe
    if probe.handler == "exec" and _NO_PROGRAM.search(failing.said):
        field, words = f"{probe.field}.exec.command", "runs a program that is not in the image"
    elif probe.handler == "grpc" and "code = NotFound" in failing.said:
        name = text_at(probe.spec, "grpc.service")
        field, words = f"{probe.field}.grpc.service", f"asks for the service {name!r}, which the server lacks"
    elif probe.handler == "httpGet" and failing.status_code == 404:
        field, words = (
            f"{probe.field}.httpGet.path",
            f"asks for {probe.path}, which the container answers with 404",
        )
    else:
        return None
    others = (
        each.path for each in probes_of(container.spec) if each.port == probe.port and each.path != probe.path
    )
    meant = (
        earlier_value(evidence, container, field) or (probe.path and next(filter(None, others), None)) or None
    )
    step = f"Ask for {meant}" if isinstance(meant, str) else "Ask for what the container has"
    return Fault(
        "wrong-path",
        words,
        field,
        meant,
        step,
        (),
        is_certain=not has_time(evidence, container) or bool(failing.kill),
    )


def _too_early(container: Container, failing: Failing, evidence: Evidence) -> Fault | None:
    probe, allowance = failing.probe, failing.probe.allowance
    if not failing.kill or failing.status_code or allowance >= _PATIENT:
        return None
    if probe.purpose == "liveness" and "startupProbe" in container.spec:
        return None
    if not probe.is_hasty or passed_once(container, probe):
        if (
            not failing.finds_nobody
            or passed_once(container, probe)
            or not _was_starting(container, failing, evidence)
        ):
            return None
    elif failing.event and not (failing.finds_nobody or TOO_SLOW.search(failing.said)):
        return None
    words = f"gives up after {allowance.total_seconds():g} s, before the container has started to answer"
    if probe.purpose == "startup":
        tries = int(max(_PATIENT, 2 * allowance).total_seconds()) // probe.number("periodSeconds")
        return Fault(
            "too-early",
            words,
            "startupProbe.failureThreshold",
            tries,
            "Give it five minutes or more to start",
        )
    startup = {
        probe.handler: probe.spec[probe.handler],
        "timeoutSeconds": probe.number("timeoutSeconds"),
        **_STARTUP,
    }
    return Fault(
        "too-early",
        words,
        "startupProbe",
        startup,
        "Add a startupProbe, which gives it five minutes to start",
    )


def _was_starting(container: Container, failing: Failing, evidence: Evidence) -> bool:
    """Whether the container was still starting when it was killed: not stuck on an error, and not listening
    yet.
    """
    log, last = evidence.last_log(container), container.last_exit
    if not log:
        return failing.probe.allowance <= timedelta(minutes=1)
    logged_ports = [each for each in listening(tuple(log.lines)) if each.port == failing.probe.port]
    # A program that ignores SIGTERM may get as far as listening before SIGKILL comes.
    is_late = bool(last and last.exit_code == 137) and not any(each.is_loopback for each in logged_ports)
    return (not logged_ports or is_late) and not deciding_line(log.lines)
