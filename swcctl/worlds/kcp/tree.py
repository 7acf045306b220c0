"""Finding workspaces as an ordinary user must: by listing the children of each, downward."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable
from functools import partial
from typing import NamedTuple, TypeVar

from swcctl.model.errors import NotServed, WorldError
from swcctl.model.keys import ROOT
from swcctl.model.objects import Json, Object, Shape
from swcctl.model.workspaces import WORKSPACE, WorkspaceStatus, path_of
from swcctl.worlds.kcp.outages import OutageFilter
from swcctl.worlds.kcp.server import ROOT_SHARD, SHARD_ANNOTATION, in_workspace, naming
from swcctl.worlds.kcp.shards import Shards
from swcctl.worlds.kcp.shared_informers import Reflector, SharedInformer, SingleFlight
from swcctl.worlds.kubernetes.resources import Resources
from swcctl.worlds.kubernetes.watch import Timings
from swcctl.worlds.world import Listing, Selection

T = TypeVar("T")

_AT_ONCE = 16
_UNOPENED = ("", "Scheduling", "Initializing")


class _Spec(Shape, frozen=True):
    mount: Json | None = None


class _Workspace(Shape, frozen=True):
    spec: _Spec = _Spec()
    status: WorkspaceStatus = WorkspaceStatus()


class Walk(NamedTuple):
    paths: list[str]
    hidden: dict[str, WorldError]
    """Why the children of some workspaces could not be listed."""


class _Child(NamedTuple):
    path: str
    shard: str | None


def _child_to_enter(workspace: Object) -> _Child | None:
    """The child workspace to descend into.

    None for a mount, which is another cluster, or one still being made.
    """
    read = workspace.read(_Workspace)
    if read.spec.mount is not None or read.status.phase in _UNOPENED:
        return None
    return _Child(path_of(workspace), workspace.meta.annotations.get(SHARD_ANNOTATION))


class Tree:
    def __init__(self, shards: Shards, starts: Iterable[str]) -> None:
        """`starts` are the workspaces to walk from. Each is entered even if its parent cannot be listed."""
        self.shards, self.server = shards, shards.server
        self.shard_of: dict[str, str | None] = {ROOT: ROOT_SHARD}
        """Each workspace's shard by path, as last seen."""
        self.starts = list(dict.fromkeys(starts))
        self.walk = SingleFlight(self._walk)
        self._turns = asyncio.Semaphore(_AT_ONCE)

    async def listing(self, selection: Selection) -> Listing:
        """List the objects of every workspace that can be found."""
        paths, hidden = await self.walk()
        found, gaps = await self.each(paths, lambda path: self.server.workspace(path).list(selection))
        objects = [obj for snapshot in found.values() for obj in snapshot.objects if selection.has(obj)]
        gaps |= {f"{path}:*": error for path, error in hidden.items() if path not in gaps}
        return Listing(objects, frozenset(found), gaps)

    async def ask(self, path: str, request: Callable[[], Awaitable[T]]) -> T:
        """Make a request to one workspace. Raises ShardUnavailable if its shard is down."""
        return await self.shards.ask_workspace(path, self.shard_of.get(path), request)

    async def each(
        self, paths: Iterable[str], ask: Callable[[str], Awaitable[T]]
    ) -> tuple[dict[str, T], dict[str, WorldError]]:
        """Answers and errors by workspace. One that is absent, or lacks the kind, is in neither."""

        async def answer(path: str) -> tuple[str, T | WorldError]:
            try:
                async with self._turns:
                    with naming(path):
                        return path, await self.ask(path, partial(ask, path))
            except WorldError as error:
                return path, error

        answers, errors = {}, {}
        for path, result in await asyncio.gather(*map(answer, paths)):
            if not isinstance(result, WorldError):
                answers[path] = result
            elif not isinstance(result, NotServed):
                errors[path] = result
        return answers, errors

    async def _walk(self) -> Walk:
        seen, hidden = dict[str, None](), dict[str, WorldError]()
        level = self.starts
        while level:
            seen |= dict.fromkeys(level)
            found, errors = await self.each(
                level, lambda path: self.server.workspace(path).list(Selection(WORKSPACE))
            )
            hidden |= errors
            entered = (_child_to_enter(obj) for snapshot in found.values() for obj in snapshot.objects)
            children = dict(filter(None, entered))
            self.shard_of |= children
            level = [path for path in children if path not in seen]
        return Walk(list(seen), hidden)


class TreeInformer(SharedInformer):
    def __init__(self, tree: Tree, timings: Timings, *, descend: bool = True) -> None:
        """Without `descend`, only the starting workspaces are followed."""
        super().__init__()
        self._shards, self._starts, self._timings = tree.shards, tree.starts, timings
        self.shard_of = tree.shard_of
        self.paths: Collection[str] = () if descend else tree.starts
        self._descend = descend
        self._children: dict[str, Reflector[_Child | None]] = {}
        self.unsettled: dict[str, WorldError | None] = {}
        """The workspaces whose children are not being followed: why not, or None if it is too soon to say."""

    def watching(self, path: str) -> Resources:
        return self._shards.watching_workspace(path, self.shard_of.get(path))

    def outage_filter(self, path: str) -> OutageFilter:
        """A new OutageFilter for one watch."""
        return OutageFilter(self._shards, partial(self.shard_of.get, path))

    def _start(self) -> None:
        if self._descend:
            self._update()

    def _stop(self) -> None:
        while self._children:
            self._children.popitem()[1].stop()

    def _update(self) -> None:
        before, self._children = self._children, {}
        paths = list(self._starts)
        for path in paths:
            if path not in self._children:
                reflector = self._children[path] = before.get(path) or self._follow(path)
                children = dict(filter(None, reflector.items.values()))
                self.shard_of.update(children)
                paths += children
        self.paths = self._children.keys()
        for path in before.keys() - self._children.keys():
            before[path].stop()
            self.shard_of.pop(path, None)
        unsettled = {}
        for path, reflector in self._children.items():
            error = reflector.error and in_workspace(path, reflector.error)
            if (error or not reflector.listed) and not isinstance(error, NotServed):
                unsettled[path] = error
        if unsettled or self.unsettled or before.keys() != self._children.keys():
            self.unsettled = unsettled
            self._notify()

    def _follow(self, path: str) -> Reflector[_Child | None]:
        resources, sift = self.watching(path), self.outage_filter(path)
        return Reflector(resources, Selection(WORKSPACE), _child_to_enter, self._update, self._timings, sift)
