"""Which Exposure holds a path."""

from datetime import UTC, datetime
from typing import Any

from controllers.exposurelocal.paths import route_path
from controllers.exposurelocal.types import EXPOSURE, SERVICE, Placed, Service
from controllers.model.keys import Key
from controllers.model.objects import Object, Undecodable
from controllers.model.times import parse_time
from controllers.runtime.context import Context
from controllers.runtime.reads import Index

_NEWEST = datetime.max.replace(tzinfo=UTC)


def _claimed_path(exposure: Object) -> str | None:
    spec = exposure.read(Placed).spec
    return None if exposure.deleting or spec.suspend or spec.mode != "local" else route_path(spec.path)


_BY_PATH = Index("path", _claimed_path)


def service_key(exposure: Object) -> Key | None:
    name = exposure.read(Placed).spec.service_ref.rpartition("/")[2]
    return Key(SERVICE, name, exposure.key.workspace) if name else None


def claimants(ctx: Context[Any], path: str, via: str = "") -> tuple[Object, ...]:
    return ctx.list(EXPOSURE, workspace=None, where=(_BY_PATH, path), via=via)


def older_holder(ctx: Context[Any], exposure: Object, path: str) -> Object | None:
    own = _seniority(exposure)
    rivals = (rival for rival in claimants(ctx, path, "spec.path") if rival.key != exposure.key)
    older = sorted((rival for rival in rivals if _seniority(rival) < own), key=_seniority)
    return next((rival for rival in older if _holds(ctx, rival)), None)


def _seniority(exposure: Object) -> tuple[datetime, str]:
    key = exposure.key
    return parse_time(exposure.meta.creation_timestamp) or _NEWEST, f"{key.workspace}/{key.name}"


def _holds(ctx: Context[Any], claimant: Object) -> bool:
    key = service_key(claimant)
    service = ctx.get(key, via="spec.serviceRef", holder=claimant.key) if key else None
    try:
        return service is None or service.read(Service).spec.is_web
    except Undecodable:
        return True  # It is not known to have another protocol.
