"""A list that draws only its visible lines, and keeps its selection on an item as the others come and go."""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import Any, Generic, TypeVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.cache import LRUCache
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from swcctl.render.terminal import text

T = TypeVar("T")


class RowList(ScrollView, Generic[T], can_focus=True):
    COMPONENT_CLASSES = {"rowlist--selected"}
    BINDINGS = [
        Binding("enter", "choose", "Open", id="open"),
        Binding("down,j", "move(1)", "Down", show=False, id="down"),
        Binding("up,k", "move(-1)", "Up", show=False, id="up"),
        Binding("pagedown,ctrl+f", "page(1)", "Page down", show=False, id="page-down"),
        Binding("pageup,ctrl+b", "page(-1)", "Page up", show=False, id="page-up"),
        Binding("home,g", "jump(0)", "First", show=False, id="first"),
        Binding("end,G", "jump(-1)", "Last", show=False, id="last"),
    ]

    class Chosen(Message):
        def __init__(self, item: Any) -> None:
            super().__init__()
            self.item = item

    def __init__(
        self,
        draw: Callable[[T], Text],
        identify: Callable[[T], Hashable],
        look: Callable[[T], Hashable] | None = None,
        moved: Callable[[], None] = lambda: None,
        *,
        opens: bool = True,
    ) -> None:
        """`look` gives all that an item's line depends on. With it, a line is drawn once for each look.

        `moved` is called when the user moves the selection. A message would come a frame too late.
        """
        super().__init__()
        self.items: Sequence[T] = ()
        self.index = 0
        self.pinned = False
        """Until the user selects a row, the selection is the first one, whichever that is."""
        self.empty = Text()
        """Shown when there are no items."""
        self._draw, self._identify, self._look, self._moved = draw, identify, look, moved
        self._opens = opens
        self._lines: LRUCache[Hashable, Strip] = LRUCache(512)
        self._top = 0
        self._on_screen: dict[int, Strip | None] = {}
        """What each screen row shows, for the scroll position `_top`. None where that is not certain."""
        self._selected: T | None = None

    @property
    def selected(self) -> T | None:
        """The item that was last drawn as selected, even if the list has changed since."""
        return self._selected

    @property
    def width(self) -> int:
        return self.scrollable_content_region.width - 2

    def show(self, items: Sequence[T], locate: Callable[[Any], int | None] | None = None) -> None:
        """Replace the items. `locate` finds an item's index by its identity, faster than a search would."""
        self.items, index = items, None
        if self.pinned and self._selected is not None:
            identity = self._identify(self._selected)
            search = (index for index, item in enumerate(items) if self._identify(item) == identity)
            index = locate(identity) if locate else next(search, None)
        before = self.index
        self.virtual_size = Size(0, len(items))
        self._select(before if index is None else index)
        self.call_next(self._refresh_changed_lines)  # Later, since the caller may go on to fit its columns.
        if self.index != before:
            # The selection keeps its place on the screen, unless the top of the list is in sight.
            if self.scroll_y:
                self.scroll_to(y=self.scroll_y + self.index - before, animate=False, immediate=True)
            self._reveal()

    def reset(self) -> None:
        """Clear the list and the selection, before showing unrelated items."""
        self.pinned, self.index = False, 0
        self.show(())
        self.scroll_to(y=0, animate=False, immediate=True)

    def visible_items(self) -> Sequence[T]:
        return self.items[self.scroll_offset.y : self.scroll_offset.y + (self.size.height or 50)]

    def render_lines(self, crop: Region) -> list[Strip]:
        """Skips borders and padding. Textual adds those by position, and so anew at each scroll."""
        top, width, (_, background) = self.scroll_offset.y, self.size.width, self.background_colors
        lines = [self._line(top + y, width) for y in crop.line_range]
        if top != self._top:  # A scroll sends every line.
            self._top, self._on_screen = top, {}
        # Otherwise Textual asks for lines that it does not send.
        for y, line in zip(crop.line_range, lines, strict=True):
            if self._on_screen.setdefault(y, line) != line:
                self._on_screen[y] = None
        for each in self.get_line_filters():
            lines = [line.apply_filter(each, background) for line in lines]
        return [line.crop(crop.x, crop.right) for line in lines]

    def _line(self, index: int, width: int) -> Strip:
        if not self.items:
            lines = self.empty.wrap(self.app.console, max(self.width, 1))
            return self._strip(Text.assemble(" ", lines[index - 1]) if 0 < index <= len(lines) else Text())
        if index >= len(self.items):
            return self._strip(Text())
        item, chosen = self.items[index], index == self.index
        if self._look is None:
            return self._row(item, chosen)
        look = (self._look(item), chosen, width)
        if look not in self._lines:
            self._lines[look] = self._row(item, chosen)
        return self._lines[look]

    def _row(self, item: T, chosen: bool) -> Strip:
        line = Text.assemble("▌" if chosen else " ", self._draw(item))
        line.truncate(self.width + 1, overflow="ellipsis")
        return self._strip(line, self.get_component_rich_style("rowlist--selected") if chosen else None)

    def _strip(self, line: Text, more: Style | None = None) -> Strip:
        strip = Strip(line.render(self.app.console)).adjust_cell_length(self.size.width)
        return strip.apply_style(self.rich_style + more).simplify()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._lines.clear()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "choose" or self._opens

    def action_move(self, step: int) -> None:
        self.pinned = True
        self._select(self.index + step)
        self.refresh()
        self._reveal()
        self._moved()

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(self.size.height - 1, 1))

    def action_jump(self, index: int) -> None:
        self.action_move((index % len(self.items) if self.items else 0) - self.index)

    def action_choose(self) -> None:
        if self._selected is not None:
            self.pinned = True
            self.post_message(self.Chosen(self._selected))

    def on_click(self, event: events.Click) -> None:
        index = event.y + self.scroll_offset.y
        if index < len(self.items):
            self.action_move(index - self.index)
            if event.chain > 1:
                self.action_choose()

    def _select(self, index: int) -> None:
        self.index = max(0, min(index, len(self.items) - 1))
        self._selected = self.items[self.index] if self.items else None

    def _refresh_changed_lines(self) -> None:
        top, (width, height) = self.scroll_offset.y, self.size
        for y in range(height):
            if (line := self._line(top + y, width)) != self._on_screen.get(y):
                self._on_screen[y] = line
                self.refresh(Region(0, y, width, 1))

    def _reveal(self) -> None:
        self.scroll_to_region(Region(0, self.index, 1, 1), animate=False, immediate=True)


