"""One finding of `swcctl doctor`."""

from typing import Literal, NamedTuple


class Check(NamedTuple):
    name: str
    state: Literal["ok", "warning", "failed"]
    detail: str
    remedy: str = ""
    """The command that mends it."""
