"""A schema's patterns, which an API server reads in Go's syntax, RE2, and not in Python's."""

import re
import warnings
from functools import cache
from typing import Any

_ESCAPE = re.compile(r"\\Q.*?(?:\\E|$)|\\(.)", re.DOTALL)
_READ_OTHERWISE = re.compile(r"\[:\^?[a-z]+:\]|\{,\d*\}")


def pattern_problem(pattern: str) -> str:
    """Why Go would not compile it, or nothing."""
    import re2

    try:
        compiled = _compiled(pattern)
    except re2.error as error:
        return str(error.args[0].decode(errors="replace"))
    # These two are all that RE2 has and Go lacks.
    if "C" in _ESCAPE.findall(pattern):
        return r"invalid escape sequence: \C"
    return next((f"invalid named capture: {name}" for name in compiled.groupindex if not name.isascii()), "")


def matches(pattern: str, text: str) -> bool:
    return _compiled(pattern).search(text) is not None


def for_python(pattern: str) -> str | None:
    """A Python pattern that accepts every text that Go accepts, or None if the two read it
    too differently.
    """
    if _READ_OTHERWISE.search(pattern):
        return None
    if not set(_ESCAPE.findall(pattern)).isdisjoint("bBdDsSwW"):
        pattern = f"(?a){pattern}"  # Go's classes are of ASCII.
    with warnings.catch_warnings(action="ignore"):
        try:
            re.compile(pattern)
        except (re.error, ValueError):
            return None
    return pattern


@cache
def _compiled(pattern: str) -> Any:
    import re2

    options = re2.Options()
    options.log_errors, options.max_mem = False, 128 << 20
    return re2.compile(pattern, options)
