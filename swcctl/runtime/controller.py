"""The contract between a controller and the runtime.

A reconciler is a plain function of its object and what it reads through the context. It writes nothing,
keeps no state, never waits, and never learns what woke it. It returns a Decision, and the runtime:

- adds the finalizer if the decision holds it, before anything else;
- hands the effect to the controller's sink;
- creates, changes and deletes the children, and applies and withdraws the patches;
- writes the status, if it differs from the stored one;
- runs the reconciler again when anything it read changes, and also as `then` says.

If it raises, effect and finalizer stay, and it is retried. A forbidden or failed read writes nothing.
Any other exception is stored, as `failed_status` spells it, so that the object stops looking ready.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar, get_args, get_type_hints

from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.managed_fields import OUR_MANAGERS
from swcctl.model.objects import Json, Object, Shape
from swcctl.model.verdicts import Verdict
from swcctl.runtime.children import ChildChange
from swcctl.runtime.context import Context
from swcctl.runtime.external import ExternalSystem, Gauge
from swcctl.runtime.options import SettingsGroup
from swcctl.worlds.world import Selection

S = TypeVar("S", bound=SettingsGroup)

Record = Callable[[Collection[Key]], Json]
"""Gives the merge patch that records on an object what has been done once for it, including these children.
"""


@dataclass(frozen=True, slots=True)
class After:
    """Return after this long at the latest. With 0, return at once if this pass wrote anything."""

    seconds: float


@dataclass(frozen=True, slots=True)
class Retry:
    """Return after this object's backoff: 500 ms, doubling to 5 minutes."""


class Event(NamedTuple):
    reason: str
    message: str
    warning: bool = False


@dataclass(frozen=True, slots=True)
class Decision:
    verdict: Verdict
    status: Json | None = None
    """The controller's own fields, whole: one that is left out is removed. None writes nothing."""
    then: After | Retry | None = None
    """When to return even if nothing that was read has changed."""
    effect: Any = None
    """What the controller's sink should keep in place for this object. Compared by value."""
    release: bool = False
    """Take the controller's finalizer off. Otherwise it is put on, or held."""
    children: tuple[ChildChange, ...] = ()
    despite_children: tuple[str, ...] = ()
    """The fields of `status` that are stored even if a child is refused."""
    events: tuple[Event, ...] = ()
    """Each is recorded once, by the first of the passes in a row that state it."""
    record: Record | None = None
    """The record of what is done once. Without a `status` to hold it, it is stored before any other write."""
    calls: tuple[str, ...] = ()
    """What the effect has yet to do outside, in words."""
    gauges: tuple[Gauge, ...] = ()
    is_selected: bool = True
    """False for an object that the controller has no business with, which is then reported nowhere."""
    is_a_step: bool = False
    """The passes that `then` asks for are known to come to an end, so many in a row are no loop."""


class ControllerFailed(Exception):
    """A reconciler has gone wrong, and can say so better than the runtime would."""

    def __init__(self, verdict: Verdict, record: Record | None = None) -> None:
        super().__init__(verdict.message)
        self.verdict, self.record = verdict, record


@dataclass(frozen=True, kw_only=True, eq=False)
class Controller(Generic[S]):
    name: str
    kind: Kind
    """The kind that it reconciles. The status fields of the kind's shape are the ones that it writes."""
    watches: tuple[Selection, ...]
    """Every other kind that it may read, narrowed by label where possible. RBAC follows from this."""
    settings: type[S]
    reconcile: Callable[[Context[S], Object], Decision]
    stored_verdict: Callable[[Context[S], Object], Verdict | None]
    """The verdict that the stored status gives, None if there is no status. It may read objects only."""
    failed_status: Callable[[Context[S], Object, Verdict], Json | None]
    """The status for a failure that the runtime found, such as an undecodable field. None writes nothing."""
    optional_reads: tuple[Kind, ...] = ()
    """Kinds that few objects need. The printed roles cover them, but each is watched only once it is read,
    and neither readiness nor the Lease depends on it."""
    owns: tuple[Kind, ...] = ()
    """The kinds of its children, which it may write. They are among its watches too."""
    patches: tuple[Kind, ...] = ()
    """The kinds of others' objects on which it applies some fields. They are among its watches too."""
    across_namespaces: bool = False
    """A namespaced object's children and patches may lie outside its namespace."""
    foreign: bool = False
    """The kind is someone else's, so it gets no CRD, no status and no finalizer, and keeps its own health."""
    rights: tuple[Json, ...] = ()
    """RBAC rules for what the rest does not imply, such as what an action does."""
    defines_what_it_reads: bool = False
    """`manifests crds` prints a stand-in for each custom kind that it reads."""
    finalizer: str = ""
    claimed_by: str = "conditions"
    """The status field whose field manager counts as the object's controller. If it is blank, every object
    of the kind is this controller's, and the conditions that others add are kept."""
    heeds_orphaning: bool = False
    """Its clean-up must know whether the object was deleted with `--cascade=orphan`."""
    holds_secrets: bool = False
    """It puts a finalizer on the Secrets that its clean-up needs."""
    external: ExternalSystem[S] = field(default_factory=ExternalSystem)

    @property
    def field_manager(self) -> str:
        return OUR_MANAGERS + self.name

    @property
    def mark_prefix(self) -> str:
        """The prefix of its owner marks.

        For its own kind that omits its name, so the marks survive a renaming.
        """
        return f"{self.name}:{self.kind.resource}" if self.foreign else self.kind.resource

    @property
    def all_watches(self) -> tuple[Selection, ...]:
        return (Selection(self.kind), *self.watches)

    @property
    def kinds_read(self) -> tuple[Kind, ...]:
        """Every other kind that it may read."""
        return (*(watch.kind for watch in self.watches), *self.optional_reads)

    @cached_property
    def status_shape(self) -> type[Shape]:
        if self.foreign:
            return Shape
        assert self.kind.shape, "a controller's kind must have a shape"
        declared = get_type_hints(self.kind.shape)["status"]
        shape: type[Shape] = next(iter(get_args(declared)), declared)
        return shape

    @cached_property
    def status_fields(self) -> frozenset[str]:
        return frozenset(self.status_shape.__struct_encode_fields__)
