"""Tables of objects and their health, worst first: those of one kind, and those of the controllers."""

from collections import Counter
from collections.abc import Collection, Hashable
from functools import partial

from rich.text import Text
from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding

from swcctl.diagnose.health import ObjectHealth
from swcctl.model.keys import ROOT, Key
from swcctl.model.kinds import Kind
from swcctl.model.verdicts import Health
from swcctl.render.listing import age
from swcctl.render.marks import COLOURS, SYMBOLS
from swcctl.render.terminal import badge, text
from swcctl.session.command_lines import CommandLines
from swcctl.tui.dialogs import Picker
from swcctl.tui.live import Live, Watched
from swcctl.tui.pane import Filter, Pane, Words
from swcctl.tui.rowlist import Columns, RowList
from swcctl.tui.sorted_rows import FIELDS, ORDERS, SortedRows

_HEADERS = ("HEALTH", "KIND", "WORKSPACE", "NAMESPACE", "NAME", "REASON", "AGE", "MESSAGE")
_CRAMPED = 110


class _Table(Pane):
    MIXES_KINDS = False
    BINDINGS = [
        Binding("o", "sort", "Sort", show=False, id="sort", tooltip="By the next column; O reverses"),
        Binding("O", "reverse", "Reverse the order", show=False, id="reverse"),
        Binding("W", "narrow('workspace')", "Narrow by workspace", show=False, id="by-workspace"),
        Binding("N", "narrow('namespace')", "Narrow by namespace", show=False, id="by-namespace"),
        Binding("H", "narrow('health')", "Narrow by health", show=False, id="by-health"),
    ]

    def __init__(self, live: Live, id: str) -> None:
        super().__init__(live, id)
        self.rows = RowList[ObjectHealth](
            lambda row: self._columns.line(self._cells(row)),
            lambda row: row.object.key,
            self._look,
            self._show_selected,
        )
        self.filter = self._filter = Filter("words, health=…, reason=…, !not")
        self._counts, self._heading, self._preview = Words("line"), Words("line heading"), Words("preview")
        self._table: Watched | None = None

    def watched(self) -> Watched:
        raise TypeError(f"{type(self).__name__} must define watched()")

    def why_empty(self, table: Watched) -> Text:
        raise TypeError(f"{type(self).__name__} must define why_empty()")

    def hidden_columns(self, table: Watched) -> set[str]:
        raise TypeError(f"{type(self).__name__} must define hidden_columns()")

    def compose(self) -> ComposeResult:
        yield from (self._counts, self._filter, self._heading, self.rows, self._preview)

    def enter(self, key: Key | None) -> None:
        table = self.watched()
        if table is not self._table:
            if self._table and self._table.kinds != table.kinds:
                self._filter.set("")
            self._table, self.sorted_rows = table, SortedRows(table.health_table, self._filter.value)
            self._columns = Columns(_HEADERS, rigid=["HEALTH"])
            self._drawn: object = None
            self._fitted: Collection[Hashable] = ()
            self.rows.reset()
        super().enter(key)

    @property
    def subject(self) -> Key | None:
        return self.rows.selected.object.key if self.rows.selected else None

    def tick(self) -> None:
        if (table := self._table) is None:
            return
        sorted_rows, rows = self.sorted_rows, self.rows
        if self._filter.value != sorted_rows.query:
            sorted_rows.arrange(self._filter.value, sorted_rows.order, descending=sorted_rows.descending)
        if not sorted_rows:
            nothing_matches = text(f"Nothing matches {sorted_rows.query}. Esc clears the filter.")
            rows.empty = nothing_matches if table.health_table.rows else self.why_empty(table)
        state = (sorted_rows.version, rows.width, rows.scroll_y, rows.empty, int(self.live.now().timestamp()))
        if state != self._drawn:
            self._drawn = state
            rows.show(sorted_rows, sorted_rows.position)
            self._columns.hidden = self.hidden_columns(table)
            visible = {self._look(row): row for row in rows.visible_items()}
            self._columns.fit(
                (self._cells(row) for look, row in visible.items() if look not in self._fitted), rows.width
            )
            self._fitted = visible.keys()
            self._heading.say(self._columns.heading(sorted_rows.order.upper()))
            self._counts.say(self._tally(table))
            self._show_selected()

    def action_sort(self) -> None:
        orders = [*ORDERS, *ORDERS]
        later = orders[orders.index(self.sorted_rows.order) + 1 :]
        self._sort_by(next(order for order in later if order.upper() not in self._columns.hidden))

    def action_reverse(self) -> None:
        self._sort_by(self.sorted_rows.order)

    def action_narrow(self, field: str) -> None:
        counts = Counter(filter(None, map(FIELDS[field], self.sorted_rows.every_row)))
        choices = {"": text(f"{counts.total():6}  ", ("all", "italic"))}
        choices |= {value: text(f"{counts[value]:6}  ", value) for value in sorted(counts)}
        self.app.push_screen(Picker(f"Narrow by {field}", choices), partial(self._narrow, field))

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

    def _narrow(self, field: str, value: str | None) -> None:
        if value is not None:
            others = [word for word in self._filter.value.split() if not word.startswith(f"{field}=")]
            self._filter.set(" ".join([*others, f"{field}={value}"] if value else others))

    def _sort_by(self, order: str) -> None:
        sorted_rows = self.sorted_rows
        sorted_rows.arrange(
            sorted_rows.query, order, descending=order == sorted_rows.order and not sorted_rows.descending
        )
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
        aside = f" ({key.namespace})" if key.namespace and self.MIXES_KINDS else ""
        name = text((key.name, "bold"), (aside, "dim"))
        place = (text(key.kind.name), text(key.workspace), text(key.namespace), name)
        return [
            badge(verdict.health),
            *place,
            text(verdict.reason),
            text(self._age(row)),
            text(verdict.summary),
        ]

    def _tally(self, table: Watched) -> Text:
        counts, total = self.sorted_rows.counts, len(table.health_table.rows)
        shown = f"{len(self.sorted_rows)} shown of {total}:" if self.sorted_rows.query else str(total)
        each = ((f"  {SYMBOLS[h]} {counts[h]} {h}", COLOURS[h]) for h in Health if counts[h])
        return text((f" {shown}", "bold"), *each)


