"""Events, newest first: those of one object, and all those of a namespace."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.containers import Vertical

from swcctl.diagnose.evidence.events import Event, among
from swcctl.diagnose.health import ObjectHealth
from swcctl.model.keys import Key
from swcctl.model.kinds import guess_kind
from swcctl.model.objects import Meta, Object, Shape, Undecodable
from swcctl.model.times import format_age
from swcctl.render.terminal import text
from swcctl.runtime.reads import Topic
from swcctl.tui.destinations import Directory
from swcctl.tui.live import Live, Watched
from swcctl.tui.pane import Filter, FollowingPane, Pane, Words
from swcctl.tui.rowlist import Columns, RowList
from swcctl.tui.tables import why_none_of
from swcctl.worlds.events import CORE_EVENT, events_about

_HEADERS = ("LAST", "TYPE", "REASON", "OBJECT", "COUNT", "MESSAGE")
_CRAMPED = 110


class _EventList(Vertical):
    def __init__(self, live: Live, *, of_many: bool) -> None:
        super().__init__()
        self.rows = RowList[Event](
            lambda event: self._columns.line(self._cells(event)),
            lambda event: event.source.key,
            moved=self._show_selected,
            opens=of_many,
        )
        self.filter = Filter("words such as warning, !not")
        self._live, self._of_many = live, of_many
        self._heading, self._preview = Words("line heading"), Words("preview tall")
        self._columns = Columns(_HEADERS, rigid=["LAST", "TYPE", "COUNT"])
        self._shown_for: tuple[Sequence[Event], str] = ((), "")

    def compose(self) -> ComposeResult:
        yield from (self.filter, self._heading, self.rows, self._preview)

    def show(self, events: Sequence[Event], why_none: Text) -> None:
        rows = self.rows
        rows.empty = text("Nothing matches. Esc clears the filter.") if events else why_none
        if not events or events is not self._shown_for[0] or self.filter.value != self._shown_for[1]:
            self._shown_for = events, self.filter.value
            passes = self.filter.passes
            rows.show([e for e in events if passes(f"{e.type} {e.reason} {e.about.in_full} {e.message}")])
        self._columns.hidden = ["OBJECT"] if not self._of_many else ["COUNT"] if rows.width < _CRAMPED else ()
        self._columns.fit(map(self._cells, rows.visible_items()), rows.width, last_needs=24)
        self._heading.say(self._columns.heading())
        rows.refresh()  # The ages move on.
        self._show_selected()

    def _show_selected(self) -> None:
        event = self.rows.selected
        lead = event and (event.about.in_full if self._of_many else event.reason)
        self._preview.say(text((lead, "bold"), "  ", event.message) if event and lead else text())

    def _cells(self, event: Event) -> list[Text]:
        style = "yellow" if event.type == "Warning" else ""
        return [
            text(format_age((self._live.now() - event.at).total_seconds())),
            text((event.type, style)),
            text((event.reason, style)),
            text(str(event.about)),
            text(str(event.times)),
            text(event.message),
        ]


class ObjectEvents(FollowingPane):
    EVERY = 2.0

    def __init__(self, live: Live) -> None:
        super().__init__(live, "events")
        self._title, self._list = Words("line"), _EventList(live, of_many=False)
        self.filter = self._list.filter
        self._events: list[Event] = []
        self._why_none = ""

    def compose(self) -> ComposeResult:
        yield from (self.trouble, self._title, self._list)

    def enter(self, key: Key | None) -> None:
        self._title.say(text(" Events of ", (key.in_full if key else "", "bold")))
        self._events, self._why_none = [], "Reading…"
        self._list.filter.set("")
        self._list.rows.reset()
        super().enter(key)

    def tick(self) -> None:
        self._list.show(self._events, text("" if self.trouble.display else self._why_none))
        super().tick()

    async def draw(self, key: Key) -> Iterable[Topic]:
        """Load the object's Events. Unlike `recent_events`, it reports a refusal."""
        world = self.live.session.world
        if obj := await world.get(key):
            self._events = among(obj, await events_about(world, key))[::-1]
            self._why_none = "It has no Events. A cluster keeps them for about an hour."
        else:
            self._events, self._why_none = [], "It does not exist."
        return ()


class _Involved(Shape, frozen=True):
    api_version: str = "v1"
    kind: str = ""
    name: str = ""
    namespace: str = ""


class _About(Shape, frozen=True):
    involved_object: _Involved = _Involved()


class EventTable(Pane):
    """The table of Events. It replaces the usual table of a kind, since an Event has no health."""

    def __init__(self, live: Live, directory: Directory) -> None:
        super().__init__(live, "event-table")
        self._directory, self._list = directory, _EventList(live, of_many=True)
        self.filter = self._list.filter
        self._table: Watched | None = None
        self._by_source: dict[Key, Event] = {}
        self._newest_first: list[Event] | None = None

    def compose(self) -> ComposeResult:
        yield self._list

    @property
    def subject(self) -> Key | None:
        return self._list.rows.selected.about if self._list.rows.selected else None

    def enter(self, key: Key | None) -> None:
        table = self.live.watch_kind(CORE_EVENT)
        if table is not self._table:
            self._table, self._by_source, self._newest_first = table, {}, None
            self._list.rows.reset()
            table.health_table.listeners.append(self._on_change)
        super().enter(key)

    def tick(self) -> None:
        if self._newest_first is None:
            self._newest_first = sorted(self._by_source.values(), key=lambda event: event.at, reverse=True)
        if self._table:
            self._list.show(self._newest_first, why_none_of(self._table))

    @on(RowList.Chosen)
    def _open(self, event: RowList.Chosen) -> None:
        self.post_message(self.Open("detail", event.item.about))

    def _on_change(self, before: ObjectHealth | None, after: ObjectHealth | None) -> None:
        self._newest_first = None
        if before:
            self._by_source.pop(before.object.key, None)
        if after:
            with suppress(Undecodable):
                for event in among(self._involved(after.object), [after.object]):
                    self._by_source[after.object.key] = event

    def _involved(self, event: Object) -> Object:
        """A stub of the Event's involved object."""
        about, kinds = event.read(_About).involved_object, self._directory.kinds
        kind = guess_kind(about.api_version, about.kind, namespaced=bool(about.namespace))
        kind = kinds[kinds.index(kind)] if kind in kinds else kind
        key = Key(kind, about.name, event.key.workspace, about.namespace if kind.namespaced else "")
        return Object(key, Meta(), b'{"metadata": {}}')
