"""The line of a log that says why its program failed. That is often not the last."""

import re
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

LONGEST_QUOTE = 300
_NEAR_THE_END = 60
"""A failure further from the end than this many lines, frames aside, is not why the program ended."""
_ONE_REPORT = 12
"""This many lines before the last error may still belong to the same failure."""


class _Weight(IntEnum):
    FRAME = -1
    """A stack frame, or another line with no information of its own."""
    CALM = 0
    DOUBTFUL = 1
    ERROR = 2
    FATAL = 3


_THROWN = r"(?:[\w$]{1,64}\.){0,12}\w{0,64}(?:Error|Exception|Exit|Interrupt)\b(?: \[\w+\]| \(\w+\))?"
_LEVEL = r"""^.{0,80}?(?:(?<![\w/.-])(?:%s)(?![\w/.-])|(?i:(?:\blevel="?|\[|^(?=\w+\t))(?:%s)\b))"""
_FRAME = re.compile(
    r"\s+(?:at |from \S+:\d+|File \"|\.\.\. \d+ |--- End of |[\^~]+$|/\S+\.go:\d+|Suppressed: )"
    r"|\s*(?:throw|raise) |goroutine \d+ |Traceback \(|\[signal SIG|created by |[\w./*()-]{1,200}\(.*\)$"
    # What a runtime or a launcher prints after any failure.
    r"|npm (?:ERR!|error)(?! (?i:missing script|enoent))|Node\.js v\d|make(?:\[\d+\])?: \*\*\*"
    r"|error Command failed|exit status \d+$|Emitted 'error' event|note: run with `RUST_BACKTRACE"
    r"|\(Background on this error|\s+(?:code|errno|syscall): |\*+$"
    r"|gunicorn\.errors\.HaltServer|.{0,40}\] (?:Worker \(pid:\d+\) exited with|Shutting down: Master"
    r"|Reason: Worker failed to boot)"
    r"|FATAL (?:Fatal assertion$|\*+aborting after |Writing fatal message)"
)
_SIGNS_OFF = re.compile(
    r"(?i)(?:exiting|aborting|shutting down|giving up|see (?:above|logs?)|check .{0,20}logs?)\W*$"
)
_WEIGHTS = tuple(
    (weight, re.compile(pattern))
    for weight, pattern in (
        (_Weight.CALM, _LEVEL % ("INFO?|INFORMATION|DEBUG?|DBG|TRACE|NOTICE", "info|debug|trace|notice")),
        (_Weight.DOUBTFUL, _LEVEL % ("WARN|WARNING|WRN", "warn|warning")),
        (_Weight.FATAL, _LEVEL % ("FATAL?|FTL|PANIC|CRITICAL|EMERG", "fatal|panic|crit|critical|emerg")),
        (_Weight.ERROR, _LEVEL % ("ERROR?|SEVERE|ERR", "error|err")),
    )
)
"""Patterns for a line's log level. The first match counts, since the message may quote another level."""
_BY_WORDS = tuple(
    (weight, re.compile(pattern))
    for weight, pattern in (
        (_Weight.CALM, r"^I\d{4} |^(?:info|dbug|trce): "),
        (_Weight.DOUBTFUL, r"^W\d{4} |(?i:^warn(?:ing)?\b)|\wWarning: "),
        (_Weight.FATAL, rf"^\s*(?:Caused by: |---> |\[cause\]: |Uncaught )?{_THROWN}(?::|$)|^Caused by: "),
        (
            _Weight.FATAL,
            r"^\s*panic: |^thread '.*' .{0,12}panicked|^Unhandled exception|^Exception in thread ",
        ),
        (
            _Weight.FATAL,
            r"\.rb:\d+:in .*\([A-Z]\w+(?:::\w+)*\)$|^[a-z_]\w*(?:\.\w+)*\.[A-Z]\w+: |^socket\.\w+: ",
        ),
        (_Weight.FATAL, r"^F\d{4} |^crit: |(?i:\bfatal(?: error)?:)|^Segmentation fault"),
        (_Weight.ERROR, r"^E\d{4} |^fail: |(?i:^error\b|^\S+: error:)|^exec \S+: |^\S*sh: |^\S+: line \d+: "),
        (
            _Weight.ERROR,
            r"(?i)permission denied|read-only file system|no such (?:file|host)|no space left|already in use"
            r"|operation not permitted|connection refused|no module named|flag provided but not defined"
            r"|(?:unknown|unrecognized|invalid) (?:flag|option|command|argument)|missing script",
        ),
        (
            _Weight.DOUBTFUL,
            r"(?i)^\S.*?(?<![\w/-])(?:error|failed|cannot|can't|could not|couldn't|unable to|denied|refused"
            r"|not found|invalid|timed out|not set|is required|must be|missing)(?![\w-])"
            r"|^(?:failed|cannot|can't|could not|couldn't|unable to|invalid|missing)\b",
        ),
    )
)
_ANNOUNCES_THE_CAUSE = re.compile(r"Description:$|thread '.*' .{0,12}panicked at \S+:$")
"""Spring Boot and Rust say why on the next line."""
_PYTHONS_LINK = "The above exception was the direct cause"
_LEVELS = ("level", "severity", "lvl", "levelname", "log.level", "@l", "LogLevel", "Level")
_MESSAGES = ("msg", "message", "@m", "@mt", "event", "Message", "RenderedMessage")
_DETAILS = (
    *("error", "err", "exception", "Exception", "@x", "thrown", "exc_info", "stack_trace"),
    *("error.message", "reason"),
)
_NUMBERED_LEVELS = {10: "TRACE", 20: "DEBUG", 30: "INFO", 40: "WARN", 50: "ERROR", 60: "FATAL"}
_TIME = re.compile(
    r"^(?:time=\"?|ts=|\[)?\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d"
    r"(?:[.,]\d+)?(?:Z| ?[+-]\d\d:?\d\d| UTC)?[\"\]]?\s+"
    r"|^\d+:[MSCX] \d\d \w{3} \d{4} [\d:.]+ [#*-] |^[IWEF]\d{4} [\d:.]+ +\d+ "
)
_MONGOS_LEVELS = {"F": "FATAL", "E": "ERROR", "W": "WARN", "I": "INFO"}
_DOTNETS_HEAD = re.compile(
    r"(?m)^(.{0,40}?\b(?:trce|dbug|info|warn|fail|crit): \S+\[-?\d+\])\r?\n(?: {6}=> .*\n)? {6}"
)
_JOINT = re.compile(r"^(?:Caused by: |---> |\[cause\]: )")


