"""How a container has been ending over the last ten minutes. The answers hold at each moment of its cycle."""

import re
from datetime import timedelta
from typing import NamedTuple

from swcctl.diagnose.containers import STABLE_RUN, Role, Stage
from swcctl.diagnose.evidence.events import Event
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.isolated_exits import (
    ended_with_its_node,
    exits_since_a_reboot,
    was_restarted_at_once,
)
from swcctl.diagnose.evidence.log_lines import deciding_line, quoted
from swcctl.diagnose.evidence.logs import as_lines
from swcctl.diagnose.evidence.lost_exits import LATELY, has_lost_its_last_exit, is_about_to_run, last_exit_of
from swcctl.diagnose.evidence.probes import Probe, probes_of
from swcctl.diagnose.evidence.suspects import Container, once_per_container
from swcctl.diagnose.findings import Clue
from swcctl.diagnose.links.link import value_at
from swcctl.diagnose.wording import counted, tidied
from swcctl.model.masking import masked
from swcctl.model.pods import ContainerDetail
from swcctl.model.times import parse_time

_A_MOMENT = timedelta(seconds=20)
_MANY_RESTARTS = 5
UNKNOWN_EXIT = ContainerDetail()
"""An exit of which nothing is known but that it happened."""
_NOT_ITS_OWN_DOING = ("Unknown", "ContainerStatusUnknown")
"""The exit reasons that a container gets when its Node is rebooted, or the runtime has lost it."""
_NEVER_RAN = ("StartError", "ContainerCannotRun")
ON_SIGTERM = (0, 2, 130, 137, 143)
"""The usual exit codes after SIGTERM. A Go program that is process 1 and has no handler exits with 2."""
_KILLED = re.compile(r"failed (liveness|startup) probe")
_SLACK = timedelta(seconds=3)


class Kill(NamedTuple):
    """A restart by the kubelet because a probe failed."""

    probe: Probe
    event: Event | None
    """None if it is only inferred."""


def crash_of(container: Container, evidence: Evidence) -> ContainerDetail | None:
    """The container's last exit, if it keeps ending, and not because a probe has it killed."""
    ended = _recent_exit(container, evidence)
    if not ended or kill_of(container, evidence):
        return None
    if ended_with_its_node(container, ended, evidence):
        return None
    if was_restarted_at_once(container, ended) and not _is_too_soon_to_tell(container, ended, evidence):
        return None
    is_back = container.stage is Stage.READY and ended.reason != "OOMKilled"
    is_isolated = is_back and exits_since_a_reboot(container, evidence) < 2
    return None if is_isolated and not _is_too_soon_to_tell(container, ended, evidence) else ended


def _is_too_soon_to_tell(container: Container, ended: ContainerDetail, evidence: Evidence) -> bool:
    """Whether it exited at once and has only just restarted.

    Without a probe, it looks ready at that moment.
    """
    running = container.status.state.running
    began = parse_time(running.started_at) if running else None
    return bool(began and not ended.lasted(_A_MOMENT) and (now := evidence.now()) and now - began < _A_MOMENT)


@once_per_container
def kill_of(container: Container, evidence: Evidence) -> Kill | None:
    """The probe kill that ended the last run, if any.

    The kubelet throttles repeated Events, so the latest kill may have none.
    """
    ended = last_exit_of(container, evidence) or (
        has_lost_its_last_exit(container, evidence) and UNKNOWN_EXIT
    )
    if not ended or ended.reason in ("OOMKilled", *_NEVER_RAN, *_NOT_ITS_OWN_DOING):
        return None
    if (
        container.stage is not Stage.CRASHING
        and ended is not UNKNOWN_EXIT
        and not _is_recent(ended, evidence)
    ):
        return None
    killers = {each.purpose: each for each in probes_of(container.spec) if each.purpose != "readiness"}
    events, began = container_events(container, evidence), parse_time(ended.started_at)
    for event in reversed(events):
        said = _KILLED.search(event.message) if event.reason == "Killing" else None
        if said and (probe := killers.get(said[1])):
            is_of_that_run = began is None or event.at > began + _SLACK
            return Kill(probe, event) if is_of_that_run or _could_have_killed(probe, ended) else None
    for probe in killers.values():
        failed = sum(each.times for each in failures_of(probe, container, evidence))
        is_inferred = not evidence.events(container.pod.obj) and (
            never_passed(probe, container) or _keeps_being_stopped(probe, container, ended)
        )
        if _could_have_killed(probe, ended) and (failed >= probe.number("failureThreshold") or is_inferred):
            return Kill(probe, None)
    return None


def _keeps_being_stopped(probe: Probe, container: Container, ended: ContainerDetail) -> bool:
    """Whether it ends as a server does on SIGTERM, again and again. Its probe best explains that."""
    is_short = ended.duration is not None and not ended.lasted(STABLE_RUN)
    is_often = container.status.restart_count >= _MANY_RESTARTS
    return probe.purpose == "liveness" and ended.exit_code in (0, 143) and is_short and is_often


