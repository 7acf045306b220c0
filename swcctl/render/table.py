"""Aligned columns, as kubectl prints them: one line for each row, quick at ten thousand, easy to grep."""

import sys
from collections.abc import Sequence

from rich.cells import cell_len

from swcctl.model.verdicts import Health
from swcctl.render.inert import inert
from swcctl.render.marks import COLOURS, mark

Cell = str | Health
_GAP = 3


class Table:
    """A table whose columns only ever widen, so that rows printed later still line up."""

    def __init__(self, headers: Sequence[str], *, crop: bool = True) -> None:
        self._headers: Sequence[str] | None = headers
        self._widths = [len(header) for header in headers]
        self._on_terminal = sys.stdout.isatty()
        self._crop = crop

    def print(self, rows: Sequence[Sequence[Cell]]) -> None:
        if self._headers:
            rows, self._headers = [self._headers, *rows], None
        lines = [[self._words(cell) for cell in row] for row in rows]
        for index, column in enumerate(zip(*lines, strict=True)):
            self._widths[index] = max(self._widths[index], *map(_width, column))
        padded = [self._padded(line) for line in lines]
        if self._on_terminal:
            self._print_styled(rows, padded)
        else:
            sys.stdout.writelines("".join(line).rstrip() + "\n" for line in padded)
        sys.stdout.flush()

    def _words(self, cell: Cell) -> str:
        return mark(cell) if self._on_terminal and isinstance(cell, Health) else inert(cell) or "-"

    def _padded(self, line: list[str]) -> list[str]:
        cells = zip(line[:-1], self._widths, strict=False)
        return [*(cell + " " * (width + _GAP - _width(cell)) for cell, width in cells), line[-1]]

    def _print_styled(self, rows: Sequence[Sequence[Cell]], lines: list[list[str]]) -> None:
        from rich.console import Console
        from rich.text import Text

        console = Console(highlight=False, soft_wrap=True)
        with console:
            for row, line in zip(rows, lines, strict=True):
                styles = (COLOURS[cell] if isinstance(cell, Health) else "" for cell in row)
                styled = Text.assemble(*zip(line, styles, strict=True))
                if self._crop:
                    # Only the last column, the message, is ever cut.
                    room = max(console.width, sum(map(_width, line[:-1])) + 20)
                    styled.truncate(room, overflow="ellipsis")
                console.print(styled)


def _width(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)
