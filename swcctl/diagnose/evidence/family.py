"""An object's owners and children, and the revisions of the workload that made a Pod."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

from swcctl.diagnose.evidence.leftovers import order_of_making
from swcctl.diagnose.evidence.pods import narrowed
from swcctl.diagnose.evidence.reader import Reader, side_by_side
from swcctl.diagnose.evidence.suspects import remembered
from swcctl.diagnose.links.link import CHILD_FIELD, value_at
from swcctl.diagnose.links.references import owner_of, owner_reference, ownership
from swcctl.model.built_in import built_in
from swcctl.model.keys import Key
from swcctl.model.kinds import Kind, split_api_version
from swcctl.model.objects import Json, Object
from swcctl.runtime.reads import Read
from swcctl.runtime.store import Index, Query

MOST_OWNERS = 8
CONTROLLER_REVISION = built_in("ControllerRevision")
_BY_OWNER = Index("owner", lambda obj: f"{owner.kind}/{owner.name}" if (owner := owner_of(obj)) else None)
_CHILD_KINDS = "the kinds of each kind's children"
_KEEPS_WITHOUT_WRITING = ("nodes", "namespaces", "clusters.cluster.x-k8s.io")
"""Owners that control an object's lifetime, but do not write its spec."""


def owners(reader: Reader, obj: Object) -> list[Object]:
    """The object's chain of owners, nearest first, as far as they can be read."""
    chain = [obj]
    while len(chain) <= MOST_OWNERS and (owner := owner_of(chain[-1])):
        key = reader.catalog.key_of(chain[-1].key, owner_reference(owner))
        if not (key and (found := reader.get(key) or _above_a_gap(reader, chain[-1], key))):
            break
        chain.append(found)
    return chain[1:]


def _above_a_gap(reader: Reader, pod: Object, owner: Key) -> Object | None:
    """The Pod's Deployment, in a dump without ReplicaSets.

    A ReplicaSet is named after its Deployment and a hash that its Pods carry.
    """
    name = owner.name.removesuffix(f"-{pod.meta.labels.get('pod-template-hash')}")
    if owner.kind.resource != "replicasets.apps" or name == owner.name or reader.knows(owner.kind, owner):
        return None
    return reader.get(Key(built_in("Deployment"), name, owner.workspace, owner.namespace))


def makers(reader: Reader, obj: Object) -> list[Object]:
    """The owners that write its spec, and so would undo a change that is made below them."""
    return list(
        takewhile(lambda owner: owner.key.kind.resource not in _KEEPS_WITHOUT_WRITING, owners(reader, obj))
    )


def know_everything(reader: Reader, objects: Iterable[Object]) -> None:
    """Note which kinds own which among all the objects, so that children are sought only
    among those kinds.
    """
    kinds = reader.facts[_CHILD_KINDS] = defaultdict[str, dict[Kind, None]](dict)
    for obj in objects:
        if owner := owner_of(obj):
            kinds[owner.kind][obj.key.kind] = None


def children(reader: Reader, obj: Object, kinds: Iterable[Kind] | None = None) -> Sequence[Read]:
    """The object's children, as one Read for each kind."""
    if kinds is None:
        kind, known = obj.key.kind, reader.facts.get(_CHILD_KINDS)
        kinds = reader.catalog.child_kinds(kind) if known is None else known[kind.name]
    return _children(reader, obj, wanted) if (wanted := tuple(kinds)) else ()


@remembered
def _children(reader: Reader, obj: Object, kinds: tuple[Kind, ...]) -> Sequence[Read]:
    key = obj.key
    name = f"{key.kind.name}/{key.name}"
    reads = side_by_side(
        reader.read, [Query(kind, key.workspace, key.namespace or None, _BY_OWNER, name) for kind in kinds]
    )
    return [
        narrowed(read, [each for each in read.objects if _is_owned_by(each, obj)], CHILD_FIELD)
        for read in reads
    ]


def siblings(reader: Reader, obj: Object) -> Sequence[Object]:
    """The objects of the same kind and owner, including this one."""
    if (owner := owner_of(obj)) is None:
        return (obj,)
    key = obj.key
    query = Query(key.kind, key.workspace, key.namespace or None, _BY_OWNER, f"{owner.kind}/{owner.name}")
    return reader.read(query).objects or (obj,)


def _is_owned_by(obj: Object, parent: Object) -> bool:
    """Whether `parent` owns the object, and not an earlier parent of the same name.

    Manifests may have no uid.
    """
    owner = owner_of(obj)
    if not owner or split_api_version(owner.api_version)[0] != parent.key.kind.group:
        return False
    return owner.uid in ("", parent.meta.uid) or ownership(parent).uid in ("", owner.uid)


class Revision(NamedTuple):
    obj: Object
    """A ReplicaSet or a ControllerRevision."""
    template: Json
    """The Pod template."""


class Revisions(NamedTuple):
    """The revision that made a Pod, and those before and after it."""

    earlier: Sequence[Revision] = ()
    """The latest first."""
    own: Revision | None = None
    later: Sequence[Revision] = ()


def revisions(reader: Reader, pod: Object) -> Revisions:
    """The revisions of a Pod's workload.

    A ReplicaSet may be passed in place of a Pod that it cannot create.
    """
    above = [pod] * (pod.key.kind.name == "ReplicaSet") + owners(reader, pod)
    if above[1:] and above[0].key.kind.name == "ReplicaSet":
        history, names = _history(reader, above[1].key, above[0].key.kind), {above[0].key.name}
    elif above and above[0].key.kind.name in ("StatefulSet", "DaemonSet"):
        # A StatefulSet's Pod has the revision's name in this label, and a DaemonSet's only the end of it.
        mark = pod.meta.labels.get("controller-revision-hash", "")
        history = _history(reader, above[0].key, CONTROLLER_REVISION)
        names = {mark, f"{above[0].key.name}-{mark}"}
    else:
        return Revisions()
    at = next((number for number, each in enumerate(history) if each.obj.key.name in names), None)
    return Revisions() if at is None else Revisions(history[:at][::-1], history[at], history[at + 1 :])


def history(reader: Reader, workload: Object) -> Sequence[Revision]:
    """The revisions of a Deployment, a StatefulSet or a DaemonSet, oldest first."""
    is_a_deployment = workload.key.kind.name == "Deployment"
    return _history(reader, workload.key, built_in("ReplicaSet") if is_a_deployment else CONTROLLER_REVISION)


@remembered
def _history(reader: Reader, workload: Key, kind: Kind) -> list[Revision]:
    """The workload's revisions of this kind, oldest first."""
    obj, found = reader.get(workload), []
    for each in children(reader, obj, [kind])[0].objects if obj else ():
        body = each.body()
        template, number = (
            value_at(body, "spec.template") or value_at(body, "data.spec.template"),
            body.get("revision"),
        )
        if isinstance(template, dict):
            found.append(
                (number if isinstance(number, int) else 0, order_of_making(each), Revision(each, template))
            )
    return [each[2] for each in sorted(found, key=lambda each: each[:2])]
