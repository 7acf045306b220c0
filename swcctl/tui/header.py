"""The top of the screen: world, mode and connection; the views; and whatever is wrong with the watches."""

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.message import Message

from swcctl.render.terminal import text
from swcctl.tui.connection import connection, trouble
from swcctl.tui.live import Live
from swcctl.tui.pane import Words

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
