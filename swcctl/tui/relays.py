"""Each RelayStatus, with its relay's cursor and rate, sampled once a second."""

import time
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding

from swcctl.controllers.relaystatus.observation import RelayObservation
from swcctl.controllers.relaystatus.types import RELAY_STATUS
from swcctl.diagnose.health import ObjectHealth
from swcctl.model.errors import Pending
from swcctl.model.keys import ROOT, Key
from swcctl.model.times import format_age
from swcctl.render.listing import age
from swcctl.render.terminal import badge, text
from swcctl.runtime.engine import Waiting
from swcctl.runtime.reads import Subject
from swcctl.tui.live import Live, Watched
from swcctl.tui.pane import Pane, Words
from swcctl.tui.rowlist import Columns, RowList
from swcctl.tui.sorted_rows import SortedRows

_REMEMBERED = 60
_QUIET = 3


@dataclass
class RelaySample:
    url: str
    state: str = "not followed"
    flowing: bool = False
    """Whether `cursor` is the relay's newest, and not only the last that is known."""
    cursor: int = 0
    last_event_at: str = ""
    rates: deque[float] = field(default_factory=lambda: deque(maxlen=_REMEMBERED))
    _heard_at: float = 0
    _counted: tuple[int, float] | None = None

    def take(self, seen: RelayObservation) -> None:
        self.cursor, self.last_event_at = seen.cursor or self.cursor, seen.last_event_at or self.last_event_at
        problem = seen.error or seen.stream_error
        self.flowing = bool(seen.cursor) and not problem
        self.state = "streaming" if self.flowing else f"no stream: {problem}" if problem else "no events yet"
        now = time.monotonic()
        # The frames of a first replay are old, and no measure of the rate.
        if self._counted:
            self.rates.append(max(seen.events - self._counted[0], 0) / (now - self._counted[1]))
        if self._counted is None or seen.events != self._counted[0]:
            self._heard_at = now
        # A relay that hangs looks like a quiet one until a ping goes unanswered.
        if self.flowing and now - self._heard_at > _QUIET:
            self.state = f"quiet for {format_age(now - self._heard_at)}"
        self._counted = (seen.events, now) if self.flowing or self._counted else None


class RelaySampler:
    """Samples relays. If the controller runs elsewhere, only those on the screen are followed."""

    def __init__(self, live: Live, table: Watched) -> None:
        self._live = live
        self._reconciler = table.session.engine.reconcilers[RELAY_STATUS]
        self._by_url: dict[str, RelaySample] = {}
        self.of: dict[Key, RelaySample] = {}

    def sample(self, rows: Iterable[ObjectHealth]) -> None:
        before, self._by_url, self.of = self._by_url, {}, {}
        for row in rows:
            url, recorded = self._subject(row)
            if url and url not in self._by_url:
                self._by_url[url] = before.pop(url) if url in before else RelaySample(url)
                self._observe(self._by_url[url], row, recorded)
            self.of[row.object.key] = self._by_url[url] if url else RelaySample("", "no URL")
        source = self._reconciler.source
        if source and not self._live.service:
            for url in before:
                source.release(url)

    def _subject(self, row: ObjectHealth) -> tuple[str, bool]:
        trace = self._reconciler.decide_offline(row.object)
        for read in () if isinstance(trace, Waiting) else trace.reads:
            if isinstance(read.topic, Subject):
                return read.topic.name, read.observation is not None
        return "", False

    def _observe(self, sample: RelaySample, row: ObjectHealth, recorded: bool) -> None:
        source, settings = self._reconciler.source, self._reconciler.settings
        # A manager releases what it follows, and could not release what the dashboard had started.
        unread = self._live.service and (row.managed_by or row.object.paused)
        if recorded or unread or not source or settings.relay_source != "stream":
            sample.flowing, sample.state = False, "recorded" if recorded else "not followed"
            return
        stored = row.object.status().get("cursor")
        try:
            if seen := source.observe(sample.url, stored if isinstance(stored, int) else 0):
                sample.take(seen)
        except Pending:
            sample.state = "connecting"


