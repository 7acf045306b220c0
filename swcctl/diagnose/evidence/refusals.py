"""The API server's refusals of what a controller would create, as its object's status or Events tell them."""

import re
from typing import NamedTuple

from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.suspects import Suspect, remembered
from swcctl.diagnose.findings import Clue, Path
from swcctl.diagnose.links.link import mappings_at, value_at
from swcctl.model.conditions import stored_conditions
from swcctl.model.objects import Json, Object

TEMPLATE: Path = ("spec", "template", "spec")


class Refusal(NamedTuple):
    said: re.Match[str]
    clue: Clue


def refusal(evidence: Evidence, suspect: Suspect, pattern: re.Pattern[str]) -> Refusal | None:
    for clue in _last_words(evidence, suspect):
        if said := pattern.search(clue.text):
            return Refusal(said, clue)
    return None


@remembered
def _last_words(evidence: Evidence, suspect: Suspect) -> list[Clue]:
    """The suspect's current error messages.

    An Event may be an hour old, so only the latest Warning counts, and only if nothing was created since.
    """
    key, conditions = suspect.key, stored_conditions(suspect.obj)
    if key.kind.name == "Deployment" and any(
        "ReplicaFailure" in stored_conditions(each) for each in evidence.children(suspect.obj)
    ):
        return []  # It only repeats its ReplicaSet.
    texts = [*(each.message for each in conditions.values()), suspect.verdict.message]
    clues = [Clue("status", key, text) for text in texts if text]
    events = evidence.events(suspect.obj)
    for last in [each for each in events if each.type == "Warning"][-1:]:
        is_over = any(each.reason == "SuccessfulCreate" and each.at > last.at for each in events)

        is_over = is_over or (key.kind.name == "ReplicaSet" and not _lacks_pods(suspect))
        clues += [] if is_over else [last.clue]
    return clues


def _lacks_pods(suspect: Suspect) -> bool:
    return bool(value_at(suspect.body, "status.replicas") != value_at(suspect.body, "spec.replicas"))


def containers_of(workload: Object) -> list[tuple[Path, Json]]:
    """The containers of the workload's Pod template, each with its path."""
    spec = value_at(workload.body(), "spec.template.spec")
    return [
        ((*TEMPLATE, field, number), container)
        for field in ("containers", "initContainers")
        for number, (_, container) in enumerate(mappings_at(spec, f"{field}[]"))
    ]