def never_passed(probe: Probe, container: Container) -> bool:
    """Whether its last run ended as soon as it would if the probe failed from the start."""
    ended = container.last_exit
    if not ended or ended.duration is None:
        return False
    grace = value_at(container.pod.body, "spec.terminationGracePeriodSeconds")
    waited = (min(grace, 3600) if isinstance(grace, int) and grace >= 0 else 30) * (ended.exit_code == 137)
    more = waited + probe.number("periodSeconds") + probe.number("timeoutSeconds")
    return ended.duration <= probe.allowance + timedelta(seconds=more) + _SLACK


def has_settled(container: Container, evidence: Evidence) -> bool:
    """Whether the present run has far outlasted the previous one. Never true of an init container."""
    if container.standing.role is Role.INIT:
        return False
    running, last = container.status.state.running, container.last_exit
    began = parse_time(running.started_at) if running else None
    if not (began and last and last.duration is not None and (now := evidence.now())):
        return False
    return now - began > min(3 * last.duration + timedelta(minutes=1), STABLE_RUN)


def container_events(container: Container, evidence: Evidence) -> list[Event]:
    """The Pod's Events that are about this container, or that name no container."""
    return [each for each in evidence.events(container.pod.obj) if each.container in ("", container.name)]


def failures_of(probe: Probe, container: Container, evidence: Evidence) -> list[Event]:
    opening = f"{probe.purpose.title()} probe "
    events = container_events(container, evidence)
    return [each for each in events if each.reason == "Unhealthy" and each.message.startswith(opening)]


def start_error(container: Container) -> Clue | None:
    """Why the kubelet or the runtime will not start it, in their words."""
    waiting, ended = container.status.state.waiting, container.last_exit
    if waiting and (container.stage is Stage.NOT_CREATED or waiting.reason == "RunContainerError"):
        said = waiting.message
    else:
        said = (
            ended.message
            if container.stage is Stage.CRASHING and ended and ended.reason in _NEVER_RAN
            else ""
        )
    return Clue("status", container.pod.key, masked(tidied(said))) if said else None


@once_per_container
def last_words(container: Container, evidence: Evidence) -> Clue | None:
    """The container's termination message, or else the deciding line of its log."""
    ended = last_exit_of(container, evidence)
    if ended and (lines := as_lines(tidied(ended.message))):
        return Clue("status", container.pod.key, deciding_line(lines) or quoted(lines[-1]))
    log = evidence.last_log(container)
    return Clue("log", log.pod, line) if log and (line := deciding_line(log.lines)) else None


def dying_words(container: Container, evidence: Evidence) -> Clue | None:
    """Like `last_words`, but only for a container that starts and then exits by itself."""
    ended = crash_of(container, evidence)
    if not ended or ended.reason == "OOMKilled" or start_error(container):
        return None
    return last_words(container, evidence)


def exit_clue(container: Container) -> Clue:
    ended, restarts = container.last_exit, counted(container.status.restart_count, "restart")
    if not ended:
        return Clue("status", container.pod.key, f"{restarts}; the kubelet does not say how it last exited")
    when = f", at {ended.finished_at}" if ended.finished_at else ""
    return Clue("status", container.pod.key, f"{restarts}; the last exit was {ended.word}{when}")


@once_per_container
def _recent_exit(container: Container, evidence: Evidence) -> ContainerDetail | None:
    ended, stage = last_exit_of(container, evidence), container.stage
    if stage is Stage.CRASHING:
        return None if has_settled(container, evidence) else ended or UNKNOWN_EXIT
    if not ended:
        return (
            UNKNOWN_EXIT
            if has_lost_its_last_exit(container, evidence) and _backs_off(container, evidence)
            else None
        )
    if ended.reason in _NOT_ITS_OWN_DOING:
        return None
    if stage is Stage.ENDED_ONCE:
        return None if ended.lasted(STABLE_RUN) else ended
    is_back = stage in (Stage.READY, Stage.UNREADY) or is_about_to_run(container)
    if not is_back or not _is_recent(ended, evidence):
        return None
    if has_settled(container, evidence):
        return None
    if ended.reason == "OOMKilled" or (ended.exit_code and container.status.restart_count >= _MANY_RESTARTS):
        return ended
    return ended if ended.duration is not None and not ended.lasted(STABLE_RUN) else None


def _backs_off(container: Container, evidence: Evidence) -> bool:
    now, events = evidence.now(), container_events(container, evidence)
    times = (each.at for each in events if each.message.startswith("Back-off restarting"))
    return any(now and now - at < LATELY for at in times)


def _is_recent(ended: ContainerDetail, evidence: Evidence) -> bool:
    at = parse_time(ended.finished_at)
    return bool(at and (now := evidence.now()) and now - at < LATELY)


def _could_have_killed(probe: Probe, ended: ContainerDetail) -> bool:
    soonest = probe.allowance - timedelta(seconds=probe.number("periodSeconds")) - _SLACK
    return ended.exit_code in ON_SIGTERM and (ended.duration is None or ended.duration >= soonest)
