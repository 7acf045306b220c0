"""Mistakes in manifests that would otherwise pass in silence, each with its file, line and field."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import msgspec
import msgspec.inspect as shapes

from swcctl.diagnose.recording.replay import Recording, named, recording_among
from swcctl.model.errors import InputError, did_you_mean
from swcctl.model.kinds import Kind
from swcctl.model.objects import Object, Shape, Undecodable, field_problem
from swcctl.registry import all_controllers, known_kinds
from swcctl.runtime.admission import object_problems, spelled
from swcctl.runtime.controller import Controller
from swcctl.runtime.observations import OBSERVATION, ObservationDocument, query_for, subject_of
from swcctl.runtime.reads import Subject
from swcctl.runtime.report import Report
from swcctl.worlds.files.documents import FieldPath, place_fields
from swcctl.worlds.files.warnings import MOST_SHOWN, ManifestWarning

_TOP_LEVEL = ("apiVersion", "kind", "metadata", "spec", "status")
_METADATA = (
    *("name", "generateName", "namespace", "labels", "annotations", "finalizers", "ownerReferences"),
    *("uid", "resourceVersion", "generation", "managedFields", "selfLink", "clusterName"),
    *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"),
)


class _Doubt(NamedTuple):
    path: FieldPath
    problem: str
    is_refused: bool = True
    """Whether the object fails for it, as an API server would not keep the field."""


def check_file(
    objects: Sequence[Object], data: bytes, loaded: Sequence[Controller[Any]] = ()
) -> list[ManifestWarning]:
    """Warns of a doubtful field, which fails its own object at most. Raises InputError for an Observation."""
    # A loaded controller may describe only a part of a kind that it merely reads.
    checked = {kind: kind for kind in (*known_kinds(), *(each.kind for each in loaded))}
    recording, found = recording_among(objects), []
    for obj in objects:
        if obj.key.kind == OBSERVATION:
            _check_observation(obj, [*all_controllers(), *loaded])
        elif obj.origin and obj.key.kind.group and obj.key.kind in checked:
            for path, problem, is_refused in _doubts_about(obj, checked[obj.key.kind]):
                refusal = problem if is_refused and not _was_admitted(obj, recording) else ""
                warning = ManifestWarning(obj.origin, f"{obj.key}: {problem}", key=obj.key, refusal=refusal)
                found.append((obj.origin, path, warning))
    # Finding a field's line takes time, so those that will never be shown keep their manifest's.
    shown = set(sorted({origin.line for origin, *_ in found})[:MOST_SHOWN])
    found.sort(key=lambda each: each[0].line)
    places = place_fields([(origin, path) for origin, path, _ in found if origin.line in shown], data)
    places += [origin for origin, *_ in found[len(places) :]]
    return [replace(warning, origin=place) for place, (*_, warning) in zip(places, found, strict=True)]


def _was_admitted(obj: Object, recording: Recording | None) -> bool:
    """Whether a server has accepted the object, perhaps under a newer schema.

    A replay repeats the recorded refusals.
    """
    if recording:
        return named(obj.key) not in recording.refused
    return bool(obj.meta.uid and obj.meta.resource_version)


def unread_observations(manifests: Iterable[Object], reports: Iterable[Report]) -> Iterator[ManifestWarning]:
    """Warn of Observations that nothing read, since a misspelt subject would silently skip a test."""
    if observations := [obj for obj in manifests if obj.key.kind == OBSERVATION]:
        topics = (read.topic for report in reports for read in report.trace.reads)
        read = {query_for(topic).value for topic in topics if isinstance(topic, Subject)}
        for obj in observations:
            if obj.origin and (subject := subject_of(obj)) not in read:
                problem = f"nothing read the observation of {subject}{did_you_mean(subject, read)}"
                yield ManifestWarning(obj.origin, problem, hides_object=False)


def _doubts_about(obj: Object, kind: Kind) -> Iterator[_Doubt]:
    """An object's doubtful fields. For a kind with no shape, only the metadata can be checked."""
    shape: type | None = kind.shape
    body = obj.body()
    yield from _passed_over(_unknown(body["metadata"], _METADATA, ("metadata",)))
    if shape and ((spec := spec_type(shape)) or not issubclass(shape, Shape)):
        known = (*_TOP_LEVEL, *getattr(shape, "__struct_encode_fields__", ()))
        doubts = [*(_doubts(body.get("spec"), spec) if spec else ()), *_unknown(body, known, ())]
        if not (issubclass(shape, Shape) or any(each.is_refused for each in doubts)):
            # A server ignores the status of a new object.
            doubts += [
                _Doubt(each.path, str(each)) for each in object_problems(kind, body | {"status": None})
            ]
        is_untyped = isinstance(spec, shapes.StructType) and not spec.fields
        yield from _passed_over(doubts) if is_untyped or _keeps_any_field(shape) else doubts


