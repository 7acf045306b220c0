"""What `doctor` reports to people."""

from collections import Counter
from collections.abc import Sequence

from swcctl.model.verdicts import Check
from swcctl.render.terminal import show, text

_MARKS = {
    "ok": ("✓ ok     ", "green"),
    "warning": ("! warning", "yellow"),
    "failed": ("✗ failed ", "bold red"),
}


def print_checks(checks: Sequence[Check]) -> None:
    width = max(len(check.name) for check in checks)
    for check in checks:
        show(text(_MARKS[check.state], "  ", check.name.ljust(width), "  ", check.detail))
        if check.remedy:
            show(text(" " * 11, (check.remedy, "bold")))
    counts = Counter[str](check.state for check in checks)
    show(text(), text(", ".join(f"{counts[state]} {state}" for state in reversed(_MARKS) if counts[state])))
