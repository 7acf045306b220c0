"""The work queue of one controller.

A key waits at most once, however often it is added, and never runs in two workers at a time.
One that is added while it runs is run once more afterwards.
"""

import asyncio
import time
from typing import NamedTuple

from controllers.model.keys import Key


class Wake(NamedTuple):
    """Why a key was added. It is for logs: no reconciler sees it."""

    why: str
    at: float


class WorkQueue:
    def __init__(self) -> None:
        self._ready: asyncio.Queue[Key] = asyncio.Queue()
        self._wakes: dict[Key, Wake] = {}
        self._timers: dict[Key, asyncio.TimerHandle] = {}
        self.running: dict[Key, float] = {}
        """When each key that is in a worker got there."""
        self.adds = 0

    @property
    def depth(self) -> int:
        return len(self._wakes)

    @property
    def idle(self) -> bool:
        return not self._wakes and not self.running

    def unfinished(self) -> set[Key]:
        return self._wakes.keys() | self.running.keys()

    def add(self, key: Key, why: str) -> None:
        if key not in self._wakes:
            self.adds += 1
            self._wakes[key] = Wake(why, time.monotonic())
            if key not in self.running:
                self._ready.put_nowait(key)

    def add_after(self, key: Key, delay: float, why: str) -> None:
        """Replaces any earlier delay: the latest pass knows best when the next is due."""
        self.cancel_delay(key)
        self._timers[key] = asyncio.get_running_loop().call_later(delay, self.add, key, why)

    def cancel_delay(self, key: Key) -> None:
        if timer := self._timers.pop(key, None):
            timer.cancel()

    async def take(self) -> tuple[Key, Wake]:
        key = await self._ready.get()
        self.running[key] = time.monotonic()
        self.cancel_delay(key)
        return key, self._wakes.pop(key)

    def done(self, key: Key) -> None:
        del self.running[key]
        if key in self._wakes:
            self._ready.put_nowait(key)

    def close(self) -> None:
        for key in list(self._timers):
            self.cancel_delay(key)
