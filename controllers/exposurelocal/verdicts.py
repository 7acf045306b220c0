"""The verdicts on an Exposure that is not Ready, and the warnings on one that is.

A warning is stored at the end of the condition's message, since an installed schema would drop a new field.
"""

from dataclasses import replace

from swcctl.controllers.exposurelocal.handlers import UNREACHABLE, HandlerObservation
from swcctl.controllers.exposurelocal.types import SERVICE
from swcctl.controllers.socialweb import Ref, list_objects
from swcctl.sdk import Condition, Health
from swcctl.sdk.core import Advice, Cause, Key, Undecodable, Verdict

REASONS = {
    "Undecodable": (Health.FAILED,),
    "Suspended": (Health.SUSPENDED,),
    "NoIngress": (Health.BLOCKED,),
    "InvalidMode": (Health.FAILED,),
    "ServiceMissing": (Health.BLOCKED,),
    "ServiceSuspended": (Health.SUSPENDED,),
    "InvalidTarget": (Health.FAILED,),
    "InvalidPath": (Health.FAILED,),
    "AuthUnsupported": (Health.FAILED,),
    "RouteConflict": (Health.BLOCKED,),
    "HandlerMissing": (Health.BLOCKED,),
    "Ready": (Health.READY,),
}
HANDLERS = "its handlers"
"""What a running controller may have that this process lacks."""

NEEDS_NO_HANDLER = "which needs no handler"
_BUT, _UPSTREAM, _CLOSED = ", but ", "its upstream ", "its path is closed"


def undecodable(error: Undecodable) -> Verdict:
    advice = Advice.inspect("Mend the field that the message names", error.key)
    return _fault("Undecodable", Cause(error.key, str(error), (advice,), "spec"))


def suspended(reason: str, key: Key) -> Verdict:
    advice = Advice.edit(f"Resume {key}", key, {"spec": {"suspend": False}})
    return _fault(reason, Cause(key, f"{key} is suspended", (advice,), "spec.suspend"))


def not_local(key: Key, mode: str) -> Verdict:
    serve = Advice.edit("Serve it from swcctl", key, {"spec": {"mode": "local"}})
    if mode == "ingress":
        message = "spec.mode is ingress, and swcctl serves only local Exposures"
        other = Advice("Or run a controller that serves ingress Exposures")
        return _fault("NoIngress", Cause(key, message, (serve, other), "spec.mode"))
    message = f"spec.mode is {repr(mode) if mode else 'blank'}, and must be local or ingress"
    return _fault("InvalidMode", Cause(key, message, (serve,), "spec.mode"))


def service_missing(key: Key, service: Key | None) -> Verdict:
    if service is None:
        advice = Advice.run("Set spec.serviceRef to one of these", *list_objects(SERVICE, key.workspace))
        cause = Cause(key, "spec.serviceRef names no Service", (advice,), "spec.serviceRef")
    else:
        advice = Advice.run(
            f"Create {service.in_full} ({service.kind.group}), or name one of these in spec.serviceRef",
            *list_objects(SERVICE, key.workspace),
        )
        cause = Cause(service, f"{service.in_full} does not exist", (advice,))
    return _fault("ServiceMissing", cause)


def invalid_target(service: Key, target: Ref) -> Verdict:
    blank = " and no ".join(field for field in ("kind", "name") if not getattr(target, field))
    advice = Advice.inspect(
        "Give spec.targetRef the kind and name that the handler is registered under", service
    )
    message = f"spec.targetRef of {service} has no {blank}"
    return _fault("InvalidTarget", Cause(service, message, (advice,), "spec.targetRef"))


def invalid_path(key: Key, path: str) -> Verdict:
    advice = Advice.inspect("Take the two dots out of that segment of spec.path", key)
    message = f"spec.path {path!r} has a segment that some servers read as .., so no request may name it"
    return _fault("InvalidPath", Cause(key, message, (advice,), "spec.path"))


def auth_unsupported(asking: list[Key]) -> Verdict:
    causes = []
    for key in asking:
        advice = Advice.edit(
            f"Only if anyone at all may call it, open {key} up", key, {"spec": {"auth": None}}
        )
        message = f"{key} asks for authentication, which swcctl cannot enforce"
        causes.append(Cause(key, message, (advice,), "spec.auth"))
    return _fault("AuthUnsupported", *causes)


def route_conflict(key: Key, path: str, owner: Key, free_path: str | None) -> Verdict:
    text = f"Give {key} a path of its own"
    move = Advice.edit(text, key, {"spec": {"path": free_path}}) if free_path else Advice(text)
    advice = (move, Advice.inspect(f"Or move {owner}", owner))
    message = f"the path {path} is held by {owner.in_full}, which came first"
    return _fault("RouteConflict", Cause(owner, message, advice, "spec.path"))


def handler_missing(service: Key, handler: str) -> Verdict:
    advice = (
        Advice(f"Add {handler} (workspace/kind/name/handler) under [[handlers]] in the --config file"),
        Advice.inspect(f"Or make spec.targetRef and spec.handler of {service} name one that exists", service),
    )
    message = f"{service} names the handler {handler}, which is not registered"
    return _fault("HandlerMissing", Cause(service, message, advice, "spec.targetRef"), lacks=HANDLERS)


def _fault(reason: str, *causes: Cause, lacks: str = "") -> Verdict:
    message = "; ".join(cause.message for cause in causes)
    return Verdict(REASONS[reason][0], reason, message, causes, lacks=lacks)


def reports_served(ready: Condition | None, generation: int) -> bool:
    """Whether a stored condition says that this generation has a route, and that the route is open."""
    if not (ready and ready.holds and ready.observed_generation == generation):
        return False
    message, warning = split_message(ready.message)
    return not (message.endswith(NEEDS_NO_HANDLER) or warning.startswith(_CLOSED))


def current_warning(
    ready: Condition | None, handler: str, seen: HandlerObservation | None, closed_by: Key | None
) -> str:
    """The warning that this process finds. Failing that, the stored one, unless it is known to be over."""
    if closed_by:
        return f"{_CLOSED}, since {closed_by.in_full} asks for authentication there, or may"
    if seen and seen.trouble:
        return _UPSTREAM + seen.trouble
    message, stored = split_message(ready.message if ready else "")
    checked = seen.checked if seen else ""
    is_over = checked == "requests" or (
        checked == "connection" and stored.startswith(_UPSTREAM + UNREACHABLE)
    )
    return stored if stored.startswith(_UPSTREAM) and message.endswith(f" {handler}") and not is_over else ""


def with_warning(verdict: Verdict, key: Key, text: str, upstream: str | None) -> Verdict:
    """Add a warning to the verdict. `upstream` is the handler's url, if this process has its settings."""
    if not text:
        return verdict
    if text.startswith(_CLOSED):
        advice = Advice("Give one of the two Exposures a path of its own")
    elif upstream:
        advice = Advice.run("Ask the upstream yourself", "curl", "-gI", upstream)
    else:
        advice = Advice("Check the server at the handler's url, under [[handlers]] in the --config file")
    return replace(verdict, warnings=(Cause(key, text, (advice,)),))


def message_of(verdict: Verdict) -> str:
    return _BUT.join([verdict.message, *(warning.message for warning in verdict.warnings)])


def split_message(message: str) -> tuple[str, str]:
    """Undoes `message_of`. Another controller's message is left whole."""
    before, but, warning = message.partition(_BUT)
    return (before, warning) if but and warning.startswith((_UPSTREAM, _CLOSED)) else (message, "")
