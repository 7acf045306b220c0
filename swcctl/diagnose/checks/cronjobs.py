"""CronJobs that start no Job. Their status looks sound, since a run that never starts never fails."""

from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile
from math import ceil

from swcctl.diagnose import steps
from swcctl.diagnose.check import Leads, Weight, When, check
from swcctl.diagnose.containers import Stage
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.log_lines import quoted
from swcctl.diagnose.evidence.suspects import Suspect
from swcctl.diagnose.findings import Clue, Finding
from swcctl.diagnose.links.link import mappings_at, text_at, value_at
from swcctl.diagnose.schedules import times_due
from swcctl.diagnose.wording import counted
from swcctl.model.built_in import built_in
from swcctl.model.objects import Json, Object
from swcctl.model.pods import POD
from swcctl.model.times import format_age, format_time, parse_time
from swcctl.model.verdicts import Health

CRON_JOB, JOB = built_in("CronJob"), built_in("Job")
_MOST_COUNTED = 100
_SHORTEST_DEADLINE, _AMPLE_DEADLINE = 10, 300
"""In seconds. Kubernetes' documentation warns of a `startingDeadlineSeconds` below the first."""
_A_LONG_RUN = timedelta(hours=1)
_ANY_TIME = datetime(2000, 1, 1, tzinfo=UTC)


@check("cronjob/never-due", on=CRON_JOB, when=When.ALWAYS & ~When.DELETING)
def its_time_never_comes(cron_job: Suspect, evidence: Evidence) -> Leads:
    """The schedule names no time that exists, such as 30 February, or the controller does not know its time
    zone, or `startingDeadlineSeconds` is over before the controller can start a Job. A suspended CronJob is
    no finding."""
    if value_at(cron_job.body, "spec.suspend") is True:
        return
    schedule, zone = text_at(cron_job.body, "spec.schedule"), text_at(cron_job.body, "spec.timeZone")
    deadline = value_at(cron_job.body, "spec.startingDeadlineSeconds")
    refusals = (each for each in evidence.events(cron_job.obj) if each.reason == "UnknownTimeZone")
    if schedule and not any(times_due(schedule, "", _ANY_TIME)):
        text = "Name a time that exists. If it is only ever started by hand, set spec.suspend instead"
        yield _never(cron_job, evidence, "schedule", f'"{schedule}" names no time that exists', text)
    elif zone and any(f'"{zone}"' in each.message for each in refusals):
        text = "Name a zone of the tz database, such as Etc/UTC"
        yield _never(cron_job, evidence, "timeZone", f"{zone} is unknown to the controller", text)
    elif isinstance(deadline, int) and deadline < _SHORTEST_DEADLINE:
        last = text_at(cron_job.body, "status.lastScheduleTime") or cron_job.obj.meta.creation_timestamp
        missed = [] if _awaited(cron_job.body) else _missed(cron_job.body, parse_time(last), evidence)
        if deadline == 0 or missed[1:]:
            fault = f"of {deadline} is over before the controller starts a Job"
            text = "Allow a run to start five minutes late"
            yield _never(cron_job, evidence, "startingDeadlineSeconds", fault, text, _AMPLE_DEADLINE)


def _never(
    cron_job: Suspect, evidence: Evidence, field: str, fault: str, text: str, suggested: int | None = None
) -> Finding:
    change = evidence.change(cron_job.obj, f"spec.{field}", suggested=suggested)._replace(is_a_guess=True)
    return Finding(
        cron_job.key,
        f"it never runs, since its {field} {fault}",
        [steps.mend(text, change, evidence)],
        change=change,
        evidence=[Clue("spec", cron_job.key, f"{change.field} is {change.spelled_value}")],
        reason="NeverDue",
        accounts=False,
    )


@check("cronjob/held", on=JOB, weight=Weight.SYMPTOM)
def it_holds_up_later_runs(job: Suspect, evidence: Evidence) -> Leads:
    """A Job does not end, and `concurrencyPolicy: Forbid` makes its CronJob skip every run meanwhile. It has
    cost two runs, or one and an hour, and has taken over twice as long as any earlier Job that is left."""
    owner = next((each for each in evidence.owners(job.obj)[:1] if each.key.kind == CRON_JOB), None)
    if owner is None or job.key.name not in _awaited(body := owner.body()):
        return
    started, now = parse_time(text_at(job.body, "status.startTime")), evidence.now()
    if not (started and now and job.verdict.health is Health.PROGRESSING):
        return
    taken, missed = now - started, _missed(body, started, evidence)
    if len(missed) < (1 if taken > _A_LONG_RUN else 2):
        return
    usual = max(filter(None, map(_duration, evidence.children(owner))), default=None)
    # With no earlier run to go by, a deadline says how long a run may take.
    if taken <= 2 * usual if usual else value_at(job.body, "spec.activeDeadlineSeconds"):
        return
    limit = ceil(max(3 * usual, missed[0] - started) / timedelta(minutes=1)) * 60 if usual else None
    change = evidence.change(owner, "spec.jobTemplate.spec.activeDeadlineSeconds", suggested=limit)
    change = change._replace(is_a_guess=True)
    skipped = counted(len(missed), "run") + (" or more" if len(missed) == _MOST_COUNTED else "")
    clues = [each.clue for each in evidence.events(owner) if each.reason == "JobAlreadyActive"][-1:]
    clues = clues or [Clue("status", job.key, f"it started at {format_time(started)}")]
    if usual:
        clues.append(Clue("history", owner.key, f"its earlier Jobs took at most {_spelled(usual)}"))
    yield Finding(
        job.key,
        f"it has run for {_spelled(taken)}, so {owner.key}, whose concurrencyPolicy is Forbid,"
        f" has skipped {skipped}",
        [
            steps.kubectl(
                "If it hangs, end it, and the next run starts", job.key, "delete", steps.target(job.key)
            ),
            steps.mend("Give its Jobs a deadline, so that one that hangs ends", change, evidence),
        ],
        change=change,
        evidence=[*clues, *_last_words(job, evidence)],
        certainty="likely",
        since=missed[0].astimezone(UTC),
        reason="HoldsLaterRuns",
    )


def _last_words(job: Suspect, evidence: Evidence) -> list[Clue]:
    """The last log line of the Job's running container, which often shows what it waits for."""
    pods = (evidence.suspect(each) for each in evidence.children(job.obj) if each.key.kind == POD)
    running = next((each for pod in pods for each in pod.containers if each.stage is Stage.READY), None)
    log = evidence.log(running) if running else None
    return [Clue("log", log.pod, quoted(log.lines[-1]))] if log else []


def _awaited(cron_job: Json) -> list[str]:
    """The names of the Jobs that must end before the CronJob starts another."""
    spec = value_at(cron_job, "spec")
    forbids = value_at(spec, "concurrencyPolicy") == "Forbid" and value_at(spec, "suspend") is not True
    return [text_at(each, "name") for _, each in mappings_at(cron_job, "status.active[]") if forbids]


def _missed(cron_job: Json, after: datetime | None, evidence: Evidence) -> list[datetime]:
    if not (after and (now := evidence.now())):
        return []
    due = times_due(text_at(cron_job, "spec.schedule"), text_at(cron_job, "spec.timeZone"), after)
    return list(islice(takewhile(lambda each: each <= now, due), _MOST_COUNTED))


def _duration(job: Object) -> timedelta | None:
    start, end = (parse_time(text_at(job.status(), name)) for name in ("startTime", "completionTime"))
    return end - start if start and end else None


def _spelled(duration: timedelta) -> str:
    return format_age(duration.total_seconds())
