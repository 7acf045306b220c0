"""A world that keeps every answer of another, so that a collection holds whatever a check has read."""

from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager

from swcctl.diagnose.evidence.logs import LogKey
from swcctl.model.errors import NotCollected, Rejected, WorldError
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.objects import Json, Object
from swcctl.worlds.world import Emit, Listing, Selection, World

_READ_ONLY = "nothing is written while collecting"


class Witness(World):
    def __init__(self, base: World) -> None:
        self._base = base
        self.description, self.has_manifests, self.taken_at = (
            base.description,
            base.has_manifests,
            base.taken_at,
        )
        self.objects: dict[Key, Object] = {}
        self.listed = set[Selection]()
        """The selections that were listed in full."""
        self.searched = set[Selection]()
        """The selections that were only searched by name or label, and so may have more objects."""
        self.gaps: dict[str, None] = {}
        self.failures: dict[Selection | LogKey, WorldError] = {}
        self.logs_read: dict[LogKey, str | None] = {}
        """The logs that were read. None for one that was asked for and did not come."""

    def can_hold(self, kind: Kind) -> bool:
        return self._base.can_hold(kind)

    async def kinds(self) -> Sequence[Kind]:
        kinds = await self._base.kinds()
        self.undiscovered = self._base.undiscovered
        return kinds

    async def get(self, key: Key) -> Object | None:
        place = Selection(key.kind, namespace=key.namespace or None)
        with self._noting_failure(place._replace(name=key.name)):
            obj = await self._base.get(key)
        if obj:
            self.objects.setdefault(key, obj)
        else:
            self.searched.add(place)
        return obj

    async def list(self, selection: Selection) -> Listing:
        place = Selection(
            selection.kind, namespace=selection.namespace if selection.kind.namespaced else None
        )
        with self._noting_failure(place._replace(name=selection.name)):
            listing = await self._base.list(selection)
        for obj in listing.objects:
            # The first copy is the one that was judged.
            self.objects.setdefault(obj.key, obj)
        self.gaps |= {f"{where}: {error}": None for where, error in listing.gaps.items()}
        if selection.labels or selection.name or selection.workspace:
            self.searched.add(place)
        elif not listing.gaps:
            self.listed.add(place)
        return listing

    async def logs(self, key: Key, container: str, *, previous: bool, lines: int) -> str:
        run = LogKey(key, container, previous)
        self.logs_read.setdefault(run)
        with self._noting_failure(run):
            text = self.logs_read[run] = await self._base.logs(key, container, previous=previous, lines=lines)
        return text

    async def collected(self, kind: Kind) -> Container[str] | None:
        return await self._base.collected(kind)

    async def has_outside(self, kind: Kind, namespace: str) -> bool:
        return await self._base.has_outside(kind, namespace)

    async def secret_values(self, key: Key) -> Mapping[str, bytes] | None:
        return await self._base.secret_values(key)

    async def watch(self, selection: Selection, emit: Emit) -> None:
        await self._base.watch(selection, emit)

    async def write_status(self, obj: Object, status: Json, manager: str) -> Object:
        raise Rejected(_READ_ONLY)

    async def patch(self, obj: Object, patch: Json, manager: str) -> Object | None:
        raise Rejected(_READ_ONLY)

    async def apply_child(self, key: Key, body: Json, manager: str, existing: Object | None) -> Object:
        raise Rejected(_READ_ONLY)

    async def delete_child(self, obj: Object) -> None:
        raise Rejected(_READ_ONLY)

    @contextmanager
    def _noting_failure(self, read: Selection | LogKey) -> Iterator[None]:
        try:
            yield
        except NotCollected:
            raise
        except WorldError as error:
            self.failures[read] = error
            raise
        self.failures.pop(read, None)
