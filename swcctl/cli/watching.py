"""`triage --watch`: a line when a finding begins, and one when it ends."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack

from swcctl.diagnose.episodes import Episodes, Turn
from swcctl.model.errors import InputError, WorldError
from swcctl.model.tasks import Tasks
from swcctl.model.times import format_time, utc_now
from swcctl.render.documents import json_line
from swcctl.render.terminal import show, text
from swcctl.render.triage import problem_json
from swcctl.runtime.options import LogPolicy
from swcctl.session.command_lines import CommandLines
from swcctl.session.flags import Flags
from swcctl.session.judging import judged, judged_if_any, kinds_named, rest_after
from swcctl.session.session import open_session

log = logging.getLogger(__name__)


async def watch(
    flags: Flags, names: Sequence[str], logs: LogPolicy, *, as_json: bool, is_one_of_many: bool
) -> None:
    """Watch until cancelled.

    A world that cannot be read at the start is an error, unless there are others.
    """
    episodes, trouble, session, is_early = Episodes(), "", None, False
    context = flags.context or "" if is_one_of_many else ""
    async with AsyncExitStack() as stack:
        while True:
            began, is_first = time.monotonic(), session is None
            try:
                if session is None:
                    session = await stack.enter_async_context(open_session(flags, sample=True, logs=logs))
                    if session.files:
                        session.files.follow_edits(tasks := Tasks())
                        stack.push_async_callback(tasks.cancel)
                async with session.afresh() as fresh:
                    found = await (
                        judged_if_any(fresh, names)
                        if is_first
                        else judged(fresh, await kinds_named(fresh, names))
                    )
                    for turn in episodes.turns(found, fresh.engine.cache.peek):
                        _print(turn, CommandLines(fresh), context, as_json=as_json)
                # Never twice in a row, or a busy cluster would get no rest.
                is_early = episodes.awaits_confirmation and not is_early
                trouble, rest = "", rest_after(0 if is_early else time.monotonic() - began)
            except (InputError, WorldError) as error:
                if is_first and not is_one_of_many:
                    raise
                if trouble != (trouble := str(error)):
                    log.warning("%s%s; trying again", context and f"context {context}: ", error)
                rest = rest_after(0)
            await asyncio.sleep(rest)


def _print(turn: Turn, command_lines: CommandLines, context: str, *, as_json: bool) -> None:
    root, now = turn.problem.root, format_time(utc_now())
    if as_json:
        head = {"type": turn.event, "time": now} | ({"context": context} if context else {})
        print(json_line(head | problem_json(turn.problem, command_lines)), flush=True)
        return
    state = (turn.event, "bold red" if turn.event == "began" else "bold green")
    place = f"{context}  " if context else ""
    words = f"  {root.message}" if turn.event == "began" else ""
    show(
        text(
            (now, "dim"),
            "  ",
            state,
            f"  {place}",
            (root.finding.code, "cyan"),
            "  ",
            root.key.in_full,
            words,
        )
    )
