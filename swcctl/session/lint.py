"""Mistakes in manifests that would otherwise pass in silence, each with its file, line and field."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import msgspec
import msgspec.inspect as shapes

from swcctl.model.errors import InputError, did_you_mean
from swcctl.model.kinds import Kind
from swcctl.model.objects import Object, Undecodable, field_problem
from swcctl.registry import all_controllers, known_kinds
from swcctl.runtime.observations import OBSERVATION, ObservationDocument, query_for, subject_of
from swcctl.runtime.reads import Subject
from swcctl.runtime.reconcile_loop import Report
from swcctl.worlds.files.documents import FieldPath, place_fields
from swcctl.worlds.files.warnings import MOST_SHOWN, ManifestWarning

_TOP_LEVEL = ("apiVersion", "kind", "metadata", "spec", "status")
_METADATA = (
    *("name", "generateName", "namespace", "labels", "annotations", "finalizers", "ownerReferences"),
    *("uid", "resourceVersion", "generation", "managedFields", "selfLink", "clusterName"),
    *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"),
)


def check_file(objects: Sequence[Object], data: bytes) -> list[ManifestWarning]:
    """Warns of a doubtful field, which fails its own object at most. Raises InputError for an Observation."""
    found = []
    for obj in objects:
        if obj.key.kind == OBSERVATION:
            _check_observation(obj)
        elif obj.origin and obj.key.kind.group and obj.key.kind in known_kinds():
            found += [(obj.origin, obj.key, *doubt) for doubt in _doubts_about(obj)]
    # Finding a field's line takes time, so those that will never be shown keep their manifest's.
    shown = set(sorted({origin.line for origin, *_ in found})[:MOST_SHOWN])
    found.sort(key=lambda each: each[0].line)
    places = place_fields([(origin, path) for origin, _, path, _ in found if origin.line in shown], data)
    places += [origin for origin, *_ in found[len(places) :]]
    return [
        ManifestWarning(place, f"{key}: {problem}", key=key)
        for place, (_, key, _, problem) in zip(places, found, strict=True)
    ]


def unread_observations(manifests: Iterable[Object], reports: Iterable[Report]) -> Iterator[ManifestWarning]:
    """An Observation with a misspelt subject would leave the test that it was written for unmade."""
    if observations := [obj for obj in manifests if obj.key.kind == OBSERVATION]:
        topics = (read.topic for report in reports for read in report.trace.reads)
        read = {query_for(topic).value for topic in topics if isinstance(topic, Subject)}
        for obj in observations:
            if obj.origin and (subject := subject_of(obj)) not in read:
                problem = f"nothing read the observation of {subject}{did_you_mean(subject, read)}"
                yield ManifestWarning(obj.origin, problem, hides_object=False)


def _doubts_about(obj: Object) -> Iterator[tuple[FieldPath, str]]:
    """A kind with no shape has many more fields than swcctl reads, so only its metadata can be checked."""
    body = obj.body()
    yield from _unknown(body["metadata"], _METADATA, ("metadata",))
    if shape := _spec_shapes().get(obj.key.kind):
        yield from _doubts(body.get("spec"), shape)
        yield from _unknown(body, _TOP_LEVEL, ())


@cache
def _spec_shapes() -> dict[Kind, shapes.Type]:
    described = {kind: shapes.type_info(kind.shape) for kind in known_kinds() if kind.shape}
    return {
        kind: field.type
        for kind, whole in described.items()
        if isinstance(whole, shapes.StructType)
        for field in whole.fields
        if field.name == "spec"
    }


_PLAIN: dict[type, tuple[type, str]] = {
    shapes.StrType: (str, "text; quote it"),
    shapes.IntType: (int, "a whole number"),
    shapes.BoolType: (bool, "true or false"),
    shapes.StructType: (dict, "a mapping"),
    shapes.VarTupleType: (list, "a list"),
}


def _doubts(value: Any, shape: shapes.Type, path: FieldPath = ("spec",)) -> Iterator[tuple[FieldPath, str]]:
    while isinstance(shape, shapes.Metadata):
        shape = shape.type
    options = shape.types if isinstance(shape, shapes.UnionType) else (shape,)
    fitting = next((each for each in options if type(value) is _PLAIN[type(each)][0]), None)
    if fitting is None and value is not None:
        yield path, f"{_spelled(path)} must be {' or '.join(_PLAIN[type(each)][1] for each in options)}"
    elif isinstance(fitting, shapes.VarTupleType):
        for index, item in enumerate(value):
            yield from _doubts(item, fitting.item_type, (*path, index))
    elif isinstance(fitting, shapes.StructType):
        fields, unread = (
            {each.encode_name: each.type for each in fitting.fields},
            getattr(fitting.cls, "unread", ()),
        )
        for name, item in value.items():
            if name in fields:
                yield from _doubts(item, fields[name], (*path, name))
        yield from _unknown(value, [*fields, *unread], path)


def _unknown(given: Iterable[str], known: Sequence[str], path: FieldPath) -> Iterator[tuple[FieldPath, str]]:
    for name in given:
        if name not in known:
            meant = next((each for each in known if each.lower() == name.lower()), name)
            yield (*path, name), f"{_spelled((*path, name))} is not a known field{did_you_mean(meant, known)}"


def _spelled(path: FieldPath) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)[1:]


def _check_observation(obj: Object) -> None:
    observed = filter(None, (controller.external.observation for controller in all_controllers()))
    sources = {each.source: each for each in observed}
    try:
        spec = obj.read(ObservationDocument).spec
    except Undecodable as error:
        raise InputError(f"{obj.origin}: {error}") from error
    if spec.source not in sources:
        hint = did_you_mean(spec.source, sources) or f"; choose from {', '.join(sources)}"
        raise InputError(f"{obj.origin}: spec.source: no source is called {spec.source}{hint}")
    try:
        msgspec.convert(spec.seen, sources[spec.source])
    except msgspec.ValidationError as error:
        problem = field_problem(error)
        if unknown := re.search(r"unknown field (\S+)", problem):
            problem += did_you_mean(unknown[1], sources[spec.source].__struct_encode_fields__)
        raise InputError(f"{obj.origin}: spec.seen: {problem}") from error
