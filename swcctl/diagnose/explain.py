"""The whole answer for an object. `explain` prints it, the dashboard draws it, and CI reports quote it."""

import asyncio
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from swcctl.diagnose.diagnosis import Diagnosis, Investigation
from swcctl.diagnose.events import Event, telling_warning
from swcctl.diagnose.links.reader import LinkReader
from swcctl.diagnose.links.references import deployed_by, is_built_in
from swcctl.diagnose.near_misses import with_near_miss
from swcctl.diagnose.next_steps import as_a_last_resort
from swcctl.diagnose.root_causes import RootCause, Search, State, advice_of
from swcctl.diagnose.status_diff import Difference, differences
from swcctl.model.conditions import stored_conditions
from swcctl.model.objects import Object
from swcctl.model.times import parse_time
from swcctl.model.verdicts import SEVERITY, Advice, Health
from swcctl.runtime.engine import Engine

if TYPE_CHECKING:
    from swcctl.runtime.reconcile_loop import Report

MOST_EVENTS = 5
_MOST_FOLLOWED_UP = 5
"""How many root causes get a search for a near miss, and for Events."""


@dataclass(frozen=True)
class Explanation:
    diagnosis: Diagnosis
    root_causes: list[RootCause]
    warnings: list[RootCause]
    """What is broken although the health does not show it."""
    owners: list[Object]
    """From its own owner upwards."""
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
    def decided_by(self) -> str:
        controller = self.diagnosis.controller
        return f"the {controller.name} controller" if controller else self.diagnosis.verdict.rule

    @property
    def deployed_by(self) -> str:
        """Such as a Helm release. Its marks are often on an owner alone."""
        return next(filter(None, map(deployed_by, (*reversed(self.owners), self.diagnosis.object))), "")


async def explain(engine: Engine, obj: Object, *, trust_stored: bool = False) -> Explanation:
    investigation = Investigation(engine, trust_stored=trust_stored)
    reader, diagnosis = investigation.reader, await investigation.diagnose(obj)
    search = Search(investigation, diagnosis)
    roots = await search.root_causes()
    roots, warnings, owners, own_events = await asyncio.gather(
        follow_up(reader, roots),
        follow_up(reader, await search.warnings(besides=roots)),
        reader.owners_of(obj),
        reader.events_of(obj),
    )
    theirs = [
        await reader.events_of(each)
        for root in roots[:_MOST_FOLLOWED_UP]
        for each in _last_present(engine, root)
    ]
    distinct = {event.source.key: event for events in (own_events, *theirs) for event in events}
    events = sorted(distinct.values(), key=lambda event: event.at)[-MOST_EVENTS:]
    volatile = diagnosis.controller.status_shape.volatile if diagnosis.controller else ()
    changes = differences(obj.status(), diagnosis.status, volatile)
    at, diagnoses = diagnosis.moment or engine.clock(), list(search.diagnoses.values())
    return Explanation(
        diagnosis, roots, warnings, owners, changes, _since(diagnosis, events), at, events, diagnoses
    )


async def follow_up(
    reader: LinkReader, roots: Sequence[RootCause], most: int = _MOST_FOLLOWED_UP
) -> list[RootCause]:
    """Each gets a step, and its latest Warning Event. The first `most` get a search for a near miss."""
    completed = (_completed(reader, root, is_searched=number < most) for number, root in enumerate(roots))
    return await asyncio.gather(*completed)


async def _completed(reader: LinkReader, root: RootCause, *, is_searched: bool) -> RootCause:
    is_present, kind = root.chain[-1].state is State.PRESENT, root.key.kind
    if not root.advice:
        last = root.chain[-1 if is_present else -2]
        root = replace(root, advice=await as_a_last_resort(reader, last.key, root.health))
    if is_searched or reader.in_bulk:
        events = [
            event for each in _last_present(reader.engine, root) for event in await reader.events_of(each)
        ]
        root = replace(root, event=_latest_warning(root, events))
    is_confirmed = root.event or any(
        root.key.name in hop.verdict.message for hop in root.chain if hop.verdict
    )
    if (
        root.chain[-1].state is State.ABSENT
        and is_built_in(kind)
        and not is_confirmed
        and await reader.is_left_out(kind)
    ):
        root = replace(
            root, message=f"{root.message}, or was left out of these files, which hold no {kind.name}"
        )
    return await with_near_miss(reader.engine, root) if is_searched else root


def _last_present(engine: Engine, root: RootCause) -> list[Object]:
    """An absent object has no Events, but whatever needs it may have one about it."""
    return list(filter(None, (engine.cache.peek(hop.key) for hop in root.chain)))[-1:]


def _latest_warning(root: RootCause, events: list[Event]) -> Event | None:
    about_it = [each for each in events if each.about == root.key or root.key.name in each.message]
    return telling_warning(about_it)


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
    report: "Report"
    roots: list[RootCause]


async def problems_among(
    engine: Engine, reports: Iterable["Report"], healths: Collection[Health], *, trace: bool
) -> list[Problem]:
    """Worst first."""
    chosen = [report for report in reports if report.verdict.health in healths]
    chosen.sort(key=lambda report: SEVERITY[report.verdict.health])
    most = MOST_TRACED if trace else 0
    investigation = Investigation(engine, trust_stored=True)
    roots = await asyncio.gather(*(_roots(investigation, report) for report in chosen[:most]))
    return [*map(Problem, chosen, roots), *(Problem(report, []) for report in chosen[most:])]


async def _roots(investigation: Investigation, report: "Report") -> list[RootCause]:
    diagnosis = Diagnosis(report.before, report.verdict, report.trace.reads, {}, report.controller)
    if report.managed_by:
        diagnosis = await investigation.diagnose(report.before)
    roots = await Search(investigation, diagnosis).root_causes()
    return await asyncio.gather(*(with_near_miss(investigation.engine, root) for root in roots))
