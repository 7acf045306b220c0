"""An informer keeps one kind's store current from a watch, and knows how far that store can be trusted.

Reconnecting and resuming are the world's job: see `worlds/kubernetes/watch.py`.
"""

import logging
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from swcctl.model.errors import Forbidden, NotServed, Pending, WorldError
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.runtime.reads import Notification
from swcctl.runtime.store import Query, Store
from swcctl.worlds.world import Alive, Broken, Changed, Deleted, Listed, Location, Parts, WatchEvent

log = logging.getLogger(__name__)


@dataclass
class Part:
    """The state of one list-and-watch. A kind has several on kcp, such as one for each shard."""

    keys: set[Key] = field(default_factory=set)
    listed: bool = False
    error: WorldError | None = None
    heard_at: float = field(default_factory=time.monotonic)

    @property
    def state(self) -> str:
        if isinstance(self.error, NotServed):
            return "unserved"
        if isinstance(self.error, Forbidden):
            return "forbidden"
        if not self.listed:
            return "unsynced"
        return "stale" if self.error else "live"

    @property
    def obstacle(self) -> type[Exception] | None:
        """What a read raises. A lost connection raises nothing: the last known objects still serve."""
        if self.listed and not isinstance(self.error, Forbidden):
            return None
        return type(self.error) if self.error else Pending


class Informer:
    def __init__(self, kind: Kind, store: Store, notify: Callable[[Notification], None]) -> None:
        self.kind = kind
        self.parts = {"": Part()}
        self._store, self._notify = store, notify
        self._locate: Callable[[str], Location] | None = None

    def require(self, topic: Key | Query) -> None:
        """Return if the store can answer `topic`. Otherwise raise Pending, or the WorldError in the way."""
        parts, _ = self._parts_holding(topic.workspace)
        errors = [part.error for part in parts if part.obstacle]
        if not errors:
            return
        if isinstance(topic, Key) and any(topic in part.keys and not part.obstacle for part in parts):
            return
        if None in errors:
            raise Pending
        for error in errors:
            # A part that lacks the kind holds none of it, which is an answer if another part has it.
            if error and (not isinstance(error, NotServed) or not any(part.listed for part in parts)):
                raise error.with_traceback(None)

    def is_current(self, workspace: str | None) -> bool:
        parts, followed = self._parts_holding(workspace)
        states = {part.state for part in parts}
        # Where the kind is not served nothing is being missed, but nothing is vouched for either.
        return followed and states - ({"unserved"} if workspace is None else set()) == {"live"}

    def on_event(self, event: WatchEvent) -> None:
        if isinstance(event, Parts):
            # The new parts come first, so that nobody takes the objects of the old for deleted.
            self._locate = event.locate
            self.parts.update({name: Part() for name in event.names - self.parts.keys()})
            for name in self.parts.keys() - event.names:
                self._replace(self.parts.pop(name), Listed(()))
            self._notify(self.kind)
            return
        part = self.parts[event.part]
        state, obstacle = part.state, part.obstacle
        self._apply(part, event)
        if part.state != state or part.obstacle != obstacle:
            self._log_state(event.part, state, part)
            self._notify(self.kind if part.obstacle != obstacle else Query(self.kind))

    def on_failure(self, error: WorldError) -> None:
        """The task that runs the watch has died, so no part is being followed."""
        for name in list(self.parts):
            self.on_event(Broken(error, name))

    def _parts_holding(self, workspace: str | None) -> tuple[Collection[Part], bool]:
        """The parts that might hold a workspace's objects, and whether the watch reaches it."""
        if workspace is None or self._locate is None:
            return self.parts.values(), True
        names, followed = self._locate(workspace)
        return [self.parts[name] for name in names if name in self.parts], followed

    def _apply(self, part: Part, event: Listed | Changed | Deleted | Alive | Broken) -> None:
        if isinstance(event, Broken):
            part.error = error = event.error
            if isinstance(error, NotServed):
                self._replace(part, Listed(()))
            if isinstance(error, NotServed) or (isinstance(error, Forbidden) and error.verb == "list"):
                part.listed = False
            return
        part.heard_at = time.monotonic()
        match event:
            case Changed(obj):
                part.keys.add(obj.key)
                self._store.put(obj)
            case Deleted(obj):
                part.keys.discard(obj.key)
                self._store.advance(obj, None)
            case Listed():
                self._replace(part, event)
                part.listed = True
                # A list that works does not show that a forbidden watch does.
                if not (isinstance(part.error, Forbidden) and part.error.verb == "watch"):
                    part.error = None
            case Alive():
                part.error = None

    def _replace(self, part: Part, listed: Listed) -> None:
        held = self._store.objects
        before, part.keys = part.keys, {obj.key for obj in listed.objects}
        for key in before - part.keys:
            # A workspace that is made anew may be on another shard before this one reports its end.
            if key in held and not any(key in other.keys for other in self.parts.values()):
                self._store.set(key, None)
        for obj in listed.objects:
            # A list is believed even if it is older, since a restored etcd counts versions anew.
            if obj.key not in held or held[obj.key].meta != obj.meta:
                self._store.set(obj.key, obj)

    def _log_state(self, name: str, before: str, part: Part) -> None:
        fields = {"kind": self.kind.resource, "state": part.state} | ({"part": name} if name else {})
        if part.error:
            level = logging.DEBUG if part.state == "unserved" and before == "unsynced" else logging.WARNING
            log.log(level, "watch: %s", part.error, extra={"fields": fields})
        elif before != "unsynced":
            log.info("watch is live", extra={"fields": fields})
