"""The dashboard's frame: which view is shown, the history of views, and the keys that work everywhere."""

import asyncio
import signal
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from traceback import format_exc
from typing import Any

from rich.terminal_theme import TerminalTheme
from rich.text import Text
from textual import events, on
from textual.app import App, ComposeResult, SystemCommand
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import ContentSwitcher, Footer, Input

from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.model.tasks import supervise
from swcctl.render.terminal import text
from swcctl.tui.actions import Actions
from swcctl.tui.activity import Activity
from swcctl.tui.destinations import ALL, Destination, Directory
from swcctl.tui.detail import Detail
from swcctl.tui.dialogs import Help, choose
from swcctl.tui.events import EventTable, ObjectEvents
from swcctl.tui.graph import GraphPane
from swcctl.tui.header import Header
from swcctl.tui.live import Live
from swcctl.tui.logs import Logs
from swcctl.tui.pane import Line, Pane
from swcctl.tui.prompt import Prompt
from swcctl.tui.relays import Relays
from swcctl.tui.tables import KindTable, Overview
from swcctl.tui.terminal import Terminal
from swcctl.tui.triage import TriagePane
from swcctl.worlds.events import CORE_EVENT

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
_TABS = ("triage", "table", "overview", "relays", "activity")
_FOR_ANY_KIND = _TABS[:2]
_ACTIONS = {
    "fix": ("f", "Fix", "Mend the selection's cause"),
    "roll_back": ("u", "Roll back", "Go back to the workload's last good revision"),
    "restart": ("R", "Restart", "Replace the workload's Pods"),
    "scale": ("S", "Scale", "Set the workload's number of replicas"),
    "copy_undo": ("U", "Copy the undo", "Copy the command that undoes the last change"),
    "reconcile": ("r", "Reconcile", "Ask the selection's controller for a pass"),
    "suspend": ("s", "Suspend or resume", "Suspend the selection, or resume it"),
    "switch_context": ("X", "Switch context", "Open another cluster of the kubeconfig"),
}
"""The actions that `--readonly` removes, with their keys and their entries in the palette."""


