"""Follows a verdict's blame from object to object, down to the deepest ones at fault.

For one that is absent, it also looks for the object that was probably meant.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from enum import StrEnum

from swcctl.diagnose.diagnosis import Diagnosis
from swcctl.diagnose.rules.verdict import NO_STATUS
from swcctl.model.errors import WorldError
from swcctl.model.keys import Key
from swcctl.model.objects import SECRET, Json, Object
from swcctl.model.verdicts import Advice, Cause, Edit, Health, Inspect, Run, Verdict
from swcctl.runtime.engine import Engine
from swcctl.runtime.reads import Read, Result
from swcctl.worlds.world import Selection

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
    def __init__(self, diagnose: Callable[[Object], Awaitable[Diagnosis]]) -> None:
        self._diagnose = diagnose
        self._visited: set[Key] = set()

    async def below(self, diagnosis: Diagnosis, chain: tuple[Link, ...]) -> list[RootCause]:
        key, verdict = diagnosis.object.key, diagnosis.verdict
        self._visited.add(key)
        roots = []
        for cause in verdict.causes or (Cause(key, verdict.message, (Advice("Look at it", Inspect(key)),)),):
            if cause.key == key:
                roots.append(RootCause(chain, cause.message, cause.advice, cause.field))
            else:
                roots += await self._follow(diagnosis, cause, chain)
        return roots

    async def _follow(self, diagnosis: Diagnosis, cause: Cause, chain: tuple[Link, ...]) -> list[RootCause]:
        links, target = _links_to(cause.key, diagnosis.reads)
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
        deeper = await self._diagnose(target)
        if deeper.verdict.health in (Health.READY, Health.UNKNOWN) and not deeper.verdict.causes:
            return [here]
        here = _ending(here, verdict=deeper.verdict)
        return [
            replace(here, says=root.message, advice=(*_own_advice(deeper, root), *cause.advice))
            if root.chain == here.chain
            else root
            for root in await self.below(deeper, here.chain)
        ]


def _own_advice(diagnosis: Diagnosis, root: RootCause) -> tuple[Advice, ...]:
    """An object's advice about itself, unless it is only the stock one."""
    return root.advice if diagnosis.verdict.causes else ()


async def root_causes(
    diagnosis: Diagnosis, diagnose: Callable[[Object], Awaitable[Diagnosis]]
) -> list[RootCause]:
    verdict = diagnosis.verdict
    if verdict.health is Health.READY or (verdict.reason == NO_STATUS and not verdict.causes):
        return []
    roots = await _Search(diagnose).below(diagnosis, (Link(diagnosis.object.key, verdict=diagnosis.verdict),))
    return list({(root.key, root.field, root.chain[-1].state): root for root in roots}.values())


def warnings_of(diagnosis: Diagnosis) -> list[RootCause]:
    """The verdict's warnings, each with the way to the object that it is about."""
    own = Link(diagnosis.object.key, verdict=diagnosis.verdict)
    return [
        RootCause(
            (own, *(() if each.key == own.key else _links_to(each.key, diagnosis.reads)[0])),
            each.message,
            each.advice,
            each.field,
        )
        for each in diagnosis.verdict.warnings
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


LONGEST_SEARCH = 2.0


async def with_near_miss(engine: Engine, root: RootCause) -> RootCause:
    """The root cause, with a near miss and the advice that follows from it if there is one."""
    absent, link = root.key, root.chain[-1]
    # Listing Secrets would fetch every value, for the sake of a hint.
    if link.state is not State.ABSENT or absent.kind == SECRET:
        return root
    found = None
    with suppress(WorldError, TimeoutError):
        async with asyncio.timeout(LONGEST_SEARCH):
            found = await _elsewhere(engine, absent) or await _similar(engine, absent)
    if found is None:
        return root
    if found.key.name == absent.name:
        where = found.key.place or "workspace root"
        advice = Advice(f"There is a {found.key} in {where}: is that the one meant?", Inspect(found.key))
    else:
        referrer = engine.cache.peek(root.chain[-2].key)
        # A field such as `spec.app` or `metadata.name` means more than the referent that it leads to.
        names_it = link.via.startswith("spec.") and link.via.endswith(("Ref", ".name"))
        body = referrer.body() if referrer and names_it else None
        patch = _renaming(body, link.via.split("."), absent.name, found.key.name)
        action = Edit(root.chain[-2].key, patch) if patch else Inspect(found.key)
        advice = Advice(f"Did you mean {found.key}?", action)
    return replace(root, near_miss=found, advice=(advice, *root.advice))


async def _elsewhere(engine: Engine, absent: Key) -> Object | None:
    listing = await engine.cache.world.list(Selection(absent.kind, name=absent.name))
    others = (obj for obj in listing.objects if obj.key != absent)
    return min(others, key=lambda obj: obj.key.order, default=None)


async def _similar(engine: Engine, absent: Key) -> Object | None:
    listing = await engine.cache.world.list(
        Selection(absent.kind, absent.workspace, absent.namespace or None)
    )
    by_name = {obj.key.name: obj for obj in listing.objects if obj.key != absent}
    matches = get_close_matches(absent.name, sorted(by_name), n=1, cutoff=0.7)
    return by_name[matches[0]] if matches else None


def _renaming(value: object, path: list[str], old: str, new: str) -> Json | None:
    """A merge patch that replaces the name at `path`, if that is where it is written."""
    field, *deeper = path
    held = value.get(field) if isinstance(value, dict) else None
    if isinstance(held, dict):
        inner = _renaming(held, deeper or ["name"], old, new)
        return {field: inner} if inner else None
    if isinstance(held, str) and held.rpartition("/")[2].strip() == old:
        return {field: held.rstrip().removesuffix(old) + new}
    return None
