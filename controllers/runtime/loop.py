"""One controller's reconcile loop.

All that is remembered of an object belongs to its uid, so one that is recreated under its name starts clean.
Changes that an object's own pass causes do not wake it, or a failing object would never back off.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from controllers.model.annotations import HANDLED, REQUESTED
from controllers.model.backoff import doubling
from controllers.model.errors import Conflict, Throttled, TooLarge, WorldError
from controllers.model.health import Verdict
from controllers.model.keys import Key
from controllers.model.objects import Object
from controllers.runtime import pruning, verdicts
from controllers.runtime.contention import Contention, LastWrite
from controllers.runtime.controller import After, Decision, Retry
from controllers.runtime.engine import Reconciler, Trace, Waiting
from controllers.runtime.ledger import EffectLedger
from controllers.runtime.policy import Policy
from controllers.runtime.queue import Wake, WorkQueue
from controllers.runtime.readers import Readers
from controllers.runtime.reads import Subject
from controllers.runtime.report import Report
from controllers.runtime.table import Change
from controllers.runtime.writer import Writer

FIRST_RETRY, LONGEST_RETRY = 0.5, 300.0
PROMPT_CONFLICT_RETRIES = 3


@dataclass(slots=True)
class _Memory:
    uid: str
    verdict: Verdict | None = None
    failures: int = 0
    conflicts: int = 0
    last_write: LastWrite = field(default_factory=LastWrite)
    request: str | None = None
    """The last request to reconcile that was seen."""


class Loop:
    def __init__(
        self,
        reconciler: Reconciler,
        policy: Policy,
        readers: Readers,
        contention: Contention,
        publish: Callable[[Report], None],
    ) -> None:
        self.reconciler = reconciler
        self.controller = reconciler.controller
        self.queue = WorkQueue()
        self.ledger = EffectLedger(self.controller.owns, reconciler.around.view, policy)
        self.waiting: set[Key] = set()
        """Objects whose last pass was dropped for a pending read."""
        self.writes = False
        """False on a standby, which only keeps the effects that live in its own process."""
        self._view = reconciler.around.view
        self._policy, self._readers, self._publish = policy, readers, publish
        self._writer = Writer(self.controller, self._view, dry_run=policy.dry_run)
        self._contention = contention
        self._memories: dict[Key, _Memory] = {}

    @property
    def idle(self) -> bool:
        return self.queue.idle and not self.waiting

    def verdicts(self) -> list[Verdict]:
        return [memory.verdict for memory in self._memories.values() if memory.verdict]

    def wake_all(self, why: str) -> None:
        for key in self._memories:
            self.queue.add(key, why)

    def on_change(self, change: Change) -> None:
        """One of the controller's own objects changed."""
        key, obj = change.key, change.after
        # Whether or not it is selected, another's object warns the sink off its workspace.
        foreign = obj is not None and not self._policy.take_over and self.reconciler.other_writer(obj)
        self.ledger.mark_foreign(key, bool(foreign))
        selected = obj if obj and self._policy.selects(obj) else None
        memory = self._memories.get(key)
        if memory and (selected is None or selected.meta.uid != memory.uid):
            self._forget(key)
        if selected is None:
            return
        if key not in self._memories:
            self._memories[key] = _Memory(selected.meta.uid)
        elif key in self.queue.running:
            if change.before and change.before.meta.generation != selected.meta.generation:
                self.ledger.mark_undecided(key)
            return  # The pass in progress checks, as it ends, whether this was its own write.
        self._wake_for_own_change(key, str(change))

    async def work(self) -> None:
        while True:
            key, wake = await self.queue.take()
            try:
                await self._pass(key, wake)
            except Exception:
                self._retry_after_crash(key)
                raise
            finally:
                self.queue.done(key)
            # A pass that writes nothing never awaits, and watches must get their turn.
            await asyncio.sleep(0)

    def _retry_after_crash(self, key: Key) -> None:
        if memory := self._memories.get(key):
            memory.failures += 1
            self.waiting.discard(key)
            self.ledger.mark_undecided(key)
            self.queue.add_after(key, doubling(memory.failures, FIRST_RETRY, LONGEST_RETRY), "a retry")

    def _wake_for_own_change(self, key: Key, why: str) -> None:
        self.ledger.mark_undecided(key)
        self.queue.add(key, why)

    def _forget(self, key: Key) -> None:
        del self._memories[key]
        self.waiting.discard(key)
        self.queue.cancel_delay(key)
        self._readers.replace(key, ())
        self.ledger.decide(key, None)

    async def _pass(self, key: Key, wake: Wake) -> None:
        obj, memory, started = self._view.peek(key), self._memories.get(key), time.monotonic()
        if obj is None or memory is None:
            return
        rival = self.reconciler.other_writer(obj)
        managed_by = None if self._policy.take_over else rival
        hands_off = managed_by is not None or verdicts.is_paused(obj)
        if self.writes and not hands_off:
            self._refresh_if_requested(obj, memory)
        trace = self._pass_over(obj, managed_by) if hands_off else self.reconciler.decide(obj)
        if isinstance(trace, Waiting):
            # Earlier reads are kept, so that a source is not stopped only to be started again.
            self._readers.extend(key, trace.topics)
            self.waiting.add(key)
            self.ledger.mark_undecided(key)
            return
        self.waiting.discard(key)
        self._readers.replace(key, trace.topics)
        report = Report(
            self.controller,
            obj,
            obj,
            trace,
            wake.why,
            started - wake.at,
            memory.verdict,
            managed_by,
            trace.error,
        )
        if managed_by:
            self.ledger.decide(key, None)
        elif not hands_off:
            await self._apply(report, memory, rival)
        report.duration = time.monotonic() - started
        if self._memories.get(key) is memory:
            self._schedule(report, memory)
        if self.writes and not 0 < memory.conflicts <= PROMPT_CONFLICT_RETRIES:
            memory.verdict = Verdict(report.verdict.health, report.verdict.reason, "")
            self._publish(report)

    def _refresh_if_requested(self, obj: Object, memory: _Memory) -> None:
        """Whoever asks for a reconcile wants to know how things are now, not at the last resync."""
        request, source = obj.meta.annotations.get(REQUESTED), self.reconciler.around.source
        if source and request not in (None, memory.request, obj.meta.annotations.get(HANDLED)):
            memory.request = request
            for topic in self._readers.read_by(obj.key):
                if isinstance(topic, Subject):
                    source.refresh(topic.name)

    def _pass_over(self, obj: Object, managed_by: str | None) -> Trace | Waiting:
        if managed_by or not self.controller.serves:
            return self.reconciler.judge(obj)
        # What a paused object has outside stays there, but what it has in this process would go at a restart.
        trace = self.reconciler.decide(obj)
        if isinstance(trace, Waiting):
            return trace
        self._keep_effect(obj.key, self._memories[obj.key], trace)
        return Trace(Decision(verdicts.paused(obj)), trace.reads, trace.topics)

    async def _apply(self, report: Report, memory: _Memory, rival: str | None) -> None:
        trace, key = report.trace, report.key
        if not self.writes:
            self._keep_effect(key, memory, trace)
            return
        obj, decision = report.before, trace.decision
        try:
            if not trace.error:
                report.after = obj = obj if decision.release else await self._writer.hold(obj)
                self._keep_effect(key, memory, trace)
            if decision.status is not None:
                report.after = obj = await self._store_status(obj, report, memory, rival)
            report.after = obj = await self._writer.acknowledge(obj)
            if decision.release:
                report.after = await self._writer.release(obj)
        except Conflict as error:
            report.error = error
            with suppress(WorldError):
                self._view.advance(obj, await self._view.world.get(key))
        except Exception as error:
            report.error = error

    async def _store_status(self, obj: Object, report: Report, memory: _Memory, rival: str | None) -> Object:
        reconciler, stored = self.reconciler, obj.status()
        status = reconciler.whole_status(obj, report.trace.decision)
        occasion = hash((obj.meta.generation, report.verdict.reason, memory.request))
        if pruning.as_stored(obj, status) != stored:
            found = reconciler.status_hash(stored)
            report.next_in = self._contention.wait(obj.key, memory.last_write, found, occasion, rival)
            if report.next_in is not None:
                return obj
            try:
                obj = await self._writer.set_status(obj, status)
            except TooLarge:
                report.trace = reconciler.too_large(obj, report.trace)
                self._keep_effect(obj.key, memory, report.trace)
                obj = await self._writer.set_status(obj, reconciler.whole_status(obj, report.trace.decision))
            stored = obj.status()
        if not self._policy.dry_run:
            memory.last_write.update(reconciler.status_hash(stored), occasion)
        return obj

    def _keep_effect(self, key: Key, memory: _Memory, trace: Trace) -> None:
        if not trace.error and self._memories.get(key) is memory:
            self.ledger.decide(key, trace.decision.effect)

    def _schedule(self, report: Report, memory: _Memory) -> None:
        key, then = report.key, report.trace.decision.then
        one_shot = self.reconciler.around.environment.one_shot
        memory.conflicts = memory.conflicts + 1 if isinstance(report.error, Conflict) else 0
        if 0 < memory.conflicts <= PROMPT_CONFLICT_RETRIES:
            self._wake_for_own_change(key, "a write conflict")
            return
        report.retrying = isinstance(then, Retry) or report.error is not report.trace.error
        memory.failures = memory.failures + 1 if report.retrying else 0
        held, known = self._view.peek(key), report.before if self._policy.dry_run else report.after
        if held and known and held.version > known.version and not memory.conflicts:
            self._wake_for_own_change(key, f"{key} changed")
        if one_shot:
            if memory.failures == 1:
                self.queue.add(key, "a retry")
        elif report.retrying:
            asked = min(report.error.seconds, LONGEST_RETRY) if isinstance(report.error, Throttled) else 0
            report.next_in = max(doubling(memory.failures, FIRST_RETRY, LONGEST_RETRY), asked)
            self.queue.add_after(key, report.next_in, "a retry")
        elif report.next_in is not None:
            self.queue.add_after(key, report.next_in, "the end of a wait for another writer")
        elif isinstance(then, After):
            report.next_in = then.seconds
            self.queue.add_after(key, then.seconds, "its refresh")
