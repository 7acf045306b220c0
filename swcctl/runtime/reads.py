"""The record of what a reconcile read, and the index that finds whom to wake when any of it changes.

A *topic* is anything that can be read: one object, a list, or a subject outside the cluster.
"""

from collections.abc import Callable, Collection, Iterable
from enum import StrEnum
from typing import ClassVar, TypeVar

import msgspec

from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.objects import Object, Shape
from swcctl.runtime.store import Change, Query


class Result(StrEnum):
    FOUND = "found"
    MISSING = "missing"
    FORBIDDEN = "forbidden"
    ERROR = "error"


class Observation(Shape, frozen=True):
    """What a source saw of one subject. It is plain data, free of credentials, so that it can be recorded."""

    source: ClassVar[str]
    """The source's name in recordings, such as `relay`."""
    noun: ClassVar[str]
    """What a subject is called among an explanation's reads, such as `RelayEndpoint`."""

    def outcome(self) -> tuple[str, str]:
        """How the read went (found, missing, forbidden or error), and a few words on what was seen."""
        raise TypeError(f"{type(self).__name__} must define outcome()")


T = TypeVar("T", bound=Observation)


class Subject(msgspec.Struct, frozen=True, gc=False):
    """Something outside the cluster that a source observes, such as one relay URL."""

    observes: type[Observation]
    name: str

    def __str__(self) -> str:
        return f"{self.observes.source} {self.name}"


Topic = Key | Query | Subject

Notification = Change | Topic | Kind
"""An object changed, a topic has a new answer, or any read of a kind may have one."""


class Read(msgspec.Struct, frozen=True):
    topic: Topic
    result: Result
    via: str = ""
    """The field that named what was read, such as `spec.relayRef`."""
    holder: Key | None = None
    """The object that has that field, when it is not the one being reconciled."""
    objects: tuple[Object, ...] = ()
    observation: Observation | None = None
    detail: str = ""
    served: bool = True


class ReadIndex:
    """Which objects' last reconciles read each topic."""

    def __init__(self, abandoned: Callable[[Subject], None] = lambda _: None) -> None:
        """`abandoned` is told of each subject that loses its last reader."""
        self._abandoned = abandoned
        self._readers: dict[Topic, set[Key]] = {}
        self._topics: dict[Key, tuple[Topic, ...]] = {}

    def readers_of(self, topic: Topic) -> Collection[Key]:
        return self._readers.get(topic, ())

    def read_by(self, reader: Key) -> Collection[Topic]:
        return self._topics.get(reader, ())

    def affected_by(self, notification: Notification) -> Collection[Key]:
        if isinstance(notification, Change):
            return set(self.readers_of(notification.key)).union(*map(self.readers_of, notification.queries))
        if not isinstance(notification, Kind):
            return self.readers_of(notification)
        # A scan will do, since a whole kind is rarely listed anew.
        return {
            reader
            for topic, readers in self._readers.items()
            if not isinstance(topic, Subject) and topic.kind == notification
            for reader in readers
        }

    def extend(self, reader: Key, topics: Iterable[Topic]) -> None:
        self.replace(reader, (*self._topics.get(reader, ()), *topics))

    def replace(self, reader: Key, topics: Iterable[Topic]) -> None:
        before, after = self._topics.get(reader, ()), dict.fromkeys(topics)
        if before == tuple(after):
            return
        for topic in after:
            self._readers.setdefault(topic, set()).add(reader)
        for topic in before:
            if topic not in after:
                self._leave(topic, reader)
        if after:
            self._topics[reader] = tuple(after)
        else:
            del self._topics[reader]

    def _leave(self, topic: Topic, reader: Key) -> None:
        readers = self._readers[topic]
        readers.discard(reader)
        if not readers:
            del self._readers[topic]
            if isinstance(topic, Subject):
                self._abandoned(topic)
