"""Running until SIGTERM or Ctrl-C, and then stopping within a bounded time."""

import asyncio
import logging
import os
import signal
import threading
from collections.abc import Coroutine
from typing import Any

log = logging.getLogger(__name__)

LONGEST_STOP = 10.0


def run_until_stopped(work: Coroutine[Any, Any, None]) -> None:
    """A signal cancels `work`, which cleans up in its `finally` blocks. That is no failure."""
    asyncio.run(_until_stopped(work))


async def _until_stopped(work: Coroutine[Any, Any, None]) -> None:
    task = asyncio.create_task(work)
    # A thread stuck in a name lookup or a hung request would otherwise hold the process.
    deadline = threading.Timer(LONGEST_STOP, os._exit, [0])
    deadline.daemon = True

    def stop() -> None:
        if deadline.is_alive():
            os._exit(0)  # Asked twice.
        deadline.start()
        log.debug("stopping")
        task.cancel()

    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop)
    await asyncio.wait([task])
    if not task.cancelled():
        task.result()
