"""Statuses for commands that only look. Manifests have no controller of their own, so one runs in memory."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from controllers.explain.board import Board
from controllers.explain.standing import Standing, standings
from controllers.model.objects import Object
from controllers.model.tasks import Tasks
from controllers.runtime.manager import Manager
from controllers.runtime.once import reconcile_once
from controllers.runtime.policy import Policy
from swcctl.session import Session


async def current_standings(session: Session, objects: list[Object], *, in_bulk: bool) -> list[Standing]:
    """As stored on a cluster; otherwise, as a reconcile leaves them."""
    engine = session.engine
    if session.cluster or session.flags.overlay:
        return await standings(engine, objects, in_bulk=in_bulk)
    policy = Policy(only=frozenset(obj.key for obj in objects), effects=False)
    if in_bulk:
        engine.prefer_lists(session.kinds)
    reports = (await reconcile_once(engine, policy, session.kinds)).reports
    reconciled = (reports[obj.key].after if obj.key in reports else obj for obj in objects)
    return await standings(engine, list(filter(None, reconciled)), in_bulk=in_bulk)


@asynccontextmanager
async def following(session: Session, board: Board) -> AsyncIterator[None]:
    """Keep the board current, from the moment that it is complete."""
    tasks, manager = Tasks(), None
    try:
        if not (session.cluster or session.flags.overlay):
            # Together, since whoever follows a kind first decides how much of it is followed.
            board.view.follow([*board.feeds(), *session.engine.feeds(session.kinds)])
            manager = Manager(session.engine, session.policy(effects=False), session.kinds)
            await manager.lead()
            await asyncio.sleep(0)  # The watches deliver their lists.
            await manager.settle()
        if session.files:
            session.files.follow_edits(tasks)
        tasks.keep("table of objects", board.run)
        await board.completion()
        yield
    finally:
        await tasks.cancel()
        if manager:
            await manager.stop()
