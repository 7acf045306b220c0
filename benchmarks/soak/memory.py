"""Whether one leader's memory is flat.

A leak raises RSS in every interval. A burst of writes opens connections whose buffers raise it once, to a
mark that later bursts reuse. So the median interval decides, and the total has only a loose bound.
"""

from statistics import median
from typing import NamedTuple

MIB = 2**20
MOST_GROWTH = 2 * MIB
MOST_IN_STEPS = 24 * MIB
FEWEST_SAMPLES = 10
INTERVAL = 20
"""Seconds, and so samples. Links are cut once in each, so that a leak for each reconnect counts as steady."""


class Sample(NamedTuple):
    at: float
    pid: int
    rss: float
    reconciles: float
    changes: int
    open_files: float = 0


def judge_memory(samples: list[Sample]) -> tuple[str, list[str]]:
    """The figures, and the complaints. The first third is warm-up."""
    if len({sample.pid for sample in samples}) > 1:
        return "not measured", ["the leader did not live through the stretch"]
    warm = samples[len(samples) // 3 :]
    if len(warm) < FEWEST_SAMPLES:
        return "not measured", [f"only {len(warm)} samples after warm-up; raise --minutes"]
    first, last = warm[0], warm[-1]
    seconds, changes = last.at - first.at, last.changes - first.changes
    reconciles = last.reconciles - first.reconciles
    intervals = zip(warm, warm[min(INTERVAL, len(warm) // 2) :], strict=False)
    growth = seconds * median((end.rss - start.rss) / (end.at - start.at) for start, end in intervals)
    complaints = []
    if growth > MOST_GROWTH:
        complaints.append(f"RSS grew steadily, by more than {MOST_GROWTH // MIB} MiB")
    elif last.rss - first.rss > MOST_IN_STEPS:
        complaints.append(f"RSS grew in steps, by more than {MOST_IN_STEPS // MIB} MiB")
    if not 0 < changes < 2 * reconciles:
        complaints.append("the leader had too little to do for its memory to mean anything")
    figures = (
        f"RSS {first.rss / MIB:.1f} to {last.rss / MIB:.1f} MiB, steady growth {growth / MIB:+.2f} MiB, "
        f"over {seconds:.0f} s, {changes} changes and {reconciles:.0f} reconciles"
    )
    return figures, complaints
