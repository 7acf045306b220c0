"""The end of a container's log."""

from swcctl.model.errors import Rejected
from swcctl.model.keys import Key
from swcctl.worlds.kubernetes.errors import Action
from swcctl.worlds.kubernetes.resources import Resources, is_path_segment

MAX_LOG_BYTES = 2**20


async def last_lines(resources: Resources, pod: Key, container: str, previous: bool, lines: int) -> str:
    """A container's last lines.

    If they exceed MAX_LOG_BYTES, it gives fewer, or the start of a single line.
    """
    is_pod = (pod.kind.group, pod.kind.name) == ("", "Pod")
    if not (is_pod and is_path_segment(pod.name) and is_path_segment(pod.namespace)):
        raise Rejected(f"{pod} is not a Pod, so it has no logs")
    client, url = resources.client, resources.url(pod.kind, pod.namespace, pod.name) + "/log"
    asked = {"container": container, "previous": str(previous).lower(), "limitBytes": str(MAX_LOG_BYTES)}
    while True:
        log = await client.get_once(
            url, Action("get", "pods/log"), silence=client.timeouts.logs, params={**asked, "tailLines": lines}
        )
        if len(log) < MAX_LOG_BYTES or lines <= 1:
            return log[:MAX_LOG_BYTES].decode(errors="replace")
        # The limit cuts off the newest lines, which matter most.
        lines = max(min(lines, log.count(b"\n")) // 2, 1)
