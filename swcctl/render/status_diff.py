"""How a status and the children would change, for people."""

import json
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING

from rich.text import Text

from swcctl.diagnose.status_diff import Difference, child_differences, differences
from swcctl.model.concealment import concealed
from swcctl.model.keys import Key
from swcctl.render.terminal import text
from swcctl.runtime.children import ChildChange

if TYPE_CHECKING:
    from swcctl.runtime.report import Report


def changes_of(report: "Report") -> list[Difference]:
    before, after = report.before, report.after
    if after is None:
        return [Difference("metadata.finalizers", list(before.meta.finalizers), None)]
    changes = differences(before.status(), after.status(), report.controller.status_shape.volatile)
    changes = [change._replace(path=f"status.{change.path}") for change in changes]
    if before.meta.finalizers != after.meta.finalizers:
        old, new = (list(obj.meta.finalizers) or None for obj in (before, after))
        changes.append(Difference("metadata.finalizers", old, new))
    return changes


def draw_differences(changes: Iterable[Difference]) -> Iterator[Text]:
    """A line for each field, except that a condition which is new as a whole gets one."""
    for item, group in groupby(changes, key=lambda change: change.path.rpartition("].")[0]):
        fields = list(group)
        new = {change.path.rpartition(".")[2]: change.after for change in fields if change.before is None}
        if "conditions[" in item and len(new) == len(fields) and new.keys() >= {"status", "reason"}:
            yield text((f"+ {item}]: {new['status']}, {new['reason']}", "green"))
        else:
            yield from map(_draw, fields)


_ACTIONS = {
    "create": ("+", "green"),
    "change": ("~", "yellow"),
    "delete": ("-", "red"),
    "patch": ("~", "yellow"),
    "unpatch": ("-", "red"),
}


def draw_children(changes: Iterable[ChildChange], parent: Key) -> Iterator[Text]:
    for change in changes:
        sign, colour = _ACTIONS[change.action]
        yield text((f"{sign} {change.action} {change.name_beside(parent)}", f"bold {colour}"))
        yield from (text("    ", line) for line in draw_differences(child_differences(change)))


def draw_calls(calls: Iterable[str]) -> Iterator[Text]:
    return (text((f"! {call}", "bold magenta")) for call in calls)


def _draw(change: Difference) -> Text:
    before, after = (
        json.dumps(concealed(value), ensure_ascii=False) for value in (change.before, change.after)
    )
    if change.before is None:
        return text((f"+ {change.path}: {after}", "green"))
    if change.after is None:
        return text((f"- {change.path}: {before}", "red"))
    return text((f"~ {change.path}: ", "yellow"), (before, "red"), " → ", (after, "green"))
