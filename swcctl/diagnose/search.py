"""Follows what the checks say from object to object, down to the deepest ones at fault.

What lies below an object is worked out once, so a triage takes time in step with the number of objects.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from swcctl.diagnose import steps
from swcctl.diagnose.check import described
from swcctl.diagnose.evidence.call_faults import CALLS, FollowCall
from swcctl.diagnose.evidence.suspects import BROKEN
from swcctl.diagnose.examine import Examined, Examiner, Lead
from swcctl.diagnose.findings import Finding, Follow, Hop, State
from swcctl.diagnose.links.references import owner_of
from swcctl.diagnose.roots import RootCause, merged
from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.model.pods import POD
from swcctl.model.verdicts import Health

MAX_DEPTH = 32
_CYCLE = described("reference/cycle", "Objects of one kind wait for each other.")


class Outcome(NamedTuple):
    """What was found below one object. Each chain starts at it."""

    causes: Sequence[RootCause]
    """The root causes that explain its health. A ready object has none."""
    warnings: Sequence[RootCause]
    """What is broken although its health does not show it."""
    leads: Sequence[Finding | Follow]
    """The leads that led to a root cause."""


_NOTHING = Outcome((), (), ())


class Search:
    def __init__(self, examiner: Examiner) -> None:
        self.examiner = examiner
        self._outcomes: dict[Key, Outcome] = {}
        self._followed: dict[tuple[int, str], tuple[Sequence[Object], list[RootCause]]] = {}
        self._path: dict[Key, str] = {}
        """The objects above the present one, each with the field that led to it."""
        self._cuts = 0
        """How often the path has cut the search short. What is found meanwhile holds for that path alone."""
        self._on_this_path: dict[Key, Outcome] = {}

    async def below(self, obj: Object, via: str = "") -> Outcome:
        key = obj.key
        if key in self._outcomes:
            return self._outcomes[key]
        if key in self._on_this_path:
            self._cuts += 1
            return self._on_this_path[key]
        if key not in self.examiner.examined:
            await self.examiner.examine([obj])
        cuts, self._path[key] = self._cuts, via
        try:
            outcome = await self._outcome(self.examiner.examined[key])
        finally:
            del self._path[key]
        (self._outcomes if self._cuts == cuts else self._on_this_path)[key] = outcome
        if not self._path:
            self._on_this_path.clear()
        return outcome

    def has_roots(self, obj: Object) -> bool:
        """Whether there may be a root cause below the object.

        False only if it is known that there is none.
        """
        outcome = self._outcomes.get(obj.key)
        return outcome is None or bool(outcome.causes or outcome.warnings)

    async def _outcome(self, examined: Examined) -> Outcome:
        if not examined.leads:
            return _NOTHING
        used: list[Finding | Follow] = []
        accounting = await self._heaviest(
            examined, [each for each in examined.leads if each.answer.accounts], used
        )
        others = []
        for lead in (each.answer for each in examined.leads if not each.answer.accounts):
            found = await self._roots(examined, lead)
            found = found if examined.reconciled else list(filter(_is_worth_a_warning, found))
            others += found
            used += [lead] if found else []
        if not examined.reconciled and any(root.health in BROKEN for root in accounting):
            # An object that is only starting is no cause when another is broken.
            accounting = [
                root for root in accounting if root.health is not Health.PROGRESSING or root.finding.field
            ]
        accounting = merged([root for root in accounting if not root.finding.is_passing] or accounting)
        if examined.verdict.health is Health.READY:
            return Outcome((), merged([*filter(_is_worth_a_warning, accounting), *others]), used)
        known = {root.fault for root in accounting}
        return Outcome(accounting, merged(root for root in others if root.fault not in known), used)

    async def _heaviest(
        self, examined: Examined, leads: list[Lead], used: list[Finding | Follow]
    ) -> list[RootCause]:
        """The roots of the heaviest leads that have any, for each container and for the whole object."""
        roots, explained = [], set[str]()
        for _, group in groupby(sorted(leads, key=lambda lead: -lead.weight), key=lambda lead: lead.weight):
            before = set(explained)
            for answer in (lead.answer for lead in group):
                is_hidden = before and (not answer.container or not before.isdisjoint(("", answer.container)))
                if not is_hidden and (found := await self._roots(examined, answer)):
                    roots += found
                    explained.add(answer.container)
                    used.append(answer)
        return roots

    async def _roots(self, examined: Examined, answer: Finding | Follow) -> list[RootCause]:
        own = Hop(examined.obj.key, verdict=examined.verdict)
        if isinstance(answer, Follow):
            found = await self._follow(answer)
            if isinstance(answer, FollowCall) and answer.clues:
                found = [root.with_caller_evidence(answer.clues) for root in found]
            return [replace(root, chain=(own, *answer.through, *root.chain)) for root in found]
        chain = (
            (own,)
            if answer.key == own.key and not answer.via
            else (own, *answer.through, Hop(answer.key, answer.via, answer.state))
        )
        return [RootCause(chain, answer, _fault(answer, examined.obj))]

    async def _follow(self, follow: Follow) -> list[RootCause]:
        """The root causes below the followed objects, with chains that start at those objects."""
        objects, cuts = follow.objects, self._cuts
        if (shared := self._followed.get((id(objects), follow.via))) is not None:
            return shared[1]
        await self.examiner.examine(objects)
        roots = merged([root for obj in objects for root in await self._follow_one(obj, follow)])
        if objects[1:2] and self._cuts == cuts:
            self._followed[id(objects), follow.via] = objects, roots
        return roots

    async def _follow_one(self, obj: Object, follow: Follow) -> list[RootCause]:
        key, blame = obj.key, follow.blame
        if key in self._path or len(self._path) > MAX_DEPTH:
            self._cuts += 1
            if key in self._path:
                return self._cycle(key, follow)
            # The last caller that was reached then stands for itself.
            is_of_calls = any(via.startswith(CALLS) for via in self._path.values())
            return [] if is_of_calls else [_too_deep(key, follow.via)]
        outcome, examined = await self.below(obj, follow.via), self.examiner.examined[key]
        # An object that is ready, such as a Service, is blamed only for what lies behind it.
        is_ready, hop = (
            examined.verdict.health is Health.READY,
            Hop(key, follow.via, verdict=examined.verdict),
        )
        # A call from inside the cluster does not need the Service's load balancer either.
        is_behind_it = is_ready or (isinstance(follow, FollowCall) and key.kind != POD)
        roots = [
            replace(root, chain=(hop, *root.chain[1:]))
            for root in (outcome.warnings if is_behind_it else outcome.causes)
        ]
        if blame is None:
            return roots
        tells_nothing = examined.verdict.health is Health.UNKNOWN and not any(
            root.chain[1:] for root in roots
        )
        if is_ready or not roots or (tells_nothing and not examined.reconciled):
            return [RootCause((Hop(key, follow.via),), blame, _fault(blame, obj))]
        return [_in_the_words_of(blame, root) if len(root.chain) == 1 else root for root in roots]

    def _cycle(self, key: Key, follow: Follow) -> list[RootCause]:
        """A root cause for a cycle within one kind. Objects of two kinds often name each other harmlessly."""
        ring = list(self._path)[list(self._path).index(key) :]
        if any(each.kind != key.kind for each in ring):
            return []
        via = self._path[ring[1]] if ring[1:] else follow.via
        step = steps.edit(f"Remove one of the references, such as {via} of {key}", key)
        message = f"these references form a cycle: {' → '.join(map(str, [*ring, key]))}"
        finding = Finding(key, message, (follow.blame and follow.blame.steps) or [step], code=_CYCLE)
        return [RootCause((Hop(key, follow.via, State.CYCLE),), finding, frozenset(ring))]


def _fault(finding: Finding, examined: Object) -> Hashable:
    key = finding.key
    if finding.same_as is not None:
        return finding.code, finding.same_as
    if key != examined.key or key.kind != POD:
        return key, finding.code, finding.field, finding.variant
    owner = owner_of(examined)
    family = (owner.kind, owner.name) if owner else tuple(sorted(examined.meta.labels.items())) or key.name
    return (
        key.workspace,
        key.namespace,
        family,
        finding.code,
        finding.container,
        finding.variant,
        examined.deleting,
    )


def _in_the_words_of(blame: Finding, root: RootCause) -> RootCause:
    finding = replace(root.finding, message=blame.message, steps=(*root.finding.steps, *blame.steps))
    return replace(root, finding=finding, own_message=root.message)


def _too_deep(key: Key, via: str) -> RootCause:
    finding = Finding(key, f"the search ends after {MAX_DEPTH} links", code="status/reported")
    return RootCause((Hop(key, via),), finding, key)


def _is_worth_a_warning(root: RootCause) -> bool:
    """Whether to warn of the root cause. A link to something that is only starting is no warning."""
    has_no_ready_pod = any(hop.via == "spec.selector" for hop in root.chain)
    is_at_ease = root.health in (Health.PROGRESSING, Health.SUSPENDED) and not has_no_ready_pod
    return not (is_at_ease or root.finding.is_passing)
