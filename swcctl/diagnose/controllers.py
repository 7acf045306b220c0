"""A loaded controller's verdict on its object, stored or computed, and the objects that it blames."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, partial
from typing import Any

from msgspec.structs import replace as amended

from swcctl.diagnose.check import Weight, described
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.uncollected import gaps_among, without_guesses
from swcctl.diagnose.findings import NOT_COLLECTED, Finding, Follow, Hop, State, state_of
from swcctl.model.annotations import SUSPEND_REASON
from swcctl.model.keys import Key
from swcctl.model.objects import Json, Object
from swcctl.model.verdicts import Advice, Cause, Health, Run, Verdict
from swcctl.runtime import pruned_fields, reasons
from swcctl.runtime.children import ChildChange
from swcctl.runtime.controller import Controller
from swcctl.runtime.engine import Reconciler, Trace
from swcctl.runtime.external import Gauge
from swcctl.runtime.field_managers import is_served_elsewhere
from swcctl.runtime.reads import Read
from swcctl.runtime.store import Query

_NOT_A_CURRENT_STATUS = ("NotReconciled", "Stale")
_MOST_HOLDERS = 32
_SERVE = Advice("See how to install the kind", Run(("swcctl", "doctor")))
_REJECTED = described(
    "spec/rejected",
    """A loaded controller cannot act on a field as it is written, as when its value is invalid or another
    object has taken it.""",
)
_UNREAD = described("read/failed", "A loaded controller was refused a read that it needs, or got no answer.")


@dataclass(frozen=True)
class Reconciled:
    obj: Object
    verdict: Verdict
    """The verdict that is reported."""
    reads: list[Read]
    status: Json
    """What a reconcile would leave stored."""
    controller: Controller[Any]
    stored: Verdict | None = None
    """What the stored status gives."""
    second: Verdict | None = None
    """What a reconcile in this process says, if the stored status is reported instead."""
    managed_by: str | None = None
    notes: tuple[str, ...] = ()
    moment: datetime | None = None
    """The time that the reconcile read."""
    children: Sequence[ChildChange] = ()
    """What a reconcile would do to the children."""
    cannot_tell: str = ""
    """What this process would need in order to say how a reconcile would change the status."""
    calls: Sequence[str] = ()
    """What a reconcile would do outside the cluster."""
    gauges: Sequence[Gauge] = ()

    @cached_property
    def found(self) -> dict[Key, tuple[Read, Object]]:
        """Each object that was read, with the first read that found it."""
        return {obj.key: (read, obj) for read in reversed(self.reads) for obj in read.objects}


async def reconciled(evidence: Evidence, trust_stored: bool, obj: Object) -> Reconciled:
    engine = evidence.engine
    reconciler = engine.reconcilers[obj.key.kind]
    live = await engine.settled(reconciler.decide_offline if trust_stored else reconciler.decide, obj)
    if live.decision.children and not (trust_stored or obj.paused):
        live = await reconciler.previewed(obj, live)
    stored = await engine.settled(reconciler.stored_verdict, obj)
    found = _weigh(reconciler, obj, live, stored, trust_stored=trust_stored)
    if gaps := await evidence.settled(partial(gaps_among, evidence, obj, found.reads, live.decision.verdict)):
        return _as_dumped(found, stored.decision.verdict, gaps)
    if not trust_stored:
        return found
    listed, verdict = await evidence.settled(partial(evidence.health, obj)), found.verdict
    if (listed.health, listed.reason) == (verdict.health, verdict.reason):
        return found
    # The status is stale or absent. What a reconcile would blame is still worth following.
    return replace(found, verdict=replace(listed, causes=verdict.causes or listed.causes), second=verdict)


async def as_foreign(evidence: Evidence, offline: bool, obj: Object) -> Reconciled:
    """Reconcile an object of someone else's kind, for which no verdict is stored."""
    reconciler = evidence.engine.reconcilers[obj.key.kind]
    deciding = reconciler.decide_offline if offline else reconciler.decide
    live = await evidence.engine.settled(reconciler.stored_verdict if obj.paused else deciding, obj)
    if live.decision.children and not offline:
        live = await reconciler.previewed(obj, live)
    decision = live.decision
    return Reconciled(
        obj,
        decision.verdict,
        live.reads,
        obj.status(),
        reconciler.controller,
        moment=live.moment,
        children=decision.children,
        calls=decision.calls,
        gauges=decision.gauges,
    )