_HEADERS = ("HEALTH", "NAME", "CURSOR", "EVENTS/S", "LAST", "STREAM", "URL")
_RIGID = ("HEALTH", "CURSOR", "EVENTS/S")
_BARS = "▁▂▃▄▅▆▇█"
_UNSAMPLED = RelaySample("", "…")


class Relays(Pane):
    BINDINGS = [Binding("r", "app.reconcile", "Reconcile"), Binding("s", "app.suspend", "Suspend/resume")]

    def __init__(self, live: Live) -> None:
        super().__init__(live, "relays")
        self._table: Watched | None = None
        self.rows = RowList[ObjectHealth](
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
        if self.live.controllers:
            self._follow(self.live.controllers)
        self.set_interval(1, self._sample)

    @property
    def subject(self) -> Key | None:
        return self.rows.selected.object.key if self.rows.selected else None

    def enter(self, key: Key | None) -> None:
        self._in_sight = True
        self._follow(self.live.watch_controllers())
        if not self._sampler.of:
            self._sample()
        super().enter(key)

    def leave(self) -> None:
        self._in_sight = False
        if not self.live.service:
            self._sampler.sample(())

    def tick(self) -> None:
        if self._table is None:
            return
        if self._room != self.rows.width:
            # The sparkline's length follows the room, so the columns start again.
            self._room, self._columns = self.rows.width, Columns(_HEADERS, _RIGID)
        self.rows.show(self._sorted_rows, self._sorted_rows.position)
        self._columns.fit(map(self._cells, self.rows.visible_items()), self.rows.width)
        self._heading.say(self._columns.heading())
        self._show_selected()

    def _follow(self, table: Watched) -> None:
        if table is not self._table:
            self._table, self._sampler = table, RelaySampler(self.live, table)
            self._sorted_rows = SortedRows(table.health_table, "kind=relaystatus", "name")

    def _sample(self) -> None:
        if self._in_sight or self.live.service:
            self.rows.show(self._sorted_rows, self._sorted_rows.position)
            self._sampler.sample(self.rows.visible_items())

    @on(RowList.Chosen)
    def _open(self, event: RowList.Chosen) -> None:
        self.post_message(self.Open("detail", event.item.object.key))

    def _show_selected(self) -> None:
        row = self.rows.selected
        sample = self._sampler.of.get(row.object.key) if row else None
        words = (
            f"{sample.url}, from here: {sample.state}"
            if sample and sample.url
            else row.verdict.message
            if row
            else ""
        )
        self._preview.say(text((row.object.key.in_full, "bold"), "  ", words) if row else text())

    def _cells(self, row: ObjectHealth) -> list[Text]:
        key, status = row.object.key, row.object.status()
        sample = self._sampler.of.get(key, _UNSAMPLED)
        stored = status.get("cursor")
        known = sample.cursor or (stored if isinstance(stored, int) else 0)
        cursor = (
            text(f"{known:,}") if sample.flowing else text((f"{known:,} stale", "yellow") if known else "-")
        )
        last = age(sample.last_event_at or str(status.get("lastEventAt", "")), self.live.now()) or "-"
        span = max(8, min(self._room - 120, 60))
        rates = list(sample.rates)[-span:]
        rate = text(f"{rates[-1]:5.0f} ", (sparkline(rates), "cyan")) if rates else text("    -")
        rate.truncate(span + 6, pad=True)
        name = text((key.name, "bold"), (f" ({key.workspace})" if key.workspace != ROOT else "", "dim"))
        stream = text((sample.state, "green" if sample.state == "streaming" else ""))
        return [badge(row.verdict.health), name, cursor, rate, text(last), stream, text(sample.url)]


def sparkline(values: Sequence[float]) -> str:
    top = max(values) or 1
    return "".join(_BARS[round(value / top * (len(_BARS) - 1))] for value in values)
