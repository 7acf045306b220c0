"""The top of the screen: the world, the mode, the views, and the state of the watches."""

import time

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.message import Message

from swcctl.model import tasks
from swcctl.model.times import format_age
from swcctl.render.terminal import text
from swcctl.runtime.informer import Part
from swcctl.session.command_lines import CommandLines
from swcctl.tui.live import Live
from swcctl.tui.pane import Words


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
    session, command_lines = live.session, CommandLines(live.session)
    states = {part.state for kind, _, part in live.health_table.cache.parts() if kind in session.kinds}
    if "forbidden" in states:
        words, command = (
            "You may not list and watch these kinds. To see which verbs are missing:",
            command_lines.swcctl("doctor"),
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
    return [(kind.plural, part) for kind, _, part in live.health_table.cache.parts()]


TABS = ("overview", "graph", "relays", "activity")
_TAB_WIDTH = 12


class Header(Vertical):
    class Picked(Message):
        def __init__(self, view: str) -> None:
            super().__init__()
            self.view = view

    def __init__(self, live: Live, notice: str) -> None:
        super().__init__()
        self._live, self._notice = live, notice
        self._world, self._tabs, self._trouble = Words("line world"), Words("line"), Words("trouble")

    def compose(self) -> ComposeResult:
        yield self._world
        if self._notice:
            notice = Words("notice")
            notice.say(text(self._notice))
            yield notice
        yield from (self._trouble, self._tabs)

    def show(self, view: str) -> None:
        live = self._live
        state = text(self._mode(), "  ", connection(live), " ")
        world = text((" swcctl ", "bold"), " ", live.session.world.description)
        world.truncate(max(self.size.width - state.cell_len - 2, 8), overflow="ellipsis", pad=True)
        self._world.say(text(world, "  ", state))
        problem = trouble(live)
        self._trouble.say(problem)
        self._trouble.display = bool(problem)
        labels = {name: f" {number} {name.title()} " for number, name in enumerate(TABS, 1)}
        labels |= {} if view in TABS else {view: f" {view.title()} "}
        tabs = (
            text((label.ljust(_TAB_WIDTH), "bold reverse" if name == view else ""))
            for name, label in labels.items()
        )
        self._tabs.say(Text().join(tabs))

    def on_click(self, event: events.Click) -> None:
        if self._tabs.region.contains_point(event.screen_offset) and event.x // _TAB_WIDTH < len(TABS):
            self.post_message(self.Picked(TABS[event.x // _TAB_WIDTH]))

    def _mode(self) -> str:
        live = self._live
        mode = "what if" if live.session.flags.overlay else "running" if live.service else "watching"
        return f"{mode}, read-only" if live.readonly else mode
