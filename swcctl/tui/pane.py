"""What the dashboard's views have in common."""

from rich.text import Text
from textual.containers import Vertical
from textual.message import Message
from textual.widgets import Static

from controllers.model.keys import Key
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
