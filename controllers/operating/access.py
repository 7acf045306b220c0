"""Asking an API server what this user may do."""

import asyncio
from collections.abc import Iterable, Sequence

from controllers.model.errors import Forbidden
from controllers.model.kinds import Kind
from controllers.model.objects import Json, Shape
from controllers.operating.rbac import Need
from controllers.worlds.kubernetes.errors import Action
from controllers.worlds.kubernetes.resources import Resources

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
    """Such as `get/list leases.coordination.k8s.io`, for each resource on which a need is not allowed."""
    asked = [(need, verb) for need in needs for verb in need.verbs]
    answers = await asyncio.gather(*(_may(resources, need, verb) for need, verb in asked))
    refused: dict[str, list[str]] = {}
    for (need, verb), allowed in zip(asked, answers, strict=True):
        if not allowed:
            refused.setdefault(f"{need.resource}.{need.group}".rstrip("."), []).append(verb)
    return [f"{'/'.join(verbs)} {resource}" for resource, verbs in refused.items()]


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
