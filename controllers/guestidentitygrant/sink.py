"""Hands each grant's role to the applier of its workspace's server."""

import asyncio

from swcctl.controllers.guestidentitygrant.applier import Applier
from swcctl.controllers.guestidentitygrant.roles import Wish
from swcctl.controllers.guestidentitygrant.settings import GrantSettings
from swcctl.controllers.guestidentitygrant.source import BaoSource
from swcctl.controllers.guestidentitygrant.wishes import Wishes
from swcctl.model.keys import Key
from swcctl.runtime.effects import Effects
from swcctl.runtime.external import Sink
from swcctl.runtime.options import Environment


class BaoSink(Sink):
    def __init__(
        self, settings: GrantSettings, environment: Environment, source: BaoSource, effects: Effects
    ) -> None:
        super().__init__(effects)
        mirrors = {server.workspace: source.mirror(server) for server in settings.openbao}
        self._appliers = {
            workspace: Applier(mirror, Wishes(mirror, effects, environment))
            for workspace, mirror in mirrors.items()
        }

    def changed(self, key: Key, before: Wish | None, after: Wish | None) -> None:
        if applier := self._appliers.get(key.workspace):
            applier.changed(key, before, after)

    def review(self) -> None:
        for applier in self._appliers.values():
            applier.review()

    async def drain(self) -> None:
        for applier in self._appliers.values():
            await applier.drain()

    def undone(self) -> list[str]:
        return [problem for applier in self._appliers.values() for problem in applier.undone()]

    def withdrawals(self) -> int:
        return sum(applier.revocations for applier in self._appliers.values())

    async def close(self) -> None:
        await asyncio.gather(*(applier.close() for applier in self._appliers.values()))
