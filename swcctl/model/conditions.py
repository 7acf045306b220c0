"""Status conditions, and when their transition time moves."""

from collections.abc import Collection, Iterable
from datetime import datetime

from swcctl.model.objects import Json, Object, Shape, Undecodable
from swcctl.model.times import format_time

MAX_MESSAGE = 32768


class Condition(Shape, frozen=True):
    type: str = ""
    """What the condition is about."""
    status: str = ""
    """True, False or Unknown."""
    reason: str = ""
    """Why, in one word that programs can rely on."""
    message: str = ""
    """Why, in a sentence."""
    observed_generation: int = 0
    """The generation that this describes."""
    last_transition_time: str = ""
    """When `status` last changed."""

    @property
    def holds(self) -> bool:
        return self.status == "True"


class _Status(Shape, frozen=True):
    conditions: tuple[Condition, ...] = ()


class _Conditioned(Shape, frozen=True):
    status: _Status = _Status()


def stored_conditions(obj: Object) -> dict[str, Condition]:
    """The object's conditions by type.

    Malformed conditions count as none, so that a reconcile can replace them.
    """
    try:
        return {condition.type: condition for condition in obj.read(_Conditioned).status.conditions}
    except Undecodable:
        return {}


def next_conditions(obj: Object, now: datetime, wanted: Iterable[tuple[str, bool, str, str]]) -> list[Json]:
    """Conditions from (type, holds, reason, message), each keeping its time while its status stays."""
    stored = stored_conditions(obj)
    conditions = []
    for type_, holds, reason, message in wanted:
        status = "True" if holds else "False"
        before = stored.get(type_)
        since = before.last_transition_time if before and before.status == status else ""
        conditions.append(
            {
                "type": type_,
                "status": status,
                "reason": reason,
                "message": message[:MAX_MESSAGE],
                "observedGeneration": obj.meta.generation,
                "lastTransitionTime": since or format_time(now),
            }
        )
    return conditions


def beside_others(ours: list[Json], stored: Json, theirs: Collection[str]) -> list[Json]:
    """`ours`, and the stored conditions of the types `theirs`. A different order alone is no change."""
    before: list[Json] = stored["conditions"]
    types = {each["type"] for each in ours}
    after = ours + [each for each in before if each.get("type") in theirs and each["type"] not in types]
    return before if len(before) == len(after) and all(each in before for each in after) else after
