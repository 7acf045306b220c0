"""All that the dashboard knows, kept current. No widget is needed for it."""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime

from controllers.explain.board import Board
from controllers.explain.referrers import Referrers
from controllers.model.tasks import Tasks
from controllers.worlds.world import Selection
from swcctl.service import Service
from swcctl.session import Session
from swcctl.tui.history import History


class Live:
    def __init__(self, session: Session, service: Service | None, *, readonly: bool) -> None:
        self.session, self.service = session, service
        self.readonly = readonly or bool(session.flags.overlay)
        namespace = session.scope.namespace
        shown = [Selection(kind, namespace=namespace if kind.namespaced else None) for kind in session.kinds]
        self.board = Board(session.engine, shown, session.scope.has)
        self.history = History(self.now)
        self.loaded = False
        """Whether every object has had its first row."""
        self.failure: BaseException | None = None
        """What ended the controllers that run in this process."""
        self._tasks = Tasks()
        self._referrers: Referrers | None = None

    def now(self) -> datetime:
        return self.session.engine.clock()

    @property
    def referrers(self) -> Referrers:
        """Started when first wanted, since it costs a dry reconcile of every object."""
        if self._referrers is None:
            self._referrers = Referrers(self.session.engine, self.session.kinds)
            self._tasks.keep("search for referrers", self._referrers.run)
        return self._referrers

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._tasks.keep("table of objects", self.board.run)
        self._tasks.keep("wait for the first rows", self._note_loaded)
        serving = None
        if self.service:
            self.service.manager.listeners.append(self.history.on_report)
            serving = asyncio.create_task(self._serve(self.service))
        elif self.session.files:
            self.session.files.follow_edits(self._tasks)
        try:
            yield
        finally:
            await self._tasks.cancel()
            if serving:
                serving.cancel()
                await asyncio.wait([serving])

    async def _serve(self, service: Service) -> None:
        try:
            await service.run()
        except Exception as error:
            self.failure = error

    async def _note_loaded(self) -> None:
        await self.board.completion()
        self.board.listeners.append(self.history.on_change)
        self.loaded = True
        # A full collection would walk every row, and hold up a key press while it did.
        gc.freeze()
        gc.set_threshold(4_000, 5, 400)  # Likewise, many short collections for a few long ones.
