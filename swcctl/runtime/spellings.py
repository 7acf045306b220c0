"""Status fields that have one name in some revisions of a schema, and another in others.

A kind's shape lists them as `status_spellings`, in pairs of the usual name and the other one. A controller
states only the usual name. What the server keeps tells which it has, so no schema needs to be read.
"""

from swcctl.model.kinds import Kind
from swcctl.model.objects import Json, Object
from swcctl.runtime.pruned_fields import noted_fields


def spellings_of(kind: Kind) -> tuple[tuple[str, str], ...]:
    return getattr(kind.shape, "status_spellings", ())


def spelled_as_stored(kind: Kind, obj: Object, status: Json) -> Json:
    """`status`, with each field under the names that the stored status has for it."""
    for usual, other in spellings_of(kind):
        stored, value = obj.status(), status.get(usual)
        status = {name: each for name, each in status.items() if name not in (usual, other)}
        if value is not None:
            names = [name for name in (usual, other) if name in stored]
            names = names or ([usual, other] if f"status.{usual}" in noted_fields(obj) else [usual])
            status |= dict.fromkeys(names, value)
    return status


def spelled_as_usual(kind: Kind, status: Json) -> Json:
    """`status`, in which each field can be looked up by its usual name."""
    return {usual: status[other] for usual, other in spellings_of(kind) if other in status} | status


class Speller:
    """Chooses the names to write.

    Once a server has dropped one, every write offers both and the schema picks.
    """

    def __init__(self, kind: Kind) -> None:
        self._pairs = spellings_of(kind)
        self._offers_both = False

    def offer(self, status: Json) -> Json:
        for usual, other in self._pairs if self._offers_both else ():
            if (value := status.get(usual, status.get(other))) is not None:
                status = status | {usual: value, other: value}
        return status

    def has_more_to_offer(self, sent: Json, dropped: tuple[str, ...]) -> bool:
        """Whether a field was dropped under the only name that it was sent with."""
        for pair in self._pairs:
            names = [name for name in pair if name in sent]
            if len(names) == 1 and f"status.{names[0]}" in dropped:
                self._offers_both = True
                return True
        return False

    def lost(self, dropped: tuple[str, ...]) -> tuple[str, ...]:
        """Of the dropped fields, those that were not kept under another name."""
        pairs = ({f"status.{name}" for name in pair} for pair in self._pairs)
        kept = {name for pair in pairs if not pair.issubset(dropped) for name in pair}
        return tuple(name for name in dropped if name not in kept)
