"""Keeps an export's consumers current, with one watch of its slice and one of the bindings on each shard."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from swcctl.model.errors import Forbidden, NotServed, Unavailable, WorldError
from swcctl.model.tasks import supervise
from swcctl.worlds.kcp.exports import EXPORT_UNREADABLE, Consumer, Export, advertised_endpoints, read_consumer
from swcctl.worlds.kcp.outages import OutageFilter
from swcctl.worlds.kcp.server import BINDING
from swcctl.worlds.kcp.shards import ShardInformer, Shards, may_share_a_shard, name_for
from swcctl.worlds.kcp.shared_informers import Reflector, SharedInformer
from swcctl.worlds.kubernetes.watch import Timings
from swcctl.worlds.world import Selection

log = logging.getLogger(__name__)


class Endpoint:
    """The consumers on one shard."""

    def __init__(self, shards: Shards, url: str, notify: Callable[[], None], timings: Timings) -> None:
        self.url, self._shards = url, shards
        self._server, self._notify, self._timings = shards.server, notify, timings
        self.consumers: dict[str, Consumer] = {}
        """The consumers by logical cluster id."""
        self._lookups: dict[str, asyncio.Task[None]] = {}
        self._looked_up: dict[str, str] = {}
        resources, read = shards.watching_endpoint(url), partial(read_consumer, url)
        self.bindings = Reflector(
            resources, Selection(BINDING), read, self._update, timings, self.outage_filter()
        )

    @property
    def shard(self) -> str:
        return self._shards.name_at(self.url)

    def outage_filter(self) -> OutageFilter:
        """A new OutageFilter for one watch."""
        return OutageFilter(self._shards, lambda: self.shard)

    def stop(self) -> None:
        self.bindings.stop()
        for lookup in self._lookups.values():
            lookup.cancel()

    def _update(self) -> None:
        self.consumers = {each.cluster: each for each in self.bindings.items.values()}
        pathless = {cluster for cluster, each in self.consumers.items() if not each.path}
        for cluster in self._lookups.keys() - pathless:
            self._lookups.pop(cluster).cancel()
            self._looked_up.pop(cluster, None)
        for cluster in pathless - self._lookups.keys():
            self._lookups[cluster] = supervise(
                f"search for the path of {cluster}", partial(self._look_up, cluster)
            )
        for cluster, path in self._looked_up.items():
            self.consumers[cluster] = self.consumers[cluster]._replace(path=path)
        self._notify()

    async def _look_up(self, cluster: str) -> None:
        if not (path := await self._server.path_of(cluster)):
            log.warning("the objects of the logical cluster %s wait until its path is known", cluster)
        while not path:
            await asyncio.sleep(self._timings.longest_backoff)
            path = await self._server.path_of(cluster)
        self._looked_up[cluster] = path
        self._update()


class ExportInformer(SharedInformer):
    slice: Reflector[list[str]]

    def __init__(
        self,
        export: Export,
        shards: ShardInformer,
        timings: Timings,
        warn: Callable[[str], None],
        bound_at: Callable[[str], str | None],
    ) -> None:
        """`bound_at` gives the endpoint at which a workspace is bound to any export."""
        super().__init__()
        self.export, self._shards, self._bound_at = export, shards, bound_at
        self._following = ExitStack()
        self.endpoints: dict[str, Endpoint] = {}
        self.consumers: dict[str, Consumer] = {}
        """The consumers by workspace path."""
        self._timings, self._warn = timings, warn
        self._proven = self._slice_seen = False
        self._lost = False
        """The slice has gone, and the endpoints are those that it last listed."""
        self._met: set[str] = set()
        """The advertised endpoints whose shard's name and address have been looked up."""
        self._removed: set[str] = set()
        self._meeting: asyncio.Task[None] | None = None
        self._unmet: WorldError | None = None

    @property
    def listed(self) -> bool:
        return self.slice.listed and (not self._meeting or bool(self.endpoints))

    @property
    def error(self) -> WorldError | None:
        """Why the list of endpoints may be wrong."""
        if self._lost and not self.slice.error:
            return Unavailable(f"{self.export} has lost its APIExportEndpointSlice; see swcctl doctor")
        return self.slice.error or self._unmet

    @property
    def refusal(self) -> WorldError | None:
        """Why this user cannot follow the export. Once it has been followed, a refusal is only a fault."""
        if self._proven:
            return None
        if isinstance(self.slice.error, EXPORT_UNREADABLE):
            return self.slice.error
        if self.slice.listed and not self._slice_seen:
            return NotServed(f"{self.export} is missing, or has no endpoint slice")
        errors = (each.bindings.error for each in self.endpoints.values())
        return next((error for error in errors if isinstance(error, Forbidden)), None)

    def may_hold(self, endpoint: Endpoint, path: str) -> bool:
        """Whether the workspace may be behind this endpoint.

        False only if it is known to be on another shard.
        """
        return may_share_a_shard(self._bound_at(path), endpoint.url)

    def _start(self) -> None:
        export = self.export
        provider = export.shards.watching_workspace(export.workspace, export.shard)
        sift = OutageFilter(export.shards, lambda: name_for(export.workspace, export.shard))
        self.slice = Reflector(
            provider, export.slice, advertised_endpoints, self._update, self._timings, sift
        )
        self._following.enter_context(self._shards.listening(self._update))

    def _stop(self) -> None:
        self._following.close()
        self.slice.stop()
        if self._meeting:
            self._meeting.cancel()
        self.consumers, self._meeting, self._unmet = {}, None, None
        while self.endpoints:
            self.endpoints.popitem()[1].stop()

    def _update(self) -> None:
        shards = self.export.shards
        advertised = {url for listed in self.slice.items.values() for url in listed}
        if advertised - self._met and not self._meeting:
            self._meeting = supervise("search for shards", partial(self._meet, advertised))
        urls = set(map(shards.reachable, advertised & self._met))
        shards.advertised |= urls
        self._slice_seen = self._slice_seen or bool(self.slice.items)
        # A recreated slice is empty at first, although bindings remain.
        refilling = self._lost and not advertised and any(each.consumers for each in self.endpoints.values())
        self._lost = refilling or (self._slice_seen and not self.slice.items)
        if self._lost:
            urls = set(self.endpoints)
        down = {url for url, each in self.endpoints.items() if isinstance(each.bindings.error, Unavailable)}
        self._removed = set(filter(shards.is_removed, urls & (down | self._removed)))
        urls -= self._removed
        for url in self.endpoints.keys() - urls:
            self.endpoints.pop(url).stop()
        for url in urls - self.endpoints.keys():
            self.endpoints[url] = Endpoint(shards, url, self._update, self._timings)
        endpoints = self.endpoints.values()
        self._proven = self._proven or any(each.bindings.streamed for each in endpoints)
        self.consumers = self.export.known = {
            consumer.path: consumer
            for each in endpoints
            for consumer in each.consumers.values()
            if consumer.path
        }
        self._explain()
        self._notify()

    async def _meet(self, urls: set[str]) -> None:
        shards = self.export.shards
        while True:
            try:
                await shards.find_tunnel(urls, self.export.workspace)
                await shards.learn_names()
                break
            except WorldError as error:
                self._unmet = error
                self._notify()
                await asyncio.sleep(self._timings.unserved_poll)
        self._met |= urls
        self._meeting = self._unmet = None
        self._update()

    def _explain(self) -> None:
        if not (refusal := self.refusal):
            return
        why = f"the exports in {self.export.workspace} "
        if isinstance(refusal, Forbidden):
            why += "are closed to this user"
        else:
            why = f"{why}do not exist" if self.slice.error else str(refusal)
        self._warn(f"{why}, so each workspace is watched on its own; see swcctl doctor")
