"""Which findings of a triage are copies of one fault, across owners, namespaces and Nodes."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from datetime import timedelta

from swcctl.diagnose.evidence.events import telling_warning
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.leftovers import is_a_run, series_name
from swcctl.diagnose.evidence.reader import settled_each
from swcctl.diagnose.evidence.suspects import has_finished, mentions
from swcctl.diagnose.findings import State
from swcctl.diagnose.links.link import mappings_at, text_at
from swcctl.diagnose.links.name_fields import TEMPLATE_KINDS
from swcctl.diagnose.links.references import owner_of
from swcctl.diagnose.roots import RootCause
from swcctl.model.conditions import stored_conditions
from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.model.pods import POD
from swcctl.model.times import parse_time
from swcctl.model.verdicts import Health

LONG_AGO = timedelta(days=7)


async def with_shared_faults(roots: Sequence[RootCause], evidence: Evidence) -> list[RootCause]:
    """The same root causes, with the copies of one fault given the same `fault`."""
    first = {root.fault: root for root in reversed(roots)}
    found = await settled_each(evidence, lambda root: _shared_fault(root, evidence), list(first.values()))
    shared = dict(zip(first, found, strict=True))
    return [replace(root, fault=shared[root.fault]) for root in roots]


def _shared_fault(root: RootCause, evidence: Evidence) -> Hashable:
    """A key that the copies of a fault share. A check's own `same_as` takes precedence."""
    key, finding = root.key, root.finding
    obj = evidence.engine.cache.peek(key)
    if finding.same_as is not None or key.kind in evidence.engine.status_writers:
        return root.fault
    if root.chain[-1].state is State.CYCLE or root.health in (Health.SUSPENDED, Health.UNKNOWN):
        return root.fault
    if obj and _failed_long_ago(obj, evidence):
        return key.workspace, LONG_AGO
    change = finding.change and (finding.change.field, finding.change.spelled_value)
    said = finding.code, finding.container, finding.field, _without_its_names(finding.message, key), change
    return key.workspace, key.kind, said, _similarity_key(root, obj, evidence)


def _similarity_key(root: RootCause, obj: Object | None, evidence: Evidence) -> Hashable:
    """A key for similar findings.

    Workloads must also run the same program, since two may fail in the same words.
    """
    finding, name = root.finding, root.key.name
    if obj and (obj.key.kind == POD or obj.key.kind.name in TEMPLATE_KINDS):
        return _program(obj, finding.container)
    # A fault in an object's own field is never a copy. One finalizer, though, may hold many objects.
    is_its_own = (finding.change or finding.field) and mentions(finding.message, name)
    if obj is None or (is_its_own and not obj.deleting):
        return name
    warning = telling_warning(evidence.events(obj))
    return root.reason, warning and warning.reason


def _program(obj: Object, container: str) -> Hashable:
    body = obj.body()
    containers = (
        *mappings_at(body, "spec.containers[]"),
        *mappings_at(body, "spec.template.spec.containers[]"),
    )
    return series_name(obj), tuple(
        text_at(each, "image") for _, each in containers if container in ("", each.get("name"))
    )


def _without_its_names(message: str, key: Key) -> str:
    names = "|".join(map(re.escape, filter(None, (key.name, key.namespace))))
    return re.sub(rf"(?<![\w.-])({names})(?![\w-])", "", message)


def _failed_long_ago(obj: Object, evidence: Evidence) -> bool:
    """Whether this is a run that failed long ago. A schedule's latest run still counts, however old."""
    if not (has_finished(obj) if obj.key.kind == POD else is_a_run(obj)):
        return False
    run = [obj, *evidence.owners(obj)][-1]
    if evidence.health(run).health is not Health.FAILED or not (run.key.kind == POD or is_a_run(run)):
        return False
    if (owner := owner_of(run)) and owner.kind == "CronJob":
        return False
    times = (parse_time(each.last_transition_time) for each in stored_conditions(run).values())
    ended, now = max(filter(None, times), default=None), evidence.now()
    return bool(ended and now and now - ended > LONG_AGO)
