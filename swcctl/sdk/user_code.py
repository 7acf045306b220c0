"""Points at the line of the user's code that raised, or that holds up the event loop."""

import inspect
import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Coroutine, Generator
from functools import cache
from types import CodeType, coroutine
from typing import Any, TypeVar, cast

from swcctl.model.tracebacks import users_line

log = logging.getLogger("swcctl.sdk")

T = TypeVar("T")

BLOCKING = 0.5
"""A function that keeps the event loop for this many seconds is named in a warning."""
_LOOKS = 5
_MOST_REPORTED = 256

_reported = OrderedDict[tuple[str, type], None]()
_running: list[Callable[..., Any]] | None = None
"""A new list for each call, so that two calls of one function can be told apart."""


def report_error(error: BaseException) -> str:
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


def watched(function: Callable[..., Any], step: Callable[..., T], *args: Any) -> T:
    """Call `step`, which runs `function` or a part of it, and warn if that holds up the event loop."""
    global _running
    _start_watchdog()
    _running = [function]
    try:
        return step(*args)
    finally:
        _running = None


@coroutine
def awaiting(method: Callable[..., Coroutine[Any, Any, T]], *args: Any) -> Generator[Any, Any, T]:
    """`await method(*args)`, with each stretch between two of its awaits watched."""
    running = method(*args)
    step: Callable[[Any], Any] = running.send
    value: Any = None
    while True:
        try:
            awaited = watched(method, step, value)
        except StopIteration as end:
            return cast(T, end.value)
        try:
            step, value = running.send, (yield awaited)
        except BaseException as error:
            step, value = running.throw, error


@cache
def _start_watchdog() -> None:
    """Start the watchdog thread. It must be another thread, since a function that blocks may never return."""
    threading.Thread(target=_watch, name="swcctl watchdog", daemon=True).start()


def _watch() -> None:
    last, looks, warned = None, 0, set[CodeType]()
    while True:
        time.sleep(BLOCKING / _LOOKS)
        call = _running
        last, looks = call, looks + 1 if call is last else 0
        if call and looks == _LOOKS and (function := call[0]).__code__ not in warned:
            warned.add(function.__code__)
            is_async = inspect.iscoroutinefunction(function)
            remedy = (
                "await an async client, or use asyncio.to_thread"
                if is_async
                else "move slow work into an sdk.External"
            )
            log.warning(
                "%s blocks at %s or below, which holds up every object; %s",
                function.__qualname__,
                place_of(function),
                remedy,
            )
