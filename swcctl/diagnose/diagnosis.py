"""What can be said of one object, and on whose word: this process's reconcile, or the stored status."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Any

from swcctl.diagnose.links import survey
from swcctl.diagnose.rules.verdict import verdict_from_status
from swcctl.model.annotations import SUSPEND_REASON
from swcctl.model.errors import WorldError
from swcctl.model.kinds import Kind
from swcctl.model.objects import Json, Object
from swcctl.model.verdicts import Health, Verdict
from swcctl.runtime import pruned_fields, reasons
from swcctl.runtime.context import Context
from swcctl.runtime.controller import Controller
from swcctl.runtime.engine import Engine, Reconciler, Trace, Waiting, trace
from swcctl.runtime.reads import Read

_NOT_A_CURRENT_STATUS = ("NotReconciled", "Stale")


@dataclass(frozen=True)
class Diagnosis:
    object: Object
    verdict: Verdict
    """The one to lead with."""
    reads: list[Read]
    status: Json
    """What a reconcile would leave stored."""
    controller: Controller[Any] | None = None
    stored: Verdict | None = None
    """What the stored status gives."""
    second: Verdict | None = None
    """What a reconcile from here says, when the stored status leads."""
    managed_by: str | None = None
    notes: tuple[str, ...] = ()
    moment: datetime | None = None
    """The time that the reconcile read."""


async def diagnose(engine: Engine, obj: Object, *, trust_stored: bool = False) -> Diagnosis:
    """With `trust_stored`, the verdict is that of `health_of`: on a cluster, the stored status leads."""
    reconciler = engine.reconcilers.get(obj.key.kind)
    if reconciler is None:
        seen = await engine.settled(partial(_survey, engine, await _readable_kinds(engine)), obj)
        verdict = seen.decision.verdict
        if engine.shape_of(obj.key.kind):
            # A controller knows what this kind's references mean, and convention may not hold for them.
            verdict = verdict_from_status(obj, engine.environment.health_rules)
        note = f"swcctl does not reconcile {obj.key.kind.name}: this is from its status and its references."
        return Diagnosis(obj, verdict, seen.reads, obj.status(), notes=(note, *verdict.notes))
    trust_stored = trust_stored and not engine.cache.world.has_manifests
    live = await engine.settled(reconciler.decide_offline if trust_stored else reconciler.decide, obj)
    stored = await engine.settled(reconciler.stored_verdict, obj)
    return _weigh(reconciler, obj, live, stored, trust_stored=trust_stored)


def _survey(engine: Engine, kinds: set[Kind], obj: Object) -> Trace | Waiting:
    return trace(survey, Context(kinds, engine.environment, engine.cache, engine.clock), obj)


async def _readable_kinds(engine: Engine) -> set[Kind]:
    if not engine.environment.one_shot:
        return {kind for kind, _, _ in engine.cache.parts()}
    with suppress(WorldError):
        return set(await engine.served())
    return set()


def _weigh(
    reconciler: Reconciler, obj: Object, live: Trace, stored: Trace, *, trust_stored: bool
) -> Diagnosis:
    ours, theirs = live.decision.verdict, stored.decision.verdict
    writer, paused = reconciler.other_writer(obj), reasons.is_paused(obj)
    status = (
        obj.status() if paused else pruned_fields.as_stored(obj, reconciler.whole_status(obj, live.decision))
    )
    notes = ours.notes
    if ours.health is Health.SUSPENDED and (why := obj.meta.annotations.get(SUSPEND_REASON)):
        notes += (f"The reason given: {why}",)
    diagnosis = Diagnosis(
        obj, ours, live.reads, status, reconciler.controller, theirs, managed_by=writer, moment=live.moment
    )
    agree = (ours.health, ours.reason) == (theirs.health, theirs.reason)
    current = theirs.reason not in _NOT_A_CURRENT_STATUS
    environment = reconciler.environment
    in_place = not environment.from_files and not environment.what_if
    if writer:
        note = f"{writer} writes this status, so swcctl leaves it alone (see --take-over)."
    elif paused:
        note = "While it is paused, no controller writes its status."
    elif ours.lacks and trust_stored and (current or ours.health is Health.UNKNOWN):
        # No source was asked, so this process has no second opinion to give.
        causes = theirs.causes or (ours.causes if agree else ())
        return replace(diagnosis, verdict=replace(theirs, causes=causes), reads=_both(live, stored))
    elif ours.lacks and current and not agree and in_place:
        note = f"The running controller may have what this process lacks ({ours.lacks}), so its status leads."
        if theirs.health is Health.READY and ours.health in (Health.FAILED, Health.BLOCKED):
            doubts = (replace(cause, message=f"from here, {cause.message}") for cause in ours.causes)
            theirs = replace(theirs, warnings=(*theirs.warnings, *doubts))
    elif trust_stored and current and not agree:
        note = "A reconcile would now say otherwise, so its controller may be behind, or stopped."
    else:
        if in_place and not current:
            notes += (f"On the cluster, {theirs.message}. Is `swcctl run` running?",)
        elif in_place and not agree:
            notes += (f"The stored status still says {theirs.reason}. Is `swcctl run` running?",)
        elif theirs.reason == "Stale" and not environment.what_if:
            notes += (f"In the manifest, {theirs.message}.",)
        if ours.lacks and ours.health is not Health.READY and not environment.from_files and not agree:
            notes += (f"A running controller may have what this process lacks ({ours.lacks}).",)
        return replace(diagnosis, notes=notes)
    if theirs.health is not Health.READY and not theirs.causes and ours.reason == theirs.reason:
        theirs = replace(theirs, causes=ours.causes)
    return replace(diagnosis, verdict=theirs, reads=_both(live, stored), second=ours, notes=(note, *notes))


def _both(live: Trace, stored: Trace) -> list[Read]:
    """The blame of a stored verdict is followed through what was read to give it."""
    topics = {read.topic for read in live.reads}
    return live.reads + [read for read in stored.reads if read.topic not in topics]
