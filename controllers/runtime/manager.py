"""Runs the loops: routes the view's news to whoever read it, and owns the workers and the sinks."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from contextlib import suppress

from controllers.model.keys import Key
from controllers.model.kinds import Kind
from controllers.model.tasks import Tasks
from controllers.runtime.contention import Contention
from controllers.runtime.engine import Engine
from controllers.runtime.loop import Loop
from controllers.runtime.outside import Sink
from controllers.runtime.policy import Policy
from controllers.runtime.readers import Readers
from controllers.runtime.reads import Subject
from controllers.runtime.report import Report
from controllers.runtime.table import Change
from controllers.runtime.view import News
from controllers.runtime.watched import WatchedView

log = logging.getLogger(__name__)

STOP_GRACE = 3.0
"""How long writes in flight, and then sinks, get to finish."""
_REVIEW_PERIOD = 0.25


class Manager:
    def __init__(self, engine: Engine, policy: Policy, kinds: Iterable[Kind] | None = None) -> None:
        """Runs the engine's controllers of these kinds; by default, all."""
        self.engine, self.policy = engine, policy
        self.listeners: list[Callable[[Report], None]] = []
        self._readers = Readers(self._release)
        self._workers = Tasks()
        self._started: dict[Kind, Loop] = {}
        self._sinks: dict[Kind, Sink] = {}
        contention = Contention()
        self.loops = {
            kind: Loop(engine.reconcilers[kind], policy, self._readers, contention, self._publish)
            for kind in (engine.reconcilers if kinds is None else kinds)
        }
        if policy.effects and not policy.dry_run:
            for kind, loop in self.loops.items():
                around, open_sink = loop.reconciler.around, loop.controller.open_sink
                if open_sink and (
                    sink := open_sink(around.settings, around.environment, around.source, loop.ledger)
                ):
                    self._sinks[kind] = sink
        engine.view.subscribe(self._on_news)

    @property
    def idle(self) -> bool:
        return all(loop.idle for loop in self._started.values())

    @property
    def sinks(self) -> Iterable[Sink]:
        return self._sinks.values()

    def unsettled(self) -> list[Key]:
        keys = (key for loop in self._started.values() for key in loop.queue.unfinished() | loop.waiting)
        return sorted(keys, key=lambda key: key.order)

    async def stand_by(self) -> None:
        """Keep the effects that every replica must, and write nothing."""
        await self._start(kind for kind, sink in self._sinks.items() if sink.local)

    async def lead(self) -> None:
        for loop in self.loops.values():
            loop.writes = True
            loop.wake_all("becoming the leader")
        await self._start(self.loops)

    async def settle(self) -> None:
        """Return when there is nothing left to do but wait for a delay or a change."""
        while True:
            while not self.idle:
                await asyncio.sleep(0.005)
            self._review()
            await asyncio.gather(*(self._sinks[kind].drain() for kind in self._sinks.keys() & self._started))
            if self.idle:
                return

    async def stop(self, grace: float = STOP_GRACE) -> None:
        """After `grace`, nothing more is written anywhere."""
        self.engine.view.unsubscribe(self._on_news)
        for loop in self.loops.values():
            loop.writes = False
        closing = asyncio.gather(*(self._sinks[kind].close() for kind in self._sinks.keys() & self._started))
        with suppress(TimeoutError):
            async with asyncio.timeout(grace):
                while any(loop.queue.running for loop in self.loops.values()):
                    await asyncio.sleep(0.005)
        await self._workers.cancel()
        for loop in self.loops.values():
            loop.queue.close()
        with suppress(TimeoutError):
            await asyncio.wait_for(closing, STOP_GRACE)

    async def _start(self, kinds: Iterable[Kind]) -> None:
        view, fresh = self.engine.view, [kind for kind in kinds if kind not in self._started]
        if isinstance(view, WatchedView):
            view.follow(self.engine.feeds(fresh))
        if fresh and not self._started:
            self._workers.keep("review of outside effects", self._keep_reviewing)
        for kind in fresh:
            loop = self.loops[kind]
            if sink := self._sinks.get(kind):
                await sink.start()
                loop.ledger.on_change = sink.changed
            self._started[kind] = loop
            for obj in view.held(kind):
                loop.on_change(Change(obj.key, None, obj, frozenset()))
            for _ in range(self.policy.workers):
                self._workers.keep(f"worker of {loop.controller.name}", loop.work)

    def _on_news(self, news: News) -> None:
        if not isinstance(news, Change):
            why = f"a list of {news.plural}" if isinstance(news, Kind) else f"news of {news}"
            self._wake(self._readers.concerned(news), why)
            return
        if loop := self._started.get(news.key.kind):
            loop.on_change(news)
        readers = [key for key in self._readers.concerned(news) if key != news.key]
        for key in readers:
            self.loops[key.kind].ledger.mark_undecided(key)
        self._wake(readers, news)

    def _wake(self, keys: Iterable[Key], why: object) -> None:
        text = ""
        for key in keys:
            text = text or str(why)
            self.loops[key.kind].queue.add(key, text)

    def _release(self, subject: Subject) -> None:
        for loop in self.loops.values():
            if loop.controller.observes is subject.observes and (source := loop.reconciler.around.source):
                source.release(subject.name)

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

    def _review(self) -> None:
        for kind, sink in self._sinks.items():
            if kind in self._started:
                sink.review()
