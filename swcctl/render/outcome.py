"""What `reconcile-once` reports to people: what is wrong and why, then the rest, then the count."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rich.text import Text

from swcctl.diagnose.explain import Problem
from swcctl.diagnose.findings import State
from swcctl.diagnose.health import ObjectHealth
from swcctl.diagnose.roots import advice_of
from swcctl.model.verdicts import SEVERITY, Health
from swcctl.render.explanation import relative_name
from swcctl.render.listing import place_columns
from swcctl.render.marks import tally
from swcctl.render.status_diff import changes_of, draw_calls, draw_children, draw_differences
from swcctl.render.table import Table
from swcctl.render.terminal import badge, show, text
from swcctl.runtime.report import Report
from swcctl.session.command_lines import CommandLines

_MOST_ROOTS = 3


def print_outcome(
    reports: Sequence[Report], problems: Sequence[Problem], command_lines: CommandLines
) -> None:
    traced = [problem for problem in problems if problem.roots]
    for problem in traced:
        # Each line begins with our own word, so that no message can pose as a CI runner's command.
        lines = (text("  ", (f"{label:6}", "dim"), words) for label, words in details(problem, command_lines))
        show(_heading(problem.report), *lines, text())
    shown = {problem.report.key for problem in traced}
    if rest := [report for report in reports if report.key not in shown]:
        _print_table(rest)
        show(text())
    show(text(summary(reports)))


def print_changes(reports: Sequence[Report]) -> None:
    lines = []
    for report in reports:
        changes = changes_of(report) if report.wrote else []
        calls = report.trace.decision.calls
        if changes or report.children or calls or report.verdict.warnings:
            drawn = (
                *draw_children(report.children, report.key),
                *draw_calls(calls),
                *draw_differences(changes),
            )
            lines += [_heading(report), *(text("  ", line) for line in drawn)]
            lines.append(text("  ", ("now ", "dim"), _with_warnings(report)))
    show(Text("\n").join([*lines, *([text()] if lines else []), text(summary(reports))]))


def details(problem: Problem, command_lines: CommandLines) -> Iterator[tuple[str, str]]:
    """A problem's details as (label, text), shared by every form of the report."""
    report, roots = problem.report, problem.roots[:_MOST_ROOTS]
    yield "what", _message(report)
    for root in roots:
        link = root.chain[-1]
        words = root.own_message or (link.state.value if link.state is not State.PRESENT else root.message)
        if root.key != report.key and words != report.verdict.message:
            yield "why", f"{root.chain[1].via} → {relative_name(root.key, report.key)}: {words}"
    for step in map(command_lines.step, advice_of(roots)[:_MOST_ROOTS]):
        yield "next", step.text
        if step.command:
            yield "$", step.command


def summary(reports: Sequence[Report]) -> str:
    changed = sum(bool(report.children or changes_of(report)) for report in reports if report.wrote)
    noun = "object" if len(reports) == 1 else "objects"
    words = f"{len(reports)} {noun}: {tally(report.verdict.health for report in reports)}; {changed} changed"
    unseen = sum(report.verdict.health is Health.UNKNOWN and bool(report.verdict.lacks) for report in reports)
    words += f"; {unseen} not observed from here" if unseen else ""
    warned = sum(bool(report.verdict.warnings) for report in reports)
    words += f"; {warned} with a warning" if warned else ""
    assumed = Counter(
        r.verdict.lacks for r in reports if r.verdict.health is Health.READY and r.verdict.lacks
    )
    return words + "".join(f"; {count} ready with no check of {lacked}" for lacked, count in assumed.items())


def _heading(report: Report) -> Text:
    verdict, origin = report.verdict, report.before.origin
    where = (f"  {origin}" if origin else "", "dim")
    return text(badge(verdict.health), "  ", (report.key.in_full, "bold"), "  ", verdict.reason, where)


def warnings_of(report: Report) -> list[str]:
    return [f"warning: {warning.message}" for warning in report.verdict.warnings]


def _with_warnings(report: Report) -> str:
    return "; ".join([*warnings_of(report), report.verdict.message])


def _message(report: Report) -> str:
    message = _with_warnings(report)
    return f"(left to {report.managed_by}) {message}" if report.managed_by else message


def _print_table(reports: Sequence[Report]) -> None:
    columns = place_columns([report.before for report in reports])
    rows = []
    for report in sorted(reports, key=lambda report: SEVERITY[report.verdict.health]):
        verdict, row = report.verdict, ObjectHealth(report.before, report.verdict)
        rows.append(
            [*(cell(row) for cell in columns.values()), verdict.health, verdict.reason, _message(report)]
        )
    Table([*columns, "HEALTH", "REASON", "MESSAGE"], crop=False).print(rows)
