"""Writes a decision to the world: the status, the finalizer, and the answer to `swcctl reconcile`."""

import logging
from typing import Any

import msgspec

from swcctl.model.annotations import HANDLED, REQUESTED
from swcctl.model.objects import Json, Object, merge_patch, parse_object
from swcctl.runtime import pruned_fields
from swcctl.runtime.cache import Cache
from swcctl.runtime.controller import Controller
from swcctl.runtime.orphaning import with_witness
from swcctl.runtime.spellings import Speller

log = logging.getLogger(__name__)


class StatusWriter:
    """Writes for one controller.

    Each method returns the updated object, or the same one if nothing was written.
    """

    def __init__(self, controller: Controller[Any], cache: Cache, *, dry_run: bool) -> None:
        self._finalizer = controller.finalizer
        self._manager = controller.field_manager
        self._world, self._store = cache.world, cache.stores[controller.kind]
        self._dry_run, self._is_foreign = dry_run, controller.foreign
        self._needs_a_witness = controller.heeds_orphaning and not (dry_run or cache.world.has_manifests)
        self._speller = Speller(controller.kind)
        self._warned_of: set[tuple[str, ...]] = set()
        self.losses = pruned_fields.Losses()

    async def add_finalizer(self, obj: Object, *, is_settled: bool) -> Object:
        # A server refuses a new finalizer once deletion has begun.
        if not self._finalizer or obj.deleting:
            return obj
        metadata: Json = {}
        if self._finalizer not in obj.meta.finalizers:
            metadata["finalizers"] = [*obj.meta.finalizers, self._finalizer]
        if self._needs_a_witness and (metadata or not is_settled) and (entries := with_witness(obj)):
            metadata["managedFields"] = entries
        return (await self._patch(obj, metadata) or obj) if metadata else obj

    async def record(self, obj: Object, patch: Json) -> Object:
        """Store a record, given as a merge patch of either the status or the annotations."""
        if "status" in patch:
            return await self.set_status(obj, merge_patch(obj.status(), patch["status"]))
        annotations = patch.get("metadata", {}).get("annotations", {})
        if all(obj.meta.annotations.get(name) == text for name, text in annotations.items()):
            return obj
        return await self._patch(obj, patch["metadata"]) or obj

    async def remove_finalizer(self, obj: Object) -> Object | None:
        if self._finalizer not in obj.meta.finalizers:
            return obj
        others = [name for name in obj.meta.finalizers if name != self._finalizer]
        return await self._patch(obj, {"finalizers": others or None})

    async def acknowledge_request(self, obj: Object) -> Object:
        request = obj.meta.annotations.get(REQUESTED)
        if self._is_foreign or request is None or request == obj.meta.annotations.get(HANDLED):
            return obj
        return await self._patch(obj, {"annotations": {HANDLED: request}}) or obj

    async def has_new_schema(self, obj: Object, status: Json) -> bool:
        """Whether the server would now keep fields that it has dropped. It is asked only when that is due."""
        key, losses = obj.key, self.losses
        losses.note(key, pruned_fields.noted_fields(obj) or losses.dropped.get(key, ()))
        if self._dry_run or key not in losses.to_check:
            return False
        losses.to_check.remove(key)
        sent, known = self._speller.offer(status), losses.dropped[key]
        preview = await self._world.preview_status(obj, sent, self._manager)
        if (
            preview is None
            or self._speller.lost(pruned_fields.dropped_fields(sent, preview.status())) == known
        ):
            return False
        losses.note_revision(known)
        return True

    async def set_status(self, obj: Object, status: Json, *, recheck: bool = False) -> Object:
        """With `recheck`, it writes even what the schema is thought to drop."""
        expected = pruned_fields.as_stored(obj, status)
        if expected == obj.status() and not recheck:
            return obj
        if self._dry_run:
            return obj.with_status(expected)
        status = self._speller.offer(status)
        sent = pruned_fields.with_note(status, () if recheck else pruned_fields.noted_fields(obj))
        obj = await self._write_status(obj, sent)
        dropped = pruned_fields.dropped_fields(sent, obj.status())
        if self._speller.has_more_to_offer(sent, dropped):
            return await self.set_status(obj, self._speller.offer(status), recheck=recheck)
        dropped = self._speller.lost(dropped)
        self.losses.note(obj.key, dropped)
        if dropped and dropped not in self._warned_of:
            self._warned_of.add(dropped)
            log.warning("the schema of %s drops %s", obj.key.kind.resource, ", ".join(dropped))
        truthful = pruned_fields.with_note(status, dropped)
        return obj if truthful == sent else await self._write_status(obj, truthful)

    async def _write_status(self, obj: Object, status: Json) -> Object:
        written = await self._world.write_status(obj, status, self._manager)
        self._store.advance(obj, written)
        return written

    async def _patch(self, obj: Object, metadata: Json) -> Object | None:
        patch = {"metadata": metadata}
        if self._dry_run:
            raw = msgspec.json.encode(merge_patch(obj.body(), patch))
            patched = parse_object(obj.key.kind, raw, obj.key.workspace)
            gone = obj.deleting and obj.meta.finalizers and not patched.meta.finalizers
            return None if gone else msgspec.structs.replace(patched, origin=obj.origin)
        written = await self._world.patch(obj, patch, self._manager)
        if written is None:
            self._store.drop_released(obj)
        else:
            self._store.advance(obj, written)
        return written
