"""The whole answer for an object. `explain` prints it, the dashboard draws it, and CI reports quote it."""

import asyncio
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from swcctl.diagnose.diagnosis import Diagnosis, diagnose
from swcctl.diagnose.events import MOST_EVENTS, Event, recent_events
from swcctl.diagnose.root_causes import RootCause, advice_of, root_causes, warnings_of, with_near_miss
from swcctl.diagnose.status_diff import Difference, differences
from swcctl.model.conditions import stored_conditions
from swcctl.model.objects import Object
from swcctl.model.times import parse_time
from swcctl.model.verdicts import SEVERITY, Advice, Health
from swcctl.runtime.engine import Engine
from swcctl.runtime.reconcile_loop import Report

_MOST_FOLLOWED_UP = 5
"""How many root causes get a search for a near miss, and for Events."""


@dataclass(frozen=True)
class Explanation:
    diagnosis: Diagnosis
    root_causes: list[RootCause]
    differences: list[Difference]
    since: datetime | None
    """When the stored status last turned, if it gives the same reason."""
    at: datetime
    events: list[Event]
    diagnoses: list[Diagnosis]
    """Its own diagnosis, and that of each object on the way to a root cause."""

    @property
    def advice(self) -> list[Advice]:
        return advice_of([*self.root_causes, *self.warnings])

    @property
    def warnings(self) -> list[RootCause]:
        return warnings_of(self.diagnosis)


async def explain(engine: Engine, obj: Object, *, trust_stored: bool = False) -> Explanation:
    diagnosis = await diagnose(engine, obj, trust_stored=trust_stored)
    roots, diagnoses = await trace_blame(engine, diagnosis, trust_stored=trust_stored)
    blamed = filter(None, (engine.cache.peek(root.key) for root in roots[:_MOST_FOLLOWED_UP]))
    concerned = {each.key: each for each in (obj, *blamed)}.values()
    found = await asyncio.gather(*(recent_events(engine.cache.world, each) for each in concerned))
    events = sorted((event for each in found for event in each), key=lambda event: event.at)[-MOST_EVENTS:]
    changes = differences(
        obj.status(),
        diagnosis.status,
        diagnosis.controller.status_shape.volatile if diagnosis.controller else (),
    )
    at = diagnosis.moment or engine.clock()
    return Explanation(diagnosis, roots, changes, _since(diagnosis, events), at, events, diagnoses)


async def trace_blame(
    engine: Engine, diagnosis: Diagnosis, *, trust_stored: bool = False
) -> tuple[list[RootCause], list[Diagnosis]]:
    """The root causes, and every diagnosis that led to them."""
    diagnoses = [diagnosis]

    async def look(obj: Object) -> Diagnosis:
        diagnoses.append(await diagnose(engine, obj, trust_stored=trust_stored))
        return diagnoses[-1]

    roots = await root_causes(diagnosis, look)
    hinted = await asyncio.gather(*(with_near_miss(engine, root) for root in roots[:_MOST_FOLLOWED_UP]))
    return [*hinted, *roots[_MOST_FOLLOWED_UP:]], diagnoses


def _since(diagnosis: Diagnosis, events: list[Event]) -> datetime | None:
    if diagnosis.object.deleting:
        return parse_time(diagnosis.object.meta.deletion_timestamp)
    conditions = stored_conditions(diagnosis.object).values()
    times = (
        parse_time(each.last_transition_time)
        for each in conditions
        if each.reason == diagnosis.verdict.reason
    )
    turned = max(filter(None, times), default=None)
    # A condition keeps its time when only its reason changes. An Event may tell when that was.
    own = diagnosis.object.key, diagnosis.verdict.reason
    announced = (event.at for event in events if (event.about, event.reason) == own)
    return turned and max([turned, *announced])


MOST_TRACED = 100
"""Beyond this many, a problem has only its message."""


class Problem(NamedTuple):
    report: Report
    roots: list[RootCause]


async def problems_among(
    engine: Engine, reports: Iterable[Report], healths: Collection[Health], *, trace: bool
) -> list[Problem]:
    """Worst first."""
    chosen = [report for report in reports if report.verdict.health in healths]
    chosen.sort(key=lambda report: SEVERITY[report.verdict.health])
    most = MOST_TRACED if trace else 0
    roots = await asyncio.gather(*(_roots(engine, report) for report in chosen[:most]))
    return [*map(Problem, chosen, roots), *(Problem(report, []) for report in chosen[most:])]


async def _roots(engine: Engine, report: Report) -> list[RootCause]:
    diagnosis = Diagnosis(report.before, report.verdict, report.trace.reads, {})
    if report.managed_by:
        diagnosis = await diagnose(engine, report.before, trust_stored=True)
    return (await trace_blame(engine, diagnosis, trust_stored=True))[0]
