"""The top of the screen: the world, the mode, the views, and the state of the watches."""

import time
from collections.abc import Mapping

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.message import Message

from swcctl.model import tasks
from swcctl.model.times import format_age
from swcctl.render.terminal import text
from swcctl.runtime.informer import Part
from swcctl.tui.live import Live, Watched
from swcctl.tui.pane import Freshness, Words


def connection(live: Live, view: Freshness) -> Text:
    """A word or two for the header: the worst state of the watches and of the current view."""
    parts = [part for _, part in _parts(*live.watched)]
    states = {part.state for part in parts}
    lost = "stale" in states or any(part.error for part in parts if part.state == "unsynced")
    if (
        lost
        or view is Freshness.STALE
        or tasks.broken()
        or (live.session.files and live.session.files.problem)
    ):
        return text((" ✗ STALE ", "bold reverse red"))
    if "unsynced" in states or view is Freshness.LOADING or not all(table.loaded for table in live.watched):
        return text(("◐ loading", "cyan"))
    if "forbidden" in states or view is Freshness.PARTIAL:
        return text(("! partial", "bold yellow"))
    return text(("● live" if live.watched else "↻ polling", "green"))


def trouble(live: Live) -> Text:
    """Why the screen may be incomplete or out of date. Empty if all is well."""
    if live.session.files and live.session.files.problem:
        return text(("Showing the last good files. ", "bold"), live.session.files.problem)
    if broken := tasks.broken():
        return text(("Restarting a part of swcctl. ", "bold"), broken[0])
    parts = _parts(*live.watched)
    lost = [part for _, part in parts if part.error and part.state in ("stale", "unsynced")]
    if lost and all(part.outage for part in lost):
        outages = {part.outage.shard: part.outage for part in lost if part.outage}
        shards = " and ".join(sorted(outages))
        problem = str(outages[min(outages)].problem)
        return text((f"Objects on shard {shards} are unknown until it answers; retrying. ", "bold"), problem)
    if lost:
        silence = format_age(time.monotonic() - max(part.heard_at for part in lost))
        watches = "1 watch" if len(lost) == 1 else f"{len(lost)} watches"
        return text((f"{watches} lost, last heard {silence} ago; retrying. ", "bold"), str(lost[0].error))
    refused = [(plural, part) for plural, part in parts if part.state == "forbidden"]
    if unlisted := sorted({plural for plural, part in refused if not part.listed}):
        doctor = " (see swcctl doctor)" if live.shown is live.controllers else ""
        return text((f"Forbidden, and left out{doctor}: ", "bold"), ", ".join(unlisted))
    if refused:
        plurals = ", ".join(sorted({plural for plural, _ in refused}))
        return text(("Forbidden to watch, so up to a minute old: ", "bold"), plurals)
    return text()


def _parts(*tables: Watched) -> list[tuple[str, Part]]:
    caches = dict.fromkeys(table.health_table.cache for table in tables)
    return [(kind.plural, part) for cache in caches for kind, _, part in cache.parts()]


class Header(Vertical):
    class Picked(Message):
        def __init__(self, view: str) -> None:
            super().__init__()
            self.view = view

    def __init__(self, live: Live, notice: str) -> None:
        super().__init__()
        self._live, self._notice = live, notice
        self._world, self._tabs, self._trouble = Words("line world"), Words("line"), Words("trouble")
        self._ends: dict[str, int] = {}
        """The column at which each tab ends."""

    def compose(self) -> ComposeResult:
        yield self._world
        if self._notice:
            notice = Words("notice")
            notice.say(text(self._notice))
            yield notice
        yield from (self._trouble, self._tabs)

    def show(self, tabs: Mapping[str, str], first: str, last: str, place: str, freshness: Freshness) -> None:
        """`tabs` has each view's title. The trail of views leads from the `first`, a tab, to the `last`."""
        live = self._live
        state = text(self._mode(), "  ", connection(live, freshness), " ")
        self._world.say(self._spread(text((" swcctl ", "bold"), " ", live.session.world.description), state))
        problem = trouble(live)
        self._trouble.say(problem)
        self._trouble.display = bool(problem)
        line, self._ends = Text(), {}
        for number, (view, title) in enumerate(tabs.items(), 1):
            style = "" if view != first else "bold reverse" if view == last else "bold underline"
            line.append_text(text((f" {number} {title} ", style)))
            self._ends[view] = line.cell_len
        if last not in tabs:
            line.append_text(text(" ▸ ", (f" {last.title()} ", "bold reverse")))
        self._tabs.say(self._spread(line, text((place, "cyan"), " ")))

    def on_click(self, event: events.Click) -> None:
        view = next((view for view, end in self._ends.items() if event.screen_x < end), None)
        if view and self._tabs.region.contains_point(event.screen_offset):
            self.post_message(self.Picked(view))

    def _spread(self, left: Text, right: Text) -> Text:
        left.truncate(max(self.app.size.width - right.cell_len - 1, 8), overflow="ellipsis", pad=True)
        return text(left, " ", right)

    def _mode(self) -> str:
        live = self._live
        watching = "watching" if live.watched else ""
        mode = "what if" if live.session.flags.overlay else "running" if live.service else watching
        return ", ".join(filter(None, [mode, "read-only" * live.readonly]))
