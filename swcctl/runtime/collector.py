"""The garbage collector for what owner references cannot reach: children in other namespaces, and patches.

It works from the marks that those carry, so an owner needs no finalizer, and may go while nothing runs.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import Any, TypeVar

from swcctl.model.errors import Conflict, NotServed, Pending, Unavailable, WorldError
from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.model.ownership import Mark, is_beyond_references, named_only, owner_mark, patch_marks
from swcctl.model.tasks import Tasks
from swcctl.runtime.cache import Cache
from swcctl.runtime.children import BY_MARK, BY_PATCH, ChildChange, write_children
from swcctl.runtime.controller import Controller
from swcctl.runtime.options import ManagerOptions
from swcctl.runtime.reads import Notification
from swcctl.runtime.store import Change, Query
from swcctl.runtime.workqueue import WorkQueue

log = logging.getLogger(__name__)

T = TypeVar("T")
_WORKERS = 4


class Collector:
    def __init__(self, controller: Controller[Any], cache: Cache, options: ManagerOptions) -> None:
        self._controller, self._cache, self._options = controller, cache, options
        self._kinds = {*controller.patches, *(controller.owns if controller.across_namespaces else ())}
        self._queue, self._tasks = WorkQueue[Key](), Tasks()
        self._failures: dict[Key, int] = {}
        self._unlisted = len(self._kinds)
        self.removed = 0

    @property
    def idle(self) -> bool:
        return self._queue.idle and not self._unlisted

    def start(self) -> None:
        if not self._kinds:
            return
        self._cache.subscribe(self._on_notification)
        for kind in self._kinds:
            namespace = self._options.scope.namespace if kind.namespaced else None
            everything = Query(kind, namespace=None if self._controller.across_namespaces else namespace)
            self._tasks.keep("search for leftovers", partial(self._look_through, everything))
        for _ in range(_WORKERS):
            self._tasks.keep("collector of leftovers", self._work)

    async def close(self) -> None:
        self._cache.unsubscribe(self._on_notification)
        self._queue.shut_down()
        await self._tasks.cancel()

    async def _look_through(self, everything: Query) -> None:
        try:
            for obj in await self._answer(partial(self._cache.select, everything)):
                self._consider(obj)
        except WorldError as error:
            log.debug("cannot look for leftovers among %s yet: %s", everything, error)
        self._unlisted -= 1

    def _on_notification(self, change: Notification) -> None:
        if not isinstance(change, Change):
            return
        key, before, after, _ = change
        if after and key.kind in self._kinds:
            self._consider(after)
        if key.kind == self._controller.kind and before and before.meta.uid != (after and after.meta.uid):
            owner = Mark.of(before, self._controller.mark_prefix).owner
            for kind in self._kinds:
                for index in (BY_MARK, BY_PATCH):
                    for obj in self._cache.peek_all(Query(kind, key.workspace, None, index, owner)):
                        self._consider(obj)

    def _consider(self, obj: Object) -> None:
        if any(not _is(self._cache.peek(owner), mark) for owner, mark, _ in self._removals(obj)):
            self._queue.add(obj.key)

    def _removals(self, obj: Object) -> Iterator[tuple[Key, Mark, ChildChange]]:
        """What to do to the object if each of its owners has gone."""
        controller, key = self._controller, obj.key
        mark = owner_mark(obj) if key.kind in controller.owns and not obj.deleting else None
        if mark and mark.uid and (owner := self._owner(mark, key)) and is_beyond_references(key, owner):
            yield owner, mark, ChildChange(key, obj, None)
        for mark in patch_marks(obj) if key.kind in controller.patches else ():
            if (owner := self._owner(mark, key)) and owner != key:
                yield owner, mark, ChildChange(key, obj, named_only(key), manager=mark.patch_manager)

    def _owner(self, mark: Mark, bearer: Key) -> Key | None:
        """The key of a mark's owner. None unless this process is responsible for it."""
        key = mark.owner_key(self._controller.mark_prefix, self._controller.kind, bearer)
        scope, only = self._options.scope, self._options.only
        if key is None or not scope.has_workspace(key.workspace) or (only is not None and key not in only):
            return None
        return key if scope.namespace in (None, key.namespace) or not key.namespace else None

    async def _work(self) -> None:
        while True:
            key, _ = await self._queue.take()
            try:
                await self._collect(key)
                self._failures.pop(key, None)
            except WorldError as error:
                if key not in self._failures and not isinstance(error, Conflict | NotServed):
                    log.warning("cannot clean up %s yet: %s", key.in_full, error)
                self._failures[key] = self._failures.get(key, 0) + 1
                self._queue.retry(key, self._failures[key])
            finally:
                self._queue.done(key)

    async def _collect(self, key: Key) -> None:
        cache = self._cache
        if not (held := cache.peek(key)) or not await self._due(held, self._cached):
            return
        if why := cache.why_incomplete(self._controller.kind):
            raise Unavailable(why)
        # The cache may be behind on either of the two.
        live = await cache.world.get(key)
        for owner, change in await self._due(live, cache.world.get) if live else ():
            if not self._options.dry_run:
                await write_children(cache, [change], self._controller.field_manager, [])
            self.removed += 1
            done = f"would {change.action}" if self._options.dry_run else change.past_action
            log.info("%s %s, since %s has gone", done, key.in_full, owner.in_full)

    async def _due(
        self, obj: Object, get: Callable[[Key], Awaitable[Object | None]]
    ) -> list[tuple[Key, ChildChange]]:
        return [
            (owner, change) for owner, mark, change in self._removals(obj) if not _is(await get(owner), mark)
        ]

    async def _cached(self, key: Key) -> Object | None:
        return await self._answer(partial(self._cache.get, key))

    async def _answer(self, read: Callable[[], T]) -> T:
        while True:
            try:
                return read()
            except Pending:
                await self._cache.next_notification()
                await asyncio.sleep(0)


def _is(owner: Object | None, mark: Mark) -> bool:
    return owner is not None and owner.meta.uid == mark.uid
