"""What changed just before a fault, and who changed it."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import msgspec

from swcctl.diagnose.evidence.changes import as_path, at
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.family import Revision
from swcctl.diagnose.evidence.suspects import Container
from swcctl.diagnose.findings import Clue, Path, spelled_path
from swcctl.diagnose.links.link import mappings_at, value_at
from swcctl.model.annotations import LAST_APPLIED
from swcctl.model.masking import masked_tree
from swcctl.model.objects import REDACTED, Json, Object
from swcctl.model.times import format_age, format_time, parse_time

JUST_BEFORE = timedelta(hours=1)
_MOST_TOLD, _LONGEST_VALUE = 3, 120
_OF_THE_CLUSTER = ("kubelet", "kube-controller-manager", "kube-scheduler", "kube-apiserver")
RESTARTED_AT = ("metadata", "annotations", "kubectl.kubernetes.io/restartedAt")
_EMPTY: tuple[Any, ...] = (None, {}, [])
_SET_FOR_EACH_REVISION = ("pod-template-hash", "rollouts-pod-template-hash", "creationTimestamp", "$patch")


class Difference(NamedTuple):
    """A field that differs between two revisions. None means that it is not set."""

    path: Path
    before: Any
    after: Any
    name: str = ""
    """The name of the variable, or other list item, that holds the field."""

    @property
    def words(self) -> str:
        if self.path == RESTARTED_AT:
            return "restarted the Pods"
        is_item = self.path[-1] == "value" or isinstance(self.path[-1], int)
        field = spelled_path(self.path) + (f" ({self.name})" if self.name and is_item else "")
        before, after = self._shown(self.before), self._shown(self.after)
        if self.after is None:
            return f"removed {field}" + (f", which was {before}" if before else "")
        if self.before is None:
            return f"set {field} to {after}" if after else f"set {field}"
        return f"changed {field}" + (f" from {before} to {after}" if before and after else "")

    def _shown(self, value: Any) -> str:
        """The value for display. Empty if it is long or may be a credential."""
        if "exec" in self.path:
            return ""
        last = self.name if self.path[-1] == "value" else str(self.path[-1])
        if value is None or isinstance(value, dict) or (isinstance(value, list) and dict in map(type, value)):
            return ""
        text = masked_tree(value, last) if isinstance(value, str) else json.dumps(masked_tree(value, last))
        return "" if len(text) > _LONGEST_VALUE or "\n" in text or REDACTED in text else text or '""'


class Rollout(NamedTuple):
    """The change from the last good revision to a Pod's own."""

    good: Revision
    own: Revision
    differences: Sequence[Difference]
    """The changed fields, with paths as in a Pod."""


class Edit(NamedTuple):
    """An entry of managedFields. Its time is that of the manager's latest change, to any of its fields."""

    manager: str
    at: datetime
    fields: Json

    def holds(self, path: Path) -> bool:
        """Whether the manager owns the path.

        It is compared only up to the first list, whose items have other keys there.
        """
        node: Any = self.fields
        for step in path:
            if isinstance(step, int):
                break
            if not isinstance(node, dict) or (node := node.get(f"f:{step}")) is None:
                return False
        return True


def rollout_of(evidence: Evidence, made: Object) -> Rollout | None:
    """The rollout that made a Pod or ReplicaSet, if that is of its workload's latest revision."""
    earlier, own, later = evidence.revisions(made)
    if not own or not earlier or later:
        return None
    good = next((each for each in earlier if _serves(each)), earlier[0])
    if (question := (Rollout, own.obj.key)) not in evidence.facts:
        evidence.facts[question] = Rollout(good, own, list(_differences(good.template, own.template, ())))
    rollout: Rollout = evidence.facts[question]
    return rollout


def recent_rollout(evidence: Evidence, made: Object, since: datetime | None) -> Rollout | None:
    """The rollout that made the object, if it is stuck or came just before the fault."""
    if not (rollout := rollout_of(evidence, made)):
        return None
    began = parse_time(rollout.own.obj.meta.creation_timestamp)
    return rollout if _serves(rollout.good) or not began or is_just_before(began, since, evidence) else None


def earlier_value(evidence: Evidence, container: Container, field: str) -> Any:
    """What a field of the container was in the last good revision, if it was something else."""
    rollout, path = rollout_of(evidence, container.pod.obj), as_path(field)
    specs = (
        each
        for among in (("containers", "initContainers") if rollout else ())
        for _, each in mappings_at(rollout and rollout.good.template, f"spec.{among}[]")
    )
    value = at(next((each for each in specs if each.get("name") == container.name), None), path)
    return None if value == at(container.spec, path) else value


