"""Turns files into objects. Every error names its file and line."""

import logging
import os
import re
import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from swcctl.model.errors import InputError
from swcctl.model.keys import PATH_ANNOTATION, ROOT, Key, is_workspace_path
from swcctl.model.kinds import Kind, guess_kind, split_api_version
from swcctl.model.objects import Json, Object, Origin, field_problem, parse_object, without_nulls
from swcctl.worlds.files import helm, kustomize
from swcctl.worlds.files.documents import documents, place_fields
from swcctl.worlds.files.kustomize import Kustomization
from swcctl.worlds.files.warnings import ManifestWarning, abridged

log = logging.getLogger(__name__)

STDIN = "-"
SUFFIXES = (".yaml", ".yml", ".json")
MAX_FILE_BYTES = 128 * 2**20
_HEAD = {"apiversion", "kind", "metadata"}
_NAMES_A_KIND = re.compile(rb"kind[\s\"']*:", re.IGNORECASE)

Check = Callable[[Sequence[Object], bytes], Iterable[ManifestWarning]]


@dataclass(frozen=True)
class Input:
    """One `-f` or `-k` argument."""

    path: str
    workspace: str = ROOT
    """For the objects that name none."""
    kustomize: bool = False
    """Whether the path is a folder for kustomize to render."""
    exclude: tuple[str, ...] = ()
    """Patterns for the files and folders below the path that are passed over."""

    @classmethod
    def parse(cls, argument: str) -> "Input":
        workspace, equals, path = argument.partition("=")
        if equals and is_workspace_path(workspace) and not Path(argument).exists():
            return cls(os.path.expanduser(path), workspace)  # noqa: PTH111
        return cls(argument)


@dataclass
class _File:
    """What one file gave when it was parsed."""

    digest: int
    objects: list[Object] = field(default_factory=list)
    warnings: list[ManifestWarning] = field(default_factory=list)


