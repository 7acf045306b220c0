"""What is wrong, and why: the root causes, the most urgent first.

Watching every kind would burden a cluster, so this view lists, and lists less often the longer that takes.
"""

import time
from collections.abc import Hashable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding

from swcctl.diagnose.findings import State
from swcctl.diagnose.listing import Progress, Unread
from swcctl.diagnose.rank import Problem
from swcctl.diagnose.triage import Triage
from swcctl.model.errors import Forbidden, WorldError
from swcctl.model.keys import Key
from swcctl.model.pods import POD
from swcctl.model.times import format_age
from swcctl.render.findings import draw_unread, name_of
from swcctl.render.terminal import text
from swcctl.render.triage import draw_mark, draw_problem, draw_summary
from swcctl.session.command_lines import CommandLines
from swcctl.session.judging import judged, rest_after
from swcctl.tui.live import Live
from swcctl.tui.pane import ErrorLine, Filter, Freshness, Page, Pane, Paragraphs, Words, is_overdue
from swcctl.tui.rowlist import Columns, RowList

_REST_AFTER_REFUSAL = 30.0
_TURN = 0.005
"""Seconds of work before yielding. A key press needs several turns of the loop to reach the screen."""
_HEADERS = ("STATE", "CAUSE", "NAMESPACE", "CODE", "AGE", "AFFECTS", "MESSAGE")
_CRAMPED, _ROOM_FOR_WORDS = 110, 15


class Row(NamedTuple):
    """A cause or a warning or, with no problem, the kinds that could not be read."""

    problem: Problem | None
    is_warning: bool = False
    unread: Sequence[Unread] = ()


def rows_of(found: Triage) -> list[Row]:
    """The rows, in the order of `swcctl triage`: causes, warnings, the suspended and
    unknown, and the unread.
    """
    warnings = (Row(each, is_warning=True) for each in found.warnings)
    unread = [Row(None, unread=found.unread)] if found.unread else []
    return [*map(Row, found.causes), *warnings, *map(Row, found.minor), *unread]


