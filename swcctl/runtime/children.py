"""Writes the changes to an object's children that its reconciler has asked for."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from swcctl.model.errors import Conflict, Forbidden, NotServed, Rejected, WorldError
from swcctl.model.keys import Key
from swcctl.model.objects import Json, Object
from swcctl.runtime.cache import Cache


class ChildChange(NamedTuple):
    key: Key
    live: Object | None
    """None if it is to be created."""
    body: Json | None
    """What to apply. None if it is to be deleted."""

    @property
    def action(self) -> Literal["create", "change", "delete"]:
        return "create" if self.live is None else "delete" if self.body is None else "change"

    def name_beside(self, parent: Key) -> str:
        """The children of a cluster-scoped parent may have one name in many namespaces."""
        return str(self.key) if self.key.namespace == parent.namespace else self.key.in_full


class ChildRefused(Exception):
    """The server will not make a change, and trying again soon would not help."""

    def __init__(self, change: ChildChange, error: WorldError) -> None:
        super().__init__(f"the server refuses to {change.action} {change.key.in_full}: {error}")


async def write_children(
    cache: Cache, changes: Sequence[ChildChange], manager: str, done: list[ChildChange]
) -> None:
    """Each change is added to `done` as it is made. Deletions come last, so a refusal prevents them."""
    for change in sorted(changes, key=lambda change: change.body is None):
        try:
            await _write(cache, change, manager)
        except (Rejected, Forbidden, NotServed) as error:
            raise ChildRefused(change, error) from error
        except Conflict:
            await _refresh(cache, change)
            raise
        done.append(change)


async def _write(cache: Cache, change: ChildChange, manager: str) -> None:
    key, live, body = change
    store = cache.stores[key.kind]
    if body is not None:
        store.put(await cache.world.apply_child(key, body, manager, live))
    elif live is not None:
        await cache.world.delete_child(live)
        store.advance(live, None)


async def _refresh(cache: Cache, change: ChildChange) -> None:
    """The next pass must see what is really there, even if no watch will bring it."""
    with suppress(WorldError):
        latest, store = await cache.world.get(change.key), cache.stores[change.key.kind]
        if change.live:
            store.advance(change.live, latest)
        if latest:
            store.put(latest)
