"""Skips start-up work that Python and the libraries would do, and that no command needs."""

import atexit
import gc
import sys
from importlib.util import find_spec


def spare_needless_work(*, is_brief: bool) -> None:
    # Nearly all that imports and caches allocate is kept, so frequent searches for cycles find none.
    # A brief command is as a rule done before the first.
    gc.set_threshold(250_000 if is_brief else 20_000, 20, 20)
    atexit.register(gc.freeze)  # Loading a user's code undoes this.
    # httpx imports a command line of its own, with click, rich and pygments, unless that import fails.
    _never_import("httpx._main")
    # httpcore tries this import several times for each request, and Python searches anew for what it lacks.
    if not find_spec("sniffio"):
        _never_import("sniffio")


def _never_import(name: str) -> None:
    sys.modules.setdefault(name, None)  # type: ignore[arg-type]
