"""Runs a controller's functions over a view, and applies nothing. `run` and `explain` both stand on it."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

import msgspec

from controllers.model.errors import WorldError
from controllers.model.health import Health
from controllers.model.kinds import Kind
from controllers.model.objects import Json, Object, Undecodable
from controllers.model.times import utc_now
from controllers.runtime import verdicts
from controllers.runtime.context import Context, Surroundings
from controllers.runtime.controller import Controller, Decision, OnChange, Retry
from controllers.runtime.fetched import FetchedView
from controllers.runtime.outside import Environment, Pending
from controllers.runtime.ownership import other_writer
from controllers.runtime.reads import Read, Subject, Topic
from controllers.runtime.recorded import OBSERVATION
from controllers.runtime.view import View
from controllers.worlds.world import Selection

R = TypeVar("R")

MAX_STATUS_BYTES = 256 * 2**10
"""etcd stores 1.5 MiB, which the status shares with the spec and with copies of the spec."""


@dataclass(frozen=True, slots=True)
class Trace:
    """One run of a function over one object."""

    decision: Decision
    reads: list[Read]
    topics: list[Topic]
    error: Exception | None = None
    moment: datetime | None = None


@dataclass(frozen=True, slots=True)
class Waiting:
    """A run that was dropped, because the last of these topics has no answer yet."""

    topics: list[Topic]


def trace(
    function: Callable[[Context[Any], Object], Decision], around: Surroundings[Any], obj: Object
) -> Trace | Waiting:
    context = Context(around)
    try:
        return Trace(function(context, obj), context.reads, context.topics, None, context.moment)
    except Pending:
        return Waiting(context.topics)
    except Exception as error:
        # An undecodable object stays so until it changes, and that wakes its readers.
        then = OnChange() if isinstance(error, Undecodable) else Retry()
        decision = Decision(verdicts.of_error(obj, error, context.reads), then=then)
        return Trace(decision, context.reads, context.topics, error)


class Reconciler:
    """A controller, with its settings and its source."""

    def __init__(self, controller: Controller[Any], around: Surroundings[Any]) -> None:
        self.controller = controller
        self.around = around

    def decide(self, obj: Object) -> Trace | Waiting:
        """What a reconcile would do now."""
        return self._storable(obj, trace(self.controller.reconcile, self.around, obj))

    def decide_offline(self, obj: Object) -> Trace | Waiting:
        """What a reconcile can tell from objects and recordings alone."""
        offline = replace(self.around.environment, offline=True)
        around = replace(self.around, source=None, environment=offline)
        return self._storable(obj, trace(self.controller.reconcile, around, obj))

    def too_large(self, obj: Object, found: Trace) -> Trace:
        """`found`, with a short status that says so. What it cannot report as served is not served."""
        effect = None if self.controller.serves else found.decision.effect
        return self._failed(
            obj, found, replace(found.decision, verdict=verdicts.too_large(obj), effect=effect)
        )

    def judge(self, obj: Object) -> Trace | Waiting:
        """What the stored status says. Contacts no source, and wants no write."""
        return trace(self._stored, self.around, obj)

    def other_writer(self, obj: Object) -> str | None:
        return other_writer(obj, self.controller.claimed_by, self.controller.field_manager)

    def whole_status(self, obj: Object, decision: Decision) -> Json:
        """The status after the decision: the controller's fields replaced, and any others kept."""
        stored = obj.status()
        if decision.status is None:
            return stored
        owned = self.controller.status_fields
        return {name: value for name, value in stored.items() if name not in owned} | decision.status

    def status_hash(self, status: Json) -> int:
        """Of the controller's own fields."""
        owned = {name: status[name] for name in self.controller.status_fields & status.keys()}
        return hash(msgspec.json.encode(owned, order="sorted"))

    def _storable(self, obj: Object, found: Trace | Waiting) -> Trace | Waiting:
        if isinstance(found, Waiting) or isinstance(found.error, WorldError):
            return found
        if found.error:
            return self._failed(obj, found, found.decision)
        is_too_large = len(msgspec.json.encode(found.decision.status)) > MAX_STATUS_BYTES
        return self.too_large(obj, found) if is_too_large else found

    def _failed(self, obj: Object, found: Trace, decision: Decision) -> Trace:
        context = Context(self.around)
        context.moment = found.moment
        status = None if obj.deleting else self.controller.failed_status(context, obj, decision.verdict)
        return replace(found, decision=replace(decision, status=status), moment=context.moment)

    def _stored(self, context: Context[Any], obj: Object) -> Decision:
        if verdicts.is_paused(obj):
            return Decision(verdicts.paused(obj))
        if obj.deleting and self.controller.finalizer not in obj.meta.finalizers:
            return Decision(verdicts.deleting(obj))
        verdict = self.controller.judge(context, obj)
        if verdict is None:
            return Decision(verdicts.not_reconciled(obj))
        if verdict.reason in verdicts.STORED_FAILURES:
            verdict = replace(verdict, health=Health.FAILED)
        return Decision(verdicts.stale(obj, verdict) or verdict)


class Engine:
    def __init__(
        self,
        view: View,
        settings: Mapping[Controller[Any], Any],
        environment: Environment,
        clock: Callable[[], datetime] = utc_now,
    ) -> None:
        self.view = view
        self.environment = environment
        self.clock = clock
        self._served: Sequence[Kind] | None = None
        self.reconcilers = {
            controller.owns: self._bind(controller, its_settings)
            for controller, its_settings in settings.items()
        }

    def feeds(self, kinds: Iterable[Kind] | None = None) -> list[Selection]:
        """All that the controllers of these kinds may read; by default, of every kind."""
        chosen = self.reconcilers if kinds is None else kinds
        feeds = [feed for kind in chosen for feed in self.reconcilers[kind].controller.feeds]
        return [*feeds, Selection(OBSERVATION)] if self.view.world.has_manifests else feeds

    async def served(self) -> Sequence[Kind]:
        """The world's kinds, asked for once. Raises WorldError."""
        if self._served is None:
            self._served = await self.view.world.kinds()
        return self._served

    def prefer_lists(self, kinds: Iterable[Kind]) -> None:
        """Many objects of these kinds are about to be looked at, so fetch what they read in bulk."""
        if isinstance(self.view, FetchedView):
            self.view.prefer_lists(self.feeds(kinds))

    async def settled(self, function: Callable[[Object], R | Waiting], obj: Object) -> R:
        """Run `function` until none of its reads is pending."""
        while isinstance(result := function(obj), Waiting):
            await self.view.next_news()
        return result

    async def close(self) -> None:
        sources = filter(None, (reconciler.around.source for reconciler in self.reconcilers.values()))
        await asyncio.gather(self.view.close(), *(source.close() for source in sources))

    def _bind(self, controller: Controller[Any], settings: Any) -> Reconciler:
        source = None
        if controller.open_source and not self.environment.replay:
            source = controller.open_source(settings, self.environment, partial(self._observed, controller))
        declared = frozenset(feed.kind for feed in controller.feeds)
        around = Surroundings(self.view, settings, self.environment, self.clock, declared, source)
        return Reconciler(controller, around)

    def _observed(self, controller: Controller[Any], name: str) -> None:
        assert controller.observes, "a controller with a source must say what it observes"
        self.view.announce(Subject(controller.observes, name))
