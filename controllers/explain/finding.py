"""What can be said of one object, and on whose word: this process's reconcile, or the stored status."""

from dataclasses import dataclass, replace
from typing import Any

from controllers.explain.generic import generic_verdict
from controllers.model.health import Health, Verdict
from controllers.model.objects import Json, Object
from controllers.runtime import verdicts
from controllers.runtime.controller import Controller
from controllers.runtime.engine import Engine, Reconciler, Trace
from controllers.runtime.reads import Read

_NOT_A_CURRENT_STATUS = ("NotReconciled", "Stale")


@dataclass(frozen=True)
class Finding:
    object: Object
    verdict: Verdict
    """The one to lead with."""
    reads: list[Read]
    status: Json
    """What a reconcile would leave stored."""
    controller: Controller[Any] | None = None
    second: Verdict | None = None
    """What a reconcile from here says, when the stored status leads."""
    managed_by: str | None = None
    notes: tuple[str, ...] = ()


async def examine(engine: Engine, obj: Object, *, trust_stored: bool = False) -> Finding:
    """With `trust_stored`, no source is contacted and the stored status leads."""
    reconciler = engine.reconcilers.get(obj.key.kind)
    if reconciler is None:
        note = f"swcctl does not reconcile {obj.key.kind.name}: this is what its stored status says."
        return Finding(obj, generic_verdict(obj), [], obj.status(), notes=(note,))
    live = await engine.settled(reconciler.decide_offline if trust_stored else reconciler.decide, obj)
    stored = await engine.settled(reconciler.judge, obj)
    return weigh(reconciler, obj, live, stored, trust_stored=trust_stored)


def weigh(reconciler: Reconciler, obj: Object, live: Trace, stored: Trace, *, trust_stored: bool) -> Finding:
    ours, theirs = live.decision.verdict, stored.decision.verdict
    writer, paused = reconciler.other_writer(obj), verdicts.is_paused(obj)
    status = obj.status() if paused else reconciler.whole_status(obj, live.decision)
    finding = Finding(
        obj, ours, live.reads, status, reconciler.controller, managed_by=writer, notes=ours.notes
    )
    agree = (ours.health, ours.reason) == (theirs.health, theirs.reason)
    current = theirs.reason not in _NOT_A_CURRENT_STATUS
    on_cluster = not reconciler.around.environment.from_files
    if writer:
        note = f"{writer} writes this status, so swcctl leaves it alone (see --take-over)."
    elif paused:
        note = "While it is paused, no controller writes its status."
    elif ours.lacks and current and not agree and (on_cluster or trust_stored):
        note = f"The running controller may have what this process lacks ({ours.lacks}), so its status leads."
    elif trust_stored and current and not agree:
        note = "A reconcile would now say otherwise, so its controller may be behind, or stopped."
    else:
        behind = (
            (f"On the cluster, {theirs.message}. Is `swcctl run` running?",)
            if on_cluster and not current
            else ()
        )
        return replace(finding, notes=(*ours.notes, *behind))
    if theirs.health is not Health.READY and not theirs.causes and agree:
        theirs = replace(theirs, causes=ours.causes)
    return replace(finding, verdict=theirs, second=ours, notes=(note,))
