"""An event loop on which requeues and retries wait for a clock that a test moves."""

import asyncio
import heapq
import itertools
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from typing import Any, TypeVar

from swcctl.runtime.workqueue import WorkQueue

T = TypeVar("T")


class ClockedLoop(asyncio.SelectorEventLoop):
    """A loop on which only the work queues' delays are virtual.

    A hook that talks to a real server needs real timeouts.
    """

    def __init__(self, now: datetime) -> None:
        super().__init__()
        self.now = now
        self._delays: list[tuple[datetime, int, asyncio.TimerHandle, Callable[[], object]]] = []
        self._order = itertools.count()

    def call_later(self, delay: float, callback: Any, *args: Any, context: Any = None) -> asyncio.TimerHandle:  # type: ignore[override]
        if not isinstance(getattr(callback, "__self__", None), WorkQueue):
            return super().call_later(delay, callback, *args, context=context)
        handle = asyncio.TimerHandle(0, callback, args, self)
        due, add = self.now + timedelta(seconds=delay), lambda: callback(*args)
        heapq.heappush(self._delays, (due, next(self._order), handle, add))
        return handle

    def step_towards(self, end: datetime) -> bool:
        """Advance to the next delay and fire it.

        If none is due by `end`, advance to `end` and return False.
        """
        while self._delays and self._delays[0][0] <= end:
            due, _, handle, add = heapq.heappop(self._delays)
            if not handle.cancelled():
                self.now = due
                add()
                return True
        self.now = end
        return False

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Run `work` in the caller's thread, which suits a debugger, unless an async test's loop is running
        there.
        """
        if asyncio._get_running_loop() is None:
            return self.run_until_complete(work)
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(self.run_until_complete, work).result()
