"""What a controller's function returns.

`ready` and `ready_when` say that the function has stated all that it wants, so whatever it has not stated is
deleted. Any other result may come from a pass that stopped half-way, and deletes nothing.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.verdicts import SEVERITY, Advice, Cause, Health, Verdict
from swcctl.sdk.resource import Resource

_REASON = re.compile(r"[A-Za-z][\w,:]{0,1023}", re.ASCII)
_MOST_NAMED, _MOST_TOLD = 3, 10
_ITSELF = Key(Kind("", "", ""), "")
"""Stands for the reconciled object, which a result does not know."""

Blamed = Resource | Cause | None
Advised = str | Advice | Sequence[str | Advice]


@dataclass(frozen=True)
class Result:
    """An object's health, and why. Get one from `sdk.ready` or the functions beside it."""

    health: Health
    reason: str
    message: str
    _causes: tuple[Cause, ...] = ()
    _is_complete: bool = False
    _notes: tuple[str, ...] = ()
    _lacks: str = ""
    _warnings: tuple[Cause, ...] = ()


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
        return replace(waiting_for(*unready), _is_complete=True)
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


def progressing(
    reason: str, message: str, *, cause: Blamed = None, field: str = "", advice: Advised = ()
) -> Result:
    """The object is on its way to being ready, and nothing is known to stop it."""
    return _unready(Health.PROGRESSING, reason, message, cause, field, advice)


def blocked(
    reason: str, message: str, *, cause: Blamed = None, field: str = "", advice: Advised = ()
) -> Result:
    """The object needs something that is absent or taken.

    `cause` is the object at fault, by default the reconciled one, and `field` is the field of it that is.
    `advice` is what to do about it.
    """
    return _unready(Health.BLOCKED, reason, message, cause, field, advice)


def failed(
    reason: str, message: str, *, cause: Blamed = None, field: str = "", advice: Advised = ()
) -> Result:
    """Waiting will not mend it, so it is not tried again until something changes. To retry, raise instead."""
    return _unready(Health.FAILED, reason, message, cause, field, advice)


def suspended(
    reason: str, message: str, *, cause: Blamed = None, field: str = "", advice: Advised = ()
) -> Result:
    """Someone has stopped it on purpose."""
    return _unready(Health.SUSPENDED, reason, message, cause, field, advice)


def checked_reason(reason: str) -> str:
    if not isinstance(reason, str) or not _REASON.fullmatch(reason):
        raise ValueError(f"{reason!r} is not a reason; write one word, such as ImageMissing")
    return reason


def of_verdict(verdict: Verdict) -> Result:
    return Result(
        verdict.health,
        verdict.reason,
        verdict.message,
        verdict.causes,
        verdict.health is Health.READY,
        verdict.notes,
        verdict.lacks,
        verdict.warnings,
    )


def as_verdict(result: Result, own: Key, conceal: Callable[[str], str]) -> Verdict:
    causes = tuple(
        replace(
            each,
            key=own if each.key is _ITSELF else each.key,
            message=conceal(each.message),
            advice=tuple(replace(one, text=conceal(one.text)) for one in each.advice),
        )
        for each in result._causes
    )
    message = conceal(result.message)
    return Verdict(
        result.health, result.reason, message, causes, result._notes, result._lacks, result._warnings
    )


def worst_of(results: Sequence[Result]) -> Result:
    """One result that reports all those that are not ready. It deletes nothing."""
    unready = sorted(
        (each for each in results if each.health is not Health.READY), key=lambda each: SEVERITY[each.health]
    )
    told = list(dict.fromkeys(each.message for each in unready))
    more = f"; and {len(told) - _MOST_TOLD} more" if told[_MOST_TOLD:] else ""
    causes = (cause for each in unready for cause in each._causes or [Cause(_ITSELF, each.message)])
    return replace(
        unready[0],
        message="; ".join(told[:_MOST_TOLD]) + more,
        _causes=tuple(causes),
        _is_complete=False,
        _lacks=next(filter(None, (each._lacks for each in unready)), ""),
    )


def _unready(health: Health, reason: str, message: str, cause: Blamed, field: str, advice: Advised) -> Result:
    given = [advice] if isinstance(advice, str | Advice) else advice
    steps = tuple(each if isinstance(each, Advice) else Advice(str(each)) for each in given)
    if isinstance(cause, Cause):
        blamed = [replace(cause, advice=(*cause.advice, *steps), field=field or cause.field)]
    elif cause is not None:
        blamed = [Cause(_checked((cause,))[0]._key, str(message), steps, field)]
    else:
        blamed = [Cause(_ITSELF, str(message), steps, field)] if field or steps else []
    return Result(health, checked_reason(reason), str(message), tuple(blamed))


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
