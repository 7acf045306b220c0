"""The children and the patches that one pass states, and the writes that they call for."""

from base64 import b64encode
from collections.abc import Iterator
from hashlib import sha256
from typing import Any

import msgspec

from swcctl.diagnose.links.link import CHILD_FIELD
from swcctl.diagnose.links.references import owner_of
from swcctl.model.annotations import APPLIED, OWNER
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind
from swcctl.model.managed_fields import applied_fields
from swcctl.model.objects import SECRET, Json, Object, merge_patch
from swcctl.model.ownership import (
    Mark,
    is_beyond_references,
    is_bookkeeping,
    named_only,
    owner_mark,
)
from swcctl.model.verdicts import Advice, Cause, Health, Kubectl, Verdict
from swcctl.runtime.children import BY_MARK, BY_PATCH, ChildChange
from swcctl.runtime.context import Context as Reads
from swcctl.runtime.store import Index
from swcctl.sdk import drift
from swcctl.sdk.fields import as_json


def _controller_uid(obj: Object) -> str | None:
    owner = owner_of(obj)
    return owner.uid if owner and owner.controller else None


_BY_CONTROLLER = Index("owner", _controller_uid)


def is_controlled_by(obj: Object, parent: Object) -> bool:
    return _controller_uid(obj) == parent.meta.uid


class NameTaken(Exception):
    """An object has a child's name, and is someone else's. `verdict` says whose."""

    def __init__(self, live: Object) -> None:
        key, owner, mark = live.key, owner_of(live), owner_mark(live)
        whose = f"belongs to {mark.owner}" if mark else "has no owner"
        if owner and not mark:
            whose = f"belongs to {owner.kind.lower()}/{owner.name} (uid {owner.uid})"
        message = f"{key.in_full} already exists, and {whose}, so it is left alone"
        look = ("get", f"{key.kind.resource}/{key.name}", "-o", "yaml", "--show-managed-fields")
        advice = Advice(
            "See who made it. Then remove it, or use another name",
            Kubectl(key, ("describe", str(key)) if key.kind == SECRET else look),
        )
        super().__init__(message)
        cause = Cause(key, message, (advice,), "metadata.ownerReferences")
        self.verdict = Verdict(Health.BLOCKED, "NameTaken", message, (cause,))


