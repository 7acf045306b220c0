"""The whole answer for one object. `explain` prints it and the dashboard draws it."""

import asyncio
from dataclasses import dataclass
from datetime import datetime

from controllers.explain.causes import RootCause, advice_of, root_causes, warnings_of
from controllers.explain.difference import Difference, differences
from controllers.explain.events import MOST_EVENTS, Event, recent_events
from controllers.explain.finding import Finding, examine
from controllers.explain.nearby import with_near_miss
from controllers.model.conditions import stored_conditions
from controllers.model.health import Advice
from controllers.model.objects import Object
from controllers.model.times import parse_time
from controllers.runtime.engine import Engine

_MOST_FOLLOWED_UP = 5
"""How many root causes get a search for a near miss, and for Events."""


@dataclass(frozen=True)
class Explanation:
    finding: Finding
    root_causes: list[RootCause]
    differences: list[Difference]
    since: datetime | None
    """When the stored status last turned, if it gives the same reason."""
    at: datetime
    events: list[Event]
    examined: list[Finding]
    """Its own finding, and that of each object on the way to a root cause."""

    @property
    def advice(self) -> list[Advice]:
        return advice_of([*self.root_causes, *self.warnings])

    @property
    def warnings(self) -> list[RootCause]:
        return warnings_of(self.finding)


async def explain(engine: Engine, obj: Object, *, trust_stored: bool = False) -> Explanation:
    finding = await examine(engine, obj, trust_stored=trust_stored)
    roots, examined = await trace_blame(engine, finding, trust_stored=trust_stored)
    blamed = filter(None, (engine.view.peek(root.key) for root in roots[:_MOST_FOLLOWED_UP]))
    concerned = {each.key: each for each in (obj, *blamed)}.values()
    found = await asyncio.gather(*(recent_events(engine.view.world, each) for each in concerned))
    events = sorted((event for each in found for event in each), key=lambda event: event.at)[-MOST_EVENTS:]
    changes = differences(
        obj.status(), finding.status, finding.controller.moving if finding.controller else ()
    )
    at = finding.moment or engine.clock()
    return Explanation(finding, roots, changes, _since(finding, events), at, events, examined)


async def trace_blame(
    engine: Engine, finding: Finding, *, trust_stored: bool = False
) -> tuple[list[RootCause], list[Finding]]:
    """The root causes, and every finding that led to them."""
    examined = [finding]

    async def look(obj: Object) -> Finding:
        examined.append(await examine(engine, obj, trust_stored=trust_stored))
        return examined[-1]

    roots = await root_causes(finding, look)
    hinted = await asyncio.gather(*(with_near_miss(engine, root) for root in roots[:_MOST_FOLLOWED_UP]))
    return [*hinted, *roots[_MOST_FOLLOWED_UP:]], examined


def _since(finding: Finding, events: list[Event]) -> datetime | None:
    if finding.object.deleting:
        return parse_time(finding.object.meta.deletion_timestamp)
    conditions = stored_conditions(finding.object).values()
    times = (
        parse_time(each.last_transition_time) for each in conditions if each.reason == finding.verdict.reason
    )
    turned = max(filter(None, times), default=None)
    # A condition keeps its time when only its reason changes. An Event may tell when that was.
    own = finding.object.key, finding.verdict.reason
    announced = (event.at for event in events if (event.about, event.reason) == own)
    return turned and max([turned, *announced])
