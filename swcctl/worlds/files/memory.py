"""Objects in memory, under an API server's rules for uids, versions, generations and deletion."""

import asyncio
import itertools
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime

import msgspec
from msgspec.structs import replace

from swcctl.model.annotations import ONCE
from swcctl.model.built_in import with_short_names
from swcctl.model.errors import Conflict, Rejected
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind, split_api_version
from swcctl.model.objects import (
    SECRET,
    Json,
    Object,
    desired_state,
    field_problem,
    merge_patch,
    parse_object,
    placed_in,
    without_nulls,
)
from swcctl.model.ownership import ORPHAN
from swcctl.model.secrets import Sealed, without_string_data
from swcctl.model.times import format_time, utc_now
from swcctl.worlds.files.applying import applied, writers_of_conditions
from swcctl.worlds.world import Alive, Changed, Deleted, Emit, Listed, Listing, Selection, World


class MemoryWorld(World):
    """A world in memory.

    It makes up versions, and a uid where there is none. Those stay out of the objects' bodies, so that output
    is repeatable. Only an applied child has its uid in its body.
    """

    has_manifests = True

    def __init__(
        self, known: Sequence[Kind], description: str = "memory", clock: Callable[[], datetime] = utc_now
    ) -> None:
        self.description = description
        self.clock = clock
        self._known = known
        self._objects: defaultdict[Kind, dict[Key, Object]] = defaultdict(dict)
        self._watches: list[tuple[Selection, Emit]] = []
        self._versions = itertools.count(1)
        self._sealed: dict[Key, Sealed] = {}
        self._last_applied: dict[Key, dict[str, Object]] = {}
        """What each manager last applied to a child."""
        self._dependents: defaultdict[str, dict[Key, None]] = defaultdict(dict)
        """The applied children, by their owner's uid."""

    async def kinds(self) -> Sequence[Kind]:
        # An object's own kind has the plural and scope, which the one that was asked for may lack.
        held = (next(reversed(objects)).kind for objects in self._objects.values() if objects)
        return [with_short_names(kind) for kind in dict.fromkeys([*self._known, *held])]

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
        body = self._whole(held) | {"status": status}
        # They described the cluster that the manifest came from, whose writer no longer holds the status.
        body["metadata"].pop("managedFields", None)
        if entries := writers_of_conditions(held, status, manager, format_time(self.clock())):
            body["metadata"]["managedFields"] = entries
        return self._store(held, body)

    async def patch(self, obj: Object, patch: Json, manager: str) -> Object | None:
        held = self._unchanged(obj)
        body = merge_patch(
            self._whole(held), {name: each for name, each in patch.items() if name != "status"}
        )
        if held.key.kind == SECRET and "stringData" in body:
            body = without_string_data(body, held.key.in_full)
        finalizers = set(body["metadata"].get("finalizers", ()))
        if held.deleting and not finalizers <= set(held.meta.finalizers):
            raise Rejected(f"{obj.key} is being deleted, and can take no new finalizer")
        if held.deleting and held.meta.finalizers and not finalizers - {ORPHAN}:
            self._remove(held)
            return None
        return self._store(held, body)

    async def apply_child(self, key: Key, body: Json, manager: str, existing: Object | None) -> Object:
        held = self._held(key)
        if (held and held.meta.uid) != (existing and existing.meta.uid):
            raise Conflict(f"{key.in_full} {'has gone or been replaced' if existing else 'already exists'}")
        body = without_nulls(placed_in(key.workspace, body))
        body.pop("status", None)
        if key.kind == SECRET:
            body = without_string_data(body, key.in_full)
        try:
            wanted = _parsed(key, body)
        except msgspec.ValidationError as error:
            raise Rejected(f"{key.in_full} is invalid: {field_problem(error)}") from error
        by_manager = self._last_applied.setdefault(key, {})
        last, by_manager[manager] = by_manager.get(manager), wanted
        child = self._merge(held, body, last) if held else self._create(key, body)
        # The owners of a patched manifest may just be in other files.
        if _owners(wanted):
            for owner in _owners(child):
                self._dependents[owner["uid"]][key] = None
            self._collect(child)
        return child

    async def delete_child(self, obj: Object) -> None:
        held = self._held(obj.key)
        if held and held.meta.uid != obj.meta.uid:
            raise Conflict(f"{obj.key.in_full} has been replaced")
        self.delete(obj.key)

    async def secret_values(self, key: Key) -> Mapping[str, bytes] | None:
        if self._held(key) is None:
            return None
        return self._sealed[key].values(key.in_full) if key in self._sealed else {}

    def apply(self, manifest: Object, last: Object | None = None) -> None:
        """Create the object, or make it as `manifest` says. `last` is the manifest that this replaces.

        Controllers' finalizers and records stay, and so does the status unless the manifest's has changed.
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
        body, stored = _unsealed(manifest), held.body()
        if body.get("status") == (last.body().get("status") if last else None):
            body = merge_patch(body, {"status": None}) | {
                name: stored[name] for name in stored.keys() & {"status"}
            }
        written = (*manifest.meta.finalizers, *(last.meta.finalizers if last else ()))
        finalizers = [
            *manifest.meta.finalizers,
            *(name for name in held.meta.finalizers if name not in written),
        ]
        done = {name: text for name, text in held.meta.annotations.items() if name.startswith(ONCE)}
        kept = {"finalizers": finalizers or None} | ({"annotations": done} if done else {})
        body = merge_patch(body, {"metadata": kept})
        if held.deleting and held.meta.finalizers and not finalizers:
            self._remove(held)
        else:
            self._store(replace(held, origin=manifest.origin), body)

    def delete(self, key: Key) -> None:
        held = self._held(key)
        if held and not held.meta.finalizers:
            self._remove(held)
        elif held and not held.deleting:
            deleted = {"metadata": {"deletionTimestamp": format_time(self.clock())}}
            self._store(held, merge_patch(self._whole(held), deleted))

    def delete_orphaning(self, key: Key) -> None:
        """As `kubectl delete --cascade=orphan`. Its finalizer stays for as long as any other does."""
        if (held := self._held(key)) is None:
            return
        for child in filter(None, map(self._held, self._dependents.pop(held.meta.uid, ()))):
            others = [each for each in _owners(child) if each["uid"] != held.meta.uid]
            self._store(
                child, merge_patch(self._whole(child), {"metadata": {"ownerReferences": others or None}})
            )
        if held.meta.finalizers and not held.deleting:
            finalizers = {"finalizers": [*held.meta.finalizers, ORPHAN]}
            self._store(held, merge_patch(self._whole(held), {"metadata": finalizers}))
        self.delete(key)

    def _held(self, key: Key) -> Object | None:
        return self._objects[key.kind].get(key)

    def _whole(self, held: Object) -> Json:
        return _unsealed(replace(held, sealed=self._sealed.get(held.key)))

    def _create(self, key: Key, body: Json) -> Object:
        version = next(self._versions)
        made = {"uid": f"memory-{version}", "creationTimestamp": format_time(self.clock()), "generation": 1}
        obj = _parsed(key, merge_patch(body, {"metadata": made}))
        return self._publish(None, replace(obj, meta=replace(obj.meta, resource_version=str(version))))

    def _merge(self, held: Object, body: Json, last: Object | None) -> Object:
        live = self._whole(held)
        if held.key.kind == SECRET:
            live = without_string_data(live, held.key.in_full)
        merged = applied(live, body, last and _unsealed(last))
        # Parsed, since that takes some annotations from a Secret.
        if _unsealed(_parsed(held.key, merged)) == live:
            return held
        return self._store(held, merge_patch(merged, {"metadata": {"managedFields": None}}))

    def _collect(self, child: Object) -> None:
        """As the garbage collector does, delete an object whose owners have all gone."""
        owners = _owners(child)
        if owners and not any(self._has_owner(child.key, owner) for owner in owners):
            self.delete(child.key)

    def _has_owner(self, child: Key, reference: Json) -> bool:
        kind = Kind(split_api_version(reference.get("apiVersion", ""))[0], reference.get("kind", ""), "")
        places = (
            Key(kind, reference.get("name", ""), child.workspace, each) for each in (child.namespace, "")
        )
        return any(owner and owner.meta.uid == reference["uid"] for owner in map(self._held, places))

    def _unchanged(self, obj: Object) -> Object:
        held = self._held(obj.key)
        if held is None or held.version != obj.version:
            raise Conflict(f"{obj.key} has changed since it was read")
        return held

    def _store(self, held: Object, body: Json) -> Object:
        metadata = body["metadata"]
        begins_deletion = "deletionTimestamp" in metadata and not held.deleting
        moved = begins_deletion or desired_state(body) != desired_state(self._whole(held))
        metadata["generation"] = max(held.meta.generation + moved, metadata.get("generation", 1))
        obj = _parsed(held.key, body)
        meta = replace(obj.meta, uid=held.meta.uid, resource_version=str(next(self._versions)))
        return self._publish(held, replace(obj, meta=meta, origin=held.origin))

    def _publish(self, before: Object | None, after: Object) -> Object:
        self._sealed.pop(after.key, None)
        if after.sealed:
            self._sealed[after.key], after = after.sealed, replace(after, sealed=None)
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
        self._sealed.pop(held.key, None)
        if self._last_applied.pop(held.key, None):
            for owner in _owners(held):
                self._dependents.get(owner["uid"], {}).pop(held.key, None)
        for key in self._dependents.pop(held.meta.uid, ()):
            if child := self._held(key):
                self._collect(child)


def _parsed(key: Key, body: Json) -> Object:
    return replace(parse_object(key.kind, msgspec.json.encode(body)), key=key)


def _unsealed(obj: Object) -> Json:
    return obj.annotated_body() | (obj.sealed.sections if obj.sealed else {})


def _owners(obj: Object) -> list[Json]:
    references = obj.body()["metadata"].get("ownerReferences") or ()
    return [each for each in references if isinstance(each, dict) and "uid" in each]


def _is_another_object(manifest: Object, last: Object | None, held: Object) -> bool:
    """Whether the manifest reuses the name for a new object, since a deletion cannot be undone or a uid
    changed.
    """
    uids = {manifest.meta.uid, last.meta.uid if last else ""} - {""}
    return len(uids) > 1 or (held.deleting and not manifest.deleting)
