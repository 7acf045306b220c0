"""The dashboard's frame: which view is in sight, the way back, and the keys that work everywhere."""

import asyncio
import logging
import signal
import sys
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from rich.terminal_theme import TerminalTheme
from textual import on
from textual.app import App, ComposeResult, SystemCommand
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import ContentSwitcher, Footer, Input

from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.render.inert import inert
from swcctl.service.service import Service
from swcctl.session.command_lines import CommandLines
from swcctl.session.session import Session
from swcctl.tui.actions import Actions
from swcctl.tui.activity import Activity
from swcctl.tui.detail import Detail
from swcctl.tui.dialogs import Help
from swcctl.tui.graph import GraphPane
from swcctl.tui.header import TABS, Header
from swcctl.tui.live import Live
from swcctl.tui.overview import Overview
from swcctl.tui.pane import Pane
from swcctl.tui.relays import Relays

TICK = 0.2
# In Textual's own dark palette red and magenta are the same, and so would be failed and unknown.
_DARK = TerminalTheme(
    (18, 18, 18),
    (224, 224, 224),
    [
        (26, 26, 26),
        (255, 107, 107),
        (126, 217, 126),
        (240, 190, 80),
        (130, 170, 255),
        (214, 150, 240),
        (100, 210, 220),
        (200, 200, 200),
    ],
)
_WRITES = ("reconcile", "suspend")
_LISTS = ("overview", "relays", "activity")


