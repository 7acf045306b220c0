"""One pass of a user's function: it is called, and what it stated becomes the runtime's Decision."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import msgspec

from swcctl.model import concealment
from swcctl.model.conditions import stored_conditions
from swcctl.model.errors import Pending, WorldError
from swcctl.model.objects import Json, Object, Undecodable, without_nulls
from swcctl.model.verdicts import Advice, Cause, Health, Verdict
from swcctl.runtime import reasons
from swcctl.runtime.context import Context as Reads
from swcctl.runtime.controller import After, Controller, ControllerFailed, Decision, Event, Record, Retry
from swcctl.runtime.orphaning import is_orphaning
from swcctl.sdk import results, status, steps, user_code
from swcctl.sdk.children import Children
from swcctl.sdk.context import Context
from swcctl.sdk.external import FINALIZER, External, Externals, Wanted, stored_records
from swcctl.sdk.fields import as_json
from swcctl.sdk.once import Action, OnceRecords
from swcctl.sdk.outside import Effect
from swcctl.sdk.resource import Resource, type_of_part
from swcctl.sdk.results import Result, Stop
from swcctl.sdk.statement import Statement

_RECORDS = ("external", "once")
_NOT_SELECTED = Result(Health.READY, "NotSelected", "the controller does not select it", _is_complete=True)


class _Pass(NamedTuple):
    result: Result
    stated: Statement
    fields: Json
    """The status fields that the function sets, as it left them."""
    stored_fields: Json
    conditions: status.Conditions

    def imagined(self) -> steps.Imagined:
        result, stated = self.result, self.stated
        facts = dict(steps.facts_of("status", self.fields)) | {"result": (result.health, result.reason)}
        facts |= {f"condition {type_}": each[:2] for type_, each in self.conditions.items()}
        facts |= {name: [body] for name, body in stated.children.bodies().items()}
        facts |= {f"external {each}": each.spec for each in stated.externals.stated()}
        is_waiting = result.reason in ("Waiting", "Applying")
        return steps.Imagined(facts, result.health is Health.PROGRESSING and not is_waiting)


class Function:
    def __init__(
        self,
        function: Callable[[Context, Any], object],
        kind: type[Resource],
        declared: Sequence[type],
        when: Callable[[Any], object] | None,
        *,
        has_conditions: bool,
    ) -> None:
        """`declared` are the classes in the decorator's `once` and `external`.

        Without conditions, the function writes the whole status, also while the object is being deleted.
        """
        self._has_conditions = has_conditions
        self._function, self._kind, self._declared, self._when = function, kind, declared, when
        self._things = [each for each in declared if issubclass(each, External)]
        self._uses_once = any(issubclass(each, Action | Resource) for each in declared)
        self._status_type = type_of_part(kind, "status")

    def __call__(self, reads: Reads[Any], obj: Object) -> Decision:
        controller = _controller_of(reads)
        if obj.deleting and controller.foreign:
            return Decision(reasons.deleting(obj), is_selected=False)
        stated = self._statement(reads, obj)
        if obj.deleting and self._has_conditions:
            return self._clean_up(reads, obj, stated)
        try:
            made = self._pass(reads, obj, stated)
        except (Exception, SystemExit) as error:
            if isinstance(error, Pending | WorldError | Undecodable | ControllerFailed):
                raise
            # What an action has come to is stored all the same, for the release that mends this.
            record = self._statement(reads, obj).once_records.as_patch
            raise _failure(obj, user_code.report_error(error), record) from None
        result, is_a_step = made.result, self._is_a_step(reads, obj, made)
        changes = stated.children.changes(complete=result._is_complete)
        if result._is_complete:
            stated.externals.delete_the_rest()
            stated.once_records.forget_the_oldest()
        elif result.reason == "NotObserved":
            # It stopped short of its children, which a graph must show all the same.
            for kind in controller.owns:
                stated.children.existing(kind)
        conceal = partial(concealment.conceal, values=stated.secret_values)
        verdict = results.as_verdict(result, obj.key, conceal)
        if errors := stated.externals.cleanup_errors:
            verdict = replace(
                verdict, warnings=(*verdict.warnings, *(Cause(obj.key, each) for each in errors))
            )
        if changes and getattr(stored_conditions(obj).get("Ready"), "reason", "") in reasons.OF_CHILDREN:
            verdict = replace(verdict, lacks="the server's answer to a write")
        conditions = {type_: (*each[:2], conceal(each[2])) for type_, each in made.conditions.items()}
        effect, events = self._outside(obj, stated)
        return Decision(
            verdict,
            None
            if controller.foreign
            else self._whole(made.fields | _records(stated), obj, reads, verdict, conditions),
            _then(stated, is_a_step=is_a_step),
            effect=effect,
            release=not controller.heeds_orphaning,
            children=changes,
            despite_children=_RECORDS,
            events=(*(each._replace(message=conceal(each.message)) for each in stated.events), *events),
            record=stated.once_records.as_patch if self._uses_once else None,
            calls=(*stated.externals.calls, *stated.once_records.calls),
            gauges=tuple(stated.gauges.values()),
            is_selected=result is not _NOT_SELECTED,
            is_a_step=is_a_step,
        )

    def failed_status(self, reads: Reads[Any], obj: Object, verdict: Verdict) -> Json | None:
        """The status after a failure. Everything but the verdict stays as it is stored."""
        if (controller := _controller_of(reads)).foreign:
            return None
        kept = {name: value for name, value in obj.status().items() if name in controller.status_fields}
        return status.with_conditions(kept, obj, reads.now(), verdict, status.own_conditions(obj))

    def _whole(
        self, fields: Json, obj: Object, reads: Reads[Any], verdict: Verdict, conditions: status.Conditions
    ) -> Json:
        return (
            status.with_conditions(fields, obj, reads.now(), verdict, conditions)
            if self._has_conditions
            else fields
        )

    def _statement(self, reads: Reads[Any], obj: Object) -> Statement:
        once_records = OnceRecords(reads, obj, is_declared=self._uses_once)
        return Statement(Children(reads, obj), Externals(reads, obj, self._things), once_records)

    def _pass(self, reads: Reads[Any], obj: Object, stated: Statement) -> _Pass:
        """Run one pass. Raises what the function raised, or what stopped a read."""
        context = Context(reads, obj, stated, self._declared)
        resource = context._wrapped(self._kind, obj.key, obj)
        if _controller_of(reads).foreign:
            return _Pass(self._call(context, obj, resource, stated), stated, {}, {}, {})
        self._decode(resource, obj, stated)
        stored_fields = as_json(resource.status) if self._status_type else {}
        result = self._call(context, obj, resource, stated)
        # A pass that stopped early may not have come to all of its conditions.
        conditions = {} if result._is_complete else dict(status.own_conditions(obj))
        return _Pass(
            result, stated, self._status_of(obj, resource), stored_fields, conditions | stated.conditions
        )

    def _decode(self, resource: Resource, obj: Object, stated: Statement) -> None:
        """Decode the object.

        A bad spec raises Undecodable. Of a status that an earlier release wrote, what fits is kept.
        """
        resource.spec  # noqa: B018
        if resource._top_level:
            resource._top_level_values  # noqa: B018
        if self._status_type:
            try:
                resource.status  # noqa: B018
            except Undecodable:
                lost: list[str] = []
                kept = status.what_fits(without_nulls(obj.status()), self._status_type, "status", lost)
                resource.status = msgspec.convert(kept or {}, self._status_type)
                if names := ", ".join(dict.fromkeys(lost)):
                    message = f"reset {names}, since what was stored does not fit the type"
                    stated.events.append(Event("StatusFieldReset", message, warning=True))

    def _is_a_step(self, reads: Reads[Any], obj: Object, made: _Pass) -> bool:
        stored = status.own_conditions(obj) if made.conditions else {}
        has_changed = made.fields != made.stored_fields or any(
            each[:2] != stored.get(type_, ())[:2] for type_, each in made.conditions.items()
        )
        return has_changed and steps.leads_somewhere(self._passes_from(reads, obj, made))

    def _passes_from(self, reads: Reads[Any], obj: Object, last: _Pass) -> Iterator[steps.Imagined]:
        """The real pass, and then those that its status would lead to if nothing else changed."""
        records = {name: each for name, each in obj.status().items() if name in _RECORDS}
        while True:
            yield last.imagined()
            result, fields = last.result, last.fields
            if last.stated.requeue_after is not None:
                fields = steps.with_numbers_of(last.stored_fields, fields)
            verdict = Verdict(result.health, result.reason, result.message)
            obj = obj.with_status(self._whole(records | fields, obj, reads, verdict, last.conditions))
            context = reads.supposing()
            try:
                last = self._pass(context, obj, self._statement(context, obj))
            except (Exception, SystemExit):
                # It would fail, or wait for a read. It takes a real pass to tell which.
                yield steps.Imagined({})
                return

    def _outside(self, obj: Object, stated: Statement) -> tuple[Effect | None, tuple[Event, ...]]:
        """The pass's effect and Events.

        With no `External` class, the finalizer comes off and recorded things stay.
        """
        things, left, why = stated.externals.wanted, stated.externals.retained, "it is retained"
        if not self._things and FINALIZER in obj.meta.finalizers:
            things, left = Wanted(), list(stored_records(obj).values())
            why = "the controller declares no External any more"
        message = f"{why}, so it will not delete {', '.join(map(str, left))}"
        events = (Event("LeftOutside", message, warning=not self._things),) if left else ()
        runs = frozenset(stated.once_records.runs())
        return Effect(things, runs) if things or runs else None, events

    def _call(self, context: Context, obj: Object, resource: Resource, stated: Statement) -> Result:
        result: object = _NOT_SELECTED
        try:
            if self._when is None or self._when(resource):
                result = user_code.watched(self._function, self._function, context, resource)
        except Stop as stop:
            result = stop.why
        except Exception:
            if stated.interruption is None:
                raise
        if stated.interruption:
            try:
                raise stated.interruption
            finally:
                # Its traceback leads back to these, and such a cycle would keep all that the pass decoded.
                result = stated.interruption = None
        result = results.of_verdict(result) if isinstance(result, Verdict) else result
        if not isinstance(result, Result):
            what = "nothing" if result is None else f"a {type(result).__name__}"
            raise _failure(obj, f"{self._name} returned {what}; return sdk.ready(), or another result")
        return results.worst_of([*stated.block_failures, result]) if stated.block_failures else result

    def _status_of(self, obj: Object, resource: Resource) -> Json:
        if self._status_type is None:
            # Both are decoded only when they are first asked for.
            was_read = "status" in vars(resource) or "body" in vars(resource)
            if was_read and resource.status != obj.status():
                raise _failure(
                    obj, f"{self._name} set a status field; give {self._kind.__name__}.status a type"
                )
            return {}
        try:
            fields: Json = as_json(resource.status)
            msgspec.convert(fields, self._status_type)
        except (TypeError, msgspec.ValidationError) as error:
            raise _failure(obj, f"{self._name} set a status that its type does not allow: {error}") from None
        return fields

    def _clean_up(self, reads: Reads[Any], obj: Object, stated: Statement) -> Decision:
        """The decision for an object that is being deleted. The garbage collectors handle its children."""
        externals, orphans = stated.externals, is_orphaning(obj)
        externals.delete_the_rest(retain=orphans)
        is_far_reaching = orphans and _controller_of(reads).across_namespaces
        effect, events = self._outside(obj, stated)
        decision = Decision(
            verdict := reasons.deleting(obj),
            effect=effect,
            release=True,
            children=stated.children.retained_for_good() if is_far_reaching else (),
            events=events,
            calls=externals.calls,
        )
        if decision.children:
            return replace(decision, release=False)
        if not self._things or "external" not in obj.status():
            return decision
        if (errors := externals.cleanup_errors) and verdict.causes:
            message, give_up = "; ".join(errors), verdict.causes[0].advice[-1]
            advice = (
                Advice("Put right what the message names, such as a Secret that has gone"),
                replace(give_up, text="Or remove the finalizers, and delete it yourself outside the cluster"),
            )
            verdict = Verdict(Health.FAILED, "CleanupFailed", message, (Cause(obj.key, message, advice),))
        elif externals.records:
            verdict = Verdict(
                Health.PROGRESSING, "Deleting", f"deleting {', '.join(map(str, externals.records.values()))}"
            )
        kept = self.failed_status(reads, obj, verdict) or {}
        return replace(
            decision,
            verdict=verdict,
            status={name: value for name, value in kept.items() if name != "external"} | _records(stated),
            then=After(0) if externals.has_unrecorded_work else None,
            release=not externals.records,
        )

    @property
    def _name(self) -> str:
        return f"{user_code.place_of(self._function)}: {self._function.__name__}"


def _controller_of(reads: Reads[Any]) -> Controller[Any]:
    controller: Controller[Any] = reads.controller
    return controller


def _records(stated: Statement) -> Json:
    records = {"external": list(stated.externals.records.values()), "once": stated.once_records.records}
    # Only by offering the field does the runtime learn that the server has begun to keep it.
    offered: Json = {"once": []} if stated.once_records.awaits_its_crd else {}
    return offered | {name: as_json(each) for name, each in records.items() if each}


def _then(stated: Statement, *, is_a_step: bool) -> After | Retry | None:
    once_records = stated.once_records
    if (
        is_a_step
        or stated.externals.has_unrecorded_work
        or once_records.has_new_claims
        or once_records.awaits_its_crd
    ):
        return After(0)
    if stated.wants_a_retry:
        return Retry()
    delays = [each for each in (stated.requeue_after, once_records.due_in) if each is not None]
    return After(min(delays)) if delays else None


def _failure(obj: Object, words: str, record: Record | None = None) -> ControllerFailed:
    advice = reasons.ADVICE["ReconcileError"]
    return ControllerFailed(
        Verdict(Health.FAILED, "ReconcileError", words, (Cause(obj.key, words, (advice,)),)), record
    )
