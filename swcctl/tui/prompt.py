"""The line that `:` opens, with the ways to finish what is typed listed beneath it."""

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Input, Label

from swcctl.model.errors import InputError
from swcctl.render.terminal import text
from swcctl.tui.destinations import CHOOSE_NAMESPACE, Destination, Directory, Offer
from swcctl.tui.live import Live
from swcctl.tui.rowlist import RowList

_MOST_IN_SIGHT = 8


class Prompt(Vertical):
    BINDINGS = [
        Binding("tab", "complete", "Complete"),
        Binding("down", "move(1)", show=False),
        Binding("up", "move(-1)", show=False),
        Binding("escape", "close", "Cancel"),
    ]

    class Entered(Message):
        def __init__(self, destination: Destination) -> None:
            super().__init__()
            self.destination = destination

    def __init__(self, live: Live, directory: Directory) -> None:
        super().__init__(id="prompt")
        self._live, self._directory = live, directory
        self._input = Input(placeholder="a kind, and a namespace", compact=True, select_on_focus=False)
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
        self._offers.styles.height = min(len(offers), _MOST_IN_SIGHT) or 3
        self._offers.show(offers)

    @on(Input.Submitted)
    @on(RowList.Chosen)
    def _enter(self) -> None:
        self._offer()
        if offer := self._offers.selected:
            if offer.words == CHOOSE_NAMESPACE:
                self.action_complete()
            else:
                self.action_close()
                self.post_message(self.Entered(self._directory.find(offer.words)))

    def _with_whole_kind(self, typed: str) -> str:
        """`dep shop` means what `dep` alone would."""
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
