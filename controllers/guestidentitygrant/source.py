"""The source of role observations: one mirror for each configured server."""

import asyncio
import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from swcctl.controllers.guestidentitygrant.observation import RoleObservation
from swcctl.controllers.guestidentitygrant.settings import GrantSettings, Server
from swcctl.runtime.effects import Effects
from swcctl.runtime.external import Source
from swcctl.runtime.options import Environment

# It brings in hvac, which a command that reads no grant should not wait for.
if TYPE_CHECKING:
    from swcctl.controllers.guestidentitygrant.mirror import Mirror
    from swcctl.controllers.guestidentitygrant.neighbours import Neighbours

log = logging.getLogger(__name__)


class BaoSource(Source[RoleObservation]):
    """A subject is `<workspace>/<role>`, and its hint is an Inquiry."""

    def __init__(
        self, settings: GrantSettings, environment: Environment, notify: Callable[[str], None]
    ) -> None:
        super().__init__(notify)
        self._settings, self._environment = settings, environment
        self._neighbours: Neighbours | None = None
        self._mirrors: dict[str, Mirror] = {}

    def observe(self, subject: str, hint: Any = None) -> RoleObservation | None:
        server = self._settings.server_of(subject.rpartition("/")[0])
        return replace(self.mirror(server).observe(hint.role), managed=hint.managed) if server else None

    def refresh(self, subject: str) -> None:
        workspace, _, name = subject.rpartition("/")
        if mirror := self._mirrors.get(workspace):
            mirror.refresh(name)

    def release(self, subject: str) -> None:
        workspace, _, name = subject.rpartition("/")
        if mirror := self._mirrors.get(workspace):
            mirror.release(name)

    async def foresee_withdrawals(self, effects: Effects) -> list[str]:
        found = await asyncio.gather(*(self._orphans(server, effects) for server in self._settings.openbao))
        return [f"would revoke {stray}, which no grant wants" for orphans in found for stray in orphans]

    async def close(self) -> None:
        if self._neighbours:
            await self._neighbours.close()
        await asyncio.gather(*(mirror.close() for mirror in self._mirrors.values()))

    def mirror(self, server: Server) -> "Mirror":
        if server.workspace not in self._mirrors:
            from swcctl.controllers.guestidentitygrant.mirror import Mirror
            from swcctl.controllers.guestidentitygrant.neighbours import Neighbours

            one_shot = self._environment.one_shot
            if self._neighbours is None:
                self._neighbours = Neighbours(self._settings.openbao, self._notify_all, one_shot=one_shot)
            self._mirrors[server.workspace] = Mirror(
                server,
                self._neighbours,
                lambda name: self.notify(f"{server.workspace}/{name}"),
                one_shot=one_shot,
            )
        return self._mirrors[server.workspace]

    def _notify_all(self) -> None:
        for mirror in self._mirrors.values():
            mirror.notify_all()

    async def _orphans(self, server: Server, effects: Effects) -> list[str]:
        from swcctl.controllers.guestidentitygrant.orphans import Orphans
        from swcctl.controllers.guestidentitygrant.wishes import Wishes

        mirror = self.mirror(server)
        wishes = Wishes(mirror, effects, self._environment)
        for key, role in effects.wanted.items():
            if key.workspace == server.workspace:
                wishes.change(key, None, role)
        if not wishes.sees_every_grant():
            return []
        await wishes.informed()
        orphans = Orphans(mirror, wishes.abandoned)
        if not wishes.doubt():
            await orphans.find()
        if problem := wishes.doubt() or orphans.error:
            log.warning("cannot look for roles to revoke: %s", problem)
        return orphans.in_words()
