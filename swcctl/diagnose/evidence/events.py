"""An object's recent Events. They are optional evidence, so a refused read counts as no Events."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import NamedTuple

import msgspec

from swcctl.diagnose.evidence.reader import Reader
from swcctl.diagnose.evidence.suspects import Suspect, remembered
from swcctl.diagnose.findings import Clue
from swcctl.diagnose.links.references import ownership
from swcctl.diagnose.wording import tidied
from swcctl.model.conditions import stored_conditions
from swcctl.model.errors import WorldError
from swcctl.model.keys import Key
from swcctl.model.masking import masked
from swcctl.model.objects import Object, Shape, Undecodable
from swcctl.model.pods import POD
from swcctl.model.times import parse_time
from swcctl.runtime.store import Index, Query
from swcctl.worlds.events import CORE_EVENT, events_about, events_beside
from swcctl.worlds.world import World

_REPEATS_THE_STATE = re.compile(
    r"Back-off (restarting|pulling) |Error: \w+$|0/\d+ nodes are available"
    r"|Unable to attach or mount volumes: .*timed out"
)
"""Matches Events that recur, and say only what a Pod's status says, or once said."""
_SET_UP = ("Pulling", "Pulled", "Started")
_PUT_RIGHT_BY = {
    "FailedScheduling": ("Scheduled", *_SET_UP),
    **dict.fromkeys(("FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox"), _SET_UP),
}


class _Involved(Shape, frozen=True):
    field_path: str = ""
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
    first_timestamp: str = ""
    last_timestamp: str = ""


class Event(NamedTuple):
    at: datetime
    about: Key
    type: str
    reason: str
    message: str
    times: int
    source: Object
    first_at: datetime
    container: str = ""

    @property
    def clue(self) -> Clue:
        return Clue("event", self.about, self.message)


@remembered
def events_of(reader: Reader, obj: Object) -> list[Event]:
    """The object's Events, oldest first."""
    world, key = reader.engine.cache.world, obj.key
    if reader.in_bulk:
        return among(obj, reader.read(_query_for(key, world)).objects)
    try:
        found = among(obj, reader.fetched(("events", key), partial(events_about, world, key)))
    except WorldError:
        return []
    reader.keep(event.source for event in found)
    return found


@remembered
def words_of(reader: Reader, suspect: Suspect) -> str:
    if suspect.is_ready:
        return ""
    warnings = (each.message for each in events_of(reader, suspect.obj) if each.type == "Warning")
    return "\n".join([status_words(suspect), *warnings])


def status_words(suspect: Suspect) -> str:
    """What its status says, one message to a line."""
    conditions = () if suspect.is_ready else stored_conditions(suspect.obj).values()
    waits = (each.status.state.waiting for each in (suspect.standings if suspect.key.kind == POD else ()))
    messages = (each.message for each in (*conditions, *waits) if each)
    return "\n".join([suspect.verdict.reason, suspect.verdict.message, *messages])


def telling_warning(events: Sequence[Event]) -> Event | None:
    """The latest Warning that gives a cause, unless the Pod has since got past that step."""
    reached = {each.reason: each.at for each in events}
    warnings = (
        each
        for each in reversed(events)
        if each.type == "Warning"
        and not any(reached.get(step, each.at) > each.at for step in _PUT_RIGHT_BY.get(each.reason, ()))
    )
    return next((each for each in warnings if not _REPEATS_THE_STATE.match(each.message)), None)


def among(obj: Object, candidates: Iterable[Object]) -> list[Event]:
    events = []
    for found in candidates:
        with suppress(Undecodable):
            events += _about(obj, found)
    return sorted(events, key=lambda event: event.at)


def evictions_under(reader: Reader, owner: Object) -> list[Event]:
    """The eviction Events of the owner's Pods. They are matched by name, since the Pods may be gone."""
    key, found = owner.key, []
    for event in reader.lookup(CORE_EVENT, key, _by_evicted_family, key.name):
        read = event.read(_Event)
        found += _read(Key(POD, read.involved_object.name, key.workspace, key.namespace), read, event)
    return sorted(found, key=lambda event: event.at)


def _by_evicted_family(event: Object) -> list[str]:
    read = event.read(_Event) if b'"Evicted"' in event.raw else _Event()
    return [read.involved_object.name.rpartition("-")[0]] if read.reason == "Evicted" else []


def _subject(event: Object) -> str:
    involved = event.read(_Event).involved_object
    return f"{involved.kind}/{involved.name}"


_BY_SUBJECT = Index("subject", _subject)


def _query_for(key: Key, world: World) -> Query:
    """The query for one object's Events, for when the cache holds all Events."""
    _, workspace, namespace, *_ = events_beside(key)
    subject = f"{key.kind.name}/{key.name}"
    return Query(CORE_EVENT, None if world.has_manifests else workspace, namespace, _BY_SUBJECT, subject)


def _about(obj: Object, found: Object) -> list[Event]:
    read, key = found.read(_Event), obj.key
    involved = read.involved_object
    # An earlier object of the same name had another uid. Manifests may give none.
    uids = {involved.uid, ownership(obj).uid} - {""}
    if (involved.kind, involved.name) != (key.kind.name, key.name) or len(uids) > 1:
        return []
    return _read(key, read, found)


def _read(key: Key, read: _Event, found: Object) -> list[Event]:
    if not (at := parse_time(read.series.last_observed_time or read.last_timestamp or read.event_time)):
        return []
    first_at, times = (
        parse_time(read.first_timestamp or read.event_time) or at,
        read.series.count or read.count,
    )
    container = read.involved_object.field_path.partition("{")[2].rstrip("}")
    message = masked(tidied(read.message))
    return [Event(at, key, read.type_, read.reason, message, times, found, first_at, container)]
