"""Pods that a selector still matches, though their Deployment has moved on to other images."""

from collections.abc import Sequence

from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.model.objects import Object


def without_superseded(evidence: Evidence, pods: Sequence[Object]) -> Sequence[Object]:
    """The Pods that are not superseded. If all or none are, the same sequence is returned."""
    current = [each for each in pods if not _is_superseded(evidence, each)]
    return current if 0 < len(current) < len(pods) else pods


def _is_superseded(evidence: Evidence, pod: Object) -> bool:
    match evidence.owners(pod):
        case [replicas, workload, *_] if workload.key.kind.name == "Deployment":
            return replicas.key in evidence.leftovers(workload)
    return False
