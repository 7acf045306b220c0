"""The view of commands that exit: it fetches each thing when it is first read, and only once."""

from collections.abc import Iterable
from functools import partial

from controllers.model import selectors
from controllers.model.errors import InputError, NotServed, WorldError
from controllers.model.keys import Key
from controllers.model.kinds import Kind
from controllers.model.objects import Object
from controllers.runtime.outside import Pending
from controllers.runtime.reads import Query
from controllers.runtime.view import View
from controllers.worlds.world import Listing, Selection, World


class FetchedView(View):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._in_bulk: dict[Kind, Selection] = {}
        self._fetching: set[Key | Query | Kind] = set()
        self._listings: dict[Kind, Listing | WorldError] = {}
        self._answered: dict[Key | Query, WorldError | None] = {}

    def prefer_lists(self, feeds: Iterable[Selection]) -> None:
        """Many objects will be reconciled: list each of these whole when it is first read."""
        self._in_bulk = {feed.kind: feed for feed in feeds}

    async def load(self, selection: Selection) -> Listing:
        """List now. If that takes in a whole kind, later reads of the kind are answered from it."""
        listing = await self.world.list(selection)
        for obj in listing.objects:
            self._put(obj)
        if selection in (Selection(selection.kind), self._in_bulk.get(selection.kind)):
            self._listings[selection.kind] = listing
        return listing

    def require(self, topic: Key | Query) -> None:
        if self.is_current(topic.kind, topic.workspace) or (isinstance(topic, Key) and self.peek(topic)):
            return
        listing = self._listings.get(topic.kind)
        if isinstance(listing, NotServed):
            raise listing.with_traceback(None)
        if topic in self._answered:
            if error := self._answered[topic]:
                raise error.with_traceback(None)
            return
        # Someone who may not list a kind everywhere may still be allowed the narrow read.
        wanted = topic.kind if listing is None and topic.kind in self._in_bulk else topic
        if wanted not in self._fetching:
            self._fetching.add(wanted)
            self.tasks.keep(f"read of {topic}", partial(self._fetch, wanted), partial(self._fail, wanted))
        raise Pending

    def is_current(self, kind: Kind, workspace: str | None) -> bool:
        listing = self._listings.get(kind)
        return isinstance(listing, Listing) and listing.covers(workspace)

    async def _fetch(self, wanted: Key | Query | Kind) -> None:
        try:
            if isinstance(wanted, Kind):
                await self.load(self._in_bulk[wanted])
            else:
                for obj in await self._ask(wanted):
                    self._put(obj)
                self._answered[wanted] = None
        except WorldError as error:
            self._fail(wanted, error)
        else:
            self.announce(wanted)

    def _fail(self, wanted: Key | Query | Kind, error: WorldError) -> None:
        if isinstance(wanted, Kind):
            self._listings[wanted] = error
        else:
            self._answered[wanted] = error
        self.announce(wanted)

    async def _ask(self, topic: Key | Query) -> Iterable[Object]:
        if isinstance(topic, Key):
            return filter(None, [await self.world.get(topic)])
        try:
            selectors.matches(topic.selection.labels, {})
        except InputError:
            return ()  # No object can carry a label value that is not a valid one.
        return (await self.world.list(topic.selection)).objects
