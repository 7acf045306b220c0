import asyncio
import sys
from typing import Annotated

from typer import Argument, Option

from swcctl.model.errors import InputError
from swcctl.render.logs import log_as_tool
from swcctl.session.flags import Flags, Listen, TakeOver, with_flags
from swcctl.session.session import open_session

EXAMPLES = """
swcctl tui --readonly
swcctl tui deployments -n shop
swcctl tui -f manifests/
swcctl tui --run --controller relaystatus
"""


@with_flags
def command(
    flags: Flags,
    kind: Annotated[
        str | None, Argument(metavar="[KIND]", help="The kind to open on, such as pods, or the word triage.")
    ] = None,
    run: Annotated[bool, Option("--run", help="On a cluster, host the controllers too.")] = False,
    readonly: Annotated[bool, Option("--readonly", help="Offer no action that writes.")] = False,
    listen: Listen = None,
    take_over: TakeOver = False,
) -> None:
    """Browse any kind, live: what is wrong and why, with links, Events and logs.

    With -f, run the controllers on the files.
    """
    log_as_tool()
    if run and readonly:
        raise InputError("controllers write, so --run cannot go with --readonly")
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError(
            "the dashboard needs a terminal, on standard input too; in a pipe, use `swcctl get --watch`"
        )
    asyncio.run(_tui(flags, kind or "", listen, run=run, readonly=readonly, take_over=take_over))


async def _tui(flags: Flags, view: str, listen: str | None, **choices: bool) -> None:
    from swcctl.tui.app import dashboard

    async with (
        open_session(flags, watch=True, sample=True, more_settings={"listen": listen}) as session,
        dashboard(
            session, view=view, notice=session.sample.notice if session.sample else "", **choices
        ) as app,
    ):
        await app.run_in_terminal()
