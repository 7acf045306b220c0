"""Turns an object's fault into a proposed fix, and waits for the result."""

from collections.abc import Hashable
from functools import partial
from typing import NamedTuple

from swcctl.diagnose.explain import Explanation
from swcctl.diagnose.roots import RootCause
from swcctl.drive.choosing import remedy_for
from swcctl.drive.outcomes import faults_of, recovery
from swcctl.drive.proposals import Proposal, proposed
from swcctl.drive.remedies import WORKLOADS, Refusal
from swcctl.model.pods import POD
from swcctl.session.session import Session

_LOOKS_AT_A_CONTAINER = 10
"""How many healthy checks in a row prove a container's fix.

Without a readiness probe, it is ready until it crashes.
"""


class Fix(NamedTuple):
    root: RootCause
    proposal: Proposal


async def fix_for(session: Session, explanation: Explanation, fault: Hashable = None) -> Fix:
    """The fix for `fault`, or else for the first fault that has a remedy. Raises the first Refusal."""
    evidence, refusals = explanation.examiner.evidence, []
    faults = faults_of(explanation)
    for root in [each for each in faults if each.fault == fault] or faults:
        try:
            return Fix(root, await proposed(session, evidence, partial(remedy_for, root, evidence)))
        except Refusal as refusal:
            refusals.append(refusal)
    raise refusals[0] if refusals else Refusal(f"nothing is known to be wrong with {explanation.obj.key}")


async def after(session: Session, explanation: Explanation, fix: Fix, seconds: float | None) -> Explanation:
    """Waits for what the fix does. A Pod or a ReplicaSet is replaced, so its workload is watched instead."""
    key, mended = explanation.obj.key, fix.root.finding
    if key.kind == POD or key.kind.resource == "replicasets.apps":
        key = [explanation.obj, *explanation.owners][-1].key

    def is_another(root: RootCause) -> bool:
        return (root.finding.code, root.finding.container) != (mended.code, mended.container)

    changed = fix.proposal.remedy.obj.key
    keys = [key, changed] if changed != key and changed.kind.resource in WORKLOADS else [key]
    looks = _LOOKS_AT_A_CONTAINER if mended.code.startswith(("container/", "probe/", "call/")) else 1
    return await recovery(session, keys, seconds, is_another, looks)
