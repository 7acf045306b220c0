"""An explanation for people. The answer comes first; the evidence follows."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise

from rich.text import Text

from swcctl.diagnose.explain import Explanation
from swcctl.diagnose.links.reader import CHILD_FIELD
from swcctl.diagnose.root_causes import Hop, RootCause, State, advice_of, state_of
from swcctl.model.conditions import stored_conditions
from swcctl.model.keys import Key
from swcctl.model.times import format_age
from swcctl.model.verdicts import Advice, Health, Verdict
from swcctl.render.status_diff import draw_children, draw_differences
from swcctl.render.terminal import badge, text
from swcctl.runtime.reads import Read, Result, Subject, Topic
from swcctl.runtime.reasons import OF_CHILDREN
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
    # Only the server's answer shows a refusal, so this process would see none.
    second = diagnosis.second if asked_sources and diagnosis.verdict.reason not in OF_CHILDREN else None
    evidence = {
        "What swcctl would say from here": _verdict(second) if second else (),
        "Conditions": _conditions(explanation)
        if diagnosis.verdict.health is Health.UNKNOWN and not diagnosis.controller
        else (),
        "Events": _events(explanation),
        "Where it comes from": _provenance(explanation),
        "Reads": _reads(diagnosis.reads, diagnosis.object.key),
        "Children": draw_children(diagnosis.children, diagnosis.object.key),
        "Status": _status(explanation) if diagnosis.controller and asked_sources else (),
    }
    return draw_sections(evidence)


def draw_answer(explanation: Explanation, command_lines: CommandLines) -> Text:
    """The verdict, its root causes and warnings, and what to do."""
    roots, warnings, said = (
        explanation.root_causes,
        explanation.warnings,
        explanation.diagnosis.verdict.message,
    )
    sections = {
        "Root causes" if roots[1:] else "Root cause": _root_causes(roots, said),
        "Warnings" if warnings[1:] else "Warning": _root_causes(warnings, said),
        "Next": draw_steps(advice_of([*roots[:_MOST_ROOTS], *warnings[:_MOST_ROOTS]]), command_lines),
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
    warned = (
        ", with warnings" if explanation.warnings[1:] else ", with a warning" if explanation.warnings else ""
    )
    yield text((str(key), "bold"), place, "  ", state, (warned, "yellow"))
    yield text(verdict.message)
    if not diagnosis.controller:
        yield text((f"Decided by {explanation.decided_by}.", "dim"))
    for note in diagnosis.notes:
        yield text(("Note: ", "bold"), (note, "italic"))


def _verdict(verdict: Verdict) -> Iterator[Text]:
    yield text(badge(verdict.health), "  ", (verdict.reason, "bold"), "  ", verdict.message)


def _root_causes(roots: list[RootCause], said: str) -> Iterator[Text]:
    for root in roots[:_MOST_ROOTS]:
        first, *below = root.chain
        yield text(str(first.key), (f"  {root.field}" if root.field and not below else "", "cyan"))
        for depth, (before, hop) in enumerate(pairwise(root.chain)):
            arrow = (f"{hop.via} → ", "cyan") if hop.via else ""
            more = f" and {len(root.alike)} more like it" if root.alike and hop is below[-1] else ""
            name = (relative_name(hop.key, before.key), "bold")
            yield text("   " * depth, "└─ ", arrow, name, more, _state(hop))
        for line in draw_words(root, said if below else ""):
            yield text("   " * (len(below) or 1), line)
    if roots[_MOST_ROOTS:]:
        yield text(f"and {len(roots) - _MOST_ROOTS} more, which -o json lists")


def draw_words(root: RootCause, said: str = "") -> Iterator[Text]:
    """All that is known of the fault, less what has been said."""
    if root.message != said:
        yield text(root.message)
    if root.says and root.says not in root.message:
        yield text((f"{root.key} says: ", "dim"), root.says)
    if root.news:
        yield text(("Latest warning: ", "dim"), root.news)


def _state(hop: Hop) -> Text:
    """That an object on the way to a fault calls itself ready would only confuse."""
    if hop.state is not State.PRESENT:
        return text("  ", (hop.state.value, "bold red"))
    if hop.verdict is None or hop.verdict.health is Health.READY:
        return text()
    return text("  ", badge(hop.verdict.health), " ", hop.verdict.reason)


def relative_name(key: Key, beside: Key) -> str:
    """With its place only where that differs."""
    where = [key.workspace] if key.workspace != beside.workspace else []
    if key.namespace and key.namespace != beside.namespace:
        where.append(f"namespace {key.namespace}")
    return f"{key} in {', '.join(where)}" if where else str(key)


def draw_steps(advices: Iterable[Advice], command_lines: CommandLines) -> Iterator[Text]:
    for advice in advices:
        step = command_lines.step(advice)
        yield text("• ", step.text)
        if step.command:
            yield text("    ", (step.command, "bold"))


def _conditions(explanation: Explanation) -> Iterator[Text]:
    for each in stored_conditions(explanation.diagnosis.object).values():
        yield text((f"{each.type}={each.status}", "bold"), f"  {each.reason}  {each.message}".rstrip())


def _provenance(explanation: Explanation) -> Iterator[Text]:
    if explanation.owners:
        yield text("Owned by ", ", which is owned by ".join(str(each.key) for each in explanation.owners))
    if explanation.deployed_by:
        yield text(f"Deployed by {explanation.deployed_by}, which may undo a change made by hand")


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
    # An operator's children may be of any kind, so a user with few rights is refused many such lists.
    refused = [read for read in reads if read.via == CHILD_FIELD and read.result is Result.FORBIDDEN]
    shown: set[Topic] = {read.topic for read in refused}
    if refused:
        kinds = ", ".join(
            read.topic.kind.plural for read in refused[:_MOST_NAMES] if isinstance(read.topic, Query)
        )
        more = f" and {len(refused) - _MOST_NAMES} more kinds" if refused[_MOST_NAMES:] else ""
        yield text(("forbidden ", "red"), kinds, more, (f"  ({CHILD_FIELD})", "dim"))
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
            name = topic.kind.plural if read.via == CHILD_FIELD else name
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
    if diagnosis.managed_by:
        yield text(f"swcctl would write nothing, since {diagnosis.managed_by} writes this status.")
        return
    if diagnosis.cannot_tell:
        yield text(
            f"What its controller would write cannot be told from here, without {diagnosis.cannot_tell}."
        )
        return
    if not explanation.differences:
        yield text("A reconcile would change nothing.")
        return
    stored = "Nothing is stored yet. " if not diagnosis.object.status() else ""
    where = " from here" if diagnosis.second and diagnosis.verdict.health is Health.READY else ""
    yield text(f"{stored}A reconcile{where} would write:")
    yield from draw_differences(explanation.differences)
