"""The cached objects of one kind, indexed by whichever queries have been asked of them."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import msgspec

from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.objects import Object, Undecodable
from swcctl.worlds.world import Selection

_MOST_RELEASED = 1024
"""How many released uids are remembered.

A list may swallow the event that would clear one, and forgetting one early costs only a refused write.
"""


@dataclass(frozen=True, eq=False)
class Index:
    """A way to look objects up by something other than their name."""

    name: str
    of: Callable[[Object], str | frozenset[str] | None]
    """An object's value or values, from it alone. None leaves it out, and so does being undecodable."""
    is_label: bool = False

    @staticmethod
    def of_label(label: str) -> "Index":
        """An index by a label's value. A server can answer such a list without sending the rest."""
        return by_label(label)

    def values(self, obj: Object) -> Iterable[str]:
        try:
            found = self.of(obj)
        except Undecodable:
            return ()
        return () if found is None else found if isinstance(found, frozenset) else (found,)


@cache
def by_label(label: str) -> Index:
    return Index(label, lambda obj: obj.meta.labels.get(label), is_label=True)


class Query(msgspec.Struct, frozen=True, gc=False):
    """A list of objects. None means any workspace, any namespace, or no index."""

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
        """The narrowest request that a server can answer this from."""
        labels = self.filter if self.index and self.index.is_label else ""
        return Selection(self.kind, self.workspace, self.namespace, labels)


class Change(NamedTuple):
    key: Key
    before: Object | None
    after: Object | None
    queries: frozenset[Query]
    """The lists that the object was in, or is in now."""

    def __str__(self) -> str:
        verb = "deleted" if self.after is None else "created" if self.before is None else "changed"
        return f"{self.key} {verb}"


class _QueryForm(NamedTuple):
    """What a query narrows by."""

    by_workspace: bool
    by_namespace: bool
    lookup: Index | None

    def queries_for(self, obj: Object) -> Iterator[Query]:
        key = obj.key
        workspace = key.workspace if self.by_workspace else None
        for value in self.lookup.values(obj) if self.lookup else ("",):
            yield Query(key.kind, workspace, key.namespace if self.by_namespace else None, self.lookup, value)


def differs(held: Object, read: Object) -> bool:
    """Whether two reads of an object differ.

    A revised schema changes what is read with no new version or event.
    """
    return held.meta != read.meta or (held.raw.rstrip() != read.raw.rstrip() and held.body() != read.body())


class Store:
    """The objects of one kind.

    Watches, fetches and our own writes all arrive here, in any order. An object never moves backwards.
    """

    def __init__(self, notify: Callable[[Change], None]) -> None:
        self.objects: dict[Key, Object] = {}
        self._notify = notify
        self._forms: set[_QueryForm] = set()
        self._members: dict[Query, set[Key]] = {}
        self._released: deque[str] = deque(maxlen=_MOST_RELEASED)

    def select(self, query: Query) -> list[Object]:
        """The matching objects, sorted so that no reconcile depends on the order in which they arrived."""
        form = _QueryForm(query.workspace is not None, query.namespace is not None, query.index)
        if form not in self._forms:
            self._forms.add(form)
            for obj in self.objects.values():
                for found in form.queries_for(obj):
                    self._members.setdefault(found, set()).add(obj.key)
        keys = sorted(self._members.get(query, ()), key=lambda key: key.order)
        return [self.objects[key] for key in keys]

    def put(self, obj: Object) -> None:
        """Hold `obj`, unless a later state of it is held already."""
        held = self.objects.get(obj.key)
        if held and held.meta.uid == obj.meta.uid:
            is_later = held.version < obj.version
        else:
            is_later = obj.meta.uid not in self._released
        if is_later:
            self.set(obj.key, obj)

    def advance(self, before: Object, after: Object | None) -> None:
        """Take in a later state of `before`, such as the result of a write, ahead of its watch event."""
        if after is None and before.meta.uid in self._released:
            self._released.remove(before.meta.uid)
        held = self.objects.get(before.key)
        if held is None or held.meta.uid != before.meta.uid:
            return
        if after is None or after.meta.uid != before.meta.uid:
            self.set(before.key, None)
        elif after.version == held.version and differs(held, after):
            # The event came first, by a watch that is older than the schema.
            self.set(before.key, after)
        else:
            self.put(after)

    def drop_released(self, obj: Object) -> None:
        """Our write removed the last finalizer of `obj`. Late watch events must not bring it back."""
        held = self.objects.get(obj.key)
        if held and held.meta.uid == obj.meta.uid:
            self._released.append(obj.meta.uid)
            self.set(obj.key, None)

    def set(self, key: Key, after: Object | None) -> None:
        """Replace what is held, whatever its version."""
        before = self.objects.get(key)
        left, joined = frozenset(self._queries(before)), frozenset(self._queries(after))
        for query in left - joined:
            members = self._members[query]
            members.discard(key)
            if not members:
                del self._members[query]
        for query in joined - left:
            self._members.setdefault(query, set()).add(key)
        if after is None:
            self.objects.pop(key, None)
        else:
            self.objects[key] = after
        self._notify(Change(key, before, after, left | joined))

    def _queries(self, obj: Object | None) -> Iterator[Query]:
        if obj is not None:
            for form in self._forms:
                yield from form.queries_for(obj)
