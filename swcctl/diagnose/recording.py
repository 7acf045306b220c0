"""An explanation's reads, saved as manifests from which it can be had again with no network.

The first document is the Recording. The others are the objects that were read, and an Observation for
each thing that was seen outside.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

import msgspec

from swcctl.diagnose.explain import Explanation
from swcctl.diagnose.scrubbing import scrubbed
from swcctl.model.annotations import APPLIED, GROUP, LAST_APPLIED
from swcctl.model.errors import Forbidden, InputError, NotServed, Unavailable
from swcctl.model.keys import PATH_ANNOTATION, ROOT, Key
from swcctl.model.kinds import Kind, guess_kind
from swcctl.model.objects import REDACTED, SECRET, Json, Object, Shape, Undecodable
from swcctl.model.times import format_time, parse_time
from swcctl.runtime.observations import OBSERVATION
from swcctl.runtime.options import Environment
from swcctl.runtime.reads import Read, Result, Subject
from swcctl.runtime.store import Query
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


class _Version(Shape, frozen=True):
    format: int


class _Versioned(Shape, frozen=True):
    spec: _Version


class _Document(Shape, frozen=True):
    spec: Recording


def record(explanation: Explanation, environment: Environment, settings: Mapping[str, Any]) -> list[Json]:
    own = explanation.diagnosis.object
    reads = [read for diagnosis in explanation.diagnoses for read in diagnosis.reads]
    absent = [r.topic for r in reads if isinstance(r.topic, Key) and r.result is Result.MISSING and r.served]
    head = Recording(
        FORMAT,
        Named(*_place(own.key)),
        format_time(explanation.at),
        "files" if environment.from_files else "cluster",
        environment.offline,
        environment.what_if,
        dict(settings),
        tuple(dict.fromkeys(_failures(reads))),
        tuple(dict.fromkeys(Named(*_place(key)) for key in absent)),
    )
    objects = [
        own,
        *(obj for read in reads for obj in read.objects),
        *explanation.owners,
        *(root.near_miss for root in (*explanation.root_causes, *explanation.warnings) if root.near_miss),
        *(event.source for event in explanation.events),
        *(event.source for diagnosis in explanation.diagnoses for event in diagnosis.events),
    ]
    seen = {
        read.topic: read.observation for read in reads if isinstance(read.topic, Subject) and read.observation
    }
    return [
        _manifest(RECORDING, "recording", head),
        *(_without_credentials(obj) for obj in {obj.key: obj for obj in objects}.values()),
        *(
            _manifest(
                OBSERVATION, f"seen-{number}", {"source": s.observes.source, "subject": s.name, "seen": what}
            )
            for number, (s, what) in enumerate(seen.items(), 1)
        ),
    ]


def recording_among(objects: Iterable[Object]) -> Recording | None:
    """Raises InputError if there are two, or one that cannot be read."""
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


def _place(topic: Key | Query) -> tuple[str, str, str, str, str]:
    name = topic.name if isinstance(topic, Key) else ""
    return topic.kind.api_version, topic.kind.name, topic.workspace or "", topic.namespace or "", name


def _failures(reads: Iterable[Read]) -> Iterator[FailedRead]:
    for read in reads:
        if isinstance(read.topic, Subject):
            continue
        if not read.served:
            yield FailedRead(*_place(read.topic), result="unserved")
        elif read.result in (Result.FORBIDDEN, Result.ERROR):
            forbidden = read.result is Result.FORBIDDEN
            yield FailedRead(
                *_place(read.topic), result="forbidden" if forbidden else "error", message=read.detail
            )


def _manifest(kind: Kind, name: str, spec: object) -> Json:
    head = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}}
    return head | {"spec": msgspec.to_builtins(spec)}


def _without_credentials(obj: Object) -> Json:
    body = obj.body()
    metadata = body.pop("metadata")
    annotations = {
        name: value
        for name, value in obj.meta.annotations.items()
        if name not in (LAST_APPLIED, PATH_ANNOTATION)
    }
    if APPLIED in annotations:
        # With the digest, a guess at a value that is left out could be checked.
        annotations[APPLIED] = REDACTED
    if obj.key.workspace != ROOT:
        annotations[PATH_ANNOTATION] = obj.key.workspace
    metadata |= {
        "annotations": scrubbed(annotations),
        "managedFields": _writers(metadata.get("managedFields")),
    }
    rest = body if obj.key.kind == SECRET else scrubbed(body, bulk=obj.key.kind.name == "ConfigMap")
    head = {"apiVersion": body["apiVersion"], "kind": body["kind"]}
    return head | {"metadata": {name: value for name, value in metadata.items() if value}} | rest


def _writers(entries: Any) -> list[Json]:
    """Of managedFields, only who holds which status field and which finalizer."""
    kept = []
    for entry in entries if isinstance(entries, list) else ():
        match entry:
            case {"fieldsV1": dict(fields)}:
                short: Json = {}
                if isinstance(status := fields.get("f:status"), dict):
                    short["f:status"] = {name: {} for name in status if name != "."}
                if isinstance(metadata := fields.get("f:metadata"), dict) and "f:finalizers" in metadata:
                    short["f:metadata"] = {"f:finalizers": metadata["f:finalizers"]}
                if short:
                    kept.append(
                        {name: entry[name] for name in ("manager", "time") if name in entry}
                        | {"fieldsV1": short}
                    )
    return kept


_ERRORS = {"forbidden": Forbidden, "error": Unavailable, "unserved": NotServed}


class _AnyKey(Mapping[str, bytes]):
    """The values of a Secret that was recorded from a cluster, which does not even tell its keys."""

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
        # No document shows these kinds, and a `*Ref` field must still find them.
        self._kinds = [
            guess_kind(each.api_version, each.kind, namespaced=bool(each.namespace))
            for each in (*recording.absent, *recording.failed_reads)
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

    def _refuse(self, kind: Kind, workspace: str | None, name: str | None) -> None:
        for failure in self._failures:
            if failure.is_about(kind, workspace, name):
                raise _ERRORS[failure.result](failure.message)
