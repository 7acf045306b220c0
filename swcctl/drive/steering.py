"""Asking a running controller to reconcile, suspend or resume. The commands and the dashboard share these."""

import asyncio
import json
import secrets
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial, reduce
from typing import Any, NamedTuple, TypeVar

from swcctl.diagnose.evidence.changes import at
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.links.link import mappings_at
from swcctl.diagnose.links.references import is_from_a_template
from swcctl.drive import steering_ways as ways
from swcctl.drive.keepers import keeper_of
from swcctl.drive.proposals import MANAGER
from swcctl.drive.remedies import Remedy
from swcctl.model.annotations import BEFORE_SUSPEND, LAST_APPLIED, PAUSED, SUSPEND_REASON
from swcctl.model.errors import Conflict, InputError, Rejected
from swcctl.model.objects import Json, Object
from swcctl.model.steering_rules import ANNOTATIONS, Mark, Request, Suspension, each_of
from swcctl.model.tasks import supervise
from swcctl.model.times import format_time, utc_now
from swcctl.model.verdicts import Advice
from swcctl.session.flags import Flags
from swcctl.session.session import Session
from swcctl.worlds.world import Changed, Deleted, Listed, Selection, WatchEvent

MOMENT = 5.0
"""How long to wait for an answer that not every release of a controller gives, in seconds."""
_ATTEMPTS = 5
_POLL = 2.0
_BEFORE, _REASON = (*ANNOTATIONS, BEFORE_SUSPEND), (*ANNOTATIONS, SUSPEND_REASON)

T = TypeVar("T")
Path = tuple[str, ...]
Edits = dict[Path, Any]
"""New values by path. None removes the field."""


class Outcome(NamedTuple):
    obj: Object
    """The object as it was last seen."""
    words: str
    warning: str = ""


def require_cluster(flags: Flags, verb: str) -> None:
    if flags.filename or flags.kustomize or flags.overlay:
        raise InputError(f"`{verb}` drives a controller that runs on a cluster, and never changes a manifest")


async def reconcile(session: Session, obj: Object) -> Outcome:
    """Request a reconcile. If the controller acknowledges requests, this waits for as long as that takes."""
    request = ways.request_for(session, obj)
    asked = await _retried(session, obj, partial(_ask, session, request))
    is_answered = partial(_is_answered, request, asked)
    if request.is_answered and not request.optional_answer:
        latest = await _until(session, asked, is_answered)
    else:
        latest = await _briefly(session, asked, is_answered) if request.is_answered else asked
    if is_answered(latest):
        return Outcome(latest, f"{obj.key.in_full} has been reconciled.")
    return Outcome(latest, f"{obj.key.in_full} has the request, but its controller gives no receipt.")


def silence(session: Session, obj: Object) -> str:
    """A hint for the user when a request gets no answer."""
    if ways.request_for(session, obj) is ways.OUR_REQUEST:
        return "is `swcctl run` running, and does it select it?"
    return "the request stands, and its controller may be slow, failing as before, or not running"


async def suspend(session: Session, obj: Object, reason: str = "") -> Outcome:
    way = await ways.suspension_for(session, obj)

    async def write(obj: Object) -> Outcome:
        if way is ways.OUR_PAUSE:
            paused = await _patch(session, obj, {way.path: reason})
            return Outcome(paused, f"{obj.key.in_full} is paused. {way.effect}")
        old = at(obj.body(), way.path)
        if marks := ways.marks_on(way.also, obj) or [way] * (old == way.wanted):
            obj = await _patch(session, obj, {_REASON: reason} if reason else {})
            return Outcome(obj, f"{obj.key.in_full} was already suspended: {ways.in_words(marks[0], obj)}.")
        is_plain = old == way.resumed and (way.annotation or at(obj.body(), way.path[:-1]) is not None)
        before = None if is_plain else json.dumps(_only(obj.body(), way.path))
        warning = await _undoing(session, obj, way, if_unsure=True)
        written = await _patch(session, obj, {way.path: way.wanted, _BEFORE: before, _REASON: reason or None})
        if at(written.body(), way.path) != way.wanted:
            await _patch(session, written, {_BEFORE: None, _REASON: None})
            raise Rejected(f"{obj.key} is not suspended: the server did not keep {way.name}")
        words = f"{obj.key.in_full} is suspended: {ways.in_words(way, written)}. {way.effect}"
        return Outcome(written, words.strip(), warning)

    outcome = await _retried(session, obj, write)
    if not (way.confirmed_by and ways.marks_on([way], outcome.obj)):
        return outcome
    latest = await _briefly(session, outcome.obj, partial(_is_confirmed, way))
    has = "has confirmed it" if _is_confirmed(way, latest) else "has not confirmed it yet"
    return Outcome(latest, f"{outcome.words} Its controller {has}.", outcome.warning)


