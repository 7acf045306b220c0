"""The log, on stderr. A record's structured part is its `fields`."""

import logging
import os
import sys
import traceback
from datetime import UTC, datetime
from typing import Any

from swcctl.render.documents import json_line
from swcctl.render.inert import inert

_ANSI = {logging.DEBUG: "2", logging.INFO: "32", logging.WARNING: "33", logging.ERROR: "31"}


def log_as_service(form: str, *, verbose: bool = False) -> None:
    _install(_JsonLine() if form == "json" else _TextLine(), verbose)


def log_as_tool() -> None:
    """For a command that exits: notices and warnings, in plain words."""
    _install(_Notice(), verbose=False)


def _install(formatter: logging.Formatter, verbose: bool) -> None:
    # No line shows where it was logged, or by which thread, and finding that out costs as much as the rest.
    logging._srcfile = None
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    # Libraries stay at warnings, since their debug lines can hold credentials.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("swcctl").setLevel(logging.DEBUG if verbose else logging.INFO)


def fields_of(record: logging.LogRecord) -> dict[str, Any]:
    return dict(getattr(record, "fields", {}))


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def _traceback(record: logging.LogRecord) -> str:
    return (
        "".join(traceback.format_exception(record.exc_info[1]))
        if record.exc_info and record.exc_info[1]
        else ""
    )


class _Notice(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        prefix = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        return prefix + inert(record.getMessage())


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
            words.append(
                self._paint(" ".join(f"{name}={_value(value)}" for name, value in fields.items()), "2")
            )
        trace = "".join(f"\n    {inert(line)}" for line in _traceback(record).splitlines())
        return " ".join(words) + trace

    def _paint(self, words: str, code: str) -> str:
        return f"\x1b[{code}m{words}\x1b[0m" if self._coloured else words


def _value(value: Any) -> str:
    plain = isinstance(value, str) and value and value.isprintable() and not set(value) & set(' "=')
    return str(value) if plain else json_line(value)
