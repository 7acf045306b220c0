"""An object's health. Every table, graph and wait takes it from `standing`.

On a cluster it is what the stored status says, and no source is contacted. Manifests have no controller but
this process, and an overlay outdates the stored statuses, so there it is what a reconcile says.
"""

from collections.abc import Sequence
from typing import NamedTuple

from controllers.explain.generic import generic_verdict
from controllers.model.health import Verdict
from controllers.model.objects import Object
from controllers.runtime import verdicts
from controllers.runtime.engine import Engine, Waiting
from controllers.runtime.reads import Topic


class Standing(NamedTuple):
    object: Object
    verdict: Verdict
    managed_by: str | None = None


def standing(engine: Engine, obj: Object) -> tuple[Standing | Waiting, list[Topic]]:
    """With what was read for it."""
    reconciler = engine.reconcilers.get(obj.key.kind)
    if reconciler is None:
        return Standing(obj, generic_verdict(obj)), []
    writer = reconciler.other_writer(obj)
    decided_here = engine.view.world.has_manifests and not writer and not verdicts.is_paused(obj)
    trace = reconciler.decide(obj) if decided_here else reconciler.judge(obj)
    if isinstance(trace, Waiting):
        return trace, trace.topics
    if decided_here and engine.environment.what_if:
        obj = obj.with_status(reconciler.whole_status(obj, trace.decision))
    return Standing(obj, trace.decision.verdict, writer), trace.topics


async def standings(engine: Engine, objects: Sequence[Object], *, in_bulk: bool) -> list[Standing]:
    if in_bulk:
        engine.prefer_lists(engine.reconcilers)

    def look(obj: Object) -> Standing | Waiting:
        return standing(engine, obj)[0]

    # A first look at all of them sets every fetch going at once.
    first = [look(obj) for obj in objects]
    return [
        await engine.settled(look, obj) if isinstance(found, Waiting) else found
        for obj, found in zip(objects, first, strict=True)
    ]
