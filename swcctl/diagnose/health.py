"""An object's health. Every table, graph and wait takes it from `health_of`.

On a cluster it is what the stored status says, and no source is contacted. Manifests have no controller but
this process, and an overlay outdates the stored statuses, so there it is what a reconcile says.
"""

from collections.abc import Sequence
from typing import NamedTuple

from swcctl.diagnose.rules.verdict import verdict_from_status
from swcctl.model.objects import Object
from swcctl.model.verdicts import Verdict
from swcctl.runtime.engine import Engine, Waiting
from swcctl.runtime.reads import Topic
from swcctl.runtime.reasons import out_of_reach


class ObjectHealth(NamedTuple):
    object: Object
    verdict: Verdict
    managed_by: str | None = None


def health_of(engine: Engine, obj: Object) -> tuple[ObjectHealth | Waiting, list[Topic]]:
    """An object's health, and the reads that it took."""
    if outage := engine.cache.outage(obj.key):
        return ObjectHealth(obj, out_of_reach(obj, outage)), []
    reconciler = engine.status_writers.get(obj.key.kind)
    if reconciler is None:
        return ObjectHealth(obj, verdict_from_status(obj, engine.environment.health_rules)), []
    writer = reconciler.other_writer(obj)
    environment = engine.environment
    replays_a_cluster = environment.replay and not (environment.from_files or environment.what_if)
    is_stored = writer or obj.paused or replays_a_cluster or was_dumped(engine, obj)
    decided_here = engine.cache.world.has_manifests and not is_stored
    trace = reconciler.decide(obj) if decided_here else reconciler.stored_verdict(obj)
    if isinstance(trace, Waiting):
        return trace, trace.topics
    if decided_here and environment.what_if:
        obj = obj.with_status(reconciler.whole_status(obj, trace.decision))
    return ObjectHealth(obj, trace.decision.verdict, writer), trace.topics


def was_dumped(engine: Engine, obj: Object) -> bool:
    """Whether the object is from a dump and not a manifest beside it.

    Only a server sets a resourceVersion.
    """
    return engine.environment.of_dump and bool(obj.body()["metadata"].get("resourceVersion"))


async def health_of_each(engine: Engine, objects: Sequence[Object], *, in_bulk: bool) -> list[ObjectHealth]:
    if in_bulk:
        engine.prefer_lists(engine.reconcilers)

    def look(obj: Object) -> ObjectHealth | Waiting:
        return health_of(engine, obj)[0]

    # A first look at all of them sets every fetch going at once.
    first = [look(obj) for obj in objects]
    return [
        await engine.settled(look, obj) if isinstance(found, Waiting) else found
        for obj, found in zip(objects, first, strict=True)
    ]
