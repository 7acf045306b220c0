"""Several fields that are set or removed at once. The paths are those of an object that may have owners."""

from collections.abc import Sequence
from typing import Any

from swcctl.diagnose import steps
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.findings import Assignment, Change, Path
from swcctl.model.objects import Object
from swcctl.model.verdicts import Advice


def patch(text: str, obj: Object, assignments: Sequence[Assignment], evidence: Evidence) -> Advice:
    """For the topmost owner that has the fields."""
    change = change_of_all(obj, assignments, evidence)
    in_the_owner = [(change.path, assignments[0][1]), *change.also]
    return steps.in_the_way(text, change, evidence) or steps.json_patch(
        text, change.key, in_the_owner, evidence
    )


def change_of_all(obj: Object, assignments: Sequence[Assignment], evidence: Evidence) -> Change:
    """It names the first."""
    (path, value), *rest = assignments
    first, others = (
        change_at(obj, path, evidence, value),
        [(change_at(obj, each, evidence), its) for each, its in rest],
    )
    return first._replace(also=[(each.path, its) for each, its in others if each.key == first.key])


def change_at(obj: Object, path: Path, evidence: Evidence, suggested: Any = None) -> Change:
    return evidence.change(obj, str(path[0]), *path[1:], suggested=suggested)
