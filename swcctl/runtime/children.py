"""Writes the children and the patches that an object's reconciler has asked for."""

import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Literal, NamedTuple

from swcctl.model.errors import Conflict, Forbidden, NotServed, Rejected, Unavailable, WorldError
from swcctl.model.keys import Key
from swcctl.model.objects import Json, Object
from swcctl.model.ownership import named_only, owner_mark, patch_marks
from swcctl.runtime.cache import Cache
from swcctl.runtime.store import Index
from swcctl.worlds.world import World, is_for_want_of

_NOT_ALLOWED = re.compile(r'User ".*" cannot \w+ resource|does not support dry run|can.t set finalizers on')


BY_MARK = Index("owner", lambda obj: mark.owner if (mark := owner_mark(obj)) else None)
BY_PATCH = Index("patcher", lambda obj: frozenset(mark.owner for mark in patch_marks(obj)))

_DONE = {"patch": "patched", "unpatch": "withdrew a patch from"}


class ChildChange(NamedTuple):
    key: Key
    live: Object | None
    """None if it is to be created."""
    body: Json | None
    """What to apply. None if it is to be deleted."""
    preview: Object | None = None
    """What the server says that it would store, in a dry run."""
    manager: str = ""
    """The field manager of a patch. A child's is its controller's."""
    is_independent: bool = False
    """A write that stops no other if it is refused, or a removal that no refusal stops."""
    is_once: bool = False
    """Whether the child must never be created a second time."""
    is_merge: bool = False
    """Whether `body` is a merge patch, which leaves all else as it is."""

    @property
    def action(self) -> Literal["create", "change", "delete", "patch", "unpatch"]:
        if self.manager:
            return "unpatch" if self.body == named_only(self.key) else "patch"
        return "create" if self.live is None else "delete" if self.body is None else "change"

    @property
    def past_action(self) -> str:
        return _DONE.get(self.action) or f"{self.action}d"

    @property
    def is_removal(self) -> bool:
        return self.action in ("delete", "unpatch")

    def name_beside(self, parent: Key) -> str:
        """Children may have one name in many namespaces."""
        return str(self.key) if self.key.namespace == parent.namespace else self.key.in_full


class ChildRefused(Exception):
    """The server will not make some changes, and trying again soon would not help."""


async def write_children(
    cache: Cache,
    changes: Sequence[ChildChange],
    manager: str,
    done: list[ChildChange],
    make_once: Callable[[ChildChange, Callable[[], Awaitable[None]]], Awaitable[None]] | None = None,
) -> None:
    """Each change is added to `done` as it is made. Raises ChildRefused.

    One that `is_once` is left to `make_once`, which is given the function that creates it.
    """

    async def write(change: ChildChange) -> ChildChange:
        send = partial(_send, cache, change, change.manager or manager)
        try:
            await (make_once(change, send) if make_once and change.is_once else send())
        except Conflict:
            await _refresh(cache, change)
            raise
        return change

    await _in_turn(changes, write, done)


async def _send(cache: Cache, change: ChildChange, manager: str) -> None:
    key, live, body = change[:3]
    store = cache.stores[key.kind]
    if live and body is None:
        await cache.world.delete_child(live)
        store.advance(live, None)
    elif live and body and change.is_merge:
        store.advance(live, await cache.world.patch(live, body, manager))
    elif body:
        store.put(await cache.world.apply_child(key, body, manager, live))


async def preview_children(
    world: World, changes: Sequence[ChildChange], manager: str, done: list[ChildChange]
) -> None:
    """Like `write_children`, with nothing stored.

    Each change gets the server's answer, if it can give one.
    """

    async def preview(change: ChildChange) -> ChildChange:
        key, live, body = change[:3]
        if body is None or change.is_merge:
            return change
        try:
            answer = await world.preview_child(key, body, change.manager or manager, live)
        except (Rejected, Forbidden, NotServed) as error:
            unwritten = [each.key for each in done if each.live is None]
            # Whoever only looks may lack the operator's right to write, and so to ask.
            if not (_NOT_ALLOWED.search(str(error)) or is_for_want_of(error, unwritten)):
                raise
            answer = None
        except (Conflict, Unavailable):
            answer = None
        return change._replace(preview=answer)

    await _in_turn(changes, preview, done)


async def _in_turn(
    changes: Sequence[ChildChange],
    make: Callable[[ChildChange], Awaitable[ChildChange]],
    done: list[ChildChange],
) -> None:
    """Make the changes in order. Removals come last, so that a refusal prevents them."""
    refusals, is_halted = list[str](), False
    for change in sorted(changes, key=lambda change: change.is_removal):
        if not change.is_independent and (is_halted or (refusals and change.is_removal)):
            continue
        try:
            done.append(await make(change))
        except (Rejected, Forbidden, NotServed) as error:
            refusals.append(f"the server refuses to {change.action} {change.key.in_full}: {error}")
            is_halted = is_halted or not change.is_independent
    if refusals:
        raise ChildRefused("; ".join(refusals))


async def _refresh(cache: Cache, change: ChildChange) -> None:
    """Reread a child into the cache, so that the next pass sees it even if no watch will bring it."""
    with suppress(WorldError):
        latest, store = await cache.world.get(change.key), cache.stores[change.key.kind]
        if change.live:
            store.advance(change.live, latest)
        if latest:
            store.put(latest)
