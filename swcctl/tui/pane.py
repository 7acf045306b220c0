"""What the dashboard's views have in common, and the base of those that follow one object."""

import time
from collections.abc import Iterable
from functools import partial

from rich.text import Text
from textual.containers import Vertical
from textual.message import Message
from textual.widgets import Static

from swcctl.model.keys import Key
from swcctl.runtime.reads import Notification, Topic
from swcctl.runtime.store import Change
from swcctl.tui.live import Live
from swcctl.tui.rowlist import RowList


class Pane(Vertical):
    class Open(Message):
        """Asks for another view of an object."""

        def __init__(self, view: str, key: Key) -> None:
            super().__init__()
            self.view, self.key = view, key

    def __init__(self, live: Live, id: str) -> None:
        super().__init__(id=id)
        self.live = live

    @property
    def subject(self) -> Key | None:
        """The object that a key would act on."""
        return None

    def enter(self, key: Key | None) -> None:
        """It has come into sight, about this object if it shows one."""
        self.tick()
        # At once, or the keys that were typed ahead would go to the view before.
        self.screen.set_focus(self.query("RowList, VerticalScroll").first())

    def pin(self) -> None:
        """Something is about to be done to the selection, which from now on stays on its object."""
        for rows in self.query(RowList):
            rows.pinned = True

    def leave(self) -> None:
        """It has gone out of sight."""

    def tick(self) -> None:
        """Called a few times a second while it is in sight."""

    def on_resize(self) -> None:
        if self.display:
            self.tick()

    def back_out(self) -> bool:
        """Undo something of its own for Esc, and say whether there was anything."""
        return False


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


_SHORTEST, _LONGEST = 0.5, 5.0
"""Seconds between two drawings. Events and ages change with no watch to say so."""


class FollowingPane(Pane):
    def __init__(self, live: Live, id: str) -> None:
        super().__init__(live, id)
        self.key: Key | None = None
        self._topics: set[Topic] = set()
        self._changed, self._drawn_at = False, 0.0
        live.health_table.cache.subscribe(self._on_notification)

    async def draw(self, key: Key) -> Iterable[Topic]:
        """Returns what was read."""
        raise TypeError(f"{type(self).__name__} must define draw()")

    def enter(self, key: Key | None) -> None:
        self.workers.cancel_group(self, "draw")
        self.key, self._topics, self._drawn_at = key, set(), 0.0
        super().enter(key)

    def tick(self) -> None:
        waited = time.monotonic() - self._drawn_at
        busy = self._drawn_at and any(each.node is self and each.is_running for each in self.workers)
        if self.key and not busy and waited > (_SHORTEST if self._changed else _LONGEST):
            self._changed, self._drawn_at = False, time.monotonic()
            self.run_worker(partial(self._draw, self.key), group="draw", exclusive=True)  # type: ignore[arg-type]

    def redraw_soon(self) -> None:
        self._changed = True

    async def _draw(self, key: Key) -> None:
        self._topics = {key, *await self.draw(key)}

    def _on_notification(self, notification: Notification) -> None:
        # Until the first drawing is done, what it depends on is not known.
        touched = (
            {notification.key, *notification.queries} if isinstance(notification, Change) else {notification}
        )
        if not self._topics or not self._topics.isdisjoint(touched):
            self._changed = True
