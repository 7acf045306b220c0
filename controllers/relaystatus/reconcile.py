"""The relaystatus decision table. The first match wins."""

from contextlib import suppress
from dataclasses import replace

from swcctl.controllers.relaystatus.endpoint import FIELD, Target, relay_ref, resolve
from swcctl.controllers.relaystatus.observation import RelayObservation
from swcctl.controllers.relaystatus.settings import RelaySettings
from swcctl.model.conditions import next_conditions, stored_conditions
from swcctl.model.errors import WorldError
from swcctl.model.objects import Json, Object
from swcctl.model.times import format_time, parse_time
from swcctl.model.verdicts import Advice, Cause, Health, Run, Verdict
from swcctl.runtime import reasons
from swcctl.runtime.context import Context
from swcctl.runtime.controller import After, Decision, OnChange, Retry

REASONS = {
    "Waiting": (Health.BLOCKED,),
    "SourceUnavailable": (Health.UNKNOWN,),
    "SourceError": (Health.FAILED, Health.BLOCKED),
    "Observed": (Health.READY, Health.PROGRESSING, Health.FAILED),
}
_HEALTH_OF_PHASE = {"Running": Health.READY, "Failed": Health.FAILED}
_A_ROUTE = "a route to the relay"


def reconcile(ctx: Context[RelaySettings], obj: Object) -> Decision:
    ref = relay_ref(obj)
    target = resolve(ctx, obj, ref) if ref.name else None
    if obj.deleting:
        return Decision(reasons.deleting(obj))
    if target is None:
        message = f"{FIELD} names no relay"
        cause = Cause(obj.key, message, (Advice(f"Set {FIELD}.name to a Relay, or to a URL"),), FIELD)
        return _unobserved(ctx, obj, Verdict(Health.BLOCKED, "Waiting", message, (cause,)))
    if ctx.settings.relay_source == "none":
        return _unobserved(ctx, obj, _no_source(obj, "--relay-source none"))

    seen = _observe(ctx, obj, target) if target.url else None
    if seen is None and (target.url or (ctx.environment.offline and target.referent)):
        return _unobserved(ctx, obj, _no_source(obj, "--offline"))
    if seen is None:
        assert target.fault
        health = Health.BLOCKED if target.missing else Health.FAILED
        return _unobserved(
            ctx, obj, Verdict(health, "SourceError", target.fault.message, (target.fault,)), Retry()
        )
    if seen.error:
        message = f"no reply from {target.url}: {seen.error}"
        verdict = Verdict(Health.FAILED, "SourceError", message, _blame(obj, target, message), lacks=_A_ROUTE)
        return _unobserved(ctx, obj, verdict, Retry())
    return _observed(ctx, obj, target, seen)


def stored_verdict(ctx: Context[RelaySettings], obj: Object) -> Verdict | None:
    ready = stored_conditions(obj).get("Ready")
    if ready is None:
        return None
    if ready.holds:
        health = _HEALTH_OF_PHASE.get(str(obj.status().get("phase")), Health.PROGRESSING)
    else:
        health = REASONS.get(ready.reason, (Health.UNKNOWN,))[0]
    verdict = Verdict(health, ready.reason, ready.message)
    if health in (Health.FAILED, Health.PROGRESSING) and (ref := relay_ref(obj)).name:
        with suppress(WorldError):
            target = resolve(ctx, obj, ref)
            if target.missing and ready.reason == "SourceError":
                verdict = replace(verdict, health=Health.BLOCKED)
            return replace(
                verdict, causes=(target.fault,) if target.fault else _blame(obj, target, ready.message)
            )
    return verdict


def failed_status(ctx: Context[RelaySettings], obj: Object, verdict: Verdict) -> Json:
    return _status(ctx, obj, verdict, ready=False)


def _observe(ctx: Context[RelaySettings], obj: Object, target: Target) -> RelayObservation | None:
    holder = target.referent.key if target.referent else None
    cursor = _stored_number(obj, "cursor")
    return ctx.observe(RelayObservation, target.url, hint=cursor, via=target.field, holder=holder)


def _observed(ctx: Context[RelaySettings], obj: Object, target: Target, seen: RelayObservation) -> Decision:
    if not seen.healthy:
        message = f"{target.url} answers its health check with HTTP {seen.reply}"
        verdict = Verdict(Health.FAILED, "Observed", message, _blame(obj, target, message))
    elif seen.stream_error:
        message = f"{target.url} is healthy, but its event stream is not open: {seen.stream_error}"
        verdict = Verdict(Health.READY, "Observed", message)
    else:
        verdict = Verdict(Health.READY, "Observed", f"{target.url} is healthy")
    last_event = parse_time(seen.last_event_at)
    observed = {
        "phase": "Running" if seen.healthy else "Failed",
        "cursor": max(seen.cursor, 0),
        "events": max(seen.events, _stored_number(obj, "events") if seen.sampled else 0),
        "lastEventAt": last_event and format_time(last_event),
    }
    status = {name: value for name, value in observed.items() if value} | _status(
        ctx, obj, verdict, ready=True
    )
    return Decision(verdict, status, After(ctx.settings.relay_refresh))


def _unobserved(
    ctx: Context[RelaySettings], obj: Object, verdict: Verdict, then: Retry | None = None
) -> Decision:
    return Decision(verdict, _status(ctx, obj, verdict, ready=False), then or OnChange())


def _status(ctx: Context[RelaySettings], obj: Object, verdict: Verdict, *, ready: bool) -> Json:
    conditions = next_conditions(obj, ctx.now(), [("Ready", ready, verdict.reason, verdict.message)])
    return {"observedGeneration": obj.meta.generation, "conditions": conditions}


def _no_source(obj: Object, flag: str) -> Verdict:
    message = f"the relay is not observed under {flag}"
    cause = Cause(obj.key, message, (Advice(f"Run without {flag} to observe it"),))
    return Verdict(Health.UNKNOWN, "SourceUnavailable", message, (cause,), lacks=_A_ROUTE)


def _blame(obj: Object, target: Target, message: str) -> tuple[Cause, ...]:
    """The relay's own object is at fault if there is one, and otherwise the URL."""
    advice = (Advice("Ask the relay yourself", Run(("curl", "-gi", f"{target.url}/xrpc/_health"))),)
    if target.referent:
        return (Cause(target.referent.key, message, advice),)
    return (Cause(obj.key, message, advice, FIELD),)


def _stored_number(obj: Object, name: str) -> int:
    value = obj.status().get(name)
    return max(value, 0) if isinstance(value, int) else 0
