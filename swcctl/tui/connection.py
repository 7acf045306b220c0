"""The state of the watches, in words."""

import time

from rich.text import Text

from controllers.model import tasks
from controllers.model.times import format_age
from controllers.runtime.watched import Part
from swcctl.render.terminal import text
from swcctl.spelling import Spelling
from swcctl.tui.live import Live


def connection(live: Live) -> Text:
    """A word or two for the header."""
    states = {part.state for _, part in _parts(live)}
    lost = "stale" in states or any(part.error for _, part in _parts(live) if part.state == "unsynced")
    if lost or tasks.broken() or (live.session.files and live.session.files.problem):
        return text((" ✗ STALE ", "bold reverse red"))
    if "unsynced" in states or not live.loaded:
        return text(("◐ loading", "cyan"))
    return text(("! partial", "bold yellow") if "forbidden" in states else ("● live", "green"))


def trouble(live: Live) -> Text:
    """What makes the screen less than the truth; nothing if all is well."""
    if live.session.files and live.session.files.problem:
        return text(("Showing the last good files. ", "bold"), live.session.files.problem)
    if broken := tasks.broken():
        return text(("Restarting a part of swcctl. ", "bold"), broken[0])
    lost = [part for _, part in _parts(live) if part.error and part.state in ("stale", "unsynced")]
    if lost:
        silence = format_age(time.monotonic() - max(part.heard_at for part in lost))
        watches = "1 watch" if len(lost) == 1 else f"{len(lost)} watches"
        return text((f"{watches} lost, last heard {silence} ago; retrying. ", "bold"), str(lost[0].error))
    if refused := sorted({plural for plural, part in _parts(live) if part.state == "forbidden"}):
        return text(("Forbidden, and left out (see swcctl doctor): ", "bold"), ", ".join(refused))
    return text()


def why_empty(live: Live) -> Text:
    """What to do about a table with no rows."""
    session, spelling = live.session, Spelling(live.session)
    states = {part.state for kind, _, part in live.board.view.parts() if kind in session.kinds}
    if "forbidden" in states:
        words, command = (
            "You may not list and watch these kinds. To see which verbs are missing:",
            spelling.swcctl("doctor"),
        )
    elif not live.loaded or "unsynced" in states:
        return text(f"Loading from {session.world.description}…")
    elif states == {"unserved"}:
        words = "This cluster serves none of the controllers' kinds. If it is a fresh one:"
        command = session.installing
    else:
        words = "No objects are selected. They appear here as they are created. To look at a sample world:"
        command = "swcctl demo"
    return Text("\n\n").join([text(words), text("    ", (command, "bold"))])


def _parts(live: Live) -> list[tuple[str, Part]]:
    return [(kind.plural, part) for kind, _, part in live.board.view.parts()]
