"""Asking a running controller to reconcile, suspend or resume. The commands and the dashboard share these."""

import asyncio
import secrets
from contextlib import suppress
from functools import partial

from msgspec.inspect import StructType

from swcctl.model.annotations import HANDLED, PAUSED, REQUESTED, SUSPEND_REASON
from swcctl.model.errors import Conflict, InputError
from swcctl.model.objects import Json, Object
from swcctl.model.tasks import supervise
from swcctl.model.times import format_time, utc_now
from swcctl.session.flags import Flags
from swcctl.session.lint import spec_type
from swcctl.session.session import Session
from swcctl.worlds.world import Changed, Deleted, Listed, Selection, WatchEvent

_MANAGER = "swcctl-cli"
_ATTEMPTS = 5
_POLL = 2.0


def require_cluster(flags: Flags, verb: str) -> None:
    if flags.filename or flags.kustomize or flags.overlay:
        raise InputError(f"`{verb}` drives a controller that runs on a cluster, and never changes a manifest")


async def request_reconcile(session: Session, obj: Object) -> Object:
    """The object once its controller has made a pass and said so. It waits for as long as that takes."""
    _require_our_controller(session, obj, "a request to reconcile")
    if obj.paused:
        raise InputError(f"{obj.key} is paused, so no pass would be made; resume it first")
    request = f"{format_time(utc_now())}/{secrets.token_hex(3)}"
    await _patch(session, obj, {"metadata": {"annotations": {REQUESTED: request}}})
    key, changed = obj.key, asyncio.Event()

    def on_event(event: WatchEvent) -> None:
        if isinstance(event, Listed | Changed | Deleted):
            changed.set()

    selection = Selection(key.kind, key.workspace, key.namespace or None, name=key.name)
    watching = supervise(f"watch of {key}", partial(session.world.watch, selection, on_event))
    try:
        while True:
            changed.clear()
            latest = await _latest(session, obj)
            # Someone's later request may have replaced ours, and its answer serves as well.
            if latest.meta.annotations.get(HANDLED) == latest.meta.annotations.get(REQUESTED, request):
                return latest
            with suppress(TimeoutError):  # The watch may be forbidden.
                await asyncio.wait_for(changed.wait(), _POLL)
    finally:
        watching.cancel()


async def suspend(session: Session, obj: Object, reason: str = "") -> str:
    """What was done, in words."""
    if await _has_suspend_field(session, obj):
        patch = {"spec": {"suspend": True}, "metadata": {"annotations": {SUSPEND_REASON: reason or None}}}
        await _patch(session, obj, patch)
        return f"{obj.key.in_full} is suspended: spec.suspend is true"
    _require_our_controller(session, obj, "a pause, and the kind has no spec.suspend")
    await _patch(session, obj, {"metadata": {"annotations": {PAUSED: reason}}})
    return f"{obj.key.in_full} is paused: its status stays as it is, and deletion still proceeds"


async def resume(session: Session, obj: Object) -> str:
    if not is_suspended(obj):
        return f"{obj.key.in_full} was not suspended"
    patch: Json = {"metadata": {"annotations": {PAUSED: None, SUSPEND_REASON: None}}}
    await _patch(session, obj, patch | ({"spec": {"suspend": False}} if _spec(obj).get("suspend") else {}))
    return f"{obj.key.in_full} is resumed"


def is_suspended(obj: Object) -> bool:
    return PAUSED in obj.meta.annotations or _spec(obj).get("suspend") is True


def _require_our_controller(session: Session, obj: Object, ignored: str) -> None:
    reconciler = session.engine.reconcilers.get(obj.key.kind)
    if reconciler is None:
        raise InputError(
            f"swcctl does not reconcile {obj.key.kind.name}: its controller would ignore {ignored}"
        )
    if writer := reconciler.other_writer(obj):
        raise InputError(f"{writer} writes the status of {obj.key}: it would ignore {ignored}")


async def _has_suspend_field(session: Session, obj: Object) -> bool:
    shape: type | None = session.engine.shape_of(obj.key.kind)
    if shape and isinstance(spec := spec_type(shape), StructType):
        return any(field.encode_name == "suspend" for field in spec.fields)
    if "suspend" in _spec(obj):
        return True
    return session.cluster is not None and "suspend" in await session.cluster.spec_fields(obj.key)


def _spec(obj: Object) -> Json:
    spec = obj.body().get("spec")
    return spec if isinstance(spec, dict) else {}


async def _patch(session: Session, obj: Object, patch: Json) -> None:
    """The object's controller may be writing too, so a conflict is tried again."""
    for _ in range(_ATTEMPTS):
        with suppress(Conflict):
            await session.world.patch(obj, patch, _MANAGER)
            return
        obj = await _latest(session, obj)
    raise Conflict(f"{obj.key} keeps changing; try again")


async def _latest(session: Session, obj: Object) -> Object:
    latest = await session.world.get(obj.key)
    if latest is None or latest.meta.uid != obj.meta.uid:
        raise InputError(f"{obj.key} has been deleted meanwhile")
    return latest
