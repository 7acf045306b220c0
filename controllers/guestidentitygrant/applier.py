"""The sink. It decides when a server is written to: as a grant changes, as a role drifts, after a failure.

Writes and revocations each have a work queue of role names. The two workers take turns, so that a backlog of
one kind never holds up the other.
"""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from swcctl.controllers.guestidentitygrant.client import retry_delay
from swcctl.controllers.guestidentitygrant.desired import UNLISTED, DesiredRoles, Orphans
from swcctl.controllers.guestidentitygrant.errors import BaoError
from swcctl.controllers.guestidentitygrant.mirror import BATCH, Mirror
from swcctl.controllers.guestidentitygrant.roles import Effect, Role, differences
from swcctl.controllers.guestidentitygrant.settings import GrantSettings
from swcctl.controllers.guestidentitygrant.source import BaoSource
from swcctl.controllers.guestidentitygrant.writes import WriteBatch
from swcctl.sdk.core import Effects, Environment, Key, Sink, Tasks, WorkQueue

log = logging.getLogger(__name__)

PATIENCE = 15.0
"""How long revocations may be held back before that is logged. Also how long a sweep waits for every grant
to be reconciled, which makes it cheaper."""
_SWEEP = "*"
"""In the queue of revocations, this stands for a search for orphans."""


