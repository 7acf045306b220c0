"""Finds, by reads alone, the roles and lines that no grant wants."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from swcctl.controllers.guestidentitygrant.client import BaoError
from swcctl.controllers.guestidentitygrant.mirror import Mirror
from swcctl.controllers.guestidentitygrant.roles import ENTITY_NAME, ROLE_NAME, policy_of


class Orphans:
    def __init__(self, mirror: Mirror, unwanted: Callable[[str], bool]) -> None:
        self._mirror, self._client, self._unwanted = mirror, mirror.client, unwanted
        self.roles: set[str] = set()
        """Those that use the configured key."""
        self.lines: set[str] = set()
        """By their role's name, whatever its key, and whether or not it exists."""
        self.error: BaoError | None = None
        """Why there may be more."""

    async def find(self) -> None:
        with self._noting_errors():
            names = filter(ROLE_NAME.fullmatch, await self._client.role_names())
            await asyncio.gather(*map(self._read_role, filter(self._unwanted, names)))

            known = {
                policy_of(name): seen.policy_roles
                for name, seen in self._mirror.seen.items()
                if seen and not seen.error
            }
            for roles in known.values():
                self.lines.update(filter(self._unwanted, roles))
            policies = filter(ENTITY_NAME.fullmatch, await self._client.policy_names())
            await asyncio.gather(*(self._read_policy(name) for name in policies if name not in known))

    def in_words(self) -> list[str]:
        return [
            f"role {name}" if name in self.roles else f"the line for role {name} in policy {policy_of(name)}"
            for name in sorted(self.roles | self.lines)
        ]

    async def _read_role(self, name: str) -> None:
        with self._noting_errors():
            if (stored := await self._client.role(name)) and stored.key == self._client.server.key:
                self.roles.add(name)

    async def _read_policy(self, name: str) -> None:
        with self._noting_errors():
            policy = await self._client.policy(name)
            self.lines.update(filter(self._unwanted, policy.roles))

    @contextmanager
    def _noting_errors(self) -> Iterator[None]:
        try:
            yield
        except BaoError as error:
            self.error = error