async def resume(session: Session, obj: Object) -> Outcome:
    way = ways.likely_suspension(session, obj)

    async def write(obj: Object) -> Outcome:
        marks = _suspending(way, obj)
        if not marks and way.remove and at(obj.body(), way.path) is None:
            raise InputError(f"{obj.key} has no {way.name}, and no record of one to restore")
        edits: Edits = {mark.path: None for mark in marks if mark is not way}
        if way in marks:
            edits |= _restoring(way, obj)
        # Someone else may have resumed it, and left these behind.
        edits |= {path: None for path in (_BEFORE, _REASON) if at(obj.body(), path) is not None}
        warning = await _undoing(session, obj, marks[0], if_unsure=False) if marks else ""
        written = await _patch(session, obj, edits)
        if not marks:
            return Outcome(written, f"{obj.key.in_full} was not suspended.")
        if still := _suspending(way, written):
            raise Rejected(f"{obj.key} is still suspended: {ways.in_words(still[0], written)}")
        return Outcome(written, f"{obj.key.in_full} is resumed: {ways.in_words(marks[0], written)}.", warning)

    def has_noticed(latest: Object) -> bool:
        seen = latest.status().get("observedGeneration")
        return not (_is_confirmed(way, latest) or (isinstance(seen, int) and seen < latest.meta.generation))

    outcome = await _retried(session, obj, write)
    if way is ways.SPEC_SUSPEND or not _suspending(way, obj):
        return outcome
    return outcome._replace(obj=await _briefly(session, outcome.obj, has_noticed))


def is_suspended(session: Session, obj: Object) -> bool:
    return bool(_suspending(ways.likely_suspension(session, obj), obj))


def _suspending(way: Suspension, obj: Object) -> list[Mark]:
    """The marks that suspend the object now.

    An absent field counts only if it is known to have been there.
    """
    holds = at(obj.body(), way.path) == way.wanted and (
        not way.remove or BEFORE_SUSPEND in obj.meta.annotations
    )
    return [way] * holds + ways.marks_on((*way.also, Mark(annotation=PAUSED)), obj)


def _restoring(way: Suspension, obj: Object) -> Edits:
    """The edits that resume the object. Only the rule's own field is restored from the saved record."""
    path, body = way.path, obj.body()
    if BEFORE_SUSPEND not in obj.meta.annotations:
        return {path: way.resumed}
    before = _parsed(obj, BEFORE_SUSPEND)
    if before is None or at(before, path) == way.wanted:
        raise InputError(f"the annotation {BEFORE_SUSPEND} of {obj.key} does not say what {way.name} was")
    # A mapping that was made only to hold the field goes with it.
    while len(path) > 1 and at(before, path[:-1]) is None and len(at(body, path[:-1]) or ()) == 1:
        path = path[:-1]
    return {path: at(before, path)}


def _only(body: Any, path: Path) -> Any:
    """The body, reduced to the one field at `path`."""
    if not (path and isinstance(body, dict)):
        return body
    return {path[0]: _only(body[path[0]], path[1:])} if path[0] in body else {}


