"""The contract between a controller and the runtime.

A reconciler is a plain function of its object and what it reads through the context. It writes nothing,
keeps no state, never waits, and never learns what woke it. It returns a Decision, and the runtime:

- adds the finalizer if the decision holds it, before anything else;
- hands the effect to the controller's sink;
- writes the status, if it differs from the stored one;
- runs the reconciler again when anything it read changes, and also as `then` says.

If it raises, effect and finalizer stay, and it is retried. A forbidden or failed read writes nothing.
Any other exception is stored, as `failed_status` spells it, so that the object stops looking ready.
"""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, TypeVar

import msgspec

from controllers.model.checks import Check
from controllers.model.health import Health, Verdict
from controllers.model.kinds import Kind
from controllers.model.objects import Json, Object
from controllers.runtime.context import Context
from controllers.runtime.outside import Environment, Ledger, Observation, Sink, Source
from controllers.worlds.world import Selection

S = TypeVar("S")


@dataclass(frozen=True, slots=True)
class OnChange:
    """Wait until something that was read changes."""


@dataclass(frozen=True, slots=True)
class After:
    """Return after this long at the latest."""

    seconds: float


@dataclass(frozen=True, slots=True)
class Retry:
    """Return after this object's backoff: 500 ms, doubling to 5 minutes."""


@dataclass(frozen=True, slots=True)
class Decision:
    verdict: Verdict
    status: Json | None = None
    """The controller's own fields, whole: one that is left out is removed. None writes nothing."""
    then: OnChange | After | Retry = OnChange()
    effect: Any = None
    """What the controller's sink should keep in place for this object. Compared by value."""
    release: bool = False
    """Take the controller's finalizer off. Otherwise it is put on, or held."""


class NoSettings(msgspec.Struct, frozen=True):
    """For a controller that has none."""


@dataclass(frozen=True)
class Column:
    """A printer column of the CRD, and of `get -o wide`."""

    name: str
    path: str
    type: str = "string"


@dataclass(frozen=True, kw_only=True, eq=False)
class Controller(Generic[S]):
    name: str
    owns: Kind
    shape: type[Any]
    """The owned kind's `spec` and `status`, described. Its status fields are the ones the controller owns."""
    columns: tuple[Column, ...]
    reads: tuple[Selection, ...]
    """Every other kind it may read, narrowed by label where it can be. Watches and RBAC follow from this."""
    settings: type[S]
    """A msgspec Struct. Its fields are top-level keys of the settings file."""
    reconcile: Callable[[Context[S], Object], Decision]
    judge: Callable[[Context[S], Object], Verdict | None]
    """The verdict that the stored status gives, None if there is no status. It may read objects only."""
    failed_status: Callable[[Context[S], Object, Verdict], Json | None]
    """The status for a failure that the runtime found, such as an undecodable field. None writes nothing."""
    reasons: Mapping[str, tuple[Health, ...]]
    """Every reason it gives, with the healths that go with it."""
    recorded_settings: tuple[str, ...] = ()
    """The settings that a status depends on. A recording carries these, so none may name code to import."""
    described: Mapping[Kind, type[Any]] = field(default_factory=dict)
    """Shapes of kinds that it reads, where their CRDs should describe fields."""
    finalizer: str = ""
    claimed_by: str = "conditions"
    """The status field whose field manager is the object's writer."""
    moving: frozenset[str] = field(default_factory=frozenset)
    """Status fields that move by themselves, and are no news to `explain` or to a diff."""
    serves: bool = False
    """Its statuses describe what this very process serves, so they are false once it exits."""
    observes: type[Observation] | None = None
    open_source: Callable[[S, Environment, Callable[[str], None]], Source[Any] | None] | None = None
    """Given settings, environment and `notify`. Import what is heavy inside it."""
    open_sink: Callable[[S, Environment, Any, Ledger], Sink | None] | None = None
    """Given settings, environment, the source just opened, and the ledger."""
    checkup: Callable[[S], Awaitable[list[Check]]] | None = None
    """What `swcctl doctor` should ask of the outside services in its settings. It changes nothing."""

    @property
    def field_manager(self) -> str:
        return f"swcctl/{self.name}"

    @property
    def feeds(self) -> tuple[Selection, ...]:
        return (Selection(self.owns), *self.reads)

    @cached_property
    def status_fields(self) -> frozenset[str]:
        return frozenset(self.shape().status.__struct_encode_fields__)
