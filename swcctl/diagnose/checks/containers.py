"""Containers that start, and then end."""

import re
from collections.abc import Sequence
from typing import Any

from swcctl.diagnose import steps
from swcctl.diagnose.check import CONTAINER, Leads, Weight, When, check
from swcctl.diagnose.containers import Stage
from swcctl.diagnose.evidence.blamed_setting import setting_at_fault
from swcctl.diagnose.evidence.ceilings import ceiling_of
from swcctl.diagnose.evidence.crashes import (
    UNKNOWN_EXIT,
    container_events,
    crash_of,
    exit_clue,
    last_words,
    start_error,
)
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.history import earlier_value, rollout_of
from swcctl.diagnose.evidence.log_lines import plain, quoted
from swcctl.diagnose.evidence.lost_exits import last_exit_of
from swcctl.diagnose.evidence.suspects import Container
from swcctl.diagnose.findings import Change, Clue, Finding
from swcctl.diagnose.links.link import text_at, value_at
from swcctl.model.quantities import format_quantity, parse_quantity, thousandths
from swcctl.model.verdicts import Advice

_TOO_LITTLE_TO_START = re.compile(
    r"OOM-killed|memory limit.{0,24} too low|[Mm]inimum memory limit|unable to set memory limit"
)
_DIED_WHILE_STARTING = re.compile(
    r"signal: killed|init-p: connection reset|procReady not received|final child's PID|cannot allocate memory"
)
"""What runc says when the kernel kills its helper, whatever the reason."""
_LIMIT, _MEBIBYTE = "resources.limits.memory", 2**20
_TINY, _MODEST = 16 * _MEBIBYTE, "128Mi"
_SIGNALS = {132: "SIGILL", 134: "SIGABRT", 135: "SIGBUS", 137: "SIGKILL", 139: "SIGSEGV", 143: "SIGTERM"}


def of_a_restart(container: Container, message: str, advice: Sequence[Advice], **more: Any) -> Finding:
    """A finding that also holds between restarts, while the container or its Pod is ready."""
    pod = container.pod
    return Finding(
        pod.key,
        message,
        advice,
        reason="Restarting" if pod.is_ready else "",
        accounts=pod.is_ready or container.stage is not Stage.READY,
        **more,
    )


def read_last_log(text: str, container: Container) -> Advice:
    return steps.read_log(text, container, previous=container.status.state.terminated is None)


@check("container/crash", on=CONTAINER, when=When.RUNNING, weight=Weight.SYMPTOM)
def it_crashes(container: Container, evidence: Evidence) -> Leads:
    """A container fails, for no reason that another code names. The finding quotes the deciding line of its
    log. `change` names a setting that had just changed, or that is misspelt. A container that is ready
    between two crashes counts too."""
    ended = crash_of(container, evidence)
    if not ended or (ended is not UNKNOWN_EXIT and not ended.exit_code and ended.reason != "OOMKilled"):
        return
    pod, error = container.pod, start_error(container)
    clue = error or last_words(container, evidence)
    signal = f", for {_SIGNALS[ended.exit_code]}" if ended.exit_code in _SIGNALS else ""
    verb = "keeps exiting" if container.status.restart_count else "exited"
    how = f" with code {ended.exit_code}{signal}" if ended is not UNKNOWN_EXIT else ""
    message = f"{container.who} " + ("cannot start" if error else f"{verb}{how}")
    text = "Read the rest of its log" if clue else "Read what the container printed before it ended"
    advice = [] if error else [read_last_log(text, container)]
    clues = [exit_clue(container), *filter(None, [clue or _last_line(container, evidence)])]
    if setting := setting_at_fault(container, evidence, clue.text if clue else ""):
        message, change = f"{message} ({setting.remark})", setting.change
        clues += filter(None, [setting.clue])
        if change.can_be_applied or setting.clue:
            text = f"Set it to {change.suggested}" if change.can_be_applied else f"Correct {change.field}"
            advice.insert(0, steps.mend(text, change, evidence))
    if not (setting and setting.clue):
        advice += steps.roll_back("Or go back to the revision before", pod.obj, evidence)
    message = f"{message}: {clue.text}" if clue else message
    # A Pod whose last exit the kubelet has lost for a moment is counted with those of the commonest code.
    code = ended.exit_code or 1
    yield of_a_restart(
        container, message, advice, evidence=clues, change=setting and setting.change, variant=code
    )


@check("container/exits", on=CONTAINER, when=When.RUNNING, weight=Weight.SYMPTOM)
def it_exits_with_zero(container: Container, evidence: Evidence) -> Leads:
    """A container ends with 0 where it should keep running, and no probe has it killed."""
    ended = crash_of(container, evidence)
    if not ended or ended is UNKNOWN_EXIT or ended.exit_code or ended.reason == "OOMKilled":
        return
    field = next((each for each in ("command", "args") if earlier_value(evidence, container, each)), "")
    earlier = earlier_value(evidence, container, field) if field else None
    field = field or ("args" if "args" in container.spec and "command" not in container.spec else "command")
    change = evidence.change(container.pod.obj, f"{container.path}.{field}", suggested=earlier)
    text = "Keep its program in the foreground, or run it as a Job if it is meant to end"
    clue = last_words(container, evidence) or _last_line(container, evidence)
    yield of_a_restart(
        container,
        f"{container.who} ends with code 0, and is started again because it should keep running",
        [
            steps.mend(f"Go back to its earlier {field}" if earlier else text, change, evidence),
            read_last_log("Read what it printed", container),
        ],
        change=change,
        evidence=[exit_clue(container), *filter(None, [clue])],
    )


