"""How `spec.relayRef` leads to a URL."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from urllib.parse import urlsplit

from swcctl.controllers.relaystatus.exposures import exposures_of, is_internal
from swcctl.controllers.relaystatus.settings import RelaySettings
from swcctl.controllers.relaystatus.types import Desired
from swcctl.controllers.socialweb import COMPONENTS, EXPOSURE, RELAY, Part, Ref, list_objects
from swcctl.model.errors import did_you_mean
from swcctl.sdk.core import Advice, Cause, Context, Key, Object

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
    holder: Key | None = None
    """With `field`, where the URL came from. None means the RelayStatus itself."""
    local: bool = False
    """The holder is an Exposure whose address is good only on the machine that serves it."""
    missing: bool = False


def relay_ref(obj: Object) -> Ref:
    ref = obj.read(Desired).spec.relay_ref
    if isinstance(ref, str):
        kind, _, name = ("", "", ref) if "://" in ref else ref.rpartition("/")
        ref = Ref(kind=kind, name=name)
    return ref.resolved(obj.key.workspace)


def resolve(ctx: Context[RelaySettings], obj: Object, ref: Ref) -> Endpoint:
    if "://" in ref.name:
        return _named_url(obj, ref.name)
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
    if is_internal(url) and ctx.settings.relay_source != "none":
        return _exposed(ctx, referent)
    return _checked(url, key, field, referent)


def _named_url(obj: Object, url: str) -> Endpoint:
    if not is_internal(url):
        return _checked(url, obj.key, FIELD, None)
    message = f"{FIELD} is a URL that works only inside the relay's own process"
    advice = Advice.run(
        "Name the Relay instead, so that its Exposure is found", *list_objects(RELAY, obj.key.workspace)
    )
    return Endpoint(fault=Cause(obj.key, message, (advice,), FIELD))


def _exposed(ctx: Context[RelaySettings], referent: Object) -> Endpoint:
    key = referent.key
    best = next(iter(exposures_of(ctx, key)), None)
    if best and best.url:
        return replace(_checked(best.url, best.key, best.field, referent), local=best.local)
    if best:
        message = f"{key} is not exposed: {best.key} is not ready at an address that can be reached"
        advice = Advice.inspect(f"See why {best.key} does not serve it", best.key)
    else:
        message = f"{key} is not exposed: its URL works only inside its own process, and it has no Exposure"
        advice = Advice.run(
            f"Create a Service whose targetRef is {key}, and an Exposure of it like these",
            *list_objects(EXPOSURE, key.workspace),
        )
    return Endpoint(fault=Cause(best.key if best else key, message, (advice,)), referent=referent)


@lru_cache(maxsize=256)  # Many RelayStatuses name one relay.
def clean_url(text: str) -> str:
    """The URL without trailing slashes or credentials, which would end up in statuses. Raises ValueError."""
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
        return Endpoint(clean_url(url), referent=referent, field=field, holder=key if referent else None)
    except ValueError as problem:
        shown = re.split("[?#]", _UP_TO_LAST_AT.sub("", url))[0][:200]
        message = f"{field} of {key} is {shown!r}, which cannot be used: {problem}"
        advice = Advice.inspect(f"Make {field} an http(s) URL with no query or fragment", key)
        return Endpoint(fault=Cause(key, message, (advice,), field), referent=referent)
