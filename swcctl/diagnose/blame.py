"""Which of an object's links account for its health, for kinds that no loaded controller reconciles.

A broken link that accounts for the health is a *cause*. One that is needed, and does not, is a *warning*.
What is particular to Pods, Nodes, claims, Services and deletions is in the modules beside this one.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from swcctl.diagnose import claims, next_steps
from swcctl.diagnose.events import Event
from swcctl.diagnose.finalizers import holding
from swcctl.diagnose.inquiry import BROKEN, NOT_READY, UNWELL, Inquiry
from swcctl.diagnose.leftovers import is_idle, leftovers, order_of_making
from swcctl.diagnose.links.link import Link, Role, value_at
from swcctl.diagnose.links.name_fields import is_of_a_pod
from swcctl.diagnose.links.reader import LinkReader, Links
from swcctl.diagnose.links.references import is_built_in, mentioned
from swcctl.diagnose.node_causes import NODE, its_node, network_plugin
from swcctl.diagnose.pod_causes import pod_causes
from swcctl.diagnose.pod_faults import has_finished, pod_fault
from swcctl.diagnose.pod_steps import steps_for_pod
from swcctl.diagnose.restarts import restart_warnings
from swcctl.diagnose.rules.verdict import NO_STATUS
from swcctl.diagnose.services import SERVICE, service_faults
from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.model.pods import POD
from swcctl.model.verdicts import Cause, Health, Verdict
from swcctl.runtime.reads import Read

_WAITS_FOR_WHAT_IT_APPLIED = re.compile(
    r"time ?out|timed out|deadline|health|degraded|missing|not ?ready|unavailable|wait|progress",
    re.IGNORECASE,
)


class Survey(NamedTuple):
    verdict: Verdict
    """With its causes and warnings."""
    reads: list[Read]
    events: Sequence[Event] = ()
    leftovers: Collection[Key] = ()
    """Its children that are history."""


async def survey(reader: LinkReader, obj: Object) -> Survey:
    await reader.judge([obj])
    verdict = reader.verdicts[obj.key]
    links = await reader.links_of(obj, idle=is_idle(obj, verdict))
    if reader.engine.shape_of(obj.key.kind):
        # A controller knows what this kind's references mean, and convention may not hold for them.
        return Survey(verdict, links.reads)
    is_ready = verdict.health is Health.READY
    await _add_selected_pods(reader, links, is_ready=is_ready)
    await reader.judge(link.target for link in links.found)
    history = leftovers(obj, _targets(links.having(Role.CHILD)), reader.verdicts)
    inquiry = Inquiry(reader, links, verdict, () if is_ready else await reader.events_of(obj))
    causes = [] if is_ready else await _causes(inquiry, history)
    blamed = {cause.key for cause in causes} - {obj.key}
    warnings = [each for each in await _warnings(inquiry, history) if each.key not in blamed]
    notes = (*verdict.notes, *links.notes)
    verdict = replace(verdict, causes=tuple(causes), warnings=tuple(warnings), notes=notes)
    return Survey(verdict, links.reads, inquiry.events, history)


async def _add_selected_pods(reader: LinkReader, links: Links, *, is_ready: bool) -> None:
    """For a budget, and for a workload in a dump that lacks the objects between it and its Pods."""
    kind, selector = links.obj.key.kind, value_at(links.body, "spec.selector")
    lacks_children = kind.group in ("apps", "batch") and not links.having(Role.CHILD)
    if isinstance(selector, dict) and (
        kind.name == "PodDisruptionBudget" or (lacks_children and not is_ready)
    ):
        await reader.select_pods(links, selector)


async def _causes(inquiry: Inquiry, history: Collection[Key]) -> list[Cause]:
    verdict = inquiry.verdict
    if inquiry.obj.deleting:
        found = await holding(inquiry.reader, inquiry.links)
        found += await _named_in(inquiry.status_words, inquiry) + its_node(inquiry)
    elif verdict.causes or verdict.health is Health.SUSPENDED:
        found = []
    else:
        found = await _other_objects(inquiry, history)
    if found or verdict.causes or verdict.reason == NO_STATUS:
        return found or list(verdict.causes)
    return [await _own_fault(inquiry)]


async def _other_objects(inquiry: Inquiry, history: Collection[Key]) -> list[Cause]:
    kind = inquiry.obj.key.kind
    if kind == POD:
        return await pod_causes(inquiry)
    if kind == NODE:
        return await network_plugin(inquiry)
    if kind == claims.CLAIM and (awaited := await claims.awaited_pods(inquiry)):
        return awaited
    found = [
        *_unwell_children(inquiry, history),
        *await _named_in(inquiry.status_words, inquiry),
        *await _unmet_needs(inquiry),
        *_broken_among_applied(inquiry),
    ]
    # An Event may be an hour old, and a template matters only once Pods can be made from it.
    return found or await _named_in(inquiry.words, inquiry) or await _unmet_needs(inquiry, of_pods=True)


async def _own_fault(inquiry: Inquiry) -> Cause:
    reader, links, verdict, key = inquiry.reader, inquiry.links, inquiry.verdict, inquiry.obj.key
    if key.kind == claims.CLAIM:
        return claims.own_fault(inquiry)
    if key.kind == POD:
        steps = await steps_for_pod(reader, links, pod_fault(inquiry.obj), inquiry.words)
    else:
        steps = await next_steps.for_own_fault(reader, links, verdict, inquiry.words)
    return Cause(key, verdict.message, steps)


def _unwell_children(inquiry: Inquiry, history: Collection[Key]) -> list[Cause]:
    links, kind = inquiry.links, inquiry.obj.key.kind
    present = [link for link in links.having(Role.CHILD, Role.SELECTED) if link.key not in history]
    unwell = _targets([link for link in present if inquiry.health_of(link) in UNWELL])
    if kind.name != "Job":
        unwell = [each for each in unwell if each.key.kind != POD or not has_finished(each.body())] or unwell
    if kind.name == "Deployment":
        # A rollout waits for its newest ReplicaSet, whatever state the old ones are in.
        newest = max(_targets(links.having(Role.CHILD)), key=order_of_making, default=None)
        unwell = [each for each in unwell if each is newest] or unwell
    return [Cause(each.key, "") for each in unwell]


async def _unmet_needs(inquiry: Inquiry, *, of_pods: bool = False) -> list[Cause]:
    """With `of_pods`, those of its Pod template in place of its own."""
    causes, is_api = [], inquiry.obj.key.kind.name == "APIService"
    for link in inquiry.links.having(Role.NEEDED, Role.TO_START, Role.IF_MENTIONED):
        if is_of_a_pod(link.field) == of_pods and await _could_account_for_it(inquiry, link):
            causes += await inquiry.fault_of(link, through_service=is_api) or await _behind(inquiry, link)
    return causes


async def _could_account_for_it(inquiry: Inquiry, link: Link) -> bool:
    if inquiry.mentions(link.key.name):
        return True
    if link.role is Role.IF_MENTIONED or "is forbidden" in inquiry.words:
        return False
    if link.field == "spec.storageClassName" and value_at(inquiry.links.body, "spec.volumeName"):
        return False
    # Where the status gives its own reason, the gaps of a partial dump must not overrule it.
    has_own_reason = not is_built_in(inquiry.obj.key.kind) and inquiry.verdict.reason != NO_STATUS
    unmentioned = has_own_reason and link.key.kind.name.lower() not in inquiry.words.lower()
    return not (link.is_absent and unmentioned and await inquiry.reader.is_left_out(link.key.kind))


async def _behind(inquiry: Inquiry, link: Link) -> list[Cause]:
    """An object that only holds settings, such as a ProviderConfig, cannot report that its Secret is gone."""
    reader = inquiry.reader
    if not link.target or is_built_in(link.key.kind) or reader.verdicts[link.key].reason != "Exists":
        return []
    its_links = await reader.links_of(link.target)
    needs = its_links.having(Role.NEEDED)
    await reader.judge(need.target for need in needs)
    for need in needs:
        is_unmet = need.is_absent or (need.key != inquiry.obj.key and inquiry.health_of(need) in BROKEN)
        if is_unmet and await _could_account_for_it(inquiry, need):
            return [Cause(link.key, "")]
    inquiry.links.checked(its_links.reads)
    return []


def _broken_among_applied(inquiry: Inquiry) -> list[Cause]:
    """A build that fails is no fault of what was applied before."""
    if not _WAITS_FOR_WHAT_IT_APPLIED.search(f"{inquiry.verdict.reason} {inquiry.verdict.message}"):
        return []
    applied = inquiry.links.having(Role.APPLIED)
    broken = [link for link in applied if link.is_absent or inquiry.health_of(link) in NOT_READY]
    named = [
        link for link in broken if inquiry.mentions(link.key.name) and inquiry.mentions(link.key.kind.name)
    ]
    present = [link for link in broken if inquiry.health_of(link) in UNWELL]
    absent = broken if "missing" in inquiry.words.lower() else []
    return [
        next_steps.absent_cause(link) if link.is_absent else Cause(link.key, "")
        for link in named or present or absent
    ]


async def _named_in(words: str, inquiry: Inquiry) -> list[Cause]:
    """The quota, webhook or aggregated API that an error from the API server names."""
    causes, reader = [], inquiry.reader
    for link in await reader.follow(inquiry.links, list(mentioned(words))):
        await reader.judge([link.target])
        if link.key.kind.name != "ResourceQuota":
            causes += await inquiry.fault_of(link, through_service=True)
        elif link.target or reader.engine.environment.from_files:
            # A quota that has refused something exists, whether or not a dump holds it.
            causes.append(next_steps.quota_cause(link.key, words))
    return causes


async def _warnings(inquiry: Inquiry, history: Collection[Key]) -> list[Cause]:
    links, is_service = inquiry.links, inquiry.obj.key.kind == SERVICE
    found = await service_faults(inquiry.reader, links) if is_service else its_node(inquiry)
    for link in links.having(Role.NEEDED, *((Role.APPLIED, Role.CHILD) if inquiry.is_ready else ())):
        if link.key not in history and inquiry.health_of(link) is not Health.SUSPENDED:
            found += await inquiry.fault_of(link, through_service=link.role is Role.NEEDED)
    return found + (await restart_warnings(inquiry) if inquiry.is_ready else [])


def _targets(links: Sequence[Link]) -> list[Object]:
    return [link.target for link in links if link.target]