class KindTable(_Table):
    BINDINGS = [
        Binding("l", "app.view('logs')", "Logs"),
        Binding("e", "app.view('events')", "Events"),
        Binding("x", "app.view('graph')", "Graph"),
    ]

    def __init__(self, live: Live, kind: Kind) -> None:
        super().__init__(live, "table")
        self.kind = kind

    @property
    def title(self) -> str:
        """The kind's plural, with the capitals of its name: ReplicaSets."""
        stem, plural = self.kind.name[:-1], self.kind.plural
        return stem + plural[len(stem) :] if plural.startswith(stem.lower()) else plural

    def watched(self) -> Watched:
        return self.live.watch_kind(self.kind)

    def hidden_columns(self, table: Watched) -> set[str]:
        hidden = {
            "KIND": True,
            "WORKSPACE": self.sorted_rows.workspaces <= {ROOT},
            "NAMESPACE": bool(table.namespace) or not self.kind.namespaced,
        }
        return {header for header in hidden if hidden[header]}

    def why_empty(self, table: Watched) -> Text:
        return why_none_of(table)


def why_none_of(table: Watched) -> Text:
    """Why the table of one kind has no rows."""
    (kind,), session = table.kinds, table.session
    parts = {part.state: part for its, _, part in table.health_table.cache.parts() if its == kind}
    where = f" in namespace {table.namespace}" if table.namespace else " in any namespace" * kind.namespaced
    if refused := parts.get("forbidden"):
        lines = [f"You may not list {kind.resource}{where.replace('any', 'every')}.", str(refused.error)]
        if kind.namespaced and not table.namespace:
            lines.insert(1, f"Try one namespace, as in  :{kind.plural} {session.home_namespace or 'NAME'}")
    elif not table.loaded or "unsynced" in parts:
        lines = [f"Loading {kind.plural} from {session.world.description}…"]
    elif parts.keys() == {"unserved"}:
        lines = [f"{kind.resource} is not served by {session.world.description}."]
    else:
        hint = " 0 shows every namespace." if table.namespace else ""
        lines = [f"There are no {kind.plural}{where}.{hint}"]
    return Text("\n\n").join(map(text, lines))


class Overview(_Table):
    MIXES_KINDS = True
    BINDINGS = [
        Binding("K", "narrow('kind')", "Narrow by kind", show=False, id="by-kind"),
        Binding("r", "app.reconcile", "Reconcile"),
        Binding("s", "app.suspend", "Suspend/resume"),
    ]

    def __init__(self, live: Live) -> None:
        super().__init__(live, "overview")

    def watched(self) -> Watched:
        return self.live.watch_controllers()

    def hidden_columns(self, table: Watched) -> set[str]:
        cramped = self.rows.width < _CRAMPED and self.sorted_rows.workspaces <= {ROOT}
        return {"NAMESPACE", "WORKSPACE"} if cramped else {"NAMESPACE"}

    def why_empty(self, table: Watched) -> Text:
        session = self.live.session
        states = {part.state for kind, _, part in table.health_table.cache.parts() if kind in session.kinds}
        if "forbidden" in states:
            words = "You may not list and watch these kinds. To see which verbs are missing:"
            command = CommandLines(session).swcctl("doctor")
        elif not table.loaded or "unsynced" in states:
            return text(f"Loading from {session.world.description}…")
        elif states == {"unserved"}:
            words = "This cluster serves none of the controllers' kinds. If it is a fresh one:"
            command = session.installing
        else:
            words = "No objects are selected. They appear here as they are created. To see other kinds, type:"
            command = ":pods"
        return Text("\n\n").join([text(words), text("    ", (command, "bold"))])
