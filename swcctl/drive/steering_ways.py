"""How to ask an object's controller to reconcile or suspend. These raise InputError if there is no way."""

import json
import tomllib
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import msgspec
from msgspec.inspect import StructType

from swcctl.diagnose.evidence.changes import at
from swcctl.model.annotations import HANDLED, PAUSED, REQUESTED
from swcctl.model.errors import InputError
from swcctl.model.objects import Object
from swcctl.model.steering_rules import Mark, Request, SteeringRule, SteeringSettings, Suspension
from swcctl.session.lint import spec_type
from swcctl.session.session import Session

OUR_REQUEST = Request(REQUESTED, echo=f"metadata.annotations.{HANDLED}")
OUR_PAUSE = Suspension(
    annotation=PAUSED, value="", effect="Its status stays as it is, and deletion still proceeds."
)
SPEC_SUSPEND = Suspension("spec.suspend", value=True, resumed=False)


def request_for(session: Session, obj: Object) -> Request:
    if request := next((rule.reconcile for rule in _rules(session, obj) if rule.reconcile), None):
        _refuse_if_any(request.unless, obj, "a request to reconcile")
        return request
    _require_our_controller(session, obj, "a request to reconcile")
    if obj.paused:
        raise InputError(f"{obj.key} is paused, so no pass would be made; resume it first")
    return OUR_REQUEST


async def suspension_for(session: Session, obj: Object) -> Suspension:
    way = likely_suspension(session, obj)
    _refuse_if_any(way.unless, obj, "a pause")
    if way is not SPEC_SUSPEND or await _has_suspend_field(session, obj):
        return way
    _require_our_controller(session, obj, "a pause, and the kind has no spec.suspend")
    return OUR_PAUSE


def likely_suspension(session: Session, obj: Object) -> Suspension:
    """How the object would be suspended, whether or not its kind has the field."""
    return next((rule.suspend for rule in _rules(session, obj) if rule.suspend), SPEC_SUSPEND)


def marks_on(marks: Iterable[Mark], obj: Object) -> list[Mark]:
    body = obj.body()
    return [mark for mark in marks if mark.fits(at(body, mark.path))]


def in_words(mark: Mark, obj: Object) -> str:
    found = at(obj.body(), mark.path)
    return f"{mark.name} is {'absent' if found is None else json.dumps(found, ensure_ascii=False)}"


@cache
def built_in_rules() -> tuple[SteeringRule, ...]:
    written = tomllib.loads(Path(__file__).with_name("steering.toml").read_text("utf-8"))
    return msgspec.convert(written, SteeringSettings).steering


def _rules(session: Session, obj: Object) -> Iterator[SteeringRule]:
    rules = (*session.settings.read(SteeringSettings).steering, *built_in_rules())
    reconciler = session.engine.status_writers.get(obj.key.kind)
    if reconciler is None or reconciler.other_writer(obj):
        yield from (
            rule
            for rule in rules
            if rule.is_for(obj.key.kind) and (not rule.when or marks_on(rule.when, obj))
        )


def _refuse_if_any(marks: Iterable[Mark], obj: Object, ignored: str) -> None:
    if found := marks_on(marks, obj):
        raise InputError(
            f"the controller of {obj.key} would ignore {ignored} while {in_words(found[0], obj)}"
        )


def _require_our_controller(session: Session, obj: Object, ignored: str) -> None:
    reconciler = session.engine.status_writers.get(obj.key.kind)
    if reconciler is None:
        raise InputError(
            f"the controller of {obj.key} is not known to heed {ignored}, so nothing was written. "
            "If it has a way, add a [[steering]] rule to the settings"
        )
    if writer := reconciler.other_writer(obj):
        raise InputError(f"{writer} writes the status of {obj.key}: it would ignore {ignored}")


async def _has_suspend_field(session: Session, obj: Object) -> bool:
    shape: type | None = session.engine.shape_of(obj.key.kind)
    if shape and isinstance(spec := spec_type(shape), StructType):
        return any(field.encode_name == "suspend" for field in spec.fields)
    if at(obj.body(), SPEC_SUSPEND.path) is not None:
        return True
    return session.cluster is not None and "suspend" in await session.cluster.spec_fields(obj.key)
