"""Lists many kinds into the cache, side by side, and says which could not be read."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import InitVar, dataclass
from typing import NamedTuple, TypeVar

from swcctl.model.annotations import GROUP
from swcctl.model.errors import Forbidden, NotServed, WorldError
from swcctl.model.kinds import Kind
from swcctl.model.objects import Object
from swcctl.model.selectors import Scope
from swcctl.runtime.engine import Engine
from swcctl.worlds.world import Selection

T = TypeVar("T")

LOG = "Log"
"""The kind under which containers' logs are unread."""
_LISTS_AT_ONCE = 12


@dataclass
class Progress:
    """The progress of a long task, which its display polls."""

    doing: str = ""
    done: int = 0
    total: int = 0
    turn: InitVar[float] = 0.1
    """Seconds of work after which other tasks get a turn."""

    def __post_init__(self, turn: float) -> None:
        self._turn, self._turn_ends = turn, 0.0

    def begin(self, doing: str, total: int) -> None:
        self.doing, self.done, self.total = doing, 0, total

    async def batches(self, items: Sequence[T], size: int) -> AsyncIterator[Sequence[T]]:
        for start in range(0, len(items), size):
            yield items[start : start + size]
            self.done = min(start + size, len(items))
            await self.give_way()

    async def give_way(self) -> None:
        if time.monotonic() > self._turn_ends:
            await asyncio.sleep(0.001)
            self._turn_ends = time.monotonic() + self._turn


class Unread(NamedTuple):
    kind: str
    """The kind, or `*` for all the kinds of an API whose discovery failed."""
    api_version: str
    result: str
    """`forbidden`, `error`, or `omitted` from a dump."""
    message: str
    read_in: str = ""
    """The one namespace in which it could be read."""


def is_judged(kind: Kind) -> bool:
    """Whether triage judges the kind. Events, Endpoints and metrics have no health of their own."""
    is_a_record = kind.name in ("Event", "Endpoints", "ComponentStatus") and kind.group in (
        "",
        "events.k8s.io",
    )
    return not is_a_record and kind.group != GROUP and not kind.group.endswith("metrics.k8s.io")


async def list_kinds(
    engine: Engine, scope: Scope, kinds: Sequence[Kind] | None, progress: Progress, home_namespace: str | None
) -> tuple[list[Object], list[Unread]]:
    """List the kinds into the cache.

    With a namespace, cluster-scoped kinds are listed only if named. Raises if everything is refused.
    """
    served, namespace = await engine.served(), scope.namespace
    engine.cache.prefer_lists(
        Selection(kind, namespace=namespace if kind.namespaced else None) for kind in served
    )
    wanted = kinds or [kind for kind in served if is_judged(kind) and (kind.namespaced or namespace is None)]
    unread = [
        Unread("*", version, "error", str(why)) for version, why in engine.cache.world.undiscovered.items()
    ]
    objects, errors, turns = list[Object](), list[WorldError](), asyncio.Semaphore(_LISTS_AT_ONCE)

    async def load(kind: Kind, namespace: str | None) -> WorldError | None:
        try:
            async with turns:
                listing = await engine.cache.load(
                    Selection(kind, namespace=namespace if kind.namespaced else None)
                )
        except NotServed:
            return None
        except WorldError as error:
            return error
        objects.extend(listing.objects)
        unread.extend(_unread(kind, gap) for gap in listing.gaps_in(scope).values())
        return None

    async def load_what_is_allowed(kind: Kind) -> None:
        if error := await load(kind, namespace):
            narrows = (
                isinstance(error, Forbidden) and kind.namespaced and namespace is None and home_namespace
            )
            if narrows and not await load(kind, home_namespace):
                unread.append(_unread(kind, error)._replace(read_in=home_namespace or ""))
            else:
                unread.append(_unread(kind, error))
                errors.append(error)
        progress.done += 1

    progress.begin("listing kinds", len(wanted))
    await asyncio.gather(*map(load_what_is_allowed, wanted))
    if errors and len(errors) == len(wanted):
        hint = "; if you have rights in one namespace, name it with -n" if namespace is None else ""
        raise (
            Forbidden(f"nothing could be listed: {errors[0]}{hint}")
            if isinstance(errors[0], Forbidden)
            else errors[0]
        )
    return objects, sorted(set(unread))


def _unread(kind: Kind, error: WorldError) -> Unread:
    return Unread(
        kind.name, kind.api_version, "forbidden" if isinstance(error, Forbidden) else "error", str(error)
    )
