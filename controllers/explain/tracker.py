"""Keeps something worked out for each of many objects, again whenever what was read for it changes."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable

from controllers.model.keys import Key
from controllers.model.kinds import Kind
from controllers.runtime.engine import Engine
from controllers.runtime.readers import Readers
from controllers.runtime.reads import Topic
from controllers.runtime.table import Change
from controllers.runtime.view import News
from controllers.runtime.watched import WatchedView

_SLICE = 0.008
"""How long it works before keys and watches get a turn."""


class Tracker(ABC):
    def __init__(self, engine: Engine, kinds: Collection[Kind]) -> None:
        assert isinstance(engine.view, WatchedView)
        self.engine, self.view, self.kinds = engine, engine.view, kinds
        self._readers = Readers(lambda _: None)
        self._due: dict[Key, None] = {}
        self._waiting: set[Key] = set()
        self._wanted = asyncio.Event()
        self._running = False

    @abstractmethod
    def look(self, key: Key) -> tuple[list[Topic], bool]:
        """Work it out for an object, which may be gone. Returns what was read, and whether all answered."""

    @property
    def complete(self) -> bool:
        """Whether each kind has answered, if only with a refusal, and each object has been looked at."""
        answered = all(part.listed or part.error for kind, _, part in self.view.parts() if kind in self.kinds)
        return self._running and answered and not self._due and not self._waiting

    async def completion(self) -> None:
        while not self.complete:
            await asyncio.sleep(0.01)

    async def run(self) -> None:
        """Until cancelled."""
        self.view.subscribe(self._on_news)
        self._running = True
        self._look_again(obj.key for kind in self.kinds for obj in self.view.held(kind))
        try:
            while True:
                await self._wanted.wait()
                self._wanted.clear()
                await self._catch_up()
        finally:
            self.view.unsubscribe(self._on_news)

    async def _catch_up(self) -> None:
        pause_at = time.monotonic() + _SLICE
        for key in list(self._due):
            # It stays due if `look` raises, but goes to the back, so that the others still get their turn.
            self._due[key] = self._due.pop(key)
            topics, answered = self.look(key)
            del self._due[key]
            self._readers.replace(key, topics)
            (self._waiting.discard if answered else self._waiting.add)(key)
            if time.monotonic() > pause_at:
                # A key press passes through several tasks, and each needs a turn of the loop.
                await asyncio.sleep(0.002)
                pause_at = time.monotonic() + _SLICE

    def _on_news(self, news: News) -> None:
        if isinstance(news, Change) and news.key.kind in self.kinds:
            self._look_again([news.key])
        self._look_again(self._readers.concerned(news))

    def _look_again(self, keys: Iterable[Key]) -> None:
        self._due.update(dict.fromkeys(keys))
        self._wanted.set()
