"""The stage of each container of a Pod. A Pod's health and the checks both use it."""

from datetime import timedelta
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from swcctl.model.pods import ContainerDetail, ContainerStatus, Pod

_RESTARTS_OF_A_LOOP = 3
STABLE_RUN = timedelta(minutes=10)
"""After a run this long, the kubelet forgets a container's earlier crashes."""
_NO_IMAGE = ("RegistryUnavailable", "SignatureValidationFailed")


class Role(StrEnum):
    INIT = "init container"
    SIDECAR = "sidecar container"
    APP = "container"


class Stage(Enum):
    WAITING = auto()
    """It waits for its Pod's volumes, network or init containers."""
    PULLING = auto()
    """Its image cannot be pulled."""
    NOT_CREATED = auto()
    """The kubelet or the runtime will not create it."""
    INITIALISING = auto()
    """It is an init container, and has not ended."""
    UNREADY = auto()
    READY = auto()
    CRASHING = auto()
    """It has failed to start, or has ended where it should not, at whatever moment of the cycle."""
    ENDED_ONCE = auto()
    """It should keep running and has ended with 0, but not yet again and again."""
    DONE = auto()
    """It has ended as it should, or is a sidecar that was stopped once the work had ended."""


class Standing(NamedTuple):
    status: ContainerStatus
    role: Role
    stage: Stage

    @property
    def who(self) -> str:
        return f"{self.role} {self.status.name}"

    @property
    def last_exit(self) -> ContainerDetail | None:
        return self.status.state.terminated or self.status.last_state.terminated


def standings(pod: Pod) -> list[Standing]:
    """The stage of each container, in the order in which they start."""
    status, sidecars, restarts = pod.status, pod.spec.sidecars, pod.spec.restart_policy == "Always"
    ended = [each.state.terminated for each in status.container_statuses]
    is_over = status.phase in ("Succeeded", "Failed") or (not restarts and bool(ended) and all(ended))
    found = []
    for each in status.init_container_statuses:
        role = Role.SIDECAR if each.name in sidecars else Role.INIT
        is_stopped = role is Role.SIDECAR and is_over
        found.append(
            Standing(each, role, Stage.DONE if is_stopped else _stage(each, role, role is Role.SIDECAR))
        )
    return found + [
        Standing(each, Role.APP, _stage(each, Role.APP, restarts)) for each in status.container_statuses
    ]


def at_fault(pod: Pod) -> str:
    """The name of the container that is worst off, if any is not as it should be."""
    unhealthy = [each for each in standings(pod) if each.stage not in (Stage.READY, Stage.DONE)]
    waits = (Stage.WAITING, Stage.INITIALISING, Stage.UNREADY)
    return min(unhealthy, key=lambda each: each.stage in waits).status.name if unhealthy else ""


def _stage(container: ContainerStatus, role: Role, keeps_running: bool) -> Stage:
    waiting, ended, last = (
        container.state.waiting,
        container.state.terminated,
        container.last_state.terminated,
    )
    if waiting:
        if "Image" in waiting.reason or waiting.reason in _NO_IMAGE:
            return Stage.PULLING
        if waiting.reason in ("CrashLoopBackOff", "RunContainerError"):
            return Stage.CRASHING
        return Stage.NOT_CREATED if "Err" in waiting.reason else Stage.WAITING
    if ended:
        if ended.exit_code or (keeps_running and _is_in_a_loop(container)):
            return Stage.CRASHING
        return Stage.ENDED_ONCE if keeps_running else Stage.DONE
    if container.ready:
        return Stage.READY
    # An init container runs again only because it failed. Unknown is what a Node's reboot leaves.
    is_another_try = role is Role.INIT and last and last.exit_code and last.reason != "Unknown"
    if is_another_try or _is_in_a_loop(container):
        return Stage.CRASHING
    return Stage.INITIALISING if role is Role.INIT else Stage.UNREADY


def _is_in_a_loop(container: ContainerStatus) -> bool:
    last = container.last_state.terminated
    if not last or container.restart_count < _RESTARTS_OF_A_LOOP:
        return False
    return last.duration is not None and last.duration < STABLE_RUN
