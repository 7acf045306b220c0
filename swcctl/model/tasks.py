"""Supervised background tasks, and the backoff with which anything is tried again.

A task that raises is logged and started again, with backoff. Until it has recovered it is listed by
`broken`, which makes the process not ready and a one-shot command fail.
"""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future
from contextlib import asynccontextmanager
from typing import TypeVar

from swcctl.model.errors import Unavailable

log = logging.getLogger(__name__)
T = TypeVar("T")


def doubling(failures: int, first: float, longest: float) -> float:
    """The wait after `failures` failures in a row, counted from 1."""
    return min(first * 2.0 ** min(failures - 1, 32), longest)


FIRST_RESTART, LONGEST_RESTART = 0.5, 30.0
PROBATION = 2.0
"""A restarted task counts as recovered once it has returned, or has run for this long."""

Work = Callable[[], Awaitable[object]]
OnFailure = Callable[["TaskFailed"], None]

_broken: dict[object, str] = {}


class TaskFailed(Unavailable):
    """A background task raised. The message names the task, and the exception is its cause."""


def broken() -> list[str]:
    """One line for each task of this process that has raised and not yet recovered."""
    return list(dict.fromkeys(_broken.values()))


def supervise(name: str, work: Work, on_failure: OnFailure | None = None) -> asyncio.Task[None]:
    """Run `work` until it returns or is cancelled. `name` completes "the ... failed".

    `on_failure` is called after each failure, to mark whatever the task keeps current as untrustworthy.
    """
    return asyncio.create_task(_restarting(name, work, on_failure), name=name)


async def _restarting(name: str, work: Work, on_failure: OnFailure | None) -> None:
    token, failures, loop = asyncio.current_task(), 0, asyncio.get_running_loop()
    try:
        while True:
            began = time.monotonic()
            recovery = loop.call_later(PROBATION, _broken.pop, token, None) if failures else None
            try:
                await work()
                return
            except Exception as error:
                failure = TaskFailed(f"the {name} failed with {type(error).__name__}; the log says more")
                failure.__cause__ = error
            finally:
                if recovery:
                    recovery.cancel()
            failures = 1 if time.monotonic() - began > 2 * LONGEST_RESTART else failures + 1
            _broken[token], delay = str(failure), doubling(failures, FIRST_RESTART, LONGEST_RESTART)
            log.error("the %s failed, and restarts in %gs", name, delay, exc_info=failure.__cause__)
            try:
                if on_failure:
                    on_failure(failure)
            except Exception:
                log.exception("the failure of the %s could not be passed on", name)
            await asyncio.sleep(delay)
    finally:
        _broken.pop(token, None)


class Tasks:
    """Supervised tasks that are stopped together."""

    backoff = staticmethod(doubling)

    def __init__(self) -> None:
        self._running: set[asyncio.Task[None]] = set()

    def keep(self, name: str, work: Work, on_failure: OnFailure | None = None) -> asyncio.Task[None]:
        """Start a task as `supervise` does, and keep it with the others."""
        task = supervise(name, work, on_failure)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    def broken(self) -> list[str]:
        """One line for each of these tasks that has raised and not yet recovered."""
        return [why for task, why in _broken.items() if task in self._running]

    async def cancel(self) -> None:
        for task in self._running:
            task.cancel()
        if self._running:
            await asyncio.wait(self._running, timeout=2)


@asynccontextmanager
async def timeout_if(is_hopeless: Callable[[], Awaitable[object]], *, after: float) -> AsyncIterator[None]:
    """If the block lasts `after` seconds, ask `is_hopeless`, and on a yes end it with TimeoutError."""

    async def watch_over() -> None:
        await asyncio.sleep(after)
        if await is_hopeless():
            deadline.reschedule(0)

    async with asyncio.timeout(None) as deadline:
        watchdog = asyncio.create_task(watch_over())
        try:
            yield
        finally:
            watchdog.cancel()


def in_background(work: Callable[[], T]) -> Future[T]:
    """Run `work` on a daemon thread. An executor's thread would keep the process from exiting if it hangs."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


async def idle(moment: float = 0.002) -> None:
    """Returns once the other tasks are all waiting."""
    while True:
        before = time.thread_time()
        await asyncio.sleep(moment)
        if time.thread_time() - before < moment / 2:
            return
