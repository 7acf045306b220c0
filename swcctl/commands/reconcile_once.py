import asyncio
import logging
import time
from contextlib import AsyncExitStack
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from controllers.model.errors import InputError, Unavailable, WorldError, did_you_mean
from controllers.model.health import Health
from controllers.model.keys import Key
from controllers.model.kinds import Kind
from controllers.runtime.once import Outcome, reconcile_once
from controllers.runtime.policy import Policy
from swcctl.exits import Exit
from swcctl.flags import Flags, Prune, TakeOver, seconds, with_flags
from swcctl.lookup import Finder
from swcctl.render.documents import as_list, print_json, print_yaml
from swcctl.render.logs import log_as_tool
from swcctl.session import Session, open_session
from swcctl.stopping import within

log = logging.getLogger(__name__)

EXAMPLES = """
swcctl reconcile-once -f manifests/ --offline
swcctl reconcile-once relaystatus/foo --dry-run -o diff
"""
_NAMED_WHEN_UNSETTLED = 10


@with_flags
def command(
    flags: Flags,
    words: Annotated[
        list[str] | None, Argument(metavar="[OBJECT]...", help="Default: all that are selected.")
    ] = None,
    output: Annotated[
        Literal["table", "json", "yaml", "diff"], Option("-o", "--output", help="The form of the report.")
    ] = "table",
    fail_on: Annotated[
        str, Option(metavar="HEALTHS", help="Exit 1 on these healths: a comma list, or never.")
    ] = "failed,blocked",
    dry_run: Annotated[bool, Option("--dry-run", help="Write nothing, anywhere.")] = False,
    take_over: TakeOver = False,
    prune: Prune = False,
    timeout: Annotated[
        str, Option(metavar="DURATION", help="Exit 3 if not settled by then. 0 waits.")
    ] = "5m",
) -> None:
    """Reconcile until nothing changes, report and exit. An object that errs is tried once more."""
    log_as_tool()
    failing, limit = _healths(fail_on), seconds("--timeout", timeout)

    async def reconcile() -> Outcome:
        began = time.monotonic()
        async with AsyncExitStack() as stack:
            async with within(
                limit, f"not settled after {timeout}: still connecting, or finding the objects"
            ):
                opening = open_session(flags, busy=not (words or dry_run), prune=prune)
                session = await stack.enter_async_context(opening)
                only = await _named(session, words) if words else None
            left = limit and limit - (time.monotonic() - began)
            policy = Policy(session.scope, only, dry_run=dry_run, take_over=take_over)
            outcome = await reconcile_once(session.engine, policy, _kinds(session, named=bool(words)), left)
            if not (outcome.total or outcome.refusals or outcome.timed_out):
                hint = await Finder(session).unserved_hint(session.kinds)
                raise InputError(f"nothing to reconcile in {session.world.description}{hint}")
            _report(outcome, output, failing)
            return outcome

    outcome = asyncio.run(reconcile())
    _raise_if_unfinished(outcome, timeout)
    if any(report.verdict.health in failing for report in outcome.reports.values()):
        raise typer.Exit(Exit.UNHEALTHY)


def _healths(text: str) -> frozenset[Health]:
    words = [word.strip().lower() for word in text.split(",")]
    if words == ["never"]:
        return frozenset()
    for word in words:
        if word not in list(Health):
            hint = did_you_mean(word, Health) or f"; choose from {', '.join(Health)}, or never alone"
            raise InputError(f"--fail-on: {word!r} is not a health{hint}")
    return frozenset(map(Health, words))


def _kinds(session: Session, *, named: bool) -> list[Kind]:
    """On a cluster, a process that exits reports what only a running one can serve only when told to."""
    if named or session.flags.controller or not session.cluster:
        return list(session.kinds)
    return [kind for kind in session.kinds if not session.engine.reconcilers[kind].controller.serves]


async def _named(session: Session, words: list[str]) -> frozenset[Key]:
    objects = await Finder(session).many(words)
    for obj in objects:
        if obj.key.kind not in session.kinds:
            raise InputError(f"none of the chosen controllers reconciles {obj.key}")
    return frozenset(obj.key for obj in objects)


def _report(outcome: Outcome, output: str, failing: frozenset[Health]) -> None:
    reports = outcome.in_order()
    if output in ("json", "yaml"):
        (print_json if output == "json" else print_yaml)(
            as_list(filter(None, (each.after for each in reports)))
        )
        return
    from swcctl.render.outcome import print_changes, print_outcome

    (print_changes if output == "diff" else print_outcome)(reports)


def _raise_if_unfinished(outcome: Outcome, timeout: str) -> None:
    if outcome.timed_out or outcome.unsettled:
        names = [key.in_full for key in outcome.unsettled[:_NAMED_WHEN_UNSETTLED]]
        if more := len(outcome.unsettled) - len(names):
            names.append(f"and {more} more")
        when = f"after {timeout}" if outcome.timed_out else "because of write conflicts"
        raise Unavailable(
            f"not settled {when}: {', '.join(names) or 'still listing objects or applying effects'}"
        )
    errors = [*outcome.refusals, *(report.error for report in outcome.in_order())]
    if error := next((error for error in errors if isinstance(error, WorldError)), None):
        raise error
