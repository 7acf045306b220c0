"""The relaystatus decision table, in which the first match wins."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from swcctl.controllers.relaystatus.endpoints import FIELD, Endpoint, relay_ref, resolve
from swcctl.controllers.relaystatus.observation import RelayObservation
from swcctl.controllers.relaystatus.settings import RelaySettings
from swcctl.controllers.socialweb import RELAY, list_objects
from swcctl.model.times import format_time, parse_time
from swcctl.sdk import Health
from swcctl.sdk.core import Advice, After, Cause, Context, Decision, Object, Retry, Verdict, WorldError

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
    endpoint = resolve(ctx, obj, ref) if ref.name else None
    if obj.deleting:
        return Decision(ctx.deleting_verdict(obj))
    if endpoint is None:
        return _unobserved(ctx, obj, _no_reference(obj))
    if ctx.settings.relay_source == "none":
        return _unobserved(ctx, obj, _no_source(obj, "--relay-source none"))

    seen = _observe(ctx, obj, endpoint) if endpoint.url else None
    if seen is None and (endpoint.url or (ctx.environment.offline and endpoint.referent)):
        return _unobserved(ctx, obj, _no_source(obj, "--offline"))
    if seen is None:
        assert endpoint.fault
        health = Health.BLOCKED if endpoint.missing else Health.FAILED
        return _unobserved(
            ctx, obj, Verdict(health, "SourceError", endpoint.fault.message, (endpoint.fault,)), Retry()
        )
    if seen.error:
        message = f"no reply from {endpoint.url}: {seen.error}"
        if endpoint.local:
            message += f"; {endpoint.holder} is local, and so good only on the relay's own machine"
        verdict = Verdict(
            Health.FAILED, "SourceError", message, _causes(obj, endpoint, message), lacks=_A_ROUTE
        )
        return _unobserved(ctx, obj, verdict, Retry())
    return _observed(ctx, obj, endpoint, seen)


def stored_verdict(ctx: Context[RelaySettings], obj: Object) -> Verdict | None:
    ready = ctx.conditions(obj).get("Ready")
    if ready is None:
        return None
    if ready.holds:
        health = _HEALTH_OF_PHASE.get(str(obj.status().get("phase")), Health.PROGRESSING)
    else:
        health = REASONS.get(ready.reason, (Health.UNKNOWN,))[0]
    verdict = Verdict(health, ready.reason, ready.message)
    if ready.reason == "Waiting" and not relay_ref(obj).name:
        return replace(verdict, causes=_no_reference(obj).causes)
    if ready.reason == "SourceUnavailable":
        advice = Advice("Restart its controller without --offline or --relay-source none")
        return replace(verdict, causes=(Cause(obj.key, ready.message, (advice,)),))
    if health in (Health.FAILED, Health.PROGRESSING) and (ref := relay_ref(obj)).name:
        with suppress(WorldError):
            endpoint = resolve(ctx, obj, ref)
            # A dump may only have left the relay out.
            is_told = not ctx.environment.of_dump or (
                endpoint.fault and endpoint.fault.message == ready.message
            )
            if endpoint.missing and is_told and ready.reason == "SourceError":
                verdict = replace(verdict, health=Health.BLOCKED)
            return replace(
                verdict, causes=(endpoint.fault,) if endpoint.fault else _causes(obj, endpoint, ready.message)
            )
    return verdict


def failed_status(ctx: Context[RelaySettings], obj: Object, verdict: Verdict) -> dict[str, Any]:
    return _status(ctx, obj, verdict, ready=False)


def _observe(ctx: Context[RelaySettings], obj: Object, endpoint: Endpoint) -> RelayObservation | None:
    cursor = _stored_number(obj, "cursor")
    return ctx.observe(
        RelayObservation, endpoint.url, hint=cursor, via=endpoint.field, holder=endpoint.holder
    )


def _observed(
    ctx: Context[RelaySettings], obj: Object, endpoint: Endpoint, seen: RelayObservation
) -> Decision:
    if not seen.healthy:
        message = f"{endpoint.url} answers its health check with HTTP {seen.reply}"
        verdict = Verdict(Health.FAILED, "Observed", message, _causes(obj, endpoint, message))
    elif seen.stream_error:
        message = f"{endpoint.url} is healthy, but its event stream is not open: {seen.stream_error}"
        verdict = Verdict(Health.READY, "Observed", message)
    else:
        verdict = Verdict(Health.READY, "Observed", f"{endpoint.url} is healthy")
    stored = ctx.conditions(obj).get("Ready") if ctx.environment.one_shot else None
    if stored and stored.reason == "SourceUnavailable":
        verdict = replace(verdict, lacks="its --offline or --relay-source")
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
    return Decision(verdict, _status(ctx, obj, verdict, ready=False), then)


def _status(ctx: Context[RelaySettings], obj: Object, verdict: Verdict, *, ready: bool) -> dict[str, Any]:
    conditions = ctx.next_conditions(obj, [("Ready", ready, verdict.reason, verdict.message)])
    return {"observedGeneration": obj.meta.generation, "conditions": conditions}


def _no_reference(obj: Object) -> Verdict:
    message = f"{FIELD} names no relay"
    advice = Advice.run(
        f"Set {FIELD}.name to a URL, or to one of these", *list_objects(RELAY, obj.key.workspace)
    )
    return Verdict(Health.BLOCKED, "Waiting", message, (Cause(obj.key, message, (advice,), FIELD),))


def _no_source(obj: Object, flag: str) -> Verdict:
    message = f"the relay is not observed under {flag}"
    cause = Cause(obj.key, message, (Advice(f"Run without {flag} to observe it"),))
    return Verdict(Health.UNKNOWN, "SourceUnavailable", message, (cause,), lacks=_A_ROUTE)


def _causes(obj: Object, endpoint: Endpoint, message: str) -> tuple[Cause, ...]:
    """The relay's own object is at fault if there is one, and otherwise the URL."""
    advice = (Advice.run("Ask the relay yourself", "curl", "-gi", f"{endpoint.url}/xrpc/_health"),)
    if endpoint.referent:
        return (Cause(endpoint.referent.key, message, advice),)
    return (Cause(obj.key, message, advice, FIELD),)


def _stored_number(obj: Object, name: str) -> int:
    value = obj.status().get(name)
    return max(value, 0) if isinstance(value, int) else 0
