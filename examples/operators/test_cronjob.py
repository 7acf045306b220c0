"""Run with `pytest`. No cluster is needed, and the clock starts at midnight on Thursday 1 January 2026."""

from datetime import UTC, datetime, timedelta
from typing import Any

import pytest
from cronjob import CronJob, Schedule, reconcile, scheduled_at

from swcctl import sdk
from swcctl.testing import Cluster

MINUTE = timedelta(minutes=1)
POD = {"spec": {"restartPolicy": "Never", "containers": [{"name": "report", "image": "busybox"}]}}
TEMPLATE = {"metadata": {"labels": {"team": "data"}}, "spec": {"template": POD}}


def every_ten_minutes(**spec: Any) -> Cluster:
    cluster = Cluster(reconcile)
    cluster.apply(CronJob, "report", spec={"schedule": "*/10 * * * *", "jobTemplate": TEMPLATE, **spec})
    return cluster


def jobs(cluster: Cluster) -> list[str]:
    """When each was due."""
    return [f"{scheduled_at(job):%H:%M}" for job in cluster.list(sdk.Job)]


def finish(cluster: Cluster, outcome: str = "Complete") -> None:
    for name in cluster.get(CronJob, "report").status.active:
        cluster.patch(sdk.Job, name, status={"conditions": [{"type": outcome, "status": "True"}]})


def test_a_job_starts_when_it_is_due_and_is_active_until_it_finishes() -> None:
    cluster = every_ten_minutes()
    cluster.advance(9 * MINUTE)
    assert jobs(cluster) == []

    cluster.advance(MINUTE)
    (job,) = cluster.list(sdk.Job)
    assert (job.spec, job.labels) == ({"template": POD}, {"team": "data"})
    status = cluster.get(CronJob, "report").status
    assert (status.active, status.last_schedule_time) == ([job.name], cluster.now)
    assert [event.message for event in cluster.events] == [f"started job/{job.name}"]

    cluster.make_ready(sdk.Job, job.name)
    assert cluster.get(CronJob, "report").status.active == []


@pytest.mark.parametrize(
    ("policy", "expected"),
    [("Allow", ["00:10", "00:20", "00:30"]), ("Forbid", ["00:10"]), ("Replace", ["00:30"])],
)
def test_the_concurrency_policy_decides_while_a_job_still_runs(policy: str, expected: list[str]) -> None:
    cluster = every_ten_minutes(concurrencyPolicy=policy)
    cluster.advance(30 * MINUTE)
    assert jobs(cluster) == expected


@pytest.mark.parametrize(
    ("deadline", "expected"), [(None, ["00:10", "00:30"]), (300, ["00:10", "00:30"]), (299, ["00:10"])]
)
def test_the_latest_missed_turn_is_taken_within_the_deadline(
    deadline: int | None, expected: list[str]
) -> None:
    cluster = every_ten_minutes(concurrencyPolicy="Forbid", startingDeadlineSeconds=deadline)
    cluster.advance(35 * MINUTE)
    finish(cluster)
    assert jobs(cluster) == expected


def test_nothing_starts_while_it_is_suspended() -> None:
    cluster = every_ten_minutes()
    cluster.advance(10 * MINUTE)
    cluster.patch(CronJob, "report", spec={"suspend": True})
    cluster.advance(60 * MINUTE)
    assert cluster.get(CronJob, "report").health is sdk.Health.SUSPENDED
    assert jobs(cluster) == ["00:10"]

    cluster.patch(CronJob, "report", spec={"suspend": False})
    assert jobs(cluster) == ["00:10", "01:10"]


def test_only_the_newest_finished_jobs_are_kept() -> None:
    cluster = every_ten_minutes(successfulJobsHistoryLimit=2)
    for outcome in ("Failed", "Failed", "Complete", "Complete", "Complete"):
        cluster.advance(10 * MINUTE)
        finish(cluster, outcome)
    assert jobs(cluster) == ["00:20", "00:40", "00:50"]


def test_a_job_that_has_left_the_history_does_not_run_again() -> None:
    cluster = every_ten_minutes(successfulJobsHistoryLimit=0)
    cluster.advance(10 * MINUTE)
    finish(cluster)
    cluster.advance(9 * MINUTE)
    assert (jobs(cluster), len(cluster.events)) == ([], 1)


def test_too_many_missed_starts_stop_it_until_it_has_a_deadline() -> None:
    cluster = every_ten_minutes(suspend=True)
    cluster.advance(timedelta(days=1))
    cluster.patch(CronJob, "report", spec={"suspend": False})
    ready = cluster.get(CronJob, "report").condition("Ready")
    assert ready and ready.reason == "TooManyMissedStarts"

    cluster.patch(CronJob, "report", spec={"startingDeadlineSeconds": 60})
    assert jobs(cluster) == ["00:00"]


@pytest.mark.parametrize("schedule", ["daily", "60 * * * *", "*/0 * * * *", "5-1 * * * *", "0 0 30 2 *"])
def test_a_bad_schedule_fails_it(schedule: str) -> None:
    ready = every_ten_minutes(schedule=schedule).get(CronJob, "report").condition("Ready")
    assert ready and ready.reason == "InvalidSchedule"


@pytest.mark.parametrize(
    ("schedule", "due"),
    [
        ("* * * * *", "2026-01-01 00:01"),
        ("5/20,2 9-17 * * *", "2026-01-01 09:02"),
        ("0 0 * * 7", "2026-01-04 00:00"),
        ("0 0 13 * 1", "2026-01-05 00:00"),
        ("30 6 29 2 *", "2028-02-29 06:30"),
    ],
)
def test_a_schedule_is_next_due(schedule: str, due: str) -> None:
    assert f"{next(Schedule(schedule).after(datetime(2026, 1, 1, tzinfo=UTC))):%Y-%m-%d %H:%M}" == due
