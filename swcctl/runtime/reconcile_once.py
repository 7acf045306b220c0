"""Reconcile until nothing changes."""

import asyncio
import logging
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from swcctl.model import tasks
from swcctl.model.errors import Conflict, Forbidden, NotServed, Rejected, Unavailable, WorldError
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.runtime.cache import Cache
from swcctl.runtime.engine import Engine
from swcctl.runtime.manager import Manager
from swcctl.runtime.options import ManagerOptions
from swcctl.runtime.report import Report
from swcctl.worlds.world import Selection

log = logging.getLogger(__name__)


@dataclass
class Outcome:
    reports: dict[Key, Report] = field(default_factory=dict)
    """Each object's last pass, with `before` as the object was at the start."""
    refusals: list[WorldError] = field(default_factory=list)
    """Why some objects could not be listed, or some effects not withdrawn."""
    unsettled: list[Key] = field(default_factory=list)
    timed_out: bool = False
    total: int = 0
    withdrawals: int = 0
    """Effects that no object wants which were taken away, or in a dry run would be."""

    def in_order(self) -> list[Report]:
        return sorted(self.reports.values(), key=lambda report: report.key.order)

    def take(self, report: Report) -> None:
        first = self.reports.get(report.key)
        if first:
            # A child that was created and then changed has still been created.
            children = {each.key: each for each in (*report.children, *first.children)}
            report = replace(report, before=first.before, children=list(children.values()))
        self.reports[report.key] = report


async def reconcile_once(
    engine: Engine,
    options: ManagerOptions,
    kinds: Iterable[Kind],
    timeout: float | None = None,
    outcome: Outcome | None = None,
) -> Outcome:
    """Objects named in `options.only` must be in the cache already; otherwise the kinds are listed.

    An `outcome` that is passed in is filled as the run goes, and so shows its progress.
    """
    cache, outcome, kinds = engine.cache, outcome or Outcome(), list(kinds)
    manager = Manager(engine, options, kinds)
    manager.listeners.append(outcome.take)
    try:
        async with asyncio.timeout(timeout):
            if options.only is None:
                cache.prefer_lists(manager.watches)
                await asyncio.gather(*(_list_owned(cache, kind, options, outcome) for kind in kinds))
            outcome.total = sum(options.selects(obj) for kind in kinds for obj in cache.held(kind))
            # Manifests with nothing to reconcile are a mistake, and must not be a reason to prune.
            if outcome.total or not engine.environment.from_files:
                await manager.lead()
                await manager.settle()
                if options.dry_run and options.effects:
                    await _planned_removals(manager, outcome)
            if any(loop.controller.foreign for loop in manager.loops.values()):
                outcome.total = len(outcome.reports)  # Only a pass tells whether an object is selected.
            outcome.withdrawals += sum(each.removed for each in manager.collectors)
            outcome.withdrawals += sum(sink.removal_count() for sink in manager.sinks)
            outcome.refusals += [
                Rejected(problem) for sink in manager.sinks for problem in sink.failed_removals()
            ]
            outcome.refusals += map(Unavailable, tasks.broken())
    except TimeoutError:
        outcome.timed_out, outcome.unsettled = True, manager.unsettled()
    finally:
        await manager.stop()
    outcome.unsettled += [
        key for key, report in outcome.reports.items() if isinstance(report.error, Conflict)
    ]
    return outcome


async def _planned_removals(manager: Manager, outcome: Outcome) -> None:
    for loop in manager.loops.values():
        if source := loop.reconciler.source:
            for words in await source.planned_removals(loop.effects):
                outcome.withdrawals += 1
                log.info("%s", words)


async def _list_owned(cache: Cache, kind: Kind, options: ManagerOptions, outcome: Outcome) -> None:
    try:
        listing = await cache.load(
            Selection(kind, namespace=options.scope.namespace if kind.namespaced else None)
        )
    except NotServed:
        return
    except Forbidden as error:
        outcome.refusals.append(error)
        return
    for place, gap in listing.gaps_in(options.scope).items():
        # A user may be meant to see only some workspaces, but a fault leaves the answer incomplete.
        matters = place in options.scope.workspaces or not isinstance(gap, Forbidden)
        if matters and str(gap) not in map(str, outcome.refusals):
            outcome.refusals.append(gap)