def warnings_of(found: Reconciled) -> Iterator[Finding | Follow]:
    """The faults that a controller of someone else's kind finds, as warnings.

    They do not affect the object's health.
    """
    if found.verdict.health not in (Health.FAILED, Health.BLOCKED):
        return
    for lead, weight in leads_of(found):
        if weight is Weight.CAUSE or not found.verdict.causes:
            if isinstance(lead, Finding):
                message = f"{found.controller.name}: {lead.message}"
                yield replace(
                    lead, message=message, reason=lead.reason or found.verdict.reason, accounts=False
                )
            else:
                yield replace(lead, accounts=False)


def _as_dumped(found: Reconciled, stored: Verdict, gaps: Sequence[Key | Query]) -> Reconciled:
    """Use the stored status alone, because the dump lacks some of what the controller reads."""
    verdict = without_guesses(stored, found.obj, gaps)
    return Reconciled(
        found.obj,
        verdict,
        [amended(each, detail=NOT_COLLECTED) if each.topic in gaps else each for each in found.reads],
        found.obj.status(),
        found.controller,
        verdict,
        managed_by=found.managed_by,
        moment=found.moment,
        cannot_tell=f"the {gaps[0].kind.plural} that the dump lacks",
    )


def leads_of(found: Reconciled) -> Iterator[tuple[Finding | Follow, Weight]]:
    """A verdict's causes as leads.

    One that names a field ends the chain, and any other blamed object is followed.
    """
    own, verdict = found.obj.key, found.verdict
    if verdict.health is not Health.READY:
        for cause in verdict.causes:
            finding, target = _as_finding(cause, found)
            if target and not cause.field and cause.key != own:
                blame = finding if cause.message else None
                yield Follow([target], finding.via, through=finding.through, blame=blame), Weight.CAUSE
            else:
                yield finding, Weight.CAUSE
        reported = _as_finding(Cause(own, verdict.message), found)[0]
        if advice := reasons.ADVICE.get(verdict.reason):
            # One server that is down, or one line that raises, fails many objects in the same words.
            reported = replace(reported, steps=(advice,), same_as=(own.workspace, verdict.message))
        yield reported, Weight.FALLBACK
    for cause in verdict.warnings:
        yield replace(_as_finding(cause, found)[0], accounts=False), Weight.CAUSE


def _as_finding(cause: Cause, found: Reconciled) -> tuple[Finding, Object | None]:
    hops, target = ((Hop(cause.key),), None) if cause.key == found.obj.key else _hops_to(cause.key, found)
    state = hops[-1].state
    is_unserved = state is State.UNSERVED
    finding = Finding(
        cause.key,
        f"{cause.key.kind.resource} is not served" if is_unserved else cause.message or found.verdict.message,
        (_SERVE,) if is_unserved else cause.advice,
        via=hops[-1].via,
        state=state,
        through=hops[:-1],
        field=cause.field,
        reason=cause.reason,
        code=_code(cause, state, found.verdict),
    )
    return finding, target


def _code(cause: Cause, state: State, verdict: Verdict) -> str:
    if state in (State.ABSENT, State.UNSERVED):
        return "reference/absent"
    if state is not State.PRESENT or verdict.reason in ("Forbidden", "ReadFailed"):
        return _UNREAD
    if cause.field == "metadata.finalizers":
        return "deletion/finalizer"
    if verdict.reason == "KeyNotFound":
        return "reference/absent-key"
    # An address that does not answer from here may be a good one.
    is_of_a_spec = (cause.field.startswith("spec") and not verdict.lacks) or verdict.reason == "Undecodable"
    return (
        _REJECTED if is_of_a_spec and verdict.health in (Health.FAILED, Health.BLOCKED) else "status/reported"
    )


def _hops_to(key: Key, found: Reconciled, depth: int = 0) -> tuple[tuple[Hop, ...], Object | None]:
    """The way to `key` among the reads, and the object if it was found."""
    read, obj = found.found.get(key) or (
        next((each for each in found.reads if each.topic == key), None),
        None,
    )
    # If it was not read by name, it was expected in a list.
    lists = (each for each in reversed(found.reads) if getattr(each.topic, "kind", None) == key.kind)
    if (read := read or next(lists, None)) is None:
        return (Hop(key),), None
    before = _hops_to(read.holder, found, depth + 1)[0] if read.holder and depth < _MOST_HOLDERS else ()
    state = State.ABSENT if obj is None and state_of(read) is State.PRESENT else state_of(read)
    return (*before, Hop(key, read.via, state)), obj


