"""kcp's shards: what each is called, where it is reached, and whether it answers."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar
from urllib.parse import urlsplit

import msgspec

from swcctl.model.errors import (
    Forbidden,
    InputError,
    ShardUnavailable,
    Throttled,
    Unavailable,
    WorldError,
    did_you_mean,
)
from swcctl.model.hosts import Address
from swcctl.model.keys import ROOT
from swcctl.model.objects import Object, Shape
from swcctl.model.tasks import Work, supervise, timeout_if
from swcctl.worlds.kcp.server import EVERY_CLUSTER, ROOT_SHARD, SHARD, Server
from swcctl.worlds.kcp.shared_informers import Reflector, SharedInformer, SingleFlight
from swcctl.worlds.kubernetes.errors import Action
from swcctl.worlds.kubernetes.resources import Resources
from swcctl.worlds.kubernetes.watch import Timings
from swcctl.worlds.world import Selection

log = logging.getLogger(__name__)
T = TypeVar("T")

_RECHECK = 0.25
"""How long a request to a shard that was down waits to hear that it is back."""
_TOO_SLOW = "it did not answer in time"


class _ShardSpec(Shape, frozen=True):
    base_url: str = msgspec.field(default="", name="baseURL")
    virtual_workspace_url: str = msgspec.field(default="", name="virtualWorkspaceURL")


class _Shard(Shape, frozen=True):
    spec: _ShardSpec = _ShardSpec()


class _ServerAddress(Shape, frozen=True):
    server_address: str = ""


class _ApiVersions(Shape, frozen=True):
    addresses: tuple[_ServerAddress, ...] = msgspec.field(default=(), name="serverAddressByClientCIDRs")


class _Place(NamedTuple):
    """Where to ask whether a shard answers."""

    name: str
    url: str
    what: str

    @classmethod
    def at(cls, endpoint: str) -> "_Place":
        origin = "/".join(endpoint.split("/", 3)[:3])
        return cls(origin, origin, "it")


class Shards:
    def __init__(self, server: Server, chosen: Collection[str] = ()) -> None:
        """`chosen` are the shards that the user named. With any, the Shard objects must be readable."""
        self.server, self._chosen = server, chosen
        self.registered: dict[str, str] = {}
        """Each shard's URL by its name, as last read. Empty for a user who may not list Shards."""
        self._unconfirmed: list[str] = []
        """The chosen shards that could not be checked at the start, and have not been seen since."""
        self.learn_names = SingleFlight(self._learn_names)
        self._names: dict[str, str] = {}
        self._known_as: dict[str, str] = {}
        """The last Shard that each endpoint matched, which may since have moved or gone."""
        self.advertised: set[str] = set()
        """Every endpoint that a slice has listed."""
        self._orphans: set[str] = set()
        self.failed_at: dict[str, float] = {}
        """When a watch last found each shard down, by the shard's name."""
        self.streamed_at: dict[str, float] = {}
        """When a watch last heard from each shard."""
        self._tunnelled: Callable[[str], bool] | None = None
        self._down: dict[str, WorldError] = {}
        self._probes: dict[str, asyncio.Task[WorldError | None]] = {}

    # Names

    def name_at(self, url: str) -> str:
        """The name of the shard that serves an endpoint, or its address if no name is known."""
        if url not in self._names:
            named = (
                name for name, its in self.registered.items() if may_share_a_shard(self.reachable(its), url)
            )
            if name := next(named, None):
                self._known_as[url] = name
            self._names[url] = self._known_as.get(url, urlsplit(url).netloc)
        return self._names[url]

    async def require_chosen(self) -> None:
        """Check that the chosen shards exist.

        If root's shard is down, the check is put off and reports through `misspellings`.
        """
        try:
            await self.learn_names()
        except ShardUnavailable:
            self._unconfirmed = list(self._chosen)
            return
        for name in self._chosen:
            if name not in self.registered:
                raise InputError(self._no_such_shard(name))

    def misspellings(self) -> list[str]:
        return list(map(self._no_such_shard, self._unconfirmed)) if self.registered else []

    def _no_such_shard(self, name: str) -> str:
        hint = did_you_mean(name, self.registered) or f"; choose from {', '.join(self.registered)}"
        return f"--shard: no shard is called {name!r}{hint}"

    async def _learn_names(self) -> None:
        """List the Shards for their names. A failure matters only if the user chose shards by name."""
        listing = partial(self.server.workspace(ROOT).list, Selection(SHARD))
        try:
            found = await self.ask_workspace(ROOT, ROOT_SHARD, listing)
        except WorldError as error:
            if not self._chosen:
                return
            if isinstance(error, Forbidden):
                advice = "--shard needs the role that `swcctl manifests kcp --for root` prints"
                raise Forbidden(f"{advice}: {error}", "list") from error
            raise
        self.register(map(_read_shard, found.objects))

    def register(self, shards: Iterable[tuple[str, str]]) -> None:
        is_first, self.registered, self._names = not self.registered, dict(shards), {}
        self._unconfirmed = [name for name in self._unconfirmed if name not in self.registered]
        for complaint in self.misspellings() if is_first else ():
            log.error("%s", complaint)

    def is_removed(self, url: str) -> bool:
        """Whether a down endpoint's Shard has been deleted. A slice goes on listing such a shard."""
        is_unregistered = bool(self.registered) and self.name_at(url) not in self.registered
        return is_unregistered and (url in self._known_as or url in self._orphans)

    async def look_into(self, url: str) -> None:
        """Prepare `is_removed` for an endpoint that is down, and may never have matched a Shard.

        It could be the former address of any Shard that has no endpoint, so it is an orphan only if all of
        those answer.
        """
        await self.look_up_name(url)
        if self.registered and url not in self._known_as:
            placed = set(map(_Place.at, self.advertised))
            unplaced = {_Place.at(self.reachable(each)) for each in self.registered.values()} - placed
            own, *others = await asyncio.gather(*map(self._problem, [_Place.at(url), *unplaced]))
            if own and not any(others):
                self._orphans.add(url)

    # Addresses

    def reachable(self, url: str) -> str:
        """The URL at which to reach a shard.

        If it advertises loopback and is the kubeconfig's server, use that address.
        """
        parts, ours = urlsplit(url.rstrip("/")), urlsplit(self.server.base)
        if self._tunnelled and _is_on_loopback(url) and self._tunnelled(parts.netloc):
            parts = parts._replace(scheme=ours.scheme, netloc=ours.netloc)
        return parts.geturl()

    async def find_tunnel(self, urls: Collection[str], workspace: str) -> None:
        """Prepare `reachable` for the endpoints that the kubeconfig's server has listed in `workspace`."""
        ours = urlsplit(self.server.base).netloc
        if self._tunnelled or not any(_is_on_loopback(url) and urlsplit(url).netloc != ours for url in urls):
            return
        if await self.server.is_front_proxy():
            self._tunnelled = lambda _: False
            return
        resources, action = self.server.workspace(workspace), Action("discover", "API groups")
        answer = await self.server.client.request("GET", f"{resources.base}/api", action)
        own = {each.server_address for each in resources.decode(answer, _ApiVersions, action).addresses}
        self._tunnelled = partial(_is_among, own)

    # Requests

    async def ask_endpoint(self, url: str, request: Callable[[], Awaitable[T]]) -> T:
        """Make a request. Raises ShardUnavailable, within seconds, if the endpoint's shard is down."""
        try:
            return await self._unless_down(_Place.at(url), request)
        except _Down as down:
            raise ShardUnavailable(await self.look_up_name(url), down) from None

    async def ask_workspace(self, path: str, shard: str | None, request: Callable[[], Awaitable[T]]) -> T:
        """As `ask_endpoint`, for a request that goes to the kubeconfig's server."""
        try:
            return await self._unless_down(self._place_of(path, shard), request)
        except _Down as down:
            raise ShardUnavailable(name_for(path, shard), down) from None

    def watching_endpoint(self, url: str, cluster: str = EVERY_CLUSTER) -> Resources:
        """A client for watching an endpoint, whose lists give up on a silent shard within seconds."""

        @asynccontextmanager
        async def guard(*_: object) -> AsyncIterator[None]:
            try:
                async with self._unless_silent(_Place.at(url)):
                    yield
            except Unavailable:
                if self.registered:
                    await self.look_into(url)
                raise

        return replace(self.server.consumers(url, cluster), guard=guard)

    def watching_workspace(self, path: str, shard: str | None) -> Resources:
        """As `watching_endpoint`, for a watch that goes to the kubeconfig's server."""
        place = self._place_of(path, shard)
        return replace(self.server.workspace(path), guard=lambda *_: self._unless_silent(place))

    async def look_up_name(self, url: str) -> str:
        if self.name_at(url) not in self.registered:
            with suppress(WorldError):
                await self.learn_names()
        return self.name_at(url)

    def _place_of(self, path: str, shard: str | None) -> _Place:
        return _Place(shard or path, self.server.url(path), f"workspace {path}")

    async def _unless_down(self, place: _Place, request: Callable[[], Awaitable[T]]) -> T:
        """Make the request, but fail at once if the place is down.

        Otherwise such requests would hold every worker.
        """
        if place.name in self._down and place.name not in self._probes:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._problem(place), _RECHECK)
        if place.name not in self._down:
            try:
                async with self._timeout_if_down(place):
                    return await request()
            except TimeoutError:
                pass
            except Unavailable:
                if not await self._problem(place):
                    raise
        raise _Down(self._down.get(place.name, _TOO_SLOW))

    @asynccontextmanager
    async def _unless_silent(self, place: _Place) -> AsyncIterator[None]:
        """Time out a request if the place turns out to be down.

        It is always tried, since a watch holds no worker.
        """
        try:
            async with self._timeout_if_down(place):
                yield
        except TimeoutError:
            raise Unavailable(str(self._down.get(place.name, _TOO_SLOW))) from None

    def _timeout_if_down(self, place: _Place) -> AbstractAsyncContextManager[None]:
        return timeout_if(partial(self._problem, place), after=self.server.client.timeouts.suspicious)

    async def _problem(self, place: _Place) -> WorldError | None:
        if place.name not in self._probes:
            self._probes[place.name] = asyncio.create_task(self._probe(place))
        return await asyncio.shield(self._probes[place.name])

    async def _probe(self, place: _Place) -> WorldError | None:
        client, action = self.server.client, Action("reach", place.what)
        try:
            await client.get_once(f"{place.url}/version", action, silence=client.timeouts.probe)
        except WorldError as error:
            # A shard answers 429 for a workspace that is on another shard, and does so for ever.
            is_busy = isinstance(error, Throttled) and "/clusters/" not in place.url
            if isinstance(error, Unavailable) and not is_busy:
                self._down[place.name] = error
                return error
        finally:
            del self._probes[place.name]
        self._down.pop(place.name, None)
        return None


