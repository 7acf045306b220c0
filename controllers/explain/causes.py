"""Follows a verdict's blame from object to object, down to the deepest ones at fault."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, replace
from enum import StrEnum

from controllers.explain.finding import Finding
from controllers.explain.generic import NO_STATUS
from controllers.model.health import Advice, Cause, Health, Inspect, Run, Verdict
from controllers.model.keys import Key
from controllers.model.objects import Object
from controllers.runtime.outside import Result
from controllers.runtime.reads import Read

MAX_DEPTH = 32
_SERVE = Advice("See how to install the kind", Run(("swcctl", "doctor")))


class State(StrEnum):
    PRESENT = "present"
    ABSENT = "absent"
    FORBIDDEN = "forbidden"
    UNSERVED = "kind not served"
    UNREADABLE = "unreadable"
    CYCLE = "cycle"


@dataclass(frozen=True)
class Link:
    key: Key
    via: str = ""
    """The field of the link before it that names this one."""
    state: State = State.PRESENT
    verdict: Verdict | None = None


@dataclass(frozen=True)
class RootCause:
    chain: tuple[Link, ...]
    """From the explained object to the one at fault."""
    message: str
    advice: tuple[Advice, ...]
    field: str = ""
    says: str = ""
    """The blamed object's own message."""
    near_miss: Object | None = None

    @property
    def key(self) -> Key:
        return self.chain[-1].key


def advice_of(roots: Iterable[RootCause]) -> list[Advice]:
    """Each piece once."""
    return list({each.text: each for root in roots for each in root.advice}.values())


def state_of(read: Read) -> State:
    if read.result is Result.MISSING:
        return State.ABSENT if read.served else State.UNSERVED
    return {Result.FOUND: State.PRESENT, Result.FORBIDDEN: State.FORBIDDEN}.get(read.result, State.UNREADABLE)


class _Search:
    def __init__(self, examine: Callable[[Object], Awaitable[Finding]]) -> None:
        self._examine = examine
        self._visited: set[Key] = set()

    async def below(self, finding: Finding, chain: tuple[Link, ...]) -> list[RootCause]:
        key, verdict = finding.object.key, finding.verdict
        self._visited.add(key)
        roots = []
        for cause in verdict.causes or (Cause(key, verdict.message, (Advice("Look at it", Inspect(key)),)),):
            if cause.key == key:
                roots.append(RootCause(chain, cause.message, cause.advice, cause.field))
            else:
                roots += await self._follow(finding, cause, chain)
        return roots

    async def _follow(self, finding: Finding, cause: Cause, chain: tuple[Link, ...]) -> list[RootCause]:
        links, target = _links_to(cause.key, finding.reads)
        here = RootCause((*chain, *links), cause.message, cause.advice, cause.field)
        if links[-1].state is State.UNSERVED:
            return [replace(here, message=f"{cause.key.kind.resource} is not served", advice=(_SERVE,))]
        if not cause.field and any(link.key == cause.key for link in chain):
            cycle = replace(here, message=f"these references form a cycle, which closes at {cause.key}")
            return [_ending(cycle, state=State.CYCLE)]
        if not cause.field and cause.key in self._visited:
            return []  # The other arm of a diamond has been here.
        if target is None or cause.field or len(chain) > MAX_DEPTH:
            return [here]
        deeper = await self._examine(target)
        if deeper.verdict.health in (Health.READY, Health.UNKNOWN) and not deeper.verdict.causes:
            return [here]
        here = _ending(here, verdict=deeper.verdict)
        return [
            replace(here, says=root.message, advice=(*_own_advice(deeper, root), *cause.advice))
            if root.chain == here.chain
            else root
            for root in await self.below(deeper, here.chain)
        ]


def _own_advice(finding: Finding, root: RootCause) -> tuple[Advice, ...]:
    """An object's advice about itself, unless it is only the stock one."""
    return root.advice if finding.verdict.causes else ()


async def root_causes(finding: Finding, examine: Callable[[Object], Awaitable[Finding]]) -> list[RootCause]:
    verdict = finding.verdict
    if verdict.health is Health.READY or (verdict.reason == NO_STATUS and not verdict.causes):
        return []
    roots = await _Search(examine).below(finding, (Link(finding.object.key, verdict=finding.verdict),))
    return list({(root.key, root.field, root.chain[-1].state): root for root in roots}.values())


def warnings_of(finding: Finding) -> list[RootCause]:
    """The verdict's warnings, each with the way to the object that it is about."""
    own = Link(finding.object.key, verdict=finding.verdict)
    return [
        RootCause(
            (own, *(() if each.key == own.key else _links_to(each.key, finding.reads)[0])),
            each.message,
            each.advice,
            each.field,
        )
        for each in finding.verdict.warnings
    ]


def _links_to(key: Key, reads: list[Read], depth: int = 0) -> tuple[tuple[Link, ...], Object | None]:
    """The path to `key` among one reconcile's reads, and the object if it was found."""
    for read in reads:
        found = next((obj for obj in read.objects if obj.key == key), None)
        if found or read.topic == key:
            before = _links_to(read.holder, reads, depth + 1)[0] if read.holder and depth < MAX_DEPTH else ()
            return (*before, Link(key, read.via, state_of(read))), found
    # Not read by name: it was expected in a list, and is not there.
    listed = next((read for read in reversed(reads) if getattr(read.topic, "kind", None) == key.kind), None)
    if listed is None:
        return (Link(key),), None
    before = _links_to(listed.holder, reads, depth + 1)[0] if listed.holder and depth < MAX_DEPTH else ()
    state = state_of(listed)
    return (*before, Link(key, listed.via, State.ABSENT if state is State.PRESENT else state)), None


def _ending(root: RootCause, **changes: object) -> RootCause:
    return replace(root, chain=(*root.chain[:-1], replace(root.chain[-1], **changes)))  # type: ignore[arg-type]