def _weigh(
    reconciler: Reconciler, obj: Object, live: Trace, stored: Trace, *, trust_stored: bool
) -> Reconciled:
    ours, theirs = live.decision.verdict, stored.decision.verdict
    writer, paused = reconciler.other_writer(obj), obj.paused
    environment = reconciler.environment
    in_place = not environment.from_files and not environment.what_if
    status = obj.status()
    if writer and is_served_elsewhere(reconciler.controller.kind, obj, writer):
        note = f"{writer} serves it as swcctl cannot, so swcctl leaves it alone, even with --take-over."
        return Reconciled(
            obj, theirs, stored.reads, status, reconciler.controller, theirs, managed_by=writer, notes=(note,)
        )
    # Without what the running controller has, a diff would show only how this process differs from it.
    cannot_tell = ours.lacks if in_place and status else ""
    if not paused and (writer or not cannot_tell):
        status = pruned_fields.as_stored(obj, reconciler.whole_status(obj, live.decision))
    notes = ours.notes
    if ours.health is Health.SUSPENDED and (why := obj.meta.annotations.get(SUSPEND_REASON)):
        notes += (f"The reason given: {why}",)
    found = Reconciled(
        obj,
        ours,
        live.reads,
        status,
        reconciler.controller,
        theirs,
        managed_by=writer,
        moment=live.moment,
        children=() if paused or writer else live.decision.children,
        cannot_tell=cannot_tell,
        calls=() if paused or writer else live.decision.calls,
        gauges=live.decision.gauges,
    )
    agree = (ours.health, ours.reason) == (theirs.health, theirs.reason)
    current = theirs.reason not in _NOT_A_CURRENT_STATUS
    if writer:
        note = f"{writer} writes this status, so swcctl leaves it alone (see --take-over)."
    elif paused:
        note = "While it is paused, no controller writes its status."
    elif ours.lacks and trust_stored and (current or ours.health is Health.UNKNOWN):
        # No source was asked, so this process has no second opinion to give.
        causes = theirs.causes or (ours.causes if agree else ())
        return replace(found, verdict=replace(theirs, causes=causes), reads=_both(live, stored))
    elif ours.lacks and current and not agree and in_place:
        note = f"This is the stored status. Its controller may have what this process lacks: {ours.lacks}."
        if theirs.health is Health.READY and ours.health in (Health.FAILED, Health.BLOCKED):
            doubts = (replace(cause, message=f"from here, {cause.message}") for cause in ours.causes)
            theirs = replace(theirs, warnings=(*theirs.warnings, *doubts))
    elif trust_stored and current and not agree:
        note = "A reconcile would now say otherwise, so its controller may be behind, or stopped."
    else:
        if in_place and not current:
            notes += (f"On the cluster, {theirs.message}. Is `swcctl run` running?",)
        elif in_place and not agree and ours.health is Health.UNKNOWN:
            notes += (f"The stored status says {theirs.reason}, which cannot be checked from here.",)
        elif in_place and not agree:
            notes += (f"The stored status still says {theirs.reason}. Is `swcctl run` running?",)
        elif theirs.reason == "Stale" and not environment.what_if:
            notes += (f"In the manifest, {theirs.message}.",)
        if ours.lacks and ours.health is not Health.READY and not environment.from_files and not agree:
            notes += (f"A running controller may have what this process lacks ({ours.lacks}).",)
        return replace(found, notes=notes)
    if theirs.health is not Health.READY and not theirs.causes and ours.reason == theirs.reason:
        theirs = replace(theirs, causes=ours.causes)
    return replace(found, verdict=theirs, reads=_both(live, stored), second=ours, notes=(note, *notes))


def _both(live: Trace, stored: Trace) -> list[Read]:
    """The reads of both verdicts, since a stored verdict's blame is followed through its own reads."""
    topics = {read.topic for read in live.reads}
    return live.reads + [read for read in stored.reads if read.topic not in topics]
