"""What the dashboard watches, and for how long. It needs no widget.

A table is watched while it is on show, or while a view that was opened from it is. Only controllers that
run in this process keep their watches throughout.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import datetime

from swcctl.controllers.exposurelocal.source import HandlerTable
from swcctl.diagnose.tracking import HealthTable, Referrers
from swcctl.model.kinds import Kind
from swcctl.model.tasks import Tasks
from swcctl.runtime.options import ManagerOptions
from swcctl.service.service import Service
from swcctl.session.session import Session
from swcctl.tui.history import History
from swcctl.worlds.world import Selection


class Watched:
    """The objects of some kinds, each with its health, kept current until it is closed."""

    def __init__(
        self, session: Session, kinds: Sequence[Kind], namespace: str | None, *, shares_engine: bool
    ) -> None:
        # A cache cannot stop one watch, so a table that must stop its own has a cache to itself.
        self.session = session if shares_engine else session.with_own_engine(session.world, one_shot=False)
        self.kinds, self.namespace, self.shares_engine = tuple(kinds), namespace, shares_engine
        shown = [Selection(kind, namespace=namespace if kind.namespaced else None) for kind in kinds]
        self.health_table = HealthTable(
            self.session.engine, shown, replace(session.scope, namespace=namespace).has
        )
        self.loaded = False
        """Whether every object has had its first row."""
        self._tasks = Tasks()
        self._referrers: Referrers | None = None

    @property
    def referrers(self) -> Referrers:
        """The tracker of referrers.

        It starts on first use, since it costs a dry reconcile of every object.
        """
        if self._referrers is None:
            self._referrers = Referrers(self.session.engine, self.kinds)
            self._tasks.keep("search for referrers", self._referrers.run)
        return self._referrers

    def start(self, history: History | None) -> None:
        self.session.engine.cache.watch(self.health_table.all_watches(), by_page=not self.shares_engine)
        self._tasks.keep("table of objects", self.health_table.run)
        self._tasks.keep("wait for the first rows", lambda: self._note_loaded(history))

    async def close(self) -> None:
        await self._tasks.cancel()
        if not self.shares_engine:
            await self.session.engine.close()

    async def _note_loaded(self, history: History | None) -> None:
        await self.health_table.completion()
        if history:
            self.health_table.listeners.append(history.on_change)
        self.loaded = True


class Live:
    def __init__(self, session: Session, hosting: ManagerOptions | None, *, readonly: bool) -> None:
        """With `hosting`, the controllers run in this process."""
        self.session = session
        self.service = service = self._host(hosting) if hosting else None
        self.readonly = readonly or bool(session.flags.overlay)
        self.history = History(self.now)
        self.namespace = session.scope.namespace
        """The namespace of the triage and of the table of one kind. None means all."""
        self.shown: Watched | None = None
        self.failure: BaseException | None = None
        """What ended the controllers that run in this process."""
        self._hosted = (
            Watched(session, session.kinds, session.scope.namespace, shares_engine=True) if service else None
        )
        self._overview: Watched | None = None
        self._closing: set[asyncio.Task[None]] = set()

    def now(self) -> datetime:
        return self.session.engine.clock()

    @property
    def controllers(self) -> Watched | None:
        """The objects of the controllers' kinds, if they are being watched."""
        return self._hosted or self._overview

    @property
    def watched(self) -> list[Watched]:
        return list(filter(None, dict.fromkeys([self.shown, self._hosted])))

    def watch_controllers(self) -> Watched:
        table = self.controllers
        if table is None:
            session = self.session
            table = Watched(session, session.kinds, session.scope.namespace, shares_engine=False)
            table.start(self.history)
        self._show(table)
        self._overview = table
        return table

    def watch_kind(self, kind: Kind) -> Watched:
        table, namespace = self.shown, self.namespace if kind.namespaced else None
        if not table or table is self.controllers or (table.kinds, table.namespace) != ((kind,), namespace):
            # A second engine would open a second stream to each relay.
            hosted = self.service is not None and kind in self.session.kinds
            shares = hosted and (not kind.namespaced or self.session.scope.namespace in (None, namespace))
            table = Watched(self.session, [kind], namespace, shares_engine=shares)
            table.start(None if shares else self.history)
            self._show(table)
        return table

    def watch_nothing(self) -> None:
        self._show(None)

    def _host(self, options: ManagerOptions) -> Service:
        for reconciler in self.session.engine.reconcilers.values():
            if isinstance(reconciler.source, HandlerTable):
                reconciler.source.on_late_failure = self._fail
        return Service(self.session, options)

    def _fail(self, error: Exception) -> None:
        self.failure = error

    def _show(self, table: Watched | None) -> None:
        before, self.shown, self._overview = self.shown, table, None
        if before and before not in (table, self._hosted):
            closing = asyncio.create_task(before.close())
            self._closing.add(closing)
            closing.add_done_callback(self._closing.discard)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        tasks, serving = Tasks(), None
        if self.service and self._hosted:
            self._hosted.start(self.history)
            self.service.manager.listeners.append(self.history.on_report)
            serving = asyncio.create_task(self._serve(self.service))
        elif self.session.files:
            self.session.files.follow_edits(tasks)
        try:
            yield
        finally:
            await asyncio.gather(tasks.cancel(), *self._closing, *(each.close() for each in self.watched))
            if serving:
                serving.cancel()
                await asyncio.wait([serving])

    async def _serve(self, service: Service) -> None:
        try:
            await service.run()
        except Exception as error:
            self._fail(error)