@dataclass
class Manifests:
    """Reads the same inputs again and again, parsing only the files that have changed."""

    inputs: Sequence[Input]
    known: Sequence[Kind]
    check: Check | None = None
    """Given the objects and the bytes of each file that is parsed. It warns, or raises InputError."""
    warnings: list[ManifestWarning] = field(default_factory=list, init=False)
    """About all the inputs, as the last `read` that succeeded found them."""
    _parsed: dict[tuple[str, str], _File] = field(default_factory=dict, init=False)

    def read(self) -> dict[Key, Object]:
        """Every object, or InputError if anything is wrong with any file."""
        listed: dict[tuple[str, str], tuple[Input, str, bool]] = {}
        for source in self.inputs:
            for path, named in _files(source):
                identity = (os.path.realpath(path), source.workspace)
                if named or identity not in listed:
                    listed[identity] = source, path, named
        kustomizations = _kustomizations(path for _, path, _ in listed.values())
        patches = kustomize.patches(kustomizations.values())
        real_paths = {real_path for real_path, _ in listed}
        warnings = [warning for each in kustomizations.values() if (warning := each.warning(real_paths))]
        objects: dict[Key, Object] = {}
        parsed = {}
        for identity, (source, path, named) in listed.items():
            if path in kustomizations or (identity[0] in patches and not named):
                continue
            last = self._parsed.get(identity)
            file = parsed[identity] = (
                self._render(source, last)
                if source.kustomize
                else self._read_file(path, source.workspace, named, last)
            )
            warnings += file.warnings
            for obj in file.objects:
                if (twin := objects.setdefault(obj.key, obj)) is not obj:
                    warnings.append(_of_twins(twin, obj, kustomizations.values()))
        self._parsed = parsed
        self._warn(list(dict.fromkeys(warnings)))
        return objects

    def _warn(self, warnings: list[ManifestWarning]) -> None:
        logged, self.warnings = set(abridged(self.warnings)), warnings
        for warning in abridged(warnings):
            if warning not in logged:
                log.warning("%s", warning)

    def _read_file(self, path: str, workspace: str, named: bool, last: _File | None) -> _File:
        if last and is_pipe(path):
            return last
        data = _read_bytes(path)
        if last and last.digest == hash(data):
            return last
        label = "<stdin>" if path == STDIN else path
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
        return self._parse(_File(digest), data, f"<{command}>", source.workspace, named=True)

    def _parse(self, file: _File, data: bytes, label: str, workspace: str, named: bool) -> _File:
        # What other tools keep in a folder need not be YAML that we can read, nor small.
        if named or _may_hold_objects(data):
            for origin, body in documents(data, label):
                if named or self._is_meant_as_object(body):
                    self._take(file, origin, body, workspace, data)
        if self.check:
            file.warnings += self.check(file.objects, data)
        return file

    def _is_meant_as_object(self, body: Any) -> bool:
        """Folders also hold Chart.yaml, and the like. A manifest with one mistake still counts."""
        given = {name.lower() for name in body} & _HEAD if isinstance(body, dict) else set()
        if given == _HEAD - {"metadata"}:
            return any(kind.name == body.get("kind") for kind in self.known)
        return len(given) >= 2

    def _take(self, file: _File, origin: Origin, body: Any, workspace: str, data: bytes) -> None:
        if not isinstance(body, dict):
            raise InputError(f"{origin}: expected an object with apiVersion and kind")
        body = without_nulls(body)
        api_version, name = _text(origin, body, "apiVersion"), _text(origin, body, "kind")
        group, _ = split_api_version(api_version)
        if group == kustomize.GROUP:
            return
        metadata = body.get("metadata")
        if not (isinstance(metadata, dict) and metadata.keys() & {"name", "generateName"}):
            raise InputError(f"{origin}: metadata.name is missing")
        kind = next((kind for kind in self.known if (kind.group, kind.name) == (group, name)), None)
        if kind is None:
            kind = guess_kind(api_version, name, namespaced=bool(metadata.get("namespace")))
            if meant := _near_miss(kind, kind.version, tuple(self.known)):
                problem = f"{api_version} {name} is unknown; did you mean {meant.api_version} {meant.name}?"
                if meant.name.lower() == name.lower() and group.lower() in ("", meant.group):
                    raise InputError(f"{origin}: {problem}")
                file.warnings.append(ManifestWarning(origin, problem))
        elif api_version != kind.api_version:
            problem = f"{api_version} {name} is read as {kind.api_version}"
            file.warnings.append(ManifestWarning(origin, problem))
        if metadata.get("name") or "generateName" not in metadata:
            file.objects.append(_object(origin, body, kind, workspace, data))
        elif kind in self.known:
            # A made-up name would reach statuses, routes and OpenBao roles.
            problem = f"this {name} has generateName and no name, so it is not checked; give it a name"
            file.warnings.append(ManifestWarning(origin, problem))


def _kustomizations(paths: Iterable[str]) -> dict[str, Kustomization]:
    named = (path for path in paths if Path(path).name in kustomize.FILE_NAMES and Path(path).is_file())
    return {path: each for path in named if (each := Kustomization.parse(path, _read_bytes(path)))}


def _of_twins(first: Object, second: Object, kustomizations: Collection[Kustomization]) -> ManifestWarning:
    """Raises InputError, unless they are in different overlays, which are never applied together."""
    assert first.origin and second.origin
    problem = f"{second.key.in_full} is also defined at {first.origin}"
    ours, theirs = (
        {each.folder for each in kustomizations if each.is_overlay_of(origin.path)}
        for origin in (second.origin, first.origin)
    )
    if not (ours - theirs and theirs - ours):
        raise InputError(f"{second.origin}: {problem}")
    return ManifestWarning(second.origin, f"{problem}, in another kustomize overlay; only that one is read")


@cache
def _near_miss(kind: Kind, version: str, known: tuple[Kind, ...]) -> Kind | None:
    """A known kind that differs by a slip in the group or in the name. A gate must not pass over those."""
    for each in known:
        ours, theirs = (each.group, each.name.lower()), (kind.group.lower(), kind.name.lower())
        likeness = sorted(SequenceMatcher(None, *pair).ratio() for pair in zip(ours, theirs, strict=True))
        half_an_api_version = not kind.group and version in (each.group, each.version)
        if each.group and likeness[1] == 1 and (likeness[0] >= 0.88 or half_an_api_version):
            return each
    return None


