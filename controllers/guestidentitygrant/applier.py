"""Decides when one server is written to: as a grant changes, as a role drifts, and after a failure."""

import asyncio
import logging
import time
from contextlib import suppress
from itertools import islice

from swcctl.controllers.guestidentitygrant.client import BaoError, retry_delay
from swcctl.controllers.guestidentitygrant.mirror import BATCH, Mirror
from swcctl.controllers.guestidentitygrant.observation import differences
from swcctl.controllers.guestidentitygrant.orphans import Orphans
from swcctl.controllers.guestidentitygrant.roles import Role, Wish
from swcctl.controllers.guestidentitygrant.wishes import UNLISTED, Wishes
from swcctl.controllers.guestidentitygrant.writes import Round
from swcctl.model.keys import Key
from swcctl.model.tasks import TaskFailed, Tasks

log = logging.getLogger(__name__)

PATIENCE = 15.0
"""How long revocations may wait for a whole view of the grants before that is worth a warning, and how long
a sweep waits for every grant to be decided, which makes it cheaper."""


class Applier:
    def __init__(self, mirror: Mirror, wishes: Wishes) -> None:
        self._mirror, self._wishes, self._server = mirror, wishes, mirror.client.server
        self._to_write: set[str] = set()
        self._to_revoke: set[str] = set()
        self._contested: set[str] = set()
        """Revocations that wait for one grant to be decided. Each review looks at them again."""
        self._failures: dict[str, int] = {}
        self._unrevoked: dict[str, str] = {}
        """Why each role that should have gone has not."""
        self.revocations = 0
        self._resting: dict[str, asyncio.TimerHandle] = {}
        self._next_sweep, self._failed_sweeps = time.monotonic(), 0
        self._last_whole_view: float | None = time.monotonic()
        self._tasks = Tasks()
        self._worker: asyncio.Task[None] | None = None
        self._halted = asyncio.Event()
        """Set while the worker has nothing to do, or waits to be restarted."""
        self._halted.set()
        self._barred = ""
        mirror.on_read, mirror.mend = self._on_read, self._mend

    def changed(self, key: Key, before: Wish | None, after: Wish | None) -> None:
        self._wishes.change(key, before, after)
        for name in {wish.name for wish in (before, after) if wish}:
            self._failures.pop(name, None)
            self._consider(name)
            if self._wishes.only_adds and self._wishes.unwanted(name):
                self._log(logging.INFO, f"no grant wants role {name} now; it is kept, for lack of --prune")

    def review(self) -> None:
        self._to_revoke.update(filter(self._wishes.unwanted, self._contested))
        self._contested.clear()
        self._mirror.note_left_alone(self._wishes.left_alone())
        if (barred := self._wishes.barred()) not in (self._barred, UNLISTED):
            self._barred = barred
            if barred:
                self._log(logging.WARNING, f"nothing is written while {barred}")
        if self._wishes.may_prune() or not self._to_revoke:
            self._last_whole_view = time.monotonic()
        elif self._last_whole_view and time.monotonic() - self._last_whole_view > PATIENCE:
            self._last_whole_view = None
            self._log(logging.WARNING, self._why_none_is_revoked())
        self._start_work()

    def undone(self) -> list[str]:
        in_doubt = self._to_revoke and self._wishes.doubt()
        return [*self._unrevoked.values(), *([self._why_none_is_revoked()] if in_doubt else [])]

    async def drain(self) -> None:
        await self._wishes.informed()
        # Twice, since a worker that began before the ledger was complete has not swept.
        for _ in range(2):
            self._start_work()
            await self._halted.wait()

    async def close(self) -> None:
        self._wishes.closed = True
        for timer in self._resting.values():
            timer.cancel()
        await self._tasks.cancel()
        self._halted.set()

    def _why_none_is_revoked(self) -> str:
        why = self._wishes.doubt() or (
            "a grant of the workspace is unselected, unlisted, undecodable, paused or another controller's"
        )
        return f"role {min(self._to_revoke)} is not revoked, nor any other, while {why}"

    def _on_read(self, name: str) -> None:
        if name not in self._resting and self._wishes.role(name):
            self._consider(name)

    async def _mend(self, name: str) -> None:
        """Cut the role's backoff short, and give its write a while to be tried."""
        if self._wishes.role(name):
            self._consider(name)
        if name in self._to_write:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._halted.wait(), self._server.timeout)

    def _consider(self, name: str) -> None:
        if timer := self._resting.pop(name, None):
            timer.cancel()
        self._to_write.discard(name)
        self._to_revoke.discard(name)
        role, seen = self._wishes.role(name), self._mirror.seen.get(name)
        if role is None:
            if self._wishes.unwanted(name) and not self._wishes.only_adds:
                self._to_revoke.add(name)
        elif self._differs(role):
            self._to_write.add(name)
        elif seen and not seen.error:
            self._failures.pop(name, None)
            self._mirror.note_write(role, None)
        self._start_work()

    def _differs(self, role: Role) -> bool:
        """False too while it cannot be read: the mirror keeps trying, and says when it can."""
        seen = self._mirror.seen.get(role.name)
        if seen is None or seen.error:
            return False
        return bool(differences(role, self._server, seen)) or (
            seen.other_rules and not self._wishes.only_adds
        )

    def _start_work(self) -> None:
        if (self._worker is None or self._worker.done()) and (self._sweep_is_due() or self._next_batch()):
            self._halted.clear()
            name = f"OpenBao writer of {self._server.workspace}"
            self._worker = self._tasks.keep(name, self._work, self._crashed)

    def _crashed(self, failure: TaskFailed) -> None:
        self._halted.set()
        for role in filter(None, map(self._wishes.role, self._to_write)):
            self._mirror.note_write(role, BaoError("crashed", str(failure)))

    def _sweep_is_due(self) -> bool:
        late = time.monotonic() - self._next_sweep
        if late < 0 or not self._wishes.sees_every_grant():
            return False
        return self._wishes.all_decided() or (late > PATIENCE and not self._wishes.one_shot)

    def _next_batch(self) -> list[str]:
        revocations: list[str] = []
        while self._to_revoke and not revocations and self._wishes.may_prune():
            for name in list(islice(self._to_revoke, BATCH)):
                if self._wishes.abandoned(name):
                    revocations.append(name)
                else:
                    self._to_revoke.remove(name)
                    self._contested.add(name)
        return [*revocations, *(islice(self._to_write, BATCH) if self._wishes.may_write() else ())]

    async def _work(self) -> None:
        self._halted.clear()
        if self._sweep_is_due():
            await self._sweep()
        while names := self._next_batch():
            await self._write(names)
        self._halted.set()

    async def _sweep(self) -> None:
        """Find roles and lines that no grant wants, such as those of grants deleted while nothing ran."""
        orphans = Orphans(self._mirror, self._wishes.abandoned)
        await orphans.find()
        self._to_revoke.update(
            filter(self._wishes.unwanted, (orphans.roles | orphans.lines).difference(self._resting))
        )
        if orphans.error:
            self._failed_sweeps += 1
            self._next_sweep = time.monotonic() + retry_delay(self._failed_sweeps, self._server)
            level = logging.WARNING if self._failed_sweeps == 1 else logging.DEBUG
            self._log(level, f"cannot look for roles to revoke: {orphans.error}")
        else:
            self._next_sweep, self._failed_sweeps = time.monotonic() + self._server.resync, 0

    async def _write(self, names: list[str]) -> None:
        attempt = Round(self._mirror.client, self._wishes, names)
        await attempt.run()
        self.revocations += len(attempt.taken)
        await self._mirror.read(names)
        for name in names:
            role, error = attempt.wanted.get(name), attempt.errors.get(name)
            self._to_write.discard(name)
            self._to_revoke.discard(name)
            self._unrevoked.pop(name, None)
            if name in attempt.withdrawn or role != self._wishes.role(name):
                self._consider(name)
            elif role and (self._differs(role) or error):
                self._mirror.note_write(role, error)
                self._rest(name)
            elif error:
                level = logging.DEBUG if name in self._failures else logging.WARNING
                self._unrevoked[name] = f"cannot revoke role {name}: {error}"
                self._log(level, self._unrevoked[name])
                self._rest(name)
            else:
                self._failures.pop(name, None)

    def _rest(self, name: str) -> None:
        self._failures[name] = failures = self._failures.get(name, 0) + 1
        delay = retry_delay(failures, self._server)
        self._resting[name] = asyncio.get_running_loop().call_later(delay, self._consider, name)

    def _log(self, level: int, message: str) -> None:
        log.log(level, "%s", message, extra={"fields": {"workspace": self._server.workspace}})
