"""The least that `swcctl run` must be allowed, the roles that grant it, and asking a server whether it is."""

import asyncio
from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

import msgspec

from swcctl.model.built_in import BUILT_IN
from swcctl.model.errors import Forbidden
from swcctl.model.kinds import Kind
from swcctl.model.objects import NAMESPACE, SECRET, Json, Shape
from swcctl.runtime.controller import Controller
from swcctl.runtime.leader_election import LEASE, LeaseKey
from swcctl.worlds.events import EVENT, EVENT_NAMESPACE
from swcctl.worlds.kubernetes.errors import Action
from swcctl.worlds.kubernetes.resources import Resources

RBAC = "rbac.authorization.k8s.io"
_READ = ("get", "list", "watch")


class Need(NamedTuple):
    group: str
    resource: str
    verbs: tuple[str, ...]
    namespace: str = ""
    """The namespace, or empty for the whole cluster."""
    name: str = ""

    def reaches(self, other: "Need") -> bool:
        """Whether, as a grant, its verbs hold for all of the other's objects."""
        _, slash, subresource = other.resource.partition("/")
        return (
            self.group in ("*", other.group)
            and self.resource in ("*", other.resource, f"*{slash}{subresource}")
            and self.namespace in ("", other.namespace)
            and self.name in ("", other.name)
        )


def all_needs(controllers: Sequence[Controller[Any]], lease: LeaseKey, namespace: str = "") -> list[Need]:
    """What `manifests rbac` grants. With `namespace`, that is the `-n` of `run`."""
    implied = within(namespace, controllers, _implied_needs(controllers))
    implied += [*secret_needs(controllers, namespace), *event_needs(controllers, namespace)]
    implied += lease_needs(*lease)
    return _together(implied, within(namespace, controllers, _further_needs(controllers)))


def controller_needs(controllers: Sequence[Controller[Any]], namespace: str = "") -> list[Need]:
    """What the controllers cannot work without, under any settings."""
    return within(namespace, controllers, _together(_implied_needs(controllers), _further_needs(controllers)))


def _implied_needs(controllers: Sequence[Controller[Any]]) -> list[Need]:
    """The rights that declarations imply.

    On some clusters, blockOwnerDeletion needs the owner's `finalizers`.
    """
    ours = [each for each in controllers if not each.foreign]
    read = (kind for each in controllers for kind in (each.kind, *each.kinds_read))
    children = dict.fromkeys(kind for each in controllers for kind in each.owns)
    return [
        *kind_needs([each.kind for each in ours], read),
        *(Need(kind.group, kind.plural, ("create", "patch", "delete")) for kind in children),
        *(Need(each.kind.group, f"{each.kind.plural}/finalizers", ("update",)) for each in ours if each.owns),
    ]


def _further_needs(controllers: Sequence[Controller[Any]]) -> list[Need]:
    return [
        *(Need(kind.group, kind.plural, ("patch",)) for each in controllers for kind in each.patches),
        *(need for each in controllers for rule in each.rights for need in needs_in(rule)),
    ]


def _together(needs: Sequence[Need], more: Iterable[Need]) -> list[Need]:
    needs = list(needs)
    for need in more:
        needs += beyond(needs, [need])
    return needs


def needs_in(rule: Json, namespace: str = "") -> list[Need]:
    """What one rule of a role grants."""
    verbs = tuple(dict.fromkeys(rule.get("verbs") or ()))
    return [
        Need(group, resource, verbs, namespace, name)
        for group in rule.get("apiGroups") or ()
        for resource in rule.get("resources") or ()
        for name in rule.get("resourceNames") or ("",)
    ]


def beyond(granted: Sequence[Need], needs: Iterable[Need]) -> list[Need]:
    """The needs, less each verb that is granted."""
    left = []
    for need in needs:
        held = {verb for each in granted if each.reaches(need) for verb in each.verbs}
        if verbs := tuple(verb for verb in need.verbs if not held & {verb, "*"}):
            left.append(need._replace(verbs=verbs))
    return left


def within(namespace: str, controllers: Sequence[Controller[Any]], needs: Iterable[Need]) -> list[Need]:
    """The needs in one namespace, but for those of cluster-scoped kinds, which no Role can meet."""
    if not namespace:
        return list(needs)
    kinds = (*BUILT_IN, *(kind for each in controllers for kind in (each.kind, *each.kinds_read)))
    of_cluster = {(kind.group, kind.plural) for kind in kinds if not kind.namespaced}

    def is_of_cluster(need: Need) -> bool:
        # To bind a ClusterRole in a namespace is a right in that namespace.
        return (need.group, need.resource.partition("/")[0]) in of_cluster and need.verbs != ("bind",)

    return [need if is_of_cluster(need) else need._replace(namespace=namespace) for need in needs]