def rollout_clue(evidence: Evidence, rollout: Rollout, differences: Sequence[Difference]) -> Clue:
    workload = evidence.owners(rollout.own.obj)[0]
    paths = [("spec", "template", *each.path) for each in differences]
    began = parse_time(rollout.own.obj.meta.creation_timestamp)
    writers = [each for each in edits_of(workload) if any(map(each.holds, paths))]
    # A manager's time is that of its latest change, so it identifies the author only if it matches the
    # rollout's.
    who = next((each for each in writers if began and abs(each.at - began) <= timedelta(seconds=5)), None)
    told = [each.words for each in differences[:_MOST_TOLD]]
    more = f", and {len(differences) - _MOST_TOLD} more" if differences[_MOST_TOLD:] else ""
    when = f" {_when(began, evidence)}" if began else ""
    text = f"a rollout{f' by {who.manager}' if who else ''}{when} {'; '.join(told)}{more}"
    return Clue("history", workload.key, text)


def edits_of(obj: Object) -> list[Edit]:
    """The edits that people and their tools made after the object was created, the latest first."""
    made = parse_time(obj.meta.creation_timestamp)
    edits = [
        Edit(str(entry.get("manager", "")), when, fields)
        for _, entry in mappings_at(obj.body(), "metadata.managedFields[]")
        if (when := parse_time(str(entry.get("time"))))
        and isinstance(fields := entry.get("fieldsV1"), dict)
        and entry.get("subresource") != "status"
        and entry.get("manager") not in _OF_THE_CLUSTER
        and (not made or when > made + timedelta(seconds=1))
    ]
    return sorted(edits, key=lambda each: each.at, reverse=True)


def as_applied(obj: Object, path: Path) -> Any:
    """What `kubectl apply` last gave a field, if it has been changed in another way since."""
    with suppress(msgspec.DecodeError, RecursionError):
        value = at(msgspec.json.decode(obj.meta.annotations.get(LAST_APPLIED, "")), path)
        return None if value == at(obj.body(), path) else value
    return None


def edit_clue(evidence: Evidence, obj: Object, edit: Edit, path: Path, *, is_exact: bool) -> Clue:
    """Describe an edit.

    Unless `is_exact`, it is known only that the manager changed something, and holds this field.
    """
    before = as_applied(obj, path)
    if before is not None:
        what = Difference(path, before, at(obj.body(), path)).words
    else:
        what = f"changed {spelled_path(path)}" if is_exact else f"last changed {obj.key}"
    return Clue("history", obj.key, f"{edit.manager} {what} {_when(edit.at, evidence)}")


def is_just_before(moment: datetime, since: datetime | None, evidence: Evidence) -> bool:
    """Whether the moment is just before `since`, or after it: the first Events may be of an earlier fault."""
    since = since or evidence.now()
    return since is not None and since - moment <= JUST_BEFORE


def _when(moment: datetime, evidence: Evidence) -> str:
    now = evidence.now()
    return (
        f"{format_age((now - moment).total_seconds())} ago"
        if now and now >= moment
        else f"at {format_time(moment)}"
    )


def _serves(revision: Revision) -> bool:
    return bool(value_at(revision.obj.status(), "readyReplicas"))


def _differences(before: Any, after: Any, path: Path, name: str = "") -> Iterator[Difference]:
    if before == after or (before in _EMPTY and after in _EMPTY):
        return
    is_a_section = path[-1:] in (("labels",), ("annotations",), ("limits",), ("requests",), ("resources",))
    if (isinstance(before, dict) and isinstance(after, dict)) or (
        is_a_section and isinstance(before or after, dict)
    ):
        old, new = (each if isinstance(each, dict) else {} for each in (before, after))
        for field in dict.fromkeys([*new, *old]):
            if field not in _SET_FOR_EACH_REVISION:
                yield from _differences(old.get(field), new.get(field), (*path, field), name)
    elif (old_items := _by_name(before)) is not None and (new_items := _by_name(after)) is not None:
        for number, (its_name, item) in enumerate(new_items.items()):
            if its_name not in old_items and "value" in item:
                yield Difference((*path, number, "value"), None, item["value"], its_name)
            else:
                yield from _differences(old_items.get(its_name), item, (*path, number), its_name)
        for number, (its_name, item) in enumerate(old_items.items()):
            if its_name not in new_items:
                yield Difference((*path, number), item, None, its_name)
    elif _are_mappings(before) and _are_mappings(after) and len(before) == len(after):
        for number, pair in enumerate(zip(before, after, strict=True)):
            yield from _differences(pair[0], pair[1], (*path, number))
    elif path:
        yield Difference(path, before, after, name)


def _are_mappings(items: Any) -> bool:
    return isinstance(items, list) and all(isinstance(each, dict) for each in items)


def _by_name(items: Any) -> dict[str, Json] | None:
    """The list's items by name, or None unless each has a unique name."""
    if items is not None and not _are_mappings(items):
        return None
    named = {each["name"]: each for each in items or () if isinstance(each.get("name"), str)}
    return named if len(named) == len(items or ()) else None