def _object(origin: Origin, body: Json, kind: Kind, workspace: str, data: bytes) -> Object:
    metadata = body["metadata"]
    if kind.namespaced:
        metadata["namespace"] = metadata.get("namespace") or "default"
    else:
        metadata.pop("namespace", None)
    metadata.setdefault("generation", 1)
    annotations = metadata.setdefault("annotations", {}) if workspace != ROOT else None
    if isinstance(annotations, dict):
        # Written down, so that an object which is printed and read back stays where it was.
        annotations[PATH_ANNOTATION] = annotations.get(PATH_ANNOTATION) or workspace
    try:
        obj = parse_object(kind, msgspec.json.encode(body))
    except msgspec.ValidationError as error:
        raise InputError(_metadata_problem(origin, metadata, error, data)) from error
    if not obj.key.name:
        raise InputError(f"{origin}: metadata.name is blank")
    if not is_workspace_path(obj.key.workspace):
        raise InputError(
            f"{origin}: annotation {PATH_ANNOTATION}: {obj.key.workspace!r} is not a workspace path"
        )
    return msgspec.structs.replace(obj, origin=origin)


def _metadata_problem(origin: Origin, metadata: Json, error: msgspec.ValidationError, data: bytes) -> str:
    field, _, problem = field_problem(error).partition(": ")
    path = field.partition("[")[0].split(".")
    if field.endswith("[...]"):  # msgspec does not say which entry of a map.
        path.append(next(name for name, value in metadata[path[-1]].items() if not isinstance(value, str)))
    (place,) = place_fields([(origin, path)], data)
    return f"{place}: {'.'.join(path)}: {problem}; quote a value to make it text"


def _text(origin: Origin, body: Json, name: str) -> str:
    value = body.get(name)
    if not value or not isinstance(value, str):
        raise InputError(f"{origin}: {name} is missing" if not value else f"{origin}: {name} must be text")
    return value


def _files(source: Input) -> Iterable[tuple[str, bool]]:
    """Each file, and whether it was named rather than found in a folder."""
    path = source.path
    if source.kustomize or path == STDIN or not Path(path).is_dir():
        yield path, True
        return
    walked = set()
    for folder, folders, names in os.walk(path, onerror=_refuse_folder, followlinks=True):
        if os.path.realpath(folder) in walked:
            folders.clear()
            continue
        walked.add(os.path.realpath(folder))
        folders[:] = sorted(
            name for name in folders if not (name.startswith(".") or _is_excluded(Path(folder, name), source))
        )
        for name in sorted(names):
            file = Path(folder, name)
            if (is_manifest_name(name) or name in kustomize.FILE_NAMES) and not _is_excluded(file, source):
                yield str(file), False


def _is_excluded(path: Path, source: Input) -> bool:
    """A pattern is matched against the end of the path, so a bare name fits at any depth."""
    return any(path.match(pattern) or path.absolute().match(pattern) for pattern in source.exclude)


def _refuse_folder(error: OSError) -> None:
    raise InputError(f"cannot read {error.filename}: {error.strerror}") from error


def is_pipe(path: str) -> bool:
    """A pipe can be read only once."""
    return path == STDIN or Path(path).is_fifo()


def is_manifest_name(name: str) -> bool:
    return name.lower().endswith(SUFFIXES) and not name.startswith(".")


def _may_hold_objects(data: bytes) -> bool:
    """Loose enough for a mistake in a manifest, and for the NULs of UTF-16."""
    letters = data.replace(b"\0", b"")
    return bool(_NAMES_A_KIND.search(letters)) or (b"metadata" in letters and b"apiVersion" in letters)


def _read_bytes(path: str) -> bytes:
    try:
        if path == STDIN:
            data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
        else:
            with Path(path).open("rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than {MAX_FILE_BYTES // 2**20} MiB; split it")
    return data
