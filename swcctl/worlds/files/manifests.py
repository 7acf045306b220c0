"""Turns files into objects. Every error names its file and line."""

import logging
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from io import BytesIO
from pathlib import Path
from typing import Any

import msgspec

from swcctl.model.built_in import BUILT_IN, CRD, defined_by
from swcctl.model.errors import InputError
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.objects import Object, Origin
from swcctl.worlds.files import helm, kustomize
from swcctl.worlds.files.bundles import members
from swcctl.worlds.files.bundles.bundle import Bundle, BundleReader
from swcctl.worlds.files.bundles.detection import is_dump_file, is_dump_folder
from swcctl.worlds.files.bundles.logs import SavedLogs
from swcctl.worlds.files.documents import each_document
from swcctl.worlds.files.dumps import is_edited_by_hand, later_copy, was_printed
from swcctl.worlds.files.emptiness import is_blank, is_empty_list, no_object_in
from swcctl.worlds.files.inputs import (
    MAX_FILE_BYTES,
    MAX_OBJECTS,
    STDIN,
    files_of,
    is_manifest_name,
    is_pipe,
    read_bytes,
    stamp_of,
)
from swcctl.worlds.files.inputs import Input as Input
from swcctl.worlds.files.intake import Intake, of_kind
from swcctl.worlds.files.kustomize import Kustomization
from swcctl.worlds.files.near_misses import NearMisses
from swcctl.worlds.files.settling import stamps_of
from swcctl.worlds.files.warnings import ManifestWarning, abridged

log = logging.getLogger(__name__)

_HEAD = {"apiversion", "kind", "metadata"}
_NAMES_A_KIND = re.compile(rb"kind[\s\"']*:", re.IGNORECASE)

Check = Callable[[Sequence[Object], bytes], Iterable[ManifestWarning]]


@dataclass
class _File:
    """What one file gave when it was parsed."""

    digest: int
    objects: list[Object] = field(default_factory=list)
    warnings: list[ManifestWarning] = field(default_factory=list)
    defined: list[Kind] = field(default_factory=list)
    """The kinds that its CRDs define."""
    stamp: tuple[int, ...] | None = None
    is_manifest: bool = False
    """Whether it has objects, or an empty List."""
    empty: str = ""
    """Its path, or that of a file which it was rendered from, if that should have objects and has none."""
    bundle: Bundle | None = None
    """The dump, if it is one. That may be a whole folder."""

    @cached_property
    def printed(self) -> set[Origin | None]:
        """The origins of its objects, if a cluster printed the file.

        Nobody can be asked to fix such a file.
        """
        return {obj.origin for obj in self.objects} if any(map(was_printed, self.objects)) else set()


