"""A progress bar on stderr, for a run that turns out to be long."""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from swcctl.runtime.reconcile_once import Outcome

_PATIENCE = 1.0


@asynccontextmanager
async def showing_progress(outcome: Outcome) -> AsyncIterator[None]:
    drawing = asyncio.create_task(_draw(outcome)) if sys.stderr.isatty() else None
    try:
        yield
    finally:
        if drawing:
            drawing.cancel()
            await asyncio.wait([drawing])


async def _draw(outcome: Outcome) -> None:
    await asyncio.sleep(_PATIENCE)
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = ("reconciling", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)
        while True:
            bar.update(task, completed=len(outcome.reports), total=outcome.total or None)
            await asyncio.sleep(0.1)