class Children:
    """The children of one object, during one pass.

    Each method reads through `ctx`, and raises as that does.
    """

    def __init__(self, ctx: Reads[Any], parent: Object) -> None:
        self._reads, self._controller, self._parent = ctx, ctx.controller, parent
        self._mark = Mark.of(parent, ctx.controller.mark_prefix)
        self._children: dict[Key, ChildChange | None] = {}
        self._patches: dict[Key, ChildChange | None] = {}
        """In both maps, None means that no write is needed."""
        self.changing: set[Key] = set()
        """The children that this pass changes, whose statuses are therefore out of date."""
        self.is_independent = False

    def own(self, key: Key, fields: Json, *, retain: bool = False, adopt: bool = False) -> Object | None:
        """State a child, and return it as it is now. Raises NameTaken."""
        self._check(key, self._children, "own")
        live = self._reads.get(key, via=CHILD_FIELD)
        if live and self._is_left_by_a_predecessor(live):
            self._children[key] = None  # It is created once the garbage collector has removed the old one.
            self.changing.add(key)
            return None
        is_adopted = bool(live and not self.is_ours(live))
        if live and is_adopted and not (adopt and self._is_free(live)):
            raise NameTaken(live)
        body = self._child(key, _given(key, fields), retain=retain)
        if live is None or is_adopted or drift.is_outdated(live, body, APPLIED):
            self.changing.add(key)
        # One that is being deleted comes back once it has gone.
        is_due = not live or (not live.deleting and self._is_due(live, body, self._controller.field_manager))
        change = ChildChange(key, live, body, is_independent=self.is_independent)
        self._children[key] = change if is_due else None
        return live

    def make_once(self, key: Key, fields: Json, *, retain: bool) -> None:
        """State a child that is absent, and has never been made."""
        self.own(key, fields, retain=retain)
        if change := self._children[key]:
            self._children[key] = change._replace(is_once=True)

    def keep_once(self, live: Object, *, retain: bool, adopt: bool, is_recorded: bool) -> None:
        """State a child that is made only once, and is there. Raises NameTaken."""
        if self.is_ours(live):
            is_due = retain and not (live.deleting or _is_retained(live))
            self._children[live.key] = self._retaining(live) if is_due else None
        elif is_recorded:
            pass  # A restore from a backup may have cost it its owner.
        elif not (adopt and self._is_free(live)) or self._is_left_by_a_predecessor(live):
            raise NameTaken(live)

    def keep(self, child: Object) -> None:
        """State that a child is still wanted as it is. Raises NameTaken."""
        if not self.is_ours(child):
            raise NameTaken(child)
        self._children.setdefault(child.key, None)

    def drop(self, child: Object) -> None:
        """State that a child is to be deleted, however the pass ends. Raises NameTaken."""
        if not self.is_ours(child):
            raise NameTaken(child)
        self._check(child.key, self._children, "own")
        deletion = ChildChange(child.key, child, None, is_independent=True)
        self._children[child.key] = None if child.deleting else deletion

    def patch(self, live: Object, fields: Json) -> None:
        """State some fields of an object that is not a child."""
        key, mark = live.key, self._mark
        if key.kind not in self._controller.patches:
            raise LookupError(f"add {key.kind.name} to the controller's patches=[...]")
        if "status" in fields:
            raise ValueError(f"the status of {key} is its own controller's to write")
        self._check(key, self._patches, "patch")
        given = _given(key, fields)
        if key == self._parent.key and given.get("metadata", {}).get("finalizers"):
            raise ValueError(
                f"nothing would take a finalizer off {key}, which gets no pass while it is being deleted"
            )
        note = {mark.patch_annotation: f"{mark.text_on(key)} {_digest(mark.uid, given)}"}
        body = merge_patch(merge_patch(given, named_only(key)), {"metadata": {"annotations": note}})
        if drift.is_outdated(live, body, mark.patch_annotation):
            self.changing.add(key)
        change = ChildChange(key, live, body, manager=mark.patch_manager, is_independent=self.is_independent)
        is_due = not live.deleting and self._is_due(live, body, mark.patch_manager)
        self._patches[key] = change if is_due else None

    def existing(self, kind: Kind) -> list[Object]:
        """The children of that kind that there are now, by namespace and name."""
        found = {obj.key: obj for obj in (*self._referenced(kind), *self._marked(kind, BY_MARK))}
        return sorted(filter(self.is_ours, found.values()), key=lambda obj: obj.key.order)

    def changes(self, *, complete: bool) -> tuple[ChildChange, ...]:
        """The writes for the decision.

        If the pass is `complete`, whatever it has not stated is taken away.
        """
        stated = filter(None, (*self._children.values(), *self._patches.values()))
        return (*stated, *(self._unwanted() if complete else ()))

    def is_ours(self, obj: Object) -> bool:
        if mark := owner_mark(obj):
            return mark.owner == self._mark.owner and mark.uid in ("", self._mark.uid)
        # Objects that someone else's kind controls, such as a StatefulSet's Pods, are not our children.
        return not self._controller.foreign and is_controlled_by(obj, self._parent)

    def bodies(self) -> dict[str, Json | None]:
        changes = (("child", self._children), ("patch", self._patches))
        return {
            f"{what} {key.in_full}": one and one.body for what, each in changes for key, one in each.items()
        }

    def retained_for_good(self) -> tuple[ChildChange, ...]:
        """The writes that orphan the marked children.

        The garbage collector handles those with owner references.
        """
        return tuple(
            self._retaining(child)
            for kind in self._controller.owns
            for child in self._marked(kind, BY_MARK)
            if owner_mark(child) == self._mark and is_beyond_references(child.key, self._parent.key)
        )

    def _retaining(self, child: Object) -> ChildChange:
        """The write that marks a child as retained. It changes only the child's ownership."""
        owners = child.body()["metadata"].get("ownerReferences") or ()
        metadata = {
            "annotations": {OWNER: self._mark._replace(uid="").text_on(child.key)},
            "ownerReferences": [each for each in owners if each.get("uid") != self._mark.uid] or None,
        }
        return ChildChange(child.key, child, {"metadata": metadata}, is_independent=True, is_merge=True)

    def _unwanted(self) -> Iterator[ChildChange]:
        controller = self._controller
        for kind in controller.owns:
            are_marked = controller.foreign or controller.across_namespaces
            for child in self.existing(kind) if are_marked else self._referenced(kind):
                if not (child.key in self._children or child.deleting or _is_retained(child)):
                    yield ChildChange(child.key, child, None)
        manager, in_memory = self._mark.patch_manager, self._reads.environment.from_files
        for kind in controller.patches:
            for obj in self._marked(kind, BY_PATCH):
                # A restore from a backup brings the mark back without the means to withdraw it.
                can_withdraw = in_memory or self._reads.environment.replay or applied_fields(obj, manager)
                if obj.key not in self._patches and can_withdraw:
                    yield ChildChange(obj.key, obj, named_only(obj.key), manager=manager)

    def _referenced(self, kind: Kind) -> tuple[Object, ...]:
        if self._controller.foreign:
            return ()
        key, where = self._parent.key, (_BY_CONTROLLER, self._parent.meta.uid)
        namespace = (key.namespace or None) if kind.namespaced else None
        return self._reads.list(
            kind, workspace=key.workspace, namespace=namespace, where=where, via=CHILD_FIELD
        )

    def _marked(self, kind: Kind, index: Index) -> tuple[Object, ...]:
        key, is_wide = self._parent.key, self._controller.across_namespaces or not kind.namespaced
        return self._reads.list(
            kind,
            workspace=key.workspace,
            namespace=None if is_wide else key.namespace or None,
            where=(index, self._mark.owner),
            via=CHILD_FIELD if index is BY_MARK else "",
        )

    def _check(self, key: Key, stated: dict[Key, ChildChange | None], verb: str) -> None:
        own = self._parent.key
        if verb == "own" and key.kind not in self._controller.owns:
            raise LookupError(f"add {key.kind.name} to the controller's owns=[...]")
        if key in stated:
            raise ValueError(f"{key} is stated twice")
        if is_beyond_references(key, own) and not self._controller.across_namespaces:
            where = f"in namespace {key.namespace}" if key.namespace else "which is cluster-scoped"
            why = "Kubernetes allows no owner in another namespace. " * (verb == "own")
            raise ValueError(
                f"{own.in_full} cannot {verb} {key}, {where}: {why}"
                "To have swcctl keep track of it, give the controller across_namespaces=True"
            )

    def _is_due(self, live: Object, body: Json, manager: str) -> bool:
        if live.key in self.changing or drift.is_undone(self._reads, live, body, manager):
            return True
        # The garbage collector cannot follow a reference to a version that is served no more.
        wanted = body["metadata"].get("ownerReferences", ())
        owners = live.meta.owner_references
        return any(
            one["uid"] == it.uid and one["apiVersion"] != it.api_version for one in wanted for it in owners
        )

    def _is_free(self, live: Object) -> bool:
        mark = owner_mark(live)
        return _controller_uid(live) is None and (mark is None or mark.owner == self._mark.owner)

    def _is_left_by_a_predecessor(self, live: Object) -> bool:
        mark = owner_mark(live)
        is_a_namesakes = mark is not None and mark.owner == self._mark.owner and not self.is_ours(live)
        return is_a_namesakes and is_beyond_references(live.key, self._parent.key)

    def _child(self, key: Key, given: Json, *, retain: bool) -> Json:
        """The whole manifest, with its owner and the digest of all the rest."""
        parent, is_foreign = self._parent.key, self._controller.foreign
        mark = self._mark._replace(uid="") if retain else self._mark
        is_referenced = not (retain or is_beyond_references(key, parent))
        metadata: Json = {"annotations": {APPLIED: _digest(mark.uid, given)}, "ownerReferences": None}
        if is_referenced:
            kind = self._controller.kind
            owner = {"apiVersion": kind.api_version, "kind": kind.name, "name": parent.name}
            control = {} if is_foreign else {"controller": True, "blockOwnerDeletion": True}
            metadata["ownerReferences"] = [owner | {"uid": mark.uid} | control]
        if is_foreign or not is_referenced:
            metadata["annotations"][OWNER] = mark.text_on(key)
        body: Json = merge_patch(
            merge_patch(named_only(key) | given, named_only(key)), {"metadata": metadata}
        )
        return body


def _is_retained(child: Object) -> bool:
    return (mark := owner_mark(child)) is not None and not mark.uid


def _given(key: Key, fields: Json) -> Json:
    if odd := next((field for field in fields if "_" in field), None):
        raise TypeError(f"{odd} is not a field; write a child's fields as its YAML does, as in stringData")
    given = {
        name: each for name, each in as_json(fields).items() if name not in ("apiVersion", "kind", "status")
    }
    if key.kind == SECRET and (texts := given.pop("stringData", None)):
        for name, text in texts.items():
            if not isinstance(text, str) or isinstance(fields["stringData"][name], bytes):
                raise TypeError(f"stringData.{name} of {key} must be text; bytes go in data")
        # The server moves these to `data`, where no change to them would show in our fields.
        encoded = {name: b64encode(text.encode()).decode() for name, text in texts.items()}
        given["data"] = given.get("data", {}) | encoded
    annotations = given.get("metadata", {}).get("annotations", {})
    for name in [name for name in annotations if is_bookkeeping(name)]:
        del annotations[name]  # They were copied from another object.
    return given


def _digest(uid: str, given: Json) -> str:
    return sha256(msgspec.json.encode([uid, given], order="sorted")).hexdigest()[:16]
