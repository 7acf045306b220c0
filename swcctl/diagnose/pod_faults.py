"""Where a Pod is stuck. That decides which of its links can be at fault, and what to do next."""

from enum import Enum, auto
from typing import NamedTuple

from swcctl.diagnose.links.link import mappings_at, text_at, value_at
from swcctl.model.objects import Json


class Stage(Enum):
    SCHEDULING = auto()
    STARTING = auto()
    """It waits for its volumes, or for its containers' configuration."""
    PULLING = auto()
    CRASHING = auto()
    OUT_OF_MEMORY = auto()
    PROBING = auto()
    """A container runs, and is not ready."""
    EVICTED = auto()
    OTHER = auto()


class PodFault(NamedTuple):
    stage: Stage
    container: str = ""
    restarted: bool = False
    """The container that failed is no longer the current one, so its log is the previous log."""


def pod_fault(body: Json) -> PodFault:
    if text_at(body, "status.reason") == "Evicted":
        return PodFault(Stage.EVICTED)
    for _, condition in mappings_at(body, "status.conditions[]"):
        if (condition.get("type"), condition.get("status")) == ("PodScheduled", "False"):
            return PodFault(Stage.SCHEDULING)
    faults = [
        fault
        for statuses in ("status.initContainerStatuses[]", "status.containerStatuses[]")
        for _, status in mappings_at(body, statuses)
        if (fault := _of_container(status))
    ]
    pending = text_at(body, "status.phase") in ("", "Pending")
    # A container that merely waits its turn, or is not yet ready, says less than one that has failed.
    telling = (fault for fault in faults if fault.stage not in (Stage.STARTING, Stage.PROBING))
    return next(telling, faults[0] if faults else PodFault(Stage.STARTING if pending else Stage.OTHER))


def has_finished(body: Json) -> bool:
    return text_at(body, "status.phase") in ("Succeeded", "Failed")


def _of_container(status: Json) -> PodFault | None:
    name, waiting = text_at(status, "name"), text_at(status, "state.waiting.reason")
    if status.get("ready") is True or value_at(status, "state.terminated.exitCode") == 0:
        return None
    if "Image" in waiting:
        return PodFault(Stage.PULLING, name)
    if waiting and waiting not in ("CrashLoopBackOff", "RunContainerError"):
        return PodFault(Stage.STARTING, name)
    ended = value_at(status, "state.terminated")
    if not (ended or waiting):
        return PodFault(Stage.PROBING, name, restarted=bool(value_at(status, "lastState.terminated")))
    killed = text_at(ended or value_at(status, "lastState.terminated"), "reason") == "OOMKilled"
    return PodFault(Stage.OUT_OF_MEMORY if killed else Stage.CRASHING, name, restarted=not ended)
