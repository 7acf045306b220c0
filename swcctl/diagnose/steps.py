"""What to do about a finding. Each step is a command that mends the fault, or that tells something new."""

import json
from collections.abc import Iterable
from functools import reduce
from typing import Any

from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.json_patches import Write, assign
from swcctl.diagnose.evidence.leftovers import is_a_run
from swcctl.diagnose.evidence.suspects import BROKEN, Container
from swcctl.diagnose.findings import Assignment, Change
from swcctl.diagnose.links.references import owner_of
from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.model.pods import POD
from swcctl.model.verdicts import Advice, Edit, Health, Kubectl


def target(key: Key) -> str:
    """The object as kubectl takes it, with its group where another may have a kind of the same name."""
    is_unique = key.kind.group in ("", "apps", "batch")
    return str(key) if is_unique else f"{key.kind.name.lower()}.{key.kind.group}/{key.name}"


def kubectl(text: str, beside: Key, *argv: str) -> Advice:
    """A command in the namespace of `beside`."""
    return Advice(text, Kubectl(beside, argv))


def on_the_cluster(text: str, beside: Key, *argv: str) -> Advice:
    """A command that takes no namespace."""
    return kubectl(text, Key(POD, "", beside.workspace), *argv)


def edit(text: str, key: Key) -> Advice:
    return kubectl(text, key, "edit", target(key))


def mend(text: str, change: Change, evidence: Evidence) -> Advice:
    """A patch that sets the suggested value, where one would hold. Otherwise, as `alter`."""
    if by_hand := in_the_way(text, change, evidence, is_known=change.can_be_applied):
        return by_hand
    if any(isinstance(step, int) for path, _ in change.assignments for step in path):
        return json_patch(text, change.key, change.assignments, evidence)
    patch: dict[Any, Any] = {}
    for path, value in change.assignments:
        reduce(lambda holder, name: holder.setdefault(name, {}), path[:-1], patch)[path[-1]] = value
    return Advice(text, Edit(change.key, patch))


def in_the_way(text: str, change: Change, evidence: Evidence, *, is_known: bool = True) -> Advice | None:
    """What to do instead, if no patch would hold."""
    obj = evidence.get(change.key)
    if obj is None:
        return edit(text, change.key)
    if not is_known or change.made_by or not _takes_changes(obj):
        return alter(f"{text} in {change.made_by}" if change.made_by else text, evidence.source(obj))
    return None


def json_patch(text: str, key: Key, assignments: Iterable[Assignment], evidence: Evidence) -> Advice:
    obj = evidence.get(key)
    return writing(text, key, assign(obj.body(), assignments)) if obj else edit(text, key)


def writing(text: str, key: Key, writes: Iterable[Write]) -> Advice:
    written = json.dumps([each.operation for each in writes], separators=(",", ":"))
    return kubectl(text, key, "patch", target(key), "--type", "json", "-p", written)


def alter(text: str, source: Object) -> Advice:
    """Advice for a change to the spec of `source` that no one command makes."""
    key = source.key
    if _takes_changes(source):
        return edit(text, key)
    owner = owner_of(source)
    how = (
        f"Do so in whatever made {owner.kind.lower()}/{owner.name}"
        if owner
        else f"That takes a new {key.kind.name}, which you can make from this one's manifest"
    )
    return kubectl(f"{text}. {how}", key, "get", target(key), "-o", "yaml")


def _takes_changes(obj: Object) -> bool:
    """Whether editing the object helps. For a Pod, a ReplicaSet or a run, it is refused or has no effect."""
    return obj.key.kind != POD and obj.key.kind.resource != "replicasets.apps" and not is_a_run(obj)


def read_log(text: str, container: Container, *, previous: bool = False) -> Advice:
    key = container.pod.key
    return kubectl(text, key, "logs", key.name, "-c", container.name, *(["--previous"] if previous else []))


def roll_back(text: str, pod: Object, evidence: Evidence) -> list[Advice]:
    """Advice to roll back, if the Pod is of its workload's latest revision and there is an earlier one."""
    revisions, key = evidence.revisions(pod), evidence.source(pod).key
    if not revisions.earlier or revisions.later or key.kind.group != "apps":
        return []
    return [kubectl(text, key, "rollout", "undo", target(key))]


def as_a_last_resort(key: Key, health: Health, evidence: Evidence) -> Advice:
    if health not in BROKEN:
        return kubectl("Follow what its controller does next", key, "events", "--for", target(key), "--watch")
    text, obj = "If the message names a mistake in its spec, correct it", evidence.engine.cache.peek(key)
    if obj is None or evidence.engine.shape_of(key.kind):
        return edit(text, key)
    source = evidence.source(obj)
    return alter(text if source is obj else f"{text} in {source.key}", source)
