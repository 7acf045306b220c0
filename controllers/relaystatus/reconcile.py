"""The relaystatus decision table, in which the first match wins, and how `spec.relayRef` leads to a URL."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

from swcctl.controllers.relaystatus.observation import RelayObservation
from swcctl.controllers.relaystatus.settings import RelaySettings
from swcctl.controllers.relaystatus.types import Desired
from swcctl.controllers.socialweb import (
    COMPONENTS,
    RELAY,
    Part,
    Ref,
    did_you_mean,
    format_time,
    list_objects,
    parse_time,
)
from swcctl.sdk import Health
from swcctl.sdk.core import Advice, After, Cause, Context, Decision, Key, Object, Retry, Verdict, WorldError

REASONS = {
    "Waiting": (Health.BLOCKED,),
    "SourceUnavailable": (Health.UNKNOWN,),
    "SourceError": (Health.FAILED, Health.BLOCKED),
    "Observed": (Health.READY, Health.PROGRESSING, Health.FAILED),
}
_HEALTH_OF_PHASE = {"Running": Health.READY, "Failed": Health.FAILED}
_A_ROUTE = "a route to the relay"

FIELD = "spec.relayRef"

_KINDS = {kind.name: kind for kind in COMPONENTS}
_USERINFO = re.compile(r"(?<=://)[^/?#]*@")
# A password may hold any character, and in a malformed URL nothing marks its start.
_UP_TO_LAST_AT = re.compile(r"(?<=://).*@|^[^/]*@", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Endpoint:
    """Either a URL, or the reason why there is none."""

    url: str = ""
    fault: Cause | None = None
    referent: Object | None = None
    field: str = FIELD
    """Where the URL came from: a field of the referent if there is one."""
    missing: bool = False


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
            if endpoint.missing and ready.reason == "SourceError":
                verdict = replace(verdict, health=Health.BLOCKED)
            return replace(
                verdict, causes=(endpoint.fault,) if endpoint.fault else _causes(obj, endpoint, ready.message)
            )
    return verdict


def failed_status(ctx: Context[RelaySettings], obj: Object, verdict: Verdict) -> dict[str, Any]:
    return _status(ctx, obj, verdict, ready=False)


def _observe(ctx: Context[RelaySettings], obj: Object, endpoint: Endpoint) -> RelayObservation | None:
    holder = endpoint.referent.key if endpoint.referent else None
    cursor = _stored_number(obj, "cursor")
    return ctx.observe(RelayObservation, endpoint.url, hint=cursor, via=endpoint.field, holder=holder)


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


def relay_ref(obj: Object) -> Ref:
    ref = obj.read(Desired).spec.relay_ref
    if isinstance(ref, str):
        kind, _, name = ("", "", ref) if "://" in ref else ref.rpartition("/")
        ref = Ref(kind=kind, name=name)
    return ref.resolved(obj.key.workspace)


def resolve(ctx: Context[Any], obj: Object, ref: Ref) -> Endpoint:
    if "://" in ref.name:
        return _checked(ref.name, obj.key, FIELD, None)
    kind = _KINDS.get(ref.kind or RELAY.name)
    if kind is None or ref.group not in ("", kind.group):
        named = f"{ref.kind or RELAY.name}.{ref.group}" if ref.group else ref.kind
        message = f"{FIELD} names the kind {named}, which is not a component{did_you_mean(named, _KINDS)}"
        patch = {"spec": {"relayRef": {"group": None, "kind": RELAY.name, "name": ref.name}}}
        advice = Advice.edit("Name a Relay, or another component", obj.key, patch)
        return Endpoint(fault=Cause(obj.key, message, (advice,), FIELD))
    key = Key(kind, ref.name, ref.workspace)
    referent = ctx.get(key, via=FIELD)
    if referent is None:
        advice = Advice.run(
            f"Create {key.in_full}, or name one of these in {FIELD}", *list_objects(kind, key.workspace)
        )
        return Endpoint(fault=Cause(key, f"{key.in_full} does not exist", (advice,)), missing=True)
    url, field = _published_url(referent)
    if not url:
        advice = Advice.inspect(f"See why {key} has not published an endpoint", key)
        return Endpoint(
            fault=Cause(key, f"{key} has no endpoint in its status", (advice,)), referent=referent
        )
    return _checked(url, key, field, referent)


def clean_url(text: str) -> str:
    """Without trailing slashes, or credentials, which would end up in statuses. Raises ValueError."""
    if "?" in text or "#" in text:
        raise ValueError("it has a query or a fragment")
    if not text.isprintable() or " " in text:
        raise ValueError("it has a space or a control character")
    text = _USERINFO.sub("", text, count=1)
    if "@" in text:
        raise ValueError("it has an @ beyond its host, as when a password is not percent-encoded")
    try:
        parts = urlsplit(text)
        parts.port  # noqa: B018
    except ValueError as error:
        raise ValueError("its host or port is malformed") from error
    if parts.scheme not in ("http", "https"):
        raise ValueError("it is not http or https")
    if not parts.hostname:
        raise ValueError("it has no host")
    return parts.geturl().rstrip("/")


def _published_url(referent: Object) -> tuple[str, str]:
    status = Part.of(referent).at("status")
    for name, entry in status.at("endpoints").entries():
        if name == "http":
            if url := entry.at("url").read(str, ""):
                return url, "status.endpoints"
            if address := entry.at("address").read(str, ""):
                return f"http://{address}", "status.endpoints"
    return status.at("endpoint").read(str, ""), "status.endpoint"


def _checked(url: str, key: Key, field: str, referent: Object | None) -> Endpoint:
    try:
        return Endpoint(clean_url(url), referent=referent, field=field)
    except ValueError as problem:
        shown = re.split("[?#]", _UP_TO_LAST_AT.sub("", url))[0][:200]
        message = f"{field} of {key} is {shown!r}, which cannot be used: {problem}"
        advice = Advice.inspect(f"Make {field} an http(s) URL with no query or fragment", key)
        return Endpoint(fault=Cause(key, message, (advice,), field), referent=referent)
