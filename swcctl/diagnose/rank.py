"""Groups the root causes of many objects, and puts first what a person on call should read first."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from swcctl.diagnose.completion import completed
from swcctl.diagnose.evidence.backends import SERVICE
from swcctl.diagnose.evidence.call_faults import CALLS
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.links.link import value_at
from swcctl.diagnose.roots import RootCause, merged
from swcctl.model.keys import Key
from swcctl.model.verdicts import SEVERITY, Health

_AGES = (timedelta(days=1), timedelta(days=30))
_READY_PODS = {"Deployment": "availableReplicas", "StatefulSet": "readyReplicas", "DaemonSet": "numberReady"}
_SYMPTOMS = ("probe/failing", "status/reported")
_RUNS = ("Job", "CronJob")
_GUARDS = ("PodDisruptionBudget", "HorizontalPodAutoscaler")
_CALLED_THROUGH = ("Ingress", "HTTPRoute", "GRPCRoute", "APIService")


class Problem(NamedTuple):
    root: RootCause
    """The root cause, with the longest chain that leads to it."""
    affected: list[Key]
    """The affected objects, the farthest from the cause first, since that is the one that people know."""
    needed_by: list[Key]
    """Other objects that need it, and whose health it does not account for."""

    def is_minor(self) -> bool:
        """Whether this is only a suspended or unknown object that affects nothing else."""
        return self.root.health in (Health.SUSPENDED, Health.UNKNOWN) and [
            *self.affected,
            *self.needed_by,
        ] == [self.root.key]


class _Urgency(NamedTuple):
    """A sort key: the smallest is shown first."""

    is_no_outage: bool
    is_out_of_reach: bool
    """No Service, and no other workload, leads to it."""
    age: int
    has_no_known_caller: bool
    is_inferred: bool


async def ranked(
    causes: Iterable[RootCause], warnings: Iterable[RootCause], evidence: Evidence
) -> tuple[list[Problem], list[Problem]]:
    """The causes and the warnings, one Problem for each fault. A cause explains some object's health.

    Causes are read first, so an outage that no status shows joins them rather than stand behind a lesser one.
    """
    accounting, others = _by_fault(causes), _by_fault(warnings)
    problems = []
    for fault, group in accounting.items():
        affected = _starts(group)
        needed_by = _starts(others.pop(fault, ())).keys() - affected
        problems.append(
            Problem(merged(group)[0], list(affected), sorted(needed_by, key=lambda key: key.order))
        )
    count = len(problems)
    problems += [Problem(merged(group)[0], list(_starts(group)), []) for group in others.values()]
    problems[:count], problems[count:] = (
        sorted(each, key=_by_reach) for each in (problems[:count], problems[count:])
    )
    roots = await completed([each.root for each in problems], evidence)
    problems = [each._replace(root=root) for each, root in zip(problems, roots, strict=True)]
    now = await evidence.settled(evidence.now) if problems[1:] else None
    urgency = {each.root: _urgency(each, now, evidence) for each in problems}
    shown, hidden = (
        sorted(some, key=lambda each: urgency[each.root]) for some in (problems[:count], problems[count:])
    )
    first = next((urgency[each.root] for each in shown if not each.is_minor()), None)
    ahead = {each.root for each in hidden if first and _outranks(each.root, urgency[each.root], first)}
    return (
        [*(each for each in hidden if each.root in ahead), *shown],
        [each for each in hidden if each.root not in ahead],
    )


def in_order(roots: Sequence[RootCause]) -> list[RootCause]:
    """Sort the root causes of one object."""
    return sorted(
        roots,
        key=lambda root: (
            root.health is Health.PROGRESSING,
            root.finding.certainty != "certain",
            root.finding.code in _SYMPTOMS,
        ),
    )


def _by_fault(roots: Iterable[RootCause]) -> dict[Hashable, list[RootCause]]:
    """Group root causes by fault. An object's own message and a controller's quote of it are one fault."""
    groups, faults = defaultdict[Hashable, list[RootCause]](list), dict[tuple[Key, str], Hashable]()
    for root in sorted(roots, key=lambda root: (-len(root.chain), root.chain[0].key.order)):
        fault = faults.setdefault((root.key, root.message), root.fault)
        groups[fault].append(root if fault == root.fault else replace(root, fault=fault))
    return groups


def _starts(roots: Iterable[RootCause]) -> dict[Key, None]:
    return dict.fromkeys(root.chain[0].key for root in roots)


def _by_reach(problem: Problem) -> tuple[object, ...]:
    root = problem.root
    return -len(problem.affected), root.finding.code in _SYMPTOMS, SEVERITY[root.health], root.key.order


def _urgency(problem: Problem, now: datetime | None, evidence: Evidence) -> _Urgency:
    root, keys = problem.root, [*problem.affected, *problem.needed_by]
    since, workloads = root.finding.since, [key for key in keys if _is_a_workload(key)]
    age = sum(now - since > each for each in _AGES) if now and since else 0
    has_callers = any(key.kind.name in _CALLED_THROUGH for key in keys) or any(
        hop.via.startswith(CALLS) for each in root.with_group() for hop in each.chain
    )
    is_in_reach = has_callers or len(workloads) > 1 or any(key.kind.name == "Service" for key in keys)
    # What has been down for months, and has no caller, is missed by nobody.
    is_missed = has_callers or age < len(_AGES)
    is_an_outage = is_missed and _is_an_outage(root, keys, has_callers, evidence)
    is_inferred = root.finding.certainty != "certain"
    return _Urgency(not is_an_outage, not is_in_reach, age, not has_callers, is_inferred)


def _is_an_outage(root: RootCause, keys: Sequence[Key], has_callers: bool, evidence: Evidence) -> bool:
    finding, workloads = root.finding, [key for key in keys if _is_a_workload(key)]
    # A Pod that is ready only between two restarts serves no more than it does at any other moment.
    flapping = len(root.similar) + 1 if _is_between_restarts(root) else 0
    if any(_ready_pods(key, evidence) <= flapping for key in workloads):
        return True
    if _cuts_off_calls(root):
        # A selector that resembles no Pod's labels is usually left over from an uninstall.
        is_left = finding.code == "service/no-pods" and not (finding.change and finding.change.suggested)
        return has_callers or not is_left
    return not (workloads or root.key.kind.name in _GUARDS or any(key.kind.name in _RUNS for key in keys))


def _outranks(warning: RootCause, own: _Urgency, cause: _Urgency) -> bool:
    """Whether a warning is more urgent than a cause. One that is older than the cause never is."""
    if (
        own.is_no_outage
        or own.age > cause.age
        or not (_cuts_off_calls(warning) or _is_between_restarts(warning))
    ):
        return False
    has_impact = not own.has_no_known_caller or warning.finding.since is not None
    return (has_impact and cause.is_no_outage) or (cause.age > own.age and (has_impact or cause.is_no_outage))


def _cuts_off_calls(root: RootCause) -> bool:
    """Whether the fault stops calls.

    One that fails only in a rollout's new Pods leaves the old ones serving.
    """
    return root.key.kind == SERVICE or (root.finding.code.startswith("call/") and not root.is_unhealthy)


def _is_between_restarts(root: RootCause) -> bool:
    return root.finding.reason == "Restarting"


def _is_a_workload(key: Key) -> bool:
    return key.kind.group == "apps" and key.kind.name in _READY_PODS


def _ready_pods(workload: Key, evidence: Evidence) -> int:
    obj = evidence.engine.cache.peek(workload)
    count = value_at(obj.status(), _READY_PODS[workload.kind.name]) if obj else None
    return count if isinstance(count, int) else 0
