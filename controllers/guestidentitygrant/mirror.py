"""What one server holds for the roles that grants read, kept fresh. It never writes."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from msgspec.structs import replace

from swcctl.controllers.guestidentitygrant.client import BaoError, Client, retry_delay
from swcctl.controllers.guestidentitygrant.neighbours import Neighbours
from swcctl.controllers.guestidentitygrant.observation import RoleObservation, StoredKey
from swcctl.controllers.guestidentitygrant.roles import Role, policy_of
from swcctl.controllers.guestidentitygrant.settings import Server
from swcctl.model.errors import Pending
from swcctl.model.tasks import TaskFailed, Tasks, Work, broken

BATCH = 64
"""Roles read in one turn, so that a resync does not keep a new grant waiting."""


class Mirror:
    def __init__(
        self, server: Server, neighbours: Neighbours, notify: Callable[[str], None], *, one_shot: bool
    ) -> None:
        """`notify` is called with the name of each role whose observation changes."""
        self.client, self.neighbours = Client(server), neighbours
        self.seen: dict[str, RoleObservation | None] = {}
        """By role name, for each role that is followed. None until it has been read."""
        self.on_read: Callable[[str], None] = lambda name: None
        self.mend: Callable[[str], Awaitable[None]] | None = None
        """Tries to put a role right, before a refresh is answered."""
        self._notify, self._one_shot = notify, one_shot
        self._write_errors: dict[str, tuple[Role, BaoError]] = {}
        self._left_alone = False
        self._unread: list[str] = []
        self._failing: set[str] = set()
        self._retrying = False
        self._refreshes: dict[str, asyncio.Task[None]] = {}
        self._crashes: set[str] = set()
        # Reads take turns, so that an older one is never published after a newer one.
        self._turn = asyncio.Lock()
        self._tasks = Tasks()
        if not one_shot:
            self._keep("resync", self._resync)

    def observe(self, role: Role) -> RoleObservation:
        if role.name not in self.seen:
            self.seen[role.name] = None
            if not self._unread:
                self._keep("read", self._read_new)
            self._unread.append(role.name)
        seen = self.seen[role.name]
        if seen is None or role.name in self._refreshes:
            raise Pending
        if clash := self.neighbours.clash(self.client.server):
            return _failure(clash)
        tried, error = self._write_errors.get(role.name, (None, None))
        if error and tried == role and not seen.error:
            seen = replace(seen, write_error=str(error), trouble=error.trouble)
        return replace(seen, left_alone=self._left_alone)

    def refresh(self, name: str) -> None:
        if name in self.seen:
            if earlier := self._refreshes.get(name):
                earlier.cancel()  # It may have read before this request was made.
            self._refreshes[name] = self._keep("refresh", partial(self._refresh, name))

    def doubt(self) -> str:
        """Set while a task that keeps it fresh is broken."""
        return next(filter(self._crashes.__contains__, broken()), "")

    def release(self, name: str) -> None:
        self.seen.pop(name, None)
        self._write_errors.pop(name, None)
        self._failing.discard(name)

    def note_write(self, role: Role, error: BaoError | None) -> None:
        """How the applier fared with exactly this role."""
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
        self.client.close()

    def _keep(self, job: str, work: Work) -> asyncio.Task[None]:
        return self._tasks.keep(f"OpenBao {job} of {self.client.server.workspace}", work, self._crashed)

    def _crashed(self, failure: TaskFailed) -> None:
        """Nothing that was seen is vouched for until it has been read again."""
        self._crashes.add(str(failure))
        self._refreshes.clear()
        self.notify_all()
        self._publish(list(self.seen), _failure(BaoError("crashed", str(failure))))

    async def _refresh(self, name: str) -> None:
        await self.read([name])
        if self.mend:
            await self.mend(name)
        if self._refreshes.get(name) is asyncio.current_task():
            del self._refreshes[name]
            self._notify(name)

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
            (self._failing.add if seen.error else self._failing.discard)(name)
            if self.seen[name] != seen:
                self.seen[name] = seen
                self._notify(name)
        if self._failing and not (self._retrying or self._one_shot):
            self._retrying = True
            self._keep("retry", self._retry)
        for name in names:
            self.on_read(name)

    async def _read_new(self) -> None:
        if self._one_shot:  # It has no later chance to take back what it said.
            await self.neighbours.asked()
        while names := self._unread[:]:
            await self.read(names)
            del self._unread[: len(names)]

    async def _retry(self) -> None:
        failures = 0
        while self._failing:
            failures += 1
            await asyncio.sleep(retry_delay(failures, self.client.server))
            await self.read(self._failing)
        self._retrying = False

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
