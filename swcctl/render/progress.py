"""A progress bar on stderr, for a run that turns out to be long."""

import asyncio
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

_PATIENCE = 1.0

State = Callable[[], tuple[str, int, int]]
"""What is being done, how much of it is done, and how much there is."""


@asynccontextmanager
async def showing_progress(state: State) -> AsyncIterator[None]:
    drawing = asyncio.create_task(_draw(state)) if sys.stderr.isatty() else None
    try:
        yield
    finally:
        if drawing:
            drawing.cancel()
            await asyncio.wait([drawing])


async def _draw(state: State) -> None:
    await asyncio.sleep(_PATIENCE)
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)
        while True:
            doing, done, total = state()
            bar.update(task, description=doing, completed=done, total=total or None)
            await asyncio.sleep(0.1)
