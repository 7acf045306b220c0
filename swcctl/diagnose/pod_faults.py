"""Where a Pod is stuck. That decides which of its links can be at fault, and what to do next."""

import re
from enum import Enum, auto
from typing import NamedTuple

from swcctl.diagnose.links.link import text_at
from swcctl.diagnose.rules.pods import is_between_crashes
from swcctl.model.conditions import stored_conditions
from swcctl.model.objects import Json, Object, Undecodable
from swcctl.model.pods import ContainerStatus, Pod


class Stage(Enum):
    SCHEDULING = auto()
    STARTING = auto()
    """It waits for its volumes, its network, or its containers' configuration."""
    PULLING = auto()
    INITIALISING = auto()
    """An init container has not ended."""
    CRASHING = auto()
    OUT_OF_MEMORY = auto()
    PROBING = auto()
    """A container runs, and is not ready."""
    EVICTED = auto()
    OTHER = auto()


_WAITS = (Stage.STARTING, Stage.INITIALISING, Stage.PROBING)


class PodFault(NamedTuple):
    stage: Stage
    container: str = ""
    restarted: bool = False
    """The container that failed is no longer the current one, so its log is the previous log."""


def pod_fault(obj: Object) -> PodFault:
    pod = read_pod(obj)
    status = pod.status
    if status.reason == "Evicted":
        return PodFault(Stage.EVICTED)
    if (scheduled := stored_conditions(obj).get("PodScheduled")) and scheduled.status == "False":
        return PodFault(Stage.SCHEDULING)
    must_end = {each.name for each in status.init_container_statuses} - pod.spec.sidecars
    faults = [
        fault
        for each in (*status.init_container_statuses, *status.container_statuses)
        if (fault := _of_container(each, must_end=each.name in must_end))
    ]
    # A container that merely waits says less than one that has failed.
    first = min(faults, key=lambda fault: fault.stage in _WAITS, default=None)
    return first or PodFault(Stage.STARTING if status.phase in ("", "Pending") else Stage.OTHER)


def read_pod(obj: Object) -> Pod:
    """Blank if a field has the wrong type, which its health reports."""
    try:
        return obj.read(Pod)
    except Undecodable:
        return Pod()


def has_finished(body: Json) -> bool:
    return text_at(body, "status.phase") in ("Succeeded", "Failed")


def scheduler_objections(obj: Object) -> frozenset[str]:
    """Such as `Insufficient cpu`, without the counts of Nodes, which change from one attempt to the next."""
    scheduled = stored_conditions(obj).get("PodScheduled")
    if not scheduled or scheduled.status != "False":
        return frozenset()
    said = scheduled.message.partition("preemption:")[0].rpartition("nodes are available:")[2]
    return frozenset(each.strip(" .") for each in re.split(r"(?:^|,) ?\d+ ", said)) - {""}


def crash_of(container: ContainerStatus) -> PodFault:
    """For a container that has ended, now or before."""
    ended = container.state.terminated
    last = ended or container.last_state.terminated
    stage = Stage.OUT_OF_MEMORY if last and last.reason == "OOMKilled" else Stage.CRASHING
    return PodFault(stage, container.name, restarted=not ended)


def _of_container(container: ContainerStatus, *, must_end: bool) -> PodFault | None:
    waiting, ended = container.state.waiting, container.state.terminated
    if container.ready or (ended and not ended.exit_code):
        return None
    if waiting and "Image" in waiting.reason:
        return PodFault(Stage.PULLING, container.name)
    if waiting and waiting.reason not in ("CrashLoopBackOff", "RunContainerError"):
        return PodFault(Stage.STARTING, container.name)
    if waiting or ended or is_between_crashes(container):
        return crash_of(container)
    return PodFault(Stage.INITIALISING if must_end else Stage.PROBING, container.name)
