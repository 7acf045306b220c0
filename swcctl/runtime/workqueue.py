"""The work queue, which schedules all work that is done for each of many keys.

A key waits at most once, however often it is added, and never runs in two workers at a time.
One that is added while it runs is run once more afterwards.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from typing import Generic, NamedTuple, TypeVar

from swcctl.model.tasks import doubling

K = TypeVar("K", bound=Hashable)

FIRST_RETRY, LONGEST_RETRY = 0.5, 300.0


class Wake(NamedTuple):
    """Why and when a key was added. No reconciler sees it."""

    why: str
    """The reason, in words for people."""
    at: float
    by: Hashable = None
    """What was written, if a write was the cause."""


class WorkQueue(Generic[K]):
    def __init__(self) -> None:
        self._ready: asyncio.Queue[K] = asyncio.Queue()
        self._wakes: dict[K, Wake] = {}
        self._timers: dict[K, asyncio.TimerHandle] = {}
        self.running: dict[K, float] = {}
        """When each key that is in a worker got there."""
        self.adds = 0

    @property
    def depth(self) -> int:
        return len(self._wakes)

    @property
    def idle(self) -> bool:
        """Whether nothing is left but delays."""
        return not self._wakes and not self.running

    def unfinished(self) -> set[K]:
        return self._wakes.keys() | self.running.keys()

    def add(self, key: K, why: str = "", by: Hashable = None) -> None:
        if key not in self._wakes:
            self.adds += 1
            self._wakes[key] = Wake(why, time.monotonic(), by)
            if key not in self.running:
                self._ready.put_nowait(key)

    def add_after(self, key: K, delay: float, why: str = "") -> None:
        """Add the key after a delay. This replaces any earlier delay, since the latest pass knows best."""
        self.cancel_delay(key)
        self._timers[key] = asyncio.get_running_loop().call_later(delay, self.add, key, why)

    def retry(self, key: K, failures: int, at_least: float = 0) -> float:
        """Add the key after the backoff for that many failures in a row, and return the delay."""
        delay = max(doubling(failures, FIRST_RETRY, LONGEST_RETRY), min(at_least, LONGEST_RETRY))
        self.add_after(key, delay, "a retry")
        return delay

    def cancel_delay(self, key: K) -> None:
        if timer := self._timers.pop(key, None):
            timer.cancel()

    async def take(self) -> tuple[K, Wake]:
        """Wait for a key. The worker must call `done` with it, whatever happens."""
        key = await self._ready.get()
        self.running[key] = time.monotonic()
        self.cancel_delay(key)
        return key, self._wakes.pop(key)

    def done(self, key: K) -> None:
        del self.running[key]
        if key in self._wakes:
            self._ready.put_nowait(key)

    @asynccontextmanager
    async def batch(self, most: int | None = None) -> AsyncIterator[list[K]]:
        """For a queue's only worker: wait for a key, and take the others that are ready with it.

        If the work raises, they are queued again.
        """
        keys = [(await self.take())[0]]
        while self.depth and len(keys) != most:
            keys.append((await self.take())[0])
        try:
            yield keys
        except Exception:
            for key in keys:
                self.add(key)
            raise
        finally:
            for key in keys:
                self.done(key)

    def shut_down(self) -> None:
        for key in list(self._timers):
            self.cancel_delay(key)
