"""What accounts for a Pod that is not ready: its Node, or something that it needs in order to start."""

import re

from swcctl.diagnose import next_steps
from swcctl.diagnose.inquiry import Inquiry
from swcctl.diagnose.links.link import Link, Role
from swcctl.diagnose.node_causes import its_node, nodes_that_keep_it_off
from swcctl.diagnose.pod_faults import Stage, pod_fault
from swcctl.model.verdicts import Cause

_ABSENT_KEY = re.compile(r"couldn't find key (\S+) in (ConfigMap|Secret) [\w-]+/([\w.-]+)")


async def pod_causes(inquiry: Inquiry) -> list[Cause]:
    stage = pod_fault(inquiry.obj).stage
    return (
        its_node(inquiry)
        or (_absent_key(inquiry) if stage is Stage.STARTING else [])
        or await _unmet_needs(inquiry, stage)
        or await nodes_that_keep_it_off(inquiry)
    )


def _absent_key(inquiry: Inquiry) -> list[Cause]:
    if said := _ABSENT_KEY.search(inquiry.words):
        name, kind, holder = said.groups()
        for link in inquiry.links.found:
            if link.target and (link.key.kind.name, link.key.name) == (kind, holder):
                return [next_steps.absent_key_cause(link.key, name)]
    return []


async def _unmet_needs(inquiry: Inquiry, stage: Stage) -> list[Cause]:
    """If its status or its Events name some of them, only those."""
    every, named = list[Cause](), list[Cause]()
    for link in inquiry.links.having(Role.NEEDED, Role.TO_START, Role.CHILD):
        if _matters_at(stage, link, inquiry):
            found = await inquiry.fault_of(link)
            every += found
            named += found if inquiry.mentions(link.key.name) else []
    return named or every


def _matters_at(stage: Stage, link: Link, inquiry: Inquiry) -> bool:
    if link.key.kind.name.endswith("Claim"):
        waits_for_it = link.is_absent or bool(re.search("[Cc]laim|[Vv]olume", inquiry.words))
        return stage is Stage.STARTING or (stage is Stage.SCHEDULING and waits_for_it)
    if link.role is Role.TO_START:
        return stage is Stage.PULLING
    is_mounted = link.field != "spec.serviceAccountName" or inquiry.mentions("serviceaccount")
    return stage is Stage.STARTING and is_mounted
