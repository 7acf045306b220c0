"""A Pod's health, with the container at fault, what it waits for, and how it last exited."""

import re
from collections.abc import Iterator
from dataclasses import replace

from swcctl.diagnose.containers import Role, Stage, Standing, standings
from swcctl.diagnose.rules.status import Status
from swcctl.diagnose.rules.words import trouble_in
from swcctl.diagnose.wording import counted, tidied
from swcctl.model.conditions import stored_conditions
from swcctl.model.masking import masked
from swcctl.model.objects import Object
from swcctl.model.pods import ContainerDetail, ContainerStatus, Pod
from swcctl.model.verdicts import SEVERITY, Health, Verdict


def pod(status: Status) -> Verdict | None:
    read = status.object.read(Pod)
    phase = read.status.phase
    if phase == "Succeeded":
        return Verdict(Health.READY, "Completed", "it ran to completion")
    if phase == "Unknown":
        message = read.status.message or "its node has stopped reporting on it"
        return Verdict(Health.UNKNOWN, read.status.reason or "Unknown", message)
    worst = min(_container_faults(read), key=lambda verdict: SEVERITY[verdict.health], default=None)
    if phase == "Failed":
        return _failed(read, status, worst)
    if (scheduled := status.condition("PodScheduled")) and scheduled.status == "False":
        return scheduled._replace(message=tidied(scheduled.message)).verdict(
            Health.PROGRESSING if scheduled.reason == "SchedulerError" else Health.BLOCKED
        )
    if worst:
        return worst
    if phase == "Pending":
        where = f"node {read.spec.node_name} has not started it" if read.spec.node_name else "it has no node"
        return Verdict(Health.PROGRESSING, "Pending", read.status.message or f"{where} yet")
    return _running(read, status) if phase == "Running" else None


def scheduler_objections(pod: Object) -> frozenset[str]:
    """The scheduler's reasons, such as `Insufficient cpu`, without the Node counts, which vary between
    attempts.
    """
    scheduled = stored_conditions(pod).get("PodScheduled")
    if not scheduled or scheduled.status != "False":
        return frozenset()
    said = tidied(scheduled.message).rpartition("nodes are available:")[2]
    return frozenset(each.strip(" .") for each in re.split(r"(?:^|,) ?\d+ ", said)) - {""} or frozenset(
        [scheduled.reason]
    )


def _failed(read: Pod, status: Status, worst: Verdict | None) -> Verdict:
    """The verdict on a failed Pod. An eviction or a deadline takes precedence over its containers' exits."""
    if read.status.reason:
        return Verdict(
            Health.FAILED, read.status.reason, read.status.message or f"it is {read.status.reason}"
        )
    if disrupted := status.holding("DisruptionTarget"):
        return disrupted.verdict(Health.FAILED)
    if worst and worst.health is Health.FAILED:
        return worst
    return Verdict(Health.FAILED, "Failed", read.status.message or "its phase is Failed")


def _running(read: Pod, status: Status) -> Verdict:
    """The verdict on a running Pod in which no container is at fault."""
    containers, ready = read.status.container_statuses, status.condition("Ready")
    if ready and not ready.holds:
        if done := [each.name for each in containers if each.state.terminated]:
            message = f"container {done[0]} has completed, and others still run"
            return Verdict(Health.PROGRESSING, "Running", message)
        # The node controller turns Ready off without touching the containers' statuses.
        node = f"node {read.spec.node_name}".strip()
        message = ready.message or f"it is marked not ready, as happens when {node} stops reporting"
        return Verdict(Health.PROGRESSING, ready.reason or "NotReady", message)
    if not ready and not containers:
        return Verdict(Health.PROGRESSING, "NotReady", "no container has reported yet")
    message = f"{len(containers)} of {len(containers)} containers are ready" if containers else "it is ready"
    if restarted := next((each for each in containers if each.last_state.terminated), None):
        message += f"; container {restarted.name} has restarted{_history(restarted)}"
    return Verdict(Health.READY, "Running", message)


def container_verdict(read: Pod, name: str) -> Verdict | None:
    """What the Pod's health would be if no other container were at fault."""
    return next(_container_faults(read, name), None)


def _container_faults(read: Pod, name: str = "") -> Iterator[Verdict]:
    for each in standings(read):
        if name in ("", each.status.name) and (fault := _fault(each)):
            holds_up = each.role is not Role.APP and read.status.phase != "Running"
            is_marked = holds_up and fault.reason != "PodInitializing"
            yield replace(fault, reason=f"Init:{fault.reason}") if is_marked else fault


def _fault(standing: Standing) -> Verdict | None:
    who, container, stage = standing.who, standing.status, standing.stage
    if stage in (Stage.READY, Stage.DONE):
        return None
    if waiting := container.state.waiting:
        reason = waiting.reason or "Waiting"
        # This one means that a ConfigMap, a Secret or a key of one is absent.
        lacking = reason == "CreateContainerConfigError"
        health = Health.BLOCKED if lacking else trouble_in(reason) or Health.PROGRESSING
        history, detail = _history(container), "" if reason == "CrashLoopBackOff" else _words(waiting)
        detail = "" if detail in history else detail
        return Verdict(health, reason, f"{who} is waiting with {reason}{history}{detail}")
    health = Health.FAILED if stage is Stage.CRASHING else Health.PROGRESSING
    if ended := container.state.terminated:
        again = f" after {counted(container.restart_count, 'restart')}" if container.restart_count else ""
        reason = ended.reason or f"ExitCode:{ended.exit_code}"
        return Verdict(health, reason, f"{who} exited with {_exit(ended)}{again}{_words(ended)}")
    if stage is Stage.CRASHING:
        return Verdict(health, "Restarting", f"{who} keeps restarting{_history(container)}")
    if stage is Stage.INITIALISING:
        return Verdict(health, "Running", f"{who} is still running")
    return Verdict(health, "NotReady", f"{who} is running but not ready{_history(container)}")


def _history(container: ContainerStatus) -> str:
    if not (last := container.last_state.terminated):
        return ""
    return f" ({counted(container.restart_count, 'restart')}; last exit {_exit(last)}{_words(last)})"


def _words(detail: ContainerDetail) -> str:
    """The state's message as a suffix. It is masked, since it may be the end of the container's log."""
    return f": {masked(tidied(detail.message))}" if detail.message else ""


def _exit(ended: ContainerDetail) -> str:
    return f"{ended.reason}, code {ended.exit_code}" if ended.reason else f"code {ended.exit_code}"
