"""An APIExport's endpoints, one for each shard, and the workspaces that are bound behind each."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import NamedTuple, TypeVar

from swcctl.model.errors import Forbidden, NotServed, ShardUnavailable, Unavailable, WorldError
from swcctl.model.keys import PATH_ANNOTATION, ROOT
from swcctl.model.kinds import Kind
from swcctl.model.objects import Object, Shape
from swcctl.worlds.kcp.server import BINDING, ROOT_SHARD, SLICE, placed
from swcctl.worlds.kcp.shards import Shards, outage
from swcctl.worlds.kcp.shared_informers import SingleFlight
from swcctl.worlds.kubernetes.errors import NotFound
from swcctl.worlds.kubernetes.resources import Resources
from swcctl.worlds.world import Listing, Selection

T = TypeVar("T")

EXPORT_UNREADABLE = (Forbidden, NotFound, NotServed)
"""The errors from reading an export as someone other than its provider, or in the wrong workspace."""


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


class _Schema(Shape, frozen=True):
    name: str = ""


class _Resource(Shape, frozen=True):
    group: str = ""
    resource: str = ""
    schema: _Schema = _Schema()


class _BindingStatus(Shape, frozen=True):
    bound_resources: frozenset[_Resource] = frozenset()


class _Binding(Shape, frozen=True):
    spec: _BindingSpec = _BindingSpec()
    status: _BindingStatus = _BindingStatus()


class Consumer(NamedTuple):
    endpoint: str
    cluster: str
    path: str
    """The workspace's path. Empty while it is not known."""
    takes_events: bool
    resources: frozenset[_Resource]

    def schema_for(self, kind: Kind) -> str | None:
        """The name of the APIResourceSchema that it has bound for a kind, if it has bound the kind."""
        bound = (each for each in self.resources if (each.group, each.resource) == (kind.group, kind.plural))
        return next((each.schema.name for each in bound), None)


def advertised_endpoints(endpoint_slice: Object) -> list[str]:
    return [each.url for each in endpoint_slice.read(_Slice).status.endpoints if each.url]


def read_consumer(endpoint: str, binding: Object) -> Consumer:
    read = binding.read(_Binding)
    takes_events = _Claim("events", "Accepted") in read.spec.permission_claims
    path = binding.meta.annotations.get(PATH_ANNOTATION, "")
    return Consumer(endpoint, binding.key.workspace, path, takes_events, read.status.bound_resources)


def doubted(error: WorldError, kind: Kind, consumers: Iterable[Consumer]) -> WorldError:
    """Turn a 404 for a bound kind into Unavailable. An endpoint answers so while kcp starts."""
    if isinstance(error, NotServed) and any(each.schema_for(kind) is not None for each in consumers):
        return Unavailable(f"{error} at present, though it is bound")
    return error


def for_all_consumers(selection: Selection) -> Selection:
    """The selection without namespace or name.

    An endpoint refuses the first and finds nothing for the second.
    """
    return Selection(selection.kind, labels=selection.labels)


class Bindings(NamedTuple):
    consumers: list[Consumer]
    unanswered: dict[str, ShardUnavailable]
    """Why the consumers behind some endpoints are unknown."""


