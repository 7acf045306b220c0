"""The world on a Kubernetes API server. A workspace is only an annotation there."""

import asyncio
import dataclasses
from abc import abstractmethod
from collections.abc import AsyncIterator, Collection, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import msgspec
from msgspec.structs import replace

from swcctl.model.errors import NotServed, Unavailable
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind, split_api_version
from swcctl.model.objects import Json, Object, parse_object, placed_in
from swcctl.worlds.events import CORE_EVENT, FindsEvents, events_beside
from swcctl.worlds.kubernetes.client import ApiClient
from swcctl.worlds.kubernetes.discovery import Discovered, discover
from swcctl.worlds.kubernetes.errors import Action
from swcctl.worlds.kubernetes.extensions import unless_down
from swcctl.worlds.kubernetes.logs import last_lines
from swcctl.worlds.kubernetes.resources import Resources, media_type
from swcctl.worlds.kubernetes.watch import Timings, Watch
from swcctl.worlds.world import (
    Arriving,
    Changed,
    Deleted,
    Emit,
    Listed,
    Listing,
    Selection,
    WatchEvent,
    World,
)


class _Items(msgspec.Struct):
    items: list[msgspec.Raw] | None = None


class _OpenApi(msgspec.Struct):
    components: dict[str, dict[str, Any]] = {}


class ClusterWorld(World, FindsEvents):
    """What Kubernetes and kcp offer beyond any world: a place for Leases and Events."""

    client: ApiClient
    manifests = "crds"
    """What `swcctl manifests` must print for the controllers' kinds to be served here."""

    @abstractmethod
    async def home(self) -> Resources:
        """Where swcctl keeps objects of its own, such as its Lease."""

    @abstractmethod
    async def beside(self, key: Key) -> Resources:
        """Where the Events of an object are written."""

    def server_for(self, workspace: str) -> str | None:
        """What kubectl needs as `--server` to reach a workspace, if the kubeconfig's will not do."""
        return None

    async def events(self, about: Key) -> Sequence[Object]:
        resources, action = self.directly(about.workspace), Action("list", CORE_EVENT.resource)
        url, _ = resources.query(events_beside(about))
        # A name that no selector can spell is refused, and so has no Events.
        selector = f"involvedObject.kind={about.kind.name},involvedObject.name={about.name}"
        answer = await self.client.request("GET", url, action, params={"fieldSelector": selector})
        items = resources.decode(answer, _Items, action).items or ()
        return [parse_object(CORE_EVENT, bytes(item), about.workspace) for item in items]

    async def spec_fields(self, key: Key) -> Collection[str]:
        """The names under `spec` in the server's schema of an object's kind."""
        resources, kind, action = self.directly(key.workspace), key.kind, Action("get", "the OpenAPI schema")
        path = f"apis/{kind.api_version}" if kind.group else f"api/{kind.version}"
        answer = await self.client.request("GET", f"{resources.base}/openapi/v3/{path}", action)
        schemas = resources.decode(answer, _OpenApi, action).components.get("schemas", {})
        identity = {"group": kind.group, "kind": kind.name, "version": kind.version}
        for schema in schemas.values():
            if identity in schema.get("x-kubernetes-group-version-kind", ()):
                spec = schema.get("properties", {}).get("spec", {})
                # A built-in kind's spec is a schema of its own, and a custom kind's is written in place.
                named = spec.get("allOf", [spec])[0].get("$ref", "").rpartition("/")[2]
                return list(schemas.get(named, spec).get("properties", ()))
        return ()

    def directly(self, workspace: str) -> Resources:
        """A client for a workspace at its own URL, as its users reach it."""
        return Resources(self.client, self.server_for(workspace) or "")

    async def close(self) -> None:
        await self.client.close()


