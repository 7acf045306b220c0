"""Follows a verdict's blame from object to object, down to the deepest ones at fault."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import dropwhile

from swcctl.diagnose import next_steps
from swcctl.diagnose.diagnosis import Diagnosis, Investigation
from swcctl.diagnose.events import Event, telling_warning
from swcctl.diagnose.links.references import owner_of
from swcctl.diagnose.pod_faults import Stage, pod_fault, scheduler_objections
from swcctl.diagnose.rules.verdict import NO_STATUS
from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.model.pods import POD
from swcctl.model.verdicts import SEVERITY, Advice, Cause, Health, Kubectl, Run, Verdict
from swcctl.runtime.reads import Read, Result

MAX_DEPTH = 32
_SERVE = Advice("See how to install the kind", Run(("swcctl", "doctor")))


class State(StrEnum):
    PRESENT = "present"
    ABSENT = "absent"
    FORBIDDEN = "forbidden"
    UNSERVED = "kind not served"
    UNREADABLE = "unreadable"
    CYCLE = "cycle"


_REASONS = {
    State.ABSENT: (Health.BLOCKED, "NotFound"),
    State.UNSERVED: (Health.BLOCKED, "NotServed"),
    State.CYCLE: (Health.BLOCKED, "Cycle"),
    State.FORBIDDEN: (Health.UNKNOWN, "Forbidden"),
    State.UNREADABLE: (Health.UNKNOWN, "ReadFailed"),
}


@dataclass(frozen=True)
class Hop:
    """One object on the way to a root cause."""

    key: Key
    via: str = ""
    """The field of the hop before it that names this one."""
    state: State = State.PRESENT
    verdict: Verdict | None = None


@dataclass(frozen=True)
class RootCause:
    chain: tuple[Hop, ...]
    """From the explained object to the one at fault."""
    message: str
    advice: tuple[Advice, ...]
    field: str = ""
    named_reason: str = ""
    """A word for the fault, where the blamed object's own health has none."""
    says: str = ""
    """The blamed object's own message, where `message` is that of whoever blames it."""
    kin: Hashable = None
    """What it has in common with its siblings that have the same fault."""
    alike: tuple[Key, ...] = ()
    """Those siblings."""
    event: Event | None = None
    """The latest Warning Event about it."""
    near_miss: Object | None = None

    @property
    def key(self) -> Key:
        return self.chain[-1].key

    @property
    def fault(self) -> Hashable:
        """Two root causes with the same fault are one."""
        return self.kin or (self.key, self.field, self.chain[-1].state)

    @property
    def health(self) -> Health:
        """An object that is ready, and at fault, blocks something else."""
        last = self.chain[-1]
        if last.state is not State.PRESENT:
            return _REASONS[last.state][0]
        return last.verdict.health if self.is_unwell and last.verdict else Health.BLOCKED

    @property
    def reason(self) -> str:
        if (state := self.chain[-1].state) is not State.PRESENT:
            return _REASONS[state][1]
        verdicts = (hop.verdict for hop in reversed(self.chain) if hop.verdict)
        return self.named_reason or next(
            (v.reason for v in verdicts if v.health is not Health.READY), "Warning"
        )

    @property
    def news(self) -> str:
        """What the latest Warning Event adds to the messages."""
        is_news = self.event and self.event.message not in f"{self.message} {self.says}"
        return f"{self.event.reason}: {self.event.message}" if self.event and is_news else ""

    @property
    def is_unwell(self) -> bool:
        """Whether the object's own health shows the fault."""
        verdict = self.chain[-1].verdict
        return verdict is not None and verdict.health is not Health.READY and not self.named_reason


def advice_of(roots: Iterable[RootCause]) -> list[Advice]:
    """The root causes' advice, without repeats."""
    return list({repr(each): each for root in roots for each in root.advice}.values())


def state_of(read: Read) -> State:
    if read.result is Result.MISSING:
        return State.ABSENT if read.served else State.UNSERVED
    return {Result.FOUND: State.PRESENT, Result.FORBIDDEN: State.FORBIDDEN}.get(read.result, State.UNREADABLE)


