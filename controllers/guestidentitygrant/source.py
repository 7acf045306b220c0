"""The source of role observations: one mirror for each configured server."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from controllers.guestidentitygrant.observation import RoleObservation
from controllers.guestidentitygrant.settings import GrantSettings, Server
from controllers.runtime.outside import Environment, Source

# It brings in hvac, which a command that reads no grant should not wait for.
if TYPE_CHECKING:
    from controllers.guestidentitygrant.mirror import Mirror


class BaoSource(Source[RoleObservation]):
    """A subject is `<workspace>/<role>`, and its hint is the Role that the reader wants."""

    def __init__(
        self, settings: GrantSettings, environment: Environment, notify: Callable[[str], None]
    ) -> None:
        super().__init__(notify)
        self._settings, self._one_shot = settings, environment.one_shot
        self._mirrors: dict[str, Mirror] = {}

    def observe(self, subject: str, hint: Any = None) -> RoleObservation | None:
        server = self._settings.server_of(subject.rpartition("/")[0])
        return self.mirror(server).observe(hint) if server else None

    def release(self, subject: str) -> None:
        workspace, _, name = subject.rpartition("/")
        if mirror := self._mirrors.get(workspace):
            mirror.release(name)

    async def close(self) -> None:
        await asyncio.gather(*(mirror.close() for mirror in self._mirrors.values()))

    def mirror(self, server: Server) -> "Mirror":
        if server.workspace not in self._mirrors:
            from controllers.guestidentitygrant.mirror import Mirror

            self._mirrors[server.workspace] = Mirror(
                server, lambda name: self.notify(f"{server.workspace}/{name}"), one_shot=self._one_shot
            )
        return self._mirrors[server.workspace]
