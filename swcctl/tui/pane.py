"""What the dashboard's views have in common, and the base of those that follow one object."""

import time
from collections.abc import AsyncIterator, Callable, Hashable, Iterable
from contextlib import asynccontextmanager
from enum import Enum, auto
from functools import partial

from rich.text import Text
from textual import on
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.message import Message
from textual.widgets import Input, Static

from swcctl.model.errors import WorldError
from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.render.terminal import text
from swcctl.runtime.reads import Notification, Topic
from swcctl.runtime.store import Change
from swcctl.session.command_lines import CommandLines
from swcctl.session.session import Session
from swcctl.tui.live import Live, Watched
from swcctl.tui.rowlist import RowList
from swcctl.worlds.world import Changed, Deleted, Selection, WatchEvent


class Freshness(Enum):
    """How the last attempt to bring a view up to date has gone."""

    FRESH = auto()
    LOADING = auto()
    PARTIAL = auto()
    STALE = auto()


PATIENCE = 10.0


def is_overdue(began: float, took_before: float) -> bool:
    return time.monotonic() - began > PATIENCE + 2 * took_before


class Pane(Vertical):
    class Open(Message):
        """Asks for another view of an object."""

        def __init__(self, view: str, key: Key) -> None:
            super().__init__()
            self.view, self.key = view, key

    def __init__(self, live: Live, id: str) -> None:
        super().__init__(id=id)
        self.live = live
        self.filter: Filter | None = None

    @property
    def subject(self) -> Key | None:
        """The object that a key would act on."""
        return None

    @property
    def freshness(self) -> Freshness:
        """How fresh the view's own reads are. The header also checks the watches."""
        return Freshness.FRESH

    @property
    def fault(self) -> Hashable:
        """Which of the subject's faults is selected, if one is."""
        return None

    def subject_of(self, view: str) -> Key | None:
        """The object that another view would open on."""
        return self.subject

    def commands(self) -> list[str]:
        """The commands that the user can copy."""
        return [CommandLines(self.live.session).about("explain", self.subject)] if self.subject else []

    def enter(self, key: Key | None) -> None:
        """Called when the view is shown, with its object if it has one."""
        self.tick()
        self.take_focus()

    def take_focus(self) -> None:
        # At once, or the keys that were typed ahead would go to the view before.
        self.screen.set_focus(self.query("RowList, Page").first())

    def pin(self) -> None:
        """Keep the selection on its current object, because an action is about to use it."""
        for rows in self.query(RowList):
            rows.pinned = True

    def leave(self) -> None:
        """Called when the view is hidden."""

    def tick(self) -> None:
        """Called a few times a second while the view is shown."""

    def on_resize(self) -> None:
        if self.display:
            self.tick()

    @on(Input.Changed)
    def _filtered(self) -> None:
        if self.display:
            self.tick()

    def back_out(self) -> bool:
        """Clear the filter for Esc, and say whether there was one."""
        if not (self.filter and self.filter.display):
            return False
        self.filter.set("")
        self.take_focus()
        return True


class Line(Input):
    """A line to type in, whose keys take effect in the order in which they arrive.

    Textual queues keys for the widget that has the focus, so those that follow an Enter at once would be
    typed here too. The app therefore inserts this line's characters itself.
    """

    BINDINGS = [Binding("backspace", "delete_left", show=False, priority=True)]

    def __init__(self, placeholder: str) -> None:
        super().__init__(placeholder=placeholder, compact=True, select_on_focus=False)


class Filter(Line):
    """The line that `/` opens. It is hidden while it is empty and not being typed in."""

    BINDINGS = [Binding("enter", "finish", "Done", priority=True)]

    def __init__(self, placeholder: str) -> None:
        super().__init__(placeholder)
        self.display = False

    def open(self) -> None:
        self.display = True
        self.screen.set_focus(self)  # At once, or quick typing would be taken for keys.

    def action_finish(self) -> None:
        self.display, pane = bool(self.value), self.query_ancestor(Pane)
        pane.tick()
        pane.take_focus()

    def set(self, words: str) -> None:
        self.value, self.display = words, bool(words)

    def passes(self, line: str) -> bool:
        """Whether `line` has every word, and none that follows a `!`."""
        words, line = self.value.lower().split(), line.lower()
        return all((word.removeprefix("!") in line) != (word[0] == "!") for word in words if word != "!")


class Page(VerticalScroll):
    BINDINGS = [
        Binding("j", "scroll_down", show=False),
        Binding("k", "scroll_up", show=False),
        Binding("g", "scroll_home", show=False),
        Binding("G", "scroll_end", show=False),
    ]


class Words(Static):
    """Shows Rich Text alone, so nothing is read as markup, and redraws only when that changes."""

    def __init__(self, classes: str = "") -> None:
        super().__init__(markup=False, classes=classes)
        self._said = Text()

    def say(self, words: Text) -> None:
        if words != self._said:
            self._said = words
            # Laying out the screen again costs far more than a repaint.
            height = self.styles.height
            self.update(words, layout=height is None or height.is_auto)