@dataclass
class Manifests:
    """Reads the same inputs again and again, parsing only the files that have changed."""

    inputs: Sequence[Input]
    known: Sequence[Kind]
    check: Check | None = None
    """Given the objects and the bytes of each file that is parsed. It warns, or raises InputError."""
    warnings: list[ManifestWarning] = field(default_factory=list, init=False)
    """The warnings about all the inputs, as the last `read` that succeeded found them."""
    empty: list[ManifestWarning] = field(default_factory=list, init=False)
    """The inputs and files with nothing in them, which are no proof of a removal."""
    empty_inputs: list[ManifestWarning] = field(default_factory=list, init=False)
    """The entries of `empty` that are a whole input. An input with a warning of its own does not count."""
    _parsed: dict[tuple[str, str], _File] = field(default_factory=dict, init=False)
    _ever_manifests: set[str] = field(default_factory=set, init=False)

    def __post_init__(self) -> None:
        self._near_misses = NearMisses(self.known)
        # Once, so that an edit never changes how the other files are read.
        self._dump_folders = set(filter(is_dump_folder, self.inputs))

    @property
    def bundles(self) -> list[Bundle]:
        """The dumps among the inputs, as the last `read` found them."""
        return [file.bundle for file in self._parsed.values() if file.bundle]

    def logs_beside_manifests(self) -> Iterator[SavedLogs]:
        """The logs in folders that are read as manifests, as a dump that was tidied by hand is."""
        for source in self.inputs:
            with suppress(InputError):
                if source not in self._dump_folders:
                    yield SavedLogs(members.in_folder(source))

    def read(self) -> dict[Key, Object]:
        """Every object, or InputError if anything is wrong with any file."""
        listed: dict[tuple[str, str], tuple[Input, str, bool]] = {}
        by_input: dict[Input, list[tuple[str, str]]] = {source: [] for source in self.inputs}
        for source in self.inputs:
            for path, named in [(source.path, True)] if source in self._dump_folders else files_of(source):
                identity = (os.path.realpath(path), source.workspace)
                by_input[source].append(identity)
                if named or identity not in listed:
                    listed[identity] = source, path, named
        kustomizations = _kustomizations(path for _, path, _ in listed.values())
        unread, warnings = kustomize.alternatives(kustomizations.values())
        unread |= kustomize.patches(kustomizations.values())
        real_paths = {real_path for real_path, _ in listed}
        warnings += [warning for each in kustomizations.values() if (warning := each.warning(real_paths))]
        parsed = {}
        for identity, (source, path, named) in listed.items():
            if path in kustomizations or (identity[0] in unread and not named):
                continue
            last = self._parsed.get(identity)
            if source.kustomize:
                file = self._render(source, last)
            elif source in self._dump_folders:
                file = self._read_dump_folder(source, last)
            else:
                file = self._read_file(path, source, named, last)
            parsed[identity] = file
            warnings += file.warnings
        objects: dict[Key, Object] = {}
        for obj in self._as_defined(parsed.values()):
            if (twin := objects.setdefault(obj.key, obj)) is obj:
                continue
            if later := later_copy(twin, obj):
                objects[obj.key] = later
            elif _are_of_dumps(twin, obj, parsed.values()):
                objects[obj.key] = obj
                warnings.append(_of_copies(twin, obj))
            else:
                warnings.append(_duplicate_warning(twin, obj, kustomizations.values()))
        self.empty_inputs = [
            no_object_in(_label(source.path))
            for source, identities in by_input.items()
            if not any(
                parsed[each].is_manifest or parsed[each].warnings for each in identities if each in parsed
            )
        ]
        empty_files = (no_object_in(file.empty) for file in parsed.values() if file.empty)
        self._parsed, self.empty = parsed, list(dict.fromkeys([*empty_files, *self.empty_inputs]))
        self._warn(list(dict.fromkeys(warnings)))
        return objects

    def _as_defined(self, files: Collection[_File]) -> Iterator[Object]:
        """Every object, with what a CRD in any of the files says of its kind."""
        defined = {kind: kind for file in files for kind in file.defined if kind not in self.known}
        versioned = cache(lambda kind, version: replace(defined[kind], version=version))
        for file in files:
            for obj in file.objects:
                kind = obj.key.kind
                yield of_kind(obj, versioned(kind, kind.version)) if kind in defined else obj

    def _warn(self, warnings: list[ManifestWarning]) -> None:
        logged, self.warnings = set(abridged(self.warnings)), warnings
        for warning in abridged(warnings):
            if warning not in logged:
                log.warning("%s", warning)

    def _read_dump_folder(self, source: Input, last: _File | None) -> _File:
        digest = hash(tuple(stamps_of([source]).items()))
        if last and last.digest == digest:
            return last
        return self._read_dump(digest, source, lambda reader: reader.of_members(members.in_folder(source)))

    def _read_dump(self, digest: int, source: Input, read: Callable[[BundleReader], Bundle]) -> _File:
        intake = Intake(self.known, self._near_misses, source.workspace)
        bundle = read(BundleReader(_label(source.path), intake.take, has_exclusions=bool(source.exclude)))
        damage = [ManifestWarning(Origin("", 0), each) for each in bundle.damaged]
        file = _File(digest, list(bundle.objects.values()), intake.warnings + damage, bundle=bundle)
        file.is_manifest = bool(file.objects or bundle.coverage.whole)
        if bundle.collection:
            served = (each.as_kind() for each in bundle.collection.kinds)
            file.defined = [kind for kind in served if kind not in BUILT_IN]
        return self._checked(file, b"")

    def _read_archive(self, source: Input, data: bytes) -> _File | None:
        found = members.in_archive(BytesIO(data), source, _label(source.path))
        if found is None and source.path.lower().endswith(members.SUFFIXES):
            raise InputError(f"{source.path} is not a tar or zip archive, or is damaged; try unpacking it")
        return self._read_dump(hash(data), source, lambda reader: reader.of_members(found)) if found else None

    def _read_file(self, path: str, source: Input, named: bool, last: _File | None) -> _File:
        stamp = stamp_of(path)
        if last and (is_pipe(path) or (stamp and stamp == last.stamp)):
            return last
        data = read_bytes(path)
        file = last if last and last.digest == hash(data) else self._take_in(data, path, source, named)
        file.stamp = stamp
        if file.is_manifest:
            self._ever_manifests.add(path)
        elif path in self._ever_manifests or is_blank(data):
            file.empty = _label(path)
        return file

    def _take_in(self, data: bytes, path: str, source: Input, named: bool) -> _File:
        label, workspace = _label(path), source.workspace
        if named and not is_manifest_name(path) and (file := self._read_archive(source, data)):
            return file
        if named and is_dump_file(data):
            return self._read_dump(hash(data), source, lambda reader: reader.of_stream(data))
        chart = None if path == STDIN else helm.chart_of(path, data)
        if not chart:
            try:
                return self._parse(_File(hash(data)), data, label, workspace, named)
            except InputError:
                if not helm.is_template(data):
                    raise
        template = helm.unrendered_template(label, data, chart)
        if named:
            raise InputError(str(template))
        return _File(hash(data), warnings=[helm.unrendered_chart(chart) if chart else template])

    def _render(self, source: Input, last: _File | None) -> _File:
        digest = kustomize.fingerprint(source.path)
        if last and last.digest == digest:
            return last
        command, data = kustomize.render(source.path)
        if len(data) > MAX_FILE_BYTES:
            raise InputError(f"`{command}` printed more than {MAX_FILE_BYTES // 2**20} MiB")
        file = self._parse(_File(digest), data, f"<{command}>", source.workspace, named=True)
        parts = kustomize.local_files(source.path, leaving_out=kustomize.HIDE_NOTHING)
        file.empty = next(
            (path for path in parts if is_manifest_name(path) and is_blank(read_bytes(path))), ""
        )
        return file

    def _parse(self, file: _File, data: bytes, label: str, workspace: str, named: bool) -> _File:
        intake = Intake(self.known, self._near_misses, workspace)
        file.warnings = intake.warnings
        # What other tools keep in a folder need not be YAML that we can read, nor small.
        if named or _may_hold_objects(data):
            for origin, body in each_document(data, label):
                if named or self._is_meant_as_object(body):
                    file.objects += filter(None, [intake.take(origin, body, data)])
                elif problem := self._near_misses.buried_in(body):
                    file.warnings.append(ManifestWarning(origin, problem))
                if len(file.objects) > MAX_OBJECTS:
                    raise InputError(f"{label} has more than {MAX_OBJECTS:,} objects; split it")
        file.is_manifest = bool(file.objects) or is_empty_list(data)
        return self._checked(file, data)

    def _checked(self, file: _File, data: bytes) -> _File:
        file.defined += [kind for obj in file.objects if obj.key.kind == CRD and (kind := defined_by(obj))]
        if self.check:
            file.warnings += self.check(file.objects, data)
        if refusals := {each.key: each.refusal for each in reversed(file.warnings) if each.refusal}:
            file.objects = [
                _refused(obj, refusals[obj.key]) if obj.key in refusals else obj for obj in file.objects
            ]
        return file

    def _is_meant_as_object(self, body: Any) -> bool:
        """Whether a document is meant as a manifest, even with one mistake.

        Folders also hold Chart.yaml and the like.
        """
        given = {name.lower() for name in body} & _HEAD if isinstance(body, dict) else set()
        if given == _HEAD - {"metadata"}:
            return any(kind.name == body.get("kind") for kind in self.known)
        return len(given) >= 2


