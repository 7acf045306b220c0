"""Which of an object's links account for its health, for kinds that no loaded controller reconciles.

A broken link that accounts for the health is a *cause*. One that is needed, and does not, is a *warning*.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from swcctl.diagnose import next_steps
from swcctl.diagnose.events import Event
from swcctl.diagnose.finalizers import holding
from swcctl.diagnose.leftovers import is_idle, leftovers, order_of_making
from swcctl.diagnose.links.link import Link, Role, mappings_at, value_at
from swcctl.diagnose.links.name_fields import is_of_a_pod
from swcctl.diagnose.links.reader import LinkReader, Links
from swcctl.diagnose.links.references import is_built_in, mentioned
from swcctl.diagnose.pod_faults import Stage, has_finished, pod_fault
from swcctl.diagnose.rules.verdict import NO_STATUS
from swcctl.diagnose.services import SERVICE, service_faults
from swcctl.model.conditions import stored_conditions
from swcctl.model.keys import Key
from swcctl.model.objects import SECRET, Object
from swcctl.model.pods import POD
from swcctl.model.verdicts import Cause, Health, Verdict
from swcctl.runtime.reads import Read

_AILING = (Health.FAILED, Health.BLOCKED, Health.PROGRESSING, Health.SUSPENDED)
_WAITS_FOR_WHAT_IT_APPLIED = re.compile(
    r"time ?out|timed out|deadline|health|degraded|missing|not ?ready|unavailable|wait|progress",
    re.IGNORECASE,
)
_ABSENT_KEY = re.compile(r"couldn't find key (\S+) in (ConfigMap|Secret) [\w-]+/([\w.-]+)")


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
    return await _Surveyor(reader, links, verdict).survey()


class _Surveyor:
    def __init__(self, reader: LinkReader, links: Links, verdict: Verdict) -> None:
        self._reader, self._links, self._verdict = reader, links, verdict
        self._obj, self._kind = links.obj, links.obj.key.kind
        self._events: list[Event] = []
        self._leftovers: set[Key] = set()
        self._words = ""
        """All that its status and its latest Warning Events say."""

    async def survey(self) -> Survey:
        reader, links, verdict = self._reader, self._links, self._verdict
        await self._add_selected_pods()
        await reader.judge(link.target for link in links.found)
        children = [link.target for link in links.having(Role.CHILD) if link.target]
        self._leftovers = leftovers(self._obj, children, reader.verdicts)
        causes = [] if verdict.health is Health.READY else await self._causes()
        blamed = {cause.key for cause in causes}
        warnings = [each for each in await self._warnings() if each.key not in blamed - {self._obj.key}]
        verdict = replace(
            verdict, causes=tuple(causes), warnings=tuple(warnings), notes=(*verdict.notes, *links.notes)
        )
        return Survey(verdict, links.reads, self._events, self._leftovers)

    async def _add_selected_pods(self) -> None:
        """For a budget, and for a workload in a dump that lacks the objects between it and its Pods."""
        selector = value_at(self._links.body, "spec.selector")
        lacks_children = self._kind.group in ("apps", "batch") and not self._links.having(Role.CHILD)
        is_stuck = self._verdict.health is not Health.READY
        if isinstance(selector, dict) and (
            self._kind.name == "PodDisruptionBudget" or (lacks_children and is_stuck)
        ):
            await self._reader.select_pods(self._links, selector)

    # Causes

    async def _causes(self) -> list[Cause]:
        obj, verdict = self._obj, self._verdict
        self._events = await self._reader.events_of(obj)
        conditions = stored_conditions(obj).values()
        said = "\n".join([verdict.reason, verdict.message, *(each.message for each in conditions)])
        self._words = "\n".join([said, *(each.message for each in self._events if each.type == "Warning")])
        if obj.deleting:
            found = await holding(self._reader, self._links) + await self._mentioned(said) + self._node()
        elif verdict.causes or verdict.health is Health.SUSPENDED:
            found = []
        elif self._kind == POD:
            found = self._node() or await self._of_pod()
        else:
            found = [*self._children(), *await self._mentioned(said), *await self._needed(), *self._applied()]
            # An Event may be an hour old, and a template matters only once Pods can be made from it.
            found = found or await self._mentioned(self._words) or await self._needed(of_pods=True)
        if found or verdict.causes or verdict.reason == NO_STATUS:
            return found or list(verdict.causes)
        steps = await next_steps.for_own_fault(self._reader, self._links, verdict, self._words)
        return [Cause(obj.key, verdict.message, steps)]

    def _children(self) -> list[Cause]:
        ailing = [
            link.target
            for link in self._links.having(Role.CHILD, Role.SELECTED)
            if link.target and link.key not in self._leftovers and self._health(link) in _AILING
        ]
        ailing = [each for each in ailing if self._reader.verdicts[each.key].health is not Health.SUSPENDED]
        if self._kind.name != "Job":
            ailing = [
                each for each in ailing if each.key.kind != POD or not has_finished(each.body())
            ] or ailing
        # A rollout waits for its newest ReplicaSet, whatever state the old ones are in.
        sets = [link.target for link in self._links.having(Role.CHILD) if link.target]
        newest = max(
            (each for each in sets if each.key.kind.name == "ReplicaSet"), key=order_of_making, default=None
        )
        if newest in ailing and self._kind.name == "Deployment":
            ailing = [each for each in ailing if each is newest]
        return [Cause(each.key, "") for each in ailing]

    async def _needed(self, *, of_pods: bool = False) -> list[Cause]:
        causes = []
        for link in self._links.having(Role.NEEDED, Role.TO_START, Role.IF_MENTIONED):
            if is_of_a_pod(link.field) == of_pods and await self._accounts_for_it(link):
                causes += await self._fault_of(link, through_service=self._kind.name == "APIService")
        return causes

    async def _accounts_for_it(self, link: Link) -> bool:
        if self._mentions(link.key.name):
            return True
        if link.role is Role.IF_MENTIONED or "is forbidden" in self._words:
            return False
        if link.field == "spec.storageClassName" and value_at(self._links.body, "spec.volumeName"):
            return False
        # Where the status gives its own reason, the gaps of a partial dump must not overrule it.
        has_own_reason = not is_built_in(self._kind) and self._verdict.reason != NO_STATUS
        unmentioned = has_own_reason and link.key.kind.name.lower() not in self._words.lower()
        return not (link.is_absent and unmentioned and await self._reader.is_left_out(link.key.kind))

    def _applied(self) -> list[Cause]:
        """A build that fails is no fault of what was applied before."""
        applied = self._links.having(Role.APPLIED)
        broken = [link for link in applied if link.is_absent or self._health(link) in _AILING]
        named = [
            link for link in broken if self._mentions(link.key.name) and self._mentions(link.key.kind.name)
        ]
        if not _WAITS_FOR_WHAT_IT_APPLIED.search(f"{self._verdict.reason} {self._verdict.message}"):
            return []
        present = [link for link in broken if link.target and self._health(link) is not Health.SUSPENDED]
        absent = broken if "missing" in self._words.lower() else []
        return [
            _absent(link) if link.is_absent else Cause(link.key, "") for link in named or present or absent
        ]

    async def _mentioned(self, words: str) -> list[Cause]:
        causes = []
        for link in await self._reader.follow(self._links, list(mentioned(words))):
            await self._reader.judge([link.target])
            if link.key.kind.name != "ResourceQuota":
                causes += await self._fault_of(link, through_service=True)
            elif link.target:
                causes.append(next_steps.quota_cause(link.target, words))
        return causes

    async def _of_pod(self) -> list[Cause]:
        stage, faults = pod_fault(self._links.body).stage, []
        if absent_key := _ABSENT_KEY.search(self._words):
            name, kind, holder = absent_key.groups()
            for link in self._links.found:
                if (
                    link.target
                    and (link.key.kind.name, link.key.name) == (kind, holder)
                    and stage is Stage.STARTING
                ):
                    return [next_steps.absent_key_cause(link.key, name)]
        for link in self._links.having(Role.NEEDED, Role.TO_START, Role.CHILD):
            if link.key.kind.name.endswith("Claim"):
                waits_for_it = link.is_absent or re.search("[Cc]laim|[Vv]olume", self._words)
                matters = stage is Stage.STARTING or (stage is Stage.SCHEDULING and waits_for_it)
            elif link.role is Role.TO_START:
                matters = stage is Stage.PULLING
            else:
                is_mounted = link.field != "spec.serviceAccountName" or self._mentions("serviceaccount")
                matters = stage is Stage.STARTING and is_mounted
            if matters and (found := await self._fault_of(link)):
                faults.append((link, found))
        named = [found for link, found in faults if self._mentions(link.key.name)]
        return [cause for found in named or [found for _, found in faults] for cause in found]

    def _node(self) -> list[Cause]:
        """A Node that is down accounts for any Pod on it. One that is under pressure, for those it evicts."""
        for link in self._links.found:
            if link.field == "spec.nodeName" and link.target and self._kind == POD:
                ready, body = stored_conditions(link.target).get("Ready"), self._links.body
                is_down = ready and not ready.holds and not has_finished(body)
                evicts = pod_fault(body).stage is Stage.EVICTED and self._health(link) in _AILING[:3]
                return [Cause(link.key, "")] if is_down or evicts else []
        return []

    # Warnings

    async def _warnings(self) -> list[Cause]:
        found = await service_faults(self._reader, self._links) if self._kind == SERVICE else self._node()
        is_ready = self._verdict.health is Health.READY
        for link in self._links.having(Role.NEEDED, *((Role.APPLIED, Role.CHILD) if is_ready else ())):
            if link.key not in self._leftovers and self._health(link) is not Health.SUSPENDED:
                found += await self._fault_of(link, through_service=link.role is Role.NEEDED)
        return found

    # One link

    async def _fault_of(self, link: Link, *, through_service: bool = False) -> list[Cause]:
        """A Service says nothing of its Pods, so with `through_service` they are looked at too."""
        if link.is_absent:
            if not link.read.served and is_built_in(link.key.kind):
                return []  # kcp has no Pods, and no Services.
            if link.read not in self._links.reads:
                self._links.reads.append(link.read)
            producers = (
                await self._reader.producers_of(self._links, link.key) if link.key.kind == SECRET else []
            )
            await self._reader.judge(each.target for each in producers)
            return [Cause(each.key, "") for each in producers if self._health(each) in _AILING] or [
                _absent(link)
            ]
        if link.target and link.key.kind == SERVICE:
            ports = [port for _, port in mappings_at(link.target.body(), "spec.ports[]")]
            if (
                link.port
                and ports
                and not any(link.port in (each.get("port"), each.get("name")) for each in ports)
            ):
                return [next_steps.absent_port_cause(self._obj.key, link, ports)]
            if through_service and await service_faults(self._reader, Links(link.target, link.target.body())):
                return [Cause(link.key, "")]
        return [Cause(link.key, "")] if self._health(link) in _AILING else []

    def _health(self, link: Link) -> Health | None:
        return self._reader.verdicts[link.key].health if link.target else None

    def _mentions(self, name: str) -> bool:
        return re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-])", self._words) is not None


def _absent(link: Link) -> Cause:
    return Cause(link.key, f"{link.key.in_full} does not exist", next_steps.for_absent(link))
