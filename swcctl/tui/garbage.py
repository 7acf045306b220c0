"""Keeps the dashboard's memory flat, whatever reference cycles the code that it runs leaves behind.

Python schedules full collections by counting containers. Most of our memory is in objects that it does not
count, so one closed cache can hold a whole cluster while it counts for next to nothing. This goes by memory.
"""

import asyncio
import gc
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from swcctl.model.tasks import Tasks

PERIOD = 1.0
_GROWTH, _FEWEST_BLOCKS = 0.25, 10_000
"""It collects when memory has grown by this share of what the last collection left, and by so many blocks."""
_SHORTEST_REST, _REST = 60.0, 1000
"""A few large blocks hardly show as growth, so it also collects after `_REST` times its last pause."""
_BUSY, _LONGEST_WAIT = 0.3, 5
"""It waits while this share of a core is in use, for at most this many periods.

Finished work frees memory.
"""


@asynccontextmanager
async def collecting() -> AsyncIterator[None]:
    """Collect garbage in the background. Objects that exist on entry are frozen, which keeps pauses short."""
    tasks, thresholds = Tasks(), gc.get_threshold()
    gc.freeze()
    gc.set_threshold(4_000, 5, 400)  # Python's own collections are kept to the young objects.
    tasks.keep("collection of garbage", _keep_collecting)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        gc.unfreeze()
        await tasks.cancel()


async def _keep_collecting() -> None:
    frozen = kept = sys.getallocatedblocks()
    due_at = time.monotonic() + _SHORTEST_REST
    while True:
        await _until_quiet()
        began, growth = time.monotonic(), sys.getallocatedblocks() - kept
        if growth > max(_GROWTH * (kept - frozen), _FEWEST_BLOCKS) or began > due_at:
            gc.collect()
            kept, now = sys.getallocatedblocks(), time.monotonic()
            due_at = now + max(_SHORTEST_REST, _REST * (now - began))


async def _until_quiet() -> None:
    for _ in range(_LONGEST_WAIT):
        used = time.process_time()
        await asyncio.sleep(PERIOD)
        if time.process_time() - used < _BUSY * PERIOD:
            return
