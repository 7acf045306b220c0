"""Each RelayStatus, with its relay's cursor as it moves."""

from collections.abc import Sequence

from rich.text import Text
from textual import on
from textual.app import ComposeResult

from controllers.explain.standing import Standing
from controllers.model.keys import ROOT, Key
from swcctl.render.listing import age
from swcctl.render.terminal import badge, text
from swcctl.tui.columns import Columns
from swcctl.tui.live import Live
from swcctl.tui.pane import Pane, Words
from swcctl.tui.pulse import Pulse, Pulses
from swcctl.tui.roster import Roster
from swcctl.tui.rowlist import RowList

_HEADERS = ("HEALTH", "NAME", "CURSOR", "EVENTS/S", "LAST", "STREAM", "URL")
_RIGID = ("HEALTH", "CURSOR", "EVENTS/S")
_BARS = "▁▂▃▄▅▆▇█"
_UNSAMPLED = Pulse("", "…")


class Relays(Pane):
    def __init__(self, live: Live) -> None:
        super().__init__(live, "relays")
        self._roster, self._pulses = Roster(live.board, "kind=relaystatus", "name"), Pulses(live)
        self.rows = RowList[Standing](
            lambda row: self._columns.line(self._cells(row)),
            lambda row: row.object.key,
            moved=self._show_selected,
        )
        self.rows.empty = text(
            "There is no RelayStatus. Create one that names a Relay or a URL, and it appears here."
        )
        self._heading, self._preview = Words("line heading"), Words("preview")
        self._columns, self._room, self._in_sight = Columns(_HEADERS, _RIGID), -1, False

    def compose(self) -> ComposeResult:
        yield from (self._heading, self.rows, self._preview)

    def on_mount(self) -> None:
        self.set_interval(1, self._sample)

    @property
    def subject(self) -> Key | None:
        return self.rows.selected.object.key if self.rows.selected else None

    def enter(self, key: Key | None) -> None:
        self._in_sight = True
        if not self._pulses.of:
            self._sample()
        super().enter(key)

    def leave(self) -> None:
        self._in_sight = False

    def tick(self) -> None:
        if self._room != self.rows.width:
            # The sparkline's length follows the room, so the columns start again.
            self._room, self._columns = self.rows.width, Columns(_HEADERS, _RIGID)
        self.rows.show(self._roster, self._roster.position)
        self._columns.fit(map(self._cells, self.rows.visible_items()), self.rows.width)
        self._heading.say(self._columns.heading())
        self._show_selected()

    def _sample(self) -> None:
        self.rows.show(self._roster, self._roster.position)
        self._pulses.sample(self.rows.visible_items() if self._in_sight or self.live.service else ())

    @on(RowList.Chosen)
    def _open(self, event: RowList.Chosen) -> None:
        self.post_message(self.Open("detail", event.item.object.key))

    def _show_selected(self) -> None:
        row = self.rows.selected
        pulse = self._pulses.of.get(row.object.key) if row else None
        words = (
            f"{pulse.url}, from here: {pulse.state}"
            if pulse and pulse.url
            else row.verdict.message
            if row
            else ""
        )
        self._preview.say(text((row.object.key.in_full, "bold"), "  ", words) if row else text())

    def _cells(self, row: Standing) -> list[Text]:
        key, status = row.object.key, row.object.status()
        pulse = self._pulses.of.get(key, _UNSAMPLED)
        stored = status.get("cursor")
        known = pulse.cursor or (stored if isinstance(stored, int) else 0)
        cursor = (
            text(f"{known:,}") if pulse.flowing else text((f"{known:,} stale", "yellow") if known else "-")
        )
        last = age(pulse.last_event_at or str(status.get("lastEventAt", "")), self.live.now()) or "-"
        span = max(8, min(self._room - 120, 60))
        rates = list(pulse.rates)[-span:]
        rate = text(f"{rates[-1]:5.0f} ", (sparkline(rates), "cyan")) if rates else text("    -")
        rate.truncate(span + 6, pad=True)
        name = text((key.name, "bold"), (f" ({key.workspace})" if key.workspace != ROOT else "", "dim"))
        stream = text((pulse.state, "green" if pulse.state == "streaming" else ""))
        return [badge(row.verdict.health), name, cursor, rate, text(last), stream, text(pulse.url)]


def sparkline(values: Sequence[float]) -> str:
    top = max(values) or 1
    return "".join(_BARS[round(value / top * (len(_BARS) - 1))] for value in values)
