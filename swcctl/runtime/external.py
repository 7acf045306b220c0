"""For controllers that deal with something outside the cluster, such as a relay or OpenBao.

A reconciler never waits and never writes. So a *source* observes the outside for it, and a *sink* carries out
the effects that it asks for.
"""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from swcctl.model.keys import Key
from swcctl.model.verdicts import Check
from swcctl.runtime.effects import Effects, View
from swcctl.runtime.options import Environment
from swcctl.runtime.reads import Observation, T

S = TypeVar("S")


class Gauge(NamedTuple):
    name: str
    text: str
    labels: Mapping[str, str]
    value: float


class Source(ABC, Generic[T]):
    """Observes something outside, and only reads.

    It has tasks of its own, so a slow subject holds up nothing else.
    """

    def __init__(self, notify: Callable[[str], None]) -> None:
        self.notify = notify
        """Call this with a subject, from the event loop, to reconcile everyone who read that subject."""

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

    async def planned_removals(self, effects: Effects) -> Iterable[str]:
        """What a sink would take away, in words. A dry run has no sink, and no status tells of this."""
        return ()

    def release(self, subject: str) -> None:
        """Nobody reads `subject` any more."""

    async def close(self) -> None:
        """Stop every task, promptly."""


class Sink(ABC):
    """Makes the outside match the wanted effects. A dry run builds none."""

    def __init__(self, effects: Effects) -> None:
        self.effects = effects

    async def start(self) -> None:  # noqa: B027
        """Called once, before the first reconcile. Raises InputError if it cannot work."""

    @abstractmethod
    def changed(self, key: Key, before: Any, after: Any) -> None:
        """An object's effect changed; None is no effect. This must not block."""

    def review(self) -> None:  # noqa: B027
        """Called a few times a second, since the effects may have become complete. It must be cheap."""

    async def drain(self) -> None:  # noqa: B027
        """Return once everything asked so far has been tried, and the source has been told."""

    def failed_removals(self) -> Iterable[str]:
        """Withdrawals that have failed so far, in words. They have no object whose status could say so."""
        return ()

    def removal_count(self) -> int:
        """How many things it has taken away that would have outlived this process."""
        return 0

    async def wind_down(self) -> None:  # noqa: B027
        """Before an orderly stop, while passes still run, finish what must not be cut short."""

    async def close(self) -> None:  # noqa: B027
        """Stop at once, and write nothing more."""


@dataclass(frozen=True, kw_only=True)
class ExternalSystem(Generic[S]):
    """How a controller reaches the outside. Each function should import what is heavy inside itself."""

    observation: type[Observation] | None = None
    open_source: Callable[[S, Environment, Callable[[str], None]], Source[Any] | None] = lambda *_: None
    """It is given the settings, the environment and `notify`."""
    open_sink: Callable[[S, Environment, Any, Effects], Sink | None] = lambda *_: None
    """It is given the settings, the environment, the source just opened, and the wanted effects."""
    check: Callable[[S, View], Awaitable[list[Check]]] | None = None
    """What `swcctl doctor` should ask of the services in the settings. It changes nothing."""
    in_process: bool = False
    """The effects live in this process, as a server's routes do. Every replica keeps them, leader or not,
    and the statuses that describe them are false once the process exits."""
