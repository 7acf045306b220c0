"""A finding, for people: one sentence, the field, the evidence and the steps."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import groupby

from rich.text import Text

from swcctl.diagnose.listing import LOG, Unread
from swcctl.diagnose.roots import RootCause
from swcctl.diagnose.wording import gist
from swcctl.model.times import format_age
from swcctl.model.verdicts import Advice
from swcctl.render.terminal import text
from swcctl.session.command_lines import CommandLines

_MOST_NAMED = 4
_LONGEST = 600


class Printed:
    """What has been printed so far, so that an error in both a status and an Event appears once."""

    def __init__(self, *texts: str) -> None:
        self._texts = list(texts)

    def add_if_new(self, words: str) -> bool:
        """Note the text as printed, and return whether it was new."""
        if any(gist(words) in each for each in self._texts):
            return False
        self._texts.append(words)
        return True


def draw_tags(root: RootCause, now: datetime | None) -> Text:
    """The finding's code, how sure it is, and its age."""
    finding = root.finding
    age = f"  for {format_age((now - finding.since).total_seconds())}" if now and finding.since else ""
    return text((finding.code, "cyan"), (" (likely)" if finding.certainty == "likely" else "", "yellow"), age)


def draw_words(root: RootCause, printed: Printed) -> Iterator[Text]:
    """The finding's sentence, field and evidence, without what has been printed already."""
    finding, change = root.finding, root.finding.change
    if printed.add_if_new(finding.message):
        yield text(_abridged(finding.message))
    if root.own_message and printed.add_if_new(root.own_message):
        yield text((f"{root.key} says: ", "dim"), _abridged(root.own_message))
    if change:
        value = f"{change.field} is {change.spelled_value}"
        printed.add_if_new(value)
        yield text(("change  ", "dim"), f"{change.key}: ", value)
    for clue in finding.evidence:
        if printed.add_if_new(clue.text):
            is_anothers = clue.about != root.key and clue.about.name not in clue.text
            yield text(
                (f"{clue.source:8}", "dim"), f"{clue.about}: " if is_anothers else "", _abridged(clue.text)
            )


def _abridged(message: str) -> str:
    """Some controllers put whole objects in a message. The error is usually at one of its ends."""
    if len(message) <= _LONGEST:
        return message
    return f"{message[: _LONGEST // 2]} … (cut) … {message[-_LONGEST // 4 :]}"


def draw_steps(advices: Iterable[Advice], command_lines: CommandLines) -> Iterator[Text]:
    for advice in advices:
        step = command_lines.step(advice)
        yield text("• ", step.text)
        if step.command:
            yield text("    ", (step.command, "bold"))


def draw_unread(unread: Iterable[Unread]) -> Iterator[Text]:
    def why(each: Unread) -> str:
        if each.result == "forbidden":
            return f"forbidden outside namespace {each.read_in}" if each.read_in else "forbidden"
        return each.message

    for reason, group in groupby(sorted(unread, key=why), why):
        names = list(dict.fromkeys(map(name_of, group)))
        # The kinds that people miss most are those of the core group, whose names are short.
        yield text(some_of(sorted(names, key=len), len(names), most=10), ": ", (reason, "yellow"))


def name_of(unread: Unread) -> str:
    return {"*": unread.api_version, LOG: "logs"}.get(unread.kind, unread.kind)


def some_of(names: Iterable[str], count: int, most: int = _MOST_NAMED) -> str:
    shown = ", ".join(name for name, _ in zip(names, range(most), strict=False))
    return f"{shown} and {count - most} more" if count > most else shown
