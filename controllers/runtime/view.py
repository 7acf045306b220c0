"""A view answers reads at once from memory, or raises Pending and later announces the answer.

It never says "absent" of something that it has not looked for. `WatchedView` serves long-running commands,
and `FetchedView` serves those that exit.
"""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from functools import partial

from controllers.model.keys import Key
from controllers.model.kinds import Kind
from controllers.model.objects import Object
from controllers.model.tasks import Tasks
from controllers.runtime.reads import Query, Topic
from controllers.runtime.table import Change, Table
from controllers.worlds.world import World

log = logging.getLogger(__name__)

News = Change | Topic | Kind
"""An object changed; a topic has a new answer; or any read of a kind may have one."""

_MOST_RELEASED = 1024
"""A list may swallow the event that would clear an entry. Forgetting one early costs one refused write."""


class View(ABC):
    def __init__(self, world: World) -> None:
        self.world = world
        self.tasks = Tasks()
        self._tables: defaultdict[Kind, Table] = defaultdict(Table)
        self._listeners: list[Callable[[News], None]] = []
        self._released: deque[str] = deque(maxlen=_MOST_RELEASED)
        self._undelivered = 0

    @abstractmethod
    def require(self, topic: Key | Query) -> None:
        """Return if the table can answer `topic`. Otherwise raise Pending, or the WorldError in the way."""

    @abstractmethod
    def is_current(self, kind: Kind, workspace: str | None) -> bool:
        """Whether all of a workspace's objects of the kind are held, and not known to be out of date."""

    def get(self, key: Key) -> Object | None:
        self.require(key)
        return self.peek(key)

    def select(self, query: Query) -> list[Object]:
        self.require(query)
        return self._tables[query.kind].select(query)

    def peek(self, key: Key) -> Object | None:
        """What is held, without asking whether that is the whole truth."""
        return self._tables[key.kind].objects.get(key)

    def peek_all(self, query: Query) -> list[Object]:
        return self._tables[query.kind].select(query)

    def held(self, kind: Kind) -> Iterable[Object]:
        return self._tables[kind].objects.values()

    def subscribe(self, listener: Callable[[News], None]) -> None:
        self._listeners.append(listener)

    def unsubscribe(self, listener: Callable[[News], None]) -> None:
        self._listeners = [each for each in self._listeners if each != listener]

    def announce(self, news: News) -> None:
        for listener in self._listeners:
            try:
                listener(news)
            except Exception:
                log.exception("a listener failed on %s, and is told again", news)
                self._undelivered += 1
                self.tasks.keep("delivery of a change", partial(self._redeliver, listener, news))

    def doubt(self, kind: Kind) -> str:
        """Why nothing may be deleted on the word of this view, even if the kind is current."""
        return "a change has yet to be handled" if self._undelivered else self.world.doubt(kind)

    async def next_news(self) -> None:
        heard = asyncio.Event()

        def listener(_: News) -> None:
            heard.set()

        self.subscribe(listener)
        try:
            await heard.wait()
        finally:
            self.unsubscribe(listener)

    def advance(self, before: Object, after: Object | None) -> None:
        """Take in a later state of `before`, such as the result of a write, ahead of its watch event."""
        if after is None and before.meta.uid in self._released:
            self._released.remove(before.meta.uid)
        held = self.peek(before.key)
        if held is None or held.meta.uid != before.meta.uid:
            return
        if after is None or after.meta.uid != before.meta.uid:
            self._set(before.key, None)
        else:
            self._put(after)

    def drop_released(self, obj: Object) -> None:
        """Our write ended `obj`. Until the watch says so too, its late events must not bring it back."""
        held = self.peek(obj.key)
        if held and held.meta.uid == obj.meta.uid:
            self._released.append(obj.meta.uid)
            self._set(obj.key, None)

    async def close(self) -> None:
        await self.tasks.cancel()

    async def _redeliver(self, listener: Callable[[News], None], news: News) -> None:
        listener(news._replace(after=self.peek(news.key)) if isinstance(news, Change) else news)
        self._undelivered -= 1

    def _put(self, obj: Object) -> None:
        """Hold `obj`, unless a later state of it is held already."""
        held = self.peek(obj.key)
        if held and held.meta.uid == obj.meta.uid:
            is_news = held.version < obj.version
        else:
            is_news = obj.meta.uid not in self._released
        if is_news:
            self._set(obj.key, obj)

    def _set(self, key: Key, obj: Object | None) -> None:
        self.announce(self._tables[key.kind].set(key, obj))
