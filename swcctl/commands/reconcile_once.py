import asyncio
import time
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from controllers.explain.problems import problems_among
from controllers.model.errors import InputError, Unavailable, WorldError, did_you_mean
from controllers.model.health import Health
from controllers.model.keys import Key
from controllers.model.kinds import Kind
from controllers.runtime.once import Outcome, reconcile_once
from swcctl.exits import Exit
from swcctl.flags import Flags, Prune, TakeOver, Timeout, seconds, with_flags
from swcctl.lint import warn_of_unread
from swcctl.lookup import Finder
from swcctl.render.documents import as_list, print_json, print_yaml
from swcctl.render.logs import log_as_tool
from swcctl.render.progress import showing_progress
from swcctl.saving import require_replaceable, save
from swcctl.session import Session, open_session
from swcctl.spelling import Spelling
from swcctl.stopping import within

EXAMPLES = """
swcctl reconcile-once -f manifests/ --offline
swcctl reconcile-once -f manifests/ --offline -o github --junit report.xml
swcctl reconcile-once --overlay change.yaml -o diff
"""
_NAMED_WHEN_UNSETTLED = 10


@with_flags
def command(
    flags: Flags,
    words: Annotated[
        list[str] | None, Argument(metavar="[OBJECT]...", help="Default: all that are selected.")
    ] = None,
    output: Annotated[
        Literal["table", "json", "yaml", "diff", "github"],
        Option("-o", "--output", help="The form of the report."),
    ] = "table",
    junit: Annotated[Path | None, Option(metavar="FILE", help="Also write a JUnit report.")] = None,
    fail_on: Annotated[
        str, Option(metavar="HEALTHS", help="Exit 1 on these healths: a comma list, or never.")
    ] = "failed,blocked",
    dry_run: Annotated[bool, Option("--dry-run", help="Write nothing, anywhere.")] = False,
    take_over: TakeOver = False,
    prune: Prune = False,
    timeout: Timeout = "5m",
) -> None:
    """Reconcile until nothing changes, report and exit. An object that errs is tried once more."""
    log_as_tool()
    failing, limit, outcome = _healths(fail_on), seconds("--timeout", timeout), Outcome()
    if junit:
        require_replaceable(junit, flags, "<")

    async def reconcile() -> None:
        began = time.monotonic()
        async with AsyncExitStack() as stack:
            async with within(limit, f"not settled after {timeout}: still connecting, or finding objects"):
                opening = open_session(flags, busy=not (words or dry_run or flags.overlay), prune=prune)
                session = await stack.enter_async_context(opening)
                only = await _named(session, words) if words else await _recorded(session)
            policy = session.policy(only=only, dry_run=dry_run, take_over=take_over)
            left = limit and limit - (time.monotonic() - began)
            async with showing_progress(outcome):
                await reconcile_once(
                    session.engine, policy, _kinds(session, named=bool(words)), left, outcome
                )
            if not (outcome.total or outcome.withdrawals or outcome.refusals or outcome.timed_out):
                hint = await Finder(session).unserved_hint(session.kinds)
                raise InputError(f"nothing to reconcile in {session.world.description}{hint}")
            if session.files and not (only or flags.controller or flags.workspace or flags.selector):
                warn_of_unread(session.files.loaded.values(), outcome.reports.values())
            await _report(session, outcome, output, junit, failing)
            if prune and session.files and session.files.misunderstood:
                raise InputError(f"--prune revoked nothing, because of {session.files.misunderstood}")

    try:
        asyncio.run(reconcile())
        _raise_if_unfinished(outcome, timeout)
    except (InputError, WorldError) as error:
        if output == "github":
            from swcctl.render.ci import annotate_error

            annotate_error(str(error))
        raise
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
    if named or session.flags.controller or session.flags.overlay or not session.cluster:
        return list(session.kinds)
    return [kind for kind in session.kinds if not session.engine.reconcilers[kind].controller.serves]


async def _named(session: Session, words: list[str]) -> frozenset[Key]:
    objects = await Finder(session).many(words)
    for obj in objects:
        if obj.key.kind not in session.kinds:
            raise InputError(f"none of the chosen controllers reconciles {obj.key}")
    return frozenset(obj.key for obj in objects)


async def _recorded(session: Session) -> frozenset[Key] | None:
    """A recording holds all that one object reads, and only part of what its other objects do."""
    if not (session.recording and session.files):
        return None
    named = session.recording.object
    keys = [key for key in session.files.loaded if named.is_about(key.kind, key.workspace, key.name)]
    return frozenset([obj.key for key in keys for obj in await Finder(session).at(key)])


async def _report(
    session: Session, outcome: Outcome, output: str, junit: Path | None, failing: frozenset[Health]
) -> None:
    reports, spelling, problems = outcome.in_order(), Spelling(session), []
    if junit or output in ("table", "github"):
        healths = failing | {Health.FAILED, Health.BLOCKED}
        problems = await problems_among(session.engine, reports, healths, trace=not outcome.timed_out)
    if output in ("json", "yaml"):
        (print_json if output == "json" else print_yaml)(
            as_list(filter(None, (each.after for each in reports)))
        )
        if not junit:
            return
    from swcctl.render import ci
    from swcctl.render.outcome import print_changes, print_outcome

    if output == "table":
        print_outcome(reports, problems, spelling)
    elif output == "diff":
        print_changes(reports)
    elif output == "github":
        ci.print_annotations(reports, problems, failing, spelling)
    if junit:
        save(junit, ci.junit(reports, problems, failing, outcome.unsettled, spelling))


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
