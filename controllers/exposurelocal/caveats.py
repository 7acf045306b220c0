"""What is wrong with an Exposure that is Ready all the same.

It is stored at the end of the condition's message, since a real installation's schema would drop a new field.
"""

from dataclasses import replace

from swcctl.controllers.exposurelocal.handlers import UNREACHABLE, HandlerObservation
from swcctl.model.conditions import stored_conditions
from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.model.verdicts import Advice, Cause, Verdict

_BUT, _UPSTREAM, _CLOSED = ", but ", "its upstream ", "its path is closed"


def current(obj: Object, handler: str, seen: HandlerObservation | None, closed_by: Key | None) -> str:
    """What this process finds, or else what is stored, unless this process has seen enough to deny that."""
    if closed_by:
        return f"{_CLOSED}, since {closed_by.in_full} asks for authentication there, or may"
    if seen and seen.trouble:
        return _UPSTREAM + seen.trouble
    ready = stored_conditions(obj).get("Ready")
    message, stored = split(ready.message if ready else "")
    checked = seen.checked if seen else ""
    denied = checked == "requests" or (checked == "connection" and stored.startswith(_UPSTREAM + UNREACHABLE))
    return stored if stored.startswith(_UPSTREAM) and message.endswith(f" {handler}") and not denied else ""


def with_warning(verdict: Verdict, key: Key, caveat: str) -> Verdict:
    if not caveat:
        return verdict
    if caveat.startswith(_CLOSED):
        advice = Advice("Give one of the two Exposures a path of its own")
    else:
        advice = Advice("Check the server at the handler's url, under [[handlers]] in the --config file")
    return replace(verdict, warnings=(Cause(key, caveat, (advice,)),))


def message_of(verdict: Verdict) -> str:
    return _BUT.join([verdict.message, *(warning.message for warning in verdict.warnings)])


def split(message: str) -> tuple[str, str]:
    """Undoes `message_of`. Another controller's message is left whole."""
    before, but, caveat = message.partition(_BUT)
    return (before, caveat) if but and caveat.startswith((_UPSTREAM, _CLOSED)) else (message, "")
