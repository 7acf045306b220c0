"""What one workspace's grants want of its server, and what this process may do about it just now."""

from controllers.guestidentitygrant.roles import Role
from controllers.model.keys import Key
from controllers.runtime.outside import Environment, Ledger


class Wishes:
    def __init__(self, workspace: str, ledger: Ledger, environment: Environment) -> None:
        self._workspace, self._ledger, self._one_shot = workspace, ledger, environment.one_shot
        self._roles: dict[str, dict[Key, Role]] = {}
        self.only_adds = environment.from_files and not environment.prune
        self.closed = False

    def change(self, key: Key, before: Role | None, after: Role | None) -> None:
        if before:
            del self._roles[before.name][key]
            if not self._roles[before.name]:
                del self._roles[before.name]
        if after:
            self._roles.setdefault(after.name, {})[key] = after

    def role(self, name: str) -> Role | None:
        """While a role passes from one grant to another both want it, and the later word counts."""
        return next(reversed(self._roles[name].values())) if name in self._roles else None

    def names(self) -> list[str]:
        return list(self._roles)

    def left_alone(self) -> bool:
        return self._ledger.foreign(self._workspace)

    def may_write(self) -> bool:
        # A command that is given names lists no kind, but each grant's search for rivals lists its workspace.
        return not self.closed and (self._ledger.listed() or self._one_shot) and not self.left_alone()

    def may_prune(self) -> bool:
        return not self.only_adds and self.may_write() and self._ledger.complete(self._workspace)

    def may_revoke(self, *names: str) -> bool:
        return self.may_prune() and not any(name in self._roles for name in names)
