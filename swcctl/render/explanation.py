"""An explanation for people. The answer comes first; the evidence follows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import pairwise

from rich.text import Text

from swcctl.diagnose.controllers import Reconciled
from swcctl.diagnose.explain import Explanation
from swcctl.diagnose.findings import Hop, State, state_of
from swcctl.diagnose.links.link import CHILD_FIELD
from swcctl.diagnose.roots import RootCause, advice_of
from swcctl.model.conditions import stored_conditions
from swcctl.model.keys import Key
from swcctl.model.times import format_age
from swcctl.model.verdicts import Health, Verdict
from swcctl.render.findings import Printed, draw_steps, draw_tags, draw_unread, draw_words
from swcctl.render.status_diff import draw_calls, draw_children, draw_differences
from swcctl.render.terminal import badge, text
from swcctl.runtime.children import BY_PATCH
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
    printed = Printed()
    return Text("\n").join(
        [draw_answer(explanation, command_lines, printed), *draw_evidence(explanation, printed)]
    )


def draw_evidence(
    explanation: Explanation, printed: Printed, *, asked_sources: bool = True
) -> Iterator[Text]:
    """The sections of evidence.

    Without `asked_sources`, the status that a reconcile would write is not shown.
    """
    verdict, reconciled, key = explanation.verdict, explanation.reconciled, explanation.obj.key
    # Only the server's answer shows a refusal, so this process would see none.
    second = reconciled.second if reconciled and asked_sources and verdict.reason not in OF_CHILDREN else None
    foreign, handled = explanation.foreign, reconciled or explanation.foreign
    evidence = {
        "What swcctl would say from here": _verdict(second) if second else (),
        "Conditions": _conditions(explanation) if verdict.health is Health.UNKNOWN and not reconciled else (),
        "Events": _events(explanation, printed),
        "Where it comes from": _provenance(explanation),
        "Reads": _reads(explanation.reads, key),
        "Not read": draw_unread(explanation.unread),
        f"The {foreign and foreign.controller.name} controller": (
            (*_verdict(foreign.verdict), *_reads(foreign.reads, key)) if foreign else ()
        ),
        "Children": draw_children([each for each in explanation.children if not each.manager], key),
        "Patches": draw_children([each for each in explanation.children if each.manager], key),
        "Outside the cluster": draw_calls(handled.calls if handled else ()),
        "Metrics": (
            text(each.name, (f"  {each.value:g}", "bold")) for each in (handled.gauges if handled else ())
        ),
        "Status": _status(explanation, reconciled) if reconciled and asked_sources else (),
    }
    return draw_sections(evidence)


def draw_answer(explanation: Explanation, command_lines: CommandLines, printed: Printed) -> Text:
    """The verdict, its root causes and warnings, and what to do."""
    roots, warnings = explanation.root_causes, explanation.warnings
    printed.add_if_new(explanation.verdict.message)
    sections = {
        "Root causes" if roots[1:] else "Root cause": draw_chain(roots, printed, explanation.at),
        "Warnings" if warnings[1:] else "Warning": draw_chain(warnings, printed, explanation.at),
        "Next": draw_steps(advice_of([*roots[:_MOST_ROOTS], *warnings[:_MOST_ROOTS]]), command_lines),
    }
    return Text("\n").join([*draw_headline(explanation), *draw_sections(sections)])


def draw_cause(explanation: Explanation, root: RootCause) -> Iterator[Text]:
    """The verdict, and one of its root causes."""
    yield from draw_headline(explanation)
    yield from draw_sections({"Cause": draw_chain([root], Printed(), explanation.at)})


def draw_sections(sections: Mapping[str, Iterable[Text]]) -> Iterator[Text]:
    for title, body in sections.items():
        if lines := [text("  ", line) for line in body]:
            yield from (text(), text((title, "bold underline")), *lines)


def draw_headline(explanation: Explanation) -> Iterator[Text]:
    key, verdict, since = explanation.obj.key, explanation.verdict, explanation.since
    lasted = f" for {format_age((explanation.at - since).total_seconds())}" if since else ""
    place = f" in {key.place}" if key.place else ""
    state = text(badge(verdict.health), "  ", (verdict.reason, "bold"), lasted)
    warned = (
        ", with warnings" if explanation.warnings[1:] else ", with a warning" if explanation.warnings else ""
    )
    yield text((str(key), "bold"), place, "  ", state, (warned, "yellow"))
    yield text(verdict.message)
    if not explanation.reconciled:
        yield text((f"Decided by {explanation.decided_by}.", "dim"))
    for note in explanation.notes:
        yield text(("Note: ", "bold"), (note, "italic"))


def _verdict(verdict: Verdict) -> Iterator[Text]:
    yield text(badge(verdict.health), "  ", (verdict.reason, "bold"), "  ", verdict.message)


def draw_chain(roots: list[RootCause], printed: Printed, now: datetime) -> Iterator[Text]:
    for root in roots[:_MOST_ROOTS]:
        first, *below = root.chain
        field, similar = root.finding.field, len(root.similar)
        yield text(str(first.key), (f"  {field}" if field and not below else "", "cyan"))
        for depth, (before, hop) in enumerate(pairwise(root.chain)):
            arrow = (f"{hop.via} → ", "cyan") if hop.via else ""
            more = f" and {similar} more like it" if similar and hop is below[-1] else ""
            name = (relative_name(hop.key, before.key), "bold")
            yield text("   " * depth, "└─ ", arrow, name, more, _state(hop))
        # Two root causes may well have the same words.
        its_words = list(draw_words(root, printed if root is roots[0] else Printed()))
        yield from (text("   " * (len(below) or 1), line) for line in (draw_tags(root, now), *its_words))
    if roots[_MOST_ROOTS:]:
        yield text(f"and {len(roots) - _MOST_ROOTS} more, which -o json lists")


def _state(hop: Hop) -> Text:
    """A hop's state for display. Ready is left out, since on the way to a fault it would only confuse."""
    if hop.state is not State.PRESENT:
        return text("  ", (hop.state.value, "bold red"))
    if hop.verdict is None or hop.verdict.health is Health.READY:
        return text()
    return text("  ", badge(hop.verdict.health), " ", hop.verdict.reason)


