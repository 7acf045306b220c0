"""What a controller's function returns.

`ready` and `ready_when` say that the function has stated all that it wants, so whatever it has not stated is
deleted. Any other result may come from a pass that stopped half-way, and deletes nothing.
"""

import re
from dataclasses import dataclass

from swcctl.model.verdicts import SEVERITY, Cause, Health
from swcctl.sdk.resource import Resource

_REASON = re.compile(r"[A-Za-z][\w,:]{0,1023}", re.ASCII)
_MOST_NAMED = 3


@dataclass(frozen=True)
class Result:
    """An object's health, and why. Get one from `sdk.ready` or the functions beside it."""

    health: Health
    reason: str
    message: str
    _causes: tuple[Cause, ...] = ()
    _is_complete: bool = False


class Stop(BaseException):
    """Ends a pass from within the function. It is no Exception, so that `except Exception` lets it by."""

    def __init__(self, why: Result | Exception) -> None:
        self.why = why


def ready(message: str = "") -> Result:
    """All is as the spec asks."""
    return Result(Health.READY, "Ready", str(message) or "it is as its spec asks", _is_complete=True)


def ready_when(*resources: Resource) -> Result:
    """All that is wanted has been stated, and the object is ready as soon as these are."""
    if unready := [each for each in _checked(resources) if not each.is_ready]:
        waiting = waiting_for(*unready)
        return Result(waiting.health, waiting.reason, waiting.message, waiting._causes, _is_complete=True)
    return ready(_listed(resources, "is ready", "are ready") if resources else "")


def waiting_for(*resources: Resource) -> Result:
    """Nothing more can be done until these change. If one has failed or is blocked, so has this object."""
    if not _checked(resources):
        raise TypeError("waiting_for needs something to wait for")
    causes = tuple(
        Cause(each._key, "")
        for each in resources
        if each.exists and not each._is_changing and not each.is_ready
    )
    worst = min(resources, key=lambda each: SEVERITY[each.health])
    if worst.health in (Health.FAILED, Health.BLOCKED):
        reason = worst._verdict.reason if _REASON.fullmatch(worst._verdict.reason) else "Waiting"
        return Result(worst.health, reason, f"{worst}: {worst._verdict.message}", causes)
    return Result(Health.PROGRESSING, "Waiting", f"waiting for {_listed(resources)}", causes)


def progressing(reason: str, message: str) -> Result:
    """It is on its way, and nothing is known to stop it."""
    return Result(Health.PROGRESSING, checked_reason(reason), str(message))


def blocked(reason: str, message: str) -> Result:
    """It needs something that is absent or taken."""
    return Result(Health.BLOCKED, checked_reason(reason), str(message))


def failed(reason: str, message: str) -> Result:
    """Waiting will not mend it, so it is not tried again until something changes. To retry, raise instead."""
    return Result(Health.FAILED, checked_reason(reason), str(message))


def suspended(reason: str, message: str) -> Result:
    """Someone has stopped it on purpose."""
    return Result(Health.SUSPENDED, checked_reason(reason), str(message))


def checked_reason(reason: str) -> str:
    if not isinstance(reason, str) or not _REASON.fullmatch(reason):
        raise ValueError(f"{reason!r} is not a reason; write one word, such as ImageMissing")
    return reason


def _checked(resources: tuple[Resource, ...]) -> tuple[Resource, ...]:
    for each in resources:
        if not isinstance(each, Resource):
            raise TypeError(f"expected what ctx.own or ctx.require gave, and not {type(each).__name__}")
    return resources


def _listed(resources: tuple[Resource, ...], one: str = "", many: str = "") -> str:
    more = f" and {len(resources) - _MOST_NAMED} more" if resources[_MOST_NAMED:] else ""
    is_spread = len({each.namespace for each in resources}) > 1
    names = (each._key.in_full if is_spread else str(each) for each in resources[:_MOST_NAMED])
    return f"{', '.join(names)}{more} {many if resources[1:] else one}".rstrip()
