"""Observations written down as manifests. One stands in for its source, so that nothing is contacted."""

from typing import Any

import msgspec

from swcctl.model.annotations import GROUP
from swcctl.model.kinds import Kind
from swcctl.model.objects import Object, Shape, Undecodable, field_problem
from swcctl.runtime.reads import Subject, T
from swcctl.runtime.store import Index, Query

OBSERVATION = Kind(GROUP, "Observation", "observations")


class ObservationSpec(Shape, frozen=True):
    source: str
    subject: str
    seen: dict[str, Any] = {}


class ObservationDocument(Shape, frozen=True):
    spec: ObservationSpec


def subject_of(obj: Object) -> str:
    spec = obj.read(ObservationDocument).spec
    return f"{spec.source} {spec.subject.rstrip('/')}"


_BY_SUBJECT = Index("subject", subject_of)


def query_for(subject: Subject) -> Query:
    return Query(OBSERVATION, index=_BY_SUBJECT, value=str(subject))


def read_observation(obj: Object, observes: type[T]) -> T:
    try:
        return msgspec.convert(obj.read(ObservationDocument).spec.seen, observes)
    except msgspec.ValidationError as error:
        raise Undecodable(obj.key, f"spec.seen: {field_problem(error)}") from error
