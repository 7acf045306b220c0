"""One pass of a user's function: it is called, and what it stated becomes the runtime's Decision."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec

from swcctl.model import concealment
from swcctl.model.conditions import stored_conditions
from swcctl.model.objects import Json, Object, Undecodable
from swcctl.model.verdicts import Advice, Cause, Health, Verdict
from swcctl.runtime import reasons
from swcctl.runtime.children import ChildChange
from swcctl.runtime.context import Context as Reads
from swcctl.runtime.controller import After, Controller, ControllerFailed, Decision
from swcctl.sdk import status, user_code
from swcctl.sdk.context import Context, Statement, owned_by
from swcctl.sdk.external import External, Externals
from swcctl.sdk.fields import as_json
from swcctl.sdk.resource import Resource, type_of_part
from swcctl.sdk.results import Result, Stop


class Function:
    controller: Controller[Any]

    def __init__(
        self,
        function: Callable[[Context, Any], Result],
        kind: type[Resource],
        external: Sequence[type[External]],
    ) -> None:
        self._function, self._kind, self._external = function, kind, external
        self._status_type = type_of_part(kind, "status")

    def __call__(self, reads: Reads[Any], obj: Object) -> Decision:
        stated = Statement(Externals(reads, obj, self._external))
        if obj.deleting:
            return self._clean_up(reads, obj, stated.externals)
        resource = self._resource(reads, obj)
        result = self._call(reads, obj, resource, stated)
        changes = [change for change in stated.children.values() if change]
        if result._is_complete:
            changes += self._unwanted(reads, obj, stated)
            stated.externals.delete_the_rest()
        conceal = partial(concealment.conceal, values=stated.secret_values)
        warnings = tuple(Cause(obj.key, error) for error in stated.externals.cleanup_errors)
        verdict = Verdict(
            result.health, result.reason, conceal(result.message), result._causes, warnings=warnings
        )
        if changes and getattr(stored_conditions(obj).get("Ready"), "reason", "") in reasons.OF_CHILDREN:
            verdict = replace(verdict, lacks="the server's answer to a write")
        # A pass that stopped early may not have come to all of its conditions.
        conditions = {} if result._is_complete else dict(status.own_conditions(obj))
        conditions |= {
            type_: (holds, reason, conceal(text))
            for type_, (holds, reason, text) in stated.conditions.items()
        }
        fields = self._status_of(obj, resource) | _recorded(stated.externals)
        delay = 0 if stated.externals.has_news else stated.requeue_after
        return Decision(
            verdict,
            status.with_conditions(fields, obj, reads.now(), verdict, conditions),
            None if delay is None else After(delay),
            effect=stated.externals.calls or None,
            children=tuple(changes),
            despite_children=("external",),
            events=tuple(event._replace(message=conceal(event.message)) for event in stated.events),
        )

    def failed_status(self, reads: Reads[Any], obj: Object, verdict: Verdict) -> Json:
        """All but the verdict stays as it is stored."""
        kept = {name: value for name, value in obj.status().items() if name in self.controller.status_fields}
        return status.with_conditions(kept, obj, reads.now(), verdict, status.own_conditions(obj))

    def _resource(self, reads: Reads[Any], obj: Object) -> Resource:
        """Raises Undecodable for a bad spec. A bad status is the controller's own, and starts afresh."""
        resource = self._kind._of(obj.key, obj, reads.environment.health_rules)
        resource.spec  # noqa: B018
        if self._status_type:
            try:
                resource.status  # noqa: B018
            except Undecodable:
                resource.status = self._status_type()
        return resource

    def _call(self, reads: Reads[Any], obj: Object, resource: Resource, stated: Statement) -> Result:
        result: object
        try:
            result = user_code.watched(
                self._function, self._function, Context(reads, self.controller, obj, stated), resource
            )
        except Stop as stop:
            result = stop.why
        except Exception as error:
            if stated.interruption is None and not isinstance(error, Undecodable):
                words = concealment.conceal(user_code.report_error(error), stated.secret_values)
                raise _failure(obj, words) from None
            result = error
        if error_ := stated.interruption or (result if isinstance(result, Undecodable) else None):
            raise error_
        if not isinstance(result, Result):
            what = "nothing" if result is None else f"a {type(result).__name__}"
            raise _failure(obj, f"{self._name} returned {what}; return sdk.ready(), or another result")
        return result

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

    def _unwanted(self, reads: Reads[Any], obj: Object, stated: Statement) -> list[ChildChange]:
        owned = (child for kind in self.controller.owns for child in owned_by(reads, obj, kind))
        return [
            ChildChange(each.key, each, None)
            for each in owned
            if each.key not in stated.children and not each.deleting
        ]

    def _clean_up(self, reads: Reads[Any], obj: Object, externals: Externals) -> Decision:
        """The garbage collector sees to the children."""
        externals.delete_the_rest()
        verdict = reasons.deleting(obj)
        if "external" not in obj.status():
            return Decision(verdict, release=True)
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
        kept = {
            name: value
            for name, value in self.failed_status(reads, obj, verdict).items()
            if name != "external"
        }
        return Decision(
            verdict,
            kept | _recorded(externals),
            After(0) if externals.has_news else None,
            effect=externals.calls or None,
            release=not externals.records,
        )

    @property
    def _name(self) -> str:
        return f"{user_code.place_of(self._function)}: {self._function.__name__}"


def _recorded(externals: Externals) -> Json:
    return {"external": as_json(list(externals.records.values()))} if externals.records else {}


def _failure(obj: Object, words: str) -> ControllerFailed:
    advice = Advice("Mend the controller at that line. It is tried again meanwhile, with backoff")
    return ControllerFailed(
        Verdict(Health.FAILED, "ReconcileError", words, (Cause(obj.key, words, (advice,)),))
    )