class Dashboard(App[None]):
    TITLE = "swcctl"
    AUTO_FOCUS = "CommandInput"
    CSS_PATH = "dashboard.tcss"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (140, "-wide")]
    BINDINGS = [
        # With priority, the keys that follow at once are text, and not commands.
        Binding("colon", "prompt", "Kind", id="prompt", priority=True, tooltip="A kind, and a namespace"),
        Binding("slash", "filter", "Filter", id="filter", priority=True, tooltip="Words, field=value, !not"),
        Binding("escape", "go_back", "Back", id="back"),
        Binding("d", "view('detail')", "Explain", show=False, id="detail"),
        Binding("x", "view('graph')", "Graph", show=False, id="graph"),
        Binding("e", "view('events')", "Events", show=False, id="events"),
        Binding("l", "view('logs')", "Logs", show=False, id="logs"),
        Binding("p", "previous_logs", "Previous logs", show=False, id="previous-logs"),
        Binding("y", "yaml", "YAML", show=False, id="yaml"),
        Binding("f", "fix", "Fix", id="fix"),
        Binding("u", "roll_back", "Roll back", show=False, id="roll-back"),
        Binding("R", "restart", "Restart", show=False, id="restart"),
        Binding("S", "scale", "Scale", show=False, id="scale"),
        Binding("U", "copy_undo", "Copy the undo", show=False, id="undo"),
        Binding("r", "reconcile", "Reconcile", show=False, id="reconcile"),
        Binding("s", "suspend", "Suspend/resume", show=False, id="suspend"),
        Binding("X", "switch_context", "Switch context", show=False, id="context"),
        Binding("c", "copy", "Copy", show=False, id="copy"),
        Binding("t", "toggle_dark", "Light or dark", show=False, id="theme"),
        Binding("question_mark", "help", "Help", id="help"),
        Binding("q", "quit", "Quit", id="quit"),
        Binding("ctrl+c", "quit", "Quit", show=False, priority=True),
        Binding("0", "all_namespaces", "Every namespace", show=False, id="all-namespaces"),
        *(Binding(str(number), f"tab('{name}')", show=False) for number, name in enumerate(_TABS, 1)),
    ]

    def __init__(self, live: Live, directory: Directory, first: Destination, notice: str = "") -> None:
        super().__init__()
        self.live, self.ansi_theme_dark = live, _DARK
        self._directory, self._first = directory, first
        self._actions = Actions(self, live.session)
        self._header, self._prompt = Header(live, notice), Prompt(live, directory, self._travel)
        self._table, self._detail, self._logs = (
            KindTable(live, directory.usual_kind),
            Detail(live),
            Logs(live),
        )
        lists = (
            TriagePane(live),
            self._table,
            EventTable(live, directory),
            Overview(live),
            Relays(live),
            Activity(live),
        )
        panes = (*lists, self._detail, GraphPane(live), ObjectEvents(live), self._logs)
        self.panes: dict[str, Pane] = {str(pane.id): pane for pane in panes}
        self._switcher = ContentSwitcher(*panes)
        self._trail: list[tuple[str, Key | None]] = [("triage", None)]
        """The views that led here, ending with the current one."""
        self.next_context = ""
        """The context on which to reopen the dashboard after it exits."""

    @property
    def pane(self) -> Pane:
        return self.panes[self._switcher.current or "triage"]

    @property
    def _has_controllers(self) -> bool:
        return self._directory.has_controllers or self.live.service is not None

    def compose(self) -> ComposeResult:
        yield from (
            self._header,
            self._prompt,
            self._switcher,
            Footer(compact=True, show_command_palette=False),
        )

    def on_mount(self) -> None:
        self.set_interval(TICK, self._tick)
        self._travel(self._first)

    async def on_event(self, event: events.Event) -> None:
        if not (isinstance(event, events.Key) and not event.is_forwarded and await self._take(event)):
            await super().on_event(event)

    async def _take(self, key: events.Key) -> bool:
        """Act on a key at once. Textual would pass it from widget to widget, and later keys overtake it."""
        if key.is_printable and isinstance(self.focused, Line):
            self.focused.insert_text_at_cursor(key.character or "")
            return True
        bound = self.screen.active_bindings.get(key.key)
        is_ours = self.app_focus and len(self.screen_stack) == 1
        return bool(is_ours and bound and await self.run_action(bound.binding.action, bound.node))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        free = len(self.screen_stack) == 1 and not isinstance(self.focused, Input)
        filtering = self.pane.filter is not None and self.pane.filter.display
        return {
            "prompt": free,
            "filter": free and self.pane.filter is not None,
            "go_back": filtering or len(self._trail) > 1,
            **dict.fromkeys(_ACTIONS, not self.live.readonly and self.live.session.cluster is not None),
            **dict.fromkeys(("reconcile", "suspend"), not self.live.readonly),
        }.get(action, True)

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        yield SystemCommand("Copy", "Copy the next step, or the explain command", self.action_copy)
        for action, (_, title, about) in _ACTIONS.items():
            if self.check_action(action, ()):
                yield SystemCommand(title, about, getattr(self, f"action_{action}"))
        yield SystemCommand("Help", "Show the keys", self.action_help)
        yield from (each for each in super().get_system_commands(screen) if each.title in ("Theme", "Quit"))

    def action_tab(self, view: str) -> None:
        if view in self._tabs() and self._trail != [(view, None)]:
            self._travel(Destination(view))

    def action_all_namespaces(self) -> None:
        if self.live.namespace:
            self._travel(Destination("", namespace=ALL))

    def action_view(self, view: str) -> None:
        self._open(view, self.pane.subject_of(view))

    def action_prompt(self) -> None:
        self._prompt.open()

    def action_filter(self) -> None:
        if self.pane.filter:
            self.pane.filter.open()

    def action_go_back(self) -> None:
        if not self.pane.back_out():
            self._move(self._trail[:-1])

    def action_yaml(self) -> None:
        self.action_view("detail")
        if self.pane is self._detail:
            self._detail.toggle_yaml()

    def action_previous_logs(self) -> None:
        self.action_view("logs")
        if self.pane is self._logs:
            self._logs.action_previous()

    def action_fix(self) -> None:
        self._act(partial(self._actions.fix, fault=self.pane.fault), self.pane.subject_of("fix"))

    def action_roll_back(self) -> None:
        self._act(self._actions.roll_back)

    def action_restart(self) -> None:
        self._act(self._actions.restart)

    def action_scale(self) -> None:
        self._act(self._actions.scale)

    def action_copy_undo(self) -> None:
        self._actions.copy(self._actions.undo)

    def action_switch_context(self) -> None:
        async def switch() -> None:
            if name := await self._actions.other_context():
                self.next_context = name
                self.exit()

        self.run_worker(switch())

    def action_reconcile(self) -> None:
        self._act(self._actions.reconcile)

    def action_suspend(self) -> None:
        self._act(self._actions.suspend_or_resume)

    def action_copy(self) -> None:
        choose(self, "Copy", self.pane.commands(), self._actions.copy)

    def action_help(self) -> None:
        absent = [key for action, (key, _, _) in _ACTIONS.items() if not self.check_action(action, ())]
        self.push_screen(Help(without=absent + ["a  C"] * (not self._has_controllers)))

    @on(Pane.Open)
    def _opened(self, event: Pane.Open) -> None:
        self._open(event.view, event.key)

    @on(Header.Picked)
    def _picked(self, event: Header.Picked) -> None:
        self.action_tab(event.view)

    def _travel(self, destination: Destination) -> None:
        """Go to a destination. Opening a list clears the history of views."""
        view, kind, namespace = destination
        if view == "quit":
            self.exit()
            return
        if namespace:
            self.live.namespace = None if namespace == ALL else namespace
        self._table.kind = kind or self._table.kind
        came_from = self._trail[0][0]
        self._move([(view or (came_from if came_from in _FOR_ANY_KIND else "table"), None)])

    def _open(self, view: str, key: Key | None) -> None:
        if key and (view, key) != self._trail[-1] and not (self.pane.id == view == "logs"):
            self.pane.pin()
            self._move([*self._trail, (view, key)])

    def _move(self, trail: list[tuple[str, Key | None]]) -> None:
        self.pane.leave()
        self._trail, (view, key) = trail, trail[-1]
        self._switcher.current = "event-table" if (view, self._table.kind) == ("table", CORE_EVENT) else view
        self.pane.enter(key)
        self._show_header()
        self.call_after_refresh(self._tick)  # Only then is its width known.

    def _tabs(self) -> dict[str, str]:
        titles = {view: view.title() for view in (_TABS if self._has_controllers else _FOR_ANY_KIND)}
        return titles | {"table": self._table.title}

    def _show_header(self) -> None:
        first, last = self._trail[0][0], self._trail[-1][0]
        namespaced = last == "triage" or (last == "table" and self._table.kind.namespaced)
        place = f"namespace {self.live.namespace}" if self.live.namespace else "all namespaces"
        self._header.show(self._tabs(), first, last, place if namespaced else "", self.pane.freshness)

    def _tick(self) -> None:
        if self.live.failure:
            self.exit()
        self._show_header()
        self.pane.tick()

    def _act(self, act: Callable[[Object], Awaitable[None]], key: Key | None = None) -> None:
        self.pane.pin()
        self.run_worker(self._actions.on(key or self.pane.subject, act))

    def _fatal_error(self) -> None:
        """Report a crash without Textual's dump of local variables, which may hold a token."""
        self.panic(Text("\n").join(map(text, format_exc().splitlines())))

    async def run_in(self, terminal: Terminal) -> int:
        """Run the dashboard and return the exit code. If cancelled, it first restores the terminal."""
        self.driver_class = terminal.driver()
        running, watching_terminal = (
            asyncio.create_task(self.run_async()),
            supervise("watch of the terminal", partial(self._watch_terminal, terminal)),
        )
        try:
            await asyncio.shield(running)
        except asyncio.CancelledError:
            self.exit()
            await running
            raise
        finally:
            watching_terminal.cancel()
        # Textual takes a failed read from a closed terminal for a crash.
        return 0 if terminal.closed else self.return_code or 0

    async def _watch_terminal(self, terminal: Terminal) -> None:
        while not terminal.closed:
            if terminal.behind:
                with self.batch_update():  # Nothing more is drawn until the terminal has caught up.
                    while terminal.behind:
                        await asyncio.sleep(TICK)
                self.refresh(layout=True)
            await asyncio.sleep(TICK)
        signal.raise_signal(signal.SIGHUP)
