"""A triage, for people and for programs. JSON keys may be added, and never renamed or removed."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from itertools import groupby

from rich.text import Text

from swcctl.diagnose.findings import State
from swcctl.diagnose.rank import Problem
from swcctl.diagnose.roots import RootCause
from swcctl.diagnose.triage import UNINFORMATIVE_REASONS, Triage
from swcctl.diagnose.wording import counted
from swcctl.model.keys import Key
from swcctl.model.objects import Json
from swcctl.model.pods import POD
from swcctl.model.verdicts import Health
from swcctl.render.explanation import relative_name
from swcctl.render.explanation_json import key_json, root_cause_json, unread_json
from swcctl.render.findings import Printed, draw_steps, draw_tags, draw_unread, draw_words, some_of
from swcctl.render.marks import tally
from swcctl.render.terminal import badge, text
from swcctl.session.command_lines import CommandLines

MOST_SHOWN = 20
_MOST_STEPS = 2
_MOST_NAMED = 4


def draw_triage(triage: Triage, command_lines: CommandLines) -> Text:
    lines = [draw_summary(triage)]
    for title, problems in (
        ("Root causes", triage.causes),
        ("Warnings: broken, though no status says so", triage.warnings),
    ):
        if problems:
            lines += [text(), text((title, "bold underline"))]
        for number, problem in enumerate(problems[:MOST_SHOWN]):
            lines += [*([text()] if number else []), draw_problem(problem, command_lines, triage.at)]
        if problems[MOST_SHOWN:]:
            lines += [
                text(),
                text(f"and {len(problems) - MOST_SHOWN} more; narrow it with -n or a kind, or use -o json"),
            ]
    for title, body in (
        ("Suspended, or of unknown health", () if _only_suspended(triage) else _minor(triage.minor)),
        ("Not read", draw_unread(triage.unread)),
    ):
        if found := list(body):
            lines += [text(), text((title, "bold underline")), *found]
    return Text("\n").join(lines)


def draw_summary(triage: Triage) -> Text:
    if not triage.objects:
        return text(
            ("There is nothing to judge" + (" in what could be read" if triage.unread else ""), "bold")
        )
    rows, left_over = triage.current, len(triage.leftovers)
    tallies = [tally(row.verdict.health for row in rows)]
    tallies += [f"{left_over} left over from earlier runs"] if left_over else []
    counts = f"{counted(len(triage.objects), 'object')}: {', '.join(filter(None, tallies))}"
    asides = []
    if silent := sum(row.verdict.reason in UNINFORMATIVE_REASONS for row in rows):
        asides.append(f"{silent} whose status tells nothing")
    if paused := _only_suspended(triage):
        asides.append(f"suspended: {some_of(map(str, paused), len(paused), most=2)}")
    if triage.ignored:
        asides.append(f"{counted(len(triage.ignored), 'finding')} ignored")
    counts += f" ({'; '.join(asides)})" if asides else ""
    numbers = {"root cause": len(triage.causes), "warning": len(triage.warnings)}
    found = [counted(number, noun) for noun, number in numbers.items() if number]
    if found:
        return text((" and ".join(found), "bold"), f" in {counts}")
    return text(
        (
            f"Nothing {'else ' if triage.ignored else ''}is broken"
            + (" in what could be read" if triage.unread else ""),
            "bold green",
        ),
        f". {counts}",
    )


def draw_problem(problem: Problem, command_lines: CommandLines, now: datetime | None) -> Text:
    root, similar = problem.root, problem.root.similar
    more = f" and {len(similar)} more like it" if similar else ""
    place = f" in {root.key.place}" if root.key.place else ""
    head = text(draw_mark(root), "  ", (str(root.key), "bold"), more, place, "  ", (root.reason, "bold"))
    lines = [draw_tags(root, now), *draw_words(root, Printed()), *draw_reach(problem)]
    lines += draw_steps(root.finding.steps[:_MOST_STEPS], command_lines)
    return Text("\n").join([head, *(text("  ", line) for line in lines)])


def draw_reach(problem: Problem) -> Iterator[Text]:
    """The other objects that have the fault, and those that it affects."""
    root, similar = problem.root, problem.root.similar
    # The Pods of one workload need no naming, since the workload is named.
    if apart := [key for key in similar if key.kind != POD or key.place != root.key.place]:
        names = (relative_name(key, root.key) for key in apart)
        yield text(("Like it ", "dim"), some_of(names, len(apart)))
    themselves = {root.key, *similar}
    for label, keys in (("Affects", problem.affected), ("Also needed by", problem.needed_by)):
        if others := [key for key in keys if key not in themselves]:
            yield text((f"{label} ", "dim"), _some_names(others, root.key))


def _some_names(keys: list[Key], beside: Key) -> str:
    """A short list of names.

    A name that recurs in many namespaces is given once, and the rest are counted.
    """
    named: dict[str, Key] = {}
    for key in keys:
        if str(key) not in named or key.place == beside.place:
            named[str(key)] = key
    shown = keys if len(keys) <= _MOST_NAMED else list(named.values())[:_MOST_NAMED]
    return some_of((relative_name(key, beside) for key in shown), len(keys), most=len(shown))


def draw_mark(root: RootCause) -> Text:
    """The root cause's badge. A health is shown only if it is the object's own, as `get` would give it."""
    state = root.chain[-1].state
    if state is not State.PRESENT:
        return text((f"∅ {state}", "bold red"))
    return badge(root.health) if root.is_unhealthy else text(("! at fault", "bold yellow"))


def _only_suspended(triage: Triage) -> list[Key]:
    """The suspended objects, if there is nothing else to tell. The first line then names them."""
    is_all = all(each.root.health is Health.SUSPENDED for each in triage.minor)
    return (
        [each.root.key for each in triage.minor] if is_all and not (triage.causes or triage.warnings) else []
    )


def _minor(problems: list[Problem]) -> Iterator[Text]:
    def sort(problem: Problem) -> tuple[str, str, str]:
        return problem.root.health, problem.root.key.kind.name, problem.root.reason

    for _, group in groupby(sorted(problems, key=sort), sort):
        root, *others = (problem.root for problem in group)
        more = f" and {len(others)} more of its kind" if others else ""
        yield text(badge(root.health), "  ", (root.key.in_full, "bold"), more, "  ", root.message)


def triage_json(triage: Triage, command_lines: CommandLines) -> Json:
    counts = Counter(row.verdict.health for row in triage.objects)
    leftovers = set(triage.leftovers)
    return {
        "summary": {health.value: counts[health] for health in Health if counts[health]},
        "causes": [problem_json(each, command_lines) for each in triage.causes],
        "warnings": [problem_json(each, command_lines) for each in triage.warnings],
        "minor": [problem_json(each, command_lines) for each in triage.minor],
        "ignored": [
            problem_json(problem, command_lines) | {"ignoredFor": ignore.reason}
            for problem, ignore in triage.ignored
        ],
        "objects": [
            key_json(row.object.key)
            | {"health": row.verdict.health.value, "reason": row.verdict.reason}
            | ({"leftover": True} if row.object.key in leftovers else {})
            for row in triage.objects
        ],
        "unread": list(map(unread_json, triage.unread)),
    }


def problem_json(problem: Problem, command_lines: CommandLines) -> Json:
    root, named = problem.root, key_json(problem.root.key)
    said = root_cause_json(root, command_lines)
    return {
        "object": named,
        **{name: value for name, value in said.items() if name not in named},
        "affected": [key_json(key) for key in (*problem.affected, *problem.needed_by)],
        "neededBy": [key_json(key) for key in problem.needed_by],
    }