class TriagePane(Pane):
    BINDINGS = [
        Binding("c", "app.copy", "Copy step"),
        Binding("l", "app.view('logs')", "Logs"),
        Binding("ctrl+r", "check", "Recheck"),
    ]

    def __init__(self, live: Live) -> None:
        super().__init__(live, "triage")
        self.rows = RowList[Row](
            lambda row: self._columns.line(self._cells(row)), _identity, moved=self._moved
        )
        self.filter = self._filter = Filter("words, !not")
        self._trouble, self._summary = ErrorLine(), Words("line summary")
        self._heading, self._words = Words("line heading"), Paragraphs()
        self._page = Page(self._words, id="problem")
        self._columns = Columns(_HEADERS)
        self._command_lines = CommandLines(live.session)
        self._namespace = live.namespace
        self._found: list[Row] | None = None
        self._taken_at: datetime | None = None
        self._drawn: object = None
        self._progress: Progress | None = None
        """The progress of the running triage."""
        self._began_at, self._checked_at, self._took, self._due_at = 0.0, 0.0, 0.0, 0.0

    def compose(self) -> ComposeResult:
        yield from (self._trouble, self._summary, self._filter, self._heading, self.rows, self._page)

    @property
    def subject(self) -> Key | None:
        """The cause itself or, if there is no such object, the nearest one that needs it."""
        return next(iter(self._present()), None)

    @property
    def freshness(self) -> Freshness:
        hangs = self._progress and self._found is not None and is_overdue(self._began_at, self._took)
        if self._trouble.display or hangs:
            return Freshness.STALE
        # On a return from another view, the rows may be hours old.
        if self._found is None or is_overdue(self._due_at, self._took):
            return Freshness.LOADING
        missed = any(each.result != "omitted" for row in self._found[-1:] for each in row.unread)
        return Freshness.PARTIAL if missed else Freshness.FRESH

    @property
    def fault(self) -> Hashable:
        return self.rows.selected and _identity(self.rows.selected)

    def subject_of(self, view: str) -> Key | None:
        if view == "fix":
            # Open the affected object, since the fault may not show from the object that has it.
            return next(reversed(self._present()), None)
        pod = next((key for key in self._present() if key.kind == POD), None)
        return pod if pod and view == "logs" else self.subject

    def commands(self) -> list[str]:
        problem = self.rows.selected and self.rows.selected.problem
        steps = (
            self._command_lines.step(each).command for each in (problem.root.finding.steps if problem else ())
        )
        return list(filter(None, steps)) or super().commands()

    def enter(self, key: Key | None) -> None:
        self.live.watch_nothing()
        if self._namespace != self.live.namespace:
            self._namespace, self._found, self._due_at = self.live.namespace, None, 0
            self._summary.say(text())
            self._trouble.tell(None)
            self.rows.reset()
        # A slow check is not repeated at each return from an explanation.
        self._due_at = min(self._due_at, self._checked_at + 2 * self._took)
        super().enter(key)

    def leave(self) -> None:
        self.workers.cancel_node(self)
        self._progress = None

    def action_check(self) -> None:
        if self._progress is None:
            self._progress = Progress("asking which kinds there are", turn=_TURN)
            self._began_at = time.monotonic()
            self.run_worker(self._check)  # type: ignore[arg-type]

    def tick(self) -> None:
        if time.monotonic() > self._due_at:
            self.action_check()
        scrolls = "Tab scrolls this. " if self._page.max_scroll_y else ""
        self._page.border_title = text(" ", scrolls, self._how_fresh(), " ")
        state = (self._checked_at, self._filter.value, self.size, self.rows.width, self.rows.scroll_y)
        if state != self._drawn or self._found is None:
            self._drawn = state
            self._draw()

    async def _check(self) -> None:
        session = self.live.session
        scope = replace(session.scope, namespace=self._namespace)
        try:
            async with session.afresh() as fresh:
                found = await judged(replace(fresh, scope=scope), (), self._progress)
        except WorldError as error:
            self._trouble.tell(error)
            self._due_at = time.monotonic() + (
                _REST_AFTER_REFUSAL if isinstance(error, Forbidden) else rest_after(0)
            )
        else:
            self._trouble.tell(None)
            self._summary.say(draw_summary(found))
            self._found, self._command_lines = rows_of(found), CommandLines(fresh)
            self._taken_at = found.at
            self._checked_at = time.monotonic()
            self._took = self._checked_at - self._began_at
            self._due_at = self._checked_at + rest_after(self._took)
        self._progress = None
        self.tick()

    def _how_fresh(self) -> str:
        now, progress = time.monotonic(), self._progress
        checked = "" if self._found is None else f"Checked {format_age(now - self._checked_at)} ago. "
        if progress is None:
            return f"{checked}Next check in {format_age(self._due_at - now + 1)}."
        count = f", {progress.done:,} of {progress.total:,}" if progress.total else ""
        return f"{checked}Checking: {progress.doing}{count}…"

    def _draw(self) -> None:
        rows, shown = self.rows, self._found or []
        if self._filter.value:
            shown = [row for row in shown if self._filter.passes(_searched(row))]
        if self._found is None:
            rows.empty = text(self._how_fresh() if self._progress else "Type :ns to choose one namespace.")
        elif self._found:
            rows.empty = text("Nothing matches. Esc clears the filter.")
        else:
            rows.empty = text("To look around, type :pods, or any other kind.")
        rows.styles.height = max(
            min(len(shown), max(self.size.height // 4, self.size.height - _ROOM_FOR_WORDS)), 3
        )
        rows.show(shown)
        # The selected row's words have these too, so a narrow screen can spare the columns.
        self._columns = Columns(_HEADERS, rigid=["STATE", "AGE", "AFFECTS"])
        hidden = {"NAMESPACE"} if self._namespace else set()
        self._columns.hidden = {"NAMESPACE", "AFFECTS"} if rows.width < _CRAMPED else hidden
        self._columns.fit(map(self._cells, [*shown[:100], *rows.visible_items()]), rows.width)
        self._heading.say(self._columns.heading() if shown else text())
        self._show_selected()

    def _cells(self, row: Row) -> list[Text]:
        return _cells(row, self._taken_at)

    @on(RowList.Chosen)
    def _explain(self) -> None:
        if self.subject:
            self.post_message(self.Open("detail", self.subject))

    def _present(self) -> list[Key]:
        """The existing objects on the chain to the selected cause, deepest first."""
        problem = self.rows.selected and self.rows.selected.problem
        return (
            [hop.key for hop in reversed(problem.root.chain) if hop.state is State.PRESENT] if problem else []
        )

    def _moved(self) -> None:
        self._page.scroll_home(animate=False)
        self._show_selected()

    def _show_selected(self) -> None:
        row = self.rows.selected
        if row and row.problem:
            self._words.say(draw_problem(row.problem, self._command_lines, self._taken_at))
        elif row:
            lead = text(("These could not be read, so a fault among them would be missed.", "bold"))
            self._words.say(Text("\n").join([lead, *draw_unread(row.unread)]))
        else:
            self._words.say(text())


def _identity(row: Row) -> Hashable:
    return row.problem and row.problem.root.fault


def _searched(row: Row) -> str:
    more = [row.problem.root.reason, *row.problem.affected] if row.problem else []
    return " ".join(map(str, [*_cells(row, None), *more]))


def _cells(row: Row, now: datetime | None) -> list[Text]:
    if row.problem is None:
        kinds = dict.fromkeys(map(name_of, row.unread))
        results = ", ".join(sorted({each.result for each in row.unread}))
        count = f"{len(kinds)} kinds" if len(kinds) > 1 else "".join(kinds)
        return [
            text(("? not read", "bold magenta")),
            text(count),
            text(),
            text(results),
            text(),
            text(),
            text(", ".join(kinds)),
        ]
    root = row.problem.root
    mark = text(("! warning", "bold yellow")) if row.is_warning else draw_mark(root)
    name = text((str(root.key), "bold"), f" +{len(similar)}" if (similar := root.similar) else "")
    affected = text(str(len(row.problem.affected)))
    return [
        mark,
        name,
        text(root.key.namespace),
        text(root.finding.code),
        text(format_age((now - since).total_seconds()) if now and (since := root.finding.since) else ""),
        affected,
        text(root.own_message or root.message),
    ]
