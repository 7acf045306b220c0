"""Owners that are unhealthy because of the objects that they create, select or apply."""

import re
from collections.abc import Sequence

from swcctl.diagnose.check import Leads, Weight, When, check
from swcctl.diagnose.checks.references import fault_of
from swcctl.diagnose.evidence import pods
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.leftovers import order_of_making
from swcctl.diagnose.evidence.superseded import without_superseded
from swcctl.diagnose.evidence.suspects import (
    NOT_READY,
    UNHEALTHY,
    Suspect,
    has_finished,
    mentions,
    remembered,
)
from swcctl.diagnose.findings import Follow
from swcctl.diagnose.links.link import CHILD_FIELD, Role
from swcctl.diagnose.links.references import may_have_links
from swcctl.model.built_in import built_in
from swcctl.model.kinds import Kind
from swcctl.model.objects import Object
from swcctl.model.pods import POD
from swcctl.model.verdicts import Health

_WORKLOADS = tuple(
    map(built_in, ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "ReplicationController"))
)
_WAITS_FOR_WHAT_IT_APPLIED = re.compile(
    r"time ?out|timed out|deadline|health|degraded|missing|not ?ready|unavailable|wait|progress",
    re.IGNORECASE,
)


@check(when=When.RUNNING)
def its_children_are_unhealthy(suspect: Suspect, evidence: Evidence) -> Leads:
    kind = suspect.key.kind
    if kind == POD or not may_have_links(kind):
        return
    unhealthy = _unhealthy(_present(suspect, evidence), kind, evidence)
    if kind.name == "Deployment":
        # A rollout waits for its newest ReplicaSet, whatever state the old ones are in.
        newest = max(evidence.children(suspect.obj), key=order_of_making, default=None)
        unhealthy = [each for each in unhealthy if each is newest] or unhealthy
    if unhealthy:
        yield Follow(unhealthy, CHILD_FIELD, accounts=not suspect.is_ready)


@check(on=_WORKLOADS, when=When.RUNNING, weight=Weight.HINT)
def its_pods_are_ready_for_now(workload: Suspect, evidence: Evidence) -> Leads:
    # A Pod that is killed again and again may be ready most of the time.
    ready = [each for each in _present(workload, evidence) if evidence.health(each).health is Health.READY]
    if running := [each for each in ready if evidence.health(each).reason != "ScaledToZero"]:
        yield Follow(running, CHILD_FIELD)


@check()
def its_pods_are_unhealthy(suspect: Suspect, evidence: Evidence) -> Leads:
    # For a budget, and for a workload in a dump that lacks the objects between it and its Pods.
    if selection := evidence.links(suspect).selection:
        yield Follow(_unhealthy_among(evidence, selection, suspect.key.kind), "spec.selector")


@check("reference/absent", when=When.RUNNING)
def what_it_applied_is_broken(suspect: Suspect, evidence: Evidence) -> Leads:
    verdict = suspect.verdict
    if not suspect.key.kind.group.endswith(("fluxcd.io", "argoproj.io")):
        return
    # A build that fails is no fault of what was applied before.
    if not (suspect.is_ready or _WAITS_FOR_WHAT_IT_APPLIED.search(f"{verdict.reason} {verdict.message}")):
        return
    applied, words = evidence.links(suspect).having(Role.APPLIED), evidence.words(suspect)
    healths = {each.key: evidence.health(each.target).health for each in applied if each.target}
    broken = [each for each in applied if each.is_absent or healths.get(each.key) in NOT_READY]
    if not suspect.is_ready:
        named = [
            each for each in broken if mentions(words, each.key.name) and mentions(words, each.key.kind.name)
        ]
        present = [each for each in broken if healths.get(each.key) in UNHEALTHY]
        broken = named or present or (broken if "missing" in words.lower() else [])
    for link in broken:
        yield from fault_of(link, suspect, evidence, accounts=not suspect.is_ready)


def _present(suspect: Suspect, evidence: Evidence) -> list[Object]:
    history = evidence.leftovers(suspect.obj)
    return [each for each in evidence.children(suspect.obj) if each.key not in history]


@remembered
def _unhealthy_among(evidence: Evidence, selection: pods.Selection, selecting: Kind) -> Sequence[Object]:
    unhealthy = _unhealthy(pods.listed(evidence, selection).objects, selecting, evidence)
    return without_superseded(evidence, unhealthy)


def _unhealthy(objects: Sequence[Object], owner: Kind, evidence: Evidence) -> list[Object]:
    unhealthy = [each for each in objects if evidence.health(each).health in UNHEALTHY]
    if owner.name == "Job":
        return unhealthy
    return [each for each in unhealthy if each.key.kind != POD or not has_finished(each)] or unhealthy