def _parsed(obj: Object, annotation: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(obj.meta.annotations.get(annotation, ""))


async def _undoing(session: Session, obj: Object, mark: Mark, *, if_unsure: bool) -> str:
    """Who would revert the field.

    A tool that applies a manifest leaves alone a field that the manifest lacks.
    """
    body = obj.body()
    if (present := at(body, mark.path)) is None or is_from_a_template(obj):
        return ""
    sets_it = [
        at(entry, ("fieldsV1", *(f"f:{name}" for name in mark.path))) is not None
        for _, entry in mappings_at(body, "metadata.managedFields[]")
        if entry.get("operation") == "Apply" and not entry.get("subresource")
    ]
    if applied := _parsed(obj, LAST_APPLIED):
        sets_it.append(at(applied, mark.path) == present)
    if not (any(sets_it) if sets_it else if_unsure):
        return ""
    async with session.afresh() as fresh:
        evidence = Evidence(fresh.engine, reads_logs=False)
        change = Remedy("", obj, [(mark.path, None)], Advice(""))
        keeper = await evidence.settled(partial(keeper_of, change, evidence))
    certainty = "will" if sets_it else "may"
    return (
        keeper and f"This {certainty} be undone by {keeper}. Change {mark.name} there, or suspend that too."
    )


async def _ask(session: Session, request: Request, obj: Object) -> Object:
    now = format_time(utc_now())
    if request.annotation:
        path = (*ANNOTATIONS, request.annotation)
        # A request that is still pending may ask for more, as Argo CD's hard refresh does.
        if request.removed and at(obj.body(), path):
            return obj
        return await _patch(session, obj, {path: request.value or f"{now}/{secrets.token_hex(3)}"})
    if _holds(request.condition, obj):
        return obj
    ours = {"type": request.condition, "status": "True", "reason": "ManuallyTriggered"}
    ours |= {"message": "Requested with swcctl reconcile", "lastTransitionTime": now}
    others = [each for each in _conditions(obj) if each.get("type") != request.condition]
    conditions = [*others, {**ours, "observedGeneration": obj.meta.generation}]
    return await session.world.write_status(obj, obj.status() | {"conditions": conditions}, MANAGER)


def _is_answered(request: Request, asked: Object, latest: Object) -> bool:
    def found(obj: Object, field: str) -> Any:
        name = field.removeprefix("metadata.annotations.")
        return at(obj.body(), tuple(field.split(".")) if name == field else (*ANNOTATIONS, name))

    if request.condition:
        return not _holds(request.condition, latest)
    if request.removed:
        return request.annotation not in latest.meta.annotations
    if request.echo:
        # Someone's later request may have replaced ours, and its answer serves as well.
        tokens = [each.meta.annotations.get(request.annotation) for each in (asked, latest)]
        return found(latest, request.echo) in filter(None, tokens)
    return any(found(asked, field) != found(latest, field) for field in each_of(request.changes))


def _is_confirmed(way: Suspension, obj: Object) -> bool:
    reasons = [each.get("reason") for each in _conditions(obj)]
    return bool(way.confirmed_by) and (_holds(way.confirmed_by, obj) or way.confirmed_by in reasons)


def _holds(condition: str, obj: Object) -> bool:
    return any((each.get("type"), each.get("status")) == (condition, "True") for each in _conditions(obj))


def _conditions(obj: Object) -> Sequence[Json]:
    return [each for _, each in mappings_at(obj.status(), "conditions[]")]


async def _briefly(session: Session, obj: Object, is_done: Callable[[Object], bool]) -> Object:
    with suppress(TimeoutError):
        return await asyncio.wait_for(_until(session, obj, is_done), MOMENT)
    return await _latest(session, obj)


async def _until(session: Session, obj: Object, is_done: Callable[[Object], bool]) -> Object:
    key, changed = obj.key, asyncio.Event()

    def on_event(event: WatchEvent) -> None:
        if isinstance(event, Listed | Changed | Deleted):
            changed.set()

    selection = Selection(key.kind, key.workspace, key.namespace or None, name=key.name)
    watching = supervise(f"watch of {key}", partial(session.world.watch, selection, on_event))
    try:
        while True:
            changed.clear()
            if is_done(latest := await _latest(session, obj)):
                return latest
            with suppress(TimeoutError):  # The watch may be forbidden.
                await asyncio.wait_for(changed.wait(), _POLL)
    finally:
        watching.cancel()


async def _retried(session: Session, obj: Object, write: Callable[[Object], Awaitable[T]]) -> T:
    """Run `write`, and run it again on the latest object after a conflict."""
    for _ in range(_ATTEMPTS):
        with suppress(Conflict):
            return await write(obj)
        obj = await _latest(session, obj)
    raise Conflict(f"{obj.key} keeps changing; try again")


async def _patch(session: Session, obj: Object, edits: Edits) -> Object:
    """Merge-patch the object, with its uid and resourceVersion as preconditions."""
    patch: Json = {}
    for path, value in edits.items():
        reduce(lambda holder, name: holder.setdefault(name, {}), path[:-1], patch)[path[-1]] = value
    return (await session.world.patch(obj, patch, MANAGER) if patch else None) or obj


async def _latest(session: Session, obj: Object) -> Object:
    latest = await session.world.get(obj.key)
    if latest is None or latest.meta.uid != obj.meta.uid:
        raise InputError(f"{obj.key} has been deleted meanwhile")
    return latest
