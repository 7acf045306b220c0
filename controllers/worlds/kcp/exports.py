"""An APIExport as its provider sees it: endpoints, and the workspaces that are bound behind each."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import NamedTuple, TypeVar

from controllers.model.errors import Forbidden, NotServed, Unavailable, WorldError
from controllers.model.keys import PATH_ANNOTATION
from controllers.model.kinds import Kind
from controllers.model.objects import Object, Shape
from controllers.worlds.kcp.kinds import BINDING, SLICE
from controllers.worlds.kcp.server import Server, placed
from controllers.worlds.kcp.sharing import Question
from controllers.worlds.kubernetes.errors import NotFound
from controllers.worlds.kubernetes.resources import Resources
from controllers.worlds.world import Listing, Selection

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
        self.endpoints = Question(self._endpoints)
        """None if there is no slice."""
        self.consumers = Question(self._consumers)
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