class Applier:
    """Makes one server match the grants of its workspace."""

    def __init__(self, mirror: Mirror, desired: DesiredRoles) -> None:
        self._mirror, self._desired, self._server = mirror, desired, mirror.client.server
        self._writes: WorkQueue[str] = WorkQueue()
        self._revocations: WorkQueue[str] = WorkQueue()
        self._held_writes: set[str] = set()
        self._held_revocations: set[str] = set()
        """The revocations that were not allowed when their turn came.

        `review` queues them again once they are.
        """
        self._attempted: set[str] = set()
        """Roles that are being written, or wait for a retry. Reading one does not queue it."""
        self._failures: Counter[str] = Counter()
        self._unrevoked: dict[str, str] = {}
        """Why each role that should have gone has not."""
        self.revoked = 0
        self._next_sweep = time.monotonic()
        self._held_since: float | None = time.monotonic()
        """When revocations were first held back. None once the wait has been logged."""
        self._blocked = ""
        self._tasks = Tasks()
        self._turn = asyncio.Lock()
        self._progress = asyncio.Event()
        self._crashed: set[WorkQueue[str]] = set()
        """The queues whose worker waits to be restarted."""
        mirror.on_read, mirror.repair = self._on_read, self._repair

    def start(self) -> None:
        name = f"OpenBao writer of {self._server.workspace}"
        for queue, handle in ((self._writes, self._write), (self._revocations, self._revoke)):
            self._tasks.keep(name, partial(self._work, queue, handle), partial(self._on_crash, queue))

    def changed(self, key: Key, before: Effect | None, after: Effect | None) -> None:
        self._desired.change(key, before, after)
        for name in {effect.name for effect in (before, after) if effect}:
            self._failures.pop(name, None)
            self._enqueue(name)
            if self._desired.only_adds and self._desired.unwanted(name):
                self._log(logging.INFO, f"no grant wants role {name} now; it is kept, for lack of --prune")

    def review(self) -> None:
        self._mirror.note_left_alone(self._desired.left_alone())
        if (blocked := self._desired.blocked()) not in (self._blocked, UNLISTED):
            self._blocked = blocked
            if blocked:
                self._log(logging.WARNING, f"nothing is written while {blocked}")
        if not self._held_revocations or self._desired.may_prune():
            self._held_since = time.monotonic()
        elif self._held_since and time.monotonic() - self._held_since > PATIENCE:
            self._held_since = None
            self._log(logging.WARNING, self._why_none_is_revoked())
        self._enqueue_what_is_due()

    def failed_removals(self) -> list[str]:
        in_doubt = self._held_revocations and self._desired.why_incomplete()
        return [*self._unrevoked.values(), *([self._why_none_is_revoked()] if in_doubt else [])]

    async def drain(self) -> None:
        await self._desired.informed()
        # Twice, since the last grant may be reconciled meanwhile, and only then is a sweep due.
        for _ in range(2):
            self._enqueue_what_is_due()
            await self._until(lambda: self._is_idle(self._writes) and self._is_idle(self._revocations))

    async def close(self) -> None:
        self._desired.closed = True
        self._progress.set()
        await self._tasks.cancel()
        self._writes.shut_down()
        self._revocations.shut_down()

    # Queueing

    def _on_read(self, name: str) -> None:
        if name not in self._attempted and self._desired.role(name):
            self._enqueue(name)

    async def _repair(self, name: str) -> None:
        """Cut the role's backoff short, and wait a while for its write to be tried."""
        if self._desired.role(name):
            self._enqueue(name)
        if name in self._writes.unfinished():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._until(lambda: self._is_idle(self._writes)), self._server.timeout)

    def _enqueue(self, name: str) -> None:
        """Queue the role now if it needs anything, in place of whatever was planned for it."""
        for names in (self._attempted, self._held_writes, self._held_revocations):
            names.discard(name)
        self._writes.cancel_delay(name)
        self._revocations.cancel_delay(name)
        if self._needs_write(name):
            self._writes.add(name)
        elif self._needs_revoking(name):
            self._revocations.add(name)

    def _enqueue_what_is_due(self) -> None:
        if self._held_writes and self._desired.may_write():
            while self._held_writes:
                self._writes.add(self._held_writes.pop())
        if self._held_revocations and self._desired.may_prune():
            while self._held_revocations:
                self._revocations.add(self._held_revocations.pop())
        if self._sweep_is_due():
            self._revocations.add(_SWEEP)

    def _needs_write(self, name: str) -> bool:
        """Whether the role must be written. If it is seen to match, its past failures are cleared."""
        role, seen = self._desired.role(name), self._mirror.seen.get(name)
        if role and self._differs(role):
            return True
        if role and seen and not seen.error:
            self._failures.pop(name, None)
            self._mirror.note_write(role, None)
        return False

    def _needs_revoking(self, name: str) -> bool:
        return self._desired.unwanted(name) and not self._desired.only_adds

    def _differs(self, role: Role) -> bool:
        """Whether the server's role differs.

        False while it cannot be read: the mirror retries and then notifies.
        """
        seen = self._mirror.seen.get(role.name)
        if seen is None or seen.error:
            return False
        return bool(differences(role, self._server, seen)) or (
            seen.other_rules and not self._desired.only_adds
        )

    def _sweep_is_due(self) -> bool:
        late = time.monotonic() - self._next_sweep
        if late < 0 or not self._desired.sees_every_grant():
            return False
        return self._desired.all_decided() or (late > PATIENCE and not self._desired.one_shot)

    # Working

    async def _work(self, queue: WorkQueue[str], handle: Callable[[list[str]], Awaitable[None]]) -> None:
        self._crashed.discard(queue)
        while True:
            async with queue.batch(BATCH) as names, self._turn:
                self._attempted.difference_update(names)
                await handle(names)
            self._progress.set()

    async def _write(self, names: list[str]) -> None:
        names = list(filter(self._needs_write, names))
        if self._desired.may_write():
            await self._apply(names)
        else:
            self._held_writes.update(names)

    async def _revoke(self, names: list[str]) -> None:
        if _SWEEP in names and self._sweep_is_due():
            await self._sweep()
        unwanted = {name for name in names if name != _SWEEP and self._needs_revoking(name)}
        allowed = set(filter(self._desired.abandoned, unwanted)) if self._desired.may_prune() else set()
        self._held_revocations -= allowed
        self._held_revocations |= unwanted - allowed
        await self._apply(sorted(allowed))

    async def _sweep(self) -> None:
        """Find roles and lines that no grant wants, such as those of grants deleted while nothing ran."""
        orphans = Orphans(self._mirror, self._desired.abandoned)
        await orphans.find()
        for name in (orphans.roles | orphans.lines) - self._attempted - self._revocations.unfinished():
            self._revocations.add(name)
        if orphans.error:
            level = logging.DEBUG if _SWEEP in self._failures else logging.WARNING
            self._log(level, f"cannot look for roles to revoke: {orphans.error}")
            self._next_sweep = time.monotonic() + self._backoff(_SWEEP)
        else:
            self._failures.pop(_SWEEP, None)
            self._next_sweep = time.monotonic() + self._server.resync

    async def _apply(self, names: list[str]) -> None:
        self._attempted.update(names)
        batch = WriteBatch(self._mirror.client, self._desired, names)
        await batch.run()
        self.revoked += len(batch.removed)
        # Reading back also shows a write that timed out and landed all the same, which is then not repeated.
        await self._mirror.read(names)
        for name in names:
            role, error = batch.wanted.get(name), batch.errors.get(name)
            self._unrevoked.pop(name, None)
            if name in batch.withdrawn or role != self._desired.role(name):
                self._enqueue(name)
            elif role and (self._differs(role) or error):
                self._mirror.note_write(role, error)
                self._writes.add_after(name, self._backoff(name))
            elif error:
                level = logging.DEBUG if name in self._failures else logging.WARNING
                self._unrevoked[name] = f"cannot revoke role {name}: {error}"
                self._log(level, self._unrevoked[name])
                self._revocations.add_after(name, self._backoff(name))
            else:
                self._attempted.discard(name)
                self._failures.pop(name, None)

    def _backoff(self, name: str) -> float:
        """Count one more failure, and return the wait before the next try."""
        self._failures[name] += 1
        return retry_delay(self._failures[name], self._server)

    def _on_crash(self, queue: WorkQueue[str], failure: Exception) -> None:
        self._crashed.add(queue)
        self._progress.set()
        for role in filter(None, map(self._desired.role, queue.unfinished())):
            self._mirror.note_write(role, BaoError("crashed", str(failure)))

    def _is_idle(self, queue: WorkQueue[str]) -> bool:
        return queue.idle or queue in self._crashed or self._desired.closed

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._progress.clear()
            await self._progress.wait()

    def _why_none_is_revoked(self) -> str:
        why = self._desired.why_incomplete() or (
            "a grant of the workspace is unselected, unlisted, undecodable, paused or another controller's"
        )
        return f"role {min(self._held_revocations)} is not revoked, nor any other, while {why}"

    def _log(self, level: int, message: str) -> None:
        log.log(level, "%s", message, extra={"fields": {"workspace": self._server.workspace}})


class BaoSink(Sink):
    """Hands each grant's role to the applier of its workspace's server."""

    def __init__(
        self, settings: GrantSettings, environment: Environment, source: BaoSource, effects: Effects
    ) -> None:
        super().__init__(effects)
        mirrors = {server.workspace: source.mirror(server) for server in settings.openbao}
        self._appliers = {
            workspace: Applier(mirror, DesiredRoles(mirror, effects, environment))
            for workspace, mirror in mirrors.items()
        }

    async def start(self) -> None:
        for applier in self._appliers.values():
            applier.start()

    def changed(self, key: Key, before: Effect | None, after: Effect | None) -> None:
        if applier := self._appliers.get(key.workspace):
            applier.changed(key, before, after)

    def review(self) -> None:
        for applier in self._appliers.values():
            applier.review()

    async def drain(self) -> None:
        for applier in self._appliers.values():
            await applier.drain()

    def failed_removals(self) -> list[str]:
        return [problem for applier in self._appliers.values() for problem in applier.failed_removals()]

    def removal_count(self) -> int:
        return sum(applier.revoked for applier in self._appliers.values())

    async def close(self) -> None:
        await asyncio.gather(*(applier.close() for applier in self._appliers.values()))
