import asyncio
import sys

from controllers.explain.explanation import explain
from swcctl.flags import Flags
from swcctl.hosting import current_standings
from swcctl.lookup import Finder
from swcctl.render.explanation import draw_explanation
from swcctl.render.listing import print_standings
from swcctl.render.logs import log_as_tool
from swcctl.render.terminal import show, text
from swcctl.session import open_session
from swcctl.spelling import Spelling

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


async def _play() -> None:
    from swcctl.demo.story import demo_dashboard
    from swcctl.tui import launch

    async with demo_dashboard() as app:
        await launch.show(app)


async def _print() -> None:
    async with open_session(Flags(), only_sample=True) as session:
        finder = Finder(session)
        rows = await current_standings(session, await finder.every(session.kinds), in_bulk=True)
        show(text(("$ swcctl get", "bold")))
        print_standings(rows, session.engine, wide=False)
        show(text(), text((f"$ swcctl explain {_EXPLAINED}", "bold")))
        show(
            draw_explanation(await explain(session.engine, await finder.one([_EXPLAINED])), Spelling(session))
        )
