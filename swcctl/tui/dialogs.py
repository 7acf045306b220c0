"""Small screens over the dashboard: a question, a choice, and the help."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from rich.text import Text
from textual import on
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Button, Input, Static

from swcctl.render.terminal import text
from swcctl.tui.rowlist import RowList

KEYS = {
    "↑ ↓ j k  g G": "Move; to the first or last. Or click, and scroll",
    "Enter  Esc": "Open the selection; go back, or clear the filter",
    ":": "Go to a kind:  :deploy  :po kube-system  :ns  :triage",
    "0  1 2 …": "Every namespace; the views along the top",
    "d  x  y  e": "The selection's explanation, graph, YAML, Events",
    "l  p": "Its logs; those from before the last restart",
    "Tab  n": "In logs: the next container; the next Pod",
    "/": "Filter by words and !not; in tables, field=value too",
    "K W N H": "Narrow a table by kind, workspace, namespace or health",
    "o O": "Sort by the next column; reverse. Or click a heading",
    "Ctrl-R": "In Triage: check again now",
    "a  C": "In Activity: hide or show reconciles; clear",
    "f": "Fix the cause",
    "u": "Roll its workload back",
    "R": "Restart its workload",
    "S": "Scale its workload",
    "U": "Copy the command that undoes the last of these",
    "r": "Reconcile now",
    "s": "Suspend, or resume",
    "X": "Switch to another context",
    "c": "Copy the next step, or else the explain command",
    "t  Ctrl-P": "Light or dark; the palette of actions and themes",
    "?  q": "This help; quit",
}


class Dialog(ModalScreen[str | None]):
    AUTO_FOCUS = "*"

    def action_close(self, answer: str | None = None) -> None:
        """Close the dialog, but only once: two keys that arrive together may both ask for it."""
        if self.is_active:
            self.dismiss(answer)


class Confirm(Dialog):
    """A yes-or-no dialog. It returns None for no, and otherwise any text that it asked for."""

    BINDINGS = [
        Binding("escape,n", "close", "No"),
        Binding("y", "confirm", "Yes"),
        Binding("up,k", "read_on(-1)", show=False),
        Binding("down,j", "read_on(1)", show=False),
    ]

    def __init__(self, question: Text, asking: str = "", story: Text | None = None) -> None:
        """`story` is shown above the question, and scrolls. The question is always visible."""
        super().__init__()
        self._question, self._asking, self._story = question, asking, story

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            if self._story:
                with VerticalScroll(classes="story", can_focus=False):
                    yield Static(self._story)
            yield Static(self._question)
            if self._asking:
                yield Input(placeholder=self._asking, compact=True)
            with Horizontal():
                yield Button("Yes (Enter)", "warning", id="yes", compact=True)
                yield Button("No (Esc)", id="no", compact=True)

    def action_read_on(self, lines: int) -> None:
        for story in self.query(VerticalScroll):
            story.scroll_relative(y=lines, animate=False, immediate=True)

    @on(Input.Submitted)
    @on(Button.Pressed, "#yes")
    def action_confirm(self) -> None:
        self.action_close("".join(each.value for each in self.query(Input)))

    @on(Button.Pressed, "#no")
    def _decline(self) -> None:
        self.action_close()


class Picker(Dialog):
    """A dialog that returns the name of one of the choices, or None."""

    BINDINGS = [Binding("escape,q", "close", "Close")]

    def __init__(self, title: str, choices: Mapping[str, Text]) -> None:
        super().__init__()
        self._title, self._choices = title, choices
        self._rows = RowList[str](choices.__getitem__, str)

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield Static(text((self._title, "bold")))
            yield self._rows

    def on_mount(self) -> None:
        self._rows.styles.height = min(len(self._choices), 14)
        self._rows.show(list(self._choices))

    @on(RowList.Chosen)
    def _choose(self, event: RowList.Chosen) -> None:
        event.stop()
        self.action_close(event.item)


def choose(app: App[Any], title: str, choices: Iterable[str], then: Callable[[str | None], None]) -> None:
    """Call `then` with one of the choices, asking the user only if there are several."""
    lines = {choice: text(choice) for choice in choices}
    if len(lines) > 1:
        app.push_screen(Picker(title, lines), then)
    else:
        then(next(iter(lines), None))


class Help(Dialog):
    BINDINGS = [Binding("escape,q,question_mark", "close", "Close")]

    def __init__(self, *, without: Collection[str]) -> None:
        super().__init__()
        self._keys = {keys: does for keys, does in KEYS.items() if keys not in without}

    def compose(self) -> ComposeResult:
        lines = (text((f"{keys:15}", "bold cyan"), does) for keys, does in self._keys.items())
        with VerticalScroll(classes="dialog"):
            yield Static(Text("\n").join([text(("Keys", "bold")), text(), *lines]))

    def on_click(self) -> None:
        self.action_close()
