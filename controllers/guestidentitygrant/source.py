"""The source of role observations: one mirror for each configured server."""

import asyncio
import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from swcctl.controllers.guestidentitygrant.roles import RoleObservation
from swcctl.controllers.guestidentitygrant.settings import GrantSettings, Server
from swcctl.sdk.core import Effects, Environment, Source

# These bring in httpx, which a command that reads no grant should not wait for.
if TYPE_CHECKING:
    from swcctl.controllers.guestidentitygrant.mirror import Mirror, ServerIdentities

log = logging.getLogger(__name__)


class BaoSource(Source[RoleObservation]):
    """Observes roles. A subject is `<workspace>/<role>`, and its hint is a Hint."""

    def __init__(
        self, settings: GrantSettings, environment: Environment, notify: Callable[[str], None]
    ) -> None:
        super().__init__(notify)
        self._settings, self._environment = settings, environment
        self._identities: ServerIdentities | None = None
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

    async def planned_removals(self, effects: Effects) -> list[str]:
        found = await asyncio.gather(*(self._orphans(server, effects) for server in self._settings.openbao))
        return [f"would revoke {orphan}, which no grant wants" for orphans in found for orphan in orphans]

    async def close(self) -> None:
        if self._identities:
            await self._identities.close()
        await asyncio.gather(*(mirror.close() for mirror in self._mirrors.values()))

    def mirror(self, server: Server) -> "Mirror":
        if server.workspace not in self._mirrors:
            from swcctl.controllers.guestidentitygrant.mirror import Mirror, ServerIdentities

            one_shot = self._environment.one_shot
            if self._identities is None:
                self._identities = ServerIdentities(
                    self._settings.openbao, self._notify_all, one_shot=one_shot
                )
            self._mirrors[server.workspace] = Mirror(
                server,
                self._identities,
                lambda name: self.notify(f"{server.workspace}/{name}"),
                one_shot=one_shot,
            )
        return self._mirrors[server.workspace]

    def _notify_all(self) -> None:
        for mirror in self._mirrors.values():
            mirror.notify_all()

    async def _orphans(self, server: Server, effects: Effects) -> list[str]:
        from swcctl.controllers.guestidentitygrant.desired import DesiredRoles, Orphans

        mirror = self.mirror(server)
        desired = DesiredRoles(mirror, effects, self._environment)
        for key, role in effects.wanted.items():
            if key.workspace == server.workspace:
                desired.change(key, None, role)
        if not desired.sees_every_grant():
            return []
        await desired.informed()
        orphans = Orphans(mirror, desired.abandoned)
        if not desired.why_incomplete():
            await orphans.find()
        if problem := desired.why_incomplete() or orphans.error:
            log.warning("cannot look for roles to revoke: %s", problem)
        return orphans.in_words()
