"""Estimates when a dump was taken, from objects that are rewritten every few seconds."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from swcctl.model.built_in import built_in
from swcctl.model.errors import WorldError
from swcctl.model.objects import Object, Shape, Undecodable
from swcctl.model.pods import ContainerStatus
from swcctl.model.times import parse_time
from swcctl.worlds.world import Selection, World

_KINDS = tuple(map(built_in, ("Lease", "Event", "Node", "Pod")))


class _Condition(Shape, frozen=True):
    last_heartbeat_time: str | None = None
    last_transition_time: str | None = None


class _Status(Shape, frozen=True):
    conditions: tuple[_Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()


class _Spec(Shape, frozen=True):
    renew_time: str | None = None


class _Timed(Shape, frozen=True):
    spec: _Spec = _Spec()
    status: _Status = _Status()
    last_timestamp: str | None = None
    event_time: str | None = None


async def newest_time(world: World) -> datetime | None:
    written = set[str | None]()
    for kind in _KINDS:
        with suppress(WorldError):
            for obj in (await world.list(Selection(kind))).objects:
                with suppress(Undecodable):
                    written.update(_times(obj))
    return max(filter(None, map(parse_time, filter(None, written))), default=None)


def _times(obj: Object) -> Iterator[str | None]:
    read = obj.read(_Timed)
    yield from (obj.meta.creation_timestamp, read.spec.renew_time, read.last_timestamp, read.event_time)
    for condition in read.status.conditions:
        yield from (condition.last_heartbeat_time, condition.last_transition_time)
    for container in read.status.container_statuses:
        if container.state.running:
            yield container.state.running.started_at
