"""What a sink may know: the effects that a controller's objects want, and the objects themselves."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from swcctl.model.errors import NotServed
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.objects import Object
from swcctl.runtime.cache import Cache
from swcctl.runtime.options import ManagerOptions
from swcctl.runtime.reads import Notification
from swcctl.runtime.store import Change, Index, Query


class View:
    """The cached objects, for code that runs outside a reconcile. It cannot write, and records no read."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache

    def get(self, key: Key) -> Object | None:
        """The object, or None if it is known to be absent.

        Raises Pending, or WorldError if that cannot be known.
        """
        return self._cache.get(key)

    def list(
        self, kind: Kind, *, workspace: str | None = None, where: tuple[Index, str] | None = None
    ) -> Sequence[Object]:
        """The matching objects, or none if the kind is not served. Raises as `get` does."""
        try:
            return self._cache.select(Query(kind, workspace, None, *(where or ())))
        except NotServed:
            return ()

    def peek(self, key: Key) -> Object | None:
        """What was last known of it, which may be out of date. This never raises."""
        return self._cache.peek(key)

    def peek_all(
        self, kind: Kind, *, workspace: str | None = None, where: tuple[Index, str] | None = None
    ) -> Sequence[Object]:
        """As `peek`, for a list."""
        return self._cache.peek_all(Query(kind, workspace, None, *(where or ())))

    def why_incomplete(self, kind: Kind) -> str:
        """Why the absence of an object of this kind proves nothing just now. Blank if it does."""
        return self._cache.world.why_incomplete(kind)

    def subscribe(self, listener: Callable[[Key | Kind], None]) -> Callable[[], None]:
        """Tell `listener` the key of each object that changes, and each kind that is listed anew.

        It is told before any other task runs. Call the result to stop.
        """

        def tell(notification: Notification) -> None:
            if isinstance(notification, Change):
                listener(notification.key)
            elif isinstance(notification, Kind):
                listener(notification)

        self._cache.subscribe(tell)
        return partial(self._cache.unsubscribe, tell)

    async def next_change(self) -> None:
        """Return when a read that raised Pending is worth trying again."""
        await self._cache.next_notification()


class _ByWorkspace:
    """A set of keys that knows at once whether a workspace has any."""

    def __init__(self) -> None:
        self._keys: dict[str, set[Key]] = {}

    def mark(self, key: Key, member: bool) -> None:
        if member:
            self._keys.setdefault(key.workspace, set()).add(key)
        elif keys := self._keys.get(key.workspace):
            keys.discard(key)
            if not keys:
                del self._keys[key.workspace]

    def __contains__(self, key: Key) -> bool:
        return key in self._keys.get(key.workspace, ())

    def any_in(self, workspace: str) -> bool:
        return workspace in self._keys


class Effects:
    """The effects outside the cluster that one controller's objects want, and whether that is all."""

    def __init__(self, kind: Kind, cache: Cache, options: ManagerOptions) -> None:
        self.wanted: dict[Key, Any] = {}
        """The effect that each object wants now. An object whose reconcile errs keeps its last one."""
        self.view = View(cache)
        """The objects themselves, for what must hold even before they are reconciled."""
        self._kind, self._cache, self._options = kind, cache, options
        self._undecided = _ByWorkspace()
        self._foreign = _ByWorkspace()

    def listed(self, workspace: str | None = None) -> bool:
        """Whether the controller's kind is listed, in one workspace or all, so that `foreign` holds."""
        return self._cache.is_current(self._kind, workspace)

    def complete(self, workspace: str, among: tuple[Index, str] | None = None) -> bool:
        """Whether every object of the workspace is listed, selected, decoded and reconciled.

        Only then does the absence of an effect prove that nobody wants it. With `among`, only the objects
        that have that value in that index need be reconciled, so churn in the others holds nothing up.
        """
        current = self._cache.is_current(self._kind, workspace) and not self.why_incomplete()
        if not (current and self._options.selects_all_of(workspace)):
            return False
        if among is None:
            return not self._undecided.any_in(workspace)
        objects = self._cache.select(Query(self._kind, workspace, None, *among))
        return not any(obj.key in self._undecided for obj in objects)

    def why_incomplete(self) -> str:
        """Why the objects may not be all there are, or as they are meant to be. Nothing is then complete."""
        return self._cache.why_incomplete(self._kind)

    def foreign(self, workspace: str) -> bool:
        """Whether an object of the workspace is another controller's, and is being left to it."""
        return self._foreign.any_in(workspace)


class EffectsLedger(Effects):
    """The side that the reconcile loop writes to."""

    on_change: Callable[[Key, Any, Any], None] | None = None

    @property
    def cache(self) -> Cache:
        """The cache, for swcctl's own sinks, which may ask the world afresh and write to it."""
        return self._cache

    def has_place(self, workspace: str, namespace: str) -> bool:
        scope = self._options.scope
        return scope.has_workspace(workspace) and scope.namespace in (None, namespace)

    def mark_undecided(self, key: Key) -> None:
        self._undecided.mark(key, True)

    def mark_foreign(self, key: Key, foreign: bool) -> None:
        self._foreign.mark(key, foreign)

    def decide(self, key: Key, effect: Any) -> None:
        self._undecided.mark(key, False)
        before = self.wanted.pop(key, None)
        if effect is not None:
            self.wanted[key] = effect
        if effect != before and self.on_change:
            self.on_change(key, before, effect)
