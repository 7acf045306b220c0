"""What a reconcile can read (a *topic*), and the record of one read."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import msgspec

from controllers.model.keys import Key
from controllers.model.kinds import Kind
from controllers.model.objects import Object, Undecodable
from controllers.runtime.outside import Observation, Result
from controllers.worlds.world import Selection


@dataclass(frozen=True, eq=False)
class Index:
    """A way to look objects up by something other than their name."""

    name: str
    of: Callable[[Object], str | None]
    """An object's value, from that object alone. None leaves it out, and so does being undecodable."""
    is_label: bool = False

    def value(self, obj: Object) -> str | None:
        try:
            return self.of(obj)
        except Undecodable:
            return None


@cache
def by_label(label: str) -> Index:
    return Index(label, lambda obj: obj.meta.labels.get(label), is_label=True)


class Query(msgspec.Struct, frozen=True, gc=False):
    """A list. None means any workspace, any namespace, or no index."""

    kind: Kind
    workspace: str | None = None
    namespace: str | None = None
    index: Index | None = None
    value: str = ""

    def __str__(self) -> str:
        return f"{self.kind.plural} with {self.filter}" if self.index else self.kind.plural

    @property
    def filter(self) -> str:
        return f"{self.index.name}={self.value}" if self.index else ""

    @property
    def selection(self) -> Selection:
        """The narrowest thing that a server can be asked for."""
        labels = self.filter if self.index and self.index.is_label else ""
        return Selection(self.kind, self.workspace, self.namespace, labels)


class Subject(msgspec.Struct, frozen=True, gc=False):
    """Something that a source observes, such as one relay URL."""

    observes: type[Observation]
    name: str

    def __str__(self) -> str:
        return f"{self.observes.source} {self.name}"


Topic = Key | Query | Subject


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
