"""Every object of the controllers, worst first."""

from collections import Counter
from collections.abc import Collection, Hashable
from functools import partial

from rich.text import Text
from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Input

from swcctl.diagnose.health import ObjectHealth
from swcctl.model.keys import ROOT, Key
from swcctl.model.verdicts import Health
from swcctl.render.listing import age
from swcctl.render.marks import COLOURS, SYMBOLS
from swcctl.render.terminal import badge, text
from swcctl.tui.dialogs import Picker
from swcctl.tui.header import why_empty
from swcctl.tui.live import Live
from swcctl.tui.pane import Pane, Words
from swcctl.tui.rowlist import Columns, RowList
from swcctl.tui.sorted_rows import FIELDS, ORDERS, SortedRows

_HEADERS = ("HEALTH", "KIND", "WORKSPACE", "NAME", "REASON", "AGE", "MESSAGE")
_CRAMPED = 110


class Overview(Pane):
    BINDINGS = [
        Binding("o", "sort", "Sort", show=False, id="sort", tooltip="By the next column; O reverses"),
        Binding("O", "reverse", "Reverse the order", show=False, id="reverse"),
        Binding("K", "narrow('kind')", "Narrow by kind", show=False, id="by-kind"),
        Binding("W", "narrow('workspace')", "Narrow by workspace", show=False, id="by-workspace"),
        Binding("N", "narrow('namespace')", "Narrow by namespace", show=False, id="by-namespace"),
        Binding("H", "narrow('health')", "Narrow by health", show=False, id="by-health"),
    ]

    def __init__(self, live: Live) -> None:
        super().__init__(live, "overview")
        self.sorted_rows = SortedRows(live.health_table)
        self.rows = RowList[ObjectHealth](
            lambda row: self._columns.line(self._cells(row)),
            lambda row: row.object.key,
            self._look,
            self._show_selected,
        )
        self._columns = Columns(_HEADERS, rigid=["HEALTH"])
        self._counts, self._heading, self._preview = Words("line"), Words("line heading"), Words("preview")
        self._filter = Input(placeholder="words, kind=…, health=…, !not", compact=True, select_on_focus=False)
        self._drawn: object = None
        self._fitted: Collection[Hashable] = ()

    def compose(self) -> ComposeResult:
        self._filter.display = False
        yield from (self._counts, self._filter, self._heading, self.rows, self._preview)

    @property
    def subject(self) -> Key | None:
        return self.rows.selected.object.key if self.rows.selected else None

    def tick(self) -> None:
        sorted_rows, rows = self.sorted_rows, self.rows
        if not sorted_rows:
            nothing_matches = text(f"Nothing matches {sorted_rows.query}. Esc clears the filter.")
            rows.empty = nothing_matches if self.live.health_table.rows else why_empty(self.live)
        state = (sorted_rows.version, rows.width, rows.scroll_y, rows.empty, int(self.live.now().timestamp()))
        if state != self._drawn:
            self._drawn = state
            rows.show(sorted_rows, sorted_rows.position)
            cramped = rows.width < _CRAMPED and sorted_rows.workspaces <= {ROOT}
            self._columns.hidden = {"WORKSPACE"} if cramped else set()
            visible = {self._look(row): row for row in rows.visible_items()}
            self._columns.fit(
                (self._cells(row) for look, row in visible.items() if look not in self._fitted), rows.width
            )
            self._fitted = visible.keys()
            self._heading.say(self._columns.heading(sorted_rows.order.upper()))
            self._counts.say(self._tally())
            self._show_selected()

    def back_out(self) -> bool:
        had_filter = bool(self._filter.display)
        self._filter.value, self._filter.display = "", False
        self._arrange(query="")
        self.screen.set_focus(self.rows)
        return had_filter

    def start_filtering(self) -> None:
        self._filter.display = True
        self.screen.set_focus(self._filter)  # At once, or quick typing would be taken for keys.

    def action_sort(self) -> None:
        orders = list(ORDERS)
        self._sort_by(orders[(orders.index(self.sorted_rows.order) + 1) % len(orders)])

    def action_reverse(self) -> None:
        self._sort_by(self.sorted_rows.order)

    def action_narrow(self, field: str) -> None:
        counts = Counter(filter(None, map(FIELDS[field], self.live.health_table.rows.values())))
        self.app.push_screen(Picker(f"Narrow by {field}", counts), partial(self.narrow, field))

    @on(Input.Changed)
    def _filtered(self) -> None:
        self._arrange(query=self._filter.value)

    @on(Input.Submitted)
    def _done_filtering(self) -> None:
        self._filter.display = bool(self._filter.value)
        self.screen.set_focus(self.rows)

    @on(RowList.Chosen)
    def _open(self, event: RowList.Chosen) -> None:
        self.post_message(self.Open("detail", event.item.object.key))

    def _show_selected(self) -> None:
        row = self.rows.selected
        writer = f"  (written by {row.managed_by})" if row and row.managed_by else ""
        self._preview.say(
            text((row.object.key.in_full, "bold"), "  ", row.verdict.message, (writer, "dim"))
            if row
            else text()
        )

    def on_click(self, event: events.Click) -> None:
        order = self._columns.header_at(event.screen_x - 1).lower()
        if self._heading.region.contains_point(event.screen_offset) and order in ORDERS:
            self._sort_by(order)

    def narrow(self, field: str, value: str | None) -> None:
        if value is not None:
            others = [word for word in self._filter.value.split() if not word.startswith(f"{field}=")]
            self._filter.value = " ".join([*others, f"{field}={value}"] if value else others)
            self._filter.display = bool(self._filter.value)

    def _sort_by(self, order: str) -> None:
        sorted_rows = self.sorted_rows
        sorted_rows.arrange(
            sorted_rows.query, order, descending=order == sorted_rows.order and not sorted_rows.descending
        )
        self.tick()

    def _arrange(self, query: str) -> None:
        if query != self.sorted_rows.query:
            self.sorted_rows.arrange(query, self.sorted_rows.order, descending=self.sorted_rows.descending)
            self.tick()

    def _age(self, row: ObjectHealth) -> str:
        return age(row.object.meta.creation_timestamp, self.live.now()) or "-"

    def _look(self, row: ObjectHealth) -> Hashable:
        verdict = row.verdict
        return (
            row.object.key,
            verdict.health,
            verdict.reason,
            verdict.summary,
            self._age(row),
            self._columns.layout,
        )

    def _cells(self, row: ObjectHealth) -> list[Text]:
        key, verdict = row.object.key, row.verdict
        name = text((key.name, "bold"), (f" ({key.namespace})" if key.namespace else "", "dim"))
        place = (text(key.kind.name), text(key.workspace), name)
        return [
            badge(verdict.health),
            *place,
            text(verdict.reason),
            text(self._age(row)),
            text(verdict.summary),
        ]

    def _tally(self) -> Text:
        counts, total = self.sorted_rows.counts, len(self.live.health_table.rows)
        shown = f"{len(self.sorted_rows)} shown of {total}:" if self.sorted_rows.query else str(total)
        each = ((f"  {SYMBOLS[h]} {counts[h]} {h}", COLOURS[h]) for h in Health if counts[h])
        return text((f" {shown}", "bold"), *each)
