"""The standing of many objects, kept current from watches. It contacts no source and writes nothing."""

import asyncio
import time
from collections.abc import Callable, Iterable

from controllers.explain.standing import Standing, standing
from controllers.model.keys import Key
from controllers.model.kinds import Kind
from controllers.model.objects import Object
from controllers.runtime.engine import Engine, Waiting
from controllers.runtime.readers import Readers
from controllers.runtime.table import Change
from controllers.runtime.view import News
from controllers.runtime.watched import WatchedView
from controllers.worlds.world import Selection

_SLICE = 0.008
"""How long it works before it lets keys and watches have a turn."""

Listener = Callable[[Standing | None, Standing | None], None]
"""Given a row before and after; None is absent."""


class Board:
    def __init__(self, engine: Engine, shown: Iterable[Selection], selects: Callable[[Object], bool]) -> None:
        assert isinstance(engine.view, WatchedView)
        self.view = engine.view
        self.rows: dict[Key, Standing] = {}
        self.listeners: list[Listener] = []
        self._engine, self._shown, self._selects = engine, list(shown), selects
        self._kinds = {selection.kind for selection in self._shown}
        self._readers = Readers(lambda _: None)
        self._due: dict[Key, None] = {}
        self._waiting: set[Key] = set()
        self._wanted = asyncio.Event()
        self._following = False

    @property
    def complete(self) -> bool:
        """Whether each shown kind has answered, if only with a refusal, and each object has its row."""
        parts = [part for kind, _, part in self.view.parts() if kind in self._kinds]
        answered = all(part.listed or part.error for part in parts)
        return answered and self._following and not self._due and not self._waiting

    async def run(self) -> None:
        """Until cancelled."""
        owned = self._kinds & self._engine.reconcilers.keys()
        reads = [feed for kind in owned for feed in self._engine.reconcilers[kind].controller.reads]
        self.view.follow([*self._shown, *reads, *self._engine.feeds(())])
        self.view.subscribe(self._on_news)
        self._following = True
        self._look_again(obj.key for kind in self._kinds for obj in self.view.held(kind))
        try:
            while True:
                await self._wanted.wait()
                self._wanted.clear()
                await self._catch_up()
        finally:
            self.view.unsubscribe(self._on_news)

    async def completion(self) -> None:
        while not self.complete:
            await asyncio.sleep(0.01)

    async def _catch_up(self) -> None:
        pause_at = time.monotonic() + _SLICE
        while self._due:
            for key in list(self._due):
                del self._due[key]
                self._look(key)
                if time.monotonic() > pause_at:
                    await asyncio.sleep(0)
                    pause_at = time.monotonic() + _SLICE

    def _on_news(self, news: News) -> None:
        if isinstance(news, Change) and news.key.kind in self._kinds:
            self._look_again([news.key])
        self._look_again(self._concerned(news))

    def _concerned(self, news: News) -> Iterable[Key]:
        if isinstance(news, Change):
            return set(self._readers.of(news.key)).union(*map(self._readers.of, news.queries))
        return self._readers.of_kind(news) if isinstance(news, Kind) else self._readers.of(news)

    def _look_again(self, keys: Iterable[Key]) -> None:
        self._due.update(dict.fromkeys(keys))
        self._wanted.set()

    def _look(self, key: Key) -> None:
        obj, before, after = self.view.peek(key), self.rows.get(key), None
        if obj and self._selects(obj):
            found, topics = standing(self._engine, obj)
            self._readers.replace(key, topics)
            if isinstance(found, Waiting):
                self._waiting.add(key)
                return
            after = self.rows[key] = found
        else:
            self._readers.replace(key, ())
            self.rows.pop(key, None)
        self._waiting.discard(key)
        if after != before:
            for listener in self.listeners:
                listener(before, after)