class ShardInformer(SharedInformer):
    """Keeps `Shards.registered` current, for a user who may watch Shards."""

    def __init__(self, shards: Shards, timings: Timings, locate_provider: Work) -> None:
        """`locate_provider` is run at the start, since it may be too late for that in an outage."""
        super().__init__()
        self._shards, self._timings, self._locate_provider = shards, timings, locate_provider

    def _start(self) -> None:
        root = self._shards.server.workspace(ROOT)
        self._reflector = Reflector(root, Selection(SHARD), _read_shard, self._update, self._timings)
        self._locating = supervise("search for the provider's shard", self._locate_provider)

    def _stop(self) -> None:
        self._locating.cancel()
        self._reflector.stop()

    def _update(self) -> None:
        found = dict(self._reflector.items.values())
        if self._reflector.listed and not self._reflector.error and found != self._shards.registered:
            self._shards.register(found.items())
            self._notify()


def _read_shard(shard: Object) -> tuple[str, str]:
    spec = shard.read(_Shard).spec
    return shard.key.name, spec.virtual_workspace_url or spec.base_url


def may_share_a_shard(endpoint: str | None, other: str) -> bool:
    return endpoint is None or urlsplit(endpoint).netloc == urlsplit(other).netloc


def name_for(path: str, shard: str | None) -> str:
    """What to call a workspace's shard, whose name may not be known."""
    return shard or f"of {path}"


def outage(shard: str, error: WorldError) -> ShardUnavailable:
    return error if isinstance(error, ShardUnavailable) else ShardUnavailable(shard, error)


class _Down(Exception):
    """A shard is down. The caller adds the shard's name."""


def _is_on_loopback(url: str) -> bool:
    return Address(urlsplit(url).hostname or "").is_loopback


def _is_among(addresses: Collection[str], address: str) -> bool:
    """Whether the address is one of these, by port alone: a server may give loopback in one place and its
    host's address in another.
    """
    return not addresses or address.rpartition(":")[2] in {each.rpartition(":")[2] for each in addresses}
