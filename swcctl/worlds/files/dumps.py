"""What sets the objects that `kubectl get` printed apart from those that people write."""

from typing import Any

from swcctl.model.built_in import METRICS
from swcctl.model.kinds import SOCIALWEB_GROUP, Kind
from swcctl.model.objects import Json, Object, desired_state
from swcctl.worlds.events import CORE_EVENT, EVENT

_CORE_EVENT_FIELDS = {
    "deprecatedCount": "count",
    "deprecatedFirstTimestamp": "firstTimestamp",
    "deprecatedLastTimestamp": "lastTimestamp",
    "deprecatedSource": "source",
    "note": "message",
    "regarding": "involvedObject",
    "reportingController": "reportingComponent",
}


def in_core_group(body: Json) -> Json:
    """Convert an events.k8s.io Event to the core group, which serves the same objects.

    Others are left alone.
    """
    if (body["apiVersion"], body["kind"]) != (EVENT.api_version, EVENT.name):
        return body
    renamed = {_CORE_EVENT_FIELDS.get(name, name): value for name, value in body.items()}
    return renamed | {"apiVersion": CORE_EVENT.api_version}


def in_apps_group(body: Json) -> Json:
    """Move an old server's `extensions` workloads, and owner references to them, to the `apps` group."""
    metadata = body.get("metadata")
    if not isinstance(metadata, dict):
        return body
    if isinstance(owners := metadata.get("ownerReferences"), list) and any(map(_is_in_extensions, owners)):
        body = body | {"metadata": metadata | {"ownerReferences": list(map(_moved, owners))}}
    return _moved(body)  # type: ignore[no-any-return]


def _is_in_extensions(typed: Any) -> bool:
    return (
        isinstance(typed, dict)
        and typed.get("apiVersion") == "extensions/v1beta1"
        and typed.get("kind") in ("DaemonSet", "Deployment", "ReplicaSet")
    )


def _moved(typed: Any) -> Any:
    return typed | {"apiVersion": "apps/v1"} if _is_in_extensions(typed) else typed


def was_printed(obj: Object) -> bool:
    """Whether a cluster printed the object.

    An owner's uid counts, since scrubbing scripts often leave those.
    """
    metadata = obj.body()["metadata"]
    owners = metadata.get("ownerReferences")
    named = [metadata, *(owners if isinstance(owners, list) else ())]
    return any(isinstance(each, dict) and each.get("uid") for each in named)


def is_edited_by_hand(kind: Kind) -> bool:
    """Whether manifests of the kind are often edited copies of a cluster's output, as those of our own kinds
    are.
    """
    return kind.group.endswith(SOCIALWEB_GROUP)


def later_copy(first: Object, second: Object) -> Object | None:
    """The later of two copies of one object in overlapping dumps. None if they are rival definitions."""
    is_ours = is_edited_by_hand(first.key.kind)
    versions = [_order(each.meta.resource_version) for each in (first, second)]
    if first.meta.uid and first.meta.uid == second.meta.uid:
        if versions[0] != versions[1]:
            return first if versions[0] > versions[1] else second
        return first if not is_ours or _have_one_content(first, second) else None
    if is_ours:
        return None
    if first.raw == second.raw or _is_a_reading(first.key.kind):
        return second
    # It was deleted and made again between two dumps, as a StatefulSet's Pods are.
    if all(each.meta.uid and each.meta.resource_version for each in (first, second)):
        return first if versions[0] > versions[1] else second
    return None


def _order(resource_version: str) -> tuple[int, str]:
    return len(resource_version), resource_version


def _have_one_content(first: Object, second: Object) -> bool:
    return desired_state(first.body()) == desired_state(second.body()) and first.status() == second.status()


def _is_a_reading(kind: Kind) -> bool:
    """Whether a server computes the kind's objects for each request, with no uid."""
    return kind.group == METRICS or (kind.group, kind.name) == ("", "ComponentStatus")
