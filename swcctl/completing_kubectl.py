"""`kubectl_complete-swc WORD...`, which kubectl runs to complete the words after `kubectl swc`."""

import sys

from swcctl.cli import COMMANDS
from swcctl.completing import fitting, offers, quietly
from swcctl.generate.tree import FILES, described

# The last line of an answer, in which kubectl reads these bits.
_NO_SPACE, _NO_FILES = 2, 4


def main() -> None:
    with quietly(nothing=f":{_NO_FILES}\n"):
        *typed, word = sys.argv[1:]
        found = _words(typed, word)
        if found is not None:
            goes_on = any(each.endswith("/") for each in found)
            print(*found, f":{_NO_FILES | _NO_SPACE * goes_on}", sep="\n")


def _words(typed: list[str], word: str) -> list[str] | None:
    """None where a file is wanted, which the shell completes by itself."""
    if not typed:
        return fitting(COMMANDS, word)
    if word.startswith("--") and "=" in word:
        flag, _, word = word.partition("=")
        typed = [*typed, flag]
    command = described(typed[0])
    options = {flag: each for each in (*command.options, *command.shared) for flag in each.flags}
    before = options.get(typed[-1])
    wanted = before if before and before.value else command.argument
    if word.startswith("-"):
        return fitting(options, word)
    if not wanted:
        return []
    if wanted.lookup == FILES:
        return None
    return (
        offers(wanted.lookup, command.name, typed[1:], word)
        if wanted.lookup
        else fitting(wanted.choices, word)
    )
