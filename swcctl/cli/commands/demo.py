import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from swcctl.controllers.exposurelocal.settings import ExposureSettings
from swcctl.demo.story import SIMULATED, playing
from swcctl.diagnose.explain import explain
from swcctl.render.explanation import draw_explanation
from swcctl.render.listing import print_health
from swcctl.render.logs import log_as_tool
from swcctl.render.terminal import show, text
from swcctl.session.command_lines import CommandLines
from swcctl.session.flags import Flags
from swcctl.session.in_memory import current_health
from swcctl.session.lookup import Finder
from swcctl.session.session import open_session

if TYPE_CHECKING:
    from swcctl.tui.app import Dashboard

EXAMPLES = """
swcctl demo
"""
_EXPLAINED = "relaystatus/foo"


def command() -> None:
    """Open the dashboard on a sample world in which faults come and go. It needs no cluster or network.

    Without a terminal, print the table and one explanation.
    """
    log_as_tool()
    asyncio.run(_play() if sys.stdin.isatty() and sys.stdout.isatty() else _print())


@asynccontextmanager
async def demo_dashboard() -> AsyncIterator["Dashboard"]:
    from swcctl.tui.app import dashboard

    async with open_session(Flags(relay_refresh="3s"), watch=True, only_sample=True) as session:
        assert session.sample
        notice = f"{SIMULATED} Try: curl {session.settings.read(ExposureSettings).origin}/web"
        async with playing(session.sample), dashboard(session, notice=notice) as app:
            yield app


async def _play() -> None:
    async with demo_dashboard() as app:
        await app.run_in_terminal()


async def _print() -> None:
    async with open_session(Flags(), only_sample=True) as session:
        finder = Finder(session)
        rows = await current_health(session, await finder.every(session.kinds), in_bulk=True)
        show(text(("$ swcctl get", "bold")))
        print_health(rows, session.engine, wide=False)
        show(text(), text((f"$ swcctl explain {_EXPLAINED}", "bold")))
        show(
            draw_explanation(
                await explain(session.engine, await finder.one([_EXPLAINED])), CommandLines(session)
            )
        )
