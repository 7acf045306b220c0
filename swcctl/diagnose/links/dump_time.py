"""About when a dump was taken. It does not say, but some of its objects are written every few seconds."""

from contextlib import suppress
from datetime import datetime

from swcctl.diagnose.links.link import mappings_at, text_at
from swcctl.model.errors import WorldError
from swcctl.model.keys import Key
from swcctl.model.times import parse_time
from swcctl.worlds.files.kinds import kind_for
from swcctl.worlds.world import Selection, World

_TIMES = {
    kind_for("coordination.k8s.io/v1", "Lease", True): ("spec.renewTime",),
    kind_for("v1", "Event", True): ("lastTimestamp", "eventTime"),
    kind_for("v1", "Node", False): ("status.conditions[].lastHeartbeatTime",),
    kind_for("v1", "Pod", True): (
        "metadata.creationTimestamp",
        "status.conditions[].lastTransitionTime",
        "status.containerStatuses[].state.running.startedAt",
    ),
}


async def newest_time(world: World) -> tuple[datetime, Key] | None:
    """With the object that holds it."""
    found = []
    for kind, paths in _TIMES.items():
        with suppress(WorldError):
            for obj in (await world.list(Selection(kind))).objects:
                body = obj.body()
                for within, _, field in (path.rpartition(".") for path in paths):
                    times = (parse_time(text_at(each, field)) for _, each in mappings_at(body, within))
                    found += [(time, obj.key) for time in times if time]
    return max(found, key=lambda each: each[0], default=None)
