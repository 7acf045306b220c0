"""The kinds that keep Pods: their counts, rollouts and runs. Each rule gives None if it cannot tell."""

from dataclasses import replace

from swcctl.diagnose.rules.status import Status, mapping, text, whole_number
from swcctl.diagnose.wording import counted
from swcctl.model.objects import Shape
from swcctl.model.times import parse_time
from swcctl.model.verdicts import Health, Verdict


class _RollingUpdate(Shape, frozen=True):
    partition: int = 0


class _Strategy(Shape, frozen=True):
    type: str = ""
    rolling_update: _RollingUpdate = _RollingUpdate()


class _Spec(Shape, frozen=True):
    replicas: int = 1
    paused: bool = False
    min_ready_seconds: int = 0
    update_strategy: _Strategy = _Strategy()


class _Counts(Shape, frozen=True):
    """A workload's replica counts. The server omits a count that is zero."""

    replicas: int = 0
    ready_replicas: int = 0
    available_replicas: int | None = None
    updated_replicas: int = 0
    current_revision: str = ""
    update_revision: str = ""
    desired_number_scheduled: int = 0
    updated_number_scheduled: int = 0
    number_ready: int = 0
    number_unavailable: int = 0


class _Workload(Shape, frozen=True):
    spec: _Spec = _Spec()
    status: _Counts = _Counts()


class _JobStatus(Shape, frozen=True):
    active: int = 0
    succeeded: int = 0
    failed: int = 0


class _Job(Shape, frozen=True):
    status: _JobStatus = _JobStatus()


class _CronStatus(Shape, frozen=True):
    active: tuple[Shape, ...] = ()
    last_schedule_time: str = ""
    last_successful_time: str = ""


class _CronJob(Shape, frozen=True):
    status: _CronStatus = _CronStatus()


def deployment(status: Status) -> Verdict | None:
    read = status.object.read(_Workload)
    wanted, counts = read.spec.replicas, read.status
    available = counts.available_replicas or 0
    tally = f"{available} of {wanted} Pods are available"
    if read.spec.paused:
        return Verdict(Health.SUSPENDED, "Paused", f"its rollout is paused; {tally}")
    if not _has_counts(status):
        return None
    progress = status.condition("Progressing")
    # A refusal to make Pods says more than the deadline that then passes.
    if fault := status.holding("ReplicaFailure") or (progress and progress.status == "False" and progress):
        return _with(fault.verdict(Health.FAILED), tally)
    if counts.updated_replicas < wanted:
        reason = "Updating" if counts.replicas > counts.updated_replicas else "ScalingUp"
        return Verdict(
            Health.PROGRESSING, reason, f"{counts.updated_replicas} of {wanted} Pods are updated; {tally}"
        )
    if old := max(0, counts.replicas - counts.updated_replicas):
        message = f"the rollout has {counted(old, 'old Pod')} left to replace; {tally}"
        return Verdict(Health.PROGRESSING, "Updating", message)
    return _by_count(available, wanted, "available")


def replica_set(status: Status) -> Verdict | None:
    """The health of a ReplicaSet or a ReplicationController."""
    read = status.object.read(_Workload)
    if not _has_counts(status):
        return None
    by_count = _by_replicas(read)
    if read.spec.replicas and (refused := status.holding("ReplicaFailure")):
        return _with(refused.verdict(Health.FAILED), by_count.message)
    return by_count


def stateful_set(status: Status) -> Verdict | None:
    read = status.object.read(_Workload)
    if not _has_counts(status):
        return None
    wanted, counts, strategy = read.spec.replicas, read.status, read.spec.update_strategy
    by_count = _by_replicas(read)
    # After a rollback the two revisions are one, while Pods of a third remain.
    is_mixed = 0 < counts.updated_replicas < counts.replicas
    is_new = counts.update_revision not in ("", counts.current_revision)
    rolls = strategy.type != "OnDelete" and (is_new or is_mixed)
    to_update = wanted - strategy.rolling_update.partition
    if rolls and counts.updated_replicas < to_update:
        message = f"{counts.updated_replicas} of {to_update} Pods are updated; {by_count.message}"
        return Verdict(Health.PROGRESSING, "Updating", message)
    if counts.replicas > wanted:
        return Verdict(
            Health.PROGRESSING, "ScalingDown", f"it has {counted(counts.replicas, 'Pod')} and wants {wanted}"
        )
    return by_count


def daemon_set(status: Status) -> Verdict | None:
    read = status.object.read(_Workload)
    wanted, updated = read.status.desired_number_scheduled, read.status.updated_number_scheduled
    if not wanted:
        # A new one has a status of zeros too.
        seen = status.fields.get("observedGeneration")
        return Verdict(Health.READY, "NoNodes", "no node is meant to run it") if seen else None
    by_count = _by_count(read.status.number_ready, wanted, "ready")
    if by_count.health is Health.READY and read.status.number_unavailable:
        by_count = _by_count(wanted - read.status.number_unavailable, wanted, "available")
    if read.spec.update_strategy.type != "OnDelete" and updated < wanted:
        message = f"{updated} of {wanted} Pods are updated; {by_count.message}"
        return Verdict(Health.PROGRESSING, "Updating", message)
    return by_count


