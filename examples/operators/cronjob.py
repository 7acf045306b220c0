"""A CronJob starts a Job on a schedule. It behaves as the operator of kubebuilder's tutorial does.

swcctl manifests crds --load cronjob.py | kubectl apply -f -
swcctl run --load cronjob.py
"""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice, takewhile
from typing import Annotated, Any, Literal

from swcctl import sdk

SCHEDULED_AT = "batch.example.com/scheduled-at"
MOST_MISSED = 100

Count = Annotated[int, sdk.limits(minimum=0)]


class JobMetadata(sdk.Fields):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class JobTemplate(sdk.Fields):
    metadata: JobMetadata = JobMetadata()
    spec: dict[str, Any]


class CronJobSpec(sdk.Fields):
    schedule: str
    """Minute, hour, day, month and weekday, as numbers in cron's format. The time is UTC."""
    job_template: JobTemplate
    """The Job to start."""
    starting_deadline_seconds: Count | None = None
    """How late a Job may start. After that, its turn is skipped."""
    concurrency_policy: Literal["Allow", "Forbid", "Replace"] = "Allow"
    """While a Job still runs: start the next beside it, wait for it, or delete it."""
    suspend: bool = False
    """Start no more Jobs, and leave alone those that there are."""
    successful_jobs_history_limit: Count = 3
    """How many Jobs that succeeded to keep."""
    failed_jobs_history_limit: Count = 1
    """How many Jobs that failed to keep."""


class CronJobStatus(sdk.Fields):
    active: list[str] = []
    """The names of the Jobs that have not finished."""
    last_schedule_time: datetime | None = None
    """When the latest Job was due."""


class CronJob(
    sdk.Resource,
    api="batch.example.com/v1",
    columns={"Schedule": "spec.schedule", "Last schedule": "status.lastScheduleTime"},
):
    """A Job that runs on a schedule."""

    spec: CronJobSpec
    status: CronJobStatus


@sdk.controller(CronJob, owns=[sdk.Job])
def reconcile(ctx: sdk.Context, cron: CronJob) -> sdk.Result:
    spec, status, now = cron.spec, cron.status, ctx.now()

    jobs = sorted(ctx.children(sdk.Job), key=scheduled_at, reverse=True)
    succeeded = [job for job in jobs if has(job, "Complete")]
    failed = [job for job in jobs if has(job, "Failed")]
    active = [job for job in jobs if job not in succeeded and job not in failed]
    status.active = sorted(job.name for job in active)
    if jobs:
        # The status remembers a Job that a history limit has removed, so that it does not run twice.
        latest = scheduled_at(jobs[0])
        status.last_schedule_time = max(latest, status.last_schedule_time or latest)

    if spec.suspend:
        return sdk.suspended("Suspended", "spec.suspend is true")
    try:
        schedule = Schedule(spec.schedule)
        upcoming = next(schedule.after(now))
    except ValueError as error:
        return sdk.failed("InvalidSchedule", f"spec.schedule: {error}")
    ctx.requeue_after(upcoming - now)

    since = status.last_schedule_time or cron.created_at or now
    if spec.starting_deadline_seconds is not None:
        # A second more, since a pass never begins at the very instant that a Job is due.
        since = max(since, now - timedelta(seconds=spec.starting_deadline_seconds + 1))
    missed = list(islice(takewhile(lambda due: due <= now, schedule.after(since)), MOST_MISSED + 1))
    if len(missed) > MOST_MISSED:
        advice = "set or lower spec.startingDeadlineSeconds, or check the clock"
        return sdk.failed("TooManyMissedStarts", f"more than {MOST_MISSED} starts were missed; {advice}")

    if missed and not (active and spec.concurrency_policy == "Forbid"):
        if spec.concurrency_policy == "Replace":
            active = []
        active.append(start_job(ctx, cron, missed[-1]))
        status.active, status.last_schedule_time = sorted(job.name for job in active), missed[-1]

    # A Job that is not kept is deleted.
    history = succeeded[: spec.successful_jobs_history_limit] + failed[: spec.failed_jobs_history_limit]
    for job in active + history:
        if job.exists:
            ctx.keep(job)
    return sdk.ready(f"the next Job is due at {upcoming:%Y-%m-%d %H:%M} UTC")


def start_job(ctx: sdk.Context, cron: CronJob, due: datetime) -> sdk.Job:
    """The name follows from the time, so that one turn can never get two Jobs."""
    name, template = f"{cron.name}-{due.timestamp():.0f}", cron.spec.job_template
    annotations = template.metadata.annotations | {SCHEDULED_AT: due.isoformat()}
    ctx.event("Started", f"started job/{name}")
    metadata = {"labels": template.metadata.labels, "annotations": annotations}
    return ctx.own(sdk.Job, name, metadata=metadata, spec=template.spec)


def scheduled_at(job: sdk.Job) -> datetime:
    return datetime.fromisoformat(job.annotations.get(SCHEDULED_AT, "1970-01-01T00:00Z"))


def has(job: sdk.Job, condition: str) -> bool:
    found = job.condition(condition)
    return found is not None and found.status == "True"


class Schedule:
    """Five fields, each a list of `*`, `3` or `1-5`, with or without a step such as `/15`."""

    def __init__(self, text: str) -> None:
        fields = text.split()
        if len(fields) != 5:
            raise ValueError(f"{text!r} does not have five fields")
        bounds = (0, 59), (0, 23), (1, 31), (1, 12), (0, 7)
        self.minutes, self.hours, self.days, self.months, weekdays = map(numbers_in, fields, bounds)
        self.weekdays = {each % 7 for each in weekdays}  # Sunday is both 0 and 7.
        self.either_day_will_do = not (fields[2].startswith("*") or fields[4].startswith("*"))

    def after(self, moment: datetime) -> Iterator[datetime]:
        """Each time that it is due. Raises ValueError if it never is, as on 30 February."""
        day, idle_days = moment.replace(hour=0, minute=0, second=0, microsecond=0), 0
        while idle_days < 40 * 366:  # The longest wait is for a 29 February on a given weekday.
            matches = day.day in self.days, day.isoweekday() % 7 in self.weekdays
            if day.month in self.months and (any(matches) if self.either_day_will_do else all(matches)):
                hours = (day.replace(hour=hour) for hour in self.hours)
                times = (hour.replace(minute=minute) for hour in hours for minute in self.minutes)
                yield from (due for due in times if due > moment)
                idle_days = 0
            day, idle_days = day + timedelta(days=1), idle_days + 1
        raise ValueError("no day matches it")


def numbers_in(field: str, bounds: tuple[int, int]) -> list[int]:
    (lowest, highest), numbers = bounds, set[int]()
    for part in field.split(","):
        if not (match := re.fullmatch(r"(?:\*|(\d+)(?:-(\d+))?)(?:/([1-9]\d*))?", part)):
            raise ValueError(f"{part!r} is not a number, a range or *")
        first, last, step = match.groups()
        start, end = int(first or lowest), int(last or (first if first and not step else highest))
        if not lowest <= start <= end <= highest:
            raise ValueError(f"{part!r} is not within {lowest}-{highest}")
        numbers.update(range(start, end + 1, int(step or 1)))
    return sorted(numbers)
