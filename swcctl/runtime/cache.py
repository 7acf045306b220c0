"""The cache answers a read at once from memory, or raises Pending and announces the answer later.

A kind that is watched is kept current by an informer. Any other is fetched when it is first read, and only
once, which suits a command that exits. The cache never calls an object absent without having looked for it.
"""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from swcctl.model import selectors
from swcctl.model.errors import Forbidden, NotServed, Pending, ShardUnavailable, WorldError
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.objects import Object
from swcctl.model.selectors import Scope
from swcctl.model.tasks import Tasks, doubling
from swcctl.runtime.informer import Informer, Outages, Part
from swcctl.runtime.kind_watch import KindWatch, widest
from swcctl.runtime.reads import Notification
from swcctl.runtime.store import Change, Query, Store
from swcctl.worlds.world import Listing, Selection, World

log = logging.getLogger(__name__)

Listener = Callable[[Notification], None]
_ANYTHING = Key(Kind("", "", ""), "")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 10.0
"""The backoff before a Secret's refused values are fetched again. It is shorter than a reader's own."""
_MOST_SECRETS_AT_ONCE = 16
"""A pass does not wait for values, so at a start all are asked for at once. Each fetch takes a connection."""


class _Values(NamedTuple):
    """The values of one version of a Secret."""

    state: tuple[str, int]
    answer: Mapping[str, bytes] | WorldError | None = None
    failures: int = 0
    retry_at: float = 0


