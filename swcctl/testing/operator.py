"""The real manager over a world in memory, run only while a test waits for it to settle."""

import asyncio
import atexit
import time
from collections.abc import Sequence
from typing import Any

from swcctl.model.errors import WorldError
from swcctl.model.keys import Key
from swcctl.model.objects import Undecodable
from swcctl.model.tracebacks import users_line
from swcctl.model.verdicts import Verdict
from swcctl.runtime.cache import Cache
from swcctl.runtime.controller import Controller, ControllerFailed, Event
from swcctl.runtime.engine import Engine
from swcctl.runtime.events import StatedEvents
from swcctl.runtime.manager import Manager
from swcctl.runtime.options import Environment, ManagerOptions
from swcctl.runtime.report import Report
from swcctl.testing.clock import ClockedLoop
from swcctl.worlds.world import World

MOST_PASSES, MORE_FOR_EACH_OBJECT = 500, 50
LONGEST_SILENCE = 30.0
"""How many real seconds may go by without a pass."""


class Operator:
    manager: Manager

    def __init__(
        self,
        controllers: Sequence[Controller[Any]],
        settings: Sequence[Any],
        world: World,
        environment: Environment,
        loop: ClockedLoop,
    ) -> None:
        self.events: list[Event] = []
        self._writes, self._settings, self.is_running = 0, settings, False
        self._controllers, self._world, self._environment, self._loop = controllers, world, environment, loop
        self._passes_left, self._last_pass = 0, 0.0
        self._failure: Exception | None = None
        loop.run(self._start())
        atexit.register(self.close)

    @property
    def writes(self) -> int:
        return self._writes + sum(each.removed for each in self.manager.collectors)

    def stop(self) -> None:
        if self.is_running:
            self.is_running = False
            for each in self.manager.loops.values():
                each.writes = False  # A change may have woken a worker, which would run before the stop.
            self._loop.run(self._stop())

    def start(
        self, controllers: Sequence[Controller[Any]] = (), settings: Sequence[Any] | None = None
    ) -> None:
        """Start as a new process that knows only what is stored.

        By default it has the same controllers and settings.
        """
        self._controllers = controllers or self._controllers
        self._settings = self._settings if settings is None else settings
        self._loop.run(self._start())

    def verdict_on(self, key: Key) -> Verdict | None:
        return self._verdicts.get(key)

    def settle(self) -> None:
        """Run until idle. Raises what a controller's function raised, or AssertionError."""
        __tracebackhide__ = True
        if self.is_running:
            self._loop.run(self._settle())
        failure, self._failure = self._failure, None
        if failure:
            raise failure

    def close(self) -> None:
        if self._loop.is_closed():
            return
        atexit.unregister(self.close)
        self.stop()
        self._loop.run(self._loop.shutdown_asyncgens())
        self._loop.close()

    async def _start(self) -> None:
        given = {type(each): each for each in self._settings}
        settings = {each: given.get(each.settings) or each.settings() for each in self._controllers}
        self._verdicts: dict[Key, Verdict | None] = {}
        self.is_running = True
        engine = Engine(Cache(self._world), settings, self._environment, lambda: self._loop.now)
        # A dump may name whichever controller wrote the statuses of a kind that is not an operator's.
        self.manager = Manager(engine, ManagerOptions(take_over=True, workers=1))
        self.manager.listeners.append(self._on_report)
        self._stated = StatedEvents()
        self._leads = False
        engine.cache.watch(engine.watches(engine.reconcilers))
        await asyncio.sleep(0)  # The watches deliver their lists.

    async def _stop(self) -> None:
        await self.manager.stop(grace=0)
        self._writes = self.writes
        self.manager.collectors.clear()
        await self.manager.engine.close()

    async def _settle(self) -> None:
        manager = self.manager
        objects = sum(len(store.objects) for store in manager.engine.cache.stores.values())
        self._passes_left, self._last_pass = MOST_PASSES + MORE_FOR_EACH_OBJECT * objects, time.monotonic()
        if not self._leads:
            self._leads = True
            await manager.lead()
        settling = asyncio.create_task(self._until_idle())
        while not (settling.done() or self._failure):
            await asyncio.wait([settling], timeout=0.02)
            if time.monotonic() - self._last_pass > LONGEST_SILENCE and not settling.done():
                self._fail(AssertionError(f"a hook has run for {LONGEST_SILENCE:g} seconds"))
        settling.cancel()

    async def _until_idle(self) -> None:
        # The manager's own wait sleeps between looks, which a day of requeues would multiply.
        while not self.manager.idle:
            await asyncio.sleep(0)
        await self.manager.settle()

    def _on_report(self, report: Report) -> None:
        self.events += self._stated.new_in(report)
        self._verdicts[report.key] = report.verdict if report.trace.decision.is_selected else None
        self._writes += len(report.children) + (report.after is not report.before)
        self._passes_left, self._last_pass = self._passes_left - 1, time.monotonic()
        error, verdict = report.error, report.verdict
        if isinstance(error, ControllerFailed):
            raised = error.__context__
            is_users = isinstance(raised, Exception) and users_line(raised)
            self._fail(raised if is_users else AssertionError(verdict.message))  # type: ignore[arg-type]
        elif error and not isinstance(error, WorldError | Undecodable):
            self._fail(error)
        elif verdict.reason == "Unsettled":
            self._fail(AssertionError(f"{report.key} never settles: {verdict.message}"))
        elif self._passes_left < 0:
            why = f"pass after pass changes something, and the last was woken by: {report.woke}"
            self._fail(AssertionError(f"{report.key} never settles: {why}"))

    def _fail(self, error: Exception) -> None:
        self._failure = self._failure or error
