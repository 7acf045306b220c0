"""The log, on stderr. A record's structured part is its `fields`."""

import logging
import os
import re
import sys
import time
import traceback
from functools import lru_cache
from typing import Any

from swcctl.model.concealment import conceal
from swcctl.model.tracebacks import passed_through_users_code, users_traceback
from swcctl.render.documents import json_line
from swcctl.render.inert import inert

_ANSI = {logging.DEBUG: "2", logging.INFO: "32", logging.WARNING: "33", logging.ERROR: "31"}
_NEEDS_QUOTES = re.compile('[ "=]')


def log_as_service(form: str, *, verbose: bool = False) -> None:
    _install(_JsonLine() if form == "json" else _TextLine(), verbose)


def log_as_tool() -> None:
    """Set up logging for a short command: plain notices and warnings, and each user traceback once."""
    _install(_Notice(), verbose=False).addFilter(_EachMistakeOnce())


def _install(formatter: logging.Formatter, verbose: bool) -> logging.Handler:
    # No line shows where it was logged, or by which thread, and finding that out costs as much as the rest.
    logging._srcfile = None
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    # Libraries stay at warnings, since their debug lines can hold credentials.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("swcctl").setLevel(logging.DEBUG if verbose else logging.INFO)
    return handler


def fields_of(record: logging.LogRecord) -> dict[str, Any]:
    return dict(getattr(record, "fields", {}))


def _time(record: logging.LogRecord) -> str:
    return f"{_second(int(record.created))}.{int(record.created % 1 * 1000):03}Z"


@lru_cache(maxsize=1)
def _second(since_epoch: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(since_epoch))


def _users_traceback(record: logging.LogRecord) -> str:
    """The traceback of a mistake in a user's code, if the record reports one."""
    error = record.exc_info and record.exc_info[1]
    if error and (record.name.startswith("swcctl.sdk") or passed_through_users_code(error)):
        return users_traceback(error)
    return ""


def _traceback(record: logging.LogRecord) -> str:
    error = record.exc_info and record.exc_info[1]
    return _users_traceback(record) or "".join(traceback.format_exception(error) if error else ())


def _indented(trace: str) -> str:
    return "".join(f"\n    {inert(line)}" for line in conceal(trace).splitlines())


class _EachMistakeOnce(logging.Filter):
    def __init__(self) -> None:
        super().__init__()
        self._shown: set[int] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        trace = _users_traceback(record)
        is_new = not trace or hash(trace) not in self._shown
        self._shown.add(hash(trace))
        return is_new


class _Notice(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        prefix = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        return prefix + inert(record.getMessage()) + _indented(_users_traceback(record))


class _JsonLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {"time": _time(record), "level": record.levelname.lower(), "message": record.getMessage()}
        trace = _traceback(record)
        return json_line(line | fields_of(record) | ({"traceback": trace} if trace else {}))


class _TextLine(logging.Formatter):
    def __init__(self) -> None:
        super().__init__()
        self._coloured = sys.stderr.isatty() and not os.environ.get("NO_COLOR")

    def format(self, record: logging.LogRecord) -> str:
        fields = fields_of(record)
        words = [
            _time(record),
            self._paint(f"{record.levelname.replace('WARNING', 'WARN'):5}", _ANSI.get(record.levelno, "31")),
        ]
        if "reason" in fields:
            # The controller is named by its object's kind.
            fields.pop("controller", None)
            state = f"{fields.pop('object')} {fields.pop('health')} {fields.pop('reason')}:"
            words.append(self._paint(inert(state), "1"))
        words.append(inert(record.getMessage()))
        if fields:
            pairs = [f"{name}={_value(value)}" for name, value in fields.items()]
            words.append(self._paint(" ".join(pairs), "2"))
        line = " ".join(words)
        return line + _indented(_traceback(record)) if record.exc_info else line

    def _paint(self, words: str, code: str) -> str:
        return f"\x1b[{code}m{words}\x1b[0m" if self._coloured else words


def _value(value: Any) -> str:
    plain = isinstance(value, str) and value and value.isprintable() and not _NEEDS_QUOTES.search(value)
    return conceal(value) if plain else json_line(value)
