"""The fields of a Pod that its health and its faults are read from."""

from datetime import timedelta

from swcctl.model.kinds import Kind
from swcctl.model.objects import Shape
from swcctl.model.times import parse_time

POD = Kind("", "Pod", "pods", "v1", namespaced=True)


class ContainerDetail(Shape, frozen=True):
    """The details of a container's waiting, running or terminated state."""

    reason: str = ""
    message: str = ""
    signal: int = 0
    exit_code: int = 0
    started_at: str = ""
    finished_at: str = ""

    @property
    def word(self) -> str:
        """The exit in one word, as `kubectl get pods` shows it."""
        return self.reason or (f"Signal:{self.signal}" if self.signal else f"ExitCode:{self.exit_code}")

    @property
    def duration(self) -> timedelta | None:
        """How long a finished run lasted. One that never started has 1970 for its start."""
        started, finished = parse_time(self.started_at), parse_time(self.finished_at)
        if not (started and finished):
            return None
        return finished - started if started.year > 1970 else timedelta()

    def lasted(self, span: timedelta) -> bool:
        return self.duration is not None and self.duration >= span


class _State(Shape, frozen=True):
    waiting: ContainerDetail | None = None
    running: ContainerDetail | None = None
    terminated: ContainerDetail | None = None


class ContainerStatus(Shape, frozen=True):
    name: str = ""
    ready: bool = False
    started: bool = False
    restart_count: int = 0
    state: _State = _State()
    last_state: _State = _State()


class _Container(Shape, frozen=True):
    name: str = ""
    restart_policy: str = ""


class _Spec(Shape, frozen=True):
    node_name: str = ""
    restart_policy: str = "Always"
    init_containers: tuple[_Container, ...] = ()
    containers: tuple[_Container, ...] = ()

    @property
    def sidecars(self) -> set[str]:
        return {each.name for each in self.init_containers if each.restart_policy == "Always"}


class _Status(Shape, frozen=True):
    phase: str = ""
    reason: str = ""
    message: str = ""
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()


class Pod(Shape, frozen=True):
    spec: _Spec = _Spec()
    status: _Status = _Status()
