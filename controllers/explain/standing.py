"""Health at a glance: from stored statuses and other objects, with no source contacted."""

from collections.abc import Sequence
from typing import NamedTuple

from controllers.explain.generic import generic_verdict
from controllers.model.health import Verdict
from controllers.model.objects import Object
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
    trace = reconciler.judge(obj)
    if isinstance(trace, Waiting):
        return trace, trace.topics
    return Standing(obj, trace.decision.verdict, reconciler.other_writer(obj)), trace.topics


async def standings(engine: Engine, objects: Sequence[Object], *, in_bulk: bool) -> list[Standing]:
    if in_bulk:
        engine.prefer_lists(engine.reconcilers)
    return [await engine.settled(lambda each: standing(engine, each)[0], obj) for obj in objects]
