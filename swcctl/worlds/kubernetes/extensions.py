"""Extension servers, which serve an aggregated API such as metrics.k8s.io from behind the API server.

The API server waits a minute for one that hangs, and nothing in a kind says that it has one. So a read
that is slow prompts a few quick questions, which tell a dead extension server from a busy cluster.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

from swcctl.model.errors import Unavailable, WorldError
from swcctl.model.kinds import Kind
from swcctl.model.objects import Json, Shape
from swcctl.model.tasks import timeout_if
from swcctl.worlds.kubernetes.errors import Action, one_line
from swcctl.worlds.kubernetes.resources import Resources

API_SERVICE = Kind("apiregistration.k8s.io", "APIService", "apiservices", "v1")


class _Condition(Shape, frozen=True):
    type: str = ""
    status: str = ""
    message: str = ""


class _Status(Shape, frozen=True):
    conditions: tuple[_Condition, ...] = ()


class _Spec(Shape, frozen=True):
    service: Json | None = None


class ApiService(Shape, frozen=True):
    spec: _Spec = _Spec()
    status: _Status = _Status()

    @property
    def problem(self) -> str:
        failing = (each for each in self.status.conditions if each.status != "True")
        return one_line(next((each.message for each in failing if each.type == "Available"), ""))


async def read_api_service(resources: Resources, group: str, version: str) -> ApiService | None:
    """The APIService of a group version. None if it cannot be read, as is the case for most users."""
    client, action = resources.client, Action("get", API_SERVICE.resource)
    url = resources.url(API_SERVICE, name=f"{version}.{group}")
    with suppress(WorldError):
        answer = await client.get_once(url, action, silence=client.timeouts.probe)
        return resources.decode(answer, ApiService, action)
    return None


@asynccontextmanager
async def unless_down(resources: Resources, kind: Kind, action: Action) -> AsyncIterator[None]:
    """Cuts a read short with Unavailable if it is waiting for an extension server."""
    try:
        async with timeout_if(partial(_is_down, resources, kind), after=resources.client.timeouts.suspicious):
            yield
    except TimeoutError:
        problem = f"the extension server of {kind.api_version} does not answer"
        raise Unavailable(f"cannot {action} on {resources.server}: {problem}") from None


async def _is_down(resources: Resources, kind: Kind) -> bool:
    """Whether a read that is still waiting when this returns should be given up."""
    # An APIService's group has a dot, which `apps` and `batch` have not.
    if "." not in kind.group:
        return False
    if service := await read_api_service(resources, kind.group, kind.version):
        if service.spec.service:
            await asyncio.sleep(resources.client.timeouts.probe)
        return bool(service.spec.service)
    return await _answers(resources, "/api") and not await _answers(resources, f"/apis/{kind.api_version}")


async def _answers(resources: Resources, path: str) -> bool:
    client = resources.client
    try:
        await client.get_once(resources.base + path, Action("discover", path), silence=client.timeouts.probe)
    except WorldError as error:
        return not isinstance(error, Unavailable)
    return True
