"""The only code that writes a decision to the world."""

import logging

import msgspec

from controllers.model.annotations import HANDLED, REQUESTED
from controllers.model.objects import Json, Object, merge_patch, parse_object
from controllers.runtime import pruning
from controllers.runtime.controller import Controller
from controllers.runtime.view import View

log = logging.getLogger(__name__)


class Writer:
    """Each method returns the object as it then is: the very same one if there was nothing to write."""

    def __init__(self, controller: Controller[object], view: View, *, dry_run: bool) -> None:
        self._finalizer = controller.finalizer
        self._manager = controller.field_manager
        self._view = view
        self._dry_run = dry_run
        self._warned_of: set[tuple[str, ...]] = set()

    async def hold(self, obj: Object) -> Object:
        # A server refuses a new finalizer once deletion has begun.
        if not self._finalizer or self._finalizer in obj.meta.finalizers or obj.deleting:
            return obj
        return await self._patch(obj, {"finalizers": [*obj.meta.finalizers, self._finalizer]}) or obj

    async def release(self, obj: Object) -> Object | None:
        if self._finalizer not in obj.meta.finalizers:
            return obj
        others = [name for name in obj.meta.finalizers if name != self._finalizer]
        return await self._patch(obj, {"finalizers": others or None})

    async def acknowledge(self, obj: Object) -> Object:
        request = obj.meta.annotations.get(REQUESTED)
        if request is None or request == obj.meta.annotations.get(HANDLED):
            return obj
        return await self._patch(obj, {"annotations": {HANDLED: request}}) or obj

    async def set_status(self, obj: Object, status: Json) -> Object:
        expected = pruning.as_stored(obj, status)
        if expected == obj.status():
            return obj
        if self._dry_run:
            return obj.with_status(expected)
        sent = pruning.with_note(status, pruning.noted_fields(obj))
        obj = await self._write_status(obj, sent)
        dropped = pruning.dropped_fields(sent, obj.status())
        if dropped and dropped not in self._warned_of:
            self._warned_of.add(dropped)
            log.warning("the schema of %s drops %s", obj.key.kind.resource, ", ".join(dropped))
        truthful = pruning.with_note(status, dropped)
        return obj if truthful == sent else await self._write_status(obj, truthful)

    async def _write_status(self, obj: Object, status: Json) -> Object:
        written = await self._view.world.write_status(obj, status, self._manager)
        self._view.advance(obj, written)
        return written

    async def _patch(self, obj: Object, metadata: Json) -> Object | None:
        patch = {"metadata": metadata}
        if self._dry_run:
            raw = msgspec.json.encode(merge_patch(obj.body(), patch))
            patched = parse_object(obj.key.kind, raw, obj.key.workspace)
            gone = obj.deleting and obj.meta.finalizers and not patched.meta.finalizers
            return None if gone else msgspec.structs.replace(patched, origin=obj.origin)
        written = await self._view.world.patch(obj, patch, self._manager)
        if written is None:
            self._view.drop_released(obj)
        else:
            self._view.advance(obj, written)
        return written