def job(status: Status) -> Verdict | None:
    counts = status.object.read(_Job).status
    tally = f"Pods: {counts.active} active, {counts.succeeded} succeeded, {counts.failed} failed"
    if failed := status.holding("Failed", "FailureTarget"):
        return _with(failed.verdict(Health.FAILED), tally)
    if status.holding("Complete"):
        return Verdict(Health.READY, "Complete", f"it ran to completion; {tally}")
    if status.holding("SuccessCriteriaMet"):
        return Verdict(
            Health.PROGRESSING, "Completing", f"it has succeeded, and stops its last Pods; {tally}"
        )
    if status.spec.get("suspend") is True:
        return Verdict(Health.SUSPENDED, "Suspended", "spec.suspend is true")
    if status.fields.keys().isdisjoint(("startTime", "active", "succeeded", "failed")):
        return None
    return Verdict(
        Health.PROGRESSING, "Active" if counts.active else "Pending", f"it has not finished; {tally}"
    )


def cron_job(status: Status) -> Verdict | None:
    runs = status.object.read(_CronJob).status
    if status.spec.get("suspend") is True:
        return Verdict(Health.SUSPENDED, "Suspended", "spec.suspend is true")
    if status.written is None:
        return None
    if runs.active:
        return Verdict(Health.READY, "Active", f"{counted(len(runs.active), 'Job')} running")
    if not runs.last_schedule_time:
        return Verdict(Health.READY, "Scheduled", "it has not been due yet")
    scheduled, succeeded = parse_time(runs.last_schedule_time), parse_time(runs.last_successful_time)
    if not scheduled:
        return None
    if succeeded and succeeded >= scheduled:
        return Verdict(Health.READY, "Succeeded", f"its last run succeeded at {runs.last_successful_time}")
    before = f"the last success was at {runs.last_successful_time}" if succeeded else "none has yet"
    message = f"the run of {runs.last_schedule_time} did not succeed, and {before}"
    return Verdict(Health.FAILED, "LastRunFailed", message)


def rollout(status: Status) -> Verdict | None:
    """The health of an Argo Rollout: by its phase or, if it is too old to have one, by its replica counts."""
    phase, message = text(status.fields.get("phase")), status.message
    if invalid := status.holding("InvalidSpec"):
        return invalid.verdict(Health.FAILED)
    progress = status.condition("Progressing")
    if progress and progress.reason in ("RolloutAborted", "ProgressDeadlineExceeded"):
        return progress.verdict(Health.FAILED)
    if phase == "Degraded":
        return Verdict(Health.FAILED, phase, message or "status.phase is Degraded")
    if status.fields.get("controllerPause") is True and not status.fields.get("pauseConditions"):
        return Verdict(Health.PROGRESSING, "Resuming", "it is promoted, and its controller has not seen that")
    if phase == "Paused" or status.fields.get("pauseConditions"):
        return Verdict(
            Health.SUSPENDED, "Paused", f"it waits to be promoted: {message or 'a step pauses it'}"
        )
    seen = whole_number(status.fields.get("workloadObservedGeneration"))
    latest = whole_number(status.object.meta.annotations.get("rollout.argoproj.io/workload-generation"))
    if seen and latest and seen < latest:
        return Verdict(Health.PROGRESSING, "Stale", "it has not seen the latest change to spec.workloadRef")
    if phase in ("Healthy", "Progressing"):
        health = Health.READY if phase == "Healthy" else Health.PROGRESSING
        return Verdict(health, phase, message or f"status.phase is {phase}")
    return deployment(status)


def suspended_workflow(status: Status) -> Verdict | None:
    """Detect a suspended Argo Workflow, whose phase stays Running while a step suspends it."""
    nodes = mapping(status.fields.get("nodes")) if status.fields.get("phase") == "Running" else {}
    for node in map(mapping, nodes.values()):
        if (node.get("type"), node.get("phase")) == ("Suspend", "Running"):
            step = text(node.get("displayName")) or text(node.get("name"))
            return Verdict(Health.SUSPENDED, "Suspended", f"its step {step} waits to be resumed")
    return None


def pod_set(status: Status) -> Verdict | None:
    """The health of a StrimziPodSet."""
    if error := status.holding("Error"):
        return error.verdict(Health.FAILED)
    wanted, ready = (whole_number(status.fields.get(name)) for name in ("pods", "readyPods"))
    return None if wanted is None else _by_count(ready or 0, wanted, "ready")


def _has_counts(status: Status) -> bool:
    return any(name == "observedGeneration" or name.lower().endswith("replicas") for name in status.fields)


def _by_replicas(read: _Workload) -> Verdict:
    """The verdict from replica counts. A ready Pod counts as available only after `minReadySeconds`."""
    by_ready = _by_count(read.status.ready_replicas, read.spec.replicas, "ready")
    if by_ready.health is Health.READY and read.spec.min_ready_seconds:
        return _by_count(read.status.available_replicas or 0, read.spec.replicas, "available")
    return by_ready


def _by_count(have: int, wanted: int, state: str) -> Verdict:
    if not wanted:
        return Verdict(Health.READY, "ScaledToZero", "it is scaled to zero")
    health, reason = (
        (Health.READY, state.title()) if have >= wanted else (Health.PROGRESSING, f"Not{state.title()}")
    )
    return Verdict(health, reason, f"{have} of {wanted} Pods are {state}")


def _with(verdict: Verdict, tally: str) -> Verdict:
    return replace(verdict, message=f"{verdict.message.rstrip('.')}; {tally}")
