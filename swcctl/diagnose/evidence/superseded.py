"""Pods that a selector still matches, though their Deployment has moved on to other images."""

from collections.abc import Sequence

from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.model.objects import Object


def without_superseded(evidence: Evidence, pods: Sequence[Object]) -> Sequence[Object]:
    """The Pods that are not superseded. If all or none are, the same sequence is returned."""
    # Services with one selector share one sequence. It is kept with the answer, so that its id stays its own.
    if (question := (without_superseded, id(pods))) not in evidence.facts:
        current = [each for each in pods if not _is_superseded(evidence, each)]
        evidence.facts[question] = pods, current if 0 < len(current) < len(pods) else pods
    answer: Sequence[Object] = evidence.facts[question][1]
    return answer


def _is_superseded(evidence: Evidence, pod: Object) -> bool:
    match evidence.owners(pod):
        case [replicas, workload, *_] if workload.key.kind.name == "Deployment":
            return replicas.key in evidence.leftovers(workload)
    return False
