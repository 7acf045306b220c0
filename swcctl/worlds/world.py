"""The seam between the runtime and wherever objects live.

Objects are addressed by workspace path. A world that names workspaces otherwise translates.
Every method raises only WorldError and its subclasses.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from types import MappingProxyType
from typing import NamedTuple

import msgspec

from swcctl.model import selectors
from swcctl.model.errors import InputError, NotCollected, NotServed, WorldError
from swcctl.model.keys import Key, is_workspace_path
from swcctl.model.kinds import Kind
from swcctl.model.objects import Json, Object
from swcctl.model.selectors import DESCENDANTS, Scope


class Selection(NamedTuple):
    """A selection of objects of one kind. A field that is None matches anything."""

    kind: Kind
    workspace: str | None = None
    namespace: str | None = None
    labels: str = ""
    name: str | None = None

    def has(self, obj: Object) -> bool:
        key = obj.key
        return (
            key.kind == self.kind
            and self.workspace in (None, key.workspace)
            and (self.namespace is None or key.namespace in ("", self.namespace))
            and self.name in (None, key.name)
            and selectors.matches(self.labels, obj.meta.labels)
        )


@dataclass(frozen=True, slots=True)
class Listing:
    objects: Sequence[Object]
    covered: frozenset[str] | None = None
    """The workspaces that were listed whole; None means all. Elsewhere, absence proves nothing."""
    gaps: Mapping[str, WorldError] = field(default_factory=dict)
    """What could not be listed: a workspace by its path, all below one as `path:*`, or `shard NAME`."""

    def covers(self, workspace: str | None) -> bool:
        return self.covered is None or workspace in self.covered

    def gaps_in(self, scope: Scope) -> dict[str, WorldError]:
        """The gaps that may hide objects of the scope."""
        is_accounted_for = bool(scope.workspaces) and all(map(self.covers, scope.workspaces))

        def matters(place: str) -> bool:
            path = place.removesuffix(DESCENDANTS)
            return scope.has_workspace(path) if is_workspace_path(path) else not is_accounted_for

        return {place: error for place, error in self.gaps.items() if matters(place)}


# A watch is made of *parts*, each with a list and a stream of its own, such as one for each kcp shard.
# Until it says otherwise, it has the single part "".


class Location(NamedTuple):
    """Where a watch would have the objects of one workspace."""

    parts: Collection[str]
    """The parts that must be listed before an object there counts as absent. Some may not exist yet."""
    followed: bool
    """False if the watch does not reach the workspace. It may hold objects that no part will ever have."""


class Parts(msgspec.Struct, frozen=True):
    """The watch now has exactly these parts. Objects of any other are gone."""

    names: frozenset[str]
    locate: Callable[[str | None], Location] | None = None
    """Gives the current Location of a workspace, or of all. Without it, any part may hold any workspace."""
    widen: Callable[[str | None], None] | None = None
    """Extends the watch to a workspace outside the scope, or all of them, because it is being read."""
    incidental: frozenset[str] = frozenset()
    """The parts that are followed only for such reads, and hold nothing of the scope."""


@dataclass(frozen=True, slots=True)
class Listed:
    """The whole content of a part."""

    objects: Sequence[Object]
    part: str = ""


class Arriving(NamedTuple):
    """One page of a long list. A world need not send these, and the objects come again with `Listed`."""

    objects: Sequence[Object]
    part: str = ""


class Changed(msgspec.Struct, frozen=True):
    object: Object
    part: str = ""


class Deleted(msgspec.Struct, frozen=True):
    """The object, in its last state, has gone or left the selection."""

    object: Object
    part: str = ""


class Alive(msgspec.Struct, frozen=True):
    """The stream is open and the server was just heard from."""

    part: str = ""


class Broken(msgspec.Struct, frozen=True):
    """The part is not being followed. The world keeps trying."""

    error: WorldError
    part: str = ""


WatchEvent = Parts | Arriving | Listed | Changed | Deleted | Alive | Broken
Emit = Callable[[WatchEvent], None]


def is_for_want_of(refusal: WorldError, unwritten: Iterable[Key]) -> bool:
    """Whether a preview was refused for lack of one of these, such as its namespace or its CRD."""
    if isinstance(refusal, NotServed):
        return any(key.kind.name == "CustomResourceDefinition" for key in unwritten)
    return any(f'"{key.name}" not found' in str(refusal) for key in unwritten)


class SecretData(dict[str, bytes]):
    """A Secret's values, from a world that holds no more of a Secret than its metadata."""

    fields: Mapping[str, object] = MappingProxyType({})
    """The rest of the Secret, such as its `type`."""


