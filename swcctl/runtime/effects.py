"""The effects outside the cluster that one controller's objects want, and whether that list is complete."""

from collections.abc import Callable
from typing import Any

from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.runtime.cache import Cache
from swcctl.runtime.options import ManagerOptions
from swcctl.runtime.store import Index, Query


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
    """The reconcile loop writes here, and the controller's sink reads."""

    def __init__(self, kind: Kind, cache: Cache, options: ManagerOptions) -> None:
        self.wanted: dict[Key, Any] = {}
        """The effect that each object wants now. An object whose reconcile errs keeps its last one."""
        self.cache = cache
        """The objects themselves, for what must hold even before they are reconciled."""
        self.on_change: Callable[[Key, Any, Any], None] | None = None
        self._kind, self._options = kind, options
        self._undecided = _ByWorkspace()
        self._foreign = _ByWorkspace()

    def listed(self) -> bool:
        """Whether the controller's kind has been listed, so that `foreign` can be believed."""
        return self.cache.is_current(self._kind, None)

    def complete(self, workspace: str, among: tuple[Index, str] | None = None) -> bool:
        """Whether every object of the workspace is listed, selected, decoded and reconciled.

        Only then does the absence of an effect prove that nobody wants it. With `among`, only the objects
        that have that value in that index need be reconciled, so churn in the others holds nothing up.
        """
        current = self.cache.is_current(self._kind, workspace) and not self.why_incomplete()
        if not (current and self._options.selects_all_of(workspace)):
            return False
        if among is None:
            return not self._undecided.any_in(workspace)
        objects = self.cache.select(Query(self._kind, workspace, None, *among))
        return not any(obj.key in self._undecided for obj in objects)

    def why_incomplete(self) -> str:
        """Why the objects may not be all there are, or as they are meant to be. Nothing is then complete."""
        return self.cache.why_incomplete(self._kind)

    def foreign(self, workspace: str) -> bool:
        """Whether an object of the workspace is another controller's, and is being left to it."""
        return self._foreign.any_in(workspace)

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
