"""Runs a controller's functions over the cache, and applies nothing. `run` and `explain` both use it."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

import msgspec

from swcctl.model.concealment import conceal
from swcctl.model.conditions import beside_others, stored_conditions
from swcctl.model.errors import Pending, Unavailable, WorldError
from swcctl.model.kinds import Kind
from swcctl.model.managed_fields import condition_writers
from swcctl.model.objects import Json, Object, Undecodable, merge_patch
from swcctl.model.times import utc_now
from swcctl.model.verdicts import Health, Verdict
from swcctl.runtime import reasons
from swcctl.runtime.cache import Cache
from swcctl.runtime.children import ChildChange, ChildRefused, preview_children
from swcctl.runtime.context import Context
from swcctl.runtime.controller import After, Controller, ControllerFailed, Decision, Retry
from swcctl.runtime.external import Source
from swcctl.runtime.field_managers import controller_of
from swcctl.runtime.observations import OBSERVATION
from swcctl.runtime.options import Environment
from swcctl.runtime.reads import Read, Subject, Topic
from swcctl.runtime.spellings import spelled_as_stored
from swcctl.worlds.world import Selection

R = TypeVar("R")

MAX_STATUS_BYTES = 256 * 2**10
"""The limit on a status. etcd stores 1.5 MiB, which the status shares with the spec and with copies of the
spec.
"""


@dataclass(frozen=True, slots=True)
class Trace:
    """One run of a function over one object."""

    decision: Decision
    reads: list[Read]
    topics: list[Topic]
    error: Exception | None = None
    moment: datetime | None = None


class Waiting(msgspec.Struct, frozen=True):
    """A run that was dropped, because the last of these topics has no answer yet."""

    topics: list[Topic]


def trace(
    function: Callable[[Context[Any], Object], Decision], context: Context[Any], obj: Object
) -> Trace | Waiting:
    try:
        return Trace(function(context, obj), context.reads, context.topics, None, context.moment)
    except Pending:
        return Waiting(context.topics)
    except Exception as error:
        # An undecodable object stays so until it changes, and that wakes its readers.
        then = None if isinstance(error, Undecodable) else Retry()
        own = error if isinstance(error, ControllerFailed) else None
        verdict = own.verdict if own else reasons.of_error(obj, error, context.reads)
        verdict = replace(verdict, message=conceal(verdict.message))
        decision = Decision(verdict, then=then, record=own.record if own else None)
        return Trace(decision, context.reads, context.topics, error)


class Reconciler:
    """A controller, bound to its settings, its source and the cache."""

    def __init__(
        self,
        controller: Controller[Any],
        settings: Any,
        cache: Cache,
        environment: Environment,
        clock: Callable[[], datetime],
    ) -> None:
        self.controller, self.settings, self.cache = controller, settings, cache
        self.environment, self.clock = environment, clock
        unused = settings.unused_kinds()
        self.watches = tuple(each for each in controller.all_watches if each.kind not in unused)
        self._declared = frozenset(each.kind for each in self.watches).union(controller.optional_reads)
        cache.watch_once_read(controller.optional_reads)
        self.source: Source[Any] | None = None
        if not environment.replay:
            self.source = controller.external.open_source(settings, environment, self._on_observation)

    def decide(self, obj: Object) -> Trace | Waiting:
        """What a reconcile would do now."""
        return self._storable(obj, trace(self.controller.reconcile, self._context(), obj))

    def decide_offline(self, obj: Object) -> Trace | Waiting:
        """What a reconcile can tell from objects and recordings alone."""
        offline = replace(self.environment, offline=True)
        context = replace(self._context(), environment=offline, source=None)
        return self._storable(obj, trace(self.controller.reconcile, context, obj))

    def overdue(self, obj: Object, waiting: Waiting, seconds: float) -> Trace:
        """The failed Trace that replaces a run which has waited too long."""
        error = Unavailable(f"no answer about {waiting.topics[-1]} has come for {seconds:.0f} s")
        return Trace(Decision(reasons.out_of_reach(obj, error), then=Retry()), [], waiting.topics, error)

    def too_large(self, obj: Object, found: Trace) -> Trace:
        """Replaces the status with StatusTooLarge, and drops an effect that lives in this process."""
        effect = None if self.controller.external.in_process else found.decision.effect
        return self._failed(
            obj, found, replace(found.decision, verdict=reasons.too_large(obj), effect=effect)
        )

    def refused(self, obj: Object, found: Trace, error: WorldError) -> Trace:
        """`found`, for when the server would not take its status, as when the CRD is an earlier release's."""
        verdict = reasons.status_refused(obj, error)
        return self._failed(obj, found, replace(found.decision, verdict=verdict, then=Retry()))

    def child_refused(self, obj: Object, found: Trace, refusal: ChildRefused) -> Trace:
        return self.without_children(obj, found, reasons.child_refused(str(refusal)), then=Retry())

    def without_children(
        self, obj: Object, found: Trace, verdict: Verdict, *, then: After | Retry | None
    ) -> Trace:
        """`found`, for when its children could not be written."""
        decision = replace(found.decision, verdict=verdict, children=(), events=(), then=then)
        decision = decision if then else replace(decision, despite_children=())
        kept = {name: (decision.status or {}).get(name) for name in decision.despite_children}
        obj = obj.with_status(
            {name: value for name, value in (obj.status() | kept).items() if value is not None}
        )
        return self._failed(obj, found, decision)

    async def previewed(self, obj: Object, found: Trace) -> Trace:
        """`found`, with what the server would make of its children."""
        changes: list[ChildChange] = []
        try:
            await preview_children(
                self.cache.world, found.decision.children, self.controller.field_manager, changes
            )
        except ChildRefused as error:
            found = self.child_refused(obj, found, error)
            changes = [each for each in changes if each.is_independent]
        return replace(found, decision=replace(found.decision, children=tuple(changes)))

    def stored_verdict(self, obj: Object) -> Trace | Waiting:
        """What the stored status says. Contacts no source, and wants no write."""
        return trace(self._stored, self._context(), obj)

    def other_writer(self, obj: Object) -> str | None:
        controller = self.controller
        if not controller.claimed_by:
            return None
        return controller_of(controller.kind, obj, controller.claimed_by, controller.field_manager)

    def whole_status(self, obj: Object, decision: Decision) -> Json:
        """The status after the decision: the controller's fields replaced, and any others kept."""
        stored = obj.status()
        if decision.status is None:
            return stored
        owned = self.controller.status_fields
        others = {name: value for name, value in stored.items() if name not in owned}
        status = others | decision.status
        if theirs := self._others_conditions(obj):
            status["conditions"] = beside_others(status.get("conditions", []), stored, theirs)
        return spelled_as_stored(self.controller.kind, obj, status)

    def status_hash(self, obj: Object) -> int:
        """A hash of the controller's own fields."""
        status = obj.status()
        owned = {name: status[name] for name in self.controller.status_fields & status.keys()}
        if theirs := self._others_conditions(obj):
            owned["conditions"] = [each for each in owned["conditions"] if each.get("type") not in theirs]
        return hash(msgspec.json.encode(owned, order="sorted"))

    def _others_conditions(self, obj: Object) -> Collection[str]:
        if self.controller.claimed_by or self.controller.foreign or not (writers := condition_writers(obj)):
            return ()
        return writers.keys() & stored_conditions(obj)

    def _context(self) -> Context[Any]:
        return Context(
            self.settings,
            self.environment,
            self.cache,
            self.clock,
            self._declared,
            self.source,
            self.controller,
        )

    def _on_observation(self, name: str) -> None:
        observation = self.controller.external.observation
        assert observation, "a controller with a source must say what it observes"
        self.cache.notify(Subject(observation, name))

    def _storable(self, obj: Object, found: Trace | Waiting) -> Trace | Waiting:
        if isinstance(found, Waiting) or isinstance(found.error, WorldError):
            return found
        if found.error:
            if (record := found.decision.record) and (recorded := record(()).get("status")):
                obj = obj.with_status(merge_patch(obj.status(), recorded))
            return self._failed(obj, found, found.decision)
        is_too_large = len(msgspec.json.encode(found.decision.status)) > MAX_STATUS_BYTES
        return self.too_large(obj, found) if is_too_large else found

    def _failed(self, obj: Object, found: Trace, decision: Decision) -> Trace:
        context = self._context()
        context.moment = found.moment
        status = None if obj.deleting else self.controller.failed_status(context, obj, decision.verdict)
        return replace(found, decision=replace(decision, status=status), moment=context.moment)

    def _stored(self, context: Context[Any], obj: Object) -> Decision:
        if obj.paused:
            return Decision(reasons.paused(obj))
        if obj.deleting and self.controller.finalizer not in obj.meta.finalizers:
            return Decision(reasons.deleting(obj))
        verdict = self.controller.stored_verdict(context, obj)
        if verdict is None:
            return Decision(reasons.not_reconciled(obj))
        if verdict.reason in reasons.STORED_FAILURES:
            verdict = replace(verdict, health=Health.FAILED)
        return Decision(reasons.stale(obj, verdict) or verdict)


