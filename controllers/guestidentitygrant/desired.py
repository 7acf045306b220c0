"""Which roles a workspace's grants want, which they do not, and when this process may write or revoke."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from swcctl.controllers.guestidentitygrant.errors import BaoError
from swcctl.controllers.guestidentitygrant.management import cached_block, wait_for_block
from swcctl.controllers.guestidentitygrant.mirror import Mirror
from swcctl.controllers.guestidentitygrant.roles import ENTITY_NAME, ROLE_NAME, Effect, Role, policy_of
from swcctl.controllers.guestidentitygrant.types import Desired
from swcctl.controllers.guestidentitygrant.validation import BY_ROLE
from swcctl.sdk.core import Effects, Environment, Index, Key, Object, Pending, Undecodable


def _opacity(obj: Object) -> str | None:
    try:
        obj.read(Desired)
    except Undecodable:
        return "opaque"
    return "opaque" if obj.paused else None


_OPAQUE = Index("opaque", _opacity), "opaque"
"""The grants whose role is unknown, because they are undecodable or paused. They may want any role."""
UNLISTED = "the workspace's OpenBaoServers have not been listed"


class DesiredRoles:
    def __init__(self, mirror: Mirror, effects: Effects, environment: Environment) -> None:
        self._mirror, self._server, self._identities = mirror, mirror.client.server, mirror.identities
        self._workspace, self._effects, self.one_shot = self._server.workspace, effects, environment.one_shot
        self._roles: dict[str, dict[Key, Effect]] = {}
        self.only_adds = environment.from_files and not environment.prune
        self.closed = False

    def change(self, key: Key, before: Effect | None, after: Effect | None) -> None:
        if before:
            del self._roles[before.name][key]
            if not self._roles[before.name]:
                del self._roles[before.name]
        if after:
            self._roles.setdefault(after.name, {})[key] = after

    def role(self, name: str) -> Role | None:
        """The wanted role of this name.

        While it passes from one grant to another, the later grant's counts.
        """
        effects = reversed(self._roles.get(name, {}).values())
        return next((effect for effect in effects if isinstance(effect, Role)), None)

    def unwanted(self, name: str) -> bool:
        """Whether no grant has the role or is waiting for it."""
        return name not in self._roles

    def left_alone(self) -> bool:
        """Whether another controller writes the status of a grant in this workspace."""
        return self._effects.foreign(self._workspace)

    async def informed(self) -> None:
        """Return once the servers have been asked for their identities, and the OpenBaoServers listed."""
        await self._identities.asked()
        await wait_for_block(self._server, self._effects.view)

    def blocked(self) -> str:
        """Why the server is, or may be, managed by an OpenBaoServer. Blank if it is not."""
        try:
            block = cached_block(self._server, self._effects.view)
        except Pending:
            return UNLISTED
        return block.why if block else ""

    def why_incomplete(self) -> str:
        """Why a role that no grant seems to want may be wanted all the same. Blank if none can be."""
        outside = (
            self.blocked() or self._mirror.why_incomplete() or self._identities.why_incomplete(self._server)
        )
        return self._effects.why_incomplete() or outside

    def may_write(self) -> bool:
        return self._is_the_writer() and not self._identities.clash(self._server) and not self.blocked()

    def _is_the_writer(self) -> bool:
        # A command that is given names lists no kind, but each grant's conflict check lists its workspace.
        is_listed = self.one_shot or self._effects.listed(self._workspace)
        return is_listed and not self.closed and not self.left_alone()

    def sees_every_grant(self) -> bool:
        return (
            not self.only_adds and self._is_the_writer() and self._effects.complete(self._workspace, _OPAQUE)
        )

    def all_decided(self) -> bool:
        return self._effects.complete(self._workspace)

    def abandoned(self, name: str) -> bool:
        """Whether the role is unwanted, and not named by any grant that has yet to be reconciled."""
        return self.unwanted(name) and self._effects.complete(self._workspace, (BY_ROLE, name))

    def may_prune(self) -> bool:
        return self.sees_every_grant() and not self.why_incomplete()

    def may_revoke(self, *names: str) -> bool:
        return self.may_prune() and all(map(self.abandoned, names))


class Orphans:
    """Finds, by reads alone, the roles and policy lines on a server that no grant wants."""

    def __init__(self, mirror: Mirror, unwanted: Callable[[str], bool]) -> None:
        self._mirror, self._client, self._unwanted = mirror, mirror.client, unwanted
        self.roles: set[str] = set()
        """The orphaned roles. Only those that use the configured key count."""
        self.lines: set[str] = set()
        """The orphaned policy lines, by role name, whatever the role's key and whether or not it exists."""
        self.error: BaoError | None = None
        """Why the search was not complete."""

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
