"""One controller's reconcile loop: take a key from the work queue, reconcile it, apply the decision.

All that is remembered of an object belongs to its uid, so one that is recreated under its name starts clean.
Changes that an object's own pass causes do not wake it, or a failing object would never back off.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import takewhile

from swcctl.model.annotations import HANDLED, REQUESTED
from swcctl.model.errors import Conflict, Rejected, Throttled, TooLarge, WorldError
from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.model.verdicts import Verdict
from swcctl.runtime import pruned_fields, reasons
from swcctl.runtime.child_writer import ChildWriter, History
from swcctl.runtime.controller import After, Decision, Retry
from swcctl.runtime.effects import EffectsLedger
from swcctl.runtime.engine import Reconciler, Trace, Waiting
from swcctl.runtime.external import Gauge
from swcctl.runtime.field_managers import Contention, LastWrite, is_served_elsewhere
from swcctl.runtime.options import ManagerOptions
from swcctl.runtime.reads import ReadIndex, Subject
from swcctl.runtime.report import Report
from swcctl.runtime.status_writer import StatusWriter
from swcctl.runtime.store import Change
from swcctl.runtime.workqueue import Wake, WorkQueue

PROMPT_CONFLICT_RETRIES = 3
LONG_WAIT = 30.0
"""After waiting this many seconds for a read, a pass counts as failed, and so shows."""


@dataclass(slots=True)
class _ObjectState:
    uid: str
    verdict: Verdict | None = None
    failures: int = 0
    conflicts: int = 0
    history: History = field(default_factory=History)
    gauges: tuple[Gauge, ...] = ()
    last_write: LastWrite = field(default_factory=LastWrite)
    request: str | None = None
    """The last request to reconcile that was seen."""


class ReconcileLoop:
    def __init__(
        self,
        reconciler: Reconciler,
        options: ManagerOptions,
        read_index: ReadIndex,
        contention: Contention,
        publish: Callable[[Report], None],
    ) -> None:
        self.reconciler = reconciler
        self.controller = reconciler.controller
        self.queue = WorkQueue[Key]()
        self.effects = EffectsLedger(self.controller.kind, reconciler.cache, options)
        self.waiting: dict[Key, float] = {}
        """Objects whose last pass was dropped for a pending read, and since when, oldest first."""
        self.overdue: dict[Key, float] = {}
        """Objects that have waited too long, and are retried as if the read had failed."""
        self.writes = False
        """False on a standby, which only keeps the effects that live in its own process."""
        self._cache = reconciler.cache
        self._options, self._read_index, self._publish = options, read_index, publish
        self._writer = StatusWriter(self.controller, self._cache, dry_run=options.dry_run)
        self._children = ChildWriter(reconciler, self._writer, dry_run=options.dry_run)
        self._contention = contention
        self._states: dict[Key, _ObjectState] = {}

    @property
    def idle(self) -> bool:
        return self.queue.idle and not self.waiting

    def verdicts(self) -> list[Verdict]:
        return [state.verdict for state in self._states.values() if state.verdict]

    def gauges(self) -> list[Gauge]:
        return [gauge for state in self._states.values() for gauge in state.gauges]

    def wake_all(self, why: str) -> None:
        for key in self._states:
            self.queue.add(key, why)

    def review(self) -> None:
        """Wake the objects that wait for something which may never be announced."""
        long_ago = time.monotonic() - LONG_WAIT
        for key in takewhile(lambda key: self.waiting[key] <= long_ago, self.waiting):
            self.queue.add(key, "a long wait")
        for key in self._writer.losses.due():
            self.queue.add(key, "another look at the schema")

    def on_change(self, change: Change) -> None:
        """One of the controller's own objects changed."""
        key, obj = change.key, change.after
        # The sink must not write for a workspace that has another controller's object, selected or not.
        foreign = obj is not None and not self._options.take_over and self.reconciler.other_writer(obj)
        self.effects.mark_foreign(key, bool(foreign))
        selected = obj if obj and self._options.selects(obj) else None
        state = self._states.get(key)
        if state and (selected is None or selected.meta.uid != state.uid):
            self._forget(key)
        if selected is None:
            return
        if key not in self._states:
            self._states[key] = _ObjectState(selected.meta.uid)
        elif key in self.queue.running:
            if change.before and change.before.meta.generation != selected.meta.generation:
                self.effects.mark_undecided(key)
            return  # The pass in progress checks, as it ends, whether this was its own write.
        self.wake(key, str(change), key if key in self._states[key].history.last_keys else None)

    async def work(self) -> None:
        while True:
            key, wake = await self.queue.take()
            try:
                await self._reconcile(key, wake)
            except Exception:
                self._retry_after_crash(key)
                raise
            finally:
                self.queue.done(key)
            # A pass that writes nothing never awaits, and watches must get their turn.
            await asyncio.sleep(0)

    def _retry_after_crash(self, key: Key) -> None:
        if state := self._states.get(key):
            state.failures += 1
            self.waiting.pop(key, None)
            self.effects.mark_undecided(key)
            self.queue.retry(key, state.failures)

    def wake(self, key: Key, why: str, by: Key | None = None) -> None:
        """Something that the object's effect rests on has changed."""
        self.effects.mark_undecided(key)
        self.queue.add(key, why, by)

    def _forget(self, key: Key) -> None:
        del self._states[key]
        self.waiting.pop(key, None)
        self.overdue.pop(key, None)
        self._writer.losses.note(key, ())
        self.queue.cancel_delay(key)
        self._read_index.replace(key, ())
        self.effects.decide(key, None)

    async def _reconcile(self, key: Key, wake: Wake) -> None:
        obj, state, started = self._cache.peek(key), self._states.get(key), time.monotonic()
        if obj is None or state is None:
            return
        other_writer = self.reconciler.other_writer(obj)
        takes_over = self._options.take_over and not is_served_elsewhere(
            self.controller.kind, obj, other_writer
        )
        managed_by = None if takes_over else other_writer
        hands_off = managed_by is not None or obj.paused
        if self.writes and not hands_off:
            self._refresh_if_requested(obj, state)
        trace = self._leave_alone(obj, managed_by) if hands_off else self.reconciler.decide(obj)
        if isinstance(trace, Waiting):
            # Earlier reads are kept, so that a source is not stopped only to be started again.
            self._read_index.extend(key, trace.topics)
            self.effects.mark_undecided(key)
            since = self.waiting.setdefault(key, self.overdue.get(key, started))
            if started - since < LONG_WAIT or self.reconciler.environment.one_shot:
                return
            self.overdue[key], trace = since, self.reconciler.overdue(obj, trace, started - since)
        else:
            self.overdue.pop(key, None)
            self._read_index.replace(key, trace.topics)
        self.waiting.pop(key, None)
        report = Report(
            self.controller,
            obj,
            obj,
            trace,
            wake.why,
            started - wake.at,
            state.verdict,
            managed_by,
            trace.error,
        )
        if managed_by:
            self.effects.decide(key, None)
        elif not hands_off:
            state.history.count(trace.decision, wake, key)
            await self._apply(report, state, other_writer)
        report.duration = time.monotonic() - started
        if self._states.get(key) is state:
            self._schedule(report, state)
        if self.writes and not 0 < state.conflicts <= PROMPT_CONFLICT_RETRIES:
            verdict, decision = report.verdict, report.trace.decision
            # For a kind with no status, Events alone tell of a new message.
            message = verdict.message if self.controller.foreign else ""
            state.verdict = Verdict(verdict.health, verdict.reason, message) if decision.is_selected else None
            state.gauges = decision.gauges
            if decision.is_selected or report.wrote or report.error:
                self._publish(report)

    def _refresh_if_requested(self, obj: Object, state: _ObjectState) -> None:
        """Refresh the object's sources if a reconcile was requested, so that the answer is current."""
        request, source = obj.meta.annotations.get(REQUESTED), self.reconciler.source
        if source and request not in (None, state.request, obj.meta.annotations.get(HANDLED)):
            state.request = request
            for topic in self._read_index.read_by(obj.key):
                if isinstance(topic, Subject):
                    source.refresh(topic.name)

    def _leave_alone(self, obj: Object, managed_by: str | None) -> Trace | Waiting:
        if managed_by or not self.controller.external.in_process:
            return self.reconciler.stored_verdict(obj)
        # What a paused object has outside stays there, but what it has in this process would go at a restart.
        trace = self.reconciler.decide(obj)
        if isinstance(trace, Waiting):
            return trace
        self._keep_effect(obj.key, self._states[obj.key], trace)
        return Trace(Decision(reasons.paused(obj)), trace.reads, trace.topics)

    async def _apply(self, report: Report, state: _ObjectState, other_writer: str | None) -> None:
        trace, key = report.trace, report.key
        if not self.writes:
            self._keep_effect(key, state, trace)
            return
        obj, decision = report.before, trace.decision
        try:
            if not (trace.error or decision.release):
                is_settled = not (decision.children or decision.calls)
                report.after = obj = await self._writer.add_finalizer(obj, is_settled=is_settled)
            if decision.record and decision.status is None:
                report.after = obj = await self._writer.record(obj, decision.record(()))
            self._keep_effect(key, state, trace)
            await self._children.write(report, state.history)
            if report.after and report.after is not obj:
                # It has recorded a child, which is not another writer's doing.
                obj, state.last_write.status = report.after, None
            if report.trace.decision.status is not None:
                report.after = obj = await self._store_status(obj, report, state, other_writer)
            report.after = obj = await self._writer.acknowledge_request(obj)
            if decision.release:
                report.after = await self._writer.remove_finalizer(obj)
            if report.after is None and not self._options.dry_run:
                report.trace = replace(trace, decision=replace(decision, verdict=reasons.deleted(key)))
        except Conflict as error:
            report.error = error
            with suppress(WorldError):
                self._cache.stores[key.kind].advance(obj, await self._cache.world.get(key))
        except Exception as error:
            report.error = error

    async def _store_status(
        self, obj: Object, report: Report, state: _ObjectState, other_writer: str | None
    ) -> Object:
        reconciler = self.reconciler
        status = reconciler.whole_status(obj, report.trace.decision)
        occasion = hash((obj.meta.generation, report.verdict.reason, state.request))
        recheck = await self._writer.has_new_schema(obj, status)
        if recheck or pruned_fields.as_stored(obj, status) != obj.status():
            found = reconciler.status_hash(obj)
            report.next_in = self._contention.wait(obj.key, state.last_write, found, occasion, other_writer)
            if report.next_in is not None:
                return obj
            try:
                obj = await self._writer.set_status(obj, status, recheck=recheck)
            except TooLarge:
                report.trace = reconciler.too_large(obj, report.trace)
                self._keep_effect(obj.key, state, report.trace)
                obj = await self._writer.set_status(obj, reconciler.whole_status(obj, report.trace.decision))
            except Rejected as error:
                if obj.deleting:
                    raise
                report.trace = reconciler.refused(obj, report.trace, error)
                obj = await self._writer.set_status(obj, reconciler.whole_status(obj, report.trace.decision))
        if not self._options.dry_run:
            state.last_write.update(reconciler.status_hash(obj), occasion)
        return obj

    def _keep_effect(self, key: Key, state: _ObjectState, trace: Trace) -> None:
        if not trace.error and self._states.get(key) is state:
            self.effects.decide(key, trace.decision.effect)

    def _schedule(self, report: Report, state: _ObjectState) -> None:
        key, then = report.key, report.trace.decision.then
        one_shot = self.reconciler.environment.one_shot
        state.conflicts = state.conflicts + 1 if isinstance(report.error, Conflict) else 0
        if 0 < state.conflicts <= PROMPT_CONFLICT_RETRIES:
            self.wake(key, "a write conflict")
            return
        report.retrying = isinstance(then, Retry) or report.error is not report.trace.error
        state.failures = state.failures + 1 if report.retrying else 0
        held, known = self._cache.peek(key), report.before if self._options.dry_run else report.after
        if held and known and held.version > known.version and not state.conflicts:
            self.wake(key, f"{key} changed", key if key in state.history.last_keys else None)
        if then == After(0) and not report.retrying and report.next_in is None:
            if report.wrote and not self._options.dry_run:
                self.queue.add(key, "its own write", key)
        elif one_shot:
            if state.failures == 1:
                self.queue.add(key, "a retry")
        elif report.retrying:
            asked = report.error.seconds if isinstance(report.error, Throttled) else 0
            report.next_in = self.queue.retry(key, state.failures, at_least=asked)
        elif report.next_in is not None:
            self.queue.add_after(key, report.next_in, "the end of a wait for another writer")
        elif isinstance(then, After):
            report.next_in = then.seconds
            self.queue.add_after(key, then.seconds, "its refresh")
