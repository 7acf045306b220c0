"""Whether one leader's memory is flat."""

from statistics import linear_regression
from typing import NamedTuple

MIB = 2**20
MOST_GROWTH = 2 * MIB
FEWEST_SAMPLES = 10


class Sample(NamedTuple):
    at: float
    pid: int
    rss: float
    reconciles: float
    changes: int


def judge_memory(samples: list[Sample]) -> tuple[str, list[str]]:
    """The figures, and the complaints. The first third is warm-up; a line is fitted to the rest."""
    if len({sample.pid for sample in samples}) > 1:
        return "not measured", ["the leader did not live through the stretch"]
    warm = samples[len(samples) // 3 :]
    if len(warm) < FEWEST_SAMPLES:
        return "not measured", [f"only {len(warm)} samples after warm-up; raise --minutes"]
    first, last = warm[0], warm[-1]
    seconds, changes = last.at - first.at, last.changes - first.changes
    reconciles = last.reconciles - first.reconciles
    growth = seconds * linear_regression([each.at for each in warm], [each.rss for each in warm]).slope
    complaints = []
    if growth > MOST_GROWTH:
        complaints.append(f"RSS grew by more than {MOST_GROWTH // MIB} MiB")
    if not 0 < changes < 2 * reconciles:
        complaints.append("the leader had too little to do for its memory to mean anything")
    figures = (
        f"RSS {first.rss / MIB:.1f} to {last.rss / MIB:.1f} MiB, fitted growth {growth / MIB:+.2f} MiB, "
        f"over {seconds:.0f} s, {changes} changes and {reconciles:.0f} reconciles"
    )
    return figures, complaints
