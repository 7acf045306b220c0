"""Names and messages are written by others. They must stay text wherever they are shown."""

import re

from swcctl.model.concealment import conceal

# Controls, line and paragraph separators, marks that reorder text, lone surrogates, and what XML forbids.
ACTIVE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def inert(text: str) -> str:
    """One line with no Secret's value, and whatever a terminal would act on spelled out, as in `\\x1b`."""
    return ACTIVE.sub(lambda found: found[0].encode("unicode_escape").decode(), conceal(text))
