"""The whole answer for one object. `explain` prints it and the dashboard draws it."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial

from controllers.explain.causes import RootCause, root_causes
from controllers.explain.difference import Difference, differences
from controllers.explain.finding import Finding, examine
from controllers.model.conditions import stored_conditions
from controllers.model.health import Advice
from controllers.model.objects import Object
from controllers.model.times import parse_time
from controllers.runtime.engine import Engine


@dataclass(frozen=True)
class Explanation:
    finding: Finding
    root_causes: list[RootCause]
    differences: list[Difference]
    since: datetime | None
    """When the stored status last turned, if it gives the same reason."""
    at: datetime

    @property
    def advice(self) -> list[Advice]:
        return list({each.text: each for root in self.root_causes for each in root.advice}.values())


async def explain(engine: Engine, obj: Object, *, trust_stored: bool = False) -> Explanation:
    look = partial(examine, engine, trust_stored=trust_stored)
    finding = await look(obj)
    moving = finding.controller.moving if finding.controller else ()
    changes = differences(obj.status(), finding.status, moving)
    return Explanation(finding, await root_causes(finding, look), changes, _since(finding), engine.clock())


def _since(finding: Finding) -> datetime | None:
    if finding.verdict.reason == "Deleting":
        return parse_time(finding.object.meta.deletion_timestamp)
    conditions = stored_conditions(finding.object).values()
    times = (
        parse_time(each.last_transition_time) for each in conditions if each.reason == finding.verdict.reason
    )
    return max(filter(None, times), default=None)
