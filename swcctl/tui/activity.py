"""Changes as they happen and, where the controllers run in this process, each reconcile."""

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding

from swcctl.model.keys import Key
from swcctl.render.marks import COLOURS, SYMBOLS
from swcctl.render.terminal import text
from swcctl.tui.history import Entry
from swcctl.tui.live import Live
from swcctl.tui.pane import Pane, Words
from swcctl.tui.rowlist import Columns, RowList

_CRAMPED = 110
_STYLES = {"reconcile": "dim", "warning": "bold yellow", "error": "bold red", "critical": "bold red"}


class Activity(Pane):
    BINDINGS = [
        Binding("a", "only_changes", "Passes", id="reconciles"),
        Binding("C", "clear", "Clear", show=False, id="clear"),
    ]

    def __init__(self, live: Live) -> None:
        super().__init__(live, "activity")
        self.rows = RowList[Entry](
            lambda entry: self._columns.line(_cells(entry)), id, moved=self._show_selected
        )
        self.rows.empty = text(
            "Nothing has changed yet. Changes in the table that you came from appear here as they happen."
        )
        self._columns = Columns(
            ("TIME", "WHAT", "OBJECT", "HEALTH", "DETAILS"), rigid=["TIME", "WHAT", "HEALTH"]
        )
        self._heading, self._preview = Words("line heading"), Words("preview")
        self._only_changes = False
        self._drawn: object = None

    def compose(self) -> ComposeResult:
        yield from (self._heading, self.rows, self._preview)

    @property
    def subject(self) -> Key | None:
        """The selected object.

        None while following the newest entry, which may change just as a key is pressed.
        """
        return self.rows.selected.key if self.rows.selected and self.rows.pinned else None

    def pin(self) -> None:
        pass

    def enter(self, key: Key | None) -> None:
        self.rows.pinned = self.rows.pinned and self.rows.index > 0
        super().enter(key)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "only_changes" or self.live.service is not None

    def action_clear(self) -> None:
        self.live.history.clear()
        self.tick()

    def action_only_changes(self) -> None:
        self._only_changes = not self._only_changes
        self.tick()

    def tick(self) -> None:
        entries, rows = self.live.history.entries, self.rows
        state = (entries[0] if entries else None, self._only_changes, rows.width, rows.scroll_y)
        if state != self._drawn:
            self._drawn = state
            # A warning may be logged from another thread, so the entries are copied in one step.
            shown = [each for each in list(entries) if not (self._only_changes and each.what == "reconcile")]
            rows.show(shown)
            self._columns.hidden = {"HEALTH", "WHAT"} if rows.width < _CRAMPED else ()
            self._columns.fit(map(_cells, rows.visible_items()), rows.width, last_needs=32)
            self._heading.say(self._columns.heading())
            self._show_selected()

    @on(RowList.Chosen)
    def _open(self, event: RowList.Chosen) -> None:
        if event.item.key:
            self.post_message(self.Open("detail", event.item.key))

    def _show_selected(self) -> None:
        entry = self.rows.selected
        about = f"{entry.key.in_full}  " if entry and entry.key else ""
        self._preview.say(text((about, "bold"), entry.words) if entry else text())


def _cells(entry: Entry) -> list[Text]:
    style = _STYLES.get(entry.what, "")
    return [
        text((f"{entry.at.astimezone():%H:%M:%S}", "dim")),
        text((entry.what, style)),
        text(
            (f"{SYMBOLS[entry.health]} ", COLOURS[entry.health]) if entry.health else "  ",
            str(entry.key or ""),
        ),
        text((entry.health, COLOURS[entry.health])) if entry.health else text(),
        text((entry.words, "red" if entry.words.startswith("error") else style)),
    ]
