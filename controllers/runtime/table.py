"""The objects of one kind that a view holds, indexed by whichever queries have been asked of them."""

from collections.abc import Iterator
from typing import NamedTuple

from controllers.model.keys import Key
from controllers.model.objects import Object
from controllers.runtime.reads import Index, Query


class Change(NamedTuple):
    key: Key
    before: Object | None
    after: Object | None
    queries: frozenset[Query]
    """The lists that the object was in, or is in now."""

    def __str__(self) -> str:
        verb = "deleted" if self.after is None else "created" if self.before is None else "changed"
        return f"{self.key} {verb}"


class _Form(NamedTuple):
    """What a query narrows by. An object answers at most one query of each form."""

    by_workspace: bool
    by_namespace: bool
    lookup: Index | None

    def query_for(self, obj: Object) -> Query | None:
        value = self.lookup.value(obj) if self.lookup else ""
        if value is None:
            return None
        key = obj.key
        workspace = key.workspace if self.by_workspace else None
        return Query(key.kind, workspace, key.namespace if self.by_namespace else None, self.lookup, value)


class Table:
    def __init__(self) -> None:
        self.objects: dict[Key, Object] = {}
        self._forms: set[_Form] = set()
        self._members: dict[Query, set[Key]] = {}

    def select(self, query: Query) -> list[Object]:
        """Sorted, so that no reconcile depends on the order in which objects arrived."""
        form = _Form(query.workspace is not None, query.namespace is not None, query.index)
        if form not in self._forms:
            self._forms.add(form)
            for obj in self.objects.values():
                if found := form.query_for(obj):
                    self._members.setdefault(found, set()).add(obj.key)
        keys = sorted(self._members.get(query, ()), key=lambda key: key.order)
        return [self.objects[key] for key in keys]

    def set(self, key: Key, after: Object | None) -> Change:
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
        return Change(key, before, after, left | joined)

    def _queries(self, obj: Object | None) -> Iterator[Query]:
        if obj is not None:
            yield from filter(None, (form.query_for(obj) for form in self._forms))