class Search:
    """A search for the root causes and warnings of one diagnosed object."""

    def __init__(self, investigation: Investigation, start: Diagnosis) -> None:
        self._investigation, self._start = investigation, start
        self._chain = (Hop(start.object.key, verdict=start.verdict),)
        self._visited: set[Key] = set()
        self.diagnoses = {start.object.key: start}
        """Each that was looked at on the way."""

    async def root_causes(self) -> list[RootCause]:
        verdict = self._start.verdict
        if verdict.health is Health.READY or (verdict.reason == NO_STATUS and not verdict.causes):
            return []
        return merged(await self._below(self._start, verdict.causes, self._chain))

    async def warnings(self, besides: Sequence[RootCause] = ()) -> list[RootCause]:
        """A link to something that is merely on its way to being ready is no warning."""
        roots, start = [], self._start
        for cause in start.verdict.warnings:
            if start.controller:
                way = () if cause.key == start.object.key else _hops_to(cause.key, start)[0]
                roots.append(_root((*self._chain, *way), cause))
            else:
                roots += filter(_is_worth_a_warning, await self._below(start, [cause], self._chain))
        known = {root.fault for root in besides}
        return [root for root in merged(roots) if root.fault not in known]

    async def _below(
        self, diagnosis: Diagnosis, causes: Sequence[Cause], chain: tuple[Hop, ...]
    ) -> list[RootCause]:
        obj, roots = diagnosis.object, []
        self._visited.add(obj.key)
        causes = [cause for cause in causes if not _points_back(cause, chain)]
        targets = [
            diagnosis.found[cause.key][1]
            for cause in causes
            if cause.key in diagnosis.found and not cause.field
        ]
        if targets[1:]:
            await self._investigation.diagnose_each(targets)
        for cause in causes or [Cause(obj.key, diagnosis.verdict.message)]:
            if cause.key == obj.key:
                roots.append(replace(_root(chain, cause), kin=_kin(diagnosis, cause)))
            else:
                roots += await self._follow(diagnosis, cause, chain)
        if diagnosis.controller is None and any(
            root.health in (Health.FAILED, Health.BLOCKED) for root in roots
        ):
            # Whatever is merely starting beside something broken is not why.
            return [root for root in roots if root.health is not Health.PROGRESSING or root.field]
        return roots

    async def _follow(self, diagnosis: Diagnosis, cause: Cause, chain: tuple[Hop, ...]) -> list[RootCause]:
        hops, target = _hops_to(cause.key, diagnosis)
        here = _root((*chain, *hops), cause)
        if hops[-1].state is State.UNSERVED:
            advice = (_SERVE,) if diagnosis.controller else ()
            return [replace(here, message=f"{cause.key.kind.resource} is not served", advice=advice)]
        if not cause.field and any(hop.key == cause.key for hop in chain):
            return [_as_cycle(here)]
        if not cause.field and cause.key in self._visited:
            return []  # The other arm of a diamond has been here.
        if target is None or cause.field or len(chain) > MAX_DEPTH:
            return [replace(here, message=cause.message or f"the search ends after {MAX_DEPTH} links")]
        deeper = self.diagnoses[target.key] = await self._investigation.diagnose(target)
        verdict = deeper.verdict
        here = _ending(here, replace(hops[-1], verdict=verdict))
        if not cause.message:
            # An object that is ready, such as a Service, is blamed only for what lies behind it.
            causes = verdict.warnings if verdict.health is Health.READY else verdict.causes
            return await self._below(deeper, causes, here.chain)
        if verdict.health is Health.READY or (verdict.health is Health.UNKNOWN and _blames_no_other(deeper)):
            return [_root((*chain, *hops), cause)]
        return [
            replace(root, message=cause.message, says=root.message, advice=(*root.advice, *cause.advice))
            if root.chain == here.chain
            else root
            for root in await self._below(deeper, verdict.causes, here.chain)
        ]


