"""A triage or an explanation for a language model: plain text of about 2,000 tokens at most."""

from collections.abc import Iterable, Sequence

from rich.text import Text

from swcctl.diagnose.explain import Explanation
from swcctl.diagnose.listing import Unread
from swcctl.diagnose.triage import Triage
from swcctl.diagnose.wording import counted
from swcctl.render.explanation import draw_chain, draw_headline
from swcctl.render.findings import Printed, draw_steps, draw_unread
from swcctl.render.triage import draw_problem, draw_summary
from swcctl.session.command_lines import CommandLines

_ROOM, _LONGEST_LINE, _MOST_LINES = 6000, 500, 16
"""The limits on a brief. Sizes are in characters, of which names and commands take about three to a token."""


def triage_brief(triage: Triage, command_lines: CommandLines) -> str:
    problems = [*triage.causes, *triage.warnings]
    findings = ([draw_problem(each, command_lines, triage.at)] for each in problems)
    hint = "Narrow it by namespace or kinds, or explain one object."
    return _brief([draw_summary(triage)], findings, len(problems), triage.unread, hint)


def explanation_brief(explanation: Explanation, command_lines: CommandLines) -> str:
    roots = [*explanation.root_causes, *explanation.warnings]
    findings = (
        [*draw_chain([root], Printed(), explanation.at), *draw_steps(root.finding.steps, command_lines)]
        for root in roots
    )
    hint = "Explain an object further down."
    return _brief(draw_headline(explanation), findings, len(roots), explanation.unread, hint)


def _brief(
    head: Iterable[Text], findings: Iterable[list[Text]], count: int, unread: Sequence[Unread], hint: str
) -> str:
    parts, gaps = [_cut(head)], [f"Not read:\n{_cut(draw_unread(unread), most=4)}"] if unread else []
    for finding in map(_cut, findings):
        if parts[1:] and sum(map(len, [*parts, *gaps, finding])) > _ROOM:
            break
        parts.append(finding)
    if left_out := count - len(parts[1:]):
        gaps.append(f"Left out: {counted(left_out, 'less urgent finding')}. {hint}")
    return "\n\n".join([*parts, *gaps])


def _cut(texts: Iterable[Text], most: int = _MOST_LINES) -> str:
    lines = [line for each in texts for line in each.plain.splitlines()]
    kept = [line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}… (cut)" for line in lines[:most]]
    return "\n".join(kept + [f"({counted(len(lines) - most, 'line')} left out)"] * (len(lines) > most))
