"""Keeps the Secrets that `External.delete` needs until it has run.

A namespace's deletion takes its Secrets without waiting for anything, and nothing can be created in it
afterwards. So while a namespace has things outside the cluster, the Secrets that they use have a finalizer.
It does not hold up the deletion of a Secret alone, which is how many people replace one.
"""

import logging
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from hashlib import sha256
from typing import NamedTuple

from swcctl.model.annotations import GROUP
from swcctl.model.errors import Conflict, Forbidden, NotServed, Pending
from swcctl.model.keys import ROOT, Key
from swcctl.model.kinds import Kind
from swcctl.model.objects import NAMESPACE, SECRET, Object
from swcctl.runtime.cache import Cache
from swcctl.runtime.store import Index, Query
from swcctl.worlds.world import Selection

log = logging.getLogger("swcctl.sdk")

_LONGEST_NAME = 63

Remember = Callable[[Sequence[Object], Key, Mapping[str, bytes]], None]


class Place(NamedTuple):
    workspace: str
    namespace: str

    @classmethod
    def of(cls, key: Key) -> "Place":
        return cls(key.workspace, key.namespace)


def finalizer_for(kind: Kind) -> str:
    """The finalizer's name. It is named for the kind, so that it outlives a renaming of the controller."""
    name = kind.resource
    if len(name) > _LONGEST_NAME:
        name = f"{name[: _LONGEST_NAME - 9]}-{sha256(name.encode()).hexdigest()[:8]}".replace(".-", "-")
    return f"{GROUP}/{name}"


def has_things(owner: Object | None) -> bool:
    return bool(owner and b'"external"' in owner.raw and owner.status().get("external"))


_WITH_THINGS = Index("external", lambda obj: "recorded" if has_things(obj) else None)


class CleanupSecrets:
    """Holds and releases Secrets. Every method raises WorldError, and may then be tried again."""

    def __init__(self, cache: Cache, kind: Kind, manager: str) -> None:
        self._cache, self._kind, self._manager = cache, kind, manager
        self._finalizer = finalizer_for(kind)
        self._held = Index("finalizer", lambda obj: "held" if self.holds(obj) else None)
        self._needed: dict[Place, set[str]] = {}
        """The Secrets held in each namespace since it last had no external things."""
        self._released: set[Place] = set()
        self._has_warned, self._may_list = False, True

    def holds(self, secret: Object) -> bool:
        return self._finalizer in secret.meta.finalizers

    def was_held(self, key: Key) -> bool:
        """Whether a Secret of this name was held.

        Its replacement is then needed too, though only a hook may name it.
        """
        return key.name in self._needed.get(Place.of(key), ())

    async def hold(self, key: Key) -> None:
        """Put the finalizer on a Secret, unless it is absent or being deleted."""
        secret = self._cache.peek(key) or await self._cache.world.get(key)
        while secret and not secret.deleting and not self.holds(secret):
            try:
                await self._set_finalizers(secret, [*secret.meta.finalizers, self._finalizer])
                return
            except Conflict:
                secret = await self._cache.world.get(key)
            except Forbidden as error:
                if not self._has_warned:
                    self._has_warned = True
                    log.warning(
                        "a namespace's deletion may take %s before the clean-up that needs it: %s. "
                        "Apply `swcctl manifests rbac` again",
                        key.in_full,
                        error,
                    )
                return

    async def review(
        self, place: Place, names: Collection[str], owners: Iterable[Key], remember: Remember
    ) -> None:
        """Hold the Secrets of these names, and let go of those that need not be held.

        `owners` are likely to have things, which spares a search. `remember` is given the values of a Secret
        that goes while it may still be needed.
        """
        held = await self._select(Query(SECRET, *place, self._held, "held"))
        is_needed = any(has_things(self._cache.peek(key)) for key in owners) or bool(
            await self._owners_in(place)
        )
        if not is_needed:
            self._needed.pop(place, None)
        elif held:
            self._needed.setdefault(place, set()).update(each.key.name for each in held)
        for name in names if is_needed else ():
            if self._cache.peek(key := Key(SECRET, name, *place)):
                await self.hold(key)
        for secret in held:
            if is_needed and (not secret.deleting or await self._is_terminating(place)):
                continue
            if is_needed and (values := await self._cache.world.secret_values(secret.key)) is not None:
                remember(await self._owners_in(place), secret.key, values)
            await self._release(secret)

    async def _owners_in(self, place: Place) -> Sequence[Object]:
        return await self._select(Query(self._kind, *place, _WITH_THINGS, "recorded"))

    async def release_all(self, place: Place) -> None:
        """Release the Secrets that an earlier release held, for a controller that holds none and may not
        watch them.
        """
        if place in self._released or not self._may_list:
            return
        try:
            secrets = (await self._cache.world.list(Selection(SECRET, *place))).objects
        except (Forbidden, NotServed):
            self._may_list = False
            return
        for secret in filter(self.holds, secrets):
            try:
                await self._release(secret)
            except Forbidden as error:
                log.warning("remove the finalizer %s from %s: %s", self._finalizer, secret.key.in_full, error)
        self._released.add(place)

    async def _release(self, secret: Object) -> None:
        await self._set_finalizers(
            secret, [each for each in secret.meta.finalizers if each != self._finalizer]
        )

    async def _set_finalizers(self, secret: Object, finalizers: list[str]) -> None:
        world, store = self._cache.world, self._cache.stores[SECRET]
        try:
            patched = await world.patch(
                secret, {"metadata": {"finalizers": finalizers or None}}, self._manager
            )
        except Conflict:
            store.advance(secret, await world.get(secret.key))
            raise
        if patched:
            store.advance(secret, patched)
        else:
            store.drop_released(secret)

    async def _is_terminating(self, place: Place) -> bool:
        """Whether the namespace is being deleted.

        Without the right to read it, go by whether an owner there is.
        """
        try:
            # On plain Kubernetes, a Secret can name a workspace that its namespace does not.
            for workspace in dict.fromkeys((place.workspace, ROOT)):
                if found := await self._cache.world.get(Key(NAMESPACE, place.namespace, workspace)):
                    return found.deleting
        except Forbidden:
            pass
        return any(each.deleting for each in await self._select(Query(self._kind, *place)))

    async def _select(self, query: Query) -> Sequence[Object]:
        while True:
            try:
                return self._cache.select(query)
            except Pending:
                await self._cache.next_notification()
            except NotServed:
                return ()
