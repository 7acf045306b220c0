from functools import partial

from tests.diagnose.rules.examples import body, check, table

THREE = {"replicas": 3}
ALL_UP = {"replicas": 3, "updatedReplicas": 3, "readyReplicas": 3, "availableReplicas": 3}
DEADLINE = "Progressing=False/ProgressDeadlineExceeded: it has timed out."
QUOTA = "ReplicaFailure=True/FailedCreate: exceeded quota"
ROLLING = ALL_UP | {"updatedReplicas": 1, "currentRevision": "a", "updateRevision": "b"}
ON_DELETE = {"updateStrategy": {"type": "OnDelete"}}
ONE, TWO = "2026-01-01T01:00:00Z", "2026-01-01T02:00:00Z"

deployment = partial(body, "Deployment.apps", spec=THREE)
stateful_set = partial(body, "StatefulSet.apps", spec=THREE)
daemon_set = partial(body, "DaemonSet.apps", observedGeneration=1, desiredNumberScheduled=2)
cron_job = partial(body, "CronJob.batch")
rollout = partial(body, "Rollout.argoproj.io", spec=THREE)


@table(
    (deployment(), "unknown NoStatus"),
    (deployment(**ALL_UP), "ready Available: 3 of 3"),
    (deployment(spec={"replicas": 0}, observedGeneration=1), "ready ScaledToZero"),
    (deployment(replicas=3, updatedReplicas=3), "progressing NotAvailable: 0 of 3"),
    (deployment(replicas=1, updatedReplicas=1), "progressing ScalingUp: 1 of 3"),
    (deployment(**ALL_UP | {"updatedReplicas": 1}), "progressing Updating: 1 of 3 Pods are updated"),
    (deployment(**ALL_UP | {"replicas": 4}), "progressing Updating: 1 old Pod left"),
    (deployment("Available=True", DEADLINE, **ALL_UP), "failed ProgressDeadlineExceeded: timed out; 3 of 3"),
    (deployment(DEADLINE, QUOTA, observedGeneration=1), "failed FailedCreate: exceeded quota | 0 of 3"),
    (deployment(spec={"paused": True}, **ALL_UP), "suspended Paused"),
    (deployment(meta={"generation": 2}, observedGeneration=1, **ALL_UP), "progressing Stale"),
    (deployment(replicas="three"), "unknown UnreadableStatus: status.replicas"),
    (body("ReplicaSet.apps", spec={"replicas": 0}, replicas=0), "ready ScaledToZero"),
    (body("ReplicaSet.apps", QUOTA, spec={"replicas": 0}, replicas=0), "ready ScaledToZero"),
    (body("ReplicaSet.apps", QUOTA, spec=THREE, replicas=0), "failed FailedCreate: exceeded quota"),
    (body("ReplicaSet.apps", spec=THREE, replicas=3, readyReplicas=2), "progressing NotReady: 2 of 3"),
    (body("ReplicationController", spec=THREE, **ALL_UP), "ready Ready"),
    (stateful_set(), "unknown NoStatus"),
    (stateful_set(**ALL_UP), "ready Ready"),
    (stateful_set(replicas=1), "progressing NotReady: 0 of 3"),
    (stateful_set(**ALL_UP | {"replicas": 4}), "progressing ScalingDown"),
    (stateful_set(**ROLLING), "progressing Updating: 1 of 3"),
    (stateful_set(spec=THREE | ON_DELETE, **ROLLING), "ready Ready"),
    (
        stateful_set(spec=THREE | {"updateStrategy": {"rollingUpdate": {"partition": 2}}}, **ROLLING),
        "ready Ready",
    ),
    (daemon_set(updatedNumberScheduled=2, numberReady=2), "ready Ready"),
    (daemon_set(updatedNumberScheduled=2, numberReady=1), "progressing NotReady: 1 of 2"),
    (daemon_set(numberReady=2), "progressing Updating: 0 of 2"),
    (daemon_set(numberReady=2, spec=ON_DELETE), "ready Ready"),
    (daemon_set(desiredNumberScheduled=0), "ready NoNodes"),
    (body("DaemonSet.apps", desiredNumberScheduled=0, numberReady=0), "unknown NoStatus"),
    (body("Job.batch", spec={}), "unknown NoStatus"),
    (body("Job.batch", active=1, failed=2), "progressing Active: 2 failed"),
    (body("Job.batch", startTime=ONE), "progressing Pending"),
    (body("Job.batch", "Complete=True", succeeded=1, failed=2), "ready Complete"),
    (body("Job.batch", "Failed=True/BackoffLimitExceeded"), "failed BackoffLimitExceeded"),
    (body("Job.batch", "FailureTarget=True/DeadlineExceeded", active=1), "failed DeadlineExceeded"),
    (body("Job.batch", spec={"suspend": True}), "suspended Suspended"),
    (cron_job(spec={}), "unknown NoStatus"),
    (cron_job() | {"status": {}}, "ready Scheduled"),
    (cron_job(lastScheduleTime=ONE, lastSuccessfulTime=TWO), "ready Succeeded"),
    (cron_job(lastScheduleTime=TWO, lastSuccessfulTime=ONE), f"failed LastRunFailed: {ONE} | {TWO}"),
    (cron_job(lastScheduleTime=TWO), "failed LastRunFailed: none has yet"),
    (cron_job(lastScheduleTime=TWO, lastSuccessfulTime=ONE, active=[{}]), "ready Active: 1 Job running"),
    (cron_job(lastScheduleTime=TWO, spec={"suspend": True}), "suspended Suspended"),
    (rollout(phase="Healthy"), "ready Healthy"),
    (rollout(phase="Degraded", message="no such Service"), "failed Degraded: no such Service"),
    (rollout(phase="Paused", message="CanaryPauseStep"), "suspended Paused: CanaryPauseStep"),
    (rollout("Progressing=False/RolloutAborted", **ALL_UP), "failed RolloutAborted"),
    (rollout("InvalidSpec=True", **ALL_UP), "failed InvalidSpec"),
    (rollout(phase="Healthy", meta={"generation": 2}, observedGeneration="1"), "progressing Stale"),
    (rollout(observedGeneration="7bcdbf7bd9", **ALL_UP), "ready Available"),
)
def test_a_workload(manifest, expected):
    check(manifest, expected)
