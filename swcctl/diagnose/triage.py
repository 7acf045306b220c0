"""What is wrong in a whole cluster: the objects that are not ready, grouped by root cause."""

import asyncio
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from swcctl.diagnose.claims import UNUSED
from swcctl.diagnose.diagnosis import Investigation
from swcctl.diagnose.explain import follow_up
from swcctl.diagnose.health import ObjectHealth, health_of_each
from swcctl.diagnose.leftovers import leftovers_of_schedules
from swcctl.diagnose.links.references import may_have_links, owner_of
from swcctl.diagnose.listing import Progress, Unread, is_judged, list_kinds
from swcctl.diagnose.root_causes import RootCause, Search, State, merged
from swcctl.diagnose.rules.verdict import NO_STATUS
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.objects import Object
from swcctl.model.selectors import Scope
from swcctl.model.verdicts import SEVERITY, Health
from swcctl.runtime.engine import Engine

_MOST_SEARCHED = 20
"""How many causes get a search for a near miss."""
_FEWEST_LEFT_OUT = 3
"""Files that lack this many objects of a kind, and hold none, are taken to have left the kind out."""
SAYS_NOTHING = (NO_STATUS, "Unrecognized")
"""The reasons of objects whose status tells nothing either way, of which a sound cluster has many."""
_BATCH = 256
_FROM_A_TEMPLATE = (
    "Deployment",
    "ReplicaSet",
    "ReplicationController",
    "StatefulSet",
    "DaemonSet",
    "Job",
    "CronJob",
)


class Problem(NamedTuple):
    root: RootCause
    """Its chain is the longest of those that lead to it."""
    affected: list[Key]
    """The farthest from the cause first, since that is the one that people know."""


@dataclass
class Triage:
    objects: list[ObjectHealth]
    unread: list[Unread]
    causes: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    leftovers: list[Key] = field(default_factory=list)
    """Objects that are not ready, but are history, such as a Job that failed before the last one passed."""

    @property
    def current(self) -> list[ObjectHealth]:
        """The objects that are not left over."""
        leftovers = set(self.leftovers)
        return [row for row in self.objects if row.object.key not in leftovers]


async def triage(
    engine: Engine,
    scope: Scope,
    kinds: Sequence[Kind] | None = None,
    progress: Progress | None = None,
    home_namespace: str | None = None,
) -> Triage:
    """`kinds` defaults to all. A kind that may not be listed everywhere is tried in `home_namespace`."""
    progress = progress or Progress()
    held, unread = await list_kinds(engine, scope, kinds, progress, home_namespace)
    objects = sorted(
        (obj for obj in held if scope.has(obj) and (kinds or is_judged(obj.key.kind))), key=_order
    )
    investigation = Investigation(engine, trust_stored=True)
    reader, result = investigation.reader, Triage([], unread)
    reader.in_bulk = True
    if kinds is None and scope.namespace is None:
        reader.know_everything(held)
    progress.begin("judging", len(objects))
    async for batch in progress.batches(objects, _BATCH):
        result.objects += await health_of_each(engine, batch, in_bulk=False)
    reader.verdicts |= {row.object.key: row.verdict for row in result.objects}
    suspects = [row.object for row in result.objects if _is_worth_a_look(row)]
    replaced = leftovers_of_schedules(objects, reader.verdicts)
    causes, warnings = list[RootCause](), list[RootCause]()
    progress.begin("following links", len(suspects))
    async for batch in progress.batches(suspects, _BATCH):
        await investigation.diagnose_each(batch)
        for obj in batch:
            if reader.verdicts[obj.key].health is not Health.READY and await _is_left_over(
                investigation, obj, replaced
            ):
                result.leftovers.append(obj.key)
                continue
            search = Search(investigation, await investigation.diagnose(obj))
            roots = await search.root_causes()
            causes += [root for root in roots if root.reason not in (*SAYS_NOTHING, UNUSED)]
            warnings += await search.warnings(besides=roots)
    warnings = await _without_left_out_kinds(investigation, warnings, result)
    result.causes, result.warnings = await asyncio.gather(
        _problems(investigation, causes), _problems(investigation, warnings)
    )
    return result


def _order(obj: Object) -> tuple[str, ...]:
    return obj.key.order


def _is_worth_a_look(row: ObjectHealth) -> bool:
    """A ready object that was made from a template can have no warning that its owner lacks."""
    if row.verdict.health is not Health.READY:
        return True
    if not may_have_links(row.object.key.kind):
        return False
    owner = owner_of(row.object)
    return not (owner and owner.kind in _FROM_A_TEMPLATE)


async def _is_left_over(investigation: Investigation, obj: Object, replaced: set[Key]) -> bool:
    lineage = [obj, *await investigation.reader.owners_of(obj)]
    if any(each.key in replaced for each in lineage):
        return not obj.deleting
    for child, owner in pairwise(lineage):
        if child.key in (await investigation.diagnose(owner)).leftovers:
            return not obj.deleting
    return False


async def _without_left_out_kinds(
    investigation: Investigation, warnings: list[RootCause], result: Triage
) -> list[RootCause]:
    """People rightly leave Secrets out of a dump, and every workload that uses one is none the worse."""
    absent: defaultdict[Kind, set[Key]] = defaultdict(set)
    for root in warnings:
        if root.chain[-1].state is State.ABSENT:
            absent[root.key.kind].add(root.key)
    left_out = [
        kind
        for kind, keys in absent.items()
        if len(keys) >= _FEWEST_LEFT_OUT and await investigation.reader.is_left_out(kind)
    ]
    result.unread += [
        Unread(kind.name, kind.api_version, "omitted", "the files hold none") for kind in left_out
    ]
    return [root for root in warnings if root.key.kind not in left_out]


async def _problems(investigation: Investigation, roots: Iterable[RootCause]) -> list[Problem]:
    groups: defaultdict[Hashable, list[RootCause]] = defaultdict(list)
    for root in sorted(roots, key=lambda root: (-len(root.chain), root.chain[0].key.order)):
        groups[root.fault].append(root)
    problems = [
        Problem(merged(group)[0], list(dict.fromkeys(root.chain[0].key for root in group)))
        for group in groups.values()
    ]
    problems.sort(key=lambda each: (-len(each.affected), SEVERITY[each.root.health], each.root.key.order))
    followed = await follow_up(investigation.reader, [problem.root for problem in problems], _MOST_SEARCHED)
    return [Problem(root, problem.affected) for problem, root in zip(problems, followed, strict=True)]
