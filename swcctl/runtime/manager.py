"""The manager runs the reconcile loops and the sinks, and wakes each object whose reads have changed."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from contextlib import suppress

from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.tasks import Tasks
from swcctl.runtime.collector import Collector
from swcctl.runtime.engine import Engine
from swcctl.runtime.external import Sink
from swcctl.runtime.field_managers import Contention
from swcctl.runtime.options import ManagerOptions
from swcctl.runtime.reads import Notification, ReadIndex, Subject
from swcctl.runtime.reconcile_loop import ReconcileLoop
from swcctl.runtime.report import Report
from swcctl.runtime.store import Change
from swcctl.runtime.tenancy import confined, namespace_of
from swcctl.worlds.world import Selection

log = logging.getLogger(__name__)

STOP_GRACE = 3.0
"""How long writes in flight, and then sinks, get to finish."""
_WIND_DOWN = 15.0
"""Seconds for sinks to finish before a stop: half of a Pod's default grace period."""
_REVIEW_PERIOD = 0.25


class Manager:
    def __init__(self, engine: Engine, options: ManagerOptions, kinds: Iterable[Kind] | None = None) -> None:
        """Runs the engine's controllers of these kinds; by default, all."""
        self.engine, self.options = engine, options
        self.listeners: list[Callable[[Report], None]] = []
        self._read_index = ReadIndex(self._release)
        self._workers = Tasks()
        self._started: dict[Kind, ReconcileLoop] = {}
        self._sinks: dict[Kind, Sink] = {}
        contention = Contention()
        self.loops = {
            kind: ReconcileLoop(
                engine.reconcilers[kind], options, self._read_index, contention, self._publish
            )
            for kind in (engine.reconcilers if kinds is None else kinds)
        }
        if options.effects and not options.dry_run:
            for kind, loop in self.loops.items():
                bound, external = loop.reconciler, loop.controller.external
                if sink := external.open_sink(bound.settings, bound.environment, bound.source, loop.effects):
                    self._sinks[kind] = sink
        self.collectors: list[Collector] = []
        engine.cache.subscribe(self._on_notification)

    @property
    def idle(self) -> bool:
        return all(loop.idle for loop in self._started.values()) and all(
            each.idle for each in self.collectors
        )

    @property
    def sinks(self) -> Iterable[Sink]:
        return self._sinks.values()

    @property
    def watches(self) -> list[Selection]:
        """What the controllers may read, as far as the scope confines them."""
        watches = self.engine.watches(())
        for loop in self.loops.values():
            watches += confined(loop.reconciler.watches, namespace_of([loop.controller], self.options.scope))
        return watches

    def unsettled(self) -> list[Key]:
        keys = (
            key for loop in self._started.values() for key in loop.queue.unfinished() | loop.waiting.keys()
        )
        return sorted(keys, key=lambda key: key.order)

    async def stand_by(self) -> None:
        """Keep the effects that every replica must, and write nothing."""
        await self._start(kind for kind in self._sinks if self.loops[kind].controller.external.in_process)

    async def lead(self) -> None:
        for loop in self.loops.values():
            loop.writes = True
            loop.wake_all("becoming the leader")
        await self._start(self.loops)
        for loop in self.loops.values():
            self.collectors.append(Collector(loop.controller, self.engine.cache, self.options))
            self.collectors[-1].start()

    async def settle(self) -> None:
        """Return when there is nothing left to do but wait for a delay or a change."""
        while True:
            while not self.idle:
                await asyncio.sleep(0.005)
            self._review()
            adds = self._adds()
            await asyncio.gather(*(self._sinks[kind].drain() for kind in self._sinks.keys() & self._started))
            # A pass that ran meanwhile may have given more work to a sink that had drained.
            if self.idle and self._adds() == adds:
                return

    async def stop(self, grace: float = STOP_GRACE) -> None:
        """Stop the controllers. After `grace`, nothing more is written anywhere."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_WIND_DOWN):
                for kind in self._sinks.keys() & self._started if grace else ():
                    await self._sinks[kind].wind_down()
        self.engine.cache.unsubscribe(self._on_notification)
        for loop in self.loops.values():
            loop.writes = False
        for collector in self.collectors:
            await collector.close()
        closing = asyncio.gather(*(self._sinks[kind].close() for kind in self._sinks.keys() & self._started))
        with suppress(TimeoutError):
            async with asyncio.timeout(grace):
                while any(loop.queue.running for loop in self.loops.values()):
                    await asyncio.sleep(0.005)
        await self._workers.cancel()
        for loop in self.loops.values():
            loop.queue.shut_down()
        with suppress(TimeoutError):
            await asyncio.wait_for(closing, STOP_GRACE)

    async def _start(self, kinds: Iterable[Kind]) -> None:
        cache, fresh = self.engine.cache, [kind for kind in kinds if kind not in self._started]
        if not self.engine.environment.one_shot:
            # A standby starts some of them, and each must be wide enough for the rest as well.
            needed = {each.kind for each in self.engine.watches(fresh)}
            watches = [each for each in self.watches if each.kind in needed]
            cache.watch(watches, widens=any(each.namespace for each in watches))
        if fresh and not self._started:
            self._workers.keep("review of long waits and outside effects", self._keep_reviewing)
        for kind in fresh:
            loop = self.loops[kind]
            if sink := self._sinks.get(kind):
                await sink.start()
                loop.effects.on_change = sink.changed
            self._started[kind] = loop
            for obj in cache.held(kind):
                loop.on_change(Change(obj.key, None, obj, frozenset()))
            for _ in range(self.options.workers):
                self._workers.keep(f"worker of {loop.controller.name}", loop.work)

    def _on_notification(self, notification: Notification) -> None:
        readers = self._read_index.affected_by(notification)
        if not isinstance(notification, Change):
            why = (
                f"a list of {notification.plural}"
                if isinstance(notification, Kind)
                else f"an answer about {notification}"
            )
            for key in readers:
                self.loops[key.kind].queue.add(key, why)
            return
        if loop := self._started.get(notification.key.kind):
            loop.on_change(notification)
        why = str(notification) if readers else ""
        for key in readers:
            if key != notification.key:
                self.loops[key.kind].wake(key, why, notification.key)

    def _adds(self) -> int:
        return sum(loop.queue.adds for loop in self._started.values())

    def _release(self, subject: Subject) -> None:
        for loop in self.loops.values():
            if loop.controller.external.observation is subject.observes and loop.reconciler.source:
                loop.reconciler.source.release(subject.name)

    def _publish(self, report: Report) -> None:
        for listener in self.listeners:
            try:
                listener(report)
            except Exception:
                log.exception("a listener failed on %s", report.key)

    async def _keep_reviewing(self) -> None:
        while True:
            await asyncio.sleep(_REVIEW_PERIOD)
            self._review()
            for loop in self._started.values():
                loop.review()

    def _review(self) -> None:
        for kind, sink in self._sinks.items():
            if kind in self._started:
                sink.review()
