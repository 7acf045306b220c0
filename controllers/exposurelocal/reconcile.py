"""The exposurelocal decision table. The first match wins."""

from contextlib import suppress
from dataclasses import dataclass, replace

from swcctl.controllers.exposurelocal import caveats, faults
from swcctl.controllers.exposurelocal.handlers import HandlerObservation, handler_id
from swcctl.controllers.exposurelocal.holders import exposures_at, older_holder, protector, service_key
from swcctl.controllers.exposurelocal.paths import route_path, url_path
from swcctl.controllers.exposurelocal.routes import Route
from swcctl.controllers.exposurelocal.settings import ExposureSettings
from swcctl.controllers.exposurelocal.types import Desired, Service
from swcctl.model.conditions import next_conditions, stored_conditions
from swcctl.model.errors import WorldError
from swcctl.model.keys import Key
from swcctl.model.objects import Json, Object, Undecodable
from swcctl.model.verdicts import Health, Verdict
from swcctl.runtime import reasons
from swcctl.runtime.context import Context
from swcctl.runtime.controller import Decision

_VIA = "spec.serviceRef"
_HEALTH_OF_PHASE = {"Ready": Health.READY, "Pending": Health.PROGRESSING, "Failed": Health.FAILED}


@dataclass(frozen=True, slots=True)
class _Sound:
    """An Exposure with which no object is at fault."""

    service: Key
    protocol: str
    path: str
    url_path: str
    route: Route | None
    """None unless the protocol is http or ws."""
    closed_by: Key | None = None
    """Another Exposure that asks for authentication at the same path."""


def reconcile(ctx: Context[ExposureSettings], obj: Object) -> Decision:
    if obj.deleting:
        with suppress(Undecodable):
            _keep_edge(ctx, obj)
        return Decision(reasons.deleting(obj))
    found = _examine(ctx, obj)
    if isinstance(found, Verdict):
        return Decision(found, _status(ctx, obj, found))

    address = ctx.settings.origin + found.url_path
    if found.route is None:
        message = f"{found.service} has protocol {found.protocol!r}, which needs no handler"
        note = f"swcctl routes only http and ws, so no route at {found.path} leads to {found.service}."
        verdict = Verdict(Health.READY, "Ready", message, notes=(note,))
    else:
        verdict = Verdict(Health.READY, "Ready", f"{address} is served by the handler {found.route.handler}")
        seen = ctx.observe(
            HandlerObservation, found.route.handler, via="spec.targetRef", holder=found.service
        )
        if seen is None:
            note = "No handlers are configured here (see --config), so the check for one was skipped."
            verdict = replace(verdict, notes=(note,), lacks=faults.HANDLERS)
        elif not seen.served_by:
            verdict = faults.handler_missing(found.service, found.route.handler)
            return Decision(verdict, _status(ctx, obj, verdict))
        caveat = caveats.current(obj, found.route.handler, seen, found.closed_by)
        verdict = caveats.with_warning(verdict, obj.key, caveat)
    if ctx.environment.one_shot and (stored := obj.status().get("address", address)) != address:
        note = f"The stored address is {stored}. If the running controller has another origin, pass --origin."
        verdict = replace(verdict, notes=(*verdict.notes, note))
    served = {"ready": True, "address": address, "endpoint": address}
    return Decision(verdict, _status(ctx, obj, verdict) | served, effect=found.route)


def stored_verdict(ctx: Context[ExposureSettings], obj: Object) -> Verdict | None:
    verdict = _stored_verdict(obj)
    if verdict is None:
        return None
    with suppress(WorldError):
        found = _examine(ctx, obj)
        if isinstance(found, _Sound):
            if found.route is None or verdict.reason != "HandlerMissing":
                return verdict
            found = faults.handler_missing(found.service, found.route.handler)
        if found.reason == verdict.reason:
            return replace(verdict, causes=found.causes)
    return verdict


def failed_status(ctx: Context[ExposureSettings], obj: Object, verdict: Verdict) -> Json:
    return _status(ctx, obj, verdict)


def _examine(ctx: Context[ExposureSettings], obj: Object) -> Verdict | _Sound:
    """Every row that objects alone decide."""
    try:
        return _examine_specs(ctx, obj)
    except Undecodable as error:
        # Raising would keep the route, and the field may be the very one that was meant to close it.
        return faults.undecodable(error)


def _examine_specs(ctx: Context[ExposureSettings], obj: Object) -> Verdict | _Sound:
    spec = obj.read(Desired).spec
    if spec.suspend or spec.mode != "local":
        _keep_edge(ctx, obj)
        return (
            faults.suspended("Suspended", obj.key) if spec.suspend else faults.not_local(obj.key, spec.mode)
        )
    key = service_key(obj)
    referent = ctx.get(key, via=_VIA) if key else None
    if key is None or referent is None:
        return faults.service_missing(obj.key, key)
    service = referent.read(Service).spec
    if service.suspend:
        return faults.suspended("ServiceSuspended", key)
    target = service.target_ref.resolved(key.workspace)
    if not (target.kind and target.name):
        return faults.invalid_target(key, target)
    path = route_path(spec.path)
    if (in_url := url_path(path)) is None:
        return faults.invalid_path(obj.key, path)
    if not service.is_web:
        return _Sound(key, service.protocol, path, in_url, None)
    auths = ((obj.key, spec.auth), (key, service.auth))
    if asking := [owner for owner, auth in auths if auth.required or auth.allowed]:
        return faults.auth_unsupported(asking)
    rivals = [each for each in exposures_at(ctx, path, "spec.path") if each.key != obj.key]
    if holder := older_holder(ctx, obj, rivals):
        own_path = route_path(f"{path}/{obj.key.name}")
        return faults.route_conflict(
            obj.key, path, holder.key, None if exposures_at(ctx, own_path) else own_path
        )
    handler = handler_id(target.workspace, target.kind, target.name, service.handler)
    return _Sound(key, service.protocol, path, in_url, Route(path, handler, target), protector(ctx, rivals))


def _keep_edge(ctx: Context[ExposureSettings], obj: Object) -> None:
    """Read the Service for the graph alone. A failure must not keep a route that is being withdrawn."""
    if key := service_key(obj):
        with suppress(WorldError):
            ctx.get(key, via=_VIA)


def _status(ctx: Context[ExposureSettings], obj: Object, verdict: Verdict) -> Json:
    phase = {Health.READY: "Ready", Health.FAILED: "Failed"}.get(verdict.health, "Pending")
    ready = ("Ready", verdict.health is Health.READY, verdict.reason, caveats.message_of(verdict))
    return {"phase": phase, "conditions": next_conditions(obj, ctx.now(), [ready])}


def _stored_verdict(obj: Object) -> Verdict | None:
    """Another controller may give reasons that are not ours, or no condition. Then the phase decides."""
    ready, phase = stored_conditions(obj).get("Ready"), str(obj.status().get("phase") or "")
    health = _HEALTH_OF_PHASE.get(phase, Health.UNKNOWN)
    if ready is None:
        return Verdict(health, phase, f"phase {phase}") if phase else None
    if ready.holds:
        message, caveat = caveats.split(ready.message)
        return caveats.with_warning(Verdict(Health.READY, ready.reason, message), obj.key, caveat)
    if ready.reason in faults.REASONS and ready.reason != "Ready":
        health = faults.REASONS[ready.reason][0]
    elif health is Health.READY:
        health = Health.PROGRESSING
    return Verdict(health, ready.reason, ready.message)
