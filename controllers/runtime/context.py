"""All that a reconciler may learn beyond its own object. Every read is recorded, whatever came of it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, TypeVar

from controllers.model.errors import Forbidden, NotServed, WorldError
from controllers.model.keys import Key
from controllers.model.kinds import Kind
from controllers.model.objects import Object
from controllers.runtime import recorded
from controllers.runtime.outside import Environment, Result, Source, T
from controllers.runtime.reads import Index, Query, Read, Subject, Topic
from controllers.runtime.view import View

S = TypeVar("S")


@dataclass(frozen=True)
class Surroundings(Generic[S]):
    """What all reconciles of one controller have in common."""

    view: View
    settings: S
    environment: Environment
    clock: Callable[[], datetime]
    declared: frozenset[Kind] | None
    """The kinds that may be read. None allows any."""
    source: Source[Any] | None = None


class Context(Generic[S]):
    """`via` is the field that names what is read, and `holder` its object if not the reconciled one."""

    def __init__(self, around: Surroundings[S]) -> None:
        self._around = around
        self.settings = around.settings
        self.environment = around.environment
        self.reads: list[Read] = []
        self.topics: list[Topic] = []
        """What was asked for, answered or not. A change to any of it calls for another reconcile."""
        self.moment: datetime | None = None
        """What the clock said, if it was read."""

    def now(self) -> datetime:
        """The same throughout a pass, so that a recording can give it again."""
        self.moment = self.moment or self._around.clock()
        return self.moment

    def get(self, key: Key, *, via: str = "", holder: Key | None = None) -> Object | None:
        """None if the object is absent, or its kind is not served. Raises Forbidden or Unavailable."""
        found = self._read(key, via, holder)
        return found[0] if found else None

    def list(
        self,
        kind: Kind,
        *,
        workspace: str | None,
        namespace: str | None = None,
        where: tuple[Index, str] | None = None,
        via: str = "",
        holder: Key | None = None,
    ) -> tuple[Object, ...]:
        """Sorted by workspace, namespace and name; empty if the kind is not served. Raises as `get` does."""
        return self._read(Query(kind, workspace, namespace, *(where or ())), via, holder)

    def observe(
        self, observes: type[T], name: str, *, hint: Any = None, via: str = "", holder: Key | None = None
    ) -> T | None:
        """What a recording or else the source says of `name`; None if neither can say."""
        subject = Subject(observes, name)
        seen = self._recorded(subject, observes)
        if seen is None and self._around.source:
            self.topics.append(subject)
            seen = self._around.source.observe(name, hint)
        result, detail = seen.outcome() if seen else (Result.ERROR, "not observed from here")
        self.reads.append(Read(subject, result, via, holder, observation=seen, detail=detail))
        return seen

    def _recorded(self, subject: Subject, observes: type[T]) -> T | None:
        view = self._around.view
        if not view.world.has_manifests:
            return None
        query = recorded.query_for(subject)
        self.topics.append(query)
        try:
            documents = view.select(query)
        except NotServed:
            return None
        return recorded.read_observation(documents[0], observes) if documents else None

    def _read(self, topic: Key | Query, via: str, holder: Key | None) -> tuple[Object, ...]:
        view, declared = self._around.view, self._around.declared
        if declared is not None and topic.kind not in declared:
            raise LookupError(
                f"{topic.kind.name} is read but not declared: add it to the controller's `reads`"
            )
        self.topics.append(topic)
        try:
            found = tuple(filter(None, [view.get(topic)]) if isinstance(topic, Key) else view.select(topic))
        except NotServed:
            detail = f"{topic.kind.resource} is not served"
            self.reads.append(Read(topic, Result.MISSING, via, holder, detail=detail, served=False))
            return ()
        except WorldError as error:
            result = Result.FORBIDDEN if isinstance(error, Forbidden) else Result.ERROR
            self.reads.append(Read(topic, result, via, holder, detail=str(error)))
            raise
        self.reads.append(Read(topic, Result.FOUND if found else Result.MISSING, via, holder, found))
        return found
