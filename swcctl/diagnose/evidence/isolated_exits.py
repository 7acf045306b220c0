"""Exits that are not a crash loop despite a high restart count, such as those from Node reboots."""

from collections.abc import Iterator
from datetime import timedelta

from swcctl.diagnose.containers import STABLE_RUN, Stage, standings
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.leftovers import series_name
from swcctl.diagnose.evidence.suspects import Container, read_pod
from swcctl.model.objects import Object
from swcctl.model.pods import POD, ContainerDetail
from swcctl.model.times import parse_time

_LOST_BY_DOCKER = 255
"""When Docker starts, it gives this code and one time to each container that was running."""
_MANY_WORKLOADS = 3
_FIRST_BACK_OFF, _RESTARTS_PAST_IT = timedelta(seconds=15), 4
"""The kubelet waits 10 seconds after a second exit in a row, and twice as long after each further one."""


def ended_with_its_node(container: Container, ended: ContainerDetail, evidence: Evidence) -> bool:
    """Whether the container ended because its Node went down.

    Only containerd reports that, as reason Unknown.
    """
    running, pod = container.status.state.running, container.pod.obj
    began, at = running and parse_time(running.started_at), parse_time(ended.finished_at)
    if not (began and at) or ended.reason == "OOMKilled":
        return False
    # A sandbox that dies again and again is a fault of its own.
    if any(
        each.reason == "SandboxChanged" and each.times == 1 and at <= each.at <= began
        for each in evidence.events(pod)
    ):
        return True
    if ended.exit_code != _LOST_BY_DOCKER:
        return False
    similar = evidence.lookup(POD, pod.key, _by_loss, (read_pod(pod).spec.node_name, ended.finished_at))
    return len(set(map(series_name, similar))) >= _MANY_WORKLOADS


def exits_since_a_reboot(container: Container, evidence: Evidence) -> int:
    """Its restart count, less the restarts up to its Pod's new sandbox, if the Events show one."""
    events = evidence.events(container.pod.obj)
    anew = [each for each in events if each.reason == "SandboxChanged"]
    if len(anew) != 1 or anew[0].times > 1:
        return container.status.restart_count
    starts = sum(
        each.times
        for each in events
        if (each.reason, each.container) == ("Started", container.name) and each.at >= anew[0].at
    )
    return min(starts - 1, container.status.restart_count) if starts else container.status.restart_count


def was_restarted_at_once(container: Container, ended: ContainerDetail) -> bool:
    """Whether the restart had no back-off, which shows that the earlier restarts are not part of a loop."""
    running = container.status.state.running
    began, at = running and parse_time(running.started_at), parse_time(ended.finished_at)
    if not (began and at) or container.stage is not Stage.READY or ended.reason == "OOMKilled":
        return False
    has_many = container.status.restart_count >= _RESTARTS_PAST_IT
    return has_many and began - at < _FIRST_BACK_OFF and not ended.lasted(STABLE_RUN)


def _by_loss(obj: Object) -> Iterator[tuple[str, str]]:
    pod = read_pod(obj)
    for each in standings(pod):
        if each.last_exit and each.last_exit.exit_code == _LOST_BY_DOCKER:
            yield pod.spec.node_name, each.last_exit.finished_at
