import asyncio
import logging
import time
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from swcctl.cli.exit_codes import Exit
from swcctl.cli.saving import beginning_with, require_replaceable, save
from swcctl.cli.stopping import within
from swcctl.diagnose.ci_gate import Gate
from swcctl.diagnose.explain import problems_among
from swcctl.model.errors import InputError, NotServed, Unavailable, WorldError
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.verdicts import Health
from swcctl.render.documents import as_list, print_json, print_yaml
from swcctl.render.logs import log_as_tool
from swcctl.render.progress import showing_progress
from swcctl.runtime.options import ManagerOptions
from swcctl.runtime.reconcile_once import Outcome, reconcile_once
from swcctl.session.command_lines import CommandLines
from swcctl.session.flags import FailOn, Flags, Prune, TakeOver, Timeout, healths, seconds, with_flags
from swcctl.session.lint import unread_observations
from swcctl.session.lookup import Finder
from swcctl.session.nothing import refuse_absent_namespace, refuse_empty_inputs, selected
from swcctl.session.session import Session, open_session

log = logging.getLogger(__name__)

EXAMPLES = """
swcctl reconcile-once -f manifests/ --offline
swcctl reconcile-once -f manifests/ --offline --strict -o github --junit report.xml
swcctl reconcile-once -k overlays/prod --offline
swcctl reconcile-once --overlay change.yaml --only-worse -o diff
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
    fail_on: FailOn = "failed,blocked",
    strict: Annotated[
        bool,
        Option("--strict", help="Exit 1 on any warning about the manifests, even one that fails no object."),
    ] = False,
    only_worse: Annotated[
        bool, Option("--only-worse", help="With --overlay: fail only on what the overlay makes worse.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Write nothing, anywhere.")] = False,
    take_over: TakeOver = False,
    prune: Prune = False,
    timeout: Timeout = "5m",
) -> None:
    """Reconcile until nothing changes, report and exit. An object that errs is tried once more."""
    log_as_tool()
    gate, limit = Gate(healths("--fail-on", fail_on)), seconds("--timeout", timeout)
    outcome, baseline = Outcome(), Outcome()
    if only_worse and not flags.overlay:
        raise InputError("--only-worse needs --overlay, which is the change to judge")
    if junit:
        require_replaceable(junit, flags, beginning_with("<"))

    async def reconcile() -> None:
        began = time.monotonic()

        def left() -> float | None:
            return limit and limit - (time.monotonic() - began)

        async with AsyncExitStack() as stack:
            async with within(limit, f"not settled after {timeout}: still connecting, or finding objects"):
                session = await stack.enter_async_context(open_session(flags, acts=True, prune=prune))
                of_files = gate.refused if strict and not only_worse else gate.warnings
                if session.files:
                    of_files.extend(session.files.manifests.warnings)
                if session.overlay:
                    (gate.refused if strict else gate.warnings).extend(session.overlay.warnings)
                refuse_empty_inputs(session)
                await refuse_absent_namespace(session)
                only = await _named(session, words) if words else await _recorded(session)
            options = session.manager_options(only=only, dry_run=dry_run, take_over=take_over)
            kinds = _kinds(session, named=bool(words))
            async with showing_progress(lambda: ("reconciling", len(outcome.reports), outcome.total)):
                await reconcile_once(session.engine, options, kinds, left(), outcome)
            if not (outcome.total or outcome.withdrawals or outcome.refusals or outcome.timed_out):
                hint = await Finder(session).unserved_hint(session.kinds)
                raise InputError(f"nothing to reconcile in {selected(session)}{hint}")
            if session.files and not (only or session.roster.flags or flags.workspace or flags.selector):
                for warning in unread_observations(session.files.loaded.values(), outcome.reports.values()):
                    log.warning("%s", warning)
                    of_files.append(warning)
            if only_worse and not outcome.timed_out and any(map(gate.fails, outcome.reports.values())):
                await _without_overlay(session, options, kinds, left(), baseline)
                gate.before = {key: report.verdict for key, report in baseline.reports.items()}
            await _report(session, outcome, output, junit, gate)
            if prune and session.files and session.files.misunderstood:
                raise InputError(f"--prune revoked nothing, because of {session.files.misunderstood}")

    try:
        asyncio.run(reconcile())
        _raise_if_unfinished(outcome, timeout)
        _raise_if_unfinished(baseline, timeout)
    except (InputError, WorldError) as error:
        if output == "github":
            from swcctl.render.ci import annotate_error, annotate_warnings

            if not outcome.reports:
                annotate_warnings(gate)
            annotate_error(str(error))
        raise
    if only_worse:
        _log_comparison(outcome, gate)
    if count := len(gate.refused):
        log.error(
            "%d %s about the manifests, and --strict allows none",
            count,
            "warnings" if count > 1 else "warning",
        )
    if gate.refused or any(map(gate.fails, outcome.reports.values())):
        raise typer.Exit(Exit.UNHEALTHY)


async def _without_overlay(
    session: Session, options: ManagerOptions, kinds: list[Kind], limit: float | None, outcome: Outcome
) -> None:
    """Run the same dry run without the overlay, as a baseline. Stored statuses may be absent or stale."""
    async with session.afresh(session.beneath) as beneath:
        async with within(limit, "not settled in time: still finding objects without the overlay"):
            for key in options.only or ():
                with suppress(NotServed):
                    await Finder(beneath).at(key)
        await reconcile_once(beneath.engine, replace(options, effects=False), kinds, limit, outcome)


def _log_comparison(outcome: Outcome, gate: Gate) -> None:
    reports = outcome.in_order()
    worse = [report for report in reports if gate.fails(report)]
    for report in worse:
        was, now = gate.before.get(report.key), report.verdict
        before = f"{was.health} ({was.reason})" if was else "absent"
        log.info("Worse: %s was %s, and is %s (%s).", report.key.in_full, before, now.health, now.reason)
    excused = sum(map(gate.excuses, reports))
    log.info("Failing because of the overlay: %d. Failing without it too: %d.", len(worse), excused)


def _kinds(session: Session, *, named: bool) -> list[Kind]:
    """The kinds to reconcile.

    On a cluster, those that need a long-running process are included only on request.
    """
    if named or session.flags.controller or session.flags.overlay or not session.cluster:
        return list(session.kinds)
    return [
        kind for kind in session.kinds if not session.engine.reconcilers[kind].controller.external.in_process
    ]


async def _named(session: Session, words: list[str]) -> frozenset[Key]:
    objects = await Finder(session).many(words)
    for obj in objects:
        if obj.key.kind not in session.kinds:
            raise InputError(f"none of the chosen controllers reconciles {obj.key}")
    return frozenset(obj.key for obj in objects)


async def _recorded(session: Session) -> frozenset[Key] | None:
    """The only object to reconcile from a recording, which holds just part of what its other objects read."""
    if not (session.recording and session.files):
        return None
    named = session.recording.object
    keys = [key for key in session.files.loaded if named.is_about(key.kind, key.workspace, key.name)]
    return frozenset([obj.key for key in keys for obj in await Finder(session).at(key)])


async def _report(session: Session, outcome: Outcome, output: str, junit: Path | None, gate: Gate) -> None:
    reports, command_lines, problems = outcome.in_order(), CommandLines(session), []
    if junit or output in ("table", "github"):
        healths = gate.healths | {Health.FAILED, Health.BLOCKED}
        problems = await problems_among(session.engine, reports, healths, trace=not outcome.timed_out)
    if output in ("json", "yaml"):
        (print_json if output == "json" else print_yaml)(
            as_list(filter(None, (each.after for each in reports)))
        )
        for report in reports:
            for warning in report.verdict.warnings:
                log.warning("%s: %s", report.key.in_full, warning.message)
        if not junit:
            return
    from swcctl.render import ci
    from swcctl.render.outcome import print_changes, print_outcome

    if output == "table":
        print_outcome(reports, problems, command_lines)
    elif output == "diff":
        print_changes(reports)
    elif output == "github":
        ci.print_annotations(reports, problems, gate, command_lines)
    if junit:
        save(junit, ci.junit(reports, problems, gate, outcome.unsettled, command_lines))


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
