"""A root cause: a finding, with the chain that leads to it and its duplicates."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from swcctl.diagnose.evidence.events import Event
from swcctl.diagnose.findings import Clue, Finding, Hop, State
from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.model.verdicts import SEVERITY, Advice, Health

_MOST_CLUES = 6
_REASONS = {
    State.ABSENT: (Health.BLOCKED, "NotFound"),
    State.UNSERVED: (Health.BLOCKED, "NotServed"),
    State.CYCLE: (Health.BLOCKED, "Cycle"),
    State.OMITTED: (Health.UNKNOWN, "NotCollected"),
    State.FORBIDDEN: (Health.UNKNOWN, "Forbidden"),
    State.UNREADABLE: (Health.UNKNOWN, "ReadFailed"),
}


@dataclass(frozen=True, slots=True, eq=False)
class RootCause:
    chain: tuple[Hop, ...]
    """The objects from the explained object to the one at fault."""
    finding: Finding
    fault: Hashable
    """Two root causes with the same fault are one."""
    own_message: str = ""
    """The blamed object's own message, when the finding's message comes from another object."""
    group: tuple["RootCause", ...] = ()
    """The root causes merged into this one. Many share one tuple, so that merging takes linear time."""
    event: Event | None = None
    """The most telling Warning Event about it."""
    near_miss: Object | None = None

    @property
    def key(self) -> Key:
        return self.chain[-1].key

    @property
    def message(self) -> str:
        return self.finding.message

    @property
    def health(self) -> Health:
        """The cause's health. An object that is ready but at fault counts as blocked."""
        last = self.chain[-1]
        if last.state is not State.PRESENT:
            return _REASONS[last.state][0]
        return last.verdict.health if self.is_unhealthy and last.verdict else Health.BLOCKED

    @property
    def reason(self) -> str:
        if (state := self.chain[-1].state) is not State.PRESENT:
            return _REASONS[state][1]
        verdicts = (hop.verdict for hop in reversed(self.chain) if hop.verdict)
        unready = (each.reason for each in verdicts if each.health is not Health.READY)
        return self.finding.reason or next(unready, "Warning")

    @property
    def is_unhealthy(self) -> bool:
        """Whether the object's own health shows the fault."""
        verdict = self.chain[-1].verdict
        return verdict is not None and verdict.health is not Health.READY and not self.finding.reason

    @property
    def similar(self) -> list[Key]:
        """The other objects that have the same fault."""
        keys = (
            dict.fromkeys(each.key for each in self._members())
            if self.chain[-1].state is not State.CYCLE
            else {}
        )
        return [key for key in keys if key != self.key]

    def with_caller_evidence(self, clues: Sequence[Clue]) -> "RootCause":
        """A copy with a caller's evidence added, which shows how the fault reaches that caller."""
        verdict = self.chain[-1].verdict
        own = [Clue("status", self.key, verdict.message)] if verdict and self.is_unhealthy else []
        evidence = [*(self.finding.evidence or own), *clues][:_MOST_CLUES]
        return replace(self, finding=replace(self.finding, evidence=evidence))

    def with_group(self) -> Iterator["RootCause"]:
        """This root cause, and all that were merged into it."""
        yield self
        yield from self._members()

    def _members(self) -> Iterator["RootCause"]:
        seen, groups = set[int](), [self.group]
        while groups:
            if id(group := groups.pop()) not in seen:
                seen.add(id(group))
                yield from group
                groups += (each.group for each in group if each.group)


def merged(roots: Iterable[RootCause]) -> list[RootCause]:
    """One root cause for each fault. The first of the most severe represents the others."""
    by_fault: dict[Hashable, list[RootCause]] = {}
    for root in roots:
        by_fault.setdefault(root.fault, []).append(root)
    return [
        replace(
            min(group, key=lambda root: (SEVERITY[root.health], not root.own_message)), group=tuple(group)
        )
        if group[1:]
        else group[0]
        for group in by_fault.values()
    ]


def advice_of(roots: Iterable[RootCause]) -> list[Advice]:
    """The root causes' steps, without repeats."""
    return list({repr(each): each for root in roots for each in root.finding.steps}.values())