class World(ABC):
    description: str
    """For people: the files, or the context and server."""
    has_manifests = False
    """Some objects come from the user's files, which alone may hold recorded observations."""
    undiscovered: Mapping[str, WorldError] = MappingProxyType({})
    """The API versions, such as `metrics.k8s.io/v1beta1`, whose kinds the last `kinds` could not learn."""
    taken_at: datetime | None = None
    """When the objects were saved, if files say so."""
    unread_files: Sequence[WorldError] = ()
    """An error for each damaged file of a dump, and a NotCollected for each thing reported as left out."""

    def bind(self, scope: Scope) -> Scope:
        """The scope, with each workspace's shard known.

        Raises InputError if it names a shard that does not exist.
        """
        if scope.shards:
            raise InputError(f"--shard needs kcp, and {self.description} is not one")
        return scope

    def can_hold(self, kind: Kind) -> bool:
        """False if the kind can never work here, as Pods cannot on kcp."""
        return True

    def why_incomplete(self, kind: Kind) -> str:
        """Why the absence of an object of this kind proves nothing just now. Blank if it does."""
        return ""

    @abstractmethod
    async def kinds(self) -> Sequence[Kind]:
        """Each kind that can be listed here, once, in its preferred version. It fills `undiscovered`."""

    @abstractmethod
    async def get(self, key: Key) -> Object | None:
        """The object, or None if it is absent. Raises NotServed if the server does not serve its kind."""

    @abstractmethod
    async def list(self, selection: Selection) -> Listing:
        """Every selected object, as of now."""

    @abstractmethod
    async def watch(self, selection: Selection, emit: Emit) -> None:
        """Emit the selected objects and then their changes, until cancelled. Failures are emitted too."""

    @abstractmethod
    async def write_status(self, obj: Object, status: Json, manager: str) -> Object:
        """Replace the whole status. Raises Conflict unless the object is still exactly `obj`."""

    @abstractmethod
    async def patch(self, obj: Object, patch: Json, manager: str) -> Object | None:
        """Merge-patch anything but the status, guarded like `write_status`.

        None means that the object went, with its last finalizer.
        """

    @abstractmethod
    async def apply_child(self, key: Key, body: Json, manager: str, existing: Object | None) -> Object:
        """Server-side apply `body`, by force. A Secret's `stringData` is applied as `data`.

        Raises Conflict unless the name still belongs to `existing`, in whatever state, or with None, to
        nothing. Raises Rejected or Forbidden if the object is refused. What the controller applied under an
        earlier name counts as applied by `manager`.
        """

    @abstractmethod
    async def delete_child(self, obj: Object) -> None:
        """Delete it if it is still there, and its dependents later. Raises Conflict if it was replaced."""

    @abstractmethod
    async def secret_values(self, key: Key) -> Mapping[str, bytes] | None:
        """The one way to a Secret's values. None if it is absent."""

    async def preview_status(self, obj: Object, status: Json, manager: str) -> Object | None:
        """What `write_status` would return or raise, with nothing stored. None if no server can be asked."""
        return None

    async def preview_child(
        self, key: Key, body: Json, manager: str, existing: Object | None
    ) -> Object | None:
        """Like `preview_status`, for `apply_child`."""
        return None

    async def collected(self, kind: Kind) -> Container[str] | None:
        """The namespaces in which a dump is known to hold every object of the kind. None is all of them."""
        return None

    async def has_outside(self, kind: Kind, namespace: str) -> bool:
        """Whether any other namespace has an object of the kind."""
        return any(obj.key.namespace != namespace for obj in (await self.list(Selection(kind))).objects)

    async def logs(self, key: Key, container: str, *, previous: bool, lines: int) -> str:
        """The last lines that a Pod's container printed, or with `previous`, before its last restart.

        The text is as the container wrote it, control characters included.
        """
        raise NotCollected(f"there are no logs in {self.description}")

    async def close(self) -> None:  # noqa: B027
        """Let go of connections."""
