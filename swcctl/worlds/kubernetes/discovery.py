"""Asking a server which kinds it can list."""

import asyncio
import time
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from swcctl.model.errors import Forbidden, NotServed, Unavailable, WorldError
from swcctl.model.kinds import Kind
from swcctl.model.objects import Shape
from swcctl.worlds.kubernetes.client import JSON
from swcctl.worlds.kubernetes.errors import Action
from swcctl.worlds.kubernetes.extensions import read_api_service
from swcctl.worlds.kubernetes.resources import Resources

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
    freshness: str = "Current"
    """`Stale` if the extension server behind it did not answer."""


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


class Discovered(NamedTuple):
    kinds: list[Kind]
    failures: dict[str, WorldError]
    """The errors by API version. One broken extension server must not hide every other group."""


_Found = dict[str, list[Kind] | WorldError]
"""Kinds or an error by API version, with each group's preferred one first."""


async def discover(
    resources: Resources, accept: str = AGGREGATED, *, has_extensions: bool = True
) -> Discovered:
    """Each listable kind once, in the most preferred version that has it.

    Where there may be extension servers, a group that is slow to answer is given up on.
    """
    patience = resources.client.timeouts.reused if has_extensions else None
    core, named = await asyncio.gather(
        *(_under(resources, root, accept, patience) for root in ("/api", "/apis")), return_exceptions=True
    )
    if isinstance(named, BaseException):
        raise named
    if isinstance(core, BaseException) and not isinstance(core, NotServed):
        raise core
    found = named if isinstance(core, NotServed) else core | named
    kinds = (kind for each in found.values() if isinstance(each, list) for kind in each)
    failures = {version: each for version, each in found.items() if isinstance(each, WorldError)}
    # Kinds are equal across versions, and a dict keeps the first of equal keys.
    return Discovered(list(dict.fromkeys(kinds)), failures)


async def _under(resources: Resources, root: str, accept: str, patience: float | None) -> _Found:
    began = time.monotonic()
    answer = await resources.client.request("GET", resources.base + root, _DISCOVER, accept=accept)
    index = resources.decode(answer, _Index, _DISCOVER)
    if index.items is not None:
        versions = [(group.metadata.name, version) for group in index.items for version in group.versions]
        look = _as_aggregated
    else:
        versions = [("", _Version(version)) for version in index.versions or ()]
        for group in index.groups or ():
            preferred_first = sorted(group.versions, key=lambda version: version != group.preferred_version)
            versions += [(group.name, version) for version in preferred_first]
        # On a server that is slow with everything, only a group that is slower still stands out.
        look = partial(_one_by_one, patience and 2 * (time.monotonic() - began) + patience)
    found = await asyncio.gather(*(look(resources, *each) for each in versions))
    return dict(zip((_api_version(*each) for each in versions), found, strict=True))


def _api_version(group: str, version: _Version) -> str:
    return f"{group}/{version.version}" if group else version.version


async def _as_aggregated(resources: Resources, group: str, version: _Version) -> list[Kind] | WorldError:
    if version.freshness != "Stale":
        return list(_aggregated_kinds(group, version))
    service = await read_api_service(resources, group, version.version)
    why = f": {service.problem}" if service and service.problem else ""
    return Unavailable(
        f"cannot discover {_api_version(group, version)} on {resources.server}: its APIService is down{why}"
    )


def _aggregated_kinds(group: str, version: _Version) -> Iterable[Kind]:
    for each in version.resources:
        if each.response_kind and "list" in (each.verbs or ()):
            name, namespaced = each.response_kind.kind, each.scope == "Namespaced"
            yield Kind(group, name, each.resource, version.version, namespaced, each.short_names)


async def _one_by_one(
    patience: float | None, resources: Resources, group: str, version: _Version
) -> list[Kind] | WorldError:
    """Discover one group version, for a server without aggregated discovery."""
    action = Action("discover", _api_version(group, version))
    url = f"{resources.base}/{'apis' if group else 'api'}/{action.resource}"
    try:
        async with asyncio.timeout(patience):
            answer = await resources.client.request("GET", url, action)
        listed = resources.decode(answer, _PlainResources, action).resources or ()
    except TimeoutError:
        return Unavailable(f"cannot {action} on {resources.server}: no answer in time")
    except WorldError as error:
        return error if isinstance(error, Forbidden) else Unavailable(str(error))
    return [
        Kind(group, each.kind, each.name, version.version, each.namespaced, each.short_names)
        for each in listed
        if "/" not in each.name and "list" in (each.verbs or ())
    ]