class Dashboard(App[None]):
    TITLE = "swcctl"
    AUTO_FOCUS = "RowList, CommandInput"
    CSS_PATH = "dashboard.tcss"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (140, "-wide")]
    BINDINGS = [
        # With priority, the keys that follow it at once are text, and not commands.
        Binding("slash", "filter", "Filter", id="filter", priority=True, tooltip="Words, field=value, !not"),
        Binding("escape", "go_back", "Back", id="back"),
        Binding("d", "view('detail')", "Detail", show=False, id="detail"),
        Binding("x", "view('graph')", "Graph", show=False, id="graph"),
        Binding("y", "yaml", "YAML", show=False, id="yaml"),
        Binding("r", "reconcile", "Reconcile", id="reconcile", tooltip="Ask its controller for a pass now"),
        Binding("s", "suspend", "Suspend/resume", id="suspend"),
        Binding("c", "copy", "Copy", show=False, id="copy"),
        Binding("t", "toggle_dark", "Light or dark", show=False, id="theme"),
        Binding("colon", "command_palette", "Commands", show=False, id="palette"),
        Binding("question_mark", "help", "Help", id="help"),
        Binding("q", "quit", "Quit", id="quit"),
        Binding("ctrl+c", "quit", "Quit", show=False, priority=True),
        *(Binding(str(number), f"view('{name}')", show=False) for number, name in enumerate(TABS, 1)),
    ]

    def __init__(self, live: Live, notice: str = "") -> None:
        super().__init__()
        self.live, self.ansi_theme_dark = live, _DARK
        self._actions = Actions(self, live.session)
        self._header = Header(live, notice)
        self._overview = Overview(live)
        panes = (self._overview, Detail(live), GraphPane(live), Relays(live), Activity(live))
        self.panes: dict[str, Pane] = {str(pane.id): pane for pane in panes}
        self._switcher = ContentSwitcher(*panes, initial="overview")
        self._trail: list[tuple[str, Key | None]] = [("overview", None)]
        """The views that led here, and last the one in sight."""

    @property
    def pane(self) -> Pane:
        return self.panes[self._trail[-1][0]]

    def compose(self) -> ComposeResult:
        yield from (self._header, self._switcher, Footer(compact=True, show_command_palette=False))

    def on_mount(self) -> None:
        self.set_interval(TICK, self._tick)
        self._arrive()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "filter":
            return len(self.screen_stack) == 1 and not isinstance(self.focused, Input)
        return not (action in _WRITES and self.live.readonly)

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for name in (*TABS, "detail"):
            yield SystemCommand(name.title(), f"Go to the {name} view", partial(self.action_view, name))
        for kind in self.live.session.kinds:
            yield SystemCommand(
                kind.plural, "Show only this kind", partial(self._show_only, kind.name.lower())
            )
        yield SystemCommand("all", "Show every kind", partial(self._show_only, ""))
        yield SystemCommand("Copy", "Copy the selection's explain command", self.action_copy)
        if not self.live.readonly:
            yield SystemCommand(
                "Reconcile", "Ask the selection's controller for a pass", self.action_reconcile
            )
            yield SystemCommand(
                "Suspend or resume", "Suspend the selection, or resume it", self.action_suspend
            )
        yield SystemCommand("Help", "Show the keys", self.action_help)
        yield from (each for each in super().get_system_commands(screen) if each.title in ("Theme", "Quit"))

    def action_view(self, view: str) -> None:
        self._go(view, self.pane.subject)

    def action_filter(self) -> None:
        self.action_view("overview")
        self._overview.start_filtering()

    def action_go_back(self) -> None:
        if not self.pane.back_out() and len(self._trail) > 1:
            self.pane.leave()
            self._trail.pop()
            self._arrive()

    def action_yaml(self) -> None:
        self.action_view("detail")
        if isinstance(self.pane, Detail):
            self.pane.toggle_yaml()

    def action_reconcile(self) -> None:
        if obj := self._selected():
            self.run_worker(self._actions.reconcile(obj))

    def action_suspend(self) -> None:
        if obj := self._selected():
            self.run_worker(self._actions.suspend_or_resume(obj))

    def action_copy(self) -> None:
        if key := self.pane.subject:
            command = inert(CommandLines(self.live.session).about("explain", key))
            self.copy_to_clipboard(command)
            self._actions.tell(f"Copied: {command}")

    def action_help(self) -> None:
        self.push_screen(Help(readonly=self.live.readonly))

    @on(Pane.Open)
    def _open(self, event: Pane.Open) -> None:
        self._go(event.view, event.key)

    @on(Header.Picked)
    def _picked(self, event: Header.Picked) -> None:
        self.action_view(event.view)

    def _show_only(self, kind: str) -> None:
        self.action_view("overview")
        self._overview.narrow("kind", kind)

    def _go(self, view: str, key: Key | None) -> None:
        step = (view, None if view in _LISTS else key)
        if step == self._trail[-1] or step == ("detail", None):
            return
        if step[1]:
            self.pane.pin()
        self.pane.leave()
        # A list is a fresh start, from which Esc leads to the overview.
        self._trail = list(dict.fromkeys([self._trail[0], step])) if view in _LISTS else [*self._trail, step]
        self._arrive()

    def _arrive(self) -> None:
        view, key = self._trail[-1]
        self._switcher.current = view
        self.pane.enter(key)
        self._header.show(view)
        self.call_after_refresh(self._tick)  # Only then is its width known.

    def _tick(self) -> None:
        if self.live.failure:
            self.exit()
        self._header.show(self._trail[-1][0])
        self.pane.tick()

    def _selected(self) -> Object | None:
        self.pane.pin()
        key = self.pane.subject
        obj = self.live.health_table.cache.peek(key) if key else None
        if obj is None:
            self._actions.tell(
                f"{key.in_full} does not exist" if key else "Select an object first", "Nothing to act on"
            )
        return obj

    async def run_in_terminal(self) -> None:
        for number in (signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self.exit)
        await self.run_async()
        if self.return_code:
            sys.exit(self.return_code)


@asynccontextmanager
async def dashboard(
    session: Session, *, run: bool = False, readonly: bool = False, take_over: bool = False, notice: str = ""
) -> AsyncIterator[Dashboard]:
    """The app, not yet running, with all that feeds it. Raises whatever ended its controllers."""
    # Manifests have no other controller. Under an overlay, each row is worked out with none.
    hosted = (run or not session.cluster) and not session.flags.overlay
    options = session.manager_options(take_over=take_over, effects=not readonly)
    live = Live(session, Service(session, options) if hosted else None, readonly=readonly)
    handlers, logging.root.handlers = logging.root.handlers, [live.history]
    try:
        async with live.running():
            yield Dashboard(live, notice)
    finally:
        logging.root.handlers = handlers
    if live.failure:
        raise live.failure