def kind_needs(owned: Sequence[Kind], used: Iterable[Kind]) -> list[Need]:
    read = dict.fromkeys(kind for kind in used if kind not in owned)
    return [
        # Finalizers, and the answer to `swcctl reconcile`, are patches.
        *(Need(kind.group, kind.plural, (*_READ, "patch")) for kind in owned),
        *(Need(kind.group, f"{kind.plural}/status", ("update",)) for kind in owned),
        *(Need(kind.group, kind.plural, _READ) for kind in read),
    ]


def secret_needs(controllers: Sequence[Controller[Any]], namespace: str = "") -> list[Need]:
    """The optional rights to keep the Secrets that a clean-up needs while their namespace is deleted."""
    if not any(each.holds_secrets for each in controllers):
        return []
    # A request for one Namespace counts as made in it, so a Role there can allow it.
    return [Need("", SECRET.plural, ("patch",), namespace), Need("", NAMESPACE.plural, ("get",), namespace)]


def event_needs(controllers: Sequence[Controller[Any]], namespace: str = "") -> list[Need]:
    anywhere = any(controller.kind.namespaced for controller in controllers)
    # For someone else's kind, only an Event tells what was announced before a restart.
    verbs = ("create", "get") if any(controller.foreign for controller in controllers) else ("create",)
    return [Need(EVENT.group, EVENT.plural, verbs, namespace if anywhere else EVENT_NAMESPACE)]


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
        head = {"apiVersion": f"{RBAC}/v1", "kind": role, "metadata": metadata}
        binding = {
            "roleRef": {"apiGroup": RBAC, "kind": role, "name": title},
            "subjects": [{"kind": "ServiceAccount", **account}],
        }
        documents += [head | {"rules": rules}, head | {"kind": f"{role}Binding"} | binding]
    return documents


def role_rules(needs: Iterable[Need]) -> list[Json]:
    grouped: dict[tuple[str, tuple[str, ...], str], list[str]] = {}
    for need in needs:
        grouped.setdefault((need.group, need.verbs, need.name), []).append(need.resource)
    return [
        {"apiGroups": [group], "resources": sorted(set(resources)), "verbs": list(verbs)}
        | ({"resourceNames": [name]} if name else {})
        for (group, verbs, name), resources in grouped.items()
    ]


_MAY_I = Kind("authorization.k8s.io", "SelfSubjectAccessReview", "selfsubjectaccessreviews", "v1")
_WHO_AM_I = Kind("authentication.k8s.io", "SelfSubjectReview", "selfsubjectreviews", "v1")
_MOST_NAMED = 4


class _User(Shape, frozen=True):
    username: str = ""


class _Answer(Shape, frozen=True):
    allowed: bool = False
    user_info: _User = _User()


class _Review(Shape, frozen=True):
    status: _Answer = _Answer()


async def refusals(resources: Resources, needs: Sequence[Need]) -> list[str]:
    return in_words(await unmet(resources, needs))


async def unmet(resources: Resources, needs: Sequence[Need]) -> list[Need]:
    """The needs, less each verb that the server allows this user."""
    asked = [need._replace(verbs=(verb,)) for need in needs for verb in need.verbs]
    answers = await asyncio.gather(*(_may(resources, need, *need.verbs) for need in asked))
    return beyond([need for need, allowed in zip(asked, answers, strict=True) if allowed], needs)


def in_words(needs: Iterable[Need]) -> list[str]:
    """Describe the needs by resource, as in `get/list leases.coordination.k8s.io`."""
    verbs: dict[str, list[str]] = {}
    for need in needs:
        verbs.setdefault(f"{need.resource}.{need.group}".rstrip("."), []).extend(need.verbs)
    return [f"{'/'.join(dict.fromkeys(each))} {resource}" for resource, each in verbs.items()]


async def username(resources: Resources) -> str:
    return (await _review(resources, _WHO_AM_I, {})).user_info.username


def some(names: Iterable[str]) -> str:
    names = list(names)
    more = f" and {len(names) - _MOST_NAMED} more" if names[_MOST_NAMED:] else ""
    return ", ".join(names[:_MOST_NAMED]) + more


async def _may(resources: Resources, need: Need, verb: str) -> bool:
    resource, _, subresource = need.resource.partition("/")
    attributes = {"group": need.group, "resource": resource, "subresource": subresource, "verb": verb}
    body = {"spec": {"resourceAttributes": attributes | {"namespace": need.namespace, "name": need.name}}}
    try:
        return (await _review(resources, _MAY_I, body)).allowed
    except Forbidden:
        # kcp refuses even the question in a workspace that is closed to the user.
        return False


async def _review(resources: Resources, kind: Kind, body: Json) -> _Answer:
    action = Action("create", kind.resource)
    answer = await resources.client.request("POST", resources.url(kind), action, body=body)
    return resources.decode(answer, _Review, action).status
