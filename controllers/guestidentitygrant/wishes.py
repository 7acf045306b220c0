"""What one workspace's grants want of its server, and what this process may do about it just now."""

from swcctl.controllers.guestidentitygrant.conflicts import BY_ROLE
from swcctl.controllers.guestidentitygrant.management import find_bar
from swcctl.controllers.guestidentitygrant.mirror import Mirror
from swcctl.controllers.guestidentitygrant.roles import Role, Wish
from swcctl.controllers.guestidentitygrant.types import OPENBAO_SERVER, Desired
from swcctl.model.errors import Pending
from swcctl.model.keys import Key
from swcctl.model.objects import Object, Undecodable
from swcctl.runtime.effects import Effects
from swcctl.runtime.options import Environment
from swcctl.runtime.reasons import is_paused
from swcctl.runtime.store import Index, Query


def _legibility(obj: Object) -> str | None:
    try:
        obj.read(Desired)
    except Undecodable:
        return "opaque"
    return "opaque" if is_paused(obj) else None


_OPAQUE = Index("legibility", _legibility), "opaque"
"""The grants that may want any role at all, for all that their specs tell."""
UNLISTED = "the workspace's OpenBaoServers have not been listed"


class Wishes:
    def __init__(self, mirror: Mirror, effects: Effects, environment: Environment) -> None:
        self._mirror, self._server, self._neighbours = mirror, mirror.client.server, mirror.neighbours
        self._workspace, self._effects, self.one_shot = self._server.workspace, effects, environment.one_shot
        self._roles: dict[str, dict[Key, Wish]] = {}
        self.only_adds = environment.from_files and not environment.prune
        self.closed = False

    def change(self, key: Key, before: Wish | None, after: Wish | None) -> None:
        if before:
            del self._roles[before.name][key]
            if not self._roles[before.name]:
                del self._roles[before.name]
        if after:
            self._roles.setdefault(after.name, {})[key] = after

    def role(self, name: str) -> Role | None:
        """While a role passes from one grant to another both want it, and the later word counts."""
        wishes = reversed(self._roles.get(name, {}).values())
        return next((wish for wish in wishes if isinstance(wish, Role)), None)

    def unwanted(self, name: str) -> bool:
        """No grant holds it, and none is in line for it."""
        return name not in self._roles

    def left_alone(self) -> bool:
        return self._effects.foreign(self._workspace)

    async def informed(self) -> None:
        """Return once it has been asked who else has a say in the server."""
        await self._neighbours.asked()
        while self.barred() == UNLISTED:
            await self._effects.cache.next_notification()

    def barred(self) -> str:
        """Why the server is, or may be, an OpenBaoServer's. That holds with no grant to ask, too."""
        query = Query(OPENBAO_SERVER, self._workspace)
        try:
            bar = find_bar(self._server, lambda: self._effects.cache.select(query))
        except Pending:
            return UNLISTED
        return bar.why if bar else ""

    def doubt(self) -> str:
        outside = self.barred() or self._mirror.doubt() or self._neighbours.doubt(self._server)
        return self._effects.doubt() or outside

    def may_write(self) -> bool:
        return self._in_charge() and not self._neighbours.clash(self._server) and not self.barred()

    def _in_charge(self) -> bool:
        # A command that is given names lists no kind, but each grant's search for rivals lists its workspace.
        return not self.closed and (self._effects.listed() or self.one_shot) and not self.left_alone()

    def sees_every_grant(self) -> bool:
        return not self.only_adds and self._in_charge() and self._effects.complete(self._workspace, _OPAQUE)

    def all_decided(self) -> bool:
        return self._effects.complete(self._workspace)

    def abandoned(self, name: str) -> bool:
        """Unwanted, and not about to be wanted by a grant that is still to be decided."""
        return self.unwanted(name) and self._effects.complete(self._workspace, (BY_ROLE, name))

    def may_prune(self) -> bool:
        return self.sees_every_grant() and not self.doubt()

    def may_revoke(self, *names: str) -> bool:
        return self.may_prune() and all(map(self.abandoned, names))
