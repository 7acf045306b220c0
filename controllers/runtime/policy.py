"""What a manager is allowed to touch."""

from dataclasses import dataclass, field

from controllers.model.keys import Key
from controllers.model.objects import Object
from controllers.model.scope import Scope


@dataclass(frozen=True)
class Policy:
    scope: Scope = field(default_factory=Scope)
    only: frozenset[Key] | None = None
    """The objects that were named, if any were."""
    dry_run: bool = False
    effects: bool = True
    """False writes to the world alone, and builds no sink."""
    take_over: bool = False
    workers: int = 16
    """How many of one controller's objects may be waiting on a write at once."""

    def selects(self, obj: Object) -> bool:
        return self.scope.has(obj) and (self.only is None or obj.key in self.only)

    def selects_all_of(self, workspace: str) -> bool:
        return self.only is None and not self.scope.labels and self.scope.has_workspace(workspace)