class Deferred(NamedTuple):
    """Controllers that are loaded when one of their kinds is asked about, or when all are gone through."""

    may_describe: Callable[[Kind], bool]
    load: Callable[[], Mapping[Controller[Any], Any]]
    """Loads the controllers, each with its settings."""


class _Reconcilers(Mapping[Kind, Reconciler]):
    def __init__(self, load_for: Callable[[Kind | None], None]) -> None:
        self.loaded: dict[Kind, Reconciler] = {}
        self._load_for = load_for

    def __getitem__(self, kind: Kind) -> Reconciler:
        self._load_for(kind)
        return self.loaded[kind]

    def __iter__(self) -> Iterator[Kind]:
        self._load_for(None)
        return iter(self.loaded)

    def __len__(self) -> int:
        self._load_for(None)
        return len(self.loaded)


class Engine:
    """Every controller of a process, over one cache."""

    def __init__(
        self,
        cache: Cache,
        settings: Mapping[Controller[Any], Any],
        environment: Environment,
        clock: Callable[[], datetime] = utc_now,
        deferred: Deferred | None = None,
    ) -> None:
        self.cache = cache
        self.environment = environment
        self.clock = clock
        self.discovered: Sequence[Kind] | None = None
        """What `served` gave, once it has been asked."""
        self.reconcilers = _Reconcilers(self._load_for)
        self.status_writers = _Reconcilers(self._load_for)
        """The reconcilers whose verdict is their objects' health."""
        self._deferred = deferred
        self._add(settings)

    def over(self, cache: Cache, environment: Environment) -> "Engine":
        """An engine with the same controllers and settings, over another cache."""
        settings = {each.controller: each.settings for each in self.reconcilers.loaded.values()}
        return Engine(cache, settings, environment, self.clock, self._deferred)

    def watches(self, kinds: Iterable[Kind]) -> list[Selection]:
        """All that the controllers of these kinds may read."""
        watches = [watch for kind in kinds for watch in self.reconcilers[kind].watches]
        return [*watches, Selection(OBSERVATION)] if self.cache.world.has_manifests else watches

    def shape_of(self, kind: Kind) -> type[Any] | None:
        """The shape of a kind, if one of the controllers describes it."""
        self._load_for(kind)
        controllers = (each.controller for each in self.reconcilers.loaded.values())
        known = (watch.kind for each in controllers for watch in each.all_watches)
        return next((each.shape for each in known if each == kind and each.shape), None)

    async def served(self) -> Sequence[Kind]:
        """The world's kinds, asked for once. Raises WorldError."""
        if self.discovered is None:
            self.discovered = await self.cache.world.kinds()
        return self.discovered

    def prefer_lists(self, kinds: Iterable[Kind]) -> None:
        """Many objects of these kinds are about to be looked at, so fetch what they read in bulk."""
        self.cache.prefer_lists(self.watches(kinds))

    async def settled(self, function: Callable[[Object], R | Waiting], obj: Object) -> R:
        """Run `function` until none of its reads is pending."""
        while isinstance(result := function(obj), Waiting):
            await self.cache.next_notification()
        return result

    async def close(self) -> None:
        sources = filter(None, (reconciler.source for reconciler in self.reconcilers.loaded.values()))
        await asyncio.gather(self.cache.close(), *(source.close() for source in sources))

    def _load_for(self, kind: Kind | None) -> None:
        if (deferred := self._deferred) and (kind is None or deferred.may_describe(kind)):
            self._deferred = None
            self._add(deferred.load())

    def _add(self, settings: Mapping[Controller[Any], Any]) -> None:
        for controller, its_settings in settings.items():
            reconciler = Reconciler(controller, its_settings, self.cache, self.environment, self.clock)
            self.reconcilers.loaded[controller.kind] = reconciler
            if not controller.foreign:
                self.status_writers.loaded[controller.kind] = reconciler
