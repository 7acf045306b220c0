"""Whether a Pod is only starting. If the current time is unknown, the answer is no."""

from datetime import datetime, timedelta

from swcctl.diagnose.containers import STABLE_RUN, Stage
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.probes import probes_of
from swcctl.diagnose.evidence.suspects import Container, Suspect, read_pod, remembered
from swcctl.model.conditions import stored_conditions
from swcctl.model.objects import Object
from swcctl.model.pods import POD
from swcctl.model.times import parse_time
from swcctl.model.verdicts import Health

_TO_BE_SCHEDULED = timedelta(seconds=15)
_TO_LISTEN = timedelta(minutes=1)
"""The least time allowed to start listening. Few people tune a readiness probe for start-up."""
_FOR_A_STEP = timedelta(minutes=2)
"""The time allowed to mount volumes and make a sandbox, or for an init container to run."""
_NO_OBSTACLE = ("FailedScheduling", "Unhealthy", "DNSConfigForming")


@remembered
def is_only_starting(evidence: Evidence, pod: Suspect) -> bool:
    """Whether nothing has gone wrong with the Pod, and each container is ready or still has time."""
    if pod.verdict.health is not Health.PROGRESSING or pod.obj.deleting:
        return False
    if not pod.pod.spec.node_name:
        return is_within(evidence, pod.obj, pod.obj.meta.creation_timestamp, _TO_BE_SCHEDULED)
    unready = [each for each in pod.containers if each.stage not in (Stage.READY, Stage.DONE)]
    if running := [each for each in unready if each.stage is not Stage.WAITING]:
        return all(has_time(evidence, each) for each in running)
    return bool(unready or not pod.standings) and _is_being_set_up(evidence, pod)


def has_time(evidence: Evidence, container: Container) -> bool:
    """Whether the container runs and is not ready, but is still within the time that its probes allow."""
    running, last = container.status.state.running, container.last_exit
    if not running or container.stage not in (Stage.UNREADY, Stage.INITIALISING):
        return False
    if (
        last
        and last.reason != "Unknown"
        and container.status.restart_count > 1
        and not last.lasted(STABLE_RUN)
    ):
        return False
    probes, began = list(probes_of(container.spec)), parse_time(running.started_at)
    is_unproven = not container.status.started and any(each.purpose == "startup" for each in probes)
    if is_unproven and not container.status.restart_count and began and began == evidence.now():
        return True  # However old the dump is: a startup probe that had run out would have had it killed.
    allowances = [
        probe.allowance for probe in probes if probe.purpose != "startup" or not container.status.started
    ]
    least = _FOR_A_STEP if container.stage is Stage.INITIALISING else _TO_LISTEN
    return is_within(evidence, container.pod.obj, running.started_at, max([least, *allowances]))


def is_within(evidence: Evidence, pod: Object, began: str, span: timedelta) -> bool:
    """Whether less than `span` has passed since `began`.

    False for a dump with nothing later and none of the Pod's Events, which may be of any age.
    """
    if not (at := parse_time(began)) or not (now := evidence.now()):
        return False
    return now - at <= span and (now > at or bool(evidence.events(pod)) or _ends_a_burst(evidence, pod, at))


def _ends_a_burst(evidence: Evidence, pod: Object, at: datetime) -> bool:
    """Whether Pods of the second before are pending too, as in a dump taken while they were made."""
    return bool(evidence.lookup(POD, pod.key, _pending_since, at - timedelta(seconds=1)))


def _pending_since(pod: Object) -> list[datetime | None]:
    return [parse_time(pod.meta.creation_timestamp)] if read_pod(pod).status.phase == "Pending" else []


def _is_being_set_up(evidence: Evidence, pod: Suspect) -> bool:
    events, scheduled = evidence.events(pod.obj), stored_conditions(pod.obj).get("PodScheduled")
    started = max((each.at for each in events if each.reason == "Started"), default=None)
    warnings = (each for each in events if each.type == "Warning" and each.reason not in _NO_OBSTACLE)
    if any(not started or each.at > started for each in warnings):
        return False
    steps = [
        pod.obj.meta.creation_timestamp,
        scheduled.last_transition_time if scheduled else "",
        *(each.last_exit.finished_at for each in pod.standings if each.last_exit),
    ]
    pulls = sum((each.reason == "Pulling") - (each.reason == "Pulled") for each in events)
    return is_within(evidence, pod.obj, max(steps), STABLE_RUN if pulls > 0 else _FOR_A_STEP)
