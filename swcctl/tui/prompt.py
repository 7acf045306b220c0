"""The line that `:` opens, with the ways to finish what is typed listed beneath it."""

from collections.abc import Callable

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.widget import Widget
from textual.widgets import Input, Label

from swcctl.model.errors import InputError
from swcctl.render.terminal import text
from swcctl.tui.destinations import CHOOSE_NAMESPACE, Destination, Directory, Offer
from swcctl.tui.live import Live
from swcctl.tui.pane import Line
from swcctl.tui.rowlist import RowList

_MOST_VISIBLE = 8


class Prompt(Vertical):
    BINDINGS = [
        Binding("enter", "enter", "Go", priority=True),
        Binding("tab", "complete", "Complete", priority=True),
        Binding("down", "move(1)", "Choose", key_display="↑↓", priority=True),
        Binding("up", "move(-1)", show=False, priority=True),
        Binding("escape", "close", "Cancel", priority=True),
    ]

    def __init__(self, live: Live, directory: Directory, go: Callable[[Destination], None]) -> None:
        """`go` is called at once. A message would come after the keys that were typed ahead."""
        super().__init__(id="prompt")
        self._live, self._directory, self._go = live, directory, go
        self._input = Line("a kind, and a namespace")
        self._offers = RowList[Offer](self._line, lambda offer: offer.words)
        self._offers.can_focus = False
        self._offered_for: str | None = None
        self._came_from: Widget | None = None
        self.display = False

    def compose(self) -> ComposeResult:
        with Horizontal():
            yield from (Label(" :"), self._input)
        yield self._offers

    def open(self) -> None:
        self._came_from, self.display = self.screen.focused, True
        self._type("")
        self.screen.set_focus(self._input)  # At once, or quick typing would be taken for keys.
        self.run_worker(self._learn, exclusive=True)  # type: ignore[arg-type]

    def action_close(self) -> None:
        self.display = False
        self.screen.set_focus(self._came_from)

    def action_move(self, step: int) -> None:
        self._offer()
        self._offers.action_move(step)

    def action_complete(self) -> None:
        self._offer()
        if offer := self._offers.selected:
            self._type(offer.words if " " in offer.words else f"{offer.words} ")

    @on(Input.Blurred)
    def _left(self) -> None:
        if self.screen.focused not in (self._input, None):
            self.display = False

    @on(Input.Changed)
    def _offer(self) -> None:
        typed = self._input.value
        if typed != self._offered_for:
            self._offered_for = typed
            self._offers.reset()
        offers = self._directory.offers(self._with_whole_kind(typed), self._live.namespace)
        try:
            self._directory.find(self._with_whole_kind(typed))
            self._offers.empty = text("No namespace has that name.")
        except InputError as error:
            self._offers.empty = text((str(error), "yellow"))
            offers = [] if " " in typed.lstrip() else offers
        self._offers.styles.height = min(len(offers), _MOST_VISIBLE) or 3
        self._offers.show(offers)

    @on(RowList.Chosen)
    def action_enter(self) -> None:
        self._offer()
        if offer := self._offers.selected:
            if offer.words == CHOOSE_NAMESPACE:
                self.action_complete()
            else:
                self.action_close()
                self._go(self._directory.find(offer.words))

    def _with_whole_kind(self, typed: str) -> str:
        """Expand an abbreviated kind, so that `dep shop` uses the kind that `dep` alone would."""
        word, space, rest = typed.lstrip().partition(" ")
        offers = self._directory.offers(word, None) if space else []
        return f"{offers[0].words} {rest}" if offers else typed

    async def _learn(self) -> None:
        for learn in (self._directory.learn_namespaces, self._directory.learn_kinds):
            await learn()
            self._offer()

    def _type(self, words: str) -> None:
        self._input.value, self._input.cursor_position = words, len(words)
        self._offer()

    def _line(self, offer: Offer) -> Text:
        return text((f" {offer.words:28}", "bold"), "  ", (offer.about, "dim"))
