"""What lies outside the world: *sources* that reconcilers read, and *sinks* that carry out their effects."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

from controllers.model.keys import Key
from controllers.model.objects import Shape

if TYPE_CHECKING:
    from controllers.runtime.reads import Index
    from controllers.runtime.view import View


class Pending(Exception):
    """The answer to a read is on its way. The reconcile is dropped, and run afresh when it arrives."""


class Result(StrEnum):
    FOUND = "found"
    MISSING = "missing"
    FORBIDDEN = "forbidden"
    ERROR = "error"


class Observation(Shape, frozen=True):
    """What a source saw of one subject. Plain data, free of credentials, so that it can be recorded."""

    source: ClassVar[str]
    """The source's name in recordings, such as `relay`."""
    noun: ClassVar[str]
    """What a subject is called among an explanation's reads, such as `RelayEndpoint`."""

    def outcome(self) -> tuple[Result, str]:
        """How the read went, and a few words on what was seen."""
        raise TypeError(f"{type(self).__name__} must define outcome()")


T = TypeVar("T", bound=Observation)


@dataclass(frozen=True)
class Environment:
    """How this process is being used, which decides how much a source or sink may do."""

    one_shot: bool = False
    """The command exits when done: sample each subject once, and never listen."""
    offline: bool = False
    """Contact nothing."""
    from_files: bool = False
    """The world is manifests, which may be a fragment of the truth."""
    prune: bool = False
    """Treat the manifests as the whole truth."""
    what_if: bool = False
    """An overlay has changed the objects, so their stored statuses describe another world."""
    replay: bool = False
    """The world is a recording, which stands in for every source."""


class Gauge(NamedTuple):
    name: str
    text: str
    labels: Mapping[str, str]
    value: float


class Source(ABC, Generic[T]):
    """Only reads. It works in tasks of its own, so a slow subject holds up nothing else."""

    def __init__(self, notify: Callable[[str], None]) -> None:
        self.notify = notify
        """Call with a subject, from the event loop, to reconcile everyone who read it."""

    @abstractmethod
    def observe(self, subject: str, hint: Any = None) -> T | None:
        """The latest observation, without blocking; None if this process has no way to observe it.

        If there is none yet, start looking, raise Pending, and `notify` within a bounded time.
        """

    def refresh(self, subject: str) -> None:
        """Someone asked for a reconcile: look again, and have `observe` raise Pending until that is done."""

    def gauges(self) -> Iterable[Gauge]:
        """What it has for `/metrics` at this moment."""
        return ()

    async def foresee_withdrawals(self, ledger: "Ledger") -> Iterable[str]:
        """What a sink would take away, in words. A dry run has no sink, and no status tells of this."""
        return ()

    def release(self, subject: str) -> None:
        """Nobody reads `subject` any more."""

    async def close(self) -> None:
        """Stop every task, promptly."""


class Ledger(Protocol):
    """What a sink may know of its controller's decisions."""

    @property
    def effects(self) -> Mapping[Key, Any]:
        """The effect that each object wants now. An object whose reconcile errs keeps its last one."""

    @property
    def view(self) -> "View":
        """The objects themselves, for what must hold before they are decided, or though they never are."""

    def listed(self) -> bool:
        """Whether the controller's kind has been listed, so that `foreign` can be believed."""

    def complete(self, workspace: str, among: "tuple[Index, str] | None" = None) -> bool:
        """Whether every object of the workspace is listed, selected, decoded and decided.

        Only then does the absence of an effect prove that nobody wants it. With `among`, only the objects
        that have that value in that index need be decided, so churn in the others holds nothing up.
        """

    def doubt(self) -> str:
        """Why the objects may not be all there are, or as they are meant to be. Nothing is then complete."""

    def foreign(self, workspace: str) -> bool:
        """Whether an object of the workspace is another controller's, and is being left to it."""


class Sink(ABC):
    """Makes the outside match the ledger. A dry run builds none."""

    local: ClassVar[bool] = False
    """Its effects live inside this process, so every replica keeps them, leader or not."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger

    async def start(self) -> None:  # noqa: B027
        """Called once, before the first reconcile. Raises InputError if it cannot work."""

    @abstractmethod
    def changed(self, key: Key, before: Any, after: Any) -> None:
        """An object's effect changed; None is no effect. Must not block."""

    def review(self) -> None:  # noqa: B027
        """Called a few times a second, since the ledger may have become complete. Must be cheap."""

    async def drain(self) -> None:  # noqa: B027
        """Return once everything asked so far has been tried, and its source has been told."""

    def undone(self) -> Iterable[str]:
        """Withdrawals that have failed so far, in words. They have no object whose status could say so."""
        return ()

    def withdrawals(self) -> int:
        """How many things it has taken away that would have outlived this process."""
        return 0

    async def close(self) -> None:  # noqa: B027
        """Stop at once, and write nothing more."""
