"""An explanation for people. The answer comes first; the evidence follows."""

from collections.abc import Iterable, Iterator, Mapping

from rich.text import Text

from swcctl.diagnose.explain import Explanation
from swcctl.diagnose.root_causes import Link, RootCause, State, advice_of, state_of
from swcctl.model.keys import Key
from swcctl.model.times import format_age
from swcctl.model.verdicts import Advice, Health, Verdict
from swcctl.render.status_diff import draw_differences
from swcctl.render.terminal import badge, text
from swcctl.runtime.reads import Read, Result, Subject, Topic
from swcctl.runtime.store import Query
from swcctl.session.command_lines import CommandLines

_RESULT_STYLES = {
    Result.FOUND: "green",
    Result.MISSING: "yellow",
    Result.FORBIDDEN: "red",
    Result.ERROR: "red",
}
_MOST_NAMES = 5
_MOST_ROOTS = 3


def draw_explanation(explanation: Explanation, command_lines: CommandLines) -> Text:
    return Text("\n").join([draw_answer(explanation, command_lines), *draw_evidence(explanation)])


def draw_evidence(explanation: Explanation, *, asked_sources: bool = True) -> Iterator[Text]:
    """A reconcile that asked no source cannot say what the status should be."""
    diagnosis = explanation.diagnosis
    second = diagnosis.second if asked_sources else None
    evidence = {
        "What swcctl would say from here": _verdict(second) if second else (),
        "Events": _events(explanation),
        "Reads": _reads(diagnosis.reads, diagnosis.object.key),
        "Status": _status(explanation) if diagnosis.controller and asked_sources else (),
    }
    return draw_sections(evidence)


def draw_answer(explanation: Explanation, command_lines: CommandLines) -> Text:
    """The verdict, its root causes, and what to do."""
    roots, left_out = explanation.root_causes[:_MOST_ROOTS], len(explanation.root_causes) - _MOST_ROOTS
    causes = [line for root in roots for line in _root_cause(root, explanation.diagnosis.verdict.message)]
    if left_out > 0:
        causes.append(text(f"and {left_out} more, which -o json lists"))
    sections = {
        "Root causes" if roots[1:] else "Root cause": causes,
        "Next": _steps(advice_of([*roots, *explanation.warnings]), command_lines),
    }
    return Text("\n").join([*_headline(explanation), *draw_sections(sections)])


def draw_sections(sections: Mapping[str, Iterable[Text]]) -> Iterator[Text]:
    for title, body in sections.items():
        if lines := [text("  ", line) for line in body]:
            yield from (text(), text((title, "bold underline")), *lines)


def _headline(explanation: Explanation) -> Iterator[Text]:
    diagnosis, since = explanation.diagnosis, explanation.since
    key, verdict = diagnosis.object.key, diagnosis.verdict
    lasted = f" for {format_age((explanation.at - since).total_seconds())}" if since else ""
    place = f" in {key.place}" if key.place else ""
    state = text(badge(verdict.health), "  ", (verdict.reason, "bold"), lasted)
    yield text(
        (str(key), "bold"), place, "  ", state, (", with a warning" if verdict.warnings else "", "yellow")
    )
    yield text(verdict.message)
    for warning in verdict.warnings:
        yield text(("Warning: ", "bold yellow"), warning.message)
    for note in diagnosis.notes:
        yield text(("Note: ", "bold"), (note, "italic"))


def _verdict(verdict: Verdict) -> Iterator[Text]:
    yield text(badge(verdict.health), "  ", (verdict.reason, "bold"), "  ", verdict.message)


def _root_cause(root: RootCause, said: str) -> Iterator[Text]:
    yield text(
        str(root.chain[0].key), (f"  {root.field}" if len(root.chain) == 1 and root.field else "", "cyan")
    )
    for depth, (before, link) in enumerate(zip(root.chain, root.chain[1:], strict=False)):
        arrow = (f"{link.via} → ", "cyan") if link.via else ""
        yield text("   " * depth, "└─ ", arrow, (relative_name(link.key, before.key), "bold"), _state(link))
    indent = "   " * len(root.chain[1:]) or "   "
    if root.message != said or len(root.chain) == 1:
        yield text(indent, root.message)
    if root.says and root.says not in root.message:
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


def _steps(advices: Iterable[Advice], command_lines: CommandLines) -> Iterator[Text]:
    for advice in advices:
        step = command_lines.step(advice)
        yield text("• ", step.text)
        if step.command:
            yield text("    ", (step.command, "bold"))


def _events(explanation: Explanation) -> Iterator[Text]:
    own = explanation.diagnosis.object.key
    for event in explanation.events:
        age = format_age((explanation.at - event.at).total_seconds())
        about = "" if event.about == own else f"{event.about}: "
        times = f" (x{event.times})" if event.times > 1 else ""
        style = "yellow" if event.type == "Warning" else ""
        yield text(f"{age + ' ago':10}", about, (event.reason, style), times, "  ", event.message)


def _reads(reads: list[Read], own: Key) -> Iterator[Text]:
    # Lists that were empty in the same place share a line.
    empty: dict[tuple[str | None, str], list[str]] = {}
    for read in reads:
        if isinstance(read.topic, Query) and not read.topic.index and state_of(read) is State.ABSENT:
            empty.setdefault((read.topic.workspace, read.via), []).append(str(read.topic))
    shown: set[Topic] = set()
    for read in reads:
        topic = read.topic
        if topic in shown:
            continue
        shown.add(topic)
        name = relative_name(topic, own) if isinstance(topic, Key) else str(topic)
        detail = read.detail
        if isinstance(topic, Query):
            if name in (together := empty.get((topic.workspace, read.via), [])):
                if name != together[-1]:
                    continue
                name = ", ".join(together)
            name += "" if topic.workspace == own.workspace else f" in {topic.workspace or 'any workspace'}"
            names = [obj.key.name for obj in read.objects]
            more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
            detail = detail or ", ".join(names[:_MOST_NAMES]) + more
        result = "none" if isinstance(topic, Query) and state_of(read) is State.ABSENT else read.result.value
        style = _RESULT_STYLES[read.result]
        if isinstance(topic, Subject) and read.observation is None:
            result, style = "skipped", "dim"
        via = f"  ({read.via}{f' of {read.holder}' if read.holder else ''})" if read.via else ""
        yield text((f"{result:10}", style), name, f": {detail}" if detail else "", (via, "dim"))


def _status(explanation: Explanation) -> Iterator[Text]:
    diagnosis = explanation.diagnosis
    if not explanation.differences:
        yield text("A reconcile would change nothing.")
        return
    stored = "Nothing is stored yet. " if not diagnosis.object.status() else ""
    hedge = "With --take-over, a" if diagnosis.managed_by else "A"
    where = " from here" if diagnosis.second and diagnosis.verdict.health is Health.READY else ""
    yield text(f"{stored}{hedge} reconcile{where} would write:")
    yield from draw_differences(explanation.differences)
