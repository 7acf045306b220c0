"""Samples, and the table that they end in."""

import statistics
from collections import defaultdict
from collections.abc import Sequence


class Figures:
    def __init__(self) -> None:
        self.missed = 0
        self._samples: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
        self._rows: list[tuple[str, str, str, str]] = []

    def add(self, what: str, who: str, value: float) -> None:
        self._samples[what, who].append(value)

    def median(self, what: str, who: str) -> float:
        return statistics.median(self._samples[what, who])

    def show(self, what: str, unit: str = "") -> None:
        """A row with each contestant's median and range."""
        cells = []
        for (name, who), values in self._samples.items():
            if name == what:
                spread = (
                    f" ({_number(min(values))} to {_number(max(values))})" if len(set(values)) > 1 else ""
                )
                cells.append(
                    f"{who} {_number(statistics.median(values))}{f' {unit}' if unit else ''}{spread}"
                )
        self._row(what, "; ".join(cells), "", "")

    def ratio(self, what: str, ours: str, theirs: str, *, most: float = 0, least: float = 0) -> None:
        self.hold(
            f"↳ {ours} over {theirs}",
            self.median(what, ours) / self.median(what, theirs),
            most=most,
            least=least,
        )

    def hold(self, what: str, value: float, *, most: float | None = None, least: float = 0) -> None:
        met = value >= least if least else value <= (most or 0)
        self.missed += not met
        target = f"at least {least:,g}" if least else f"at most {most:,g}"
        self._row(what, _number(value), target, "met" if met else "**missed**")

    def exactly(self, what: str, wanted: int) -> None:
        """In every round, since a median would hide a failure."""
        values = self._samples[what, "swcctl"]
        self.missed += set(values) != {wanted}
        verdict = "met" if set(values) == {wanted} else "**missed**"
        self._row(what, ", ".join(map(_number, values)), f"{wanted:,} in each round", verdict)

    def table(self) -> str:
        rows = [("Work", "Median (range)", "Target", ""), ("---",) * 4, *self._rows]
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)

    def _row(self, *cells: str) -> None:
        what, figure, target, verdict = cells
        self._rows.append((what, figure, target, verdict))
        print("  ", *cells, sep="  ", flush=True)


def p99(values: Sequence[float]) -> float:
    return sorted(values)[round(0.99 * len(values)) - 1]


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.3g}"
