"""Reads objects for one diagnosis, assuming that they do not change meanwhile. Every read is recorded."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, TypeVar

from swcctl.diagnose.health import health_of
from swcctl.diagnose.links.catalog import Catalog
from swcctl.diagnose.listing import Unread
from swcctl.model.errors import Pending, WorldError
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.objects import Object, Undecodable
from swcctl.model.verdicts import Verdict
from swcctl.runtime.context import Context
from swcctl.runtime.engine import Engine, Waiting
from swcctl.runtime.reads import Read, Result, Subject
from swcctl.runtime.store import Query

T = TypeVar("T")
A = TypeVar("A")

Terms = Callable[[Object], Iterable[Hashable]]
"""The values under which an object can be looked up."""
_ON_ITS_WAY: Any = object()


class _NotYetFetched(Pending):
    """A fetch is still running. The argument identifies it, so that the caller can wait for just that one."""


class Reader:
    """Each method answers at once, or raises Pending. A read that was refused or failed finds nothing."""

    def __init__(self, engine: Engine, *, in_bulk: bool = False) -> None:
        """Start with nothing read.

        With `in_bulk`, many objects will be asked about, so kinds are listed rather than searched.
        """
        self.engine, self.in_bulk = engine, in_bulk
        self.verdicts: dict[Key, Verdict] = {}
        self.unread: dict[Unread, None] = {}
        self.reads: dict[Key | Query, Read] = {}
        self.kept: dict[Key, Object] = {}
        """Other objects that an answer depends on, such as those that a lookup returned."""
        self.left_out: dict[tuple[Kind, str], None] = {}
        """The kinds that a dump was found to lack, each with a namespace."""
        self.facts: dict[Hashable, Any] = {}
        self._fetched: dict[Hashable, Any] = {}
        self._indexes: dict[tuple[Query, Terms], dict[Hashable, list[Object]]] = {}

    def read(self, topic: Key | Query) -> Read:
        if (read := self.reads.get(topic)) is None:
            read = self.reads[topic] = self._read(topic)
        return read

    def get(self, key: Key) -> Object | None:
        return next(iter(self.read(key).objects), None)

    def list(self, kind: Kind, beside: Key, *, everywhere: bool = False) -> Sequence[Object]:
        """The objects in the namespace of `beside`, sorted by name.

        To search for many suspects, use `lookup`.
        """
        return self.read(_query(kind, beside, everywhere)).objects

    def lookup(
        self, kind: Kind, beside: Key, by: Terms, term: Hashable, *, everywhere: bool = False
    ) -> Sequence[Object]:
        """The objects of `list` for which `by` gives this term. `by` must be the same function every time."""
        found: Sequence[Object] = self._index(_query(kind, beside, everywhere), by).get(term, ())
        if not self.in_bulk:
            self.keep(found)
        return found

    def index(self, kind: Kind, beside: Key, by: Terms, *, everywhere: bool = False) -> "dict[Hashable, Any]":
        """The whole index that `lookup` searches. A recording then holds the whole list."""
        self.read(query := _query(kind, beside, everywhere))
        return self._index(query, by)

    def _index(self, query: Query, by: Terms) -> "dict[Hashable, Any]":
        if (query, by) not in self._indexes:
            read, index = self.reads.get(query) or self._read(query), defaultdict[Hashable, Any](list)
            if read.result is not Result.FOUND:
                self.reads[query] = read
            for obj in read.objects:
                with suppress(Undecodable):
                    for term in dict.fromkeys(by(obj)):
                        index[term].append(obj)
            self._indexes[query, by] = dict(index)
        return self._indexes[query, by]

    def keep(self, objects: Iterable[Object]) -> None:
        self.kept.update((obj.key, obj) for obj in objects)

    def knows(self, kind: Kind, beside: Key) -> bool:
        """Whether a missing object of this kind is known not to exist.

        If not, the gap is noted in `unread`.
        """
        namespace, world = beside.namespace if kind.namespaced else "", self.engine.cache.world
        collected = self.fetched(("collected", kind), partial(world.collected, kind))
        if collected is None or namespace in collected:
            return True
        self.left_out[kind, namespace] = None
        self.unread[Unread(kind.name, kind.api_version, "omitted", "the files do not hold them all")] = None
        return False

    def health(self, obj: Object) -> Verdict:
        if obj.key not in self.verdicts:
            row, topics = health_of(self.engine, obj)
            if isinstance(row, Waiting):
                raise Pending
            for topic in topics:
                if not isinstance(topic, Subject):
                    self.read(topic)
            self.verdicts[obj.key] = row.verdict
        return self.verdicts[obj.key]

    @cached_property
    def catalog(self) -> Catalog:
        return self.fetched("catalog", self._catalog)

    def fetched(self, what: Hashable, fetch: Callable[[], Awaitable[T]]) -> T:
        """The result of `fetch`, which runs once for `what`, beside other reads."""
        if what not in self._fetched:
            self._fetched[what] = _ON_ITS_WAY
            self.engine.cache.in_background(partial(self._fetch, what, fetch))
        if (result := self._fetched[what]) is _ON_ITS_WAY:
            raise _NotYetFetched(what)
        if isinstance(result, Exception):
            raise result.with_traceback(None)
        found: T = result
        return found

    def still_awaits(self, what: Hashable) -> bool:
        return self._fetched.get(what) is _ON_ITS_WAY

    async def settled(self, question: Callable[[], T]) -> T:
        """Ask until no read is pending."""
        while True:
            with suppress(Pending):
                return question()
            await self.engine.cache.next_notification()

    def forget(self) -> None:
        """Drop all cached answers once the diagnosis is done.

        Some refer back to the reader, and collecting such cycles for a large cluster would stall the
        dashboard.
        """
        for answers in (self.verdicts, self.reads, self.facts, self._fetched, self._indexes):
            answers.clear()

    async def _fetch(self, what: Hashable, fetch: Callable[[], Awaitable[object]]) -> None:
        try:
            self._fetched[what] = await fetch()
        except Exception as error:
            self._fetched[what] = error

    async def _catalog(self) -> Catalog:
        """The catalog of kinds. A long-running command reads only the kinds that it watches."""
        served: Iterable[Kind] = [kind for kind, _, _ in self.engine.cache.parts()]
        if self.engine.environment.one_shot:
            with suppress(WorldError):
                served = await self.engine.served()
        return Catalog(served, self.engine.environment)

    def _read(self, topic: Key | Query) -> Read:
        engine = self.engine
        context = Context(None, engine.environment, engine.cache, engine.clock)
        with suppress(WorldError):
            context.read(topic)
        return context.reads[-1]


def side_by_side(ask: Callable[[A], T], items: Iterable[A]) -> list[T]:
    """An answer for each item. If any is pending, the reads of all the others are under way too."""
    answers, is_pending = [], False
    for item in items:
        try:
            answers.append(ask(item))
        except Pending:
            is_pending = True
    if is_pending:
        raise Pending
    return answers


async def settled_each(reader: Reader, ask: Callable[[A], T], items: Sequence[A]) -> list[T]:
    """Like `side_by_side`, for a caller that can wait. An item that has its answer is not asked again."""
    answers: list[Any] = [None] * len(items)
    awaited: dict[int, Hashable] = {}
    due: Sequence[int] = range(len(items))
    while True:
        for number in due:
            try:
                answers[number] = ask(items[number])
            except Pending as pending:
                awaited[number] = pending.args[0] if isinstance(pending, _NotYetFetched) else None
        if not awaited:
            return answers
        await reader.engine.cache.next_notification()
        await asyncio.sleep(0)  # Other answers come with it.
        due = [number for number, what in awaited.items() if not reader.still_awaits(what)]
        for number in due:
            del awaited[number]


def _query(kind: Kind, beside: Key, everywhere: bool) -> Query:
    namespace = beside.namespace if kind.namespaced and not everywhere else ""
    return Query(kind, beside.workspace, namespace or None)
