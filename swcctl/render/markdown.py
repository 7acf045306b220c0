"""A triage or an explanation for a ticket.

Others' text stands only in code, where nothing is a link, a mention, an image or HTML.
"""

import re
from collections.abc import Iterable, Iterator

from rich.text import Text

from swcctl.diagnose.explain import Explanation
from swcctl.diagnose.roots import RootCause
from swcctl.diagnose.triage import Triage
from swcctl.render.explanation import draw_evidence
from swcctl.render.findings import Printed, draw_tags, draw_unread, draw_words
from swcctl.render.inert import inert
from swcctl.render.terminal import text
from swcctl.render.triage import MOST_SHOWN, draw_reach, draw_summary
from swcctl.session.command_lines import CommandLines


def triage_markdown(triage: Triage, command_lines: CommandLines, where: str) -> Iterator[str]:
    yield f"# Triage of {_code(where)}"
    yield _block("text", [draw_summary(triage)])
    for title, problems in (("Root causes", triage.causes), ("Warnings", triage.warnings)):
        yield from [f"## {title}"] if problems else ()
        for problem in problems[:MOST_SHOWN]:
            root = problem.root
            lines = [draw_tags(root, triage.at), *draw_words(root, Printed()), *draw_reach(problem)]
            yield from _finding(root, lines, command_lines)
        yield from [f"And {len(problems) - MOST_SHOWN} more."] if problems[MOST_SHOWN:] else ()
    if triage.unread:
        yield from ("## Not read", _block("text", draw_unread(triage.unread)))


def explanation_markdown(explanation: Explanation, command_lines: CommandLines) -> Iterator[str]:
    verdict, printed = explanation.verdict, Printed()
    yield f"# {_code(explanation.obj.key.in_full)} is {verdict.health}"
    yield _block("text", map(text, [f"{verdict.reason}: {verdict.message}", *explanation.notes]))
    for title, roots in (("Root causes", explanation.root_causes), ("Warnings", explanation.warnings)):
        yield from [f"## {title}"] if roots else ()
        for root in roots[:MOST_SHOWN]:
            chain = [text(" → ".join(str(hop.key) for hop in root.chain))] if root.chain[1:] else []
            lines = [*chain, draw_tags(root, explanation.at), *draw_words(root, Printed())]
            yield from _finding(root, lines, command_lines)
        yield from [f"And {len(roots) - MOST_SHOWN} more."] if roots[MOST_SHOWN:] else ()
    if evidence := list(draw_evidence(explanation, printed))[1:]:
        yield from ("## What was read", _block("text", evidence))


def unread_context_markdown(context: str, problem: str) -> Iterator[str]:
    yield from (f"# Context {_code(context)} was not read", _block("text", [text(problem)]))


def print_markdown(paragraphs: Iterable[str]) -> None:
    print("\n\n".join(paragraphs), flush=True)


def _finding(root: RootCause, lines: list[Text], command_lines: CommandLines) -> Iterator[str]:
    more = f" and {len(root.similar)} more like it" if root.similar else ""
    yield from (f"### {_code(root.key.in_full)}{more}", _block("text", lines))
    steps = map(command_lines.step, root.finding.steps)
    yield _block("sh", (text(line) for step in steps for line in (f"# {step.text}", step.command) if line))


def _code(words: str) -> str:
    ticks = _ticks(words := inert(words), at_least=1)
    return f"{ticks} {words} {ticks}" if "`" in words else f"`{words}`"


def _block(language: str, lines: Iterable[Text]) -> str:
    ticks = _ticks(body := "\n".join(line.plain for line in lines), at_least=3)
    return f"{ticks}{language}\n{body}\n{ticks}"


def _ticks(words: str, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", words))])
