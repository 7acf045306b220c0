"""Examines one object: every check that applies is run, or its controller is asked."""

import asyncio
import logging
import pkgutil
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from itertools import compress
from typing import NamedTuple

from swcctl.diagnose import checks
from swcctl.diagnose.check import CHECKS, CONTAINER, Check, Weight, When
from swcctl.diagnose.controllers import Reconciled, as_foreign, leads_of, reconciled, warnings_of
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.reader import settled_each
from swcctl.diagnose.evidence.suspects import Container, Suspect
from swcctl.diagnose.findings import Finding, Follow
from swcctl.diagnose.listing import Unread
from swcctl.model.errors import Pending
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.objects import Object
from swcctl.model.pods import POD
from swcctl.model.verdicts import Health, Verdict

log = logging.getLogger(__name__)

_AT_ONCE = 256


class Lead(NamedTuple):
    answer: Finding | Follow
    weight: Weight


class Examined(NamedTuple):
    obj: Object
    verdict: Verdict
    leads: Sequence[Lead]
    reconciled: Reconciled | None = None
    """The result of its controller's reconcile, if one is loaded."""
    foreign: Reconciled | None = None
    """The result of a loaded controller's reconcile, where the kind is someone else's."""


_Run = tuple[Suspect, Check, Suspect | Container]
"""One check on one suspect. A run that has to wait for a read is repeated alone."""


class Examiner:
    """Examines each object once, however many paths lead to it."""

    def __init__(
        self, evidence: Evidence, *, trust_stored: bool = False, asked_about: Key | None = None
    ) -> None:
        """With `trust_stored`, each health and reason is the one that `health_of` gives."""
        self.evidence, self._asked_about = evidence, asked_about
        self._trust_stored = trust_stored and not evidence.engine.cache.world.has_manifests
        self.examined: dict[Key, Examined] = {}
        self._shape_of = cache(evidence.engine.shape_of)

    async def examine(self, objects: Sequence[Object]) -> None:
        """Examine the objects concurrently, so that their reads overlap."""
        evidence = self.evidence
        fresh = [obj for obj in objects if obj.key not in self.examined]
        for batch in (fresh[start : start + _AT_ONCE] for start in range(0, len(fresh), _AT_ONCE)):
            theirs = [obj for obj in batch if obj.key.kind not in evidence.engine.status_writers]
            ours = [obj for obj in batch if obj.key.kind in evidence.engine.status_writers]
            suspects = await settled_each(evidence, evidence.suspect, theirs)
            for suspect in suspects:
                suspect.is_asked_about = suspect.key == self._asked_about
            runs = [run for suspect in suspects for run in self._runs(suspect)]
            found: dict[Key, list[Lead]] = {suspect.key: [] for suspect in suspects}
            answers = await settled_each(evidence, self._run, runs)
            for (suspect, _, _), leads in compress(zip(runs, answers, strict=True), answers):
                found[suspect.key] += leads
            self.examined |= {
                each.key: Examined(each.obj, each.verdict, found[each.key]) for each in suspects
            }
            for each in await asyncio.gather(*map(partial(reconciled, evidence, self._trust_stored), ours)):
                self.adopt(each)
            handled = [obj for obj in theirs if obj.key.kind in evidence.engine.reconcilers]
            for each in await asyncio.gather(
                *map(partial(as_foreign, evidence, self._trust_stored), handled)
            ):
                before = self.examined[each.obj.key]
                leads = [*before.leads, *(Lead(one, Weight.CAUSE) for one in warnings_of(each))]
                self.examined[each.obj.key] = before._replace(leads=leads, foreign=each)

    def adopt(self, found: Reconciled) -> None:
        leads = [Lead(*each) for each in leads_of(found)]
        self.examined[found.obj.key] = Examined(found.obj, found.verdict, leads, found)

    def _runs(self, suspect: Suspect) -> list[_Run]:
        kind = suspect.key.kind
        # A controller knows what this kind's references mean, and convention may not hold for them.
        is_described = kind.group != "" and self._shape_of(kind) is not None
        containers = suspect.containers if kind == POD else ()
        return [
            (suspect, each, subject)
            for each in _applying(kind, _state_of(suspect), only_itself=is_described)
            for subject in (containers if each.on == CONTAINER else (suspect,))
        ]

    def _run(self, run: _Run) -> list[Lead]:
        suspect, each, subject = run
        leads = []
        try:
            for answer in each.function(subject, self.evidence):
                name = subject.name if isinstance(subject, Container) else ""
                if isinstance(answer, Finding):
                    assert each.code, "a check with no code may only follow"
                    answer = replace(answer, code=each.code, container=answer.container or name)
                    leads.append(Lead(answer, each.weight))
                elif answer.objects:
                    leads.append(Lead(replace(answer, container=name) if name else answer, each.weight))
        except Pending:
            raise
        except Exception as error:
            # One odd object must not cost the answer about all the others.
            kind, problem = suspect.key.kind, f"the check {each.function.__name__} failed with {error!r}"
            log.debug("%s on %s", problem, suspect.key.in_full, exc_info=True)
            self.evidence.unread[Unread(kind.name, kind.api_version, "error", problem)] = None
        return leads


def _state_of(suspect: Suspect) -> When:
    if suspect.obj.deleting:
        return When.DELETING
    if suspect.is_ready:
        return When.READY
    return (
        When.AT_REST if suspect.verdict.causes or suspect.verdict.health is Health.SUSPENDED else When.UNREADY
    )


@cache
def all_checks() -> Sequence[Check]:
    for module in pkgutil.iter_modules(checks.__path__):
        import_module(f"{checks.__name__}.{module.name}")
    # So that no answer depends on which module was imported first.
    return sorted(CHECKS, key=lambda each: each.function.__module__)


@cache
def _applying(kind: Kind, state: When, *, only_itself: bool) -> Sequence[Check]:
    return [
        each
        for each in all_checks()
        if state in each.when
        and (kind == POD if each.on == CONTAINER else each.on is None or kind in each.on)
        and (each.weight is Weight.FALLBACK or not only_itself)
    ]
