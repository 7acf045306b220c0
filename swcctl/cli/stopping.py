"""How commands end: on SIGTERM or Ctrl-C within a bounded time, or when their time is up."""

import asyncio
import os
import signal
import threading
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any

from swcctl.model.errors import Unavailable

LONGEST_STOP = 10.0


def run_until_stopped(work: Coroutine[Any, Any, None]) -> None:
    """A signal cancels `work`, which cleans up in its `finally` blocks. That is no failure."""
    import uvloop

    uvloop.run(_until_stopped(work))


async def _until_stopped(work: Coroutine[Any, Any, None]) -> None:
    task = asyncio.create_task(work)
    # A thread stuck in a name lookup or a hung request would otherwise hold the process.
    deadline = threading.Timer(LONGEST_STOP, os._exit, [0])
    deadline.daemon = True

    def stop(*_: object) -> None:
        if deadline.is_alive():
            os._exit(0)  # Asked twice.
        deadline.start()
        task.get_loop().call_soon_threadsafe(task.cancel)

    for number in (signal.SIGINT, signal.SIGTERM):
        # Not a handler on the loop, which would never run while the loop waits for standard input.
        signal.signal(number, stop)
    await asyncio.wait([task])
    if not task.cancelled():
        task.result()


@asynccontextmanager
async def within(seconds: float | None, complaint: str) -> AsyncIterator[None]:
    """A time limit that ends the command with exit 3."""
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise Unavailable(complaint) from None
