"""An APIExport's endpoints, and the workspaces that are bound behind each.

One watch of the endpoint slice, and one of the bindings behind each endpoint, keep that current.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import NamedTuple, TypeVar

from swcctl.model.errors import Forbidden, NotServed, Unavailable, WorldError
from swcctl.model.keys import PATH_ANNOTATION
from swcctl.model.kinds import Kind
from swcctl.model.objects import Object, Shape
from swcctl.model.tasks import supervise
from swcctl.worlds.kcp.server import BINDING, SLICE, Server, placed
from swcctl.worlds.kcp.shared_informers import Reflector, SharedInformer, SingleFlight
from swcctl.worlds.kubernetes.errors import NotFound
from swcctl.worlds.kubernetes.resources import Resources
from swcctl.worlds.kubernetes.watch import Timings
from swcctl.worlds.world import Listing, Selection

log = logging.getLogger(__name__)


T = TypeVar("T")

OUT_OF_SIGHT = (Forbidden, NotFound, NotServed)
"""What asking after an export raises for someone who is not its provider, or who looks in the wrong place."""


class _Endpoint(Shape, frozen=True):
    url: str = ""


class _SliceStatus(Shape, frozen=True):
    endpoints: tuple[_Endpoint, ...] = ()


class _Slice(Shape, frozen=True):
    status: _SliceStatus = _SliceStatus()


class _Claim(Shape, frozen=True):
    resource: str = ""
    state: str = ""


class _BindingSpec(Shape, frozen=True):
    permission_claims: tuple[_Claim, ...] = ()


class _Resource(Shape, frozen=True):
    group: str = ""
    resource: str = ""


class _BindingStatus(Shape, frozen=True):
    bound_resources: frozenset[_Resource] = frozenset()


class _Binding(Shape, frozen=True):
    spec: _BindingSpec = _BindingSpec()
    status: _BindingStatus = _BindingStatus()


class Consumer(NamedTuple):
    endpoint: str
    cluster: str
    path: str
    """Blank while it is not known."""
    takes_events: bool
    resources: frozenset[_Resource]


def read_consumer(endpoint: str, binding: Object) -> Consumer:
    read = binding.read(_Binding)
    takes_events = _Claim("events", "Accepted") in read.spec.permission_claims
    path = binding.meta.annotations.get(PATH_ANNOTATION, "")
    return Consumer(endpoint, binding.key.workspace, path, takes_events, read.status.bound_resources)


def doubted(error: WorldError, kind: Kind, consumers: Iterable[Consumer]) -> WorldError:
    """While kcp starts, an endpoint answers 404 for kinds that are bound. Their objects have not gone."""
    resource = _Resource(kind.group, kind.plural)
    if isinstance(error, NotServed) and any(resource in each.resources for each in consumers):
        return Unavailable(f"{error} at present, though it is bound")
    return error


def for_all_consumers(selection: Selection) -> Selection:
    """What an endpoint can be asked. Given a namespace it refuses, and given a name it finds nothing."""
    return Selection(selection.kind, labels=selection.labels)


class Export:
    def __init__(self, server: Server, workspace: str, name: str) -> None:
        self.server, self.workspace, self.name = server, workspace, name
        self.slice = Selection(SLICE, name=name)
        self.known: dict[str, Consumer] = {}
        """The consumers as last seen, by path."""
        self.endpoints = SingleFlight(self._endpoints)
        """None if there is no slice."""
        self.consumers = SingleFlight(self._consumers)
        """None if there is no slice."""

    def __str__(self) -> str:
        return f"APIExport {self.name} in {self.workspace}"

    def read_endpoints(self, endpoint_slice: Object) -> list[str]:
        urls = (each.url for each in endpoint_slice.read(_Slice).status.endpoints if each.url)
        return list(dict.fromkeys(map(self.server.reachable, urls)))

    def resources(self, consumer: Consumer) -> Resources:
        return self.server.consumer(consumer.endpoint, consumer.cluster, consumer.path)

    async def read(self, consumer: Consumer, kind: Kind, read: Callable[[Resources], Awaitable[T]]) -> T:
        try:
            return await read(self.resources(consumer))
        except NotServed as error:
            raise doubted(error, kind, [consumer]) from None

    async def listing(self, selection: Selection) -> Listing | None:
        """From every consumer. None if there is no slice."""
        consumers = await self.consumers()
        if consumers is None:
            return None
        paths = {each.cluster: each.path for each in consumers}
        endpoints = list(dict.fromkeys(each.endpoint for each in consumers))
        batches = await asyncio.gather(*(self._objects(each, selection, consumers) for each in endpoints))
        served = {endpoint for endpoint, batch in zip(endpoints, batches, strict=True) if batch is not None}
        objects, gaps = [], dict[str, WorldError]()
        for obj in (obj for batch in batches for obj in batch or ()):
            cluster = obj.key.workspace
            if path := paths.get(cluster):
                objects.append(placed(obj, path))
            elif cluster in paths:
                gaps[cluster] = Unavailable(f"the path of the logical cluster {cluster} is not known yet")
        covered = frozenset(each.path for each in consumers if each.path and each.endpoint in served)
        return Listing([obj for obj in objects if selection.has(obj)], covered, gaps)

    async def _endpoints(self) -> list[str] | None:
        # A list, unlike a get, tells a missing slice from a missing workspace.
        found = (await self.server.workspace(self.workspace).list(self.slice)).objects
        return self.read_endpoints(found[0]) if found else None

    async def _consumers(self) -> list[Consumer] | None:
        endpoints = await self.endpoints()
        if endpoints is None:
            return None
        batches = await asyncio.gather(*map(self._consumers_at, endpoints))
        consumers = [each for batch in batches for each in batch]
        self.known = {each.path: each for each in consumers if each.path}
        return consumers

    async def _consumers_at(self, endpoint: str) -> list[Consumer]:
        bindings = await self.server.consumers(endpoint).list(Selection(BINDING))
        return [
            each if each.path else each._replace(path=await self.server.path_of(each.cluster) or "")
            for each in (read_consumer(endpoint, binding) for binding in bindings.objects)
        ]

    async def _objects(
        self, endpoint: str, selection: Selection, consumers: list[Consumer]
    ) -> list[Object] | None:
        try:
            return (await self.server.consumers(endpoint).list(for_all_consumers(selection))).objects
        except NotServed as error:
            here = (each for each in consumers if each.endpoint == endpoint)
            if (fault := doubted(error, selection.kind, here)) is error:
                return None
            raise fault from error


class Endpoint:
    """The consumers on one shard."""

    def __init__(self, server: Server, url: str, notify: Callable[[], None], timings: Timings) -> None:
        self._server, self._notify, self._timings = server, notify, timings
        self.consumers: dict[str, Consumer] = {}
        """By id."""
        self._lookups: dict[str, asyncio.Task[None]] = {}
        self._looked_up: dict[str, str] = {}
        read = partial(read_consumer, url)
        self.bindings = Reflector(server.consumers(url), Selection(BINDING), read, self._update, timings)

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
        self.slice = Reflector(provider, export.slice, export.read_endpoints, self._update, self._timings)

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