class Cache:
    def __init__(self, world: World) -> None:
        self.world = world
        self.stores: defaultdict[Kind, Store] = defaultdict(partial(Store, self.notify))
        self._tasks = Tasks()
        self._listeners: list[Listener] = []
        self._undelivered = 0
        self._watches: dict[Kind, KindWatch] = {}
        self._is_confined = False
        self._outages = Outages()
        self._in_bulk: dict[Kind, Selection] = {}
        self._watched_once_read: set[Kind] = set()
        self._fetching: dict[Key | Selection, set[Key | Query]] = {}
        """What each request was made for, until it is answered."""
        self._listings: dict[Selection, Listing | WorldError] = {}
        self._answered: dict[Key | Selection, WorldError | None] = {}
        self._secrets: dict[Key, _Values] = {}
        self._secret_fetches = asyncio.Semaphore(_MOST_SECRETS_AT_ONCE)

    # Reading

    def get(self, key: Key, *, labels: str = "") -> Object | None:
        """Raises Pending, or the WorldError in the way. An object that does not match `labels` is absent."""
        self._require(key, labels)
        obj = self.peek(key)
        return None if labels and obj and not selectors.matches(labels, obj.meta.labels) else obj

    def select(self, query: Query, *, whole: bool = False, labels: str = "") -> list[Object]:
        """Raises as `get` does, and with `whole`, also if a fault has left some workspaces out."""
        self._require(query, labels)
        if whole and (gap := self._gap(query, labels)):
            raise gap.with_traceback(None)
        found = self.peek_all(query)
        return [obj for obj in found if selectors.matches(labels, obj.meta.labels)] if labels else found

    def peek(self, key: Key) -> Object | None:
        """The cached object, without checking that the cache is complete or current."""
        return self.stores[key.kind].objects.get(key)

    def peek_all(self, query: Query) -> list[Object]:
        return self.stores[query.kind].select(query)

    def held(self, kind: Kind) -> Iterable[Object]:
        return self.stores[kind].objects.values()

    def is_current(self, kind: Kind, workspace: str | None) -> bool:
        """Whether all of a workspace's objects of the kind are held, and not known to be out of date."""
        if watch := self._watches.get(kind):
            return watch.first.is_current(workspace)
        listing = self._listings.get(Selection(kind))
        return isinstance(listing, Listing) and listing.covers(workspace)

    def why_incomplete(self, kind: Kind) -> str:
        """Why the cache may be incomplete, so that nothing may be deleted, even if the kind is current."""
        return "a change has yet to be handled" if self._undelivered else self.world.why_incomplete(kind)

    def outage(self, key: Key) -> ShardUnavailable | None:
        """Why what is held of an object may be long out of date. Its key is notified as that changes."""
        watch = self._watches.get(key.kind) if self._outages else None
        return watch.holding(key).outage(key) if watch else None

    # Watching

    def watch(self, selections: Iterable[Selection], *, by_page: bool = False, widens: bool = False) -> None:
        """Start to watch each kind that is not watched yet, widely enough for all its selections.

        `by_page` is for showing objects as they arrive, and not for acting on them. With `widens`, a read
        beyond a selection's namespace has that place watched too.
        """
        self._is_confined = self._is_confined or widens
        for kind, selection in widest(selections).items():
            if watch := self._watches.get(kind):
                watch.covering(selection.namespace)
            else:
                new = partial(self._new_informer, kind, by_page)
                self._watches[kind] = KindWatch(self.world, selection, self._tasks, new, widens=widens)

    def _new_informer(self, kind: Kind, by_page: bool) -> Informer:
        informer = Informer(kind, self.stores[kind], self.notify, self._outages)
        informer.takes_pages = by_page
        return informer

    def watch_once_read(self, kinds: Iterable[Kind]) -> None:
        """If anything is watched when one of these is first read, then so is that kind."""
        self._watched_once_read.update(kinds)

    def parts(self) -> Iterator[tuple[Kind, str, Part]]:
        """The state of every list-and-watch."""
        for kind, watch in self._watches.items():
            for name, part in watch.parts():
                yield kind, name, part

    # Fetching

    def prefer_lists(self, selections: Iterable[Selection]) -> None:
        """Many objects will be looked at, so list each of these whole when it is first read."""
        self._in_bulk = {selection.kind: selection for selection in selections}

    async def load(self, selection: Selection) -> Listing:
        """List now. Later reads that lie within the selection are answered from it."""
        listing = await self.world.list(selection)
        for obj in listing.objects:
            self.stores[selection.kind].put(obj)
        self._listings[selection] = replace(listing, objects=())
        return listing

    def in_background(self, fetch: Callable[[], Awaitable[object]]) -> None:
        """Run a read of the caller's own until the cache is closed. `next_notification` hears of its end."""

        async def announced() -> None:
            await fetch()
            self.notify(_ANYTHING)

        self._tasks.keep("read for a diagnosis", announced)

    def gaps_in(self, scope: Scope) -> list[WorldError]:
        """The faults that may hide objects of the scope from the lists made so far, but for those by name."""
        listings = (each for selection, each in self._listings.items() if selection.name is None)
        gaps = (gap for each in listings if isinstance(each, Listing) for gap in each.gaps_in(scope).values())
        return [gap for gap in gaps if not isinstance(gap, Forbidden)]

    def _require(self, topic: Key | Query, labels: str) -> None:
        if self._watches and topic.kind in self._watched_once_read and topic.kind not in self._watches:
            namespace = (topic.namespace or None) if self._is_confined else None
            self.watch([Selection(topic.kind, namespace=namespace)], widens=self._is_confined)
        if watch := self._watches.get(topic.kind):
            watch.require(topic)
            return
        if isinstance(topic, Key) and self.peek(topic):
            return
        bulk = self._in_bulk.get(topic.kind)
        bulk = bulk if bulk and _lies_within(topic, labels, bulk) else None
        nearby = (Selection(topic.kind, each, topic.namespace or None) for each in (None, topic.workspace))
        for selection in filter(None, (bulk, Selection(topic.kind), *nearby)):
            listing = self._listings.get(selection)
            if isinstance(listing, Listing) and listing.covers(topic.workspace):
                return
            if isinstance(listing, NotServed):
                raise listing.with_traceback(None)
        # Someone who may not list a kind everywhere may still be allowed the narrow read.
        narrow = topic if isinstance(topic, Key) else _labelled(topic.selection, labels)
        wanted = bulk if bulk and bulk not in self._listings else narrow
        if wanted in self._answered:
            if error := self._answered[wanted]:
                raise error.with_traceback(None)
            return
        if wanted not in self._fetching:
            self._fetching[wanted] = set()
            self._tasks.keep(f"read of {topic}", partial(self._fetch, wanted), partial(self._answer, wanted))
        self._fetching[wanted].add(topic)
        raise Pending

    def _gap(self, query: Query, labels: str) -> WorldError | None:
        if watch := self._watches.get(query.kind):
            return next(filter(None, (each.gap(query) for each in watch.covering(query.namespace))), None)
        listing = self._listings.get(_labelled(query.selection, labels))
        gaps = listing.gaps.values() if isinstance(listing, Listing) else ()
        return next((gap for gap in gaps if not isinstance(gap, Forbidden)), None)

    async def _fetch(self, wanted: Key | Selection) -> None:
        try:
            if isinstance(wanted, Key):
                if obj := await self.world.get(wanted):
                    self.stores[wanted.kind].put(obj)
            elif selectors.is_valid(wanted.labels):  # No object can carry a label value that is not.
                await self.load(wanted)
        except WorldError as error:
            self._answer(wanted, error)
        else:
            self._answer(wanted, None)

    def _answer(self, wanted: Key | Selection, error: WorldError | None) -> None:
        self._answered[wanted] = error
        topics = self._fetching.pop(wanted, ())
        if isinstance(wanted, Key):
            self.notify(wanted)
            return
        if error:
            self._listings[wanted] = error
        is_broad = wanted.labels == "" or wanted in self._in_bulk.values()
        for each in (wanted.kind,) if is_broad else topics:
            self.notify(each)

    # Secrets

    def secret_values(self, secret: Object) -> Mapping[str, bytes]:
        """Secrets are cached as metadata. Values are fetched only for those that are asked about."""
        key, state = secret.key, (secret.meta.uid, secret.version)
        held = self._secrets.get(key)
        held = held if held and held.state == state else None
        # An error is kept for all the readers that it wakes. If one asked anew, it would wake the rest again.
        if held is None or (isinstance(held.answer, WorldError) and held.retry_at <= time.monotonic()):
            held = self._secrets[key] = _Values(state, failures=held.failures if held else 0)
            self._tasks.keep(f"read of {key}", partial(self._fetch_secret, secret))
        if isinstance(held.answer, WorldError):
            raise held.answer.with_traceback(None)
        if held.answer is None:
            raise Pending
        return held.answer

    async def _fetch_secret(self, secret: Object) -> None:
        key, state = secret.key, (secret.meta.uid, secret.version)
        values: Mapping[str, bytes] | WorldError | None
        try:
            async with self._secret_fetches:
                values = await self.world.secret_values(key)
        except WorldError as error:
            values = error
        if values is None:
            # It has gone, which must not read as a Secret with no keys.
            self._secrets.pop(key, None)
            self.stores[key.kind].advance(secret, None)
        elif (held := self._secrets.get(key)) and held.state == state:
            if isinstance(values, WorldError):
                pause = doubling(held.failures + 1, _FIRST_PAUSE, _LONGEST_PAUSE)
                held = held._replace(failures=held.failures + 1, retry_at=time.monotonic() + pause)
            self._secrets[key] = held._replace(answer=values)
        self.notify(key)

    # Notifying

    def subscribe(self, listener: Listener) -> None:
        self._listeners.append(listener)

    def unsubscribe(self, listener: Listener) -> None:
        self._listeners = [each for each in self._listeners if each != listener]

    def notify(self, notification: Notification) -> None:
        if self._secrets and isinstance(notification, Change) and notification.after is None:
            self._secrets.pop(notification.key, None)
        for listener in self._listeners:
            try:
                listener(notification)
            except Exception:
                log.exception("a listener failed on %s, and is told again", notification)
                self._undelivered += 1
                self._tasks.keep("delivery of a change", partial(self._redeliver, listener, notification))

    async def next_notification(self) -> None:
        heard = asyncio.Event()

        def listener(_: Notification) -> None:
            heard.set()

        self.subscribe(listener)
        try:
            await heard.wait()
        finally:
            self.unsubscribe(listener)

    async def _redeliver(self, listener: Listener, notification: Notification) -> None:
        if isinstance(notification, Change):
            notification = notification._replace(after=self.peek(notification.key))
        listener(notification)
        self._undelivered -= 1

    async def close(self) -> None:
        await self._tasks.cancel()


def _lies_within(topic: Key | Query, labels: str, selection: Selection) -> bool:
    """Whether a listed selection can answer the topic.

    One by label answers only a read with the same labels.
    """
    label = topic.index.name if isinstance(topic, Query) and topic.index and topic.index.is_label else None
    return selection.namespace in (None, topic.namespace) and selection.labels in ("", label, labels)


def _labelled(selection: Selection, labels: str) -> Selection:
    return selection._replace(labels=f"{selection.labels},{labels}".strip(",")) if labels else selection
