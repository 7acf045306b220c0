"""All that a reconciler may learn beyond its own object. Every read is recorded, whatever came of it."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache
from typing import Any, Generic, Self, TypeVar

from swcctl.model.conditions import Condition, next_conditions, stored_conditions
from swcctl.model.errors import Forbidden, NotServed, WorldError
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.objects import Json, Object
from swcctl.model.verdicts import Verdict
from swcctl.runtime import observations, reasons
from swcctl.runtime.cache import Cache
from swcctl.runtime.external import Source
from swcctl.runtime.kind_watch import widest
from swcctl.runtime.options import Environment
from swcctl.runtime.reads import Read, Result, Subject, T, Topic
from swcctl.runtime.store import Index, Query
from swcctl.worlds.world import World

S = TypeVar("S")


@dataclass(slots=True)
class Context(Generic[S]):
    """The context of one pass over one object.

    In each read, `via` is the field that names what is read, and `holder` is the object with that field, if
    that is not the one being reconciled.
    """

    settings: S
    environment: Environment
    _cache: Cache
    _clock: Callable[[], datetime]
    _declared: Collection[Kind] | None = None
    """The kinds that may be read. None allows any."""
    source: Source[Any] | None = None
    controller: Any = None
    """The `Controller` whose pass this is."""
    reads: list[Read] = field(default_factory=list)
    topics: list[Topic] = field(default_factory=list)
    """What was asked for, answered or not. A change to any of it calls for another reconcile."""
    moment: datetime | None = None
    """What the clock said, if it was read."""
    is_supposed: bool = False

    @property
    def world(self) -> World:
        return self._cache.world

    def now(self) -> datetime:
        """The time stays the same throughout a pass, so that a recording can give it again."""
        self.moment = self.moment or self._clock()
        return self.moment

    def conditions(self, obj: Object) -> dict[str, Condition]:
        """The stored conditions, by type. Malformed conditions count as none."""
        return stored_conditions(obj)

    def next_conditions(self, obj: Object, wanted: Iterable[tuple[str, bool, str, str]]) -> Sequence[Json]:
        """Conditions to store, from (type, holds, reason, message). Each keeps its time until it flips."""
        return next_conditions(obj, self.now(), wanted)

    def deleting_verdict(self, obj: Object) -> Verdict:
        """The verdict on an object that is being deleted, which names the finalizers that hold it."""
        return reasons.deleting(obj)

    def get(self, key: Key, *, via: str = "", holder: Key | None = None) -> Object | None:
        """The object, or None if it is absent or its kind is not served. Raises Forbidden or Unavailable."""
        found = self.read(key, via, holder)
        return found[0] if found else None

    def list(
        self,
        kind: Kind,
        *,
        workspace: str | None,
        namespace: str | None = None,
        where: tuple[Index, str] | None = None,
        whole: bool = False,
        via: str = "",
        holder: Key | None = None,
    ) -> tuple[Object, ...]:
        """Sorted by workspace, namespace and name; empty if the kind is not served. Raises as `get` does.

        A list of every workspace goes without a kcp shard that is down and was never seen. With `whole`,
        it raises instead.
        """
        return self.read(Query(kind, workspace, namespace, *(where or ())), via, holder, whole=whole)

    def observe(
        self, observes: type[T], name: str, *, hint: Any = None, via: str = "", holder: Key | None = None
    ) -> T | None:
        """What a recording or else the source says of `name`; None if neither can say."""
        subject = Subject(observes, name)
        seen = self._recorded(subject, observes)
        if seen is None and self.source:
            self.topics.append(subject)
            seen = self.source.observe(name, hint)
        result, detail = seen.outcome() if seen else (Result.ERROR, "not observed from here")
        self.reads.append(Read(subject, Result(result), via, holder, observation=seen, detail=detail))
        return seen

    def secret_values(self, secret: Object) -> Mapping[str, bytes]:
        """The values of a Secret that has been read. They are not recorded. Raises as `get` does."""
        # The Secret may have come from a list, and the answer is announced under its own key.
        self.topics.append(secret.key)
        try:
            return self._cache.secret_values(secret)
        except WorldError as error:
            self._note_failure(secret.key, error)
            raise

    def supposing(self) -> Self:
        """A context for a pass that is only imagined, at the same moment. What it reads is not kept."""
        return replace(self, reads=[], topics=[], moment=self.now(), is_supposed=True)

    def _note_failure(
        self, topic: Topic, error: WorldError, via: str = "", holder: Key | None = None
    ) -> None:
        result = Result.FORBIDDEN if isinstance(error, Forbidden) else Result.ERROR
        self.reads.append(Read(topic, result, via, holder, detail=str(error)))

    def _recorded(self, subject: Subject, observes: type[T]) -> T | None:
        if not self._cache.world.has_manifests:
            return None
        query = observations.query_for(subject)
        self.topics.append(query)
        try:
            documents = self._cache.select(query)
        except NotServed:
            return None
        return observations.read_observation(documents[0], observes) if documents else None

    def read(
        self, topic: Key | Query, via: str = "", holder: Key | None = None, *, whole: bool = False
    ) -> tuple[Object, ...]:
        """What `get` and `list` have in common."""
        cache = self._cache
        if self._declared is not None and topic.kind not in self._declared:
            raise LookupError(
                f"{topic.kind.name} is read but not declared: add it to the controller's `watches`"
            )
        self.topics.append(topic)
        labels = self.selector_of(topic.kind)
        try:
            found = tuple(
                filter(None, [cache.get(topic, labels=labels)])
                if isinstance(topic, Key)
                else cache.select(topic, whole=whole, labels=labels)
            )
        except NotServed:
            detail = f"{topic.kind.resource} is not served"
            self.reads.append(Read(topic, Result.MISSING, via, holder, detail=detail, served=False))
            return ()
        except WorldError as error:
            self._note_failure(topic, error, via, holder)
            raise
        result = Result.FOUND if found else Result.MISSING
        detail = f"only those labelled {labels} are read" if labels and not found else ""
        self.reads.append(Read(topic, result, via, holder, found, detail=detail))
        return found

    def selector_of(self, kind: Kind) -> str:
        """The label selector for a kind. To this controller, objects that do not match it are absent."""
        selectors = _selectors(self.controller) if self.controller else None
        return selectors.get(kind, "") if selectors else ""


@lru_cache(maxsize=64)
def _selectors(controller: Any) -> Mapping[Kind, str]:
    return {kind: each.labels for kind, each in widest(controller.all_watches).items() if each.labels}
