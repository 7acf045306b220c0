"""An explanation for people. The answer comes first; the evidence follows."""

from collections.abc import Iterator

from rich.text import Text

from controllers.explain.causes import Link, RootCause, State, state_of
from controllers.explain.explanation import Explanation
from controllers.model.health import Health, Verdict
from controllers.model.keys import Key
from controllers.model.times import format_age
from controllers.runtime.outside import Result
from controllers.runtime.reads import Query, Read
from swcctl.render.outcome import draw_difference
from swcctl.render.terminal import badge, text
from swcctl.spelling import Spelling

_RESULT_STYLES = {
    Result.FOUND: "green",
    Result.MISSING: "yellow",
    Result.FORBIDDEN: "red",
    Result.ERROR: "red",
}
_MOST_NAMES = 5


def draw_explanation(explanation: Explanation, spelling: Spelling) -> Text:
    finding = explanation.finding
    sections = {
        "Root cause" if len(explanation.root_causes) < 2 else "Root causes": [
            line for root in explanation.root_causes for line in _root_cause(root)
        ],
        "Next": list(_steps(explanation, spelling)),
        "What swcctl would say from here": list(_verdict(finding.second)) if finding.second else [],
        "Reads": list(_reads(finding.reads, finding.object.key)),
        "Status": list(_status(explanation)) if finding.controller else [],
    }
    lines = list(_headline(explanation))
    for title, body in sections.items():
        if body:
            lines += [text(), text((title, "bold underline")), *(text("  ", line) for line in body)]
    return Text("\n").join(lines)


def _headline(explanation: Explanation) -> Iterator[Text]:
    finding, since = explanation.finding, explanation.since
    key, verdict = finding.object.key, finding.verdict
    lasted = f" for {format_age((explanation.at - since).total_seconds())}" if since else ""
    place = f" in {key.place}" if key.place else ""
    yield text((str(key), "bold"), place, "  ", badge(verdict.health), "  ", (verdict.reason, "bold"), lasted)
    yield text(verdict.message)
    for note in finding.notes:
        yield text(("Note: ", "bold"), (note, "italic"))


def _verdict(verdict: Verdict) -> Iterator[Text]:
    yield text(badge(verdict.health), "  ", (verdict.reason, "bold"), "  ", verdict.message)


def _root_cause(root: RootCause) -> Iterator[Text]:
    yield text(
        str(root.chain[0].key), (f"  {root.field}" if len(root.chain) == 1 and root.field else "", "cyan")
    )
    for depth, (before, link) in enumerate(zip(root.chain, root.chain[1:], strict=False)):
        arrow = (f"{link.via} → ", "cyan") if link.via else ""
        yield text("   " * depth, "└─ ", arrow, (relative_name(link.key, before.key), "bold"), _state(link))
    indent = "   " * len(root.chain[1:]) or "   "
    yield text(indent, root.message)
    if root.says:
        yield text(indent, (f"{root.key} says: ", "dim"), root.says)


def _state(link: Link) -> Text:
    if link.state is not State.PRESENT:
        return text("  ", (link.state.value, "bold red"))
    return text("  ", badge(link.verdict.health), " ", link.verdict.reason) if link.verdict else text()


def relative_name(key: Key, beside: Key) -> str:
    """With its place only where that differs."""
    where = [key.workspace] if key.workspace != beside.workspace else []
    if key.namespace and key.namespace != beside.namespace:
        where.append(f"namespace {key.namespace}")
    return f"{key} in {', '.join(where)}" if where else str(key)


def _steps(explanation: Explanation, spelling: Spelling) -> Iterator[Text]:
    for advice in explanation.advice:
        step = spelling.step(advice)
        yield text("• ", step.text)
        if step.command:
            yield text("    ", (step.command, "bold"))


def _reads(reads: list[Read], own: Key) -> Iterator[Text]:
    for read in reads:
        topic = read.topic
        name = relative_name(topic, own) if isinstance(topic, Key) else str(topic)
        detail = read.detail
        if isinstance(topic, Query):
            name += "" if topic.workspace == own.workspace else f" in {topic.workspace or 'any workspace'}"
            names = [obj.key.name for obj in read.objects]
            more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
            detail = detail or ", ".join(names[:_MOST_NAMES]) + more
        result = "none" if isinstance(topic, Query) and state_of(read) is State.ABSENT else read.result.value
        via = f"  ({read.via}{f' of {read.holder}' if read.holder else ''})" if read.via else ""
        yield text(
            (f"{result:10}", _RESULT_STYLES[read.result]), name, f": {detail}" if detail else "", (via, "dim")
        )


def _status(explanation: Explanation) -> Iterator[Text]:
    finding = explanation.finding
    if not explanation.differences:
        yield text("A reconcile would change nothing.")
        return
    stored = "Nothing is stored yet. " if not finding.object.status() else ""
    hedge = "With --take-over, a" if finding.managed_by else "A"
    where = " from here" if finding.second and finding.verdict.health is Health.READY else ""
    yield text(f"{stored}{hedge} reconcile{where} would write:")
    yield from map(draw_difference, explanation.differences)