def relative_name(key: Key, beside: Key) -> str:
    """The object's name, with its workspace and namespace only where they differ from those of `beside`."""
    where = [key.workspace] if key.workspace != beside.workspace else []
    if key.namespace and key.namespace != beside.namespace:
        where.append(f"namespace {key.namespace}")
    return f"{key} in {', '.join(where)}" if where else str(key)


def _conditions(explanation: Explanation) -> Iterator[Text]:
    for each in stored_conditions(explanation.obj).values():
        yield text((f"{each.type}={each.status}", "bold"), f"  {each.reason}  {each.message}".rstrip())


def _provenance(explanation: Explanation) -> Iterator[Text]:
    if explanation.owners:
        yield text("Owned by ", ", which is owned by ".join(str(each.key) for each in explanation.owners))
    if explanation.deployed_by:
        yield text(f"Deployed by {explanation.deployed_by}, which may undo a change made by hand")


def _events(explanation: Explanation, printed: Printed) -> Iterator[Text]:
    own = explanation.obj.key
    for event in explanation.events:
        age = format_age((explanation.at - event.at).total_seconds())
        about = "" if event.about == own else f"{event.about}: "
        times = f" (x{event.times})" if event.times > 1 else ""
        words = event.message if printed.add_if_new(event.message) else ("as above", "dim")
        style = "yellow" if event.type == "Warning" else ""
        yield text(f"{age + ' ago':10}", about, (event.reason, style), times, "  ", words)


def _reads(reads: Sequence[Read], own: Key) -> Iterator[Text]:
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
    # Children are sought both by their owner references and by their marks.
    sought = [each for each in reads if each.via == CHILD_FIELD and isinstance(each.topic, Query)]
    with_children = {each.topic.kind for each in sought if each.objects and isinstance(each.topic, Query)}
    for read in sought:
        if isinstance(read.topic, Query) and read.topic.index and state_of(read) is State.ABSENT:
            if read.topic.kind in with_children:
                shown.add(read.topic)
            with_children.add(read.topic.kind)
    for read in reads:
        topic = read.topic
        # The search for patches to withdraw tells of nothing that the object depends on.
        if topic in shown or (isinstance(topic, Query) and topic.index is BY_PATCH):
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
            if len(set(names)) < len(names):
                names = [f"{obj.key.namespace}/{obj.key.name}".removeprefix("/") for obj in read.objects]
            more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
            detail = detail or ", ".join(names[:_MOST_NAMES]) + more
        result = "none" if isinstance(topic, Query) and state_of(read) is State.ABSENT else read.result.value
        style = _RESULT_STYLES[read.result]
        if isinstance(topic, Subject) and read.observation is None:
            result, style = "skipped", "dim"
        via = f"  ({read.via}{f' of {read.holder}' if read.holder else ''})" if read.via else ""
        yield text((f"{result:10}", style), name, f": {detail}" if detail else "", (via, "dim"))


def _status(explanation: Explanation, reconciled: Reconciled) -> Iterator[Text]:
    if reconciled.managed_by:
        yield text(f"swcctl would write nothing, since {reconciled.managed_by} writes this status.")
        return
    if reconciled.cannot_tell:
        yield text(
            f"What its controller would write cannot be told from here, without {reconciled.cannot_tell}."
        )
        return
    if not explanation.differences:
        yield text("A reconcile would change nothing.")
        return
    stored = "Nothing is stored yet. " if not reconciled.obj.status() else ""
    where = " from here" if reconciled.second and reconciled.verdict.health is Health.READY else ""
    yield text(f"{stored}A reconcile{where} would write:")
    yield from draw_differences(explanation.differences)
