"""Reads the servers: the roles that each one holds, kept fresh, and whether two of them are the same."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial

from msgspec.structs import replace

from swcctl.controllers.guestidentitygrant.client import Client, retry_delay
from swcctl.controllers.guestidentitygrant.errors import BaoError
from swcctl.controllers.guestidentitygrant.roles import Role, RoleObservation, StoredKey, policy_of
from swcctl.controllers.guestidentitygrant.settings import Server
from swcctl.sdk.core import Pending, Tasks, WorkQueue

BATCH = 64
"""How many roles are read or written in one turn, so that a resync does not keep a new grant waiting."""


class Mirror:
    """A cache of what one server holds for the roles that grants want. It never writes."""

    def __init__(
        self, server: Server, identities: "ServerIdentities", notify: Callable[[str], None], *, one_shot: bool
    ) -> None:
        """`notify` is called with the name of each role whose observation changes."""
        self.client, self.identities = Client(server), identities
        self.seen: dict[str, RoleObservation | None] = {}
        """The observation of each followed role, by name. None until it has been read."""
        self.on_read: Callable[[str], None] = lambda name: None
        self.repair: Callable[[str], Awaitable[None]] | None = None
        """Tries to put a role right, before a refresh is answered."""
        self._notify, self._one_shot = notify, one_shot
        self._write_errors: dict[str, tuple[Role, BaoError]] = {}
        self._left_alone = False
        self._reads: WorkQueue[str] = WorkQueue()
        """Roles that are new, or whose last read failed."""
        self._failures: Counter[str] = Counter()
        self._refreshes: WorkQueue[str] = WorkQueue()
        self._refreshing: set[str] = set()
        # Reads take turns, so that an older one is never published after a newer one.
        self._turn = asyncio.Lock()
        self._tasks = Tasks()
        self._keep("read", self._keep_reading)
        self._keep("refresh", self._keep_refreshing)
        if not one_shot:
            self._keep("resync", self._resync)

    def observe(self, role: Role) -> RoleObservation:
        if role.name not in self.seen:
            self.seen[role.name] = None
            self._reads.add(role.name)
        seen = self.seen[role.name]
        if seen is None or role.name in self._refreshing:
            raise Pending
        if clash := self.identities.clash(self.client.server):
            return _failure(clash)
        tried, error = self._write_errors.get(role.name, (None, None))
        if error and tried == role and not seen.error:
            seen = replace(seen, write_error=str(error), trouble=error.trouble)
        return replace(seen, left_alone=self._left_alone)

    def refresh(self, name: str) -> None:
        if name in self.seen:
            self._refreshing.add(name)
            self._refreshes.add(name)

    def why_incomplete(self) -> str:
        """Why the cache may be out of date, if one of its tasks has crashed."""
        return next(iter(self._tasks.broken()), "")

    def release(self, name: str) -> None:
        self.seen.pop(name, None)
        self._write_errors.pop(name, None)
        self._failures.pop(name, None)
        self._reads.cancel_delay(name)

    def note_write(self, role: Role, error: BaoError | None) -> None:
        """Record how a write ended. Its error is shown only while the grant wants that very role."""
        _, before = self._write_errors.pop(role.name, (None, None))
        if error and role.name in self.seen:
            self._write_errors[role.name] = role, error
        if error or before:
            self._notify(role.name)

    def note_left_alone(self, left_alone: bool) -> None:
        if left_alone != self._left_alone:
            self._left_alone = left_alone
            self.notify_all()

    def notify_all(self) -> None:
        for name in self.seen:
            self._notify(name)

    async def read(self, names: Iterable[str]) -> None:
        """Read afresh those of these roles that are followed."""
        ordered = sorted(name for name in names if name in self.seen)
        for start in range(0, len(ordered), BATCH):
            async with self._turn:
                try:
                    key = await self.client.key()
                except BaoError as error:
                    self._publish(ordered[start:], _failure(error))
                    return
                groups = by_policy(ordered[start : start + BATCH])
                await asyncio.gather(*(self._read_entity(key, *group) for group in groups.items()))

    async def close(self) -> None:
        await self._tasks.cancel()
        self._reads.shut_down()
        await self.client.aclose()

    def _keep(self, job: str, work: Callable[[], Awaitable[None]]) -> None:
        self._tasks.keep(f"OpenBao {job} of {self.client.server.workspace}", work, self._crashed)

    def _crashed(self, failure: Exception) -> None:
        """Report the crash for every role, until it has been read again."""
        self._refreshing.clear()
        self.notify_all()
        self._publish(list(self.seen), _failure(BaoError("crashed", str(failure))))

    async def _read_entity(self, key: StoredKey | None, policy_name: str, names: list[str]) -> None:
        try:
            policy = await self.client.policy(policy_name)
        except BaoError as error:
            self._publish(names, _failure(error))
            return
        shared = RoleObservation(
            key=key, policy_roles=tuple(sorted(policy.roles)), other_rules=policy.has_other_rules
        )
        await asyncio.gather(*(self._read_role(name, shared) for name in names))

    async def _read_role(self, name: str, shared: RoleObservation) -> None:
        try:
            self._publish([name], replace(shared, role=await self.client.role(name)))
        except BaoError as error:
            self._publish([name], _failure(error))

    def _publish(self, names: list[str], seen: RoleObservation) -> None:
        names = [name for name in names if name in self.seen]
        for name in names:
            if not seen.error:
                self._failures.pop(name, None)
                self._reads.cancel_delay(name)
            elif not self._one_shot:
                self._failures[name] += 1
                self._reads.add_after(name, retry_delay(self._failures[name], self.client.server))
            if self.seen[name] != seen:
                self.seen[name] = seen
                self._notify(name)
        for name in names:
            self.on_read(name)

    async def _keep_reading(self) -> None:
        if self._one_shot:  # It could not take an answer back if two tables proved to share a server.
            await self.identities.asked()
        while True:
            async with self._reads.batch() as names:
                await self.read(names)

    async def _keep_refreshing(self) -> None:
        while True:
            async with self._refreshes.batch() as names:
                await self.read(names)
                if self.repair:
                    await asyncio.gather(*map(self.repair, names))
            # A role that was asked for again meanwhile may have been read too early for that request.
            for name in set(names) - self._refreshes.unfinished():
                self._refreshing.discard(name)
                self._notify(name)

    async def _resync(self) -> None:
        while True:
            await asyncio.sleep(self.client.server.resync)
            await self.read(self.seen)


def by_policy(names: Iterable[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(policy_of(name), []).append(name)
    return groups


def _failure(error: BaoError) -> RoleObservation:
    return RoleObservation(error=str(error), trouble=error.trouble)


class ServerIdentities:
    """Finds `[[openbao]]` tables that lead to one store, where each workspace would revoke the other's roles.

    Their addresses cannot tell: a server has many names, and one without namespaces ignores the header.
    """

    def __init__(self, servers: Sequence[Server], on_change: Callable[[], None], *, one_shot: bool) -> None:
        """Starts asking each server for its identity, unless there is only one."""
        self._servers = servers if len(servers) > 1 else ()
        self._on_change, self._one_shot = on_change, one_shot
        self._known: dict[str, tuple[str, str]] = {}
        """Each server's identity, by workspace.

        The last answer is kept in an outage, so no other server is held up.
        """
        self._errors: dict[str, BaoError] = {}
        self._crashes: dict[str, Exception] = {}
        self._clients = {server.workspace: Client(server) for server in self._servers}
        self._asked = {server.workspace: asyncio.Event() for server in self._servers}
        self._tasks = Tasks()
        for server in self._servers:
            name = f"OpenBao identity check of {server.workspace}"
            self._tasks.keep(name, partial(self._keep_asking, server), partial(self._crashed, server))

    async def asked(self) -> None:
        """Return once each server has answered or failed to."""
        for asked in self._asked.values():
            await asked.wait()

    def clash(self, server: Server) -> BaoError | None:
        """The error to report, if another table is known to lead to the same store."""
        own = self._known.get(server.workspace)
        for other in self._servers if own else ():
            if other.workspace != server.workspace and self._known.get(other.workspace) == own:
                return BaoError(
                    "shared",
                    f"workspaces {server.workspace} ({server.address}) and {other.workspace} "
                    f"({other.address}) have the same server and namespace, where their roles would collide",
                )
        return None

    def why_incomplete(self, server: Server) -> str:
        """Why some of this server's roles may be another workspace's. Blank if none can be."""
        if clash := self.clash(server):
            return str(clash)
        for other in self._servers:
            why: object = self._crashes.get(other.workspace)
            if not why and other.workspace not in self._known:
                why = self._errors.get(other.workspace, "it has not answered yet")
            if why:
                return f"the server of workspace {other.workspace} cannot be told from the others: {why}"
        return ""

    async def close(self) -> None:
        await self._tasks.cancel()
        for client in self._clients.values():
            await client.aclose()

    def _crashed(self, server: Server, failure: Exception) -> None:
        self._crashes[server.workspace] = failure
        self._asked[server.workspace].set()

    async def _keep_asking(self, server: Server) -> None:
        failures = 0
        while True:
            failures = 0 if await self._ask(server) else failures + 1
            self._crashes.pop(server.workspace, None)
            self._asked[server.workspace].set()
            if self._one_shot:
                return
            await asyncio.sleep(retry_delay(failures, server) if failures else server.resync)

    async def _ask(self, server: Server) -> bool:
        """Ask the server for its identity. Returns whether it answered."""
        try:
            identity = await self._clients[server.workspace].identity()
        except BaoError as error:
            self._errors[server.workspace] = error
            return False
        if identity != self._known.get(server.workspace):
            self._known[server.workspace] = identity
            self._on_change()
        return True