class Export:
    def __init__(self, shards: Shards, workspace: str, name: str) -> None:
        self.shards, self.server, self.workspace, self.name = shards, shards.server, workspace, name
        self.shard = ROOT_SHARD if workspace == ROOT else None
        """The name of the provider's shard, once that is known."""
        self.slice = Selection(SLICE, name=name)
        self.known: dict[str, Consumer] = {}
        """The consumers as last seen, by path."""
        self.endpoints = SingleFlight(self._endpoints)
        """Fetches the export's endpoints, or None if there is no slice."""
        self.bindings = SingleFlight(self._bindings)
        """Fetches the export's bindings, or None if there is no slice."""

    def __str__(self) -> str:
        return f"APIExport {self.name} in {self.workspace}"

    def resources(self, consumer: Consumer) -> Resources:
        return self.server.consumer(consumer.endpoint, consumer.cluster, consumer.path)

    async def ask(self, consumer: Consumer, kind: Kind, request: Callable[[Resources], Awaitable[T]]) -> T:
        try:
            return await self.shards.ask_endpoint(
                consumer.endpoint, partial(request, self.resources(consumer))
            )
        except NotServed as error:
            raise doubted(error, kind, [consumer]) from None

    async def listing(self, selection: Selection) -> Listing | None:
        """List the objects of every consumer on a shard that answers. None if there is no slice."""
        bindings = await self.bindings()
        if bindings is None:
            return None
        consumers = bindings.consumers
        paths = {each.cluster: each.path for each in consumers}
        batches, unanswered = await self._from_each(
            {each.endpoint for each in consumers}, partial(self._objects, selection, consumers)
        )
        outages = (bindings.unanswered | unanswered).values()
        gaps: dict[str, WorldError] = {f"shard {error.shard}": error for error in outages}
        objects = []
        for obj in (obj for batch in batches.values() for obj in batch or ()):
            cluster = obj.key.workspace
            if path := paths.get(cluster):
                objects.append(placed(obj, path))
            elif cluster in paths:
                gaps[cluster] = Unavailable(f"the path of the logical cluster {cluster} is not known yet")
        served = (each for each in consumers if batches.get(each.endpoint) is not None)
        covered = frozenset(each.path for each in served if each.path)
        return Listing([obj for obj in objects if selection.has(obj)], covered, gaps)

    async def _endpoints(self) -> list[str] | None:
        # A list, unlike a get, tells a missing slice from a missing workspace.
        listing = partial(self.server.workspace(self.workspace).list, self.slice)
        if not (found := (await self.shards.ask_workspace(self.workspace, self.shard, listing)).objects):
            return None
        urls = advertised_endpoints(found[0])
        await self.shards.find_tunnel(urls, self.workspace)
        endpoints = list(dict.fromkeys(map(self.shards.reachable, urls)))
        self.shards.advertised.update(endpoints)
        return endpoints

    async def _bindings(self) -> Bindings | None:
        endpoints = await self.endpoints()
        if endpoints is None:
            return None
        batches, unanswered = await self._from_each(endpoints, self._consumers_at)
        consumers = [each for batch in batches.values() for each in batch]
        remembered = [each for each in self.known.values() if each.endpoint in unanswered]
        self.known = {each.path: each for each in (*remembered, *consumers) if each.path}
        return Bindings(consumers, unanswered)

    async def _from_each(
        self, endpoints: Iterable[str], ask: Callable[[str], Awaitable[T]]
    ) -> tuple[dict[str, T], dict[str, ShardUnavailable]]:
        """Answers and errors by endpoint. A refusal is raised, unless another shard has answered."""
        answers, errors = dict[str, T](), dict[str, WorldError]()

        async def answer(url: str) -> None:
            try:
                answers[url] = await self.shards.ask_endpoint(url, partial(ask, url))
            except WorldError as error:
                errors[url] = error

        await asyncio.gather(*map(answer, endpoints))
        refusals = [error for error in errors.values() if isinstance(error, EXPORT_UNREADABLE)]
        if refusals and not answers:
            raise refusals[0]
        await asyncio.gather(*map(self.shards.look_into, errors))
        # A shard that is starting refuses what the others allow.
        outages = {url: outage(self.shards.name_at(url), errors[url]) for url in sorted(errors)}
        return answers, {url: each for url, each in outages.items() if not self.shards.is_removed(url)}

    async def _consumers_at(self, endpoint: str) -> list[Consumer]:
        bindings = await self.server.consumers(endpoint).list(Selection(BINDING))
        return [
            each if each.path else each._replace(path=await self.server.path_of(each.cluster) or "")
            for each in (read_consumer(endpoint, binding) for binding in bindings.objects)
        ]

    async def _objects(
        self, selection: Selection, consumers: list[Consumer], endpoint: str
    ) -> list[Object] | None:
        try:
            return (await self.server.consumers(endpoint).list(for_all_consumers(selection))).objects
        except NotServed as error:
            here = (each for each in consumers if each.endpoint == endpoint)
            if (fault := doubted(error, selection.kind, here)) is error:
                return None
            raise fault from error
