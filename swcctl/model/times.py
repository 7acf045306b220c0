"""Timestamps and durations, spelled as Kubernetes spells them."""

import re
from datetime import UTC, datetime

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_NUMBER = r"[0-9]{1,12}(?:\.[0-9]{1,9})?"
_TERM = re.compile(rf"({_NUMBER})(ms|s|m|h|d)")


def utc_now() -> datetime:
    return datetime.now(UTC)


def format_time(moment: datetime) -> str:
    return moment.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="seconds") + "Z"


def format_micro_time(moment: datetime) -> str:
    """A MicroTime, with exactly six digits of fraction, as Leases and Events need."""
    return moment.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="microseconds") + "Z"


def parse_time(text: str) -> datetime | None:
    """An RFC 3339 time in UTC, or None if `text` is not one."""
    try:
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else None
    except (ValueError, OverflowError):
        return None


def parse_duration(text: str) -> float:
    """Seconds in `90s`, `1h30m` or `500ms`; a bare number is seconds. Raises ValueError."""
    text = text.strip()
    if re.fullmatch(_NUMBER, text):
        return float(text)
    if not text or _TERM.sub("", text):
        raise ValueError(f"{text!r} is not a duration; write one like 30s, 5m or 1h30m")
    return sum(float(number) * _UNITS[unit] for number, unit in _TERM.findall(text))


def format_age(seconds: float) -> str:
    """The one unit that matters, as in kubectl's AGE column."""
    seconds = max(0, int(seconds))
    for unit, below in (("s", 120), ("m", 7200), ("h", 172800)):
        if seconds < below:
            return f"{int(seconds // _UNITS[unit])}{unit}"
    return f"{int(seconds // _UNITS['d'])}d"


class Duration(float):
    """Seconds above zero. In settings it is written as `parse_duration` reads it."""
