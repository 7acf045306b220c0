"""The standing of many objects, kept current from watches."""

from collections.abc import Callable, Iterable

from controllers.explain.standing import Standing, standing
from controllers.explain.tracker import Tracker
from controllers.model.keys import Key
from controllers.model.objects import Object
from controllers.runtime.engine import Engine, Waiting
from controllers.runtime.reads import Topic
from controllers.worlds.world import Selection

Listener = Callable[[Standing | None, Standing | None], None]
"""Given a row before and after; None is absent."""


class Board(Tracker):
    def __init__(self, engine: Engine, shown: Iterable[Selection], selects: Callable[[Object], bool]) -> None:
        self._shown, self._selects = list(shown), selects
        super().__init__(engine, {selection.kind for selection in self._shown})
        self.rows: dict[Key, Standing] = {}
        self.listeners: list[Listener] = []

    def feeds(self) -> list[Selection]:
        reconcilers = [each for kind, each in self.engine.reconcilers.items() if kind in self.kinds]
        reads = [feed for each in reconcilers for feed in each.controller.reads]
        return [*self._shown, *reads, *self.engine.feeds(())]

    async def run(self) -> None:
        self.view.follow(self.feeds())
        await super().run()

    def look(self, key: Key) -> tuple[list[Topic], bool]:
        obj, before, after, topics = self.view.peek(key), self.rows.get(key), None, list[Topic]()
        if obj and self._selects(obj):
            found, topics = standing(self.engine, obj)
            if isinstance(found, Waiting):
                return topics, False
            after = self.rows[key] = found
        else:
            self.rows.pop(key, None)
        if after != before:
            for listener in self.listeners:
                listener(before, after)
        return topics, True
