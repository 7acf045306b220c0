"""When a CronJob is due. cronsim follows Debian's cron, so a schedule is first respelt in that dialect."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import count
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from swcctl.model.times import parse_duration

_WITH_A_ZONE = re.compile(r"(?:(?:CRON_)?TZ=(\S+) )?\s*(.*)", re.DOTALL)
_MACROS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}


def times_due(schedule: str, zone: str, after: datetime) -> Iterator[datetime]:
    """The times at which a schedule is due, in order.

    There are none if the schedule cannot be parsed, or names a day that does not exist.
    """
    from cronsim import CronSim, CronSimError

    own_zone, schedule = _WITH_A_ZONE.findall(schedule.strip())[0]
    with suppress(CronSimError, ValueError, OverflowError):
        if schedule.startswith("@every "):
            period = timedelta(seconds=max(1, parse_duration(schedule.removeprefix("@every "))))
            yield from (after + period * number for number in count(1))
        written = _MACROS.get(schedule, schedule).replace("?", "*").split()
        # Kubernetes skips the empty items of a list.
        minute, hour, day, month, weekday = (",".join(filter(None, each.split(","))) for each in written)
        fields = minute, hour, _as_a_range(day, "1-31"), month, _as_a_range(weekday, "0-6")
        yield from CronSim(" ".join(fields), after.astimezone(_zone(own_zone or zone)))


def _as_a_range(field: str, whole: str) -> str:
    """Rewrite `*` in a step as a range. To Kubernetes `*/2` restricts the day, but not to Debian's cron."""
    return "*" if field in ("*", "*/1") else field.replace("*", whole)


def _zone(name: str) -> tzinfo:
    """The time zone, or UTC if this machine lacks it. Runs are equally far apart in any zone."""
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return UTC
