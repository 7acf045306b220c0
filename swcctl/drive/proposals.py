"""A remedy that the server has accepted in a dry run: what it would change, and the write itself."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.status_diff import Difference, differences
from swcctl.drive.keepers import keeper_of
from swcctl.drive.remedies import Refusal, Remedy
from swcctl.model.errors import Conflict, Forbidden, Rejected
from swcctl.model.masking import masked_tree
from swcctl.model.objects import REDACTED, Json, Object
from swcctl.session.session import Session

MANAGER = "swcctl-cli"
_SET_BY_THE_SERVER = ("status", "metadata")
_DELETE = {"$patch": "delete"}
_MERGE_KEYS = {
    **dict.fromkeys(("containers", "initContainers", "env", "volumes", "imagePullSecrets"), ("name",)),
    "volumeMounts": ("mountPath",),
    "ports": ("containerPort", "port"),
}
"""The merge keys of the lists in a Pod's and a Service's spec that a strategic merge patch does not replace.
"""


@dataclass(frozen=True)
class Proposal:
    remedy: Remedy
    after: Json | None
    """The object as the server would store it. None if it would be deleted."""
    keeper: str
    """Who would revert the change. If anyone would, the proposal is never applied."""

    @property
    def differences(self) -> list[Difference]:
        found = differences(self.remedy.obj.body(), self.after, _SET_BY_THE_SERVER) if self.after else []
        # A value masked under its right name must also be masked under a misspelt one.
        hidden = [side for path, *sides in found for side in sides if _masked(path, side) == REDACTED]
        return [
            Difference(path, *(REDACTED if side in hidden else _masked(path, side) for side in sides))
            for path, *sides in found
        ]

    @property
    def patch(self) -> Json | None:
        """The change as a patch for kustomize, or for `kubectl patch --patch-file`."""
        if self.after is None:
            return None
        key = self.remedy.obj.key
        before, after = (
            {name: part for name, part in body.items() if name not in _SET_BY_THE_SERVER}
            for body in (self.remedy.obj.body(), self.after)
        )
        metadata = {"name": key.name} | ({"namespace": key.namespace} if key.namespace else {})
        head = {"apiVersion": key.kind.api_version, "kind": key.kind.name, "metadata": metadata}
        patch: Json = masked_tree(_patch(before, after, "", is_strategic="." not in key.kind.group))
        return head | patch


async def proposed(session: Session, evidence: Evidence, make: Callable[[], Remedy]) -> Proposal:
    """Build a remedy and try it in a dry run. Raises Refusal, also if the server would refuse it."""
    remedy = await evidence.settled(make)
    if keeper := await evidence.settled(lambda: keeper_of(remedy, evidence)):
        # Where GitOps rules, people often may not write at all, and still need the patch.
        return Proposal(remedy, remedy.wanted, keeper)
    after = await _write(session, remedy, dry_run=True)
    return Proposal(remedy, after.body() if after else None, "")


async def apply(session: Session, proposal: Proposal) -> None:
    """Make the change. Raises Refusal if the object is no longer as it was shown."""
    assert not proposal.keeper
    await _write(session, proposal.remedy, dry_run=False)


async def _write(session: Session, remedy: Remedy, *, dry_run: bool) -> Object | None:
    assert session.cluster
    obj, resources = remedy.obj, await session.cluster.beside(remedy.obj.key)
    try:
        if remedy.assignments:
            return await resources.edit(obj, remedy.operations, MANAGER, dry_run=dry_run)
        await resources.delete(obj, if_unchanged=True, dry_run=dry_run)
    except Conflict as error:
        raise Refusal(f"{obj.key} has changed since it was read; ask again") from error
    except (Forbidden, Rejected) as error:
        raise Refusal(str(error)) from error
    return None


def _masked(path: str, value: Any) -> Any:
    """The value, masked for display. A variable's name decides whether its value is masked."""
    holder, _, name = path.rpartition(".")
    return masked_tree(value, holder.rpartition("[")[2].rstrip("]") if name == "value" else name)


def _patch(before: Any, after: Any, name: str, *, is_strategic: bool) -> Any:
    if isinstance(before, dict) and isinstance(after, dict):
        changed = [each for each in {**after, **before} if before.get(each) != after.get(each)]
        return {
            each: _patch(before.get(each), after.get(each), each, is_strategic=is_strategic)
            for each in changed
        }
    if not (is_strategic and isinstance(before, list) and isinstance(after, list)):
        return after
    key = next((key for key in _MERGE_KEYS.get(name, ()) if all(key in each for each in before + after)), "")
    if not key:
        return after
    old, new = ({each[key]: each for each in items} for items in (before, after))
    return [
        {key: each} | (_patch(old.get(each), new[each], "", is_strategic=True) if each in new else _DELETE)
        for each in {**new, **old}
        if old.get(each) != new.get(each)
    ]