def _passed_over(doubts: Iterable[_Doubt]) -> Iterator[_Doubt]:
    return (doubt._replace(is_refused=False) for doubt in doubts)


def _keeps_any_field(struct: type) -> bool:
    """Whether the CRD keeps unknown fields. That of a user's Shape does, and the built-in ones do not."""
    return issubclass(struct, Shape) and not _is_built_in(struct)


def _is_built_in(struct: type) -> bool:
    return struct.__module__.startswith("swcctl.controllers.")


@cache
def spec_type(shape: type) -> shapes.Type | None:
    whole = shapes.type_info(shape)
    assert isinstance(whole, shapes.StructType)
    return next((_options(field.type)[0] for field in whole.fields if field.name == "spec"), None)


_WORDS: dict[type, str] = {
    str: "text; quote it",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    dict: "a mapping",
    list: "a list",
}
_WRITTEN_AS: dict[type, type] = {
    shapes.StrType: str,
    shapes.DateTimeType: str,
    shapes.IntType: int,
    shapes.FloatType: float,
    shapes.BoolType: bool,
    shapes.StructType: dict,
    shapes.DictType: dict,
    shapes.VarTupleType: list,
    shapes.ListType: list,
}


def _options(shape: shapes.Type) -> list[shapes.Type]:
    """The members of a union, less None. Any other type is its own one option."""
    match shape:
        case shapes.Metadata():
            return _options(shape.type)
        case shapes.UnionType():
            return [option for member in shape.types for option in _options(member)]
    return [] if isinstance(shape, shapes.NoneType) else [shape]


def _json_types(shape: shapes.Type) -> list[type]:
    """The JSON types that a shape accepts. `object` stands for any."""
    match shape:
        case shapes.LiteralType():
            return [type(value) for value in shape.values]
        case shapes.EnumType():
            return [type(member.value) for member in shape.cls]
    return [_WRITTEN_AS.get(type(shape), object)]


def _fits(value: Any, shape: shapes.Type) -> bool:
    return not {type(value), object, float if type(value) is int else object}.isdisjoint(_json_types(shape))


def _doubts(value: Any, shape: shapes.Type, path: FieldPath = ("spec",)) -> Iterator[_Doubt]:
    options = _options(shape)
    fitting = next((each for each in options if _fits(value, each)), None)
    if fitting is None and value is not None:
        wanted = dict.fromkeys(_WORDS.get(form, "null") for each in options for form in _json_types(each))
        yield _Doubt(path, f"{spelled(path)} must be {' or '.join(wanted)}")
    elif fitting:
        within = _doubts_within(value, fitting, path)
        struct = fitting.cls if isinstance(fitting, shapes.StructType) else object
        # A generated CRD leaves the type of a union open.
        is_open = _keeps_any_field(struct) or (len(options) > 1 and not _is_built_in(struct))
        yield from _passed_over(within) if is_open else within


def _doubts_within(value: Any, fitting: shapes.Type, path: FieldPath) -> Iterator[_Doubt]:
    if isinstance(fitting, shapes.VarTupleType | shapes.ListType):
        for index, item in enumerate(value):
            yield from _doubts(item, fitting.item_type, (*path, index))
    elif isinstance(fitting, shapes.DictType):
        for name, item in value.items():
            yield from _doubts(item, fitting.value_type, (*path, name))
    elif isinstance(fitting, shapes.StructType):
        fields, unread = (
            {each.encode_name: each.type for each in fitting.fields},
            getattr(fitting.cls, "unread", ()),
        )
        for name, item in value.items():
            if name in fields:
                yield from _doubts(item, fields[name], (*path, name))
        yield from _unknown(value, [*fields, *unread], path)


def _unknown(given: Iterable[str], known: Sequence[str], path: FieldPath) -> Iterator[_Doubt]:
    for name in given:
        if name not in known:
            meant = next((each for each in known if each.lower() == name.lower()), name)
            problem = f"{spelled((*path, name))} is not a known field{did_you_mean(meant, known)}"
            yield _Doubt((*path, name), problem)


def _check_observation(obj: Object, controllers: Iterable[Controller[Any]]) -> None:
    observed = filter(None, (controller.external.observation for controller in controllers))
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
