"""An export, kept current: one watch of its slice, and one of the bindings behind each endpoint."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial

from controllers.model.errors import Forbidden, NotServed, WorldError
from controllers.model.tasks import supervise
from controllers.worlds.kcp.exports import OUT_OF_SIGHT, Consumer, Export, read_consumer
from controllers.worlds.kcp.kinds import BINDING
from controllers.worlds.kcp.server import Server
from controllers.worlds.kcp.sharing import Followed, Mirror
from controllers.worlds.kubernetes.watch import Timings
from controllers.worlds.world import Selection

log = logging.getLogger(__name__)


class Endpoint:
    """The consumers on one shard."""

    def __init__(self, server: Server, url: str, notify: Callable[[], None], timings: Timings) -> None:
        self._server, self._notify, self._timings = server, notify, timings
        self.consumers: dict[str, Consumer] = {}
        """By id."""
        self._lookups: dict[str, asyncio.Task[None]] = {}
        self._looked_up: dict[str, str] = {}
        read = partial(read_consumer, url)
        self.bindings = Mirror(server.consumers(url), Selection(BINDING), read, self._update, timings)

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


class FollowedExport(Followed):
    slice: Mirror[list[str]]

    def __init__(self, export: Export, timings: Timings, warn: Callable[[str], None]) -> None:
        super().__init__()
        self.export = export
        self.endpoints: dict[str, Endpoint] = {}
        self.consumers: dict[str, Consumer] = {}
        """By path."""
        self._timings, self._warn = timings, warn
        self._proven = self._slice_seen = False
        self.lost = False
        """The slice has gone, and the endpoints are those that it last listed."""

    @property
    def refusal(self) -> WorldError | None:
        """Why this user cannot follow the export. Once it has been followed, a refusal is only a fault."""
        if self._proven:
            return None
        if isinstance(self.slice.error, OUT_OF_SIGHT):
            return self.slice.error
        if self.slice.listed and not self._slice_seen:
            return NotServed(f"{self.export} is missing, or has no endpoint slice")
        errors = (each.bindings.error for each in self.endpoints.values())
        return next((error for error in errors if isinstance(error, Forbidden)), None)

    def _start(self) -> None:
        export = self.export
        provider = export.server.workspace(export.workspace)
        self.slice = Mirror(provider, export.slice, export.read_endpoints, self._update, self._timings)

    def _stop(self) -> None:
        self.slice.stop()
        self.consumers = {}
        while self.endpoints:
            self.endpoints.popitem()[1].stop()

    def _update(self) -> None:
        urls = {url for listed in self.slice.items.values() for url in listed}
        self._slice_seen = self._slice_seen or bool(self.slice.items)
        # A slice that is made anew is empty at first, which the bindings that remain belie.
        refilling = self.lost and not urls and any(each.consumers for each in self.endpoints.values())
        self.lost = refilling or (self._slice_seen and not self.slice.items)
        if self.lost:
            urls = set(self.endpoints)
        for url in self.endpoints.keys() - urls:
            self.endpoints.pop(url).stop()
        for url in urls - self.endpoints.keys():
            self.endpoints[url] = Endpoint(self.export.server, url, self._update, self._timings)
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

    def _explain(self) -> None:
        if not (refusal := self.refusal):
            return
        why = f"the exports in {self.export.workspace} "
        if isinstance(refusal, Forbidden):
            why += "are closed to this user"
        else:
            why = f"{why}do not exist" if self.slice.error else str(refusal)
        self._warn(f"{why}, so each workspace is watched on its own; see swcctl doctor")
