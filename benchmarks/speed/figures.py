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

    def show(self, what: str, unit: str = "", *, most: float = 0) -> None:
        """A row with each contestant's median and range. `most` is swcctl's target."""
        samples = self._samples.items()
        cells = (f"{who} {_spread(values, unit)}" for (name, who), values in samples if name == what)
        self._row(what, "; ".join(cells), "", "")
        if most:
            self._judge("↳ swcctl", self._samples[what, "swcctl"], most, 0, unit)

    def ratio(self, what: str, ours: str, theirs: str, *, most: float = 0, least: float = 0) -> None:
        """Taken within each round, since a shared machine's speed drifts between rounds."""
        pairs = zip(self._samples[what, ours], self._samples[what, theirs], strict=True)
        self._judge(f"↳ {ours} over {theirs}", [a / b for a, b in pairs], most, least)

    def hold(self, what: str, unit: str = "", *, most: float = 0, least: float = 0) -> None:
        self._judge(what, self._samples[what, "swcctl"], most, least, unit)

    def exactly(self, what: str, wanted: int) -> None:
        """In every round, since a median would hide a failure."""
        values = self._samples[what, "swcctl"]
        self.missed += set(values) != {wanted}
        verdict = "met" if set(values) == {wanted} else "**missed**"
        self._row(what, ", ".join(map(_number, values)), f"{wanted:,} in each round", verdict)

    def table(self) -> str:
        rows = [("Work", "Median (range)", "Target", ""), ("---",) * 4, *self._rows]
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)

    def _judge(self, what: str, values: list[float], most: float, least: float, unit: str = "") -> None:
        median = statistics.median(values)
        met = median >= least if least else median <= most
        self.missed += not met
        target = f"at least {least:,g}" if least else f"at most {most:,g}"
        self._row(what, _spread(values, unit), target, "met" if met else "**missed**")

    def _row(self, *cells: str) -> None:
        what, figure, target, verdict = cells
        self._rows.append((what, figure, target, verdict))
        print("  ", *cells, sep="  ", flush=True)


def _spread(values: Sequence[float], unit: str) -> str:
    low, high, median = _number(min(values)), _number(max(values)), _number(statistics.median(values))
    return f"{median} {unit}".rstrip() + (f" ({low} to {high})" if low != high else "")


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.3g}"