class _Line(NamedTuple):
    weight: _Weight
    text: str


def deciding_line(lines: Sequence[str]) -> str:
    """The gravest line of the last report of a failure, as plain text. Blank if there is none."""
    return _deciding_line(tuple(lines))


@lru_cache(maxsize=256)
def _deciding_line(lines: tuple[str, ...]) -> str:
    """Cached, since the Pods of a group share one log."""
    return quoted(_deciding(list(map(plain, lines))))


def entries(log: str) -> str:
    """The log with .NET's two-line entries, level and then message, joined into one line each."""
    return _DOTNETS_HEAD.sub(r"\1 ", log)


def quoted(line: str) -> str:
    """The line shortened and without its timestamp, so that it reads the same at each crash."""
    line = _JOINT.sub("", _TIME.sub("", line.strip()))
    return (
        line
        if len(line) <= LONGEST_QUOTE
        else f"{line[: LONGEST_QUOTE // 2]}…{line[1 - LONGEST_QUOTE // 2 :]}"
    )


def plain(line: str) -> str:
    """A line of JSON as its level, message and error."""
    try:
        record = msgspec.json.decode(line) if line.startswith("{") else None
    except (msgspec.DecodeError, RecursionError):
        record = None
    if not isinstance(record, dict):
        return line
    if isinstance(record.get("t"), dict) and isinstance(severity := record.get("s"), str):
        attributes = record["attr"] if isinstance(record.get("attr"), dict) else {}
        record = {**attributes, "level": _MONGOS_LEVELS.get(severity, "DEBUG"), "msg": record.get("msg")}
    level, message, detail = (
        next((record[name] for name in names if record.get(name)), "")
        for names in (_LEVELS, _MESSAGES, _DETAILS)
    )
    level = _NUMBERED_LEVELS.get(level, "") if isinstance(level, int) else str(level).upper()
    words = ": ".join(dict.fromkeys(filter(None, map(_in_one_line, (message, detail)))))
    return f"{level} {words}".strip() if words else line


def _in_one_line(value: Any) -> str:
    """The value as one line. For a stack trace or a nested error, that is the root cause."""
    while isinstance(value, dict):
        value = value.get("cause") or value.get("message") or value.get("errmsg") or ""
    first, *rest = str(value).strip().split("\n")
    return _JOINT.sub("", ((rest and _deciding([first, *rest])) or first).strip())


def _deciding(lines: Sequence[str]) -> str:
    weighed = list[_Line]()
    for text in filter(str.strip, lines):
        is_announced = weighed and _ANNOUNCES_THE_CAUSE.match(weighed[-1].text)
        if (weight := _Weight.FATAL if is_announced else _weight(text)) is not _Weight.FRAME:
            weighed.append(_Line(weight, text))
    weighed = weighed[-_NEAR_THE_END:]
    errors = [number for number, each in enumerate(weighed) if each.weight >= _Weight.ERROR]
    start = max(errors[-1] - _ONE_REPORT, 0) if errors else max(len(weighed) - _ONE_REPORT, 0)
    # Java, .NET, Node and Ruby give the root of a stack trace last.
    at = max(range(start, len(weighed)), key=lambda number: (weighed[number].weight, number), default=None)
    return "" if at is None or weighed[at].weight is _Weight.CALM else _pythons_root(weighed[: at + 1])


def _pythons_root(lines: Sequence[_Line]) -> str:
    """The root cause of a Python traceback, which comes first. An outer error that quotes it is preferred."""
    outer = root = lines[-1].text
    is_linked = False
    for weight, text in reversed(lines[:-1]):
        if text.startswith(_PYTHONS_LINK):
            is_linked = True
        elif weight is _Weight.FATAL and not is_linked:
            break
        elif weight is _Weight.FATAL:
            root, is_linked = text, False
    said = root.partition(": ")[2]
    return outer if said in outer else root


def _weight(line: str) -> _Weight:
    line = _TIME.sub("", line) if line[:1] not in "IWEF" else line
    if _FRAME.match(line):
        return _Weight.FRAME
    levels = [(found.end(), weight) for weight, pattern in _WEIGHTS if (found := pattern.match(line))]
    by_words = next((weight for weight, pattern in _BY_WORDS if pattern.search(line)), _Weight.CALM)
    weight = min(levels)[1] if levels else by_words
    if weight is _Weight.ERROR:
        weight = max(weight, by_words)
    return min(weight, _Weight.DOUBTFUL) if _SIGNS_OFF.search(line) and ": " not in line else weight
