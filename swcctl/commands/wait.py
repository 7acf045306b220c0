import asyncio
from contextlib import AsyncExitStack, suppress
from typing import Annotated

import typer
from typer import Argument, Option

from controllers.explain.board import Board
from controllers.explain.explanation import explain
from controllers.model.errors import Forbidden, InputError, Unavailable
from controllers.model.health import Health
from controllers.model.keys import Key
from controllers.worlds.world import Selection
from swcctl.exits import Exit
from swcctl.flags import Flags, seconds, with_flags
from swcctl.hosting import following
from swcctl.lookup import Finder
from swcctl.render.explanation import draw_answer
from swcctl.render.inert import inert
from swcctl.render.logs import log_as_tool
from swcctl.render.terminal import show
from swcctl.session import Session, open_session
from swcctl.spelling import Spelling

EXAMPLES = """
swcctl wait relaystatus/main exposure/web --timeout 2m
swcctl wait childapplications -l team=shop
"""
_MOST_EXPLAINED = 5
_LONGEST_EXPLAINING = 5
_TICK = 0.05


@with_flags
def command(
    flags: Flags,
    words: Annotated[list[str], Argument(metavar="OBJECT...", help="Objects, or a kind for all of it.")],
    timeout: Annotated[
        str, Option(metavar="DURATION", help="Exit 3 after this long. 0 checks once.")
    ] = "30s",
) -> None:
    """Wait until the objects are ready. If one fails, stop early and print its root cause."""
    log_as_tool()
    if not asyncio.run(_wait(flags, words, timeout)):
        raise typer.Exit(Exit.UNHEALTHY)


async def _wait(flags: Flags, words: list[str], timeout: str) -> bool:
    limit, waiting, failed = seconds("--timeout", timeout), list[Key](), list[Key]()
    async with AsyncExitStack() as stack:
        try:
            async with asyncio.timeout(limit):
                session = await stack.enter_async_context(open_session(flags, watch=True))
                waiting += [obj.key for obj in await Finder(session).many(words)]
                if not waiting:
                    raise InputError(f"there is nothing to wait for in {session.world.description}")
                board = _board(session, frozenset(waiting))
                await stack.enter_async_context(following(session, board))
                while not (failed := _sift(board, waiting)) and waiting:
                    if limit is None and board.complete:
                        raise TimeoutError
                    await asyncio.sleep(_TICK)
        except TimeoutError:
            if waiting:
                await _print_causes(session, waiting)
            names = ", ".join(key.in_full for key in waiting[:_MOST_EXPLAINED]) or "still connecting"
            raise Unavailable(f"not ready after {timeout}: {names}") from None
        await _print_causes(session, failed)
    return not failed


def _board(session: Session, keys: frozenset[Key]) -> Board:
    """It asks for no more than it must, since its user may be allowed little."""
    shown = [
        Selection(key.kind, key.workspace, key.namespace or None, name=key.name if len(keys) == 1 else None)
        for key in keys
    ]
    return Board(session.engine, set(shown), lambda obj: obj.key in keys)


def _sift(board: Board, waiting: list[Key]) -> list[Key]:
    """Drop those that are ready, and return those that have failed."""
    if not board.complete:
        return []
    for kind, _, part in board.view.parts():
        if isinstance(part.error, Forbidden) and any(key.kind == kind for key in waiting):
            raise part.error
    healths = {key: board.rows[key].verdict.health for key in waiting if key in board.rows}
    for key in waiting:
        if key not in healths and board.view.is_current(key.kind, key.workspace):
            raise InputError(f"{key.in_full} has been deleted meanwhile")
        if healths.get(key) is Health.READY:
            print(inert(f"{key.in_full} is ready"), flush=True)
    waiting[:] = [key for key in waiting if healths.get(key) is not Health.READY]
    return [key for key in waiting if healths.get(key) is Health.FAILED]


async def _print_causes(session: Session, keys: list[Key]) -> None:
    objects = filter(None, map(session.engine.view.peek, keys[:_MOST_EXPLAINED]))
    with suppress(TimeoutError):
        async with asyncio.timeout(_LONGEST_EXPLAINING), session.afresh() as fresh:
            for obj in objects:
                show(
                    draw_answer(
                        await explain(fresh.engine, obj, trust_stored=not session.flags.overlay),
                        Spelling(fresh),
                    )
                )