def merged(roots: Iterable[RootCause]) -> list[RootCause]:
    """One for each fault. The first that has it stands for the others."""
    by_fault: dict[Hashable, list[RootCause]] = {}
    for root in roots:
        by_fault.setdefault(root.fault, []).append(root)
    found = []
    for group in by_fault.values():
        first = min(group, key=lambda root: (SEVERITY[root.health], not root.says))
        keys = dict.fromkeys(key for root in group for key in (root.key, *root.alike) if key != first.key)
        found.append(first if first.chain[-1].state is State.CYCLE else replace(first, alike=tuple(keys)))
    return found


def _root(chain: tuple[Hop, ...], cause: Cause) -> RootCause:
    return RootCause(chain, cause.message, cause.advice, cause.field, cause.reason)


def _ending(root: RootCause, last: Hop) -> RootCause:
    return replace(root, chain=(*root.chain[:-1], last))


def _as_cycle(root: RootCause) -> RootCause:
    """It is one fault, at whichever member the search came in."""
    ring = list(dropwhile(lambda hop: hop.key != root.key, root.chain))
    step = Advice(
        f"Remove one of the references, such as {ring[1].via} of {root.key}",
        Kubectl(root.key, ("edit", next_steps.target(root.key))),
    )
    cycle = replace(
        root,
        message=f"these references form a cycle: {' → '.join(str(hop.key) for hop in ring)}",
        advice=root.advice or (step,),
        kin=frozenset(hop.key for hop in ring),
    )
    return _ending(cycle, replace(ring[-1], state=State.CYCLE))


def _blames_no_other(diagnosis: Diagnosis) -> bool:
    causes = diagnosis.verdict.causes
    return not causes or (diagnosis.controller is None and causes[0].key == diagnosis.object.key)


def _points_back(cause: Cause, chain: tuple[Hop, ...]) -> bool:
    """Objects of two kinds often name each other. Only within one kind does a loop mean waiting for ever."""
    start = next((index for index, hop in enumerate(chain[:-1]) if hop.key == cause.key), None)
    return (
        start is not None and not cause.field and any(hop.key.kind != cause.key.kind for hop in chain[start:])
    )


def _is_worth_a_warning(root: RootCause) -> bool:
    has_no_ready_pod = any(hop.via == "spec.selector" for hop in root.chain)
    return has_no_ready_pod or root.health not in (Health.PROGRESSING, Health.SUSPENDED)


def _kin(diagnosis: Diagnosis, cause: Cause) -> Hashable:
    """Pods of one owner pass through several reasons for one fault, such as ErrImagePull and its back-off."""
    obj = diagnosis.object
    owner, place = owner_of(obj), (obj.key.kind, obj.key.workspace, obj.key.namespace)
    if obj.key.kind != POD:
        return None
    stage, container, _ = pod_fault(obj)
    family = (owner.kind, owner.name) if owner else tuple(sorted(obj.meta.labels.items())) or obj.key.name
    # A Pod can wait to be scheduled, or to start, for many unrelated reasons.
    why: Hashable = scheduler_objections(obj)
    if stage is Stage.STARTING:
        event = telling_warning(diagnosis.events)
        why = (
            event.reason
            if event and diagnosis.verdict.health is Health.PROGRESSING
            else diagnosis.verdict.reason
        )
    return (*place, family, stage, container, why, cause.reason, obj.deleting)


def _hops_to(key: Key, diagnosis: Diagnosis, depth: int = 0) -> tuple[tuple[Hop, ...], Object | None]:
    """The way to `key` among one diagnosis's reads, and the object if it was found."""
    read, found = diagnosis.found.get(key) or (
        next((r for r in diagnosis.reads if r.topic == key), None),
        None,
    )
    # If it was not read by name, it was expected in a list.
    read = read or next(
        (r for r in reversed(diagnosis.reads) if getattr(r.topic, "kind", None) == key.kind), None
    )
    if read is None:
        return (Hop(key),), None
    before = _hops_to(read.holder, diagnosis, depth + 1)[0] if read.holder and depth < MAX_DEPTH else ()
    state = State.ABSENT if found is None and state_of(read) is State.PRESENT else state_of(read)
    return (*before, Hop(key, read.via, state)), found
