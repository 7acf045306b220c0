"""The view of long-running commands: one watch for each declared kind."""

import logging
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

from controllers.model.errors import Forbidden, NotServed, WorldError
from controllers.model.keys import Key
from controllers.model.kinds import Kind
from controllers.runtime.outside import Pending
from controllers.runtime.reads import Query
from controllers.runtime.view import View
from controllers.worlds.world import (
    Alive,
    Broken,
    Changed,
    Deleted,
    Listed,
    Parts,
    Selection,
    WatchEvent,
    Whereabouts,
    World,
)

log = logging.getLogger(__name__)


@dataclass
class Part:
    """One list-and-watch, and how it is doing."""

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


class WatchedView(View):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._parts: dict[Kind, dict[str, Part]] = {}
        self._locators: dict[Kind, Callable[[str], Whereabouts] | None] = {}

    def follow(self, feeds: Iterable[Selection]) -> None:
        """Start watching the kinds that are not watched yet."""
        wanted: dict[Kind, Selection] = {}
        for feed in feeds:
            wanted[feed.kind] = feed if wanted.get(feed.kind, feed) == feed else Selection(feed.kind)
        for kind, feed in wanted.items():
            if kind not in self._parts:
                self._parts[kind] = {"": Part()}
                watching = partial(self.world.watch, feed, partial(self._take, kind))
                self.tasks.keep(f"watch of {kind.resource}", watching, partial(self._lose, kind))

    def parts(self) -> Iterator[tuple[Kind, str, Part]]:
        for kind, parts in self._parts.items():
            for name, part in parts.items():
                yield kind, name, part

    def require(self, topic: Key | Query) -> None:
        parts, _ = self._holders(topic.kind, topic.workspace)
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

    def is_current(self, kind: Kind, workspace: str | None) -> bool:
        if kind not in self._parts:
            return False
        parts, followed = self._holders(kind, workspace)
        states = {part.state for part in parts}
        # Where the kind is not served nothing is being missed, but nothing is vouched for either.
        return followed and states - ({"unserved"} if workspace is None else set()) == {"live"}

    def _holders(self, kind: Kind, workspace: str | None) -> tuple[Collection[Part], bool]:
        """The parts that might hold a workspace's objects, and whether the watch reaches it."""
        parts, locate = self._parts[kind], self._locators.get(kind)
        if workspace is None or locate is None:
            return parts.values(), True
        names, followed = locate(workspace)
        return [parts[name] for name in names if name in parts], followed

    def _lose(self, kind: Kind, error: WorldError) -> None:
        for name in list(self._parts[kind]):
            self._take(kind, Broken(error, name))

    def _take(self, kind: Kind, event: WatchEvent) -> None:
        parts = self._parts[kind]
        if isinstance(event, Parts):
            # The new parts come first, so that nobody takes the objects of the old for deleted.
            self._locators[kind] = event.locate
            parts.update({name: Part() for name in event.names - parts.keys()})
            for name in parts.keys() - event.names:
                self._replace(parts.pop(name), Listed(()))
            self.announce(kind)
            return
        part = parts[event.part]
        state, obstacle = part.state, part.obstacle
        self._apply(part, event)
        if part.state != state or part.obstacle != obstacle:
            _log_state(kind, event.part, state, part)
            self.announce(kind if part.obstacle != obstacle else Query(kind))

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
                self._put(obj)
            case Deleted(obj):
                part.keys.discard(obj.key)
                self.advance(obj, None)
            case Listed():
                self._replace(part, event)
                part.listed = True
                # A list that works does not show that a forbidden watch does.
                if not (isinstance(part.error, Forbidden) and part.error.verb == "watch"):
                    part.error = None
            case Alive():
                part.error = None

    def _replace(self, part: Part, listed: Listed) -> None:
        before, part.keys = part.keys, {obj.key for obj in listed.objects}
        for key in before - part.keys:
            # A workspace that is made anew may be on another shard before this one reports its end.
            if self.peek(key) and not any(key in other.keys for other in self._parts[key.kind].values()):
                self._set(key, None)
        for obj in listed.objects:
            # A list is believed even if it is older, since a restored etcd counts versions anew.
            held = self.peek(obj.key)
            if held is None or held.meta != obj.meta:
                self._set(obj.key, obj)


def _log_state(kind: Kind, name: str, before: str, part: Part) -> None:
    fields = {"kind": kind.resource, "state": part.state} | ({"part": name} if name else {})
    if part.error:
        level = logging.DEBUG if part.state == "unserved" and before == "unsynced" else logging.WARNING
        log.log(level, "watch: %s", part.error, extra={"fields": fields})
    elif before != "unsynced":
        log.info("watch is live", extra={"fields": fields})
