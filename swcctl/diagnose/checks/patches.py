"""Patches that set or remove several fields at once, in an object or in the owner that has its template."""

from collections.abc import Sequence
from typing import Any

from swcctl.diagnose import steps
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.findings import Assignment, Change, Path
from swcctl.model.objects import Object
from swcctl.model.verdicts import Advice


def patch(text: str, obj: Object, assignments: Sequence[Assignment], evidence: Evidence) -> Advice:
    """Advice to patch these fields in the topmost owner that has them."""
    change = change_of_all(obj, assignments, evidence)
    in_the_owner = [(change.path, assignments[0][1]), *change.also]
    return steps.in_the_way(text, change, evidence) or steps.json_patch(
        text, change.key, in_the_owner, evidence
    )


def change_of_all(obj: Object, assignments: Sequence[Assignment], evidence: Evidence) -> Change:
    """One Change for all the assignments, with the first as its main field."""
    (path, value), *rest = assignments
    first, others = (
        change_at(obj, path, evidence, value),
        [(change_at(obj, each, evidence), its) for each, its in rest],
    )
    return first._replace(also=[(each.path, its) for each, its in others if each.key == first.key])


def change_at(obj: Object, path: Path, evidence: Evidence, suggested: Any = None) -> Change:
    return evidence.change(obj, str(path[0]), *path[1:], suggested=suggested)
