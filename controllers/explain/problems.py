"""The objects of a `reconcile-once` that need attention, each with why."""

import asyncio
from collections.abc import Collection, Iterable
from typing import NamedTuple

from controllers.explain.causes import RootCause
from controllers.explain.explanation import trace_blame
from controllers.explain.finding import Finding, examine
from controllers.model.health import SEVERITY, Health
from controllers.runtime.engine import Engine
from controllers.runtime.report import Report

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
    finding = Finding(report.before, report.verdict, report.trace.reads, {})
    if report.managed_by:
        finding = await examine(engine, report.before, trust_stored=True)
    return (await trace_blame(engine, finding, trust_stored=True))[0]
