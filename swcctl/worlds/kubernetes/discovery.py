"""Asking a server which kinds it can list."""

import asyncio
import logging
from collections.abc import Iterable

from swcctl.model.errors import NotServed, WorldError
from swcctl.model.kinds import Kind
from swcctl.model.objects import Shape
from swcctl.worlds.kubernetes.client import JSON
from swcctl.worlds.kubernetes.errors import Action
from swcctl.worlds.kubernetes.resources import Resources

log = logging.getLogger(__name__)

AGGREGATED = f"{JSON};g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,{JSON}"
_DISCOVER = Action("discover", "API groups")


class _Named(Shape, frozen=True):
    name: str = ""


class _ResponseKind(Shape, frozen=True):
    kind: str = ""


class _Resource(Shape, frozen=True):
    resource: str
    response_kind: _ResponseKind | None = None
    scope: str = ""
    verbs: tuple[str, ...] | None = None
    short_names: tuple[str, ...] = ()


class _Version(Shape, frozen=True):
    version: str
    resources: tuple[_Resource, ...] = ()


class _AggregatedGroup(Shape, frozen=True):
    metadata: _Named = _Named()
    versions: tuple[_Version, ...] = ()


class _Group(Shape, frozen=True):
    name: str
    versions: tuple[_Version, ...] = ()
    preferred_version: _Version | None = None


class _Index(Shape, frozen=True):
    """An answer of `/api` or `/apis`: aggregated `items`, or only the names of `groups` or `versions`."""

    items: tuple[_AggregatedGroup, ...] | None = None
    groups: tuple[_Group, ...] | None = None
    versions: tuple[str, ...] | None = None


class _PlainResource(Shape, frozen=True):
    name: str
    kind: str
    namespaced: bool = False
    verbs: tuple[str, ...] | None = None
    short_names: tuple[str, ...] = ()


class _PlainResources(Shape, frozen=True):
    resources: tuple[_PlainResource, ...] | None = None


async def discover(resources: Resources, accept: str = AGGREGATED) -> list[Kind]:
    """Each listable kind once, in the most preferred version that has it."""
    kinds = await _kinds_under(resources, "/apis", accept)
    try:
        core = await _kinds_under(resources, "/api", accept)
    except NotServed:
        core = []
    # Kinds are equal across versions, and a dict keeps the first of equal keys.
    return list(dict.fromkeys(core + kinds))


async def _kinds_under(resources: Resources, root: str, accept: str) -> list[Kind]:
    answer = await resources.client.request("GET", resources.base + root, _DISCOVER, accept=accept)
    index = resources.decode(answer, _Index, _DISCOVER)
    if index.items is not None:
        return [kind for group in index.items for kind in _aggregated_kinds(group)]
    versions = [("", version) for version in index.versions or ()]
    for group in index.groups or ():
        preferred_first = sorted(group.versions, key=lambda version: version != group.preferred_version)
        versions += [(group.name, version.version) for version in preferred_first]
    found = await asyncio.gather(*(_version_kinds(resources, *version) for version in versions))
    return [kind for kinds in found for kind in kinds]


def _aggregated_kinds(group: _AggregatedGroup) -> Iterable[Kind]:
    for version in group.versions:
        for each in version.resources:
            if each.response_kind and "list" in (each.verbs or ()):
                name, namespaced = each.response_kind.kind, each.scope == "Namespaced"
                yield Kind(
                    group.metadata.name, name, each.resource, version.version, namespaced, each.short_names
                )


async def _version_kinds(resources: Resources, group: str, version: str) -> list[Kind]:
    path = f"/apis/{group}/{version}" if group else f"/api/{version}"
    action = Action("discover", path)
    try:
        answer = await resources.client.request("GET", resources.base + path, action)
        listed = resources.decode(answer, _PlainResources, action).resources or ()
    except WorldError as error:
        # One broken extension server must not hide every other group.
        log.warning("%s", error)
        return []
    return [
        Kind(group, each.kind, each.name, version, each.namespaced, each.short_names)
        for each in listed
        if "/" not in each.name and "list" in (each.verbs or ())
    ]
