"""One batch of writes to a server. Each follows a fresh read, so a batch can be repeated safely.

A role is written before its line, and its line is removed before it. If the server refuses one of
the two, or the process dies between them, the next sweep finds what is left.
"""

import asyncio
import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from swcctl.controllers.guestidentitygrant.client import Client
from swcctl.controllers.guestidentitygrant.desired import DesiredRoles
from swcctl.controllers.guestidentitygrant.errors import BaoError, Withdrawn
from swcctl.controllers.guestidentitygrant.mirror import by_policy
from swcctl.controllers.guestidentitygrant.roles import Role, role_differences, wanted_key

log = logging.getLogger(__name__)


class WriteBatch:
    def __init__(self, client: Client, desired: DesiredRoles, names: Collection[str]) -> None:
        """Each of `names` is put in place if it is wanted, and otherwise revoked."""
        self._client, self._desired, self._names = client, desired, names
        self.wanted: dict[str, Role] = {name: role for name in names if (role := desired.role(name))}
        self.errors: dict[str, BaoError] = {}
        self.withdrawn: set[str] = set()
        """The roles whose write was no longer allowed when its turn came."""
        self.removed: set[str] = set()
        """The names whose role or policy line was removed."""

    async def run(self) -> None:
        with self._noting_errors(*self._names):
            key_differs = bool(self.wanted) and await self._client.key() != wanted_key(self._client.server)
            if key_differs:
                # A shorter verification_ttl is refused until the roles' own are shortened, hence two tries.
                with suppress(BaoError):
                    await self._client.write_key(self._desired.may_write)
                    key_differs = False
            await asyncio.gather(*(self._entity(*group) for group in by_policy(self._names).items()))
            if key_differs:
                with self._noting_errors(*self.wanted):
                    await self._client.write_key(self._desired.may_write)

    async def _entity(self, policy_name: str, names: list[str]) -> None:
        granted: set[str] = set()
        revoked: dict[str, bool] = {}  # Each loses its line, and its role too if True.
        await asyncio.gather(*(self._role(name, granted, revoked) for name in names))
        if granted or revoked:
            with self._noting_errors(*granted, *revoked):
                await self._policy(policy_name, granted, revoked)
        # Even if its line could not be removed: without the role, nothing can be minted.
        await asyncio.gather(*(self._delete(name) for name, ours in revoked.items() if ours))

    async def _role(self, name: str, granted: set[str], revoked: dict[str, bool]) -> None:
        server = self._client.server
        with self._noting_errors(name):
            stored = await self._client.role(name)
            if role := self.wanted.get(name):
                if role_differences(role, server, stored):
                    await self._client.write_role(role, partial(self._still_wanted, role))
                    self._log(logging.DEBUG, f"wrote role {name}")
                granted.add(name)
            else:
                revoked[name] = stored is not None and stored.key == server.key

    async def _policy(self, name: str, granted: set[str], revoked: dict[str, bool]) -> None:
        policy = await self._client.policy(name)
        roles, dropped = (policy.roles | granted).difference(revoked), policy.roles.intersection(revoked)
        # A policy is ours to write back only while a grant wants it.
        keep_other_rules = self._desired.only_adds or not granted
        if roles != policy.roles or (policy.has_other_rules and not keep_other_rules):
            allowed = partial(self._desired.may_revoke, *dropped) if dropped else self._desired.may_write
            text = policy.rewritten(roles, keep_other_rules=keep_other_rules)
            await self._client.write_policy(name, text, allowed)
            self._log(logging.DEBUG, f"{'wrote' if text else 'deleted'} policy {name}")
            self.removed |= dropped
            for role in sorted(each for each in dropped if not revoked[each]):
                self._log(
                    logging.INFO, f"revoked the line for role {role} in policy {name}, which no grant wants"
                )

    async def _delete(self, name: str) -> None:
        if name not in self.withdrawn:
            with self._noting_errors(name):
                await self._client.delete_role(name, partial(self._desired.may_revoke, name))
                self.removed.add(name)
                self._log(logging.INFO, f"revoked role {name}, which no grant wants")

    def _still_wanted(self, role: Role) -> bool:
        return self._desired.may_write() and self._desired.role(role.name) == role

    @contextmanager
    def _noting_errors(self, *names: str) -> Iterator[None]:
        try:
            yield
        except BaoError as error:
            self.errors |= dict.fromkeys(names, error)
        except Withdrawn:
            self.withdrawn.update(names)

    def _log(self, level: int, message: str) -> None:
        log.log(level, "%s", message, extra={"fields": {"server": self._client.server.address}})
