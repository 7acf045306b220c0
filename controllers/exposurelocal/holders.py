"""Which Exposure holds a path, and which closes it to all."""

from datetime import UTC, datetime
from functools import partial
from typing import Any

from swcctl.controllers.exposurelocal.protection import is_protected, path_of
from swcctl.controllers.exposurelocal.types import EXPOSURE, SERVICE, Placed, Service
from swcctl.model.keys import Key
from swcctl.model.objects import Object, Undecodable
from swcctl.model.times import parse_time
from swcctl.runtime.context import Context
from swcctl.runtime.store import Index

_NEWEST = datetime.max.replace(tzinfo=UTC)


_BY_PATH = Index("path", path_of)


def service_key(exposure: Object) -> Key | None:
    name = exposure.read(Placed).spec.service_ref.rpartition("/")[2]
    return Key(SERVICE, name, exposure.key.workspace) if name else None


def exposures_at(ctx: Context[Any], path: str, via: str = "") -> tuple[Object, ...]:
    return ctx.list(EXPOSURE, workspace=None, where=(_BY_PATH, path), via=via)


def older_holder(ctx: Context[Any], exposure: Object, rivals: list[Object]) -> Object | None:
    own = _seniority(exposure)
    older = sorted((rival for rival in rivals if _claims(rival) and _seniority(rival) < own), key=_seniority)
    return next((rival for rival in older if _holds(ctx, rival)), None)


def protector(ctx: Context[Any], rivals: list[Object]) -> Key | None:
    """The first that asks for authentication."""
    for rival in rivals:
        if is_protected(rival, partial(ctx.get, via="spec.serviceRef", holder=rival.key)):
            return rival.key
    return None


def _claims(exposure: Object) -> bool:
    try:
        spec = exposure.read(Placed).spec
    except Undecodable:
        return False
    return not exposure.deleting and not spec.suspend and spec.mode == "local"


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
