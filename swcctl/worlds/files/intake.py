"""From a document to an object, as an API server would admit it."""

from collections.abc import Sequence
from typing import Any

import msgspec

from swcctl.model.built_in import kind_for
from swcctl.model.errors import InputError
from swcctl.model.keys import PATH_ANNOTATION, ROOT, is_workspace_path
from swcctl.model.kinds import Kind, split_api_version
from swcctl.model.objects import Json, Object, Origin, field_problem, parse_object, without_nulls
from swcctl.worlds.files import kustomize
from swcctl.worlds.files.documents import place_fields
from swcctl.worlds.files.dumps import in_apps_group, in_core_group
from swcctl.worlds.files.names import NameGenerator
from swcctl.worlds.files.near_misses import NearMisses
from swcctl.worlds.files.warnings import ManifestWarning


class Intake:
    """Turns the documents of one file or dump into objects."""

    def __init__(self, known: Sequence[Kind], near_misses: NearMisses, workspace: str) -> None:
        self._known, self._near_misses, self._workspace = known, near_misses, workspace
        self._names = NameGenerator()
        self.warnings: list[ManifestWarning] = []

    def take(self, origin: Origin, body: Any, data: bytes = b"") -> Object | None:
        """The document's object, or None for a kustomization.

        Raises InputError, with the field's line if `data` has it.
        """
        if not isinstance(body, dict):
            raise InputError(f"{origin}: expected an object with apiVersion and kind")
        if "items" in body and "kind" not in body:
            raise InputError(f"{origin}: this List has no kind, which comes last; was the file cut short?")
        _text(origin, body, "apiVersion"), _text(origin, body, "kind")
        written = body["apiVersion"]
        body = _own_copy(in_apps_group(in_core_group(body)))
        api_version, name = body["apiVersion"], body["kind"]
        group, _ = split_api_version(api_version)
        if group == kustomize.GROUP:
            return None
        metadata = body.get("metadata")
        if not (isinstance(metadata, dict) and metadata.keys() & {"name", "generateName"}):
            raise InputError(f"{origin}: metadata.name is missing")
        kind = next((kind for kind in self._known if (kind.group, kind.name) == (group, name)), None)
        if not (kind and group) and (problem := self._near_misses.typo_in(origin, body)):
            self.warnings.append(ManifestWarning(origin, problem))
        if kind is None:
            kind = kind_for(api_version, name, bool(metadata.get("namespace")))
        elif api_version != kind.api_version and split_api_version(api_version)[1] not in kind.other_versions:
            problem = f"{api_version} {name} is read as {kind.api_version}"
            self.warnings.append(ManifestWarning(origin, problem))
        if group == "apps" and written != api_version and not metadata.get("uid"):
            problem = f"{written} {name}, which no server has served since 1.16, is read as {api_version}"
            self.warnings.append(ManifestWarning(origin, problem, hides_object=False))
        if metadata.get("name", "") == "" and metadata.get("generateName", "") != "":
            metadata["name"] = self._names.name(origin.path, name, _text(origin, metadata, "generateName"))
        return _object(origin, body, kind, self._workspace, data)


def _own_copy(body: Json) -> Json:
    """A copy whose metadata may be changed.

    As on a server, a manifest's nulls are dropped, but not a dump's.
    """
    metadata = body.get("metadata")
    if not (isinstance(metadata, dict) and metadata.get("uid") and metadata.get("resourceVersion")):
        return without_nulls(body)  # type: ignore[no-any-return]
    copied = {
        name: value if name == "managedFields" else without_nulls(value)
        for name, value in metadata.items()
        if value is not None
    }
    return {name: value for name, value in body.items() if value is not None} | {"metadata": copied}


def of_kind(obj: Object, kind: Kind) -> Object:
    assert obj.origin
    if kind.namespaced != obj.key.kind.namespaced:
        return _object(obj.origin, obj.body(), kind, ROOT, b"")
    return msgspec.structs.replace(obj, key=msgspec.structs.replace(obj.key, kind=kind))


def _object(origin: Origin, body: Json, kind: Kind, workspace: str, data: bytes) -> Object:
    metadata = body["metadata"]
    if kind.namespaced:
        metadata["namespace"] = metadata.get("namespace") or "default"
    else:
        metadata.pop("namespace", None)
    if kind.shape or "uid" not in metadata:
        metadata.setdefault("generation", 1)
    annotations = metadata.setdefault("annotations", {}) if workspace != ROOT else None
    if isinstance(annotations, dict):
        # Written down, so that an object which is printed and read back stays where it was.
        annotations[PATH_ANNOTATION] = annotations.get(PATH_ANNOTATION) or workspace
    try:
        # The copy is a third smaller, since the encoder keeps its spare room.
        obj = parse_object(kind, bytes(memoryview(msgspec.json.encode(body))))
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
