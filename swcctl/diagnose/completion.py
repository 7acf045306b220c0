"""Gives each finding what its check left unsaid: a step, the change, evidence, history and its age."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from swcctl.diagnose import steps
from swcctl.diagnose.evidence import history
from swcctl.diagnose.evidence.changes import as_path, at
from swcctl.diagnose.evidence.events import Event, telling_warning
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.reader import settled_each
from swcctl.diagnose.evidence.suspects import read_pod
from swcctl.diagnose.findings import Change, Clue, Finding, Hop, State
from swcctl.diagnose.near_misses import with_near_miss
from swcctl.diagnose.roots import RootCause
from swcctl.diagnose.rules.pods import container_verdict
from swcctl.diagnose.rules.verdict import NO_STATUS
from swcctl.diagnose.wording import gist
from swcctl.model.conditions import stored_conditions
from swcctl.model.masking import masked
from swcctl.model.objects import SECRET, Object
from swcctl.model.pods import POD
from swcctl.model.times import parse_time
from swcctl.model.verdicts import Health

MOST_SEARCHED = 20
"""How many findings get a search for a near miss."""
_SUMMARIES = ("PodScheduled", "Ready", "Available")


async def completed(roots: Sequence[RootCause], evidence: Evidence) -> list[RootCause]:
    def complete(number: int) -> RootCause:
        root = _completed(roots[number], evidence)
        is_searched = root.chain[-1].state is State.ABSENT and number < MOST_SEARCHED
        return with_near_miss(root, evidence) if is_searched else root

    return await settled_each(evidence, complete, range(len(roots)))


def last_present(root: RootCause, evidence: Evidence) -> tuple[Hop, Object] | None:
    """The last object on the chain that exists. Its status and Events may explain an absent one."""
    held = ((hop, evidence.engine.cache.peek(hop.key)) for hop in reversed(root.chain))
    return next(((hop, obj) for hop, obj in held if obj), None)


def _completed(root: RootCause, evidence: Evidence) -> RootCause:
    root = replace(root, chain=_of_its_container(root, evidence))
    finding, present = root.finding, last_present(root, evidence)
    if present is None:
        return root
    hop, obj = present
    events = [
        each for each in evidence.events(obj) if each.about == root.key or root.key.name in each.message
    ]
    events = [each for each in events if each.container in ("", finding.container) or not finding.container]
    change, since = finding.change or _change(root, obj, evidence), finding.since or _since(hop, obj, events)
    event = _explaining(finding, events)
    clues = list(finding.evidence) or _own_words(root, change)
    if event and not any(each.source == "event" or gist(event.message) in each.text for each in clues):
        clues.append(event.clue)
    if not finding.is_passing and not any(each.source == "history" for each in clues):
        clues += _history(root, change, since, evidence)
    finding = replace(
        finding,
        message=masked(finding.message),
        steps=finding.steps or [steps.as_a_last_resort(hop.key, root.health, evidence)],
        change=change,
        evidence=[each._replace(text=masked(each.text)) for each in clues],
        since=since,
    )
    return replace(root, finding=finding, event=event, own_message=masked(root.own_message))


def _explaining(finding: Finding, events: Sequence[Event]) -> Event | None:
    """The Event that explains the finding, preferably one that its check quotes.

    Probe failures of a container that is down do not count.
    """
    quotes = [each.text for each in finding.evidence if each.source == "event"]
    quoted = (
        each
        for quote in quotes
        for each in reversed(events)
        if each.type == "Warning" and quote in each.message
    )
    if finding.code.startswith("probe/"):
        return next(quoted, None)
    is_down = finding.code.startswith(("container/", "image/"))
    return next(quoted, None) or telling_warning(
        [each for each in events if not is_down or each.reason != "Unhealthy"]
    )


def _history(
    root: RootCause, change: Change | None, since: datetime | None, evidence: Evidence
) -> list[Clue]:
    """The edit of the object at fault, or else the rollout, that came just before the fault."""
    peek = evidence.engine.cache.peek
    blamed = peek(change.key if change else root.key)
    if blamed and blamed.key.kind.group not in ("apps", "batch") and blamed.key.kind not in (POD, SECRET):
        fields = [change.path] if change else [("spec",), ("data",), ("metadata", "labels")]
        for edit in history.edits_of(blamed):
            if (path := next(filter(edit.holds, fields), None)) and history.is_just_before(
                edit.at, since, evidence
            ):
                return [history.edit_clue(evidence, blamed, edit, path, is_exact=False)]
        if blamed.key.kind.name == "Node":
            return []
    made = [
        obj
        for hop in root.chain[-2:]
        if hop.key.kind.name in ("Pod", "ReplicaSet") and (obj := peek(hop.key))
    ]
    rollout = history.recent_rollout(evidence, made[-1], since) if made else None
    if not rollout or not rollout.differences:
        return []
    field = change.path[2:] if change and change.path[:2] == ("spec", "template") else None
    its = [
        each for each in rollout.differences if field and each.path[: len(field)] == field[: len(each.path)]
    ]
    return [history.rollout_clue(evidence, rollout, its or rollout.differences)]


def _of_its_container(root: RootCause, evidence: Evidence) -> tuple[Hop, ...]:
    """The chain, with the Pod's verdict replaced by that of the finding's own container."""
    present, name = last_present(root, evidence), root.finding.container
    if not (name and present and present[1].key.kind == POD and present[0].verdict):
        return root.chain
    own = container_verdict(read_pod(present[1]), name)
    return tuple(hop._replace(verdict=own) if own and hop is present[0] else hop for hop in root.chain)


def _change(root: RootCause, obj: Object, evidence: Evidence) -> Change | None:
    """The reference to an absent object, or the field that a controller blames."""
    hop = root.chain[-1]
    is_named_by_it = hop.state in (State.ABSENT, State.UNSERVED) and root.chain[-2:][0].key == obj.key
    field = hop.via if is_named_by_it else root.finding.field if obj.key == hop.key else ""
    value = (
        at(obj.body(), as_path(field)) if "." in field and not field.startswith(("status", "data")) else None
    )
    if value is None or (not is_named_by_it and root.finding.code != "spec/rejected"):
        return None
    return evidence.change(obj, field, *(["name"] if is_named_by_it and isinstance(value, dict) else []))


def _own_words(root: RootCause, change: Change | None) -> list[Clue]:
    """The status of the deepest object that shows the fault, or else the field."""
    for hop in reversed(root.chain):
        if (verdict := hop.verdict) and verdict.health is not Health.READY and verdict.reason != NO_STATUS:
            return [Clue("status", hop.key, verdict.message)]
    if change:
        return [Clue("spec", change.key, f"{change.field} is {change.spelled_value}")]
    return [Clue("spec", root.chain[0].key, root.message)]


def _since(hop: Hop, obj: Object, events: Sequence[Event]) -> datetime | None:
    """When the fault began.

    A crashing Pod may turn Ready at each start, so its Events can reach further back.
    """
    if obj.deleting:
        return parse_time(obj.meta.deletion_timestamp)
    conditions, reason = stored_conditions(obj).values(), hop.verdict and hop.verdict.reason
    is_unready = hop.verdict and hop.verdict.health is not Health.READY
    telling = [each for each in conditions if is_unready and each.reason == reason]
    telling = telling or [each for each in conditions if each.type in _SUMMARIES and not each.holds]
    times = [parse_time(each.last_transition_time) for each in telling]
    # A Pod's warnings of before it was scheduled or started are of another fault.
    warned = [each for each in events if each.type == "Warning" and each.reason in ("BackOff", "Unhealthy")]
    latest = [each for each in events if each.type == "Warning"][-1:]
    return min(
        filter(None, [*times, *(each.first_at for each in warned or (() if any(times) else latest))]),
        default=None,
    )