_GAP = 2
_NARROWEST, _WORTH_SHOWING = 8, 16


class Columns:
    """Column widths that only ever grow, so that nothing jumps about as rows scroll by."""

    def __init__(self, headers: Sequence[str], rigid: Collection[str] = ()) -> None:
        self.hidden: Collection[str] = ()
        self._headers, self._rigid = headers, rigid
        self._wanted = {header: len(header) for header in headers[:-1]}
        self._widths: dict[str, int] = {}

    def fit(self, rows: Iterable[Sequence[Text]], room: int, last_needs: int = -_GAP) -> None:
        for row in rows:
            for header, cell in zip(self._wanted, row, strict=False):
                self._wanted[header] = max(self._wanted[header], cell.cell_len)
        widths = {
            header: min(width, room) for header, width in self._wanted.items() if header not in self.hidden
        }
        flexible = [header for header in widths if header not in self._rigid]
        while (left := room - sum(widths.values()) - _GAP * len(widths)) < last_needs:
            widest = max(flexible, key=widths.__getitem__)
            if widths[widest] <= _NARROWEST:
                break
            widths[widest] -= 1
        self._widths = widths | ({self._headers[-1]: left} if left >= _WORTH_SHOWING else {})

    @property
    def layout(self) -> tuple[tuple[str, int], ...]:
        return tuple(self._widths.items())

    def line(self, cells: Sequence[Text]) -> Text:
        by_header = dict(zip(self._headers, cells, strict=True))
        for header, width in self._widths.items():
            by_header[header].truncate(width, overflow="ellipsis", pad=True)
        return Text(" " * _GAP).join(by_header[header] for header in self._widths)

    def heading(self, marked: str = "") -> Text:
        cells = [text((header, "underline" if header == marked else "")) for header in self._headers]
        return text(" ", self.line(cells))

    def header_at(self, x: int) -> str:
        for header, width in self._widths.items():
            if (x := x - width - _GAP) < 0:
                return header
        return ""