class Paragraphs(Words):
    """A line that is too long goes on beneath its own start, so that an outline keeps its shape."""

    def __init__(self) -> None:
        super().__init__()
        self._whole = Text()

    def say(self, words: Text) -> None:
        self._whole, width, lines = words, self.size.width or 1000, list[Text]()
        for line in words.split(allow_blank=True):
            indent = min(len(line.plain) - len(line.plain.lstrip(" •└─")), width // 2)
            first, *rest = line[indent:].wrap(self.app.console, width - indent)
            lines += [line[:indent] + first, *(Text(" " * indent) + each for each in rest)]
        super().say(Text("\n").join(lines))

    def on_resize(self) -> None:
        self.say(self._whole)


class ErrorLine(Words):
    """Why a view could not be brought up to date. It takes no room while there is nothing to say."""

    def __init__(self) -> None:
        super().__init__("trouble")
        self.display = False

    def tell(self, error: Exception | None) -> None:
        self.say(text(("Retrying. ", "bold"), str(error)) if error else text())
        self.display = error is not None


_SHORTEST = 0.5
_REST = 4
"""Between two drawings, a view waits at least this many times as long as the last one took."""


class FollowingPane(Pane):
    """A view that is redrawn when its object changes, and every few seconds for what no watch reports."""

    EVERY = 5.0

    def __init__(self, live: Live, id: str) -> None:
        super().__init__(live, id)
        self.key: Key | None = None
        self.trouble = ErrorLine()
        self._topics: set[Topic] = set()
        self._changed, self._drawing, self._drawn_at, self._took = False, False, 0.0, 0.0
        self._began_at, self._has_drawn = 0.0, False
        self._unsubscribe: Callable[[], None] = lambda: None

    @property
    def subject(self) -> Key | None:
        return self.key

    @property
    def freshness(self) -> Freshness:
        if self.trouble.display or (self._drawing and is_overdue(self._began_at, self._took)):
            return Freshness.STALE
        return Freshness.FRESH if self._has_drawn else Freshness.LOADING

    async def draw(self, key: Key) -> Iterable[Topic]:
        """Draw the object, and return what was read. It may raise WorldError."""
        raise TypeError(f"{type(self).__name__} must define draw()")

    def watching(self, key: Key) -> Watched | None:
        """The controllers' table, if it holds the object and so all that the object reads."""
        table = self.live.controllers
        return table if table and key in table.health_table.rows else None

    @asynccontextmanager
    async def reading(self, key: Key) -> AsyncIterator[tuple[Session, Object | None]]:
        """The object as it is now, with a session in which to read what it links to."""
        if table := self.watching(key):
            yield table.session, table.health_table.cache.peek(key)
            return
        async with self.live.session.afresh() as fresh:
            await fresh.engine.cache.load(_only(key))
            yield fresh, fresh.engine.cache.peek(key)

    def enter(self, key: Key | None) -> None:
        self.key, self._topics, self._has_drawn = key, set(), False
        self.trouble.tell(None)
        if table := self.live.controllers:
            table.health_table.cache.subscribe(self._on_notification)
            self._unsubscribe = partial(table.health_table.cache.unsubscribe, self._on_notification)
        if key and not self.watching(key):
            watch = partial(self.live.session.world.watch, _only(key), self._on_event)
            self.run_worker(watch, group="watch", exclusive=True)  # type: ignore[arg-type]
        self.redraw_now()
        super().enter(key)

    def leave(self) -> None:
        self.workers.cancel_node(self)
        self._unsubscribe()
        self.key, self._unsubscribe = None, lambda: None

    def tick(self) -> None:
        rest = max(_SHORTEST if self._changed else self.EVERY, _REST * self._took)
        if not self._drawing and time.monotonic() - self._drawn_at > rest:
            self.redraw_now()

    def redraw_now(self) -> None:
        if self.key:
            self._changed, self._drawing, self._began_at = False, True, time.monotonic()
            self.run_worker(partial(self._draw, self.key), group="draw", exclusive=True)  # type: ignore[arg-type]

    def redraw_soon(self) -> None:
        self._changed = True

    async def _draw(self, key: Key) -> None:
        try:
            self._topics = {key, *await self.draw(key)}
        except WorldError as error:
            self.trouble.tell(error)
            self._took = 0
        else:
            self.trouble.tell(None)
            self._took, self._has_drawn = time.monotonic() - self._began_at, True
        self._drawing, self._drawn_at = False, time.monotonic()
        self.tick()

    def _on_event(self, event: WatchEvent) -> None:
        if isinstance(event, Changed | Deleted):
            self._changed = True

    def _on_notification(self, notification: Notification) -> None:
        # Until the first drawing is done, what it depends on is not known.
        touched = (
            {notification.key, *notification.queries} if isinstance(notification, Change) else {notification}
        )
        if not self._topics or not self._topics.isdisjoint(touched):
            self._changed = True


def _only(key: Key) -> Selection:
    return Selection(key.kind, key.workspace, key.namespace or None, name=key.name)
