"""The least that `swcctl run` must be allowed, derived from what the controllers declare."""

from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

import msgspec

from controllers.model.events import EVENT, EVENT_NAMESPACE
from controllers.model.kinds import Kind
from controllers.model.objects import Json
from controllers.operating.lease import LEASE
from controllers.runtime.controller import Controller

_RBAC = "rbac.authorization.k8s.io"
_READ = ("get", "list", "watch")


class Need(NamedTuple):
    group: str
    resource: str
    verbs: tuple[str, ...]
    namespace: str = ""
    """Blank is the whole cluster."""
    name: str = ""


def controller_needs(controllers: Sequence[Controller[Any]]) -> list[Need]:
    owned = [controller.owns for controller in controllers]
    return kind_needs(owned, (feed.kind for each in controllers for feed in each.reads))


def kind_needs(owned: Sequence[Kind], used: Iterable[Kind]) -> list[Need]:
    read = dict.fromkeys(kind for kind in used if kind not in owned)
    return [
        # Finalizers, and the answer to `swcctl reconcile`, are patches.
        *(Need(kind.group, kind.plural, (*_READ, "patch")) for kind in owned),
        *(Need(kind.group, f"{kind.plural}/status", ("update",)) for kind in owned),
        *(Need(kind.group, kind.plural, _READ) for kind in read),
    ]


def event_needs(controllers: Sequence[Controller[Any]]) -> list[Need]:
    anywhere = any(controller.owns.namespaced for controller in controllers)
    return [Need(EVENT.group, EVENT.plural, ("create",), "" if anywhere else EVENT_NAMESPACE)]


def lease_needs(namespace: str, name: str) -> list[Need]:
    # RBAC cannot limit a create by name.
    return [
        Need(LEASE.group, LEASE.plural, ("create",), namespace),
        Need(LEASE.group, LEASE.plural, (*_READ, "update"), namespace, name),
    ]


def rbac_manifests(needs: Sequence[Need], namespace: str, name: str) -> list[Json]:
    """A ServiceAccount, and for the cluster and each namespace in `needs` a role that is bound to it.

    A role is named for its account and its rules, so applying these never rebinds or narrows another.
    """
    account = {"name": name, "namespace": namespace}
    documents: list[Json] = [{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account}]
    for place in dict.fromkeys(need.namespace for need in needs):
        rules = role_rules(need for need in needs if need.namespace == place)
        title = f"{name}:{namespace}:{sha256(msgspec.json.encode(rules)).hexdigest()[:8]}"
        role, metadata = (
            ("Role", {"name": title, "namespace": place}) if place else ("ClusterRole", {"name": title})
        )
        head = {"apiVersion": f"{_RBAC}/v1", "kind": role, "metadata": metadata}
        binding = {
            "roleRef": {"apiGroup": _RBAC, "kind": role, "name": title},
            "subjects": [{"kind": "ServiceAccount", **account}],
        }
        documents += [head | {"rules": rules}, head | {"kind": f"{role}Binding"} | binding]
    return documents


def role_rules(needs: Iterable[Need]) -> list[Json]:
    grouped: dict[tuple[str, tuple[str, ...], str], list[str]] = {}
    for need in needs:
        grouped.setdefault((need.group, need.verbs, need.name), []).append(need.resource)
    return [
        {"apiGroups": [group], "resources": sorted(resources), "verbs": list(verbs)}
        | ({"resourceNames": [name]} if name else {})
        for (group, verbs, name), resources in grouped.items()
    ]