@check("container/out-of-memory", on=CONTAINER, when=When.RUNNING)
def it_runs_out_of_memory(container: Container, evidence: Evidence) -> Leads:
    """A container is killed for its use of memory, or its limit is too low for it to start. `change` names
    the limit, and suggests that of the revision before, or else twice as much, as far as LimitRanges and
    quotas allow."""
    if container.stage is Stage.READY and not last_exit_of(container, evidence):
        return
    limit = text_at(container.spec, _LIMIT)
    size, ended = parse_quantity(limit), crash_of(container, evidence)
    is_tiny, said = bool(size and size < _TINY), _starved_at_the_start(container, evidence)
    if said and (is_tiny or _TOO_LITTLE_TO_START.search(said.text)):
        fault, clue, is_said = "has too little memory to start", said, _TOO_LITTLE_TO_START.search(said.text)
    elif ended and (ended.reason == "OOMKilled" or (size and _has_unexplained_sigkill(container, evidence))):
        fault, clue, is_said = "is killed for lack of memory", exit_clue(container), None
    else:
        return
    change, advice = _more_memory(container, limit, evidence) if size else (None, [])
    if clue is not said:
        advice.append(read_last_log("Read what it printed before it ended", container))
    yield of_a_restart(
        container,
        f"{container.who} {fault}"
        + (f" at its limit of {limit}" if size else ", and has no limit of its own"),
        advice,
        change=change,
        evidence=[clue],
        certainty="certain" if is_said or (ended and ended.reason == "OOMKilled") else "likely",
    )


def _starved_at_the_start(container: Container, evidence: Evidence) -> Clue | None:
    """The error of a container whose memory limit is too low to start.

    A Pod's limit is the sum of its containers', so even the sandbox may fail.
    """
    clues = list(filter(None, [start_error(container)]))
    is_limited = container.stage is Stage.WAITING and text_at(container.spec, _LIMIT)
    if is_limited and all(each.stage is Stage.WAITING for each in container.pod.standings):
        largest = max(
            container.pod.containers,
            key=lambda each: parse_quantity(text_at(each.spec, _LIMIT)) or 0,
        )
        events = container_events(container, evidence) if largest.name == container.name else []
        clues += [each.clue for each in reversed(events) if each.reason == "FailedCreatePodSandBox"]
    patterns = (_TOO_LITTLE_TO_START, _DIED_WHILE_STARTING)
    return next((clue for pattern in patterns for clue in clues if pattern.search(clue.text)), None)


def _has_unexplained_sigkill(container: Container, evidence: Evidence) -> bool:
    """Whether it got a SIGKILL that nothing explains. A runtime can miss the kernel's OOM notice."""
    ended, pod = crash_of(container, evidence), container.pod
    if not ended or (ended.exit_code, ended.reason) != (137, "Error") or pod.pod.status.phase == "Failed":
        return False
    is_probed = "livenessProbe" in container.spec or "startupProbe" in container.spec
    reasons = {each.reason for each in container_events(container, evidence)}
    return bool(reasons or not is_probed) and reasons.isdisjoint(("Killing", "SandboxChanged"))


def _more_memory(container: Container, limit: str, evidence: Evidence) -> tuple[Change, list[Advice]]:
    pod, field, size = container.pod.obj, f"{container.path}.{_LIMIT}", thousandths(limit) or 0
    earlier = earlier_value(evidence, container, _LIMIT)
    is_as_before = (thousandths(earlier) or 0) > size
    # `512m` is half a byte, and `512` hardly more.
    typo = re.fullmatch(r"(\d{2,4})m?", limit)
    given = str(earlier) if is_as_before else typo and f"{typo[1]}Mi"
    larger, rollout = given or _doubled(limit), rollout_of(evidence, pod)
    runs = bool(is_as_before and rollout and value_at(rollout.good.obj.status(), "availableReplicas"))
    text, ceiling = (
        f"Raise its memory limit to {larger}",
        ceiling_of(container, evidence, "memory", has_room=runs),
    )
    if ceiling and ceiling.amount <= size:
        text = f"{ceiling.set_by} allows no higher limit. Raise that first, or have the program use less"
        return evidence.change(pod, field), [
            steps.kubectl(text, pod.key, "describe", steps.target(ceiling.set_by))
        ]
    if ceiling and ceiling.amount < (thousandths(larger) or 0):
        larger = format_quantity(ceiling.amount, "memory")
        text = f"Raise its memory limit to {larger}, the most that {ceiling.set_by} allows"
    change = evidence.change(pod, field, suggested=larger)._replace(is_a_guess=larger != given)
    return change, [steps.mend(text, change, evidence)]


def _doubled(limit: str) -> str:
    if (size := parse_quantity(limit) or 0) < _TINY:
        return _MODEST
    whole = re.fullmatch(r"(\d+)([A-Za-z]*)", limit)
    return f"{int(whole[1]) * 2}{whole[2]}" if whole else f"{-(-2 * size // _MEBIBYTE)}Mi"


def _last_line(container: Container, evidence: Evidence) -> Clue | None:
    log = evidence.last_log(container)
    return Clue("log", log.pod, quoted(plain(log.lines[-1]))) if log else None
