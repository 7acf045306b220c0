"""The format of a recording, and the world in which it gives its explanation again with no network.

The first document is the Recording. The others are the objects that were read, and an Observation for
each thing that was seen outside.
"""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

from swcctl.model.annotations import GROUP
from swcctl.model.errors import (
    Forbidden,
    InputError,
    NotCollected,
    NotServed,
    Rejected,
    Unavailable,
    WorldError,
)
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind, guess_kind
from swcctl.model.objects import REDACTED, Json, Object, Shape, Undecodable
from swcctl.model.times import parse_time
from swcctl.worlds.world import Emit, Listing, Selection, World

RECORDING = Kind(GROUP, "Recording", "recordings")
FORMAT = 1


class Named(Shape, frozen=True):
    """An object or, without a name, a list."""

    api_version: str
    kind: str
    workspace: str = ""
    namespace: str = ""
    name: str = ""

    def is_about(self, kind: Kind, workspace: str | None, name: str | None) -> bool:
        same_kind = (self.api_version.rpartition("/")[0], self.kind) == (kind.group, kind.name)
        return same_kind and self.workspace in ("", workspace) and self.name == (name or "")


class FailedRead(Named, frozen=True, kw_only=True):
    result: Literal["forbidden", "error", "unserved"]
    message: str = ""


class SavedLog(Shape, frozen=True):
    pod: Named
    container: str
    previous: bool = False
    lines: tuple[str, ...] = ()
    result: Literal["found", "forbidden", "error", "refused", "omitted"] = "found"
    message: str = ""


class Recording(Shape, frozen=True):
    format: int
    object: Named
    at: str
    world: Literal["cluster", "files"]
    offline: bool = False
    what_if: bool = False
    settings: dict[str, Any] = {}
    failed_reads: tuple[FailedRead, ...] = ()
    absent: tuple[Named, ...] = ()
    refused: tuple[Named, ...] = ()
    """The manifests that failed for a field which their schema would not keep."""
    left_out: tuple[Named, ...] = ()
    """The kinds that a dump was not known to hold, each in one namespace."""
    taken_at: str = ""
    """When that dump was taken."""
    logs: tuple[SavedLog, ...] = ()


class _Version(Shape, frozen=True):
    format: int


class _Versioned(Shape, frozen=True):
    spec: _Version


class _Document(Shape, frozen=True):
    spec: Recording


def recording_among(objects: Iterable[Object]) -> Recording | None:
    """The Recording among the objects, if any. Raises InputError if there are two, or it cannot be read."""
    found = [obj for obj in objects if obj.key.kind == RECORDING]
    if not found:
        return None
    if found[1:]:
        raise InputError(
            f"{found[1].origin}: a second Recording, after {found[0].origin}; replay one at a time"
        )
    try:
        if (version := found[0].read(_Versioned).spec.format) != FORMAT:
            raise InputError(
                f"{found[0].origin}: this swcctl reads recordings of format {FORMAT}, not {version}"
            )
        recording = found[0].read(_Document).spec
    except Undecodable as error:
        raise InputError(f"{found[0].origin}: {error}") from error
    if parse_time(recording.at) is None:
        raise InputError(f"{found[0].origin}: spec.at is not a time such as 2026-01-31T09:00:00Z")
    return recording


def named(key: Key) -> Named:
    return Named(key.kind.api_version, key.kind.name, key.workspace, key.namespace, key.name)


ERRORS: dict[str, type[WorldError]] = {
    "forbidden": Forbidden,
    "omitted": NotCollected,
    "refused": Rejected,
    "unserved": NotServed,
    "error": Unavailable,
}


class _AllBut(frozenset[str]):
    def __contains__(self, namespace: object) -> bool:
        return not super().__contains__(namespace)


class _AnyKey(Mapping[str, bytes]):
    """Stands in for the data of a Secret recorded from a cluster, where even its keys are unknown."""

    def __getitem__(self, name: str) -> bytes:
        return REDACTED.encode()

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 0


class ReplayWorld(World):
    """The objects of a recording, with the same refusals as were met when it was made."""

    has_manifests = True

    def __init__(self, files: World, recording: Recording) -> None:
        self.description = f"the recording {files.description}"
        self._files, self._failures = files, recording.failed_reads
        self._recording, self.taken_at = recording, parse_time(recording.taken_at)
        # No document shows these kinds, and a `*Ref` field must still find them.
        self._kinds = [
            guess_kind(each.api_version, each.kind, namespaced=bool(each.namespace))
            for each in (*recording.absent, *recording.failed_reads, *recording.left_out)
        ]

    async def kinds(self) -> Sequence[Kind]:
        return list(dict.fromkeys([*await self._files.kinds(), *self._kinds]))

    async def get(self, key: Key) -> Object | None:
        self._refuse(key.kind, key.workspace, key.name)
        return await self._files.get(key)

    async def list(self, selection: Selection) -> Listing:
        self._refuse(selection.kind, selection.workspace, selection.name)
        listing = await self._files.list(selection)
        # So that a list of the whole kind does not answer for a narrower read that was refused.
        refused = any(each.kind == selection.kind.name for each in self._failures)
        return Listing(listing.objects, frozenset() if refused else None)

    async def watch(self, selection: Selection, emit: Emit) -> None:
        await self._files.watch(selection, emit)

    async def write_status(self, obj: Object, status: Json, manager: str) -> Object:
        return await self._files.write_status(obj, status, manager)

    async def patch(self, obj: Object, patch: Json, manager: str) -> Object | None:
        return await self._files.patch(obj, patch, manager)

    async def apply_child(self, key: Key, body: Json, manager: str, existing: Object | None) -> Object:
        return await self._files.apply_child(key, body, manager, existing)

    async def delete_child(self, obj: Object) -> None:
        await self._files.delete_child(obj)

    async def secret_values(self, key: Key) -> Mapping[str, bytes] | None:
        self._refuse(key.kind, key.workspace, key.name)
        values = await self._files.secret_values(key)
        if values is None:
            return None
        return dict.fromkeys(values, REDACTED.encode()) if values else _AnyKey()

    async def collected(self, kind: Kind) -> Container[str]:
        return _AllBut(each.namespace for each in self._recording.left_out if each.is_about(kind, "", None))

    async def logs(self, key: Key, container: str, *, previous: bool, lines: int) -> str:
        for log in self._recording.logs:
            if (log.pod, log.container, log.previous) == (named(key), container, previous):
                if log.result != "found":
                    raise ERRORS[log.result](log.message)
                return "\n".join(log.lines[-lines:])
        raise NotCollected("the recording does not hold them")

    def _refuse(self, kind: Kind, workspace: str | None, name: str | None) -> None:
        for failure in self._failures:
            if failure.is_about(kind, workspace, name):
                raise ERRORS[failure.result](failure.message)
