import asyncio
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from swcctl.cli.stopping import until_stopped
from swcctl.model.errors import InputError
from swcctl.render.logs import log_as_tool
from swcctl.runtime.options import LogPolicy
from swcctl.session.flags import Flags, Listen, Logs, TakeOver, with_flags
from swcctl.session.session import open_session

if TYPE_CHECKING:
    from swcctl.tui.app import Dashboard

Opening = AbstractAsyncContextManager["Dashboard"]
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
    run: Annotated[bool, Option("--run", help="On a cluster or a dump, host the controllers too.")] = False,
    readonly: Annotated[bool, Option("--readonly", help="Offer no action that writes.")] = False,
    listen: Listen = None,
    take_over: TakeOver = False,
    logs: Logs = "suspects",
) -> None:
    """Browse any kind, live: what is wrong and why, with links, Events and logs.

    With -f, run the controllers on the files, unless they are a dump.
    """
    log_as_tool()
    if run and readonly:
        raise InputError("controllers write, so --run cannot go with --readonly")
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError(
            "the dashboard needs a terminal, on standard input too; in a pipe, use `swcctl get --watch`"
        )
    opened = partial(_dashboard, view=kind or "", listen=listen, logs=logs, readonly=readonly)
    # Controllers were asked for on one cluster, and a namespace is that cluster's.
    show_dashboard(
        opened(flags, run=run, take_over=take_over),
        lambda context: opened(replace(flags, context=context, namespace=None), run=False),
    )


def show_dashboard(opening: Opening, on_context: Callable[[str], Opening] | None = None) -> None:
    """Show the dashboard until the user quits, a signal comes or the terminal closes."""
    from swcctl.tui.terminal import Terminal

    terminal = Terminal()

    async def show() -> int:
        async with opening as app:
            code = await app.run_in(terminal)
        while app.next_context and on_context:
            async with on_context(app.next_context) as app:
                code = await app.run_in(terminal)
        return code

    sys.exit(asyncio.run(until_stopped(show(), terminal.restore)))


@asynccontextmanager
async def _dashboard(
    flags: Flags, view: str, listen: str | None, logs: LogPolicy, **choices: bool
) -> AsyncIterator["Dashboard"]:
    from swcctl.tui.opening import dashboard

    settings = {"listen": listen}
    async with (
        open_session(
            flags,
            watch=True,
            acts=choices["run"],
            as_service=choices["run"],
            sample=True,
            logs=logs,
            more_settings=settings,
        ) as session,
        dashboard(
            session, view=view, notice=session.sample.notice if session.sample else "", **choices
        ) as app,
    ):
        yield app
