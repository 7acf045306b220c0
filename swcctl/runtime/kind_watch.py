"""The informers of one kind: one as a rule, and more once a reader looks beyond its namespace."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from swcctl.model.errors import Forbidden
from swcctl.model.keys import Key, is_dns_label
from swcctl.model.kinds import Kind
from swcctl.model.tasks import Tasks
from swcctl.runtime.informer import Informer, Part
from swcctl.runtime.store import Query
from swcctl.worlds.world import Changed, Deleted, Listed, Selection, WatchEvent, World

MOST_NAMESPACES = 8
"""Beyond this many, one watch of the whole cluster costs less, if it is allowed."""


def widest(selections: Iterable[Selection]) -> dict[Kind, Selection]:
    """For each kind, one selection that holds all of its selections."""
    found: dict[Kind, Selection] = {}
    for each in selections:
        other = found.setdefault(each.kind, each)
        differing = (name for name, a, b in zip(each._fields, each, other, strict=True) if a != b)
        found[each.kind] = each._replace(**{name: each._field_defaults[name] for name in differing})
    return found


class KindWatch:
    """The informers of one kind.

    No object is in two, so one that lags cannot undo what another has stored.
    """

    def __init__(
        self, world: World, selection: Selection, tasks: Tasks, new: Callable[[], Informer], *, widens: bool
    ) -> None:
        self._world, self._selection, self._tasks, self._new = world, selection, tasks, new
        self._widens = widens and selection.namespace is not None
        self._informers: dict[str | None, Informer] = {}
        """The informers by namespace.

        The one under None covers all namespaces that have none of their own.
        """
        self.first = self._start(selection.namespace)

    def covering(self, namespace: str | None) -> Iterable[Informer]:
        """The informers that cover a namespace, or with None all of them. Any that is lacking is started."""
        if not self._widens:
            return (self.first,)
        informers = self._informers
        if namespace and namespace not in informers and self._deserves_its_own(namespace):
            self._start(namespace)
        if namespace and namespace in informers:
            return (informers[namespace],)
        rest = informers.get(None) or self._start(None)
        return (rest,) if namespace else list(informers.values())

    def require(self, topic: Key | Query) -> None:
        for informer in self.covering(topic.namespace or None):
            informer.require(topic)

    def holding(self, key: Key) -> Informer:
        return self._informers.get(key.namespace) or self._informers.get(None) or self.first

    def parts(self) -> Iterator[tuple[str, Part]]:
        for namespace, informer in self._informers.items():
            for name, part in informer.parts.items():
                if informer is self.first:
                    yield name, part
                else:
                    place = f"namespace {namespace}" if namespace else "other namespaces"
                    yield f"{name} {place}".lstrip(), replace(part, incidental=True)

    def _deserves_its_own(self, namespace: str) -> bool:
        rest = self._informers.get(None)
        return is_dns_label(namespace) and (
            _is_refused(rest) if rest else len(self._informers) < MOST_NAMESPACES
        )

    def _start(self, namespace: str | None) -> Informer:
        is_the_rest = namespace is None and bool(self._informers)
        informer = self._informers[namespace] = self._new()
        emit = partial(self._pass_on_the_rest, informer) if is_the_rest else informer.on_event
        watching = partial(self._world.watch, self._selection._replace(namespace=namespace), emit)
        self._tasks.keep(f"watch of {informer.kind.resource}", watching, informer.on_failure)
        return informer

    def _pass_on_the_rest(self, informer: Informer, event: WatchEvent) -> None:
        if isinstance(event, Listed):
            objects = [obj for obj in event.objects if obj.key.namespace not in self._informers]
            informer.on_event(replace(event, objects=objects))
        elif not (isinstance(event, Changed | Deleted) and event.object.key.namespace in self._informers):
            informer.on_event(event)


def _is_refused(informer: Informer) -> bool:
    """Whether the informer is forbidden and holds nothing, so that another may take a namespace from it."""
    return all(isinstance(part.error, Forbidden) and not part.keys for part in informer.parts.values())
