"""Which objects a command reconciles and shows. It never limits what they may read."""

from dataclasses import dataclass

from controllers.model import selectors
from controllers.model.errors import InputError
from controllers.model.keys import is_workspace_path
from controllers.model.objects import Object

DESCENDANTS = ":*"


@dataclass(frozen=True)
class Scope:
    workspaces: tuple[str, ...] = ()
    """Paths, each perhaps ending in `:*`. None at all means every workspace."""
    namespace: str | None = None
    labels: str = ""

    def __post_init__(self) -> None:
        for pattern in self.workspaces:
            if not is_workspace_path(pattern.removesuffix(DESCENDANTS)):
                raise InputError(f"{pattern!r} is not a workspace path; write one like root:team or root:*")
        if self.namespace and not self.namespace.isprintable():
            raise InputError(f"{self.namespace!a} is not a namespace's name")
        selectors.matches(self.labels, {})

    def has_workspace(self, path: str) -> bool:
        return not self.workspaces or any(
            path == pattern.removesuffix(DESCENDANTS)
            or (pattern.endswith(DESCENDANTS) and path.startswith(pattern[:-1]))
            for pattern in self.workspaces
        )

    def has(self, obj: Object) -> bool:
        key = obj.key
        return (
            self.has_workspace(key.workspace)
            and (self.namespace is None or key.namespace in ("", self.namespace))
            and selectors.matches(self.labels, obj.meta.labels)
        )
