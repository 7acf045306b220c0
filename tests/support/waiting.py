"""Waiting for something to become true, so that no test depends on how fast the machine is."""

import asyncio
import inspect
import time

PATIENCE = 45


async def eventually(check, patience=PATIENCE):
    """The first truthy result of `check`, which may be async."""
    deadline = time.monotonic() + patience
    while True:
        result = check()
        if inspect.isawaitable(result):
            result = await result
        if result:
            return result
        assert time.monotonic() < deadline, f"still {result!r} after {patience} s"
        await asyncio.sleep(0.02)


def until(check, patience=PATIENCE):
    """`eventually`, for tests that drive a subprocess and have no event loop."""
    deadline = time.monotonic() + patience
    while not (result := check()):
        assert time.monotonic() < deadline, f"still {result!r} after {patience} s"
        time.sleep(0.05)
    return result
