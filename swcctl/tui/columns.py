"""Columns that share a line: the widest gives way first, and the last takes what is left."""

from collections.abc import Collection, Iterable, Sequence

from rich.text import Text

from swcctl.render.terminal import text

_GAP = 2
_NARROWEST, _WORTH_SHOWING = 8, 16


class Columns:
    """They only ever widen, so nothing jumps about as rows scroll by."""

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