class KubernetesWorld(ClusterWorld):
    def __init__(self, client: ApiClient, timings: Timings | None = None) -> None:
        self.client = client
        self.description = f"context {client.credentials.context} ({client.server})"
        self._resources = Resources(client, guard=self._guard)
        self._timings = timings
        self._early: asyncio.Task[Discovered] | None = None

    @contextmanager
    def discovering(self) -> Iterator[None]:
        """Start discovery now, for the first call of `kinds` to use."""
        early = self._early = asyncio.create_task(discover(self._resources))
        try:
            yield
        finally:
            early.cancel()  # If it has failed unheard, this also keeps asyncio from logging that.

    async def kinds(self) -> Sequence[Kind]:
        early, self._early = self._early, None
        kinds, self.undiscovered = await (early or discover(self._resources))
        return kinds

    async def get(self, key: Key) -> Object | None:
        obj = await self._resources.get(key.kind, key.namespace, key.name)
        return obj if obj and obj.key == key else None

    async def list(self, selection: Selection) -> Listing:
        kind, namespace, name = selection.kind, selection.namespace, selection.name
        if name is not None and (namespace is not None or not kind.namespaced):
            obj = await self._resources.get(kind, namespace or "", name)
            objects = [obj] if obj else []
        else:
            objects = (await self._resources.list(selection)).objects
        return Listing([obj for obj in objects if selection.has(obj)])

    async def watch(self, selection: Selection, emit: Emit) -> None:
        placed = _Placement(selection.workspace, emit)
        resources = dataclasses.replace(self._resources, on_page=placed.emit_page)
        await Watch(resources, selection, placed.emit, timings=self._timings).run()

    async def write_status(self, obj: Object, status: Json, manager: str) -> Object:
        return await self._resources.write_status(obj, status, manager)

    async def patch(self, obj: Object, patch: Json, manager: str) -> Object | None:
        return await self._resources.patch(obj, patch, manager)

    async def apply_child(self, key: Key, body: Json, manager: str, existing: Object | None) -> Object:
        return await self._resources.apply(key, placed_in(key.workspace, body), manager, existing)

    async def delete_child(self, obj: Object) -> None:
        await self._resources.delete(obj)

    async def secret_values(self, key: Key) -> Mapping[str, bytes] | None:
        return await self._resources.secret_values(key)

    async def preview_status(self, obj: Object, status: Json, manager: str) -> Object:
        return await self._resources.write_status(obj, status, manager, dry_run=True)

    async def preview_child(self, key: Key, body: Json, manager: str, existing: Object | None) -> Object:
        return await self._resources.apply(
            key, placed_in(key.workspace, body), manager, existing, dry_run=True
        )

    async def has_outside(self, kind: Kind, namespace: str) -> bool:
        url, action = self._resources.url(kind, ""), Action("list", kind.resource)
        params = {"fieldSelector": f"metadata.namespace!={namespace}", "limit": "1"}
        answer = await self.client.request(
            "GET", url, action, params=params, accept=media_type(kind, listed=True)
        )
        return bool(self._resources.decode(answer, _Items, action).items)

    async def logs(self, key: Key, container: str, *, previous: bool, lines: int) -> str:
        return await last_lines(self._resources, key, container, previous, lines)

    async def home(self) -> Resources:
        return self._resources

    async def beside(self, key: Key) -> Resources:
        return self._resources

    @asynccontextmanager
    async def _guard(self, kind: Kind, action: Action) -> AsyncIterator[None]:
        """Guard a read against an extension server that is down: it is not waited for, and its 404 proves
        nothing.
        """
        try:
            async with unless_down(self._resources, kind, action):
                yield
        except NotServed as error:
            for api_version, why in self.undiscovered.items():
                if split_api_version(api_version)[0] == kind.group:
                    raise Unavailable(str(why)) from error
            raise


class _Placement:
    """Narrows a watch to a workspace, and turns a move between workspaces into a delete and a create."""

    def __init__(self, workspace: str | None, emit: Emit) -> None:
        self._workspace = workspace
        self._emit = emit
        self._keys: dict[tuple[str, str], Key] = {}
        """The key under which each namespace and name was last emitted."""

    def emit(self, event: WatchEvent) -> None:
        if isinstance(event, Listed):
            objects = [obj for obj in event.objects if self._wanted(obj)]
            self._keys = {(obj.key.namespace, obj.key.name): obj.key for obj in objects}
            self._emit(Listed(objects))
        elif isinstance(event, Changed | Deleted):
            obj = event.object
            place = (obj.key.namespace, obj.key.name)
            before = self._keys.pop(place, None)
            stays = isinstance(event, Changed) and self._wanted(obj)
            if before and not (stays and before == obj.key):
                self._emit(Deleted(replace(obj, key=before)))
            if stays:
                self._keys[place] = obj.key
                self._emit(event)
        else:
            self._emit(event)

    def emit_page(self, objects: Sequence[Object]) -> None:
        self._emit(Arriving([obj for obj in objects if self._wanted(obj)]))

    def _wanted(self, obj: Object) -> bool:
        return self._workspace in (None, obj.key.workspace)
