"""What is wrong in a whole cluster: the objects that are not ready, grouped by root cause."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import compress, filterfalse, pairwise
from operator import not_

from swcctl.diagnose.copies import with_shared_faults
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.family import know_everything
from swcctl.diagnose.evidence.leftovers import is_a_run, leftovers_of_schedules, leftovers_without_owners
from swcctl.diagnose.evidence.reader import settled_each, side_by_side
from swcctl.diagnose.evidence.suspects import has_finished
from swcctl.diagnose.examine import Examiner
from swcctl.diagnose.health import ObjectHealth, health_of_each
from swcctl.diagnose.links.references import owner_of
from swcctl.diagnose.listing import Progress, Unread, is_judged, list_kinds
from swcctl.diagnose.rank import Problem, ranked
from swcctl.diagnose.roots import RootCause
from swcctl.diagnose.rules.verdict import NO_STATUS
from swcctl.diagnose.search import Search
from swcctl.model.ignores import Ignore
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.objects import Object
from swcctl.model.pods import POD
from swcctl.model.selectors import Scope
from swcctl.model.verdicts import Health
from swcctl.runtime.engine import Engine

UNINFORMATIVE_REASONS = (NO_STATUS, "Unrecognized")
"""The reasons of objects whose status shows no health either way. A healthy cluster has many."""
_JUDGED_AT_ONCE, _CHECKED_AT_ONCE = 256, 32
"""Batch sizes, small enough that one batch causes no noticeable pause even if all its objects are broken."""


@dataclass
class Triage:
    objects: list[ObjectHealth]
    unread: list[Unread]
    causes: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    minor: list[Problem] = field(default_factory=list)
    """Objects that are suspended, or of unknown health, and that affect nothing else."""
    ignored: list[tuple[Problem, Ignore]] = field(default_factory=list)
    leftovers: list[Key] = field(default_factory=list)
    """Objects that are not ready, but are history, such as a Job that failed before the last one passed."""
    passing: set[Key] = field(default_factory=set)
    """Objects that are only starting, whatever their health, such as a Pod whose Node is being made."""
    at: datetime | None = None
    """For files, when they were taken."""

    @property
    def current(self) -> list[ObjectHealth]:
        """The objects that are not left over."""
        leftovers = set(self.leftovers)
        return [row for row in self.objects if row.object.key not in leftovers]

    @property
    def healths(self) -> set[Health]:
        """What a gate judges. A cause counts even if it lies outside the scope."""
        excused = {key for problem, _ in self.ignored for key in problem.affected}
        excused -= {key for problem in self.causes for key in problem.affected}
        judged = (
            Health.PROGRESSING if row.object.key in self.passing else row.verdict.health
            for row in self.current
            if row.object.key not in excused
        )
        return {*judged, *(each.root.health for each in self.causes)}


async def triage(
    engine: Engine,
    scope: Scope,
    kinds: Sequence[Kind] | None = None,
    progress: Progress | None = None,
    home_namespace: str | None = None,
    ignores: Sequence[Ignore] = (),
) -> Triage:
    """`kinds` defaults to all. A kind that may not be listed everywhere is tried in `home_namespace`."""
    progress = progress or Progress()
    held, unread = await list_kinds(engine, scope, kinds, progress, home_namespace)
    objects = sorted(
        (obj for obj in held if scope.has(obj) and (kinds or is_judged(obj.key.kind))),
        key=lambda obj: obj.key.order,
    )
    await progress.give_way()
    evidence, result = Evidence(engine, in_bulk=True), Triage([], unread)
    if kinds is None and scope.namespace is None:
        know_everything(evidence, held)
    progress.begin("judging", len(objects))
    async for batch in progress.batches(objects, _JUDGED_AT_ONCE):
        result.objects += await health_of_each(engine, batch, in_bulk=False)
    evidence.verdicts |= {row.object.key: row.verdict for row in result.objects}
    orphans = await evidence.settled(partial(_orphans, evidence, objects))
    replaced = leftovers_of_schedules(objects, evidence.health) | leftovers_without_owners(
        orphans, evidence.health
    )
    search, causes, warnings = (
        Search(Examiner(evidence, trust_stored=True)),
        list[RootCause](),
        list[RootCause](),
    )
    leftovers = await _examine_all(search.examiner, objects, replaced, progress)
    result.leftovers = [obj.key for obj in objects if obj.key in leftovers]
    progress.begin("following links", len(objects))
    async for batch in progress.batches(objects, _CHECKED_AT_ONCE):
        for obj in (each for each in batch if each.key not in leftovers):
            outcome = await search.below(obj)
            causes += [
                root
                for root in outcome.causes
                if not (root.finding.is_passing or root.reason in UNINFORMATIVE_REASONS)
            ]
            warnings += outcome.warnings
            if outcome.causes and all(root.finding.is_passing for root in outcome.causes):
                result.passing.add(obj.key)
    for ignore in ignores:
        silenced, causes = await _parted(ignore, causes, evidence)
        more, warnings = await _parted(ignore, warnings, evidence)
        result.ignored += [
            (each, ignore) for part in await _ranked(silenced, more, evidence) for each in part
        ]
    problems, result.warnings = await _ranked(causes, warnings, evidence)
    result.causes = list(filterfalse(Problem.is_minor, problems))
    result.minor = list(filter(Problem.is_minor, problems))
    result.at = await evidence.settled(evidence.now) if problems or result.warnings else None
    result.unread += sorted(evidence.unread)
    await progress.give_way()
    evidence.forget()
    await progress.give_way()
    return result


async def _examine_all(
    examiner: Examiner, objects: Sequence[Object], replaced: Collection[Key], progress: Progress
) -> set[Key]:
    """Examine all objects except the leftovers, which it returns.

    Unready objects go first and together, so that their logs are read concurrently.
    """
    evidence, leftovers = examiner.evidence, set[Key]()
    in_order = sorted(objects, key=lambda obj: evidence.health(obj).health is Health.READY)
    progress.begin("checking", len(objects))
    async for batch in progress.batches(in_order, _CHECKED_AT_ONCE):
        history = await settled_each(evidence, partial(_is_left_over, evidence, replaced), batch)
        leftovers.update(obj.key for obj in compress(batch, history))
        await examiner.examine(list(compress(batch, map(not_, history))))
    return leftovers


async def _ranked(
    causes: Sequence[RootCause], warnings: Sequence[RootCause], evidence: Evidence
) -> tuple[list[Problem], list[Problem]]:
    roots = await with_shared_faults([*causes, *warnings], evidence)
    return await ranked(roots[: len(causes)], roots[len(causes) :], evidence)


async def _parted(
    ignore: Ignore, roots: list[RootCause], evidence: Evidence
) -> tuple[list[RootCause], list[RootCause]]:
    """Split the root causes into those that the ignore rule covers and the rest.

    A Pod also matches by its owners' names.
    """

    def is_covered(root: RootCause) -> bool:
        obj = evidence.engine.cache.peek(root.key)
        keys = [root.key, *(owner.key for owner in (evidence.owners(obj) if obj else ()))]
        return any(ignore.covers(root.finding.code, key) for key in keys)

    covered = await settled_each(evidence, is_covered, roots)
    return list(compress(roots, covered)), list(compress(roots, map(not_, covered)))


def _orphans(evidence: Evidence, objects: Sequence[Object]) -> list[Object]:
    """The Pods and runs whose controller cannot be asked, in the namespaces in which one has failed."""
    runs = [obj for obj in objects if obj.key.kind == POD or is_a_run(obj)]
    failed = (obj for obj in runs if evidence.health(obj).health is Health.FAILED)
    places = {obj.key.place for obj in failed if obj.key.kind != POD or has_finished(obj)}
    runs = [obj for obj in runs if obj.key.place in places] if places else []
    return [
        obj
        for obj, above in zip(runs, side_by_side(evidence.owners, runs), strict=True)
        if not (above and (owner := owner_of(obj)) and owner.controller and owner.name == above[0].key.name)
    ]


def _is_left_over(evidence: Evidence, replaced: Collection[Key], obj: Object) -> bool:
    if obj.deleting or evidence.health(obj).health is Health.READY:
        return False
    lineage = [obj, *evidence.owners(obj)]
    return any(each.key in replaced for each in lineage) or any(
        child.key in evidence.leftovers(owner)
        for child, owner in pairwise(lineage)
        if owner.key.kind not in evidence.engine.status_writers
    )
