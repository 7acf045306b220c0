"""The whole answer for an object. `explain` prints it, the dashboard draws it, and CI reports quote it."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from swcctl.diagnose.completion import completed, last_present
from swcctl.diagnose.controllers import Reconciled
from swcctl.diagnose.evidence.events import Event
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.reader import side_by_side
from swcctl.diagnose.examine import Examined, Examiner
from swcctl.diagnose.graph import reads_of
from swcctl.diagnose.links.references import deployed_by
from swcctl.diagnose.listing import Unread
from swcctl.diagnose.rank import in_order
from swcctl.diagnose.roots import RootCause, advice_of
from swcctl.diagnose.search import Search
from swcctl.diagnose.status_diff import Difference, differences
from swcctl.diagnose.unread_files import unread_files
from swcctl.model.conditions import stored_conditions
from swcctl.model.objects import Json, Object
from swcctl.model.times import parse_time
from swcctl.model.verdicts import SEVERITY, Advice, Health, Verdict
from swcctl.runtime.children import ChildChange
from swcctl.runtime.engine import Engine
from swcctl.runtime.reads import Read, Topic

if TYPE_CHECKING:
    from swcctl.runtime.report import Report

MOST_EVENTS = 5


@dataclass(frozen=True)
class Explanation:
    obj: Object
    verdict: Verdict
    reconciled: Reconciled | None
    """The result of its controller's reconcile, if one is loaded."""
    root_causes: list[RootCause]
    warnings: list[RootCause]
    """What is broken although the health does not show it."""
    reads: Sequence[Read]
    """What its controller read, or else its links."""
    notes: Sequence[str]
    owners: Sequence[Object]
    """Its chain of owners, nearest first."""
    at: datetime
    events: list[Event]
    examiner: Examiner
    """Holds every object that was examined on the way."""

    @property
    def advice(self) -> list[Advice]:
        return advice_of([*self.root_causes, *self.warnings])

    @property
    def status(self) -> Json:
        """What a reconcile would leave stored."""
        return self.reconciled.status if self.reconciled else self.obj.status()

    @property
    def children(self) -> Sequence[ChildChange]:
        return found.children if (found := self.reconciled or self.foreign) else ()

    @property
    def foreign(self) -> Reconciled | None:
        """The result of a loaded controller's reconcile, where the kind is someone else's."""
        return self.examiner.examined[self.obj.key].foreign

    @property
    def differences(self) -> list[Difference]:
        volatile = self.reconciled.controller.status_shape.volatile if self.reconciled else ()
        return differences(self.obj.status(), self.status, volatile)

    @property
    def decided_by(self) -> str:
        return f"the {self.reconciled.controller.name} controller" if self.reconciled else self.verdict.rule

    @property
    def deployed_by(self) -> str:
        """What deployed the object, such as a Helm release. Often only an owner carries the marks."""
        return next(filter(None, map(deployed_by, (*reversed(self.owners), self.obj))), "")

    @property
    def unread(self) -> list[Unread]:
        evidence = self.examiner.evidence
        return [*sorted(evidence.unread), *unread_files(evidence.engine.cache.world)]

    @property
    def reconciles(self) -> list[Reconciled]:
        """The reconciles that were run on the way."""
        return [
            found for each in self.examiner.examined.values() if (found := each.reconciled or each.foreign)
        ]

    @property
    def topics(self) -> list[Topic]:
        """Everything that was read. A change to any of it may change the answer."""
        return [
            *self.examiner.evidence.reads,
            *(read.topic for each in self.reconciles for read in each.reads),
        ]

    @property
    def since(self) -> datetime | None:
        """When the stored status last turned, if it gives the same reason."""
        if self.obj.deleting:
            return parse_time(self.obj.meta.deletion_timestamp)
        reason = self.verdict.reason
        times = (
            each.last_transition_time
            for each in stored_conditions(self.obj).values()
            if each.reason == reason
        )
        turned = max(filter(None, map(parse_time, times)), default=None)
        # A condition keeps its time when only its reason changes. An Event may tell when that was.
        announced = (
            event.at for event in self.events if (event.about, event.reason) == (self.obj.key, reason)
        )
        return turned and max([turned, *announced])


async def explain(engine: Engine, obj: Object, *, trust_stored: bool = False) -> Explanation:
    evidence = Evidence(engine)
    search = Search(Examiner(evidence, trust_stored=trust_stored, asked_about=obj.key))
    outcome = await search.below(obj)
    roots = await completed([*in_order(outcome.causes), *in_order(outcome.warnings)], evidence)
    causes, warnings = roots[: len(outcome.causes)], roots[len(outcome.causes) :]
    examined = search.examiner.examined[obj.key]
    explanation = await evidence.settled(partial(_explanation, examined, causes, search.examiner))
    reads = await evidence.settled(partial(reads_of, examined, outcome, search))
    return replace(explanation, warnings=warnings, reads=reads)


def _explanation(examined: Examined, causes: list[RootCause], examiner: Examiner) -> Explanation:
    (obj, verdict, _, reconciled), evidence = examined[:4], examiner.evidence
    present = (last_present(root, evidence) for root in causes[:MOST_EVENTS])
    histories = side_by_side(evidence.events, [obj, *(each[1] for each in present if each)])
    events = sorted(
        {event.source.key: event for each in histories for event in each}.values(), key=lambda each: each.at
    )
    notes = reconciled.notes if reconciled else (*verdict.notes, *evidence.links(evidence.suspect(obj)).notes)
    at = (reconciled.moment if reconciled else evidence.now()) or evidence.engine.clock()
    owners = evidence.owners(obj)
    return Explanation(
        obj, verdict, reconciled, causes, [], (), notes, owners, at, events[-MOST_EVENTS:], examiner
    )


MOST_TRACED = 100
"""The most problems whose causes are traced. The rest have only their message."""


class Problem(NamedTuple):
    report: "Report"
    roots: list[RootCause]


async def problems_among(
    engine: Engine, reports: Iterable["Report"], healths: Collection[Health], *, trace: bool
) -> list[Problem]:
    """The reports with one of these healths as Problems, worst first."""
    chosen = [report for report in reports if report.verdict.health in healths]
    chosen.sort(key=lambda report: SEVERITY[report.verdict.health])
    most = MOST_TRACED if trace else 0
    search, problems = Search(Examiner(Evidence(engine), trust_stored=True)), []
    for report in chosen[:most]:
        if not report.managed_by:
            search.examiner.adopt(
                Reconciled(report.before, report.verdict, report.trace.reads, {}, report.controller)
            )
    found = [in_order((await search.below(report.before)).causes) for report in chosen[:most]]
    for report, roots in zip(chosen, found, strict=False):
        problems.append(Problem(report, await completed(roots, search.examiner.evidence)))
    return [*problems, *(Problem(report, []) for report in chosen[most:])]
