"""A view of one object, drawn again whenever anything that was read for it changes."""

import time
from collections.abc import Iterable
from functools import partial

from controllers.model.keys import Key
from controllers.runtime.reads import Topic
from controllers.runtime.table import Change
from controllers.runtime.view import News
from swcctl.tui.live import Live
from swcctl.tui.pane import Pane

_SHORTEST, _LONGEST = 0.5, 5.0
"""Seconds between two drawings. Events and ages change with no watch to say so."""


class FollowingPane(Pane):
    def __init__(self, live: Live, id: str) -> None:
        super().__init__(live, id)
        self.key: Key | None = None
        self._topics: set[Topic] = set()
        self._changed, self._drawn_at = False, 0.0
        live.board.view.subscribe(self._on_news)

    async def draw(self, key: Key) -> Iterable[Topic]:
        """Returns what was read."""
        raise TypeError(f"{type(self).__name__} must define draw()")

    def enter(self, key: Key | None) -> None:
        self.workers.cancel_group(self, "draw")
        self.key, self._topics, self._drawn_at = key, set(), 0.0
        super().enter(key)

    def tick(self) -> None:
        waited = time.monotonic() - self._drawn_at
        busy = self._drawn_at and any(each.node is self and each.is_running for each in self.workers)
        if self.key and not busy and waited > (_SHORTEST if self._changed else _LONGEST):
            self._changed, self._drawn_at = False, time.monotonic()
            self.run_worker(partial(self._draw, self.key), group="draw", exclusive=True)  # type: ignore[arg-type]

    def redraw_soon(self) -> None:
        self._changed = True

    async def _draw(self, key: Key) -> None:
        self._topics = {key, *await self.draw(key)}

    def _on_news(self, news: News) -> None:
        # Until the first drawing is done, what it depends on is not known.
        touched = {news.key, *news.queries} if isinstance(news, Change) else {news}
        if not self._topics or not self._topics.isdisjoint(touched):
            self._changed = True
