"""Objects in memory, under an API server's rules for uids, versions, generations and deletion."""

import asyncio
import itertools
from collections import defaultdict
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from swcctl.model.errors import Conflict, Rejected
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.objects import Json, Object, desired_state, merge_patch, parse_object
from swcctl.model.times import format_time, utc_now
from swcctl.worlds.world import Alive, Changed, Deleted, Emit, Listed, Listing, Selection, World


class MemoryWorld(World):
    """It makes up versions, and a uid where there is none. Those stay out of the objects' bodies, so that
    output is repeatable.
    """

    has_manifests = True

    def __init__(self, known: Sequence[Kind], description: str = "memory") -> None:
        self.description = description
        self._known = known
        self._objects: defaultdict[Kind, dict[Key, Object]] = defaultdict(dict)
        self._watches: list[tuple[Selection, Emit]] = []
        self._versions = itertools.count(1)

    async def kinds(self) -> Sequence[Kind]:
        # An object's own kind has the plural and scope, which the one that was asked for may lack.
        held = (next(reversed(objects)).kind for objects in self._objects.values() if objects)
        return list(dict.fromkeys([*self._known, *held]))

    async def get(self, key: Key) -> Object | None:
        return self._held(key)

    async def list(self, selection: Selection) -> Listing:
        return Listing([obj for obj in self._objects[selection.kind].values() if selection.has(obj)])

    async def watch(self, selection: Selection, emit: Emit) -> None:
        emit(Listed((await self.list(selection)).objects))
        emit(Alive())
        self._watches.append((selection, emit))
        try:
            await asyncio.Event().wait()
        finally:
            self._watches.remove((selection, emit))

    async def write_status(self, obj: Object, status: Json, manager: str) -> Object:
        held = self._unchanged(obj)
        body = held.body() | {"status": status}
        # They described the cluster that the manifest came from, whose writer no longer holds the status.
        body["metadata"].pop("managedFields", None)
        return self._store(held, body)

    async def patch(self, obj: Object, patch: Json, manager: str) -> Object | None:
        held = self._unchanged(obj)
        body = merge_patch(held.body(), {name: value for name, value in patch.items() if name != "status"})
        finalizers = set(body["metadata"].get("finalizers", ()))
        if held.deleting and not finalizers <= set(held.meta.finalizers):
            raise Rejected(f"{obj.key} is being deleted, and can take no new finalizer")
        if held.deleting and held.meta.finalizers and not finalizers:
            self._remove(held)
            return None
        return self._store(held, body)

    def apply(self, manifest: Object, last: Object | None = None) -> None:
        """Create the object, or make it as `manifest` says. `last` is the manifest that this replaces.

        What controllers wrote stays: their finalizers, and the status unless the manifest's own has changed.
        """
        held = self._held(manifest.key)
        if held and _is_another_object(manifest, last, held):
            self._remove(held)
            held = None
        if held is None:
            version = next(self._versions)
            uid = manifest.meta.uid or f"memory-{version}"
            meta = replace(manifest.meta, uid=uid, resource_version=str(version))
            self._publish(None, replace(manifest, meta=meta))
            return
        body, stored = manifest.body(), held.body()
        if body.get("status") == (last.body().get("status") if last else None):
            body = merge_patch(body, {"status": None}) | {
                name: stored[name] for name in stored.keys() & {"status"}
            }
        written = (*manifest.meta.finalizers, *(last.meta.finalizers if last else ()))
        finalizers = [
            *manifest.meta.finalizers,
            *(name for name in held.meta.finalizers if name not in written),
        ]
        body = merge_patch(body, {"metadata": {"finalizers": finalizers or None}})
        if held.deleting and held.meta.finalizers and not finalizers:
            self._remove(held)
        else:
            self._store(replace(held, origin=manifest.origin), body)

    def delete(self, key: Key) -> None:
        held = self._held(key)
        if held and not held.meta.finalizers:
            self._remove(held)
        elif held and not held.deleting:
            self._store(
                held, merge_patch(held.body(), {"metadata": {"deletionTimestamp": format_time(utc_now())}})
            )

    def _held(self, key: Key) -> Object | None:
        return self._objects[key.kind].get(key)

    def _unchanged(self, obj: Object) -> Object:
        held = self._held(obj.key)
        if held is None or held.version != obj.version:
            raise Conflict(f"{obj.key} has changed since it was read")
        return held

    def _store(self, held: Object, body: Json) -> Object:
        metadata = body["metadata"]
        begins_deletion = "deletionTimestamp" in metadata and not held.deleting
        moved = begins_deletion or desired_state(body) != desired_state(held.body())
        metadata["generation"] = max(held.meta.generation + moved, metadata.get("generation", 1))
        obj = parse_object(held.key.kind, msgspec.json.encode(body), held.key.workspace)
        meta = replace(obj.meta, uid=held.meta.uid, resource_version=str(next(self._versions)))
        return self._publish(held, replace(obj, key=held.key, meta=meta, origin=held.origin))

    def _publish(self, before: Object | None, after: Object) -> Object:
        self._objects[after.key.kind][after.key] = after
        for selection, emit in self._watches:
            if selection.has(after):
                emit(Changed(after))
            elif before and selection.has(before):
                emit(Deleted(before))
        return after

    def _remove(self, held: Object) -> None:
        del self._objects[held.key.kind][held.key]
        for selection, emit in self._watches:
            if selection.has(held):
                emit(Deleted(held))


def _is_another_object(manifest: Object, last: Object | None, held: Object) -> bool:
    """A deletion cannot be undone, and a uid cannot be changed: either way the name has been reused."""
    uids = {manifest.meta.uid, last.meta.uid if last else ""} - {""}
    return len(uids) > 1 or (held.deleting and not manifest.deleting)
