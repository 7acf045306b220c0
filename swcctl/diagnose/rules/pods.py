"""A Pod's health, with the container at fault, what it waits for, and how it last exited."""

from dataclasses import replace
from datetime import timedelta

from swcctl.diagnose.rules.status import Status
from swcctl.diagnose.rules.words import trouble_in
from swcctl.model.pods import ContainerDetail, ContainerStatus, Pod
from swcctl.model.times import parse_time
from swcctl.model.verdicts import SEVERITY, Health, Verdict

_RESTARTS_OF_A_LOOP = 3
_STABLE_RUN = timedelta(minutes=10)
"""After a run this long, the kubelet forgets a container's earlier crashes."""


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
        return scheduled.verdict(
            Health.PROGRESSING if scheduled.reason == "SchedulerError" else Health.BLOCKED
        )
    if worst:
        return worst
    if phase == "Pending":
        where = f"node {read.spec.node_name} has not started it" if read.spec.node_name else "it has no node"
        return Verdict(Health.PROGRESSING, "Pending", read.status.message or f"{where} yet")
    return _running(read, status) if phase == "Running" else None


def _failed(read: Pod, status: Status, worst: Verdict | None) -> Verdict:
    """An eviction or a deadline is the cause of whatever its containers then did."""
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
    """No container is at fault."""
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


def _container_faults(read: Pod) -> list[Verdict]:
    faults = []
    for each in read.status.init_container_statuses:
        sidecar = each.name in read.spec.sidecars
        fault = _fault(each, "sidecar container" if sidecar else "init container", restarts=sidecar)
        if fault and fault.reason == "NotReady" and not sidecar:
            fault = Verdict(fault.health, "Running", f"init container {each.name} is still running")
        if fault:
            holds_up = read.status.phase != "Running" and fault.reason != "PodInitializing"
            faults.append(replace(fault, reason=f"Init:{fault.reason}") if holds_up else fault)
    restarts = read.spec.restart_policy == "Always"
    others = (_fault(each, "container", restarts=restarts) for each in read.status.container_statuses)
    return [*faults, *filter(None, others)]


def _fault(container: ContainerStatus, role: str, *, restarts: bool) -> Verdict | None:
    """`restarts` says that it is meant to run for good, so that even a clean exit is a fault."""
    who, waiting, ended = f"{role} {container.name}", container.state.waiting, container.state.terminated
    if waiting:
        reason = waiting.reason or "Waiting"
        # This one means that a ConfigMap, a Secret or a key of one is absent.
        lacking = reason == "CreateContainerConfigError"
        health = Health.BLOCKED if lacking else trouble_in(reason) or Health.PROGRESSING
        detail = f": {waiting.message}" if waiting.message else ""
        return Verdict(health, reason, f"{who} is waiting with {reason}{_history(container)}{detail}")
    if ended:
        if not ended.exit_code and not restarts:
            return None
        health = Health.FAILED if ended.exit_code or is_between_crashes(container) else Health.PROGRESSING
        again = f" after {_restarts(container)}" if container.restart_count else ""
        detail = f": {ended.message.strip()}" if ended.message else ""
        return Verdict(
            health,
            ended.reason or f"ExitCode:{ended.exit_code}",
            f"{who} exited with {_exit(ended)}{again}{detail}",
        )
    if container.ready:
        return None
    if is_between_crashes(container):
        return Verdict(Health.FAILED, "Restarting", f"{who} keeps restarting{_history(container)}")
    return Verdict(Health.PROGRESSING, "NotReady", f"{who} is running but not ready{_history(container)}")


def is_between_crashes(container: ContainerStatus) -> bool:
    last = container.last_state.terminated
    if not last or container.restart_count < _RESTARTS_OF_A_LOOP:
        return False
    started, finished = parse_time(last.started_at), parse_time(last.finished_at)
    return bool(started and finished and finished - started < _STABLE_RUN)


def _history(container: ContainerStatus) -> str:
    if not (last := container.last_state.terminated):
        return ""
    words = f": {last.message.strip()}" if last.message else ""
    return f" ({_restarts(container)}; last exit {_exit(last)}{words})"


def _exit(ended: ContainerDetail) -> str:
    return f"{ended.reason}, code {ended.exit_code}" if ended.reason else f"code {ended.exit_code}"


def _restarts(container: ContainerStatus) -> str:
    return "1 restart" if container.restart_count == 1 else f"{container.restart_count} restarts"
