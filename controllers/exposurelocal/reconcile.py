"""The exposurelocal decision table. The first match wins."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from swcctl.controllers.exposurelocal import verdicts
from swcctl.controllers.exposurelocal.handlers import HandlerObservation, handler_id
from swcctl.controllers.exposurelocal.protection import BY_PATH, is_protected
from swcctl.controllers.exposurelocal.routes import Route, route_path, url_path
from swcctl.controllers.exposurelocal.settings import ExposureSettings
from swcctl.controllers.exposurelocal.types import (
    EXPOSURE,
    SERVICE,
    Desired,
    Placed,
    Service,
    ServiceSpec,
    is_ingress,
    stored_address,
)
from swcctl.controllers.exposurelocal.typos import refuse_stray_auth
from swcctl.controllers.exposurelocal.verdicts import REASONS as REASONS
from swcctl.controllers.socialweb import Ref
from swcctl.model.times import parse_time
from swcctl.sdk import Health
from swcctl.sdk.core import Context, Decision, Key, Object, Undecodable, Verdict, WorldError

_VIA = "spec.serviceRef"
_HEALTH_OF_PHASE = {"Ready": Health.READY, "Pending": Health.PROGRESSING, "Failed": Health.FAILED}

_NEWEST = datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class _Servable:
    """An Exposure whose own spec, Service and path are all in order."""

    service: Key
    protocol: str
    path: str
    url_path: str
    route: Route | None
    """None unless the protocol is http or ws."""
    closed_by: Key | None = None
    """Another Exposure that asks for authentication at the same path."""
    notes: tuple[str, ...] = ()


def reconcile(ctx: Context[ExposureSettings], obj: Object) -> Decision:
    if obj.deleting:
        with suppress(Undecodable):
            _read_service_for_graph(ctx, obj)
        return Decision(ctx.deleting_verdict(obj))
    found = _examine(ctx, obj)
    if isinstance(found, Verdict):
        return Decision(found, _status(ctx, obj, found))

    address = ctx.settings.origin + found.url_path
    if found.route is None:
        message = f"{found.service} has protocol {found.protocol!r}, {verdicts.NEEDS_NO_HANDLER}"
        note = f"swcctl routes only http and ws, so no route at {found.path} leads to {found.service}."
        verdict = Verdict(Health.READY, "Ready", message, notes=(note,))
    else:
        message = f"{address} is served by the handler {found.route.handler}"
        verdict = Verdict(Health.READY, "Ready", message, notes=found.notes)
        seen = ctx.observe(
            HandlerObservation, found.route.handler, via="spec.targetRef", holder=found.service
        )
        if seen is None:
            note = "No handlers are configured here (see --config), so the check for one was skipped."
            verdict = replace(verdict, notes=(*verdict.notes, note), lacks=verdicts.HANDLERS)
        elif not seen.served_by:
            verdict = verdicts.handler_missing(found.service, found.route.handler)
            return Decision(verdict, _status(ctx, obj, verdict))
        ready = ctx.conditions(obj).get("Ready")
        warning = verdicts.current_warning(ready, found.route.handler, seen, found.closed_by)
        if warning:
            verdict = verdicts.with_warning(verdict, obj.key, warning, _upstream_of(ctx, found.route.handler))
    if ctx.environment.one_shot and (stored := stored_address(obj) or address) != address:
        note = f"The stored address is {stored}. If the running controller has another origin, pass --origin."
        lacks = "its --origin" if ctx.settings.origin == ExposureSettings().origin else ""
        verdict = replace(verdict, notes=(*verdict.notes, note), lacks=verdict.lacks or lacks)
    served = {"ready": True, "address": address, "endpoint": address}
    return Decision(verdict, _status(ctx, obj, verdict) | served, effect=found.route)


def stored_verdict(ctx: Context[ExposureSettings], obj: Object) -> Verdict | None:
    verdict = _stored_verdict(ctx, obj)
    if verdict is None:
        return None
    if is_ingress(obj) and verdict.reason not in ("NoIngress", "Suspended", "Undecodable"):
        return _of_ingress(ctx, obj, verdict)
    with suppress(WorldError):
        found = _examine(ctx, obj)
        if isinstance(found, _Servable):
            if found.route is None or verdict.reason != "HandlerMissing":
                return verdict
            found = verdicts.handler_missing(found.service, found.route.handler)
        if found.reason == verdict.reason:
            return replace(verdict, causes=found.causes)
    return verdict


def _of_ingress(ctx: Context[ExposureSettings], obj: Object, verdict: Verdict) -> Verdict:
    """The ingress controller's verdict, with what its message may lack: the address, or the
    Service at fault.
    """
    address = stored_address(obj)
    if verdict.health is Health.READY and address and str(address) not in verdict.message:
        verdict = replace(verdict, message=f"{verdict.message or 'it is served'}, at {address}")
    with suppress(WorldError, Undecodable):
        found = _examine_service(ctx, obj)
        if isinstance(found, Verdict) and found.reason == verdict.reason:
            return replace(verdict, causes=found.causes)
    return verdict


def failed_status(ctx: Context[ExposureSettings], obj: Object, verdict: Verdict) -> dict[str, Any]:
    return _status(ctx, obj, verdict)


def _examine(ctx: Context[ExposureSettings], obj: Object) -> Verdict | _Servable:
    """The checks that need only objects, and no handler."""
    try:
        return _examine_specs(ctx, obj)
    except Undecodable as error:
        # Raising would keep the route, and the field may be the very one that was meant to close it.
        return verdicts.undecodable(error)


def _examine_specs(ctx: Context[ExposureSettings], obj: Object) -> Verdict | _Servable:
    spec = obj.read(Desired).spec
    if spec.suspend or spec.mode != "local":
        _read_service_for_graph(ctx, obj)
        return (
            verdicts.suspended("Suspended", obj.key)
            if spec.suspend
            else verdicts.not_local(obj.key, spec.mode)
        )
    refuse_stray_auth(obj)
    found = _examine_service(ctx, obj)
    if isinstance(found, Verdict):
        return found
    key, service, target = found
    path = route_path(spec.path)
    if (in_url := url_path(path)) is None:
        return verdicts.invalid_path(obj.key, path)
    if not service.is_web:
        return _Servable(key, service.protocol, path, in_url, None)
    auths = ((obj.key, spec.auth), (key, service.auth))
    if asking := [each for each, auth in auths if auth.required or auth.allowed]:
        return verdicts.auth_unsupported(asking)
    at_path, notes = _rivals(ctx, obj, path)
    others = [each for each in at_path if each.key != obj.key]
    if owner := _path_owner(ctx, obj, others):
        own_path = route_path(f"{path}/{obj.key.name}")
        return verdicts.route_conflict(
            obj.key, path, owner.key, None if _exposures_at(ctx, own_path) else own_path
        )
    handler = handler_id(target.workspace, target.kind, target.name, service.handler)
    route = Route(path, handler, target)
    return _Servable(key, service.protocol, path, in_url, route, _first_protected(ctx, others), notes)


def _examine_service(ctx: Context[ExposureSettings], obj: Object) -> Verdict | tuple[Key, ServiceSpec, Ref]:
    key = _service_key(obj)
    referent = ctx.get(key, via=_VIA) if key else None
    if key is None or referent is None:
        return verdicts.service_missing(obj.key, key)
    service = referent.read(Service).spec
    refuse_stray_auth(referent)
    if service.suspend:
        return verdicts.suspended("ServiceSuspended", key)
    target = service.target_ref.resolved(key.workspace)
    if not (target.kind and target.name):
        return verdicts.invalid_target(key, target)
    return key, service, target


def _read_service_for_graph(ctx: Context[ExposureSettings], obj: Object) -> None:
    """Read the Service for the graph alone. A failure must not keep a route that is being withdrawn."""
    if key := _service_key(obj):
        with suppress(WorldError):
            ctx.get(key, via=_VIA)


def _status(ctx: Context[ExposureSettings], obj: Object, verdict: Verdict) -> dict[str, Any]:
    phase = {Health.READY: "Ready", Health.FAILED: "Failed"}.get(verdict.health, "Pending")
    ready = ("Ready", verdict.health is Health.READY, verdict.reason, verdicts.message_of(verdict))
    return {"phase": phase, "conditions": ctx.next_conditions(obj, [ready])}


def _upstream_of(ctx: Context[ExposureSettings], handler: str) -> str | None:
    return next((entry.url for entry in ctx.settings.handlers if entry.id == handler), None)


def _stored_verdict(ctx: Context[ExposureSettings], obj: Object) -> Verdict | None:
    """The verdict in the stored status.

    The phase decides if another controller wrote no condition, or an unknown reason.
    """
    ready, phase = ctx.conditions(obj).get("Ready"), str(obj.status().get("phase") or "")
    health = _HEALTH_OF_PHASE.get(phase, Health.UNKNOWN)
    # A controller that sets no condition leaves our NoIngress standing.
    if ready is None or (phase, ready.reason) == ("Ready", "NoIngress"):
        return Verdict(health, phase, f"phase {phase}") if phase else None
    if ready.holds:
        message, warning = verdicts.split_message(ready.message)
        upstream = _upstream_of(ctx, message.rpartition(" ")[2]) if warning else None
        return verdicts.with_warning(Verdict(Health.READY, ready.reason, message), obj.key, warning, upstream)
    if ready.reason in REASONS and ready.reason != "Ready":
        health = REASONS[ready.reason][0]
    elif health is Health.READY:
        health = Health.PROGRESSING
    return Verdict(health, ready.reason, ready.message)


def _service_key(exposure: Object) -> Key | None:
    name = exposure.read(Placed).spec.service_ref.rpartition("/")[2]
    return Key(SERVICE, name, exposure.key.workspace) if name else None


def _exposures_at(ctx: Context[Any], path: str, via: str = "", *, whole: bool = False) -> tuple[Object, ...]:
    return ctx.list(EXPOSURE, workspace=None, where=(BY_PATH, path), whole=whole, via=via)


def _rivals(ctx: Context[Any], exposure: Object, path: str) -> tuple[tuple[Object, ...], tuple[str, ...]]:
    """The Exposures at a path, and a note if some are unknown.

    Those may hold the path, or protect one below it. So this raises, unless the route is open already.
    """
    try:
        return _exposures_at(ctx, path, "spec.path", whole=True), ()
    except WorldError as gap:
        if not verdicts.reports_served(ctx.conditions(exposure).get("Ready"), exposure.meta.generation):
            raise
        note = f"It stays served, though Exposures that may hold or protect its paths are unknown: {gap}"
        return _exposures_at(ctx, path, "spec.path"), (note,)


def _path_owner(ctx: Context[Any], exposure: Object, others: list[Object]) -> Object | None:
    """The Exposure that has the path, if that is another. The oldest one that claims it wins."""
    own = _creation_order(exposure)
    older = sorted(
        (other for other in others if _claims_path(other) and _creation_order(other) < own),
        key=_creation_order,
    )
    return next((other for other in older if _may_be_web(ctx, other)), None)


def _first_protected(ctx: Context[Any], others: list[Object]) -> Key | None:
    """The first of the other Exposures at a path that asks for authentication."""
    for other in others:
        if is_protected(other, partial(ctx.get, via="spec.serviceRef", holder=other.key)):
            return other.key
    return None


def _claims_path(exposure: Object) -> bool:
    try:
        spec = exposure.read(Placed).spec
    except Undecodable:
        return False
    return not exposure.deleting and not spec.suspend and spec.mode == "local"


def _creation_order(exposure: Object) -> tuple[datetime, str]:
    key = exposure.key
    return parse_time(exposure.meta.creation_timestamp) or _NEWEST, f"{key.workspace}/{key.name}"


def _may_be_web(ctx: Context[Any], claimant: Object) -> bool:
    key = _service_key(claimant)
    service = ctx.get(key, via="spec.serviceRef", holder=claimant.key) if key else None
    try:
        return service is None or service.read(Service).spec.is_web
    except Undecodable:
        return True  # It is not known to have another protocol.
