"""How health looks. It is never colour alone."""

from collections import Counter
from collections.abc import Iterable

from swcctl.model.verdicts import Health

SYMBOLS = {
    Health.FAILED: "✗",
    Health.BLOCKED: "■",
    Health.UNKNOWN: "?",
    Health.PROGRESSING: "◐",
    Health.SUSPENDED: "‖",
    Health.READY: "✓",
}
COLOURS = {
    Health.FAILED: "red",
    Health.BLOCKED: "yellow",
    Health.UNKNOWN: "magenta",
    Health.PROGRESSING: "cyan",
    Health.SUSPENDED: "blue",
    Health.READY: "green",
}


def mark(health: Health) -> str:
    return f"{SYMBOLS[health]} {health}"


def tally(healths: Iterable[Health]) -> str:
    """Count the healths, as in `1 failed, 4 ready`."""
    counts = Counter(healths)
    return ", ".join(f"{counts[health]} {health}" for health in Health if counts[health])
