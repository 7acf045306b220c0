"""Pods that are ready at this moment, though a container of theirs keeps crashing."""

from datetime import timedelta

from swcctl.diagnose.inquiry import Inquiry
from swcctl.diagnose.links.link import Role, value_at
from swcctl.diagnose.links.reader import LinkReader, Links
from swcctl.diagnose.pod_faults import crash_of, read_pod
from swcctl.diagnose.pod_steps import steps_for_pod
from swcctl.model.objects import Object
from swcctl.model.pods import POD, ContainerStatus
from swcctl.model.times import parse_time
from swcctl.model.verdicts import Cause

_MANY = 5
_LATELY = timedelta(minutes=10)


async def restart_warnings(inquiry: Inquiry) -> list[Cause]:
    """For a ready Pod, or for a ready owner of Pods."""
    obj, reader = inquiry.obj, inquiry.reader
    if obj.key.kind != POD:
        return [Cause(child.key, "") for child in await _children_that_restart(reader, inquiry.links)]
    container = await _crashed_lately(reader, inquiry.links)
    if not container or not (last := container.last_state.terminated):
        return []
    message = (
        f"container {container.name} is ready now, but has restarted {container.restart_count} times;"
        f" its last exit was {last.word}, at {last.finished_at}"
    )
    steps = await steps_for_pod(reader, inquiry.links, crash_of(container))
    return [Cause(obj.key, message, steps, reason="Restarting")]


async def _children_that_restart(reader: LinkReader, links: Links) -> list[Object]:
    children = filter(None, (link.target for link in links.having(Role.CHILD)))
    return [child for child in children if await _restarts(reader, child)]


async def _restarts(reader: LinkReader, obj: Object) -> bool:
    if obj.key.kind == POD:
        return await _crashed_lately(reader, Links(obj, {})) is not None
    if obj.key.kind.resource != "replicasets.apps" or not value_at(body := obj.body(), "status.replicas"):
        return False
    await reader.add_children(links := Links(obj, body))
    return bool(await _children_that_restart(reader, links))


async def _crashed_lately(reader: LinkReader, links: Links) -> ContainerStatus | None:
    status = read_pod(links.obj).status
    for each in (*status.container_statuses, *status.init_container_statuses):
        last = each.last_state.terminated
        if not (last and each.ready and each.state.running is not None and each.restart_count >= _MANY):
            continue
        # Unknown is what a container gets when its Node is rebooted.
        crashed = last.reason == "OOMKilled" or (last.exit_code and last.reason != "Unknown")
        ended = parse_time(last.finished_at)
        if crashed and ended and (now := await reader.now(links)) and now - ended < _LATELY:
            return each
    return None
