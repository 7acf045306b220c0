"""A plain Kubernetes cluster, where a workspace is only an annotation."""

from collections.abc import Sequence

from msgspec.structs import replace

from controllers.model.keys import Key
from controllers.model.kinds import Kind
from controllers.model.objects import Json, Object
from controllers.worlds.kubernetes.client import ApiClient
from controllers.worlds.kubernetes.cluster import ClusterWorld
from controllers.worlds.kubernetes.discovery import discover
from controllers.worlds.kubernetes.resources import Resources
from controllers.worlds.kubernetes.watch import Timings, Watch
from controllers.worlds.world import Changed, Deleted, Emit, Listed, Listing, Selection, WatchEvent


class KubernetesWorld(ClusterWorld):
    def __init__(self, client: ApiClient, timings: Timings | None = None) -> None:
        self.client = client
        self.description = f"context {client.credentials.context} ({client.server})"
        self._resources = Resources(client)
        self._timings = timings

    async def kinds(self) -> Sequence[Kind]:
        return await discover(self._resources)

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
        await Watch(self._resources, selection, placed.emit, timings=self._timings).run()

    async def write_status(self, obj: Object, status: Json, manager: str) -> Object:
        return await self._resources.write_status(obj, status, manager)

    async def patch(self, obj: Object, patch: Json, manager: str) -> Object | None:
        return await self._resources.patch(obj, patch, manager)

    async def home(self) -> Resources:
        return self._resources

    async def beside(self, key: Key) -> Resources:
        return self._resources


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

    def _wanted(self, obj: Object) -> bool:
        return self._workspace in (None, obj.key.workspace)
