"""kcp's shards: what each is called, where it is reached, and whether it answers."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable
from contextlib import suppress
from functools import partial
from typing import TypeVar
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
from swcctl.model.tasks import timeout_if
from swcctl.worlds.kcp.server import ROOT_SHARD, SHARD, Server
from swcctl.worlds.kcp.shared_informers import Reflector, SharedInformer, SingleFlight
from swcctl.worlds.kubernetes.errors import Action
from swcctl.worlds.kubernetes.watch import Timings
from swcctl.worlds.world import Selection

T = TypeVar("T")

_RECHECK = 0.25
"""How long a request to a shard that was down waits to hear that it is back."""


class _ShardSpec(Shape, frozen=True):
    base_url: str = msgspec.field(default="", name="baseURL")
    virtual_workspace_url: str = msgspec.field(default="", name="virtualWorkspaceURL")


class _Shard(Shape, frozen=True):
    spec: _ShardSpec = _ShardSpec()


class _ServerAddress(Shape, frozen=True):
    server_address: str = ""


class _ApiVersions(Shape, frozen=True):
    addresses: tuple[_ServerAddress, ...] = msgspec.field(default=(), name="serverAddressByClientCIDRs")


class Shards:
    def __init__(self, server: Server, chosen: Collection[str] = ()) -> None:
        """`chosen` are the shards that the user named. With any, the Shard objects must be readable."""
        self.server, self._chosen = server, chosen
        self.registered: dict[str, str] = {}
        """Each shard's URL by its name, as last read. Empty for a user who may not list Shards."""
        self.learn_names = SingleFlight(self._learn_names)
        self._names: dict[str, str] = {}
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
            self._names[url] = next(named, urlsplit(url).netloc)
        return self._names[url]

    async def require_chosen(self) -> None:
        await self.learn_names()
        for name in self._chosen:
            if name not in self.registered:
                hint = did_you_mean(name, self.registered) or f"; choose from {', '.join(self.registered)}"
                raise InputError(f"--shard: no shard is called {name!r}{hint}")

    async def _learn_names(self) -> None:
        """Names are a nicety, unless the user chose shards by them."""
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
        self.registered, self._names = dict(shards), {}

    def is_removed(self, url: str) -> bool:
        """Ask this of an endpoint that is down. A slice goes on listing a shard that has been deleted."""
        return bool(self.registered) and self.name_at(url) not in self.registered

    # Addresses

    def reachable(self, url: str) -> str:
        """A shard that advertises loopback, and is the kubeconfig's server, is reached as that is."""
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
        origin = "/".join(url.split("/", 3)[:3])
        try:
            return await self._unless_down(origin, origin, "it", request)
        except _Down as down:
            raise ShardUnavailable(await self.look_up_name(url), down) from None

    async def ask_workspace(self, path: str, shard: str | None, request: Callable[[], Awaitable[T]]) -> T:
        """As `ask_endpoint`, for a request that goes to the kubeconfig's server."""
        try:
            return await self._unless_down(shard or path, self.server.url(path), f"workspace {path}", request)
        except _Down as down:
            raise ShardUnavailable(shard or f"of {path}", down) from None

    async def look_up_name(self, url: str) -> str:
        if self.name_at(url) not in self.registered:
            with suppress(WorldError):
                await self.learn_names()
        return self.name_at(url)

    async def _unless_down(self, place: str, url: str, what: str, request: Callable[[], Awaitable[T]]) -> T:
        """Requests to a place that is down fail at once, or they would soon hold every worker."""

        async def problem() -> WorldError | None:
            if place not in self._probes:
                self._probes[place] = asyncio.create_task(self._probe(place, url, what))
            return await asyncio.shield(self._probes[place])

        if place in self._down and place not in self._probes:
            with suppress(TimeoutError):
                await asyncio.wait_for(problem(), _RECHECK)
        if place not in self._down:
            try:
                async with timeout_if(problem, after=self.server.client.timeouts.suspicious):
                    return await request()
            except TimeoutError:
                pass
            except Unavailable:
                if not await problem():
                    raise
        raise _Down(self._down.get(place, "it did not answer in time"))

    async def _probe(self, place: str, url: str, what: str) -> WorldError | None:
        client = self.server.client
        try:
            await client.get_once(f"{url}/version", Action("reach", what), silence=client.timeouts.probe)
        except WorldError as error:
            # A shard answers 429 for a workspace that is on another shard, and does so for ever.
            is_busy = isinstance(error, Throttled) and "/clusters/" not in url
            if isinstance(error, Unavailable) and not is_busy:
                self._down[place] = error
                return error
        finally:
            del self._probes[place]
        self._down.pop(place, None)
        return None


class ShardInformer(SharedInformer):
    """Keeps `Shards.registered` current, for a user who may watch Shards."""

    def __init__(self, shards: Shards, timings: Timings) -> None:
        super().__init__()
        self._shards, self._timings = shards, timings

    def _start(self) -> None:
        root = self._shards.server.workspace(ROOT)
        self._reflector = Reflector(root, Selection(SHARD), _read_shard, self._update, self._timings)

    def _stop(self) -> None:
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


def outage(shard: str, error: WorldError) -> ShardUnavailable:
    return error if isinstance(error, ShardUnavailable) else ShardUnavailable(shard, error)


class _Down(Exception):
    """The caller names the shard."""


def _is_on_loopback(url: str) -> bool:
    return Address(urlsplit(url).hostname or "").is_loopback


def _is_among(addresses: Collection[str], address: str) -> bool:
    """By port, since a server may give loopback in one place and its own host's address in another."""
    return not addresses or address.rpartition(":")[2] in {each.rpartition(":")[2] for each in addresses}
