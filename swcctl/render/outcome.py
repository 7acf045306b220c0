"""What `reconcile-once` reports to people."""

import json
from collections.abc import Sequence

from rich.text import Text

from controllers.explain.difference import Difference, differences
from controllers.explain.standing import Standing
from controllers.model.health import SEVERITY
from controllers.runtime.report import Report
from swcctl.render.listing import place_columns
from swcctl.render.marks import tally
from swcctl.render.table import Table
from swcctl.render.terminal import badge, show, text


def changes_of(report: Report) -> list[Difference]:
    before, after = report.before, report.after
    if after is None:
        return [Difference("metadata.finalizers", list(before.meta.finalizers), None)]
    changes = differences(before.status(), after.status(), report.controller.moving)
    changes = [change._replace(path=f"status.{change.path}") for change in changes]
    if before.meta.finalizers != after.meta.finalizers:
        old, new = (list(obj.meta.finalizers) or None for obj in (before, after))
        changes.append(Difference("metadata.finalizers", old, new))
    return changes


def draw_difference(change: Difference) -> Text:
    before, after = (json.dumps(value, ensure_ascii=False) for value in (change.before, change.after))
    if change.before is None:
        return text((f"+ {change.path}: {after}", "green"))
    if change.after is None:
        return text((f"- {change.path}: {before}", "red"))
    return text((f"~ {change.path}: ", "yellow"), (before, "red"), " → ", (after, "green"))


def print_outcome(reports: Sequence[Report]) -> None:
    columns = place_columns([report.before for report in reports])
    rows = []
    for report in sorted(reports, key=lambda report: SEVERITY[report.verdict.health]):
        verdict, row = report.verdict, Standing(report.before, report.verdict)
        message = f"(left to {report.managed_by}) {verdict.message}" if report.managed_by else verdict.message
        rows.append([*(cell(row) for cell in columns.values()), verdict.health, verdict.reason, message])
    Table([*columns, "HEALTH", "REASON", "MESSAGE"], crop=False).print(rows)
    show(text(), text(summary(reports)))


def print_changes(reports: Sequence[Report]) -> None:
    lines = []
    for report in reports:
        if changes := changes_of(report):
            lines.append(
                text(
                    (report.key.in_full, "bold"),
                    "  ",
                    badge(report.verdict.health),
                    " ",
                    report.verdict.reason,
                )
            )
            lines += [text("  ", draw_difference(change)) for change in changes]
    show(*lines, *([text()] if lines else []), text(summary(reports)))


def summary(reports: Sequence[Report]) -> str:
    changed = sum(bool(changes_of(report)) for report in reports if report.wrote)
    noun = "object" if len(reports) == 1 else "objects"
    return f"{len(reports)} {noun}: {tally(report.verdict.health for report in reports)}; {changed} changed"
