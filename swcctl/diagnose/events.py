"""An object's recent Events. They are a help and no more, so a refusal counts as none."""

from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

import msgspec

from swcctl.model.errors import WorldError
from swcctl.model.keys import Key
from swcctl.model.objects import Object, Shape, Undecodable
from swcctl.model.times import parse_time
from swcctl.worlds.events import events_about
from swcctl.worlds.world import World

MOST_EVENTS = 5


class _Involved(Shape, frozen=True):
    kind: str = ""
    name: str = ""
    uid: str = ""


class _Series(Shape, frozen=True):
    count: int = 0
    last_observed_time: str = ""


class _Event(Shape, frozen=True):
    involved_object: _Involved = _Involved()
    type_: str = msgspec.field(default="", name="type")
    reason: str = ""
    message: str = ""
    count: int = 1
    series: _Series = _Series()
    event_time: str = ""
    last_timestamp: str = ""


class Event(NamedTuple):
    at: datetime
    about: Key
    type: str
    reason: str
    message: str
    times: int
    source: Object


async def recent_events(world: World, obj: Object) -> list[Event]:
    events = []
    with suppress(WorldError):
        for found in await events_about(world, obj.key):
            with suppress(Undecodable):
                events += _about(obj, found)
    return sorted(events, key=lambda event: event.at)[-MOST_EVENTS:]


def _about(obj: Object, found: Object) -> list[Event]:
    read, key = found.read(_Event), obj.key
    involved = read.involved_object
    at = parse_time(read.series.last_observed_time or read.last_timestamp or read.event_time)
    # An earlier object of the same name had another uid. Manifests may give none.
    uids = {involved.uid, obj.body()["metadata"].get("uid")} - {"", None}
    if at is None or (involved.kind, involved.name) != (key.kind.name, key.name) or len(uids) > 1:
        return []
    return [Event(at, key, read.type_, read.reason, read.message, read.series.count or read.count, found)]
