"""Hands each grant's role to the applier of its workspace's server."""

import asyncio

from controllers.guestidentitygrant.applier import Applier
from controllers.guestidentitygrant.roles import Wish
from controllers.guestidentitygrant.settings import GrantSettings
from controllers.guestidentitygrant.source import BaoSource
from controllers.guestidentitygrant.wishes import Wishes
from controllers.model.keys import Key
from controllers.runtime.outside import Environment, Ledger, Sink


class BaoSink(Sink):
    def __init__(
        self, settings: GrantSettings, environment: Environment, source: BaoSource, ledger: Ledger
    ) -> None:
        super().__init__(ledger)
        mirrors = {server.workspace: source.mirror(server) for server in settings.openbao}
        self._appliers = {
            workspace: Applier(mirror, Wishes(mirror, ledger, environment))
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
