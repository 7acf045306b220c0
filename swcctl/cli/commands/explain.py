"""Completion imports this module for its options, so what is slow to import waits until it is used."""

import asyncio
from importlib import import_module
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from swcctl.model.errors import InputError
from swcctl.model.tasks import idle
from swcctl.runtime.options import LogPolicy
from swcctl.session.flags import Flags, Logs, with_flags
from swcctl.session.lookup import Finder
from swcctl.session.session import open_session

EXAMPLES = """
swcctl explain deployment/web -n shop
swcctl explain relaystatus foo --overlay change.yaml -o json
swcctl explain childapplication/social --record stuck.yaml
"""


@with_flags
def command(
    flags: Flags,
    words: Annotated[list[str] | None, Argument(metavar="OBJECT", help="kind/name, or kind name.")] = None,
    output: Annotated[
        Literal["text", "json", "markdown"], Option("-o", "--output", help="The form of the answer.")
    ] = "text",
    recording: Annotated[
        Path | None,
        Option("--record", metavar="FILE", help="Save all that was read, to replay with -f FILE."),
    ] = None,
    logs: Logs = "suspects",
) -> None:
    """Say why an object of any kind is in its state, and what to do. Never writes to a cluster."""
    from swcctl.render.logs import log_as_tool

    log_as_tool()
    if not words:
        raise InputError(
            "name an object, as kind/name; to find what is wrong in a cluster, use: swcctl triage"
        )
    if recording:
        from swcctl.cli.recording import require_room

        require_room(recording, flags)
    asyncio.run(_explain(flags, words, output, recording, logs))


async def _explain(
    flags: Flags, words: list[str], output: str, recording: Path | None, logs: LogPolicy
) -> None:
    async with open_session(flags, sample=True, logs=logs) as session:
        # No sooner, since a slow import would use up the time to connect. A later request is tried again.
        importing = asyncio.create_task(_import_while_waiting(output))
        obj = await Finder(session).one(words)

        from swcctl.diagnose.explain import explain
        from swcctl.session.command_lines import CommandLines

        explanation = await explain(session.engine, obj)
        importing.cancel()
        if recording:
            from swcctl.cli.recording import save_recording

            await save_recording(session, explanation, recording)
        command_lines = CommandLines(session)
        if output == "json":
            from swcctl.render.documents import print_json
            from swcctl.render.explanation_json import explanation_json

            print_json(explanation_json(explanation, command_lines))
        elif output == "markdown":
            from swcctl.render.markdown import explanation_markdown, print_markdown

            print_markdown(explanation_markdown(explanation, command_lines))
        else:
            from swcctl.render.explanation import draw_explanation
            from swcctl.render.terminal import show

            show(draw_explanation(explanation, command_lines))


async def _import_while_waiting(output: str) -> None:
    """Import the slow modules while waiting for the server.

    Each takes about as long as a distant round trip.
    """
    await idle()
    from swcctl.diagnose.examine import all_checks

    await idle()
    all_checks()
    if output == "text":
        await idle()
        import_module("swcctl.render.explanation")
