"""Points at the line of the user's code that raised, or that holds up the event loop."""

import logging
import sys
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from swcctl.model.tracebacks import users_line

log = logging.getLogger("swcctl.sdk")

BLOCKING = 0.25
"""A function that is found running at three looks, this far apart, is taken to block."""
_MOST_REPORTED = 256

_reported = OrderedDict[tuple[str, type], None]()
_watched: dict[CodeType, str] = {}
_threads: set[int] = set()


def report_error(error: Exception) -> str:
    """One line for the status. The traceback is logged once, however many objects meet the same error."""
    line = users_line(error)
    words = f"{line}: {type(error).__name__}: {error}".removesuffix(": ").removeprefix(": ")
    if (line, type(error)) not in _reported:
        _reported[line, type(error)] = None
        if len(_reported) > _MOST_REPORTED:
            _reported.popitem(last=False)
        log.error("%s", words, exc_info=error)
    return words


def place_of(function: Callable[..., Any]) -> str:
    code = function.__code__
    return f"{code.co_filename.rpartition('/')[2]}:{code.co_firstlineno}"


def warn_if_it_blocks(function: Callable[..., Any], remedy: str) -> None:
    _watched[function.__code__] = remedy


def watch_this_thread() -> None:
    """Another thread must do the looking, since a function that blocks may never return."""
    if (thread := threading.get_ident()) not in _threads:
        _threads.add(thread)
        threading.Thread(target=_watch, args=(thread,), name="swcctl watchdog", daemon=True).start()


def _watch(thread: int) -> None:
    last, looks = None, 0
    while True:
        time.sleep(BLOCKING)
        frame = _watched_frame(sys._current_frames().get(thread))
        last, looks = frame, looks + 1 if frame is last else 1
        if frame and looks == 3:
            code = frame.f_code
            place = f"{code.co_filename.rpartition('/')[2]}:{frame.f_lineno}"
            log.warning(
                "%s blocks at %s, which holds up every object; %s",
                code.co_qualname,
                place,
                _watched.pop(code),
            )


def _watched_frame(frame: FrameType | None) -> FrameType | None:
    while frame and frame.f_code not in _watched:
        frame = frame.f_back
    return frame
