"""A Pod's state in a word, close to the STATUS column of `kubectl get pods`."""

from collections.abc import Iterable
from typing import NamedTuple

from swcctl.sdk import Health
from swcctl.sdk.core import Object, Shape


class _Waiting(Shape, frozen=True):
    reason: str = ""
    message: str = ""


class _Terminated(Shape, frozen=True):
    reason: str = ""
    message: str = ""
    signal: int = 0
    exit_code: int = 0

    @property
    def word(self) -> str:
        return self.reason or (f"Signal:{self.signal}" if self.signal else f"ExitCode:{self.exit_code}")


class _State(Shape, frozen=True):
    waiting: _Waiting | None = None
    running: Shape | None = None
    terminated: _Terminated | None = None


class _ContainerStatus(Shape, frozen=True):
    name: str = ""
    ready: bool = False
    started: bool = False
    state: _State = _State()


class _Container(Shape, frozen=True):
    name: str = ""
    restart_policy: str = ""


class _Spec(Shape, frozen=True):
    init_containers: tuple[_Container, ...] = ()
    containers: tuple[_Container, ...] = ()


class _Status(Shape, frozen=True):
    phase: str = ""
    reason: str = ""
    message: str = ""
    init_container_statuses: tuple[_ContainerStatus, ...] = ()
    container_statuses: tuple[_ContainerStatus, ...] = ()


class _Pod(Shape, frozen=True):
    spec: _Spec = _Spec()
    status: _Status = _Status()


class PodState(NamedTuple):
    reason: str
    container: str = ""
    """The container that the reason is about, if it is about one."""
    message: str = ""

    def sentence(self, pod: Object) -> str:
        what = f"container {self.container} of {pod.key}" if self.container else str(pod.key)
        return f"{what} is {self.reason}" + (f": {self.message}" if self.message else "")


def pod_health(reason: str) -> Health:
    if reason in ("Failed", "Evicted", "OOMKilled") or any(
        word in reason for word in ("Err", "BackOff", "Signal", "ExitCode")
    ):
        return Health.FAILED
    return Health.READY if reason == "Running" else Health.PROGRESSING


def pod_state(obj: Object) -> PodState:
    if obj.deleting:
        return PodState("Terminating")
    pod = obj.read(_Pod)
    return _initialising(pod) or _started(pod)


def leading_pod(pods: Iterable[Object]) -> Object:
    """The Pod that represents them all: a running one, else one not being deleted, else the newest."""
    by_name = sorted(pods, key=lambda pod: pod.key.name)
    return max(
        by_name,
        key=lambda pod: (pod_state(pod).reason == "Running", not pod.deleting, pod.meta.creation_timestamp),
    )


def _initialising(pod: _Pod) -> PodState | None:
    sidecars = {each.name for each in pod.spec.init_containers if each.restart_policy == "Always"}
    for index, each in enumerate(pod.status.init_container_statuses):
        waiting, terminated = each.state.waiting, each.state.terminated
        if (terminated and terminated.exit_code == 0) or (each.name in sidecars and each.started):
            continue
        if terminated:
            return PodState(f"Init:{terminated.word}", each.name, terminated.message)
        if waiting and waiting.reason not in ("", "PodInitializing"):
            return PodState(f"Init:{waiting.reason}", each.name, waiting.message)
        return PodState(f"Init:{index}/{len(pod.spec.init_containers)}", each.name)
    return None


def _started(pod: _Pod) -> PodState:
    status = pod.status
    # A manifest may have no status, where a server would have said Pending.
    state = PodState(status.reason or status.phase or "Pending", message=status.message)
    state = next(filter(None, map(_stopped, status.container_statuses)), state)
    running = sum(each.ready and each.state.running is not None for each in status.container_statuses)
    if state.reason == "Completed" and running:
        state = PodState("Running")
    if state.reason == "Running" and running != len(pod.spec.containers):
        return PodState(f"Running:{running}/{len(pod.spec.containers)}")
    return state


def _stopped(container: _ContainerStatus) -> PodState | None:
    waiting, terminated = container.state.waiting, container.state.terminated
    if waiting and waiting.reason:
        return PodState(waiting.reason, container.name, waiting.message)
    return PodState(terminated.word, container.name, terminated.message) if terminated else None
