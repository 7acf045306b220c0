"""The effects that one controller's objects want, and whether that is the whole story."""

from collections.abc import Callable
from typing import Any

from controllers.model.keys import Key
from controllers.model.kinds import Kind
from controllers.runtime.policy import Policy
from controllers.runtime.reads import Index, Query
from controllers.runtime.view import View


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


class EffectLedger:
    """The runtime's side of `outside.Ledger`."""

    def __init__(self, kind: Kind, view: View, policy: Policy) -> None:
        self._kind, self._view, self._policy = kind, view, policy
        self._undecided = _ByWorkspace()
        self._foreign = _ByWorkspace()
        self.effects: dict[Key, Any] = {}
        self.on_change: Callable[[Key, Any, Any], None] | None = None

    @property
    def view(self) -> View:
        return self._view

    def listed(self) -> bool:
        return self._view.is_current(self._kind, None)

    def complete(self, workspace: str, among: tuple[Index, str] | None = None) -> bool:
        current = self._view.is_current(self._kind, workspace) and not self.doubt()
        if not (current and self._policy.selects_all_of(workspace)):
            return False
        if among is None:
            return not self._undecided.any_in(workspace)
        objects = self._view.select(Query(self._kind, workspace, None, *among))
        return not any(obj.key in self._undecided for obj in objects)

    def doubt(self) -> str:
        return self._view.doubt(self._kind)

    def foreign(self, workspace: str) -> bool:
        return self._foreign.any_in(workspace)

    def mark_undecided(self, key: Key) -> None:
        self._undecided.mark(key, True)

    def mark_foreign(self, key: Key, foreign: bool) -> None:
        self._foreign.mark(key, foreign)

    def decide(self, key: Key, effect: Any) -> None:
        self._undecided.mark(key, False)
        before = self.effects.pop(key, None)
        if effect is not None:
            self.effects[key] = effect
        if effect != before and self.on_change:
            self.on_change(key, before, effect)
