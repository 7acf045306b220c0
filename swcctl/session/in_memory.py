"""Statuses for commands that only look. Manifests have no controller of their own, so one runs in memory."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from swcctl.diagnose.health import ObjectHealth, health_of_each, was_dumped
from swcctl.diagnose.tracking import HealthTable
from swcctl.model.kinds import Kind
from swcctl.model.objects import Object
from swcctl.model.tasks import Tasks
from swcctl.runtime.manager import Manager
from swcctl.runtime.options import ManagerOptions
from swcctl.runtime.reconcile_once import reconcile_once
from swcctl.session.session import Session


async def current_health(session: Session, objects: list[Object], *, in_bulk: bool) -> list[ObjectHealth]:
    """The objects' health: as stored for a cluster or a dump, and otherwise after a reconcile."""
    engine = session.engine
    only = frozenset(obj.key for obj in objects if not was_dumped(engine, obj))
    if session.cluster or session.flags.overlay or not only:
        return await health_of_each(engine, objects, in_bulk=in_bulk)
    options = ManagerOptions(only=only, effects=False)
    if in_bulk:
        engine.prefer_lists(session.kinds)
    reports = (await reconcile_once(engine, options, _with_statuses(session))).reports
    reconciled = (reports[obj.key].after if obj.key in reports else obj for obj in objects)
    return await health_of_each(engine, list(filter(None, reconciled)), in_bulk=in_bulk)


def _with_statuses(session: Session) -> list[Kind]:
    return [kind for kind in session.kinds if kind in session.engine.status_writers]


@asynccontextmanager
async def following(session: Session, health_table: HealthTable) -> AsyncIterator[None]:
    """Keep the table current, from the moment that it is complete."""
    tasks, manager = Tasks(), None
    try:
        if not (session.cluster or session.engine.environment.of_dump or session.flags.overlay):
            # Together, since whoever follows a kind first decides how much of it is followed.
            health_table.cache.watch([*health_table.all_watches(), *session.engine.watches(session.kinds)])
            manager = Manager(session.engine, session.manager_options(effects=False), _with_statuses(session))
            await manager.lead()
            await asyncio.sleep(0)  # The watches deliver their lists.
            await manager.settle()
        if session.files:
            session.files.follow_edits(tasks)
        tasks.keep("table of objects", health_table.run)
        await health_table.completion()
        yield
    finally:
        await tasks.cancel()
        if manager:
            await manager.stop()