def _label(path: str) -> str:
    return "<stdin>" if path == STDIN else path


def _refused(obj: Object, refusal: str) -> Object:
    assert obj.origin
    return msgspec.structs.replace(obj, origin=msgspec.structs.replace(obj.origin, refusal=refusal))


def _kustomizations(paths: Iterable[str]) -> dict[str, Kustomization]:
    named = (path for path in paths if Path(path).name in kustomize.FILE_NAMES and Path(path).is_file())
    return {path: each for path in named if (each := Kustomization.parse(path, read_bytes(path)))}


def _are_of_dumps(first: Object, second: Object, files: Collection[_File]) -> bool:
    return not is_edited_by_hand(first.key.kind) and all(
        any(obj.origin in file.printed for file in files) for obj in (first, second)
    )


def _of_copies(first: Object, second: Object) -> ManifestWarning:
    assert first.origin
    return ManifestWarning(
        first.origin, f"{first.key.in_full} comes again at {second.origin}, and only that copy is read"
    )


def _duplicate_warning(
    first: Object, second: Object, kustomizations: Collection[Kustomization]
) -> ManifestWarning:
    """The warning for an object that two overlays define. Any other duplicate raises InputError."""
    assert first.origin and second.origin
    problem = f"{second.key.in_full} is also defined at {first.origin}"
    ours, theirs = (
        {each.folder for each in kustomizations if each.is_overlay_of(origin.path)}
        for origin in (second.origin, first.origin)
    )
    if not (ours - theirs and theirs - ours):
        raise InputError(f"{second.origin}: {problem}")
    return ManifestWarning(second.origin, f"{problem}, in another kustomize overlay; only that one is read")


def _may_hold_objects(data: bytes) -> bool:
    """A quick test, loose enough for a manifest with a mistake and for UTF-16."""
    letters = data.replace(b"\0", b"")
    return bool(_NAMES_A_KIND.search(letters)) or (b"metadata" in letters and b"apiVersion" in letters)
