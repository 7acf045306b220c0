import asyncio
from contextlib import AsyncExitStack, suppress
from typing import Annotated

import typer
from typer import Argument, Option

from swcctl.cli.exit_codes import Exit
from swcctl.diagnose.explain import explain
from swcctl.diagnose.tracking import HealthTable
from swcctl.drive.outcomes import first_with_a_lasting_fault
from swcctl.model.errors import Forbidden, InputError, ShardUnavailable, Unavailable, WorldError
from swcctl.model.keys import Key
from swcctl.model.verdicts import Health
from swcctl.render.explanation import draw_answer
from swcctl.render.findings import Printed
from swcctl.render.inert import inert
from swcctl.render.logs import log_as_tool
from swcctl.render.terminal import show
from swcctl.session.command_lines import CommandLines
from swcctl.session.flags import Flags, seconds, with_flags
from swcctl.session.in_memory import following
from swcctl.session.lookup import Finder
from swcctl.session.nothing import refuse_empty_inputs, selected
from swcctl.session.session import Session, open_session
from swcctl.worlds.world import Selection

EXAMPLES = """
swcctl wait relaystatus/main exposure/web --timeout 2m
swcctl wait childapplications -l team=shop
"""
_MOST_EXPLAINED = 5
_LONGEST_EXPLAINING = 5
_TICK = 0.05
_SEARCH_PAUSE = 1


@with_flags
def command(
    flags: Flags,
    words: Annotated[list[str], Argument(metavar="OBJECT...", help="Objects, or a kind for all of it.")],
    timeout: Annotated[
        str, Option(metavar="DURATION", help="Exit 3 after this long. 0 checks once.")
    ] = "30s",
) -> None:
    """Wait until the objects are ready.

    It exits 1, with the cause, as soon as one has failed or it is certain that waiting will not help.
    """
    log_as_tool()
    if not asyncio.run(_wait(flags, words, timeout)):
        raise typer.Exit(Exit.UNHEALTHY)


async def _wait(flags: Flags, words: list[str], timeout: str) -> bool:
    limit, waiting, failed = seconds("--timeout", timeout), list[Key](), list[Key]()
    seen, gaps = set[Key](), list[WorldError]()
    async with AsyncExitStack() as stack:
        try:
            async with asyncio.timeout(limit):
                session = await stack.enter_async_context(open_session(flags, watch=True))
                refuse_empty_inputs(session)
                searching = await stack.enter_async_context(session.afresh())
                while True:
                    found, gaps = await _find(searching, words)
                    if not (found or seen or gaps):
                        raise InputError(f"there is nothing to wait for in {selected(session)}")
                    waiting += [key for key in found if key not in seen]
                    if waiting and seen:  # The earlier watches cover only the earlier objects.
                        session = session.with_own_engine(session.world, one_shot=False)
                        stack.push_async_callback(session.engine.close)
                    seen.update(found)
                    if waiting:
                        failed = await _follow(session, waiting, once=limit is None)
                    if failed or not gaps:
                        break
                    if limit is None:
                        raise TimeoutError
                    await asyncio.sleep(_SEARCH_PAUSE)
        except TimeoutError:
            if waiting:
                await _print_causes(session, waiting)
            names = [key.in_full for key in waiting[:_MOST_EXPLAINED]]
            names += [f"some objects are unknown, since {gap}" for gap in gaps[:1]]
            raise Unavailable(
                f"not ready after {timeout}: {', '.join(names) or 'still connecting'}"
            ) from None
        await _print_causes(session, failed)
    return not failed


async def _find(session: Session, words: list[str]) -> tuple[list[Key], list[WorldError]]:
    """The objects, and the faults that may hide more of them."""
    try:
        found = await Finder(session).many(words)
    except ShardUnavailable as outage:
        return [], [outage]
    return [obj.key for obj in found], session.engine.cache.gaps_in(session.scope)


def _health_table(session: Session, keys: frozenset[Key]) -> HealthTable:
    """A health table that watches as little as possible, since the user may have few permissions."""
    shown = [
        Selection(key.kind, key.workspace, key.namespace or None, name=key.name if len(keys) == 1 else None)
        for key in keys
    ]
    return HealthTable(session.engine, set(shown), lambda obj: obj.key in keys)


async def _follow(session: Session, waiting: list[Key], *, once: bool) -> list[Key]:
    """Wait until all are ready or some have failed, and return the failed ones."""
    health_table = _health_table(session, frozenset(waiting))
    async with following(session, health_table):
        doomed = asyncio.create_task(first_with_a_lasting_fault(session, waiting))
        try:
            while not (failed := _sift(health_table, waiting)) and waiting:
                if once and health_table.complete:
                    raise TimeoutError
                if doomed.done():
                    return [doomed.result()]
                await asyncio.sleep(_TICK)
        finally:
            doomed.cancel()
    return failed


def _sift(health_table: HealthTable, waiting: list[Key]) -> list[Key]:
    """Drop those that are ready, and return those that have failed."""
    if not health_table.complete:
        return []
    for kind, _, part in health_table.cache.parts():
        if (
            isinstance(part.error, Forbidden)
            and not part.incidental
            and any(key.kind == kind for key in waiting)
        ):
            raise part.error
    healths = {key: health_table.rows[key].verdict.health for key in waiting if key in health_table.rows}
    for key in waiting:
        if key not in healths and health_table.cache.is_current(key.kind, key.workspace):
            raise InputError(f"{key.in_full} has been deleted meanwhile")
        if healths.get(key) is Health.READY:
            print(inert(f"{key.in_full} is ready"), flush=True)
    waiting[:] = [key for key in waiting if healths.get(key) is not Health.READY]
    return [key for key in waiting if healths.get(key) is Health.FAILED]


async def _print_causes(session: Session, keys: list[Key]) -> None:
    objects = filter(None, map(session.engine.cache.peek, keys[:_MOST_EXPLAINED]))
    with suppress(TimeoutError):
        async with asyncio.timeout(_LONGEST_EXPLAINING), session.afresh() as fresh:
            for obj in objects:
                fresh.engine.cache.stores[obj.key.kind].put(obj)  # A finding is completed from the cache.
                show(
                    draw_answer(
                        await explain(fresh.engine, obj, trust_stored=not session.flags.overlay),
                        CommandLines(fresh),
                        Printed(),
                    )
                )
